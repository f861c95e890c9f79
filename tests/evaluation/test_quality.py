"""`make quality`, on small sets made for the toy engine."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.quality import __main__ as quality
from benchmarks.quality import measures
from benchmarks.quality.cache import CachingRuntime
from benchmarks.quality.sets import Case, Clip, Labels
from benchmarks.quality.variants import VARIANTS
from maskstream.settings import Settings
from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime import Network
from tests.sessions.helpers import video
from tests.support.toy import toy_clip, toy_engine

FRAMES = 14


def box_of(mask):
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [x, y, x + width, y + height]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each set's one clip is a red person and a blue dog. Half of `named`'s cases are labelled wrongly."""
    data, (images, masks) = tmp_path_factory.mktemp("data"), toy_clip(FRAMES, (180, 240))
    for name in ("referring", "identity", "named", "pointed", "privacy"):
        (data / name / "videos").mkdir(parents=True)
        (data / name / "videos/clip.mov").write_bytes(video(images))

    (data / "referring/Annotations/clip").mkdir(parents=True)
    for index, own in enumerate(masks):
        Image.fromarray(np.uint8(own["red"])).save(data / f"referring/Annotations/clip/{index:05}.png")
    expressions = {"0": {"exp": "red", "obj_id": [1]}, "1": {"exp": "yellow", "obj_id": []}}
    entry = {"frames": [f"{index:05}" for index in range(FRAMES)], "expressions": expressions}
    (data / "referring/meta_expressions.json").write_text(json.dumps({"videos": {"clip": entry}}))

    red, blue = ({index: [box_of(own[colour])] for index, own in enumerate(masks)} for colour in ("red", "blue"))
    rows = [f"{index + 1},1,{x0},{y0},{x1 - x0},{y1 - y0},1,1,1\n" for index, ((x0, y0, x1, y1),) in red.items()]
    (data / "identity/gt").mkdir()
    (data / "identity/gt/clip.txt").write_text("".join(rows))

    cases = {
        "named": [{"exp": "red", "kind": "class", "boxes": red}, {"exp": "blue", "kind": "thing", "boxes": red}],
        "pointed": [{"prompt": {"frame": 0}, "kind": "from_first", "boxes": blue}],
        "privacy": [{"exp": "red", "kind": "video", "boxes": {8: red[8] + blue[8]}}],
    }
    for name, entries in cases.items():
        (data / name / "cases.json").write_text(json.dumps([{"video": "clip.mov"} | entry for entry in entries]))
    return data


def table(capsys, data, *arguments):
    quality.report(toy_engine(), Settings(), quality.parse([str(data), "--cache", str(data / "cache"), *arguments]))
    header, _, *rows = (line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines())
    return {(row[0].strip("`"), row[1]): dict(zip(header[2:], map(float, row[2:]), strict=True)) for row in rows}


def test_every_variant_s_labels_move_with_its_pictures(capsys, data):
    figures = table(capsys, data, "--variants", "--sets", "referring", "identity", "named", "pointed")
    for row in ("referring", "J&F"), ("identity", "IDF1"), ("named", "F1, class"), ("pointed", "F1"):
        own = figures[row]
        assert own["worst"] == min(own[variant] for variant in VARIANTS) > 85
        assert own["mean"] == pytest.approx(np.mean([own[variant] for variant in VARIANTS]), abs=0.1)
    assert set(figures["named", "answers wholly wrong"].values()) == {50}
    assert set(figures["referring", "absent left empty"].values()) == {100}


def test_a_stream_is_scored_too(capsys, data):
    assert table(capsys, data, "--live", "--sets", "named")["named", "F1"] == {"as given": 50}


def test_a_blur_that_leaves_a_secret_in_view_leaks(capsys, data):
    figures = {name: own["as given"] for (_, name), own in table(capsys, data, "--sets", "privacy").items()}
    assert (figures["hidden"], figures["files that leak"], figures["refused"]) == (50, 100, 0)


def test_a_missing_set_is_named(capsys, data):
    with pytest.raises(SystemExit):
        quality.parse([str(data)])
    assert "lookalikes, motion, phrases" in capsys.readouterr().err


def test_sentences_follow_a_mirror_and_a_reversal_or_are_left_out(data, tmp_path):
    sentences = {"left": "people walking to the left", "leftmost": "the one on the left", "enters": "who comes in"}
    cases = tuple(Case(kind, {9: Labels()}, sentence) for kind, sentence in sentences.items())
    clip = Clip(data / "named/videos/clip.mov", cases)
    assert {
        name: VARIANTS[name].of(clip, tmp_path).options["expressions"] for name in ("mirrored", "reversed", "later")
    } == {
        "mirrored": ["people walking to the right", "the one on the right", "who comes in"],
        "reversed": ["people walking to the right", "the one on the left"],
        "later": ["people walking to the left", "the one on the left"],
    }


def test_a_swap_halves_idf1_and_an_uncounted_box_costs_nothing(tmp_path):
    boxes = np.array([[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])
    labels = dict.fromkeys(range(4), Labels(boxes, np.array([1, 2, 3]), np.array([True, True, False])))
    frames = [
        [SimpleNamespace(id=id, box=box) for id, box in zip(ids, boxes, strict=True)]
        for ids in [(7, 8, 9)] * 2 + [(8, 7, 9)] * 2
    ]
    (verdict,) = measures.judge_ids(Clip(tmp_path, (Case("people", labels),)), frames)
    assert verdict.score == 50


class Doubling(Network):
    reduced = False

    def forward(self, x):
        return 2 * x, x


def test_the_cache_gives_a_network_s_exact_outputs_for_the_same_inputs_only(tmp_path):
    (tmp_path / "config.json").write_text("{}")

    def run(weights, x):
        runtime = CachingRuntime(tmp_path, "cpu", compile_graphs=False)
        outputs = runtime.load(Doubling, Checkpoint("", tmp_path, weights))(x)
        assert [output.tolist() for output in outputs] == [(2 * x).tolist(), x.tolist()]
        return runtime.hits

    x = torch.rand(1, 6)
    assert [run("a", x), run("a", x), run("a", x + 1), run("a", x.view(2, 3)), run("b", x)] == [0, 1, 0, 0, 0]
