"""Speed and quality of each profile through POST /v1/segment, against the stock pipeline in the same run.

    python -m benchmarks.speed DATA [--profiles fast balanced accurate]

Prints two Markdown tables: `referring` with its sentences, and other kinds of input. Then it times a live stream.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import av
import httpx
import numpy as np

from benchmarks.stock import seconds_a_frame
from maskstream import Client
from maskstream.cli.predictions import comparisons
from maskstream.records import RECORD
from maskstream.video import VideoFile, encode_jpeg
from maskstream_core.datasets.referring import read_referring
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.evaluation.referring import referring_scores
from tests.support.processes import Cluster

COUNTERS = "maskstream_keyframes_total", 'maskstream_stage_seconds_sum{stage="select"}'


@dataclass
class Timing:
    records: list
    seconds: float
    keyframes: float
    selecting: float

    @property
    def frames(self):
        return self.records[-1].frames


def post(service, video, profile, sentences=(), **fields):
    before, began = np.array([service.metric(name) for name in COUNTERS]), time.perf_counter()
    with video.open("rb") as file:
        fields |= {"profile": profile, "expression": list(sentences)}
        reply = httpx.post(f"{service.url}/v1/segment", files={"video": file}, data=fields, timeout=None)
    seconds = time.perf_counter() - began
    records = [RECORD.validate_json(line) for line in reply.raise_for_status().content.splitlines()]
    if records[-1].type != "end":
        raise SystemExit(f"{video.name}: {records[-1]}")
    return Timing(records, seconds, *([service.metric(name) for name in COUNTERS] - before))


def sentences_of(video):
    return [expression.text for expression in video.expressions]


def table(*header):
    print(f"\n| {' | '.join(header)} |\n" + "| --- " * len(header) + "|")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def referring(service, videos, profiles, stock):
    table("profile", "frames a second", "times stock", "keyframes", "stock on those alone", "selecting", "J&F")
    for profile in profiles:
        runs = [post(service, video.source, profile, sentences_of(video)) for video in videos]
        frames, seconds, keyframes, selecting = np.sum(
            [[r.frames, r.seconds, r.keyframes, r.selecting] for r in runs], 0
        )
        compared = [c for r, v in zip(runs, videos, strict=True) for c in comparisons(r.records, v, v.expressions)]
        speed = f"{frames / seconds:.1f}", f"{stock * frames / seconds:.0f}"
        skipping = f"{keyframes:.0f} of {frames:.0f}", f"{frames / keyframes:.1f}"
        row(f"`{profile}`", *speed, *skipping, f"{selecting / seconds:.0%}", f"{referring_scores(compared)['J&F']:.1f}")


def enlarged(source, path, height):
    with av.open(source) as small, av.open(path, "w") as large:
        video = small.streams.video[0]
        width = 2 * round(height * video.cctx.width / video.cctx.height / 2)
        stream = large.add_stream("libx264", video.average_rate, width=width, height=height, options={"preset": "fast"})
        for frame in small.decode(video):
            large.mux(stream.encode(frame.reformat(width, height)))
        large.mux(stream.encode())
    return path


def other_inputs(service, data, video, folder, profiles, stock):
    sentences = sentences_of(video)
    inputs = {
        f"{video.name} with its sentences": (video.source, sentences, {}),
        "the same with no sentence": (video.source, (), {}),
        "the same at 1080p, with its sentences": (enlarged(video.source, folder / "large.mp4", 1080), sentences, {}),
        "a crowd, 2 s": (data / "identity/videos/MOT16-09_001.mp4", (), {"end": 2}),
        "a still camera, 15 s": (data / "unlabelled/one-by-one-person-detection.mp4", (), {"end": 15}),
    }
    table("frames a second (times stock; keyframes)", *(f"`{profile}`" for profile in profiles))
    for name, (path, texts, fields) in inputs.items():
        runs = [post(service, path, profile, texts, **fields) for profile in profiles]
        rates = [run.frames / run.seconds for run in runs]
        cells = zip(rates, runs, strict=True)
        row(name, *(f"{rate:.1f} ({stock * rate:.0f}; {run.keyframes:.0f} of {run.frames})" for rate, run in cells))


def live(service, videos):
    """Each frame is sent over gRPC once the last has been answered."""
    waits, as_files = [], 0.0
    for video in videos:
        as_files += post(service, video.source, "fast", sentences_of(video)).seconds
        frames = [(encode_jpeg(frame.image), frame.time) for frame in VideoFile.from_path(video.source).frames()]
        with Client(grpc=service.grpc).session(*sentences_of(video), profile="fast") as session:
            for frame in frames:
                began = time.perf_counter()
                session.track(*frame)
                waits.append(time.perf_counter() - began)
    p50, p99 = 1000 * np.percentile(waits, (50, 99))
    print(f"\nLive on `fast`: {len(waits) / sum(waits):.1f} frames a second, {as_files / sum(waits):.0%} of the same")
    print(f"clips as files, with a latency of {p50:.0f} ms at p50 and {p99:.0f} ms at p99.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=list(PROFILES))
    options = parser.parse_args()
    videos = read_referring(options.data / "referring")
    # In a process of its own, so that its memory and threads are gone before the service is timed.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        stock = pool.submit(seconds_a_frame, min(videos, key=lambda video: len(video.expressions)).source).result()
    print(f"The stock pipeline takes {stock:.2f} s a frame at its fastest.")

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), toy=False) as cluster:
        began = time.perf_counter()
        service = cluster.serve()
        print(f"The service was ready after {time.perf_counter() - began:.1f} s.")
        referring(service, videos, options.profiles, stock)
        pair = next(video for video in videos if video.name == "horsejump-high")
        other_inputs(service, options.data, pair, Path(folder), options.profiles, stock)
        live(service, videos[::3])
        sentences = [*sentences_of(pair), "the people on the left", "the biggest thing that moves", "a brown animal"]
        one, five = (post(service, pair.source, "balanced", sentences[:count]).seconds for count in (1, 5))
        print(f"\nOn {pair.name}, five sentences take {five / one:.2f} times as long as one.")


if __name__ == "__main__":
    main()
