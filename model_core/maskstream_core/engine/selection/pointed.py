"""For a blur, what was pointed at is chosen as a sentence's answer is, and so is followed both ways."""

from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding.candidates import Footage
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.selection import Seeds, Selection, Target, joined
from maskstream_core.engine.selection.wishes import Wish
from maskstream_core.engine.support.context import POINTED
from maskstream_core.engine.support.journal import Resumable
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
            wish = Wish(POINTED - own.prompt, frozenset(), frozenset({own.id}))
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


def lookalikes(footage: Footage, holders: Holders) -> Resumable[tuple[Wish, ...]]:
    """The tracks that a holder may be again: after a long absence, or in a shot where nothing was pointed at."""
    table, result = footage.table, []
    shots = np.cumsum(table.cuts)[table.keyframe[table.first_rows]]
    is_held = np.isin(table.ids, [own.id for own in holders])
    for own in (own for own in holders if own.id in table.ids):
        row = table.ids.tolist().index(own.id)
        is_beside = np.isin(table.keyframe, table.keyframe[table.track == row])
        is_apart = np.bincount(table.track, is_beside, len(table.ids)) < settings.SIDE_BY_SIDE * table.counts
        is_open = is_apart & ~is_held & np.equal(table.labels, table.labels[row])
        if not is_open.any():
            continue
        looks = yield from footage.looks(table.only(table.ids == own.id), False)
        looks |= yield from footage.looks(table.only(is_open), False)
        cosines = np.array([looks[id].embedding @ looks[own.id].embedding if id in looks else 0 for id in table.ids])
        is_alike = cosines > settings.ALIKE
        for shot in np.setdiff1d(shots[is_open], shots[is_held]):
            is_alike |= (shots == shot) & (
                cosines >= cosines[is_open & (shots == shot)].max() - settings.NEARLY_AS_ALIKE
            )
        alike = frozenset(table.ids[is_open & is_alike].tolist())
        result.append(Wish(POINTED - own.prompt, frozenset(), alike, is_a_guess=True))
    return tuple(result)


def _choosing(selection: Selection, prompt: int, id: ObjectId, label: str) -> Selection:
    return replace(selection, targets=joined(selection.targets, {id: Target(label, {POINTED - prompt: 1.0})}))
