"""Frames a second through the client, gRPC, Redis and a worker, as a share of the bare engine's.

    python -m benchmarks.service_overhead VIDEO [--frames 80] [--rounds 5]

The two take turns on the same JPEG frames. The bare engine gets them already decoded.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from pathlib import Path

from maskstream import Client
from maskstream.settings import Settings
from maskstream.video import Limits, VideoFile, decode_still, encode_jpeg
from maskstream_core.engine import Engine
from maskstream_core.types import Frame, Request
from tests.support.processes import Cluster
from tests.support.toy import toy_engine


def load(toy: bool) -> Engine:
    if toy:
        return toy_engine()
    from maskstream_core.loading import load_engine

    return load_engine(Settings().models())


def bare_rate(engine: Engine, frames: list[Frame]) -> float:
    began, state = time.perf_counter(), engine.start()
    for frame in frames:
        state, _ = engine.step(state, frame, Request())
    return len(frames) / (time.perf_counter() - began)


def served_rate(client: Client, pictures: list[bytes]) -> float:
    began = time.perf_counter()
    return sum(1 for _ in client.stream(pictures)) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=80)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--toy", action="store_true", help="use the toy models, which leaves mostly the overhead")
    arguments = parser.parse_args()
    source = itertools.islice(VideoFile.from_path(arguments.video).frames(full_size=True), arguments.frames)
    pictures = [encode_jpeg(frame.image) for frame in source]
    frames = [decode_still(picture, index, index / 25, Limits()) for index, picture in enumerate(pictures)]
    engine = load(arguments.toy)

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), toy=arguments.toy) as cluster:
        redis = cluster.redis("--appendonly", "yes")
        cluster.worker(redis.url)
        client = Client(grpc=cluster.frontend(redis.url).grpc)
        _, *rounds = [(bare_rate(engine, frames), served_rate(client, pictures)) for _ in range(1 + arguments.rounds)]
    for bare, served in rounds:
        print(f"bare {bare:6.1f} frames/s   served {served:6.1f}   {1000 / served - 1000 / bare:+.1f} ms a frame")
    print(f"median share: {statistics.median(served / bare for bare, served in rounds):.1%}")


if __name__ == "__main__":
    main()
