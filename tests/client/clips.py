"""An endless scene for the toy engine, and a camera that shows it."""

import socket
import threading
from contextlib import suppress

from tests.support.toy import toy_clip
from tests.video.kinds import encode

PERIOD = 120
IMAGES, MASKS = toy_clip(PERIOD)


def sway(index):
    """A red shape (a "person") and a blue one (a "dog"), going to and fro."""
    return IMAGES[index % PERIOD]


def mask_of(colour, index):
    return MASKS[index % PERIOD][colour]


def box_of(colour, index):
    rows, columns = mask_of(colour, index).nonzero()
    return [int(edge) for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]


def _film(indexes, format):
    """Without loss, since the toy engine takes a fringe of colour for an object."""
    return encode([sway(index) for index in indexes], format, pixels="yuv444p", options={"qp": "0"})


def save_video(path, count=12):
    path.write_bytes(_film(range(count), "mp4"))
    return path


class Camera:
    """Sends each of its clips to one connection, as MPEG-TS over TCP, and hangs up. After the last, it is gone."""

    def __init__(self, *clips):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        videos = [_film(clip, "mpegts") for clip in clips]
        threading.Thread(target=self._serve, args=[videos], daemon=True).start()

    def _serve(self, videos):
        with self._server, suppress(OSError):
            for video in videos:
                with self._server.accept()[0] as connection:
                    connection.sendall(video)
