"""A keyframe that is searched, and how what is proposed there lies to the tracks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.geometry import areas, grown, overlaps, shares_in, within
from maskstream_core.interfaces import Proposals
from maskstream_core.language import private
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable
from maskstream_core.types import NO_ID, ObjectId


class Place(NamedTuple):
    keyframe: int
    """Its place in the table."""
    image: Callable[[], np.ndarray]


class Owned(NamedTuple):
    proposals: Proposals
    wholes: np.ndarray
    """(N,) the id of each one's whole, or `NO_ID`."""


@dataclass(frozen=True)
class Sought:
    """A subject at a place."""

    table: TrackTable
    place: Place
    subject: Subject
    wholes: Sequence[TrackTable]
    """What the subject is said to belong to."""

    @property
    def frame(self) -> int:
        return int(self.table.frames[self.place.keyframe])

    def owned(self, proposals: Proposals, view: np.ndarray) -> Owned:
        """Those of a view's proposals that may be meant. A whole is the smallest of those that hold the part best."""
        proposals = Proposals(within(view, proposals.boxes), proposals.logits, proposals.features)
        is_named, boxes = bool(self.subject.whole), dict[ObjectId, np.ndarray]()
        classes = [label for whole in self.wholes for label in whole.labels] if is_named else list(self.subject.owners)
        for own in (self.table.only(np.isin(self.table.labels, classes)), *self.wholes):
            boxes |= self._boxes(own, settings.WHOLE_SECONDS)
        owners = np.full(len(proposals.boxes), NO_ID)
        if boxes:
            outer = np.array(list(boxes.values()))
            shares = shares_in(proposals.boxes, grown(outer, settings.WHOLE_MARGIN))
            likeliest = (np.ceil(10 * shares - 1e-6) - areas(outer) / 2).argmax(1)
            is_held = shares.max(1) > (0 if is_named else settings.IN_ITS_WHOLE)
            owners = np.where(is_held, np.array(list(boxes))[likeliest], NO_ID)
        kept = np.isin(owners, [id for whole in self.wholes for id in whole.ids]) | (not is_named)
        return Owned(proposals.where(kept), owners[kept])

    def owners(self) -> dict[ObjectId, np.ndarray]:
        """The boxes of those here that may have the subject, if it is a face or a number plate."""
        if (part := private.part_called(self.subject.noun)) not in private.LABELS:
            return {}
        tables = self.wholes if self.subject.whole else [self.table]
        tables = [own.only(np.isin(own.labels, list(private.OWNERS[part]))) for own in tables]
        return {id: box for own in tables for id, box in self._boxes(own, 0).items()}

    def tracks_at(self, boxes: np.ndarray) -> list[ObjectId]:
        """The track that each box is. A dress may fill its wearer's box, and is not she."""
        tracks = {} if self.subject.is_part or self.subject.whole else self._boxes(self.table, 0)
        return [lying_on(box, tracks) for box in boxes]

    def _boxes(self, table: TrackTable, seconds: float) -> dict[ObjectId, np.ndarray]:
        places, boxes = table.boxes_near(self.place.keyframe, seconds)
        return dict(zip(table.ids[places].tolist(), boxes, strict=True))


def lying_on(box: np.ndarray, others: Mapping[ObjectId, np.ndarray], least: float = settings.SAME_IOU) -> ObjectId:
    """Which of the others is the same object, if any."""
    overlap = overlaps(box[None], np.reshape(list(others.values()), (-1, 4)))[0]
    return list(others)[overlap.argmax()] if overlap.max(initial=0) > least else NO_ID
