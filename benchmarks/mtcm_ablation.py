"""MTCM's ablation: which parts choose how well, on fresh simulated scenes and on the engine's tracks of real clips.

    python benchmarks/mtcm_ablation.py DATA

DATA holds `referring` and `lookalikes`, in the MeViS layout, and `motion`: MOTChallenge clips with `expressions.json`.
The measure is the F1 of the chosen tracks' boxes at keyframes, so that no mask needs drawing.
"""

import argparse
import copy
import json
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from maskstream.video import VideoFile
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.mot import read_sequences
from maskstream_core.datasets.referring import read_referring
from maskstream_core.geometry import areas, overlaps
from maskstream_core.language.reader import TAGS
from maskstream_core.language.reading import word_features
from maskstream_core.loading import load_engine
from maskstream_core.mtcm.model import PARTS
from maskstream_core.mtcm.motion import Motion
from maskstream_core.mtcm.selector import judge_file
from maskstream_core.mtcm.simulation.sentences import Writer, tags_of
from maskstream_core.mtcm.tokens import Agreement, Tokens
from maskstream_core.mtcm.training.scenes import Scenes, cues_of, simulate, with_drills
from maskstream_core.mtcm.training.stages import Choosing
from maskstream_core.mtcm.training.tables import box_around, cached_table
from maskstream_core.table import TrackTable
from maskstream_core.training.loop import train
from maskstream_core.training.plan import Plan, Recipe, Stage
from maskstream_core.training.recipe_files import read_recipe


@dataclass
class Case:
    tracks: TrackTable
    agreement: Agreement
    words: torch.Tensor
    several: float
    truth: list
    """For each keyframe, labelled boxes and their answers: 1 if meant, 0 if not, NaN if they count neither way."""
    least_overlap: float = 0.5

    def f1(self, chosen):
        """1 for choosing nothing when nothing is meant."""
        hits = wrong = meant = 0
        for scores, boxes, (labelled, answers) in zip(*self.tracks.dense(), self.truth, strict=True):
            overlap = overlaps(labelled, boxes[chosen & (scores > 0)])
            rows, columns = linear_sum_assignment(overlap, maximize=True)
            found = answers[rows[overlap[rows, columns] >= self.least_overlap]]
            hits, meant = hits + (found == 1).sum(), meant + (answers == 1).sum()
            wrong += overlap.shape[1] - (found != 0).sum()
        return 2 * hits / (hits + wrong + meant) if wrong + meant else 1.0


def simulated_cases(count, text_width):
    writer, random = Writer(1), np.random.default_rng(1)
    for _ in range(count):
        tags = tags_of(writer.sentence())
        tracks, agreement, targets = simulate([cues_of(tags)], random)
        truth = [(boxes[own > 0], targets[own > 0, 0]) for own, boxes in zip(*tracks.dense(), strict=True)]
        words = word_features(torch.zeros(len(tags), text_width), torch.tensor(tags))
        yield Case(tracks, agreement, words, "several" in cues_of(tags), truth, 0.99)


def real_case(matcher, tracks, sentence, truth, least_overlap):
    question = matcher.question(sentence)
    reading, agreement = question.reading, matcher.agreement(tracks, question)
    return Case(tracks, agreement, reading.features, reading.cues["several"], truth, least_overlap)


def mask_cases(folder, tracks_of, matcher):
    for video in read_referring(folder):
        tracks, keyframes, size = tracks_of(video.source)
        boxes = [{number: box_around(mask) for number, mask in video.masks(index, size).items()} for index in keyframes]
        for expression in video.expressions:
            meant = (np.reshape([frame[number] for number in expression.objects], (-1, 4)) for frame in boxes)
            truth = [(own, np.where(areas(own) > 0, 1.0, 0.0)) for own in meant]
            yield real_case(matcher, tracks, expression.text, truth, 0.5)


def motion_cases(folder, tracks_of, matcher):
    entries = json.loads((folder / "expressions.json").read_text())
    for sequence in read_sequences(folder):
        (tracks, keyframes, size), rows = tracks_of(sequence.source), sequence.truth
        boxes = np.c_[rows.boxes[:, :2], rows.boxes[:, :2] + rows.boxes[:, 2:]] / np.tile(size[::-1], 2)
        for entry in (entry for entry in entries if entry["video"] == sequence.name):
            counts = rows.counted & ~np.isin(rows.ids, entry["borderline"])
            answers = np.where(counts, np.isin(rows.ids, entry["targets"]), np.nan)
            truth = [(boxes[rows.frames == index + 1], answers[rows.frames == index + 1]) for index in keyframes]
            # These labels include a person's hidden parts.
            yield real_case(matcher, tracks, entry["exp"], truth, 0.3)


