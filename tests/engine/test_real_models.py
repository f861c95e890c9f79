"""The published weights, on clips composed from photographs."""

import json
import os
import subprocess
import sys

import av
import cv2
import httpx
import numpy as np
import pytest
import torch
import transformers
from pycocotools import mask as coco
from torchvision.ops import box_convert

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.geometry import WHOLE, overlaps
from maskstream_core.interfaces import MaskPrompt
from maskstream_core.loading import load_engine
from maskstream_core.models.detr import Detr, DetrSegmenter
from maskstream_core.models.owl import Owl
from maskstream_core.models.sam_model import SamMaskModel
from maskstream_core.models.siglip import Siglip
from maskstream_core.runtime import Runtime
from maskstream_core.runtime.batching import Batcher
from maskstream_core.runtime.network import pretrained
from maskstream_core.types import ModelUnavailableError, Prompt, Request
from tests.engine.driving import as_file, as_stream, file_steps, ids, iou, mask_of
from tests.engine.test_batching import together
from tests.support.photos import compose
from tests.support.processes import Cluster

CONFIG = ModelConfig(device="cpu")


def passing(step):
    return compose({"woman": (40 + 3 * step, 120, 240), "motorcycle": (330 - 2 * step, 130, 170)})


def test_a_video_and_sentences_over_http(tmp_path):
    clip = [passing(step) for step in range(14)]
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, width=640, height=360, options={"crf": "14"})
        for image, _ in clip:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    sentences = ["a woman in an orange suit", "the red motorcycle", "a giraffe"]
    with Cluster(tmp_path, toy=False) as cluster, (tmp_path / "clip.mp4").open("rb") as video:
        url = f"{cluster.serve().url}/v1/segment"
        reply = httpx.post(url, files={"video": video}, data={"expression": sentences}, timeout=None)
    records = [json.loads(line) for line in reply.raise_for_status().text.splitlines()]
    frames = [record["objects"] for record in records if record["type"] == "frame"]
    assert [warning["code"] for warning in records[-1]["warnings"]] == ["no_match"]
    assert len({item["id"] for objects in frames for item in objects}) == 2
    for objects, (_, truth) in zip(frames, clip, strict=True):
        found = {tuple(item["expressions"]): coco.decode(item["mask"]) > 0 for item in objects}
        assert iou(found[0,], truth["woman"]) > 0.85
        assert iou(found[1,], truth["motorcycle"]) > 0.8


def test_hidden_for_three_seconds_and_back_while_a_stranger_in_the_same_place_is_new(engine):
    woman, nobody, cup = (compose(things)[0] for things in ({"woman": (200, 120, 240)}, {}, {"cup": (200, 150, 170)}))
    results = as_stream(engine, [woman] * 2 + [nobody] * 6 + [woman] * 2 + [nobody, cup, cup], Request(), fps=2)
    named = [{item.label: item.id for item in result.objects} for result in results]
    assert named[1]["person"] == named[9]["person"] == 1
    assert "person" not in named[5]
    assert named[-1]["cup"] > 1


def test_a_cut_neither_smears_a_mask_nor_passes_an_id(engine):
    after = compose({"cup": (60, 150, 170)}, "brick")[0]
    seen = ids(as_file(engine, [passing(step)[0] for step in range(4)] + [after] * 3, Request()))
    assert seen[0] == seen[3]
    assert seen[4]
    assert not set(seen[3]) & {number for frame in seen[4:] for number in frame}


@pytest.mark.parametrize(
    "request_",
    [Request(prompts=(Prompt(0, box=(278, 68, 376, 292)),)), Request(expressions={0: "the space shuttle"})],
    ids=["box", "sentence"],
)
def test_a_thing_outside_the_eighty_classes(engine, request_):
    clip = [compose({"shuttle": (280 + 4 * step, 70, 220)}) for step in range(10)]
    results = as_file(engine, [image for image, _ in clip], request_)
    for result, (_, truth) in zip(results, clip, strict=True):
        (asked,) = (item for item in result.objects if item.prompts or item.expressions)
        assert iou(mask_of(asked, result.size), truth["shuttle"]) > 0.7


@pytest.mark.parametrize("run", [as_file, as_stream])
def test_a_part_is_found_on_its_whole_and_followed(engine, run):
    request = Request(expressions={0: "the woman's face", 1: "the wheels of the motorcycle", 2: "the woman"})
    for step, result in enumerate(run(engine, [passing(step)[0] for step in range(8)], request)):
        (face,), wheels, (woman,) = ([item for item in result.objects if n in item.expressions] for n in range(3))
        assert (face.label, face.part_of, [item.label for item in wheels]) == ("face", woman.id, ["wheel"] * 2)
        assert overlaps(np.array([face.box]), np.array([[115 + 3 * step, 142, 164 + 3 * step, 200]])) > 0.5


