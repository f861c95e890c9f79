"""For a blur: what each sentence wants covered, and what it wants outlined as well."""

from collections.abc import Mapping, Sequence
from dataclasses import replace as changed

import msgspec
import numpy as np

from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.answer import Answer
from maskstream_core.geometry import areas
from maskstream_core.language.private import OWNERS
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId


class Wish(msgspec.Struct, frozen=True, array_like=True):
    number: int
    """Its sentence's."""
    labels: frozenset[str]
    """Some classes, or one part."""
    only: frozenset[ObjectId] | None
    """The tracks that a single subject means. A plural has none: it means all but those that it is known not to."""
    spared: frozenset[ObjectId] = frozenset()
    is_a_guess: bool = False

    def takes(self, label: str, whole: ObjectId) -> bool:
        if label in OWNERS or self.labels & OWNERS.keys():
            is_of_its_kind = label in self.labels
        else:
            is_of_its_kind = label in self.labels or self.only is not None
        return is_of_its_kind and whole not in self.spared and (self.only is None or whole in self.only)


def wishes(given: Mapping[int, Sequence[Answer]], table: TrackTable) -> tuple[Wish, ...]:
    """`table` holds all of the tracks."""
    result = []
    for number, answers in given.items():
        for answer in answers:
            subject, meant = answer.subject, frozenset(answer.confidences)
            labels = frozenset({subject.part}) if subject.part else subject.classes
            if labels and subject.is_bare:
                result.append(Wish(number, labels, None, answer.excepted))
            elif labels and meant:
                judged = frozenset(table.ids[np.isin(table.labels, list(subject.classes))].tolist())
                result.append(Wish(number, labels, None if subject.several else meant, judged - meant))
    return tuple(result)


def to_outline(answer: Answer) -> Answer:
    """What needs a mask beside its cover. A whole that has no track is hidden whole, since no part is known as its."""
    table, subject = answer.table, answer.subject
    largest = np.zeros(len(table.ids))
    np.maximum.at(largest, table.track, areas(table.boxes))
    is_kept = np.isin(table.ids, [id for id, own in answer.finds.items() if not (own.track and subject.part)])
    if not subject.part:
        is_kept |= largest > (settings.WORTH_AN_OUTLINE if subject.several and subject.classes else 0)
    kept = set(table.ids[is_kept].tolist())
    return changed(
        answer,
        table=table.only(is_kept),
        confidences={id: own for id, own in answer.confidences.items() if id in kept},
        finds={id: own for id, own in answer.finds.items() if id in kept},
    )