def by_appearance(case):
    """The track that SigLIP finds most like the whole sentence, with a prior for large, lasting ones."""
    prominence = np.bincount(case.tracks.track, case.tracks.scores * areas(case.tracks.boxes))
    merit = case.agreement.sentence + 0.5 * np.log(prominence / prominence.max() + 1e-3)
    return (merit == merit.max()) & (case.agreement.sentence > 2.5)


def by_model(model, case):
    tokens = Tokens(Motion(case.tracks), case.agreement, live=False)
    return judge_file(model, tokens, case.words, case.several) > 0.5


def trained(model, *stages):
    class Given(Recipe):
        def plan(self, data, decode):
            return Plan(model, stages, lambda folder: None)

    with TemporaryDirectory() as folder:
        return train(Given(method="given"), Path(), Path(folder), None, lambda step: None).model


def variants(shipped, recipe, draw, total):
    """Each row's name and model. The last two are trained anew, for `total` steps each."""
    text_width = shipped.word_width - TAGS
    yield "base head", partial(shipped, last="base")
    yield "base head, Aligner", partial(shipped, last="aligner")
    yield "base head, Aligner, Enhancer", shipped

    torch.manual_seed(0)
    model = recipe.model_copy(update={"shape": replace(recipe.shape, aligner_blocks=0)}).new_model(text_width)
    model.base.load_state_dict(shipped.base.state_dict())
    yield "base head, Enhancer", trained(model, recipe.stages(model, draw)[-1])

    staged = recipe.new_model(text_width)
    joint = copy.deepcopy(staged)
    steps = dict(zip(PARTS, (4 * total // 6, total // 6, total // 6), strict=True))
    schedules = {part: getattr(recipe, part).model_copy(update={"steps": steps[part]}) for part in PARTS}
    yield f"{total} steps, staged", trained(staged, *recipe.model_copy(update=schedules).stages(staged, draw))
    schedule = recipe.base.model_copy(update={"steps": sum(steps.values())})
    yield f"{total} steps, joint", trained(joint, Stage("joint", Choosing(joint, "enhancer"), joint, draw, schedule))


def report(name, choose, sets):
    scores = (f"{100 * np.mean([case.f1(choose(case)) for case in cases]):.1f}" for cases in sets.values())
    print(f"| {name} | {' | '.join(scores)} |", flush=True)


def ablate(data, tracks_of, selector, scene_count, steps):
    matcher, recipe = selector.matcher, read_recipe("mtcm-simulated")
    text_width = matcher.language.encoder.width
    sets = {"simulated": list(simulated_cases(scene_count, text_width))}
    sets |= {name: list(mask_cases(data / name, tracks_of, matcher)) for name in ("referring", "lookalikes")}
    sets["motion"] = list(motion_cases(data / "motion", tracks_of, matcher))
    print(f"| | {' | '.join(sets)} |")
    report("appearance alone", by_appearance, sets)

    writer = Writer(recipe.seed)
    sentences = [tags_of(writer.sentence()) for _ in range(recipe.sentences)]
    # Fewer steps get fewer scenes, so that each is seen as often as in the recipe.
    share = min(steps / sum(getattr(recipe, part).steps for part in PARTS), 1)
    scenes = Scenes(sentences, text_width, ceil(share * recipe.scenes), recipe.seed)
    draw = with_drills(scenes, ceil(share * recipe.eventful_scenes))
    for name, model in variants(selector.model, recipe, draw, steps):
        report(name, partial(by_model, model), sets)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("runs/tracks"), help="where the clips' tracks are kept")
    parser.add_argument("--scenes", type=int, default=400, help="how many simulated scenes are scored")
    parser.add_argument("--steps", type=int, default=600, help="of training, for staged against joint")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    engine = load_engine(ModelConfig())

    def tracks_of(source):
        frames = VideoFile.from_path(source).frames
        table = cached_table(source, frames, engine, "balanced", arguments.cache)
        return table, table.frames.tolist(), next(frames(0)).size

    ablate(arguments.data, tracks_of, engine.models.selector, arguments.scenes, arguments.steps)


if __name__ == "__main__":
    main()
