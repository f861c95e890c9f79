"""MTCM's ablation: which parts, tokens and training data choose how well among what grounding has passed.

    python benchmarks/mtcm_ablation.py DATA [NAME=FOLDER ...]

DATA holds `referring` and `lookalikes`, in the MeViS layout, `phrases`, and `motion`: MOTChallenge clips with
`expressions.json`. Each FOLDER is one that `maskstream train` wrote. The measure is the F1 of the chosen tracks' boxes
at keyframes, so that no mask needs drawing.
"""

import argparse
import json
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

from maskstream.video import VideoFile
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.mot import read_sequences
from maskstream_core.datasets.referring import read_referring
from maskstream_core.engine.selection.answer import one_at_a_time
from maskstream_core.geometry import areas, overlaps
from maskstream_core.interfaces import SELECTED
from maskstream_core.language.reading import word_features
from maskstream_core.language.subject import Subject
from maskstream_core.loading import load_engine
from maskstream_core.mtcm.model import MTCM, PARTS
from maskstream_core.mtcm.selector import judge_file
from maskstream_core.mtcm.simulation.sentences import Writer, tags_of
from maskstream_core.mtcm.tokens import Agreement
from maskstream_core.mtcm.training.scenes import cues_of, is_for_the_selector, simulate
from maskstream_core.mtcm.training.tables import box_around, cached_questions
from maskstream_core.table import TrackTable
from maskstream_core.types import Request
from maskstream_core.weights import SHIPPED


@dataclass
class Case:
    tracks: TrackTable
    agreement: Agreement
    words: torch.Tensor
    subject: Subject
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
    random, written = np.random.default_rng(1), map(tags_of, iter(Writer(1).sentence, None))
    for tags in islice((own for own in written if is_for_the_selector(cues_of(own))), count):
        tracks, agreement, targets = simulate([cues := cues_of(tags)], random)
        truth = [(boxes[own > 0], targets[own > 0, 0]) for own, boxes in zip(*tracks.dense(), strict=True)]
        words = word_features(torch.zeros(len(tags), text_width), torch.tensor(tags))
        yield Case(tracks, agreement, words, Subject("", "", "several" in cues, cues=cues), truth, 0.99)


def mask_clips(folder):
    """Each video, with its sentences. Each of those comes with what gives its truth from a frame's index and size."""

    def truth(video, expression, index, size):
        masks = video.masks(index, size)
        boxes = np.reshape([box_around(masks[number]) for number in expression.objects], (-1, 4))
        return boxes, np.where(areas(boxes) > 0, 1.0, 0.0)

    for video in read_referring(folder):
        yield video.source, {own.text: partial(truth, video, own) for own in video.expressions if own.objects}


def picture_clips(folder):
    def truth(entry, index, size):
        return np.array(entry["boxes"]["0"]) / np.tile(size[::-1], 2), np.ones(len(entry["boxes"]["0"]))

    for name, entries in groupby(json.loads((folder / "cases.json").read_text()), lambda entry: entry["video"]):
        yield folder / "videos" / name, {entry["exp"]: partial(truth, entry) for entry in entries}


def motion_clips(folder):
    def truth(rows, entry, index, size):
        boxes = np.c_[rows.boxes[:, :2], rows.boxes[:, :2] + rows.boxes[:, 2:]] / np.tile(size[::-1], 2)
        counts, own = rows.counted & ~np.isin(rows.ids, entry["borderline"]), rows.frames == index + 1
        return boxes[own], np.where(counts, np.isin(rows.ids, entry["targets"]), np.nan)[own]

    entries = json.loads((folder / "expressions.json").read_text())
    for clip in read_sequences(folder):
        yield clip.source, {own["exp"]: partial(truth, clip.truth, own) for own in entries if own["video"] == clip.name}


# The labels of `motion` include a person's hidden parts.
SETS = {
    "referring": (mask_clips, 0.5),
    "lookalikes": (mask_clips, 0.5),
    "phrases": (picture_clips, 0.4),
    "motion": (motion_clips, 0.3),
}


def real_cases(clips, least_overlap, engine, cache):
    """Those that reach the selector."""
    selector = engine.models.selector
    for source, truths in clips:
        frames = VideoFile.from_path(source).frames
        asked = cached_questions(source, frames, engine, Request(expressions=dict(enumerate(truths))), cache)
        size = next(frames(0)).size
        for truth, questions in zip(truths.values(), asked, strict=True):
            for tracks, subject, odds in questions[:1]:
                agreement, words = selector.matcher.agreement(tracks, subject, odds), selector.words(subject)
                yield Case(tracks, agreement, words, subject, [truth(n, size) for n in tracks.frames], least_overlap)


def by_grounding(case):
    """All that passed, or for a single subject the best, with a prior for large, lasting ones."""
    prominence = np.bincount(case.tracks.track, case.tracks.prominence)
    merits = case.agreement.odds + np.log(prominence)
    return np.isfinite(merits) & (case.subject.several or merits == merits.max())


def by_model(model, last, case):
    confidences = judge_file(model, case.tracks, case.agreement, case.subject, case.words, last)
    confidences *= confidences > SELECTED
    return (confidences if case.subject.several else one_at_a_time(case.tracks, confidences)) > 0


def report(name, choose, sets):
    scores = (f"{100 * np.mean([case.f1(choose(case)) for case in cases]):.1f}" for cases in sets.values())
    print(f"| {name} | {' | '.join(scores)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", metavar="NAME=FOLDER", default=[f"shipped={SHIPPED}"])
    parser.add_argument("--cache", type=Path, default=Path("runs/tracks"), help="where the clips' tracks are kept")
    parser.add_argument("--scenes", type=int, default=1000, help="how many simulated scenes are scored")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    engine = load_engine(ModelConfig())

    sets = {"simulated": list(simulated_cases(arguments.scenes, engine.models.selector.language.encoder.width))}
    for name, (clips, least_overlap) in SETS.items():
        sets[name] = list(real_cases(clips(arguments.data / name), least_overlap, engine, arguments.cache))
    print(f"| | {' | '.join(f'{name}, {len(cases)}' for name, cases in sets.items())} |")
    report("grounding alone", by_grounding, sets)
    for name, _, folder in (own.partition("=") for own in arguments.models):
        for last in PARTS:
            report(f"{name}, up to the {last}", partial(by_model, MTCM.load(Path(folder)), last), sets)


if __name__ == "__main__":
    main()
