"""For a blur, what was pointed at is chosen as a sentence's answer is, and so is followed both ways."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from maskstream_core.engine.selection.selection import Seeds, Selection, Target, joined
from maskstream_core.engine.selection.wishes import Wish
from maskstream_core.engine.support.context import POINTED
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.labels import UNKNOWN
from maskstream_core.types import NO_ID, ObjectId, TrackKey


class Holder(msgspec.Struct, frozen=True, array_like=True):
    """A track that a prompt has landed on."""

    prompt: int
    key: TrackKey
    id: ObjectId = NO_ID


Holders = tuple[Holder, ...]


def holders_on(keyframe: Keyframe) -> Holders:
    return tuple(Holder(own.number, key) for own in keyframe.pointed for key in own.holders)


def with_holders(selection: Selection, holders: Holders, keyframes: Iterable[Keyframe]) -> tuple[Selection, Holders]:
    """Also gives the holders the ids that these keyframes know."""
    known = {own.key: (id, own.label) for each in keyframes for own in each.detections if (id := selection.id_of(own))}
    holders = tuple(replace(own, id=known[own.key][0]) if own.key in known else own for own in holders)
    labels = dict(known.values())
    for own in holders:
        if own.id in labels:
            selection = _choosing(selection, own.prompt, own.id, labels[own.id])
            wish = Wish(POINTED - own.prompt, frozenset(), frozenset({own.id}), frozenset())
            selection = replace(selection, wishes=(*selection.wishes, wish))
    return selection, holders


def with_seeds(selection: Selection, holders: Holders, keyframes: Iterable[Keyframe]) -> Selection:
    """A prompt that landed on no track has its own mask followed back."""
    held = {own.prompt for own in holders if own.id}
    for index, own in ((each.index, own) for each in keyframes for own in each.pointed if own.number not in held):
        for id in own.mask.ids:
            seeds = selection.seeds | {index: selection.seeds.get(index, Seeds()) | Seeds(own.mask, {id: 1.0})}
            selection = _choosing(replace(selection, seeds=seeds), own.number, id, UNKNOWN)
    return selection


def _choosing(selection: Selection, prompt: int, id: ObjectId, label: str) -> Selection:
    return replace(selection, targets=joined(selection.targets, {id: Target(label, {POINTED - prompt: 1.0})}))
