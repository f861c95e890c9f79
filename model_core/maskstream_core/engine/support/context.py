"""What every stage is given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from maskstream_core.engine.profiles import PROFILES, Profile
from maskstream_core.interfaces import Models
from maskstream_core.types import Request

_Item = TypeVar("_Item")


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

    def batches(self, items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
        """As many at a time as the models take together. Finishing one counts as progress."""
        for start in range(0, len(items), self.models.parallelism):
            yield items[start : start + self.models.parallelism]
            self.on_progress()
