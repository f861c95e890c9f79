"""Many live streams on one device, with every frame a keyframe. Needs only the model package, and downloads nothing.

    python benchmarks/gpu.py [--device cuda] [--streams 32] [--frames 100] [--objects 8] [--profile balanced]
    python benchmarks/gpu.py --host-only

The networks are DETR-R50 and SAM 2.1 tiny with random weights, which cost what trained ones do but find nothing. So
each is run and waited for, and its answer is then replaced by the truth about the generated scene. The engine tracks,
predictions and encodes that. There is no sentence, so SigLIP and MTCM do not run.

`--host-only` puts blanks in the networks' place and profiles what is left, which no GPU makes faster.
"""

import argparse
import cProfile
import pstats
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
import transformers

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.engine import Engine
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.geometry import WHOLE, relative
from maskstream_core.interfaces import MaskPrompt, Models, Queries
from maskstream_core.labels import COCO_LABELS
from maskstream_core.models.detr import EMBEDDING_WIDTH, Detr, DetrSegmenter
from maskstream_core.models.pixels import dead_leaves
from maskstream_core.models.sam import SamDecoder, SamEncoder
from maskstream_core.models.sam_memory import SamMemorizer, SamRecall
from maskstream_core.models.sam_model import SamMaskModel
from maskstream_core.runtime import Runtime
from maskstream_core.runtime.runtime import GPU_BATCH
from maskstream_core.types import Frame, Request

SIZE = 480, 854
LAP = 50
"""Frames after which the scene repeats."""
QUERIES = 100


class Scene:
    """Textured ellipses that circle before a swaying background. Each covers 1 to 7% of the frame."""

    def __init__(self, objects):
        random, limits = np.random.default_rng(0), np.array(SIZE[::-1])
        background, skin = (dead_leaves(seed, (SIZE[0], SIZE[1] + 40))[0].numpy() for seed in (1, 2))
        sizes = random.uniform((0.07, 0.2), (0.18, 0.5), (objects, 2))
        homes = 0.05 + random.random((objects, 2)) * (0.9 - sizes)
        phases = random.uniform(0, 2 * np.pi, (objects, 1)) + np.array([0, np.pi / 2])
        logits = np.zeros((QUERIES, len(COCO_LABELS) + 1), np.float32)
        logits[np.arange(objects), np.arange(objects) % 3] = logits[objects:, -1] = 12
        embeddings = random.standard_normal((QUERIES, EMBEDDING_WIDTH), np.float32)
        self.images, self._truth = [], {}
        for angle in np.linspace(0, 2 * np.pi, LAP, endpoint=False):
            left = round(20 + 20 * np.sin(angle))
            image, corners = background[:, left : left + SIZE[1]].copy(), homes + 0.04 * np.sin(phases + angle)
            for (x, y), (width, height) in zip(
                (corners * limits).astype(int), (sizes * limits).astype(int), strict=True
            ):
                inside = ellipse(tuple(WHOLE), (height, width)) > 0
                cv2.copyTo(skin[:height, :width], inside.view(np.uint8), image[y : y + height, x : x + width])
            boxes = np.resize(np.c_[corners, corners + sizes], (QUERIES, 4)).astype(np.float32)
            self.images.append(image)
            self._truth[id(image)] = Queries(logits, boxes, embeddings)

    def truth(self, image):
        return self._truth[id(image)]


@lru_cache(8192)
def ellipse(box, size):
    """Logits of `size` for the ellipse in a box, which is given in fractions of them."""
    x, y = ((2 * (np.arange(size[1 - n]) + 0.5) / size[1 - n] - box[n] - box[n + 2]) for n in (0, 1))
    return 20 * (1 - np.hypot(x / (box[2] - box[0]), y[:, None] / (box[3] - box[1]))).astype(np.float32)


class Scripted:
    """A segmenter and a mask model that do all the work of the real ones, and then answer with the truth."""

    labels = COCO_LABELS

    def __init__(self, segmenter, mask_model, scene):
        self._segmenter, self._mask_model, self._scene = segmenter, mask_model, scene
        self.memorize = mask_model.memorize

    def queries(self, image, size):
        self._segmenter.queries(image, size)
        return self._scene.truth(image)

    def encode(self, image, box, size):
        decode = self._mask_model.encode(image, box, size)
        return lambda prompts: [self._true(*pair) for pair in zip(prompts, decode(prompts), strict=True)]

    def _true(self, prompt, answer):
        logits = ellipse(tuple(relative(answer.window, prompt.region).tolist()), answer.logits.shape[1:])
        return replace(answer, logits=np.broadcast_to(logits, answer.logits.shape), quality=np.ones(4), presence=1.0)


