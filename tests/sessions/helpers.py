"""Small clips for the toy engine, and ways to run them."""

import asyncio
import io
import json

import av
import cv2
import numpy as np

from maskstream.options import SessionOptions

MAGENTA, CYAN = (255, 0, 255), (0, 255, 255)


def png(image):
    return cv2.imencode(".png", image[..., ::-1])[1].tobytes()


def flat(colour, size=(120, 160)):
    return np.full((*size, 3), colour, np.uint8)


def video(images):
    """Lossless, so that the toy models see the same pixels as in live frames."""
    file = io.BytesIO()
    with av.open(file, "w", format="mov") as container:
        stream = container.add_stream("png", rate=25, height=images[0].shape[0], width=images[0].shape[1])
        stream.cctx.pix_fmt = "rgb24"
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
    return file.getvalue()


async def pieces(data, size=50_000):
    for start in range(0, len(data), size):
        yield data[start : start + size]


async def results(session, start=0):
    return [json.loads(line) async for lines in session.results(start) for line in lines.splitlines()]


async def run_live(sessions, images, **options):
    session = await sessions.create("", SessionOptions(**options))
    reading = asyncio.create_task(results(session))
    for index, image in enumerate(images):
        await session.send_frame(index, png(image))
    await session.end()
    return anonymous(await reading)


async def run_file(sessions, data, **options):
    async with sessions.one_shot("", SessionOptions(**options)) as session:
        await session.put_video(pieces(data))
        return anonymous(await results(session))


async def until(condition):
    """Polls a coroutine function."""
    async with asyncio.timeout(60):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def anonymous(records):
    return [{name: value for name, value in record.items() if name != "session"} for record in records]


def of_type(kind, records):
    return [record for record in records if record["type"] == kind]


def ids(frame):
    return [found["id"] for found in frame["objects"]]