@pytest.mark.parametrize(
    ("sentence", "labels", "failed"),
    [
        ("the red motorcycle", ["motorcycle"], None),
        ("the purple motorcycle", [], "purple"),
        ("the baby", [], "baby"),
        ("the woman in blue", [], "blue"),
        ("the person without a hat", ["person"], None),
        ("everything except the woman", ["motorcycle"], None),
        ("a violin", [], "violin"),
    ],
)
def test_details_are_checked_against_the_pixels(engine, sentence, labels, failed):
    request = Request(expressions={0: sentence})
    *_, last = file_steps(engine, [passing(0)[0]], request)
    assert [item.label for item in last.output.frames[0].objects] == labels
    assert [own.message.split('"')[1] for own in engine.finish(last.state, request)[1]] == [failed] * bool(failed)


def test_a_pointed_object_comes_back_from_behind_a_wall(engine):
    clip = [compose({"shuttle": (150 + 30 * step, 70, 220)}) for step in range(9)]
    for image, _ in clip:
        image[:, 262:390] = 90, 80, 70
    request = Request(labels=frozenset({"giraffe"}), prompts=(Prompt(0, box=(148, 68, 246, 292)),))
    results = as_stream(engine, [image for image, _ in clip], request, fps=5)
    assert [ids(results)[step] for step in (0, 4, 8)] == [[1], [], [1]]
    assert iou(mask_of(results[8].objects[0], results[8].size), clip[8][1]["shuttle"]) > 0.7


def test_compiled_graphs_agree_with_the_models_as_written(engine):
    image, eager, compiled = passing(0)[0], Runtime("cpu", compile_graphs=False), engine.models
    segmenters = compiled.segmenter, DetrSegmenter(find(CONFIG.segmenter_model, ""), eager)
    found = [segmenter.queries(image, (352, 640)) for segmenter in segmenters]
    boxes = [queries.boxes[np.argsort(queries.logits[:, -1] - queries.logits[:, :-1].max(1))[:2]] for queries in found]
    assert overlaps(*boxes).max(1).min() > 0.9

    sams = compiled.mask_model, SamMaskModel(find(CONFIG.mask_model, ""), eager)
    masks = [sam.encode(image, WHOLE, (448, 448))([MaskPrompt(boxes[1][0])])[0].logits[0] > 0 for sam in sams]
    assert iou(*masks) > 0.93

    ours, theirs = compiled.appearance, Siglip(find(CONFIG.appearance_model, ""), eager)
    assert ours.embed_crops([image])[0] @ theirs.embed_crops([image])[0] > 0.95
    assert ours.embed_texts(["a woman"])[0] @ theirs.embed_texts(["a woman"])[0] > 0.95


def test_the_regions_and_their_logits_are_those_of_the_published_model():
    checkpoint = find(CONFIG.grounding_model, "")
    image, phrase = cv2.resize(passing(0)[0], (768, 768)), "a photo of a wheel"
    owl, processor = Owl(checkpoint, Runtime("cpu")), transformers.AutoProcessor.from_pretrained(checkpoint.folder)
    with torch.inference_mode():
        theirs = pretrained("OwlViTForObjectDetection", checkpoint.folder)(
            **processor(text=[[phrase]], images=image, return_tensors="pt")
        )
    regions, (logits, best) = owl.regions(image), theirs.logits[0, :, 0].topk(2)
    # Several patches see each wheel, and rounding decides which of them claims it. So wheels are paired by place.
    own, boxes = regions.embeddings @ owl.query(phrase), box_convert(theirs.pred_boxes[0, best], "cxcywh", "xyxy")
    found, order = sorted(np.argsort(-own)[:2], key=lambda row: regions.boxes[row, 0]), boxes[:, 0].argsort()
    np.testing.assert_allclose(own[found], logits[order], atol=0.5)
    np.testing.assert_allclose(regions.boxes[found], boxes[order], atol=0.02)


def test_a_batch_gives_what_its_frames_give_alone():
    network, sizes = Detr(find(CONFIG.segmenter_model, "").folder).requires_grad_(False), []
    inputs = [(torch.from_numpy(passing(step)[0][::2, ::2].copy())[None],) for step in (0, 20, 40)]
    futures = together(Batcher(8, sizes.append), network, inputs)
    assert sizes == [1, 3]
    for future, alone in zip(futures, inputs, strict=True):
        torch.testing.assert_close(future.result(), network(*alone), atol=2e-3, rtol=1e-3)


def test_a_missing_model_is_named_with_the_way_to_a_local_folder(tmp_path):
    with pytest.raises(ModelUnavailableError, match=rf"{tmp_path}.*MASKSTREAM_MASK_MODEL"):
        load_engine(ModelConfig(mask_model=str(tmp_path)))


def test_telemetry_is_off_before_onnx_runtime_loads():
    spy = """
import os, sys
def spy(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.getenv("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(spy)
import maskstream_core.loading, maskstream_core.runtime.graphs
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", spy], env=environment, text=True).split() == ["1"]
