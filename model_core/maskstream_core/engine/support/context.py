"""What every stage is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from maskstream_core.engine.profiles import PROFILES, REDACTING, Profile
from maskstream_core.engine.support.prefetch import prefetch
from maskstream_core.interfaces import Models
from maskstream_core.language import private
from maskstream_core.language.subject import Subject
from maskstream_core.types import Request

LABELLED, POINTED = -1, -2
"""Stand in for a sentence's number where labels ask for an object, or prompts do: `POINTED` minus a prompt's number."""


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
        return (REDACTING if self.request.redact else PROFILES)[self.request.profile]

    @cached_property
    def classes(self) -> frozenset[str]:
        """Those to track, or none for all. A part needs its owners tracked."""
        if self.request.redact and self.request.prompts and not self.request.expressions:
            return frozenset()
        return frozenset().union(*(private.OWNERS.get(label, {label}) for label in self.request.labels))

    @cached_property
    def subjects(self) -> dict[int, tuple[Subject, ...]]:
        """What each sentence asks for, by its number. Under `LABELLED` is what labels ask for, if not just tracks."""
        request, parts = self.request, self.request.labels.intersection(private.LABELS)
        subjects = {number: self.models.grounder.read(own) for number, own in request.expressions.items()}
        if labels := parts if subjects or not (parts or request.redact) else request.labels:
            subjects[LABELLED] = tuple(map(private.of_label, sorted(labels)))
        elif request.redact and not (subjects or request.prompts):
            subjects[LABELLED] = (Subject("everything", "thing", True, frozenset(self.models.segmenter.labels)),)
        if request.redact:
            return {n: tuple(chain.from_iterable(map(private.as_owners, own))) for n, own in subjects.items()}
        return subjects

    def in_batches[Item, Result](
        self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """The result for each item. Batches are as large as the models take, and each counts as progress."""
        size, results = self.models.parallelism, list[Result]()
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        for _, own in prefetch(work, batches, size if len(batches) > 1 else 0):
            results += own
            self.on_progress()
        return results
