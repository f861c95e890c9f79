"""A small Mask2Former is trained from the command line on generated clips, saved, and served."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from maskstream.cli.app import app
from maskstream_core import loading
from maskstream_core.minqvis.gate import gate
from maskstream_core.minqvis.head import HEAD_FILE
from maskstream_core.minqvis.settings import PAPER
from maskstream_core.models.mask2former import Mask2FormerSegmenter, mask_boxes
from maskstream_core.training.recipe_files import read_recipe
from tests.support.toy import toy_models
from tests.training.shapes import shape_clip, write_coco, write_vis

RECIPE = str(Path(__file__).with_name("small.toml"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shapes")
    write_vis(folder, range(60))
    write_coco(folder, range(100, 120))
    write_vis(folder, range(500, 508), "unseen.json")
    return folder


@pytest.fixture(scope="module")
def model(data):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Quicker at this size, and the same result on any number of cores.
    result = CliRunner().invoke(app, ["train", RECIPE, "--data", str(data), "-o", str(data / "model")])
    torch.set_num_threads(threads)
    assert result.exit_code == 0, result.exception
    assert "vpcl" in result.stderr
    return data / "model"


def test_the_served_model_tracks_clips_that_it_never_saw(data, model, monkeypatch):
    def with_toys_for_the_other_models(config, runtime):
        segmenter = loading._segmenter(loading.find(config.segmenter_model, "segmenter_model"), None, runtime)
        return replace(toy_models(), segmenter=segmenter)

    monkeypatch.setattr(loading, "load_models", with_toys_for_the_other_models)
    command = ["eval", "vis", str(data / "unseen.json"), "--frames", str(data / "frames"), "--profile", "accurate"]
    result = CliRunner().invoke(app, command, env={"MASKSTREAM_SEGMENTER_MODEL": str(model)})
    assert result.exit_code == 0, result.exception
    assert json.loads(result.stdout)["AP50"] > 70


def test_the_papers_gate_and_the_embeddings_alone_follow_each_object(model):
    segmenter, followed = Mask2FormerSegmenter(model, "cpu"), 0
    for seed in range(500, 520):
        images, masks, _ = shape_clip(seed)
        first, last = (gate(segmenter.queries(images[at], (352, 352)), PAPER, None) for at in (0, -1))
        if len(first.scores) == len(last.scores) == 2:
            before, after = objects_under(first.boxes, masks[0]), objects_under(last.boxes, masks[-1])
            followed += (
                sorted(before) == [0, 1] and (after[(first.embeddings @ last.embeddings.T).argmax(1)] == before).all()
            )
    assert followed >= 16


def objects_under(boxes, masks):
    return np.abs(boxes[:, None] - mask_boxes(torch.from_numpy(masks)).numpy()).sum(-1).argmin(1)


def test_a_stock_checkpoint_without_a_head_is_served_and_fine_tuned_to_other_classes(data, model, tmp_path):
    stock = shutil.copytree(model, tmp_path / "stock", ignore=shutil.ignore_patterns(HEAD_FILE))
    with_head, without = (Mask2FormerSegmenter(folder, "cpu") for folder in (model, stock))
    trained, plain = (segmenter.queries(shape_clip(0)[0][0], (64, 64)) for segmenter in (with_head, without))
    assert np.array_equal(trained.masks, plain.masks)
    assert not np.allclose(trained.embeddings, plain.embeddings)

    changes = [f"base={stock}", 'videos.rename={disc="shape", bar="shape"}', "stills.rename.disc=shape"]
    network = read_recipe(RECIPE, changes).plan(data, None).model
    assert network.base.config.id2label == {0: "shape"}
    assert network.base.class_predictor.out_features == 2
    torch.testing.assert_close(network.base.model.state_dict(), without.network.base.model.state_dict())


def test_mask_boxes():
    masks = torch.zeros(2, 4, 10, dtype=torch.bool)
    masks[0, 1:4, 2:5] = True
    torch.testing.assert_close(mask_boxes(masks), torch.tensor([[0.2, 0.25, 0.5, 1], [0, 0, 0, 0]]))
