"""For the sentences that chose no track: whether they mean one of the things that no track covers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from maskstream_core.engine.grounding.embeddings import embed_boxes
from maskstream_core.engine.grounding.proposals import propose
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.selection import Seeds
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.interfaces import SELECTED
from maskstream_core.labels import UNKNOWN
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId


class Place(NamedTuple):
    """A keyframe to search."""

    keyframe: Keyframe
    image: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Found:
    choices: dict[int, dict[ObjectId, float]] = field(default_factory=dict)
    """For each sentence that found something."""
    seeds: dict[int, Seeds] = field(default_factory=dict)
    """By frame index."""

    @property
    def labels(self) -> dict[ObjectId, str]:
        return {id: UNKNOWN for ids in self.choices.values() for id in ids}


def search(
    context: Context,
    journal: Journal,
    table: TrackTable,
    sentences: Mapping[int, str],
    places: Iterable[Place],
    first_id: ObjectId,
) -> Resumable[Found]:
    """Each sentence takes the first thing that it finds.

    Each place has as many ids as it may have proposals, so an id does not depend on what other sentences found.
    """
    found = Found()
    for turn, (keyframe, load) in enumerate(places):
        if not (left := {number: text for number, text in sentences.items() if number not in found.choices}):
            break
        image, name = load(), f"frame {keyframe.index}"
        proposals = yield from journal.once(
            f"{name} proposals", MaskBatch[int], partial(propose, context, image, keyframe)
        )
        if not proposals:
            continue
        embeddings = yield from embed_boxes(context, journal, f"{name} crop", image, proposals.bounds)
        widened = _with_proposals(table, keyframe.time, proposals.bounds, np.array(embeddings))
        answers = yield from journal.map(
            f"{name} sentence", np.ndarray, partial(context.models.selector.choose, widened), left
        )
        for number, answer in zip(left, answers, strict=True):
            confidences = answer[len(table.ids) :]
            if confidences.max() > SELECTED:
                best = int(confidences.argmax())
                id = ObjectId(first_id + turn * context.profile.proposals + best)
                found.choices[number] = {id: float(confidences[best])}
                seed = Seeds(proposals.at([best]).renamed([id]), {id: settings.FOUND_SCORE})
                found.seeds[keyframe.index] = found.seeds.get(keyframe.index, Seeds()) | seed
    return found


def _with_proposals(table: TrackTable, time: float, boxes: np.ndarray, embeddings: np.ndarray) -> TrackTable:
    """As tracks that stay in place around their keyframe."""
    near = np.flatnonzero(np.abs(table.times - time) <= settings.FOUND_SECONDS)
    proposal, keyframe = np.repeat(np.arange(len(boxes)), len(near)), np.tile(near, len(boxes))
    first_id = table.ids.max(initial=0) + 1
    widened = table.adding_tracks(range(first_id, first_id + len(boxes)), [UNKNOWN] * len(boxes), embeddings)
    scores = np.full(len(proposal), settings.FOUND_SCORE)
    return widened.adding_rows(len(table.ids) + proposal, keyframe, scores, boxes[proposal])
