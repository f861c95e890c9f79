"""What a blur hides beyond `privacy`'s own score: on every frame of a crowd, of small faces, in the dark, and how fast.

    python -m benchmarks.redaction DATA [--parts crowds sizes speed] [--cache FOLDER]

With `--cache`, as in `benchmarks.quality`, the times mean nothing.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.quality import measures, sets
from benchmarks.quality.asking import serving
from benchmarks.quality.cache import CachingRuntime
from benchmarks.quality.variants import Variant
from maskstream.settings import Settings
from maskstream_core.engine import Engine
from maskstream_core.geometry import within
from maskstream_core.loading import load_models, runtime_for

SECRETS = {"the people": np.array([0, 0, 1, 0.25]), "faces": np.array([0.35, 0.04, 0.65, 0.13])}
"""The part of a person's labelled box that each sentence must hide. The second is where a walker's face mostly is."""
SIDES = 0, 6, 10, 16, 32, np.inf
HARDER = {"half size": Variant(scale=0.5), "quarter size": Variant(scale=0.25), "dark": Variant(gain=0.2, lossy=True)}


def blur(caller, clip, secrets):
    """Whether each of some frames' boxes is hidden, the share of the picture that is altered, and the seconds taken."""
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        path = caller.blurred(clip, Path(folder, "blurred.mp4"))
        seconds = time.perf_counter() - began
        if path is None:
            return [False] * len(secrets), 0, seconds
        pairs = measures.before_and_after(clip.path, path, {frame for frame, _ in secrets})
    hidden = [measures.is_hidden(*pairs[frame], box) for frame, box in secrets]
    return hidden, np.mean([measures.altered(*pair) for pair in list(pairs.values())[::10]]), seconds


def crowds(caller, data, scratch):
    print("| sentence | clip | boxes | hidden | altered |\n" + "| --- " * 5 + "|")
    for sentence, part in SECRETS.items():
        for clip in sets.identity_clips(data / "identity"):
            (case,) = clip.cases
            size = np.tile(measures.before_and_after(clip.path, clip.path, {0})[0][0].shape[::-1], 2)
            boxes = [
                (n, box.clip(0, size)) for n, own in case.labels.items() for box in within(own.boxes[own.counted], part)
            ]
            secrets = [(frame, box) for frame, box in boxes if min(box[2:] - box[:2]) >= 3]
            hidden, altered, _ = blur(caller, sets.Clip(clip.path, (replace(case, sentence=sentence),)), secrets)
            figures = f"{len(hidden)} | {np.mean(hidden):.1%} | {altered:.0%}"
            print(f"| {sentence} | {clip.path.stem} | {figures} |", flush=True)


def sizes(caller, data, scratch):
    def judged(clip):
        (case,) = clip.cases
        boxes = case.labels[0].boxes
        hidden = blur(caller, clip, [(0, box) for box in boxes])[0]
        return [(case.sentence, min(box[2:] - box[:2]), own) for box, own in zip(boxes, hidden, strict=True)]

    stills = [clip for clip in sets.listed_clips(data / "privacy") if clip.path.suffix == ".jpg"]
    with ThreadPoolExecutor(2) as pool:
        results = {"as given": [*chain(*pool.map(judged, stills))]}
        for name, variant in HARDER.items():
            results[name] = [*chain(*pool.map(judged, [variant.of(clip, scratch) for clip in stills]))]
    dark, lit = results.pop("dark"), [*chain(*results.values())]
    for sentence in sorted({own[0] for own in lit}):
        for low, high in pairwise(SIDES):
            hidden = [own for kind, side, own in lit if kind == sentence and low <= side < high]
            print(f"{sentence}, shorter side from {low} pixels: {sum(hidden)} of {len(hidden)} hidden")
        hidden = [own for kind, _, own in dark if kind == sentence]
        print(f"{sentence}, dark: {sum(hidden)} of {len(hidden)} hidden", flush=True)


def speed(caller, data, scratch):
    clips = [clip for clip in sets.listed_clips(data / "privacy") if clip.path.suffix == ".mp4"]
    crowd = min(sets.identity_clips(data / "identity"), key=lambda clip: len(clip.cases[0].labels))
    clips += [sets.Clip(crowd.path, (replace(crowd.cases[0], sentence=sentence),)) for sentence in SECRETS]
    for clip in clips:
        began = time.perf_counter()
        frames = len(caller.as_file(clip))
        plain, blurred = time.perf_counter() - began, blur(caller, clip, [(0, np.array([0, 0, 8, 8]))])[2]
        rates = f"{frames / blurred:.1f} frames a second as a blur, {frames / plain:.1f} as ordinary records"
        print(f"{clip.path.stem}, {clip.cases[0].sentence}: {rates}", flush=True)


def main():
    parts = {own.__name__: own for own in (crowds, sizes, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cache", type=Path)
    options, settings = parser.parse_args(), Settings(hang_timeout=float("inf"))
    config = settings.models()
    runtime = runtime_for(config)
    if options.cache:
        runtime = CachingRuntime(options.cache / "networks", config.device, config.runtime == "auto")
    with serving(Engine(load_models(config, runtime)), settings, "balanced") as caller, TemporaryDirectory() as scratch:
        for name in options.parts:
            parts[name](caller, options.data, Path(scratch))


if __name__ == "__main__":
    main()
