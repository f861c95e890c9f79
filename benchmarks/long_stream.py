"""State size, and the memory of a worker and of Redis, over one long live stream with thousands of passing tracks.

    python -m benchmarks.long_stream [--frames 20000] [--video FILE]

Without a video, flat shapes come and go before the real engine over toy models, and a sentence selects them all. With
one, it is looped before the real models.
"""

import argparse
import dataclasses
import itertools
import multiprocessing
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import psutil

from maskstream import Client
from maskstream.sessions import open_store
from maskstream.settings import MIB, Settings
from maskstream.video import VideoFile, encode_jpeg
from maskstream.worker import Worker, load_worker
from maskstream_core.engine import Engine
from maskstream_core.interfaces import Queries
from tests.support.processes import Cluster
from tests.support.toy import COLOURS, ToySegmenter, toy_models

VISIT = 16  # Frames for which a shape stays.


def passers_by() -> Iterator[bytes]:
    """Four shapes at a time, each in a new place, size and shade."""
    chance = np.random.default_rng(0)
    while True:
        shapes = [
            (
                abs(colour - chance.integers(0, 60, 3)),
                8 + 64 * (cell % 5),
                8 + 56 * (cell // 5),
                chance.integers(20, 40),
            )
            for colour, cell in zip(COLOURS.values(), chance.choice(15, len(COLOURS), replace=False), strict=True)
        ]
        for shift in range(VISIT):
            image = np.full((180, 320, 3), 128, np.uint8)
            for shade, x, y, side in shapes:
                image[y : y + side, x + shift : x + shift + side] = shade
            yield cv2.imencode(".png", image[..., ::-1])[1].tobytes()


class Strangers(ToySegmenter):
    """Gives each shade an embedding of its own, so that no shape is taken for one that has left."""

    def queries(self, image: np.ndarray, size: tuple[int, int]) -> Queries:
        found = super().queries(image, size)
        centres = (found.boxes.reshape(-1, 2, 2).mean(1) * image.shape[1::-1]).astype(int)
        embeddings = [np.random.default_rng(image[y, x]).standard_normal(512, np.float32) for x, y in centres]
        return dataclasses.replace(found, embeddings=np.reshape(embeddings, (-1, 512)))


def work(redis_url: str, real: bool) -> None:
    settings = Settings(redis_url=redis_url)
    store, toy = open_store(settings), Engine(dataclasses.replace(toy_models(), segmenter=Strangers()))
    (load_worker(store, settings) if real else Worker(store, toy, settings)).run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--video", type=Path)
    arguments = parser.parse_args()
    pictures, sentences = passers_by(), [f"everything {' or '.join(COLOURS)}"]
    if arguments.video:
        pictures = itertools.cycle(encode_jpeg(frame.image) for frame in VideoFile.from_path(arguments.video).frames())
        sentences = []

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        redis = cluster.redis()
        worker = multiprocessing.get_context("spawn").Process(target=work, args=(redis.url, bool(arguments.video)))
        worker.start()
        try:
            frontend = cluster.frontend(redis.url, worker_timeout=600)
            stream = Client(grpc=frontend.grpc).stream(itertools.islice(pictures, arguments.frames), *sentences)
            print("frames    ids  largest state KiB  worker MiB  frontend MiB  Redis MiB")
            last_id = largest = 0
            for count, frame in enumerate(stream, 1):
                last_id = max([last_id, *(found.id for found in frame.objects)])
                largest = max(largest, redis.client.hstrlen(f"maskstream:{{{stream.session}}}", "state"))
                if count % (arguments.frames // 10) == 0:
                    memory = [psutil.Process(process.pid).memory_info().rss for process in (worker, frontend)]
                    memory.append(redis.client.info("memory")["used_memory"])
                    print(f"{count:6} {last_id:6} {largest / 1024:18.0f}", *(f"{used / MIB:11.1f}" for used in memory))
        finally:
            worker.kill()


if __name__ == "__main__":
    main()
