"""Working ahead in other threads, so that every core, or a GPU's batch, has something to do."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

_MOST_THREADS = 8
"""Each may hold a segment's frames."""


def prefetch[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, in order. Items are drawn in the caller's thread, `threads` before their turn."""
    if not (threads := min(threads, _MOST_THREADS)):
        yield from ((item, work(item)) for item in items)
        return
    pool = ThreadPoolExecutor(threads, "prefetch")
    pending: deque[tuple[Item, Future[Result]]] = deque()

    def finished(keep: int) -> Iterator[tuple[Item, Result]]:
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


class Window[Item]:
    """Items by position, drawn from an iterator when first asked for and held until they are released."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = iter(items)
        self._held: deque[Item] = deque()
        self._first = 0

    def __iter__(self) -> Iterator[Item]:
        """From the oldest that is held."""
        position = self._first
        while self._reaches(position):
            yield self._held[position - self._first]
            position += 1

    def __getitem__(self, offset: int) -> Item:
        """From the oldest that is held."""
        self._reaches(self._first + offset)
        return self._held[offset]

    def release_oldest(self) -> None:
        self._held.popleft()
        self._first += 1

    def _reaches(self, position: int) -> bool:
        self._held.extend(islice(self._items, max(position + 1 - self._first - len(self._held), 0)))
        return position < self._first + len(self._held)