class Blanks(Runtime):
    """Networks that take no time. SAM's features have one channel, since cutting them up is the device's work."""

    def load(self, network, checkpoint, to_host=False):
        def detr(images):
            return tuple(torch.empty(1, QUERIES, width) for width in (len(COCO_LABELS) + 1, 4, EMBEDDING_WIDTH))

        def encoder(images):
            return tuple(torch.empty(1, images.shape[1] // k, images.shape[2] // k, 1) for k in (16, 8, 4))

        def decoder(coarse, middle, fine, *prompts):
            return torch.empty(len(fine), 4, *fine.shape[1:3]), torch.empty(len(fine), 4), torch.empty(len(fine))

        def memorizer(coarse, logits):
            return (torch.zeros(*coarse.shape[:3], 64),)

        def recall(coarse, *rest):
            return (coarse,)

        blanks = {Detr: detr, SamEncoder: encoder, SamDecoder: decoder, SamMemorizer: memorizer, SamRecall: recall}
        return blanks[network]


def random_checkpoint(architecture, config, folder):
    """Without an architecture, it has no weights."""
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    (architecture(config) if architecture else config).save_pretrained(folder)
    return Checkpoint("random", folder, "")


def load(runtime, weights):
    """The default configurations are those of the published checkpoints."""
    detr, sam = (transformers.DetrForObjectDetection, transformers.Sam2VideoModel) if weights else (None, None)
    with tempfile.TemporaryDirectory() as folder:
        config = transformers.DetrConfig(id2label=dict(enumerate(COCO_LABELS)))
        segmenter = DetrSegmenter(random_checkpoint(detr, config, Path(folder, "detr")), runtime)
        return segmenter, SamMaskModel(
            random_checkpoint(sam, transformers.Sam2VideoConfig(), Path(folder, "sam")), runtime
        )


def play(engine, scene, profile, frames, start=0):
    """One stream. Returns the seconds that each frame took, and how many masks it had."""
    state, request, rows = engine.start(), Request(profile), []
    for index in range(frames):
        frame, began = Frame(index, index / 25, scene.images[(start + index) % LAP], SIZE), time.perf_counter()
        before, (state, output) = state, engine.step(state, frame, request)
        rows.append((time.perf_counter() - began, len(output.frames[0].objects)))
        if state.tracking is before.tracking:
            raise SystemExit(f"Frame {index} was not a keyframe.")
    return np.array(rows).T


def rate(engine, scene, options):
    """Frames a second, with a thread for each stream as in a worker."""

    def stream(number):
        return play(engine, scene, options.profile, options.frames, start=7 * number)

    began = time.perf_counter()
    with ThreadPoolExecutor(options.streams) as pool:
        list(pool.map(stream, range(options.streams)))
    return options.streams * options.frames / (time.perf_counter() - began)


def agreement(segmenter, mask_model, scene, streams, sizes):
    """Compare the networks' own answers, to frames that come together and to the same frames one at a time."""

    def answers(image):
        queries = segmenter.queries(image, (352, 640))
        predictions = mask_model.encode(image, WHOLE, (448, 672))([MaskPrompt(scene.truth(scene.images[0]).boxes[0])])
        return queries.logits, queries.boxes, queries.embeddings, predictions[0].logits

    images = [scene.images[7 * number % LAP] for number in range(max(streams, 2))]
    alone = list(map(answers, images))
    sizes.clear()
    with ThreadPoolExecutor(len(images)) as pool:
        together = list(pool.map(answers, images))
    print(f"Largest differences over the largest value, with batches of up to {max(sizes)}:")
    for number, name in enumerate(("class logits", "boxes", "embeddings", "mask logits")):
        a, b = (np.array([answer[number] for answer in run]) for run in (alone, together))
        batched, frames = (np.abs(difference).max() / np.abs(a).max() for difference in (a - b, a - a[0]))
        print(f"  {name}: {batched:.1e} between batched and single, {frames:.1e} between frames")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--streams", type=int, default=32)
    parser.add_argument("--frames", type=int, default=100, help="of each stream, after as many to warm up")
    parser.add_argument("--objects", type=int, default=8)
    parser.add_argument("--profile", choices=PROFILES, default="balanced")
    parser.add_argument("--eager", action="store_true", help="without CUDA graphs")
    parser.add_argument("--host-only", action="store_true")
    options = parser.parse_args(arguments)
    if options.host_only:
        runtime = Blanks("cpu")
    elif options.device.startswith("cuda") and not torch.cuda.is_available():
        raise SystemExit("There is no GPU. Try --host-only, or --device cpu --streams 3 --frames 2.")
    else:
        # A CPU runs the GPU's path here, with PyTorch and batches, and not the one that it serves with.
        runtime = Runtime(options.device, compile_graphs=options.device != "cpu" and not options.eager)
    sizes = []
    runtime.batcher.limit, runtime.on_batch = GPU_BATCH, sizes.append
    scene, networks = Scene(options.objects), load(runtime, weights=not options.host_only)
    scripted = Scripted(*networks, scene)
    engine = Engine(
        Models(
            scripted,
            scripted,
            appearance=None,
            grounder=None,
            selector=None,
            checkpoints={},
            fingerprint="",
            parallelism=GPU_BATCH,
        )
    )
    device = torch.cuda.get_device_name(runtime.device) if runtime.device.type == "cuda" else "CPU"
    print(f"{'No networks' if options.host_only else device}, {SIZE[1]}x{SIZE[0]}, {options.profile}")

    with patch.dict(PROFILES, {options.profile: replace(PROFILES[options.profile], live_interval=0)}):
        stream = engine, scene, options.profile, options.frames
        play(*stream)
        began = time.process_time()
        seconds, masks = play(*stream)
        spent = (time.process_time() - began) / options.frames
        p50, p99 = 1000 * np.percentile(seconds, (50, 99))
        print(f"One stream: {p50:.1f} ms a frame at p50 and {p99:.1f} at p99, with {masks.mean():.1f} masks a frame")
        if options.host_only:
            print(f"The host's share: {1000 * spent:.1f} ms of CPU a frame, or {1 / spent:.0f} frames a second a core")
            print(f"{options.streams} streams: {rate(engine, scene, options):.1f} frames a second")
            with cProfile.Profile() as profiler:
                play(*stream)
            pstats.Stats(profiler).sort_stats("cumulative").print_stats("maskstream_core", 30)
        else:
            rate(engine, scene, options)
            sizes.clear()
            print(f"{options.streams} streams: {rate(engine, scene, options):.1f} frames a second", end="")
            print(f", with {np.mean(sizes):.1f} calls a batch")
            agreement(*networks, scene, options.streams, sizes)


if __name__ == "__main__":
    main()
