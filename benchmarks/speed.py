"""Speed and quality of each profile through POST /v1/segment, against the stock pipeline in the same run.

    python -m benchmarks.speed DATA/referring [--profiles fast balanced accurate] [--also VIDEO ...]

Prints a Markdown table. Each `--also` video is timed too, with no sentence.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import httpx

from benchmarks.stock import seconds_a_frame
from maskstream.cli.predictions import comparisons
from maskstream.records import RECORD
from maskstream_core.datasets.referring import read_referring
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.evaluation.referring import referring_scores
from tests.support.processes import Cluster

SELECT_SECONDS = 'maskstream_stage_seconds_sum{stage="select"}'


def post(service, video, profile, sentences=()):
    """Returns the seconds that the request took, and its records."""
    began = time.perf_counter()
    with video.open("rb") as file:
        fields = {"profile": profile, "expression": list(sentences)}
        reply = httpx.post(f"{service.url}/v1/segment", files={"video": file}, data=fields, timeout=None)
    seconds = time.perf_counter() - began
    records = [RECORD.validate_json(line) for line in reply.raise_for_status().content.splitlines()]
    if records[-1].type != "end":
        raise SystemExit(f"{video.name}: {records[-1]}")
    return seconds, records


def row(service, name, profile, jobs, stock):
    """Each job is a video's path and, if it has sentences, its labels."""
    keyframes, selecting = service.metric("maskstream_keyframes_total"), service.metric(SELECT_SECONDS)
    frames, seconds, compared = 0, 0.0, []
    for path, labels in jobs:
        took, records = post(service, path, profile, [e.text for e in labels.expressions] if labels else ())
        frames, seconds = frames + records[-1].frames, seconds + took
        compared += comparisons(records, labels, labels.expressions) if labels else []
    keyframes = service.metric("maskstream_keyframes_total") - keyframes
    selecting = service.metric(SELECT_SECONDS) - selecting
    quality = f"{referring_scores(compared)['J&F']:.1f}" if compared else ""
    print(
        f"| {name} | `{profile}` | {frames / seconds:.1f} | {stock * frames / seconds:.0f} | "
        f"{keyframes:.0f} of {frames} | {frames / keyframes:.1f} | {selecting / seconds:.0%} | {quality} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--profiles", nargs="+", choices=PROFILES, default=list(PROFILES))
    parser.add_argument("--also", nargs="+", type=Path, default=[])
    options = parser.parse_args()
    videos = read_referring(options.folder)
    # In a process of its own, so that its memory and threads are gone before the service is timed.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        stock = pool.submit(seconds_a_frame, min(videos, key=lambda video: len(video.expressions)).source).result()
    print(f"The stock pipeline takes {stock:.2f} s a frame at its fastest.")

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), toy=False) as cluster:
        began = time.perf_counter()
        service = cluster.serve()
        print(f"The service was ready after {time.perf_counter() - began:.1f} s.\n")
        print("| input | profile | frames/s | x stock | keyframes | x stock from skipping alone | selecting | J&F |")
        print("| --- " * 8 + "|")
        for profile in options.profiles:
            row(service, options.folder.name, profile, [(video.source, video) for video in videos], stock)
            for path in options.also:
                row(service, path.name, profile, [(path, None)], stock)
        busiest = max(videos, key=lambda video: (len(video.expressions), len(video.labelled)))
        sentences = [*(e.text for e in busiest.expressions), "the people on the left", "the biggest thing that moves"]
        one, five = (post(service, busiest.source, "balanced", sentences[:count])[0] for count in (1, 5))
        print(f"\nOn {busiest.name}, {len(sentences[:5])} sentences take {five / one:.2f} times as long as one.")


if __name__ == "__main__":
    main()
