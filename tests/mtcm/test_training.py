import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from maskstream.cli.train import frames
from maskstream_core import loading
from maskstream_core.datasets.referring import read_referring
from maskstream_core.engine import Engine
from maskstream_core.language.parsing import Parser
from maskstream_core.language.reader import CUES
from maskstream_core.language.reading import Language
from maskstream_core.mtcm.model import MTCM, PARTS
from maskstream_core.mtcm.training.pseudo import Examiner
from maskstream_core.mtcm.training.tables import Identities, cached_questions
from maskstream_core.training.loop import train
from maskstream_core.training.recipe_files import read_recipe
from maskstream_core.types import Request
from maskstream_core.weights import SHIPPED
from tests.evaluation.layouts import LAYOUTS, write_layout
from tests.mtcm.stage import selector_for
from tests.support.toy import LABELS, toy_clip, toy_models
from tests.training.shapes import write_squares

SENTENCES = ["the thing going right", "the thing going left"]
REQUEST = Request(expressions=dict(enumerate(SENTENCES)))
LEFT = CUES.index("left") - len(CUES)
EVERY_FRAME, A_FEW_FRAMES = list(range(24)), [4, 15]


def decode(path):
    return lambda start: frames(path, start)


def write_clip(root, layout, labelled):
    images, truths = toy_clip(24)
    masks = np.array([[truth["red"], truth["blue"]] for truth in truths])
    write_layout(root, layout, images, masks, SENTENCES, labelled)


def recipe_for(layout, folder, steps):
    keys = [f"split={LAYOUTS[layout]}", f"track_cache={folder / 'tracks'}", "shape={width=16, heads=2, base_blocks=1}"]
    for part in PARTS:
        keys += [f"{part}.steps={steps[part]}", f"{part}.batch_size=8", f"{part}.learning_rate=0.005"]
    return read_recipe("mtcm-mevis", keys)


@pytest.fixture(autouse=True)
def engine(monkeypatch, language):
    """The toy models' eyes, with the real reader and MTCM."""
    models = toy_models()
    models.grounder.read = Parser(language, LABELS).parse
    models.grounder.check = lambda subject, looks: np.zeros((len(looks), len(subject.details)))
    engine = Engine(replace(models, selector=selector_for(models.appearance, language, SHIPPED)))
    monkeypatch.setattr(loading, "load_engine", lambda config: engine)
    return engine


@pytest.mark.parametrize("labelled", [EVERY_FRAME, A_FEW_FRAMES])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_tracks_are_matched_to_the_labelled_objects(tmp_path, engine, layout, labelled):
    write_clip(tmp_path, layout, labelled)
    (video,) = read_referring(tmp_path, LAYOUTS[layout])
    tracks = cached_questions(video.source, decode(video.source), engine, REQUEST, tmp_path)[0][0].tracks
    identities = Identities(video, (120, 160), tracks)
    for expression, label in zip(video.expressions, ("person", "dog"), strict=True):
        assert identities.targets(expression.objects).tolist() == [own == label for own in tracks.labels]
    assert not identities.targets(()).any()

    again = cached_questions(video.source, None, engine, REQUEST, tmp_path)[0][0].tracks
    assert again.labels == tracks.labels
    np.testing.assert_array_equal(again.boxes, tracks.boxes)


def test_each_stage_trains_its_own_part_and_no_other(tmp_path, monkeypatch):
    write_clip(tmp_path, "davis", EVERY_FRAME)
    recipe = recipe_for("davis", tmp_path, dict.fromkeys(PARTS, 4))
    plan = recipe.plan(tmp_path, decode)
    monkeypatch.setattr(type(recipe), "plan", lambda *arguments: plan)
    states = {"start": copy.deepcopy(plan.model.state_dict())}
    train(
        recipe,
        tmp_path,
        tmp_path / "out",
        decode,
        lambda step: states.update({step.stage: copy.deepcopy(plan.model.state_dict())}),
    )

    assert list(states) == ["start", *PARTS]
    for earlier, stage in zip(states, PARTS, strict=False):
        changed = {name for name, tensor in states[stage].items() if not torch.equal(tensor, states[earlier][name])}
        assert {name.split(".")[0] for name in changed} == {stage}
        assert any(".module." in name for name in changed)


def test_a_model_trained_on_a_few_labelled_frames_is_served(tmp_path, engine, language):
    write_clip(tmp_path, "mevis", A_FEW_FRAMES)
    recipe = recipe_for("mevis", tmp_path, {"base": 50, "aligner": 3, "enhancer": 3})
    train(recipe, tmp_path, tmp_path / "out", decode, lambda step: None)

    (video,) = read_referring(tmp_path, LAYOUTS["mevis"])
    asked = cached_questions(video.source, None, engine, REQUEST, tmp_path / "tracks")
    selector = selector_for(engine.models.appearance, language, tmp_path / "out")
    assert selector.model.shape.width == 16
    for (question,), label in zip(asked, ("person", "dog"), strict=True):
        assert (selector.choose(*question) > 0.5).tolist() == [own == label for own in question.tracks.labels]


@pytest.mark.parametrize("summaries", [True, False])
def test_real_evidence_is_labelled_by_the_simulator_s_rules_and_learned_from(tmp_path, engine, summaries):
    write_squares(tmp_path / "stills")
    keys = ["sentences=60", "scenes=10", "eventful_scenes=5", f"summaries={str(summaries).lower()}", "real_share=0.5"]
    keys += ["real.pictures=3", "real.clips=1", "real.stills.pasted=0"]
    keys += [f"{stage}.{key}" for stage in PARTS for key in ("steps=2", "batch_size=8")]
    recipe = read_recipe("mtcm-mixed", keys)
    recipe = recipe.model_copy(update={"real": recipe.real.model_copy(update={"unlabelled": {}})})
    clips = list(Examiner(engine, engine.models.selector, 0).labelled(recipe.real, tmp_path, decode))
    lefts = [
        own for clip in clips[:3] for own in clip if own.words[:, LEFT].max() > 1.5 and np.nansum(own.targets) == 1
    ]
    assert lefts
    assert all(own.targets[own.tracks.boxes[:, 0].argmin()] == 1 for own in lefts)

    train(recipe, tmp_path, tmp_path / "out", decode, lambda step: None)
    assert MTCM.load(tmp_path / "out").summaries == summaries


def test_the_simulated_recipe_gives_the_same_weights_for_the_same_seed(tmp_path, text_folder):
    keys = ["sentences=60", "scenes=20", "eventful_scenes=10"]
    keys += [f"{stage}.{key}" for stage in ("reader", *PARTS) for key in ("steps=2", "batch_size=8")]
    for folder in "ab":
        train(read_recipe("mtcm-simulated", keys), tmp_path, tmp_path / folder, decode, lambda step: None)

    files = sorted((tmp_path / "a").glob("*.safetensors"))
    assert [file.stem for file in files] == ["mtcm", "reader"]
    assert all(file.read_bytes() == (tmp_path / "b" / file.name).read_bytes() for file in files)
    assert Language(text_folder, tmp_path / "a").read("the dog")
