"""Long work that reads from top to bottom, and yet can be stopped after any model call and taken up elsewhere.

Each result is yielded as a note, for the caller to save. Run again with those notes, the work repeats none of them.
"""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any

import msgspec

from maskstream_core.engine.support.packing import pack, unpack
from maskstream_core.engine.support.prefetch import prefetch


class Note(msgspec.Struct, frozen=True, tag=True):
    name: str
    result: bytes


type Resumable[Result] = Generator[Note, None, Result]


class Journal:
    def __init__(self, threads: int, notes: Iterable[Note] = ()) -> None:
        self._threads = threads
        self._results = {note.name: note.result for note in notes}

    def map[Item, Result](
        self, name: str, kind: type[Result], work: Callable[[Item], Result], items: Mapping[Any, Item]
    ) -> Resumable[list[Result]]:
        """The result for each item, several at a time. A result is known by `name` and its item's key."""
        named = {f"{name} {key}": item for key, item in items.items()}
        missing = [own for own in named if own not in self._results]
        for own, result in prefetch(lambda own: work(named[own]), missing, self._threads if len(missing) > 1 else 0):
            self._results[own] = pack(result)
            yield Note(own, self._results[own])
        return [unpack(self._results[own], kind) for own in named]

    def once[Result](self, name: str, kind: type[Result], work: Callable[[], Result]) -> Resumable[Result]:
        (result,) = yield from self.map(name, kind, lambda _: work(), {"": None})
        return result


def complete[Result](work: Resumable[Result], on_note: Callable[[], None]) -> Result:
    """Do it all at once, and keep no notes."""
    while True:
        try:
            next(work)
        except StopIteration as finished:
            return finished.value
        on_note()
