"""What every stage is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from maskstream_core.engine.profiles import PROFILES, Profile
from maskstream_core.engine.support.prefetch import prefetch
from maskstream_core.interfaces import Models
from maskstream_core.types import Request

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Context:
    models: Models
    request: Request
    on_progress: Callable[[], None] = lambda: None
    """Is called, from any thread, between model calls, so that a long step is not taken for a hang."""
    live: bool = False

    @property
    def look_ahead(self) -> int:
        """How many segments are worked on before their turn."""
        return 0 if self.live else self.models.parallelism

    @property
    def profile(self) -> Profile:
        return PROFILES[self.request.profile]

    def in_batches(self, work: Callable[[Sequence[_Item]], list[_Result]], items: Sequence[_Item]) -> list[_Result]:
        """The result for each item. Batches are as large as the models take, and each counts as progress."""
        size, results = self.models.parallelism, list[_Result]()
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        for _, own in prefetch(work, batches, size if len(batches) > 1 else 0):
            results += own
            self.on_progress()
        return results
