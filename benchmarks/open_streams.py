"""Many gRPC streams open at once on one frontend, while one worker is killed and another is terminated.

    python -m benchmarks.open_streams [--streams 200] [--frames 8]

Each stream sends a frame a second, to the toy models. Its records are checked against a stream that ran alone.
"""

import argparse
import asyncio
import signal
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from maskstream import AsyncClient
from maskstream.client.live import AsyncSession
from maskstream.video import encode_jpeg
from tests.support.processes import Cluster
from tests.support.toy import toy_clip


async def feed(session: AsyncSession, pictures: list[bytes], expected: list, offset: float) -> list[float]:
    """Returns the seconds that each frame took."""
    waits = []
    await asyncio.sleep(offset)
    for picture in pictures:
        began = time.perf_counter()
        record = await session.track(picture)
        waits.append(time.perf_counter() - began)
        assert record == expected[record.index], f"Frame {record.index} of {session.id} differs"
        await asyncio.sleep(max(0, 1 - waits[-1]))
    return waits


async def measure(cluster: Cluster, streams: int, frames: int) -> None:
    url = cluster.redis().url
    frontend, workers = cluster.frontend(url), [cluster.worker(url) for _ in range(3)]
    phases = [("steady", None), ("SIGKILL", signal.SIGKILL), ("SIGTERM", signal.SIGTERM)]
    pictures = [encode_jpeg(image) for image in toy_clip(len(phases) * frames)[0]]
    client = AsyncClient(grpc=frontend.grpc)
    expected = [record async for record in client.stream(pictures)]
    sessions = await asyncio.gather(*(client.session().__aenter__() for _ in range(streams)))

    print("phase    streams  frontend MiB  median wait s  longest wait s")
    for number, (phase, stop) in enumerate(phases):
        part = pictures[number * frames :][:frames]
        feeding = asyncio.gather(*(feed(session, part, expected, n / streams) for n, session in enumerate(sessions)))
        if stop:
            await asyncio.sleep(1)
            workers[number].signal(stop)
        waits = [wait for stream in await feeding for wait in stream]
        held, memory = frontend.metric("maskstream_queue_length"), psutil.Process(frontend.pid).memory_info().rss
        print(f"{phase:8} {held:7.0f} {memory / 2**20:13.0f} {statistics.median(waits):14.3f} {max(waits):15.2f}")
    await asyncio.gather(*(session.__aexit__() for session in sessions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--frames", type=int, default=8, help="in each phase")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        asyncio.run(measure(cluster, arguments.streams, arguments.frames))


if __name__ == "__main__":
    main()
