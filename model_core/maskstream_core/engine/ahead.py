"""Working ahead in other threads, so that every core, or a GPU's batch, has something to do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_THREADS = 8
"""Each holds a run of frames."""


def ahead(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int) -> Iterator[tuple[_Item, _Result]]:
    """Each item with its result, in order. Items are drawn in the caller's thread, a few before their turn."""
    threads = min(threads, _MOST_THREADS)
    pool = ThreadPoolExecutor(threads, "ahead")
    pending: deque[tuple[_Item, Future[_Result]]] = deque()

    def finished(keep: int) -> Iterator[tuple[_Item, _Result]]:
        while len(pending) > keep:
            item, future = pending.popleft()
            yield item, future.result()

    try:
        source = iter(items)
        while True:
            try:
                item = next(source)
            except StopIteration:
                break
            except Exception:
                # What came before a failure is still good.
                yield from finished(0)
                raise
            pending.append((item, pool.submit(work, item)))
            yield from finished(threads)
        yield from finished(0)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
