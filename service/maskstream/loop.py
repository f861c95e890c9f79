"""Running asynchronous code from code that blocks."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator
from functools import cache
from typing import Any

THREAD_NAME = "maskstream-client"

# `cache` alone would make a loop for each of several threads that start together. A signal handler may re-enter.
_starting = threading.RLock()


@cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    """One for each process: gRPC dislikes several, and a forked child inherits no thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=THREAD_NAME, daemon=True).start()
    return loop


def wait[Value](coroutine: Coroutine[Any, Any, Value]) -> Value:
    with _starting:
        loop = _loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()


def iterate[Value](values: AsyncGenerator[Value]) -> Generator[Value]:
    # After Ctrl-C, closing must wait until the cancelled step has unwound.
    turn = asyncio.Lock()

    async def step() -> Value | None:
        async with turn:
            return await anext(values, None)

    async def close() -> None:
        async with turn:
            await values.aclose()

    try:
        while (value := wait(step())) is not None:
            yield value
    finally:
        # The garbage collector may close this on the loop's own thread, or when that thread has stopped for good.
        if threading.current_thread().name != THREAD_NAME and not sys.is_finalizing():
            wait(close())
