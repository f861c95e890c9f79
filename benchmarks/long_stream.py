"""State size, and the memory of a worker and of Redis, over one long live stream with thousands of passing tracks.

    python -m benchmarks.long_stream [--frames 20000] [--video FILE]

Without a video, flat shapes come and go before the toy models, under the real engine. With one, it is looped before
the real models.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from maskstream import Client
from maskstream.video import VideoFile, encode_jpeg
from tests.support.processes import Cluster

MIB = 2**20
COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)]
VISIT = 12  # Frames for which a shape stays.


def passers_by() -> Iterator[np.ndarray]:
    """Four shapes at a time, each in a new place, shape and colour."""
    chance = np.random.default_rng(0)
    while True:
        shapes = [
            (colour, 20 + 80 * (cell % 7), 20 + 80 * (cell // 7), *chance.integers(24, 50, 2))
            for colour, cell in zip(COLOURS, chance.choice(28, len(COLOURS), replace=False), strict=True)
        ]
        for shift in range(VISIT):
            image = np.full((360, 640, 3), 128, np.uint8)
            for colour, x, y, width, height in shapes:
                image[y : y + height, x + shift : x + shift + width] = colour
            yield image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--video", type=Path)
    arguments = parser.parse_args()
    pictures: Iterator[np.ndarray | bytes] = passers_by()
    if arguments.video:
        pictures = itertools.cycle(encode_jpeg(frame.image) for frame in VideoFile.from_path(arguments.video).frames())

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), toy=not arguments.video) as cluster:
        redis = cluster.redis()
        worker, frontend = psutil.Process(cluster.worker(redis.url).pid), cluster.frontend(redis.url)
        # At 5 frames a second, a track that has left is soon forgotten, and the next shape is a stranger.
        stream = Client(grpc=frontend.grpc).stream(itertools.islice(pictures, arguments.frames), fps=5)
        print("frames     ids  largest state KiB  worker MiB  frontend MiB  Redis MiB")
        last_id = largest = 0
        for count, frame in enumerate(stream, 1):
            last_id = max([last_id, *(found.id for found in frame.objects)])
            largest = max(largest, redis.client.hstrlen(f"maskstream:{{{stream.session}}}", "state"))
            if count % (arguments.frames // 10) == 0:
                memory = [process.memory_info().rss / MIB for process in (worker, psutil.Process(frontend.pid))]
                stored = redis.client.info("memory")["used_memory"] / MIB
                print(
                    f"{count:6} {last_id:7} {largest / 1024:18.0f} {memory[0]:11.1f} {memory[1]:13.1f} {stored:10.1f}"
                )


if __name__ == "__main__":
    main()
