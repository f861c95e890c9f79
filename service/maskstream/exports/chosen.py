"""A caller chooses ids in ordinary records, and the blur is made from a second, thorough run, which has its own."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from maskstream.records import EndRecord, FrameRecord, Record, TrackedObject
from maskstream_core.geometry import overlaps

Reader = Callable[[], Iterable[Record]]
"""Gives the records afresh."""

SAME_IOU = 0.3
"""A cover has a margin, so it overlaps its object's mask by less than two masks would."""
MIXED_UP = 0.1
"""An object that lies on a chosen one this often, beside how often it lies on another, is hidden."""
LIFTED_WARNINGS = ("no_match", "prompt_missed")
"""The caller has seen what these say, and chose all the same."""


def chosen_objects(records: Iterable[Record], ids: Collection[int]) -> dict[int, TrackedObject]:
    """Each as it was last seen. A pointed one keeps its prompts."""
    return {own.id: own for record in _frames(records) for own in record.objects if own.id in ids}


def carried_over(ordinary: Reader, thorough: Reader, ids: Collection[int]) -> Iterator[Record]:
    """The thorough records without what the caller left out, and with the chosen objects' own masks as well.

    What only the thorough run saw stays if it is of a chosen kind: the caller had no chance to choose it.
    """
    chosen = chosen_objects(ordinary(), ids).values()
    labels, prompts = {own.label for own in chosen}, {number for own in chosen for number in own.prompts}
    on_chosen, on_others, pointed, of_a_kind = Counter[int](), Counter[int](), set[int](), set[int]()
    for first, second in zip(_frames(ordinary()), _frames(thorough()), strict=True):
        for own, fits in zip(second.objects, overlaps(_boxes(second), _boxes(first)), strict=True):
            pointed.update([own.id] * bool(prompts.intersection(own.prompts)))
            of_a_kind.update([own.id] * (own.label in labels))
            if fits.max(initial=0) > SAME_IOU:
                (on_chosen if first.objects[fits.argmax()].id in ids else on_others)[own.id] += 1
    hidden = pointed | (of_a_kind - on_others.keys())
    hidden |= {id for id, count in on_chosen.items() if count > MIXED_UP * on_others[id]}

    originals = _frames(ordinary())
    for record in thorough():
        if isinstance(record, FrameRecord):
            seen = [
                own.model_copy(update={"id": -own.id, "score": 1}) for own in next(originals).with_only(ids).objects
            ]
            record = record.model_copy(update={"objects": record.with_only(hidden).objects + seen})
        elif isinstance(record, EndRecord):
            warnings = [own for own in record.warnings if own.code not in LIFTED_WARNINGS]
            record = record.model_copy(update={"warnings": warnings})
        yield record


def _frames(records: Iterable[Record]) -> Iterator[FrameRecord]:
    return (record for record in records if isinstance(record, FrameRecord))


def _boxes(record: FrameRecord) -> np.ndarray:
    return np.reshape([own.box for own in record.objects], (-1, 4))
