"""What selection hands to the mask stage."""

from collections.abc import Mapping

import msgspec

from maskstream_core.engine.tracking.keyframe import Detection
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import ObjectId, TrackKey

Choices = Mapping[int, Mapping[ObjectId, float]]
"""By a sentence's number: the objects that it chose, each with its confidence."""


class Target(msgspec.Struct, frozen=True):
    """An object that is to be returned."""

    label: str
    expressions: dict[int, float] = {}


class Seeds(msgspec.Struct, frozen=True):
    """Masks on one keyframe, for objects that the detector did not see there."""

    masks: MaskBatch[ObjectId] = msgspec.field(default_factory=MaskBatch.empty)
    scores: dict[ObjectId, float] = {}

    def __or__(self, other: "Seeds") -> "Seeds":
        return Seeds(self.masks | other.masks, self.scores | other.scores)

    def renamed(self, ids: Mapping[ObjectId, ObjectId]) -> "Seeds":
        scores = {ids.get(id, id): score for id, score in self.scores.items()}
        return Seeds(self.masks.renamed(ids.get(id, id) for id in self.masks.ids), scores)


class Selection(msgspec.Struct, frozen=True):
    targets: dict[ObjectId, Target]
    ids: dict[TrackKey, ObjectId] = {}
    """What hindsight knows better than a detection: the id that its track was to earn, or is linked to."""
    seeds: dict[int, Seeds] = {}
    """By frame index."""
    rejected: frozenset[ObjectId] | None = None
    """In a chapter of a file: the tracks that were judged and not chosen."""

    def inherited(self, earlier: Mapping[ObjectId, Target]) -> dict[ObjectId, Target]:
        """Those of an earlier chapter's targets that this one has no track for, and so no say in."""
        if self.rejected is None:
            return {}
        return {id: own for id, own in earlier.items() if id not in self.targets and id not in self.rejected}

    def id_of(self, detection: Detection) -> ObjectId:
        return self.ids.get(detection.key, detection.id)


def everything(labels: Mapping[ObjectId, str]) -> Selection:
    """The selection when there is no sentence."""
    return Selection({id: Target(label) for id, label in labels.items()})


def chosen(labels: Mapping[ObjectId, str], choices: Choices) -> dict[ObjectId, Target]:
    """Those of the labelled objects that some sentence chose."""
    targets = {}
    for id, label in labels.items():
        if expressions := {number: round(ids[id], 4) for number, ids in choices.items() if id in ids}:
            targets[id] = Target(label, expressions)
    return targets
