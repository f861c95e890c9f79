"""Objects followed from their true first-frame boxes, against SAM 2.1 tiny's own video predictor.

    python -m benchmarks.prompted DATA/referring [--only NAME ...] [--frames 24] [--no-peer]

The predictor takes seconds a frame on a CPU, so its masks are kept in `--cache`. It is timed in every run on one
object, and that time counts for every frame, though each further object costs it nearly as much again.
"""

import argparse
import itertools
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from pycocotools import mask as coco
from transformers import Sam2VideoModel, Sam2VideoProcessor

from maskstream.video import VideoFile
from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.datasets.referring import read_referring
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.evaluation.referring import compare, referring_scores
from maskstream_core.loading import load_engine
from maskstream_core.types import Prompt, Request

MEMORIES = 7
"""How many frames the predictor attends to."""


def ours(engine, frames, boxes, profile):
    """Returns (frames, objects, height, width) masks, and the seconds that they took."""
    request, began = Request(profile, prompts=tuple(Prompt(0, box) for box in boxes)), time.perf_counter()
    steps = engine.run(engine.start(), lambda start: iter(frames[start:]), lambda start: iter(()), request)
    results = [result for step in steps for result in step.output.frames]
    seconds, masks = time.perf_counter() - began, np.zeros((len(frames), len(boxes), *frames[0].size), bool)
    for result in results:
        for item in (item for item in result.objects if item.prompts):
            masks[result.index, list(item.prompts)] = coco.decode({"size": list(result.size), "counts": item.counts})
    return masks, seconds


@torch.inference_mode()
def peer(frames, boxes):
    """Yields each frame's (objects, height, width) masks."""
    folder = find(ModelConfig.mask_model, "mask_model").folder
    model, processor = Sam2VideoModel.from_pretrained(folder), Sam2VideoProcessor.from_pretrained(folder)
    session = processor.init_video_session([frame.image for frame in frames])
    processor.add_inputs_to_inference_session(session, 0, list(range(len(boxes))), input_boxes=[[*map(list, boxes)]])
    for output in model.propagate_in_video_iterator(session, start_frame_idx=0):
        yield processor.post_process_masks([output.pred_masks], [frames[0].size])[0][:, 0].numpy()


def peer_masks(frames, boxes, path):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(path, masks=list(peer(frames, boxes)))
    with np.load(path) as saved:
        return saved["masks"]


def peer_seconds(frames, box):
    """A frame of one object: the fastest of three, once the memory is full."""
    moments = [time.perf_counter() for _ in peer(frames[: MEMORIES + 3], [box])]
    return np.diff(moments)[-3:].min()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--frames", type=int, default=24)
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=["balanced"])
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--cache", type=Path, default=Path("runs/video-predictor"))
    options = parser.parse_args()
    engine, compared, seconds, pace = load_engine(ModelConfig()), {}, {}, None
    for video in read_referring(options.folder):
        if options.only and video.name not in options.only:
            continue
        frames = list(itertools.islice(VideoFile.from_path(video.source).frames(), options.frames))
        truths = [video.masks(frame.index, frame.size) for frame in frames]
        objects = [number for number, mask in truths[0].items() if mask.any()]
        bounds = [cv2.boundingRect(truths[0][number].astype(np.uint8)) for number in objects]
        boxes = [(x, y, x + width, y + height) for x, y, width, height in bounds]
        answers = {profile: ours(engine, frames, boxes, profile) for profile in options.profiles}
        if not options.no_peer:
            pace = pace or peer_seconds(frames, boxes[0])
            masks = peer_masks(frames, boxes, options.cache / f"{video.name}-{len(frames)}.npz")
            answers["video predictor"] = masks, pace * len(frames)
        for name, (masks, took) in answers.items():
            rows = [
                [compare(m[n], truth[key]) for m, truth in zip(masks, truths, strict=True)]
                for n, key in enumerate(objects)
            ]
            compared[name], seconds[name] = compared.get(name, []) + rows, seconds.get(name, 0) + took
    for name, rows in compared.items():
        speed = f", {max(seconds.values()) / seconds[name]:.1f} times the slowest"
        print(f"{name}: J&F {referring_scores(rows)['J&F']:.1f} on {len(rows)} objects, {seconds[name]:.1f} s{speed}")


if __name__ == "__main__":
    main()
