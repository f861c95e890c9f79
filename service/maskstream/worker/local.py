"""The whole service inside the caller's process, for files on its own disk."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

from maskstream.options import SessionOptions
from maskstream.sessions import Session, Sessions
from maskstream.sessions.embedded_store import EmbeddedStore
from maskstream.settings import Settings
from maskstream.worker.worker import Worker, load_worker


class LocalService:
    """Files are read where they lie, whatever their size or length. The models load at the first sound one."""

    def __init__(self, settings: Settings) -> None:
        # Compiling at first use may take as long as it takes: there is no other worker to turn to.
        self._settings = settings.model_copy(update={"max_frames": sys.maxsize, "hang_timeout": float("inf")})
        self._store = EmbeddedStore()
        self._sessions = Sessions(self._store, self._settings)
        self._worker: Future[Worker] = Future()
        self._thread = threading.Thread(target=self._work, name="worker", daemon=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._worker.done() and not self._worker.exception():
            self._worker.result().stop()
            await asyncio.to_thread(self._thread.join)
        self._store.close()

    @asynccontextmanager
    async def segment(self, path: Path, options: SessionOptions) -> AsyncIterator[Session]:
        """A session at work on a file. Leaving the block stops the work and erases the results."""
        session = await self._sessions.create("", options)
        try:
            await session.use_file(path)
            if self._thread.ident is None:
                self._worker.set_running_or_notify_cancel()
                self._thread.start()
            await asyncio.wrap_future(self._worker)
            yield session
        finally:
            await session.delete()

    def _work(self) -> None:
        try:
            worker = load_worker(self._store, self._settings)
        except Exception as error:
            self._worker.set_exception(error)
            return
        self._worker.set_result(worker)
        worker.run()
