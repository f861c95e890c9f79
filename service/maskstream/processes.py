"""The three long-running processes. Each blocks until SIGTERM or SIGINT, and this module alone handles those.

The first signal drains: requests finish, then the worker hands its sessions over. A second one cuts that short.
"""

import asyncio
import logging
import os
import signal
import ssl
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, nullcontext, suppress

from fastapi import FastAPI

from maskstream.access import check_exposure
from maskstream.errors import InputError
from maskstream.frontend import Frontend, alongside
from maskstream.http.app import create_app
from maskstream.http.probes import probes
from maskstream.http.server import serve_http
from maskstream.logs import configure_logs
from maskstream.rpc.server import serve_grpc
from maskstream.sessions import Sessions, Store, open_store
from maskstream.settings import Settings
from maskstream.worker import Worker, load_worker

logger = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """A frontend and one worker, which need no Redis."""
    _check_frontend(settings)
    _run(settings, lambda store, stop: _frontend(store, settings, stop, _WorkerThread(store, settings)))


def frontend(settings: Settings) -> None:
    _require_redis(settings)
    _check_frontend(settings)
    _run(settings, lambda store, stop: _frontend(store, settings, stop, None))


def worker(settings: Settings) -> None:
    _require_redis(settings)
    _run(settings, lambda store, stop: _worker(store, settings, stop))


class _WorkerThread(threading.Thread):
    """Loads the models and works, away from the event loop, which answers probes meanwhile."""

    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(name="worker", daemon=True)
        self._store = store
        self._settings = settings
        self._worker: Worker | None = None
        self._outcome: Future[None] = Future()
        self._outcome.set_running_or_notify_cancel()

    def ready(self) -> bool:
        return self._worker is not None and self._worker.ready.is_set()

    def run(self) -> None:
        try:
            logger.info("loading the models")
            self._worker = load_worker(self._store, self._settings)
            logger.info("models loaded")
            self._worker.run()
            self._outcome.set_result(None)
        except Exception as error:
            self._outcome.set_exception(error)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A model that cannot be loaded, or that hangs, ends the block with its error."""
        self.start()
        async with alongside(lambda: asyncio.wrap_future(self._outcome)):
            yield
        if self._worker:
            self._worker.stop()
            await asyncio.wrap_future(self._outcome)
            self.join()


async def _frontend(store: Store, settings: Settings, stop: asyncio.Event, thread: _WorkerThread | None) -> None:
    front = Frontend(Sessions(store, settings), settings, thread.ready if thread else lambda: True)
    async with (
        serve_http(create_app(front), settings.host, settings.http_port, settings.tls_cert, settings.tls_key) as http,
        serve_grpc(front) as grpc,
    ):
        url = f"{'https' if settings.tls_cert else 'http'}://{settings.host}:{http}"
        logger.info("listening", extra={"url": url, "http_port": http, "grpc_port": grpc})
        try:
            async with thread.running() if thread else nullcontext():
                await stop.wait()
                await front.drain()
        finally:
            await front.close()


async def _worker(store: Store, settings: Settings, stop: asyncio.Event) -> None:
    thread = _WorkerThread(store, settings)

    async def ready() -> bool:
        return thread.ready() and not stop.is_set()

    app = FastAPI(openapi_url=None)
    app.include_router(probes(ready))
    port = settings.metrics_port
    async with nullcontext() if port is None else serve_http(app, settings.host, port) as bound:
        if bound:
            logger.info("listening", extra={"metrics_port": bound})
        async with thread.running():
            await stop.wait()


def _run(settings: Settings, main: Callable[[Store, asyncio.Event], Awaitable[None]]) -> None:
    async def until_signalled(store: Store) -> None:
        stop = asyncio.Event()
        task = asyncio.ensure_future(main(store, stop))

        def on_signal() -> None:
            if stop.is_set():
                task.cancel()
            else:
                logger.info("stopping; a second signal ends open requests at once")
                stop.set()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        with suppress(asyncio.CancelledError):
            await task

    with _open_store(settings) as store:
        configure_logs(settings)
        asyncio.run(until_signalled(store))
    logger.info("stopped")
    if any(isinstance(thread, _WorkerThread) for thread in threading.enumerate()):
        # Loading cannot be interrupted, and the interpreter may abort if it shuts down under native code.
        os._exit(0)


def _open_store(settings: Settings) -> Store:
    try:
        return open_store(settings)
    except ValueError:
        # The parser's own message may quote a piece of the password.
        raise InputError(
            "The Redis URL must look like redis://:PASSWORD@HOST:6379/0, with any / # ? or @ in the password "
            "percent-encoded."
        ) from None


def _require_redis(settings: Settings) -> None:
    if settings.redis_url is None:
        raise InputError("Frontends and workers meet in Redis: give --redis-url or MASKSTREAM_REDIS_URL.")


def _check_frontend(settings: Settings) -> None:
    check_exposure(settings)
    if settings.tls_cert is None and settings.tls_key is None:
        return
    if settings.tls_cert is None or settings.tls_key is None:
        raise InputError("TLS needs both MASKSTREAM_TLS_CERT and MASKSTREAM_TLS_KEY.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        raise InputError(
            f"{settings.tls_cert} and {settings.tls_key} are not a PEM certificate and its unencrypted key: {error}"
        ) from None
