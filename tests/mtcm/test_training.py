import copy

import numpy as np
import pytest
import torch

from maskstream.cli.train import frames
from maskstream_core import loading
from maskstream_core.datasets.referring import read_referring
from maskstream_core.mtcm.model import PARTS
from maskstream_core.mtcm.selector import load_selector
from maskstream_core.mtcm.training import simulated
from maskstream_core.mtcm.training.tables import Identities, cached_table
from maskstream_core.training.loop import train
from maskstream_core.training.recipe_files import read_recipe
from tests.evaluation.layouts import LAYOUTS, write_layout
from tests.mtcm.stage import WordAppearance
from tests.support.toy import ToyAppearance, toy_clip, toy_engine

SENTENCES = ["the shape going right", "the shape going left"]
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
def toy_models(monkeypatch):
    monkeypatch.setattr(loading, "load_engine", lambda config: toy_engine())


@pytest.mark.parametrize("labelled", [EVERY_FRAME, A_FEW_FRAMES])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_tracks_are_matched_to_the_labelled_objects(tmp_path, layout, labelled):
    write_clip(tmp_path, layout, labelled)
    (video,) = read_referring(tmp_path, LAYOUTS[layout])
    tracks = cached_table(video.source, decode(video.source), toy_engine(), "balanced", tmp_path)
    identities = Identities(video, (120, 160), tracks)
    for expression, label in zip(video.expressions, ("person", "dog"), strict=True):
        assert identities.targets(expression.objects).tolist() == [own == label for own in tracks.labels]
    assert not identities.targets(()).any()

    again = cached_table(video.source, None, toy_engine(), "balanced", tmp_path)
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


def test_a_model_trained_on_a_few_labelled_frames_is_served(tmp_path, text_folder):
    write_clip(tmp_path, "mevis", A_FEW_FRAMES)
    recipe = recipe_for("mevis", tmp_path, {"base": 50, "aligner": 3, "enhancer": 3})
    train(recipe, tmp_path, tmp_path / "out", decode, lambda step: None)

    (video,) = read_referring(tmp_path, LAYOUTS["mevis"])
    tracks = cached_table(video.source, None, toy_engine(), "balanced", tmp_path / "tracks")
    selector = load_selector(ToyAppearance(), text_folder, tmp_path / "out")
    for sentence, label in zip(SENTENCES, ("person", "dog"), strict=True):
        assert (selector.choose(tracks, sentence) > 0.5).tolist() == [own == label for own in tracks.labels]


def test_the_simulated_recipe_gives_the_same_weights_for_the_same_seed(tmp_path, text_folder, monkeypatch):
    real_find = simulated.find
    monkeypatch.setattr(simulated, "find", lambda name, setting: real_find(str(text_folder), setting))
    monkeypatch.setattr(simulated, "Siglip", lambda *arguments: WordAppearance())
    monkeypatch.setattr(simulated, "vocabulary_words", lambda: ({"dog": ["puppy"]}, ["dog", "car", "statue"]))
    keys = ["sentences=60", "scenes=20", "eventful_scenes=10"]
    keys += [f"{stage}.{key}" for stage in ("reader", *PARTS) for key in ("steps=2", "batch_size=8")]
    for folder in "ab":
        train(read_recipe("mtcm-simulated", keys), tmp_path, tmp_path / folder, decode, lambda step: None)

    files = sorted((tmp_path / "a").glob("*.safetensors"))
    assert [file.stem for file in files] == ["mtcm", "reader", "vocabulary"]
    assert all(file.read_bytes() == (tmp_path / "b" / file.name).read_bytes() for file in files)
    load_selector(WordAppearance(), text_folder, tmp_path / "a")
