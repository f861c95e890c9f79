"""The `detr-head` recipe, on scenes of red squares that the toy segmenter takes for people."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from maskstream.cli.train import frames
from maskstream_core.datasets.files import DataError
from maskstream_core.geometry import overlaps
from maskstream_core.grounding.training.photos import Photo
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.scorers import SCORERS_FILE, Perceptron
from maskstream_core.minqvis.training import recipe
from maskstream_core.minqvis.training.cutouts import Cutout
from maskstream_core.minqvis.training.footage import timing
from maskstream_core.minqvis.training.networks import Choices, Fitting, Network
from maskstream_core.minqvis.training.pictures import Painter
from maskstream_core.minqvis.training.scenes import stage
from maskstream_core.training.loop import train
from maskstream_core.training.recipe_files import read_recipe
from maskstream_core.weights import SHIPPED, load_weights
from tests.support.toy import ToySegmenter
from tests.training.shapes import write_squares


def test_an_untrained_head_changes_nothing():
    inputs = torch.randn(2, 5, 4), torch.randn(2, 5, 16)
    torch.testing.assert_close(TrackingHead(16, 8)(*inputs), inputs, rtol=0, atol=0)


def test_a_scorer_answers_in_numpy_as_it_does_in_torch():
    network, rows = Network(5, 8), torch.randn(200, 5)
    network.adapt(rows[:100])
    twin = Perceptron({key: own.numpy() for key, own in network.state_dict(prefix="a.").items()}, "a")
    np.testing.assert_allclose(twin(3 * rows.numpy()), network(3 * rows).detach(), atol=1e-5)


def test_a_scorer_learns_to_choose_the_right_pair_or_none():
    torch.manual_seed(0)
    network, sides = Network(1, 16), torch.tensor([[0, 0], [0, 1], [1, 0], [1, 1]])
    example = Choices(torch.tensor([[0.9], [0.2], [0.3], [0.4]]), torch.tensor([1.0, 0, 0, 0]), sides)
    network.adapt(example.rows)
    optimizer = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(40):
        optimizer.zero_grad()
        Fitting(network)([example, example])["choice"].backward()
        optimizer.step()
    assert (network(example.rows) > 0).tolist() == [True, False, False, False]


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6))
def test_a_scene_s_labels_bound_what_is_drawn(seed):
    random, none = np.random.default_rng(seed), np.zeros(0)
    black = Photo(1, np.zeros((60, 80, 3), np.uint8), none, none.astype(str), np.zeros((0, 4)), none > 0)
    times, keyframes = timing(random, 4)
    painter = Painter(stage(random, times, [black], [Cutout("person", [np.full((60, 24, 4), 255, np.uint8)])], 1))
    image, truth = painter.labelled(keyframes[-1], (120, 160))
    visible, entire = truth.boxes[truth.shown > 0].swapaxes(0, 1)
    assert (visible[:, :2] >= entire[:, :2]).all()
    assert (visible[:, 2:] <= entire[:, 2:]).all()
    rows, columns = np.nonzero(image.min(2) > 130)
    specks = np.column_stack([columns - 2, rows - 2, columns + 3, rows + 3]) / [160, 120, 160, 120]
    assert (overlaps(specks, visible) > 0).any(1).all()


def trained(folder, monkeypatch, segmenter):
    monkeypatch.setattr(recipe, "DetrSegmenter", lambda *arguments: segmenter)
    monkeypatch.setattr(recipe, "find_base", lambda *arguments: None)
    write_squares(folder)
    changes = ["scenes={24=3,60=1}", "schedule.steps=60", "schedule.warmup_steps=2", "head_schedule.steps=2"]
    train(
        read_recipe("detr-head", changes), folder, folder / "out", lambda p: lambda n: frames(p, n), lambda step: None
    )
    return folder / "out"


def test_the_recipe_writes_a_head_and_scorers_like_the_shipped_ones(tmp_path, monkeypatch):
    folder = trained(tmp_path, monkeypatch, ToySegmenter())
    ours, shipped = (load_weights(own / SCORERS_FILE, "tracker")[0] for own in (folder, SHIPPED))
    assert {key: own.shape for key, own in ours.items()} == {key: own.shape for key, own in shipped.items()}
    assert all(own.isfinite().all() for own in ours.values())
    assert TrackingHead.load(folder).config == TrackingHead.load(SHIPPED / "detr-head").config


def test_stills_in_which_the_detector_knows_nothing_are_refused(tmp_path, monkeypatch):
    segmenter = ToySegmenter()
    segmenter.labels = ("a", "b", "c", "d")
    with pytest.raises(DataError, match="no object that the detector knows"):
        trained(tmp_path, monkeypatch, segmenter)
