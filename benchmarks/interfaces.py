"""Times a file through the command line, HTTP, gRPC and the Python client, against the bare engine in the same run.

    python -m benchmarks.interfaces [--real] [--cpu] [--frames 1 75 7500] [--sizes 4K] [--objects 30] [--ways HTTP]

The videos are generated. The tests' toy models leave mostly the plumbing to be timed; `--real` loads the real ones.
The bare engine gets frames that are already decoded. The command line starts a process, and the others use one `serve`.
Five minutes (7500 frames) take minutes for each cell even with the toy models, so they are run only when asked for.
"""

import argparse
import io
import math
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice, product
from pathlib import Path

import av
import cv2
import grpc
import httpx
import numpy as np
import psutil
from skimage import data

from maskstream import Client
from maskstream.settings import Settings
from maskstream.v1 import segmenter_pb2 as pb
from maskstream.v1.segmenter_pb2_grpc import SegmenterStub
from maskstream.video import VideoFile
from maskstream_core.engine import Engine
from maskstream_core.types import Frame, Request
from tests.support.photos import cutout
from tests.support.processes import Cluster, Service, environment
from tests.support.toy import COLOURS, toy_engine

SIZES = {"480p": (480, 854), "4K": (2160, 3840)}
FPS, PERIOD = 25, 75
LENGTHS = {1: "1 frame", 75: "3 s", 7500: "5 min"}
WAYS = ["decoding", "CLI", "HTTP", "gRPC", "client"]
PROFILE = "fast"


def scene(size: tuple[int, int], objects: int, *, real: bool) -> Iterator[np.ndarray]:
    """A grid of figures that sway once every `PERIOD` frames. For the toy models they are flat red."""
    columns = math.ceil(math.sqrt(2 * objects))
    rows = math.ceil(objects / columns)
    height, width = size[0] // rows, size[1] // columns
    pixels, inside = cutout("woman", int(0.7 * height))
    wall = cv2.cvtColor(cv2.resize(data.brick() // 2, size[::-1]), cv2.COLOR_GRAY2RGB)
    figure = pixels if real else np.full_like(pixels, COLOURS["red"])
    for index in count():
        image = wall.copy()
        for row, column in islice(product(range(rows), range(columns)), objects):
            sway = 0.5 + 0.4 * math.sin(2 * math.pi * index / PERIOD + row)
            top, left = row * height + height // 6, column * width + int(sway * (width - inside.shape[1]))
            cv2.copyTo(figure, inside.view(np.uint8), image[top:, left:][: inside.shape[0], : inside.shape[1]])
        yield image


def encode_period(size: tuple[int, int], objects: int, *, real: bool) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", FPS, {"preset": "superfast", "bf": "0"}, height=size[0], width=size[1])
        for image in islice(scene(size, objects, real=real), PERIOD):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode(None))
    return file.getvalue()


def write_repeated(period: bytes, frames: int, path: Path) -> None:
    """Copies packets, so that a long video costs no encoding."""
    with av.open(io.BytesIO(period)) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for index in range(frames):
            original = packets[index % PERIOD]
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base, packet.is_keyframe = stream, original.time_base, original.is_keyframe
            packet.pts = packet.dts = index * original.duration
            packet.duration = original.duration
            target.mux(packet)


def run_bare(engine: Engine, period: list[Frame], frames: int) -> int:
    """Returns the most objects on a frame."""

    def video(start: int) -> Iterator[Frame]:
        return (replace(period[index % PERIOD], index=index, time=index / FPS) for index in range(start, frames))

    steps = engine.run(engine.start(), video, lambda position: iter(()), Request(PROFILE))
    return max(len(frame.objects) for step in steps for frame in step.output.frames)


def decode(path: Path) -> int:
    return sum(1 for _ in VideoFile.from_path(path).frames())


def by_command_line(cluster: Cluster, path: Path) -> int:
    command = cluster.command("segment", path, "--profile", PROFILE)
    return subprocess.run(command, env=environment(), capture_output=True, check=True).stdout.count(b'"type":"frame"')


def by_http(http: httpx.Client, path: Path) -> int:
    with path.open("rb") as file:
        reply = http.post("/v1/segment", files={"video": file}, data={"profile": PROFILE})
    return reply.raise_for_status().content.count(b'"type":"frame"')


def by_grpc(channel: grpc.Channel, path: Path) -> int:
    with path.open("rb") as file:
        chunks = ({"chunk": chunk} for chunk in iter(partial(file.read, 2**20), b""))
        requests = [pb.SegmentRequest(**each) for each in ({"options": {"profile": PROFILE}}, *chunks, {"end": {}})]
    return deque(SegmenterStub(channel).Segment(iter(requests)), maxlen=1)[0].end.frames


def by_client(client: Client, path: Path) -> int:
    return sum(1 for _ in client.segment(path, profile=PROFILE))


def cpu_seconds(service: Service) -> float:
    """Of this process, the commands that it has run, and the service."""
    mine, theirs = psutil.Process().cpu_times(), psutil.Process(service.pid).cpu_times()
    return time.process_time() + mine.children_user + mine.children_system + theirs.user + theirs.system


def best(work: Callable[[], int], clock: Callable[[], float]) -> tuple[float, int]:
    """The seconds of the fastest of up to five runs, which stop after a second, and the result."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        began = clock()
        result = work()
        times.append(clock() - began)
    return min(times), result


def load(real: bool) -> Engine:
    if not real:
        return toy_engine()
    from maskstream_core.loading import load_engine

    return load_engine(Settings().models())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--real", action="store_true", help="use the real models")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, which other work disturbs less")
    parser.add_argument("--frames", nargs="+", type=int, choices=LENGTHS, default=[1, 75])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--objects", nargs="+", type=int, default=[1, 30])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS, help="`decoding` runs no engine")
    options = parser.parse_args()
    engine = load(options.real)

    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), toy=not options.real) as cluster:
        service, path = cluster.serve(), Path(folder, "clip.mp4")
        clock = partial(cpu_seconds, service) if options.cpu else time.perf_counter
        ways = {
            "decoding": decode,
            "CLI": partial(by_command_line, cluster),
            "HTTP": partial(by_http, httpx.Client(base_url=service.url, timeout=None)),
            "gRPC": partial(by_grpc, grpc.insecure_channel(service.grpc)),
            "client": partial(by_client, Client(service.url)),
        }
        columns = ["size", "objects found", "length", "bare engine", *options.ways]
        print(f"{'CPU' if options.cpu else 'Elapsed'} time on `{PROFILE}`, and as a multiple of the bare engine's\n")
        print("| " + " | ".join(columns) + " |\n" + "| --- " * len(columns) + "|")
        for size, objects in product(options.sizes, options.objects):
            period = encode_period(SIZES[size], objects, real=options.real)
            decoded = list(VideoFile(partial(io.BytesIO, period)).frames())
            # The models are slow on their first picture of each shape.
            write_repeated(period, 1, path)
            run_bare(engine, decoded, 1)
            ways["HTTP"](path)
            for frames in options.frames:
                write_repeated(period, frames, path)
                bare, found = best(partial(run_bare, engine, decoded, frames), clock)
                cells = [size, f"{found} of {objects}", LENGTHS[frames], f"{bare:.3f} s"]
                for name in options.ways:
                    seconds, done = best(partial(ways[name], path), clock)
                    if done != frames:
                        raise SystemExit(f"{name} gave {done} of {frames} frames.")
                    cells.append(f"{seconds:.3f} s, {seconds / bare:.2f}x")
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
