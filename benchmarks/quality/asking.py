"""Putting a clip to a worker in this process, through the session API that HTTP and gRPC use."""

from contextlib import contextmanager

import cv2

from maskstream.errors import ExportError
from maskstream.exports import export
from maskstream.loop import wait
from maskstream.ndjson import read_records
from maskstream.options import SessionOptions
from maskstream.records import RECORD
from maskstream.sessions import Sessions
from maskstream.sessions.embedded_store import EmbeddedStore
from maskstream.video import VideoFile
from tests.support.workers import running_worker


@contextmanager
def serving(engine, settings, profile):
    with EmbeddedStore() as store, running_worker(store, engine, settings):
        yield Caller(Sessions(store, settings), profile)


class Caller:
    def __init__(self, sessions, profile):
        self._sessions, self._profile = sessions, profile

    def as_file(self, clip):
        """The objects on each frame."""
        return [record.objects for record in wait(self._records(clip)) if record.type == "frame"]

    def as_stream(self, clip):
        """The same from a live session, which gets each frame as a JPEG."""
        capture = cv2.VideoCapture(str(clip.path))

        async def put(session, index, picture):
            return RECORD.validate_json(await session.put_frame(index, picture)).objects

        options = SessionOptions(profile=self._profile, fps=capture.get(cv2.CAP_PROP_FPS), **clip.options)
        session, frames = wait(self._sessions.create("", options)), []
        while (picture := capture.read()[1]) is not None:
            frames.append(wait(put(session, len(frames), cv2.imencode(".jpg", picture)[1].tobytes())))
        wait(session.delete())
        return frames

    def blurred(self, clip, path):
        """Writes the `blur` export and returns its path, or None if it is refused."""
        try:
            with path.open("wb") as output:
                export("blur", wait(self._records(clip, redact=True)), output, VideoFile.from_path(clip.path))
        except ExportError:
            return None
        return path

    async def _records(self, clip, **more):
        options = SessionOptions(profile=self._profile, **clip.options, **more)
        async with self._sessions.one_shot("", options) as session:
            await session.use_file(clip.path)
            return [record async for record in read_records(session.results())]
