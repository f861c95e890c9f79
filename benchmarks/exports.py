"""Times the decoder and each export at 480p and 4K, with 1 and 30 objects.

python benchmarks/exports.py VIDEO [--frames 50] [--sizes 480p 4K] [--cpu]

VIDEO supplies the pictures, scaled to each size. The objects are moving ellipses that cover a fifth of the frame.
"""

import argparse
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from pycocotools import mask as coco

from maskstream.exports import FORMATS, FormatName, export
from maskstream.records import EndRecord, FrameRecord, Record, Rle, StartRecord, TrackedObject
from maskstream.video import VideoFile

SIZES = {"480p": (480, 854), "1080p": (1080, 1920), "4K": (2160, 3840)}


def write_clip(source: Path, target: Path, size: tuple[int, int], count: int) -> None:
    with av.open(target, "w") as container:
        stream = container.add_stream("h264", 25, {"preset": "veryfast"}, height=size[0], width=size[1])
        for frame in islice(cycle(VideoFile.from_path(source).frames()), count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frame.image, size[::-1]))))
        container.mux(stream.encode(None))


def make_records(size: tuple[int, int], count: int, objects: int) -> list[Record]:
    height, width = size
    centres = np.random.default_rng(0).uniform(0.25, 0.75, (objects, 2)) * (width, height)
    radius = (0.2 * height * width / objects / np.pi) ** 0.5

    def ellipse(id: int, index: int) -> TrackedObject:
        mask = np.zeros((width, height), np.uint8)
        x, y = centres[id - 1] + (width / 10 * np.sin(index / 10 + id), 0)
        cv2.ellipse(mask, ((y, x), (2.5 * radius, 1.6 * radius), 20), 1, -1)
        top, left, rows, columns = cv2.boundingRect(mask)
        rle = Rle(size=size, counts=coco.encode(mask.T)["counts"])
        return TrackedObject(id=id, label="person", score=0.9, box=(left, top, left + columns, top + rows), mask=rle)

    frames = [
        FrameRecord(index=index, time=index / 25, objects=[ellipse(id, index) for id in range(1, objects + 1)])
        for index in range(count)
    ]
    return [StartRecord(session="", height=height, width=width, expressions=[]), *frames, EndRecord(frames=count)]


def plain_decode(path: Path) -> None:
    """The usual way with PyAV: its default threads, and RGB at full size."""
    with av.open(path) as container:
        for frame in container.decode(video=0):
            frame.to_ndarray(format="rgb24")


def our_decode(path: Path) -> None:
    deque(VideoFile.from_path(path).frames(), maxlen=0)


def write(format: FormatName, records: list[Record], path: Path) -> None:
    with tempfile.TemporaryFile() as output:
        export(format, records, output, VideoFile.from_path(path))


def milliseconds(work: Callable[[], None], count: int, clock: Callable[[], float]) -> float:
    """For each frame, in the better of two runs."""
    times = []
    for _ in range(2):
        started = clock()
        work()
        times.append(clock() - started)
    return 1000 * min(times) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["480p", "4K"])
    parser.add_argument("--cpu", action="store_true", help="count CPU time, which other work disturbs less")
    arguments = parser.parse_args()
    count = arguments.frames
    timed = partial(milliseconds, count=count, clock=time.process_time if arguments.cpu else time.perf_counter)

    columns = ["size", "objects", "plain PyAV decode", "our decode for the engine", *FORMATS]
    print(f"Milliseconds of {'CPU' if arguments.cpu else 'elapsed'} time a frame\n")
    print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")
    for name in arguments.sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "clip.mp4")
            write_clip(arguments.video, path, SIZES[name], count)
            decoding = [timed(partial(decode, path)) for decode in (plain_decode, our_decode)]
            for objects in (1, 30):
                records = make_records(SIZES[name], count, objects)
                writing = [timed(partial(write, format, records, path)) for format in FORMATS]
                print(f"| {name} | {objects} | " + " | ".join(f"{each:.2f}" for each in decoding + writing) + " |")


if __name__ == "__main__":
    main()
