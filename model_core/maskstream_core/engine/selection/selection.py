"""What selection hands to the mask stage."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace
from scipy.special import expit

from maskstream_core.engine.selection.answer import Answer
from maskstream_core.engine.selection.wishes import Wish, to_outline, wishes
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe
from maskstream_core.labels import UNKNOWN
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.table import TrackTable
from maskstream_core.types import NO_ID, NO_KEY, ObjectId, TrackKey


class Target(msgspec.Struct, frozen=True, omit_defaults=True):
    """An object that is to be returned."""

    label: str
    expressions: dict[int, float] = {}
    is_found: bool = False
    """Whether a search found it, and it has no track."""
    whole: ObjectId = NO_ID

    @property
    def has_class(self) -> bool:
        return not self.is_found and self.label != UNKNOWN

    @property
    def company(self) -> tuple[int, ...]:
        """Equal for the objects that the same sentences found, which are followed together. Empty for any other."""
        return tuple(self.expressions) if self.is_found else ()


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
    sightings: dict[int, dict[ObjectId, Detection]] = {}
    """By frame index: where a search saw the targets that it found."""
    failures: dict[int, str] = {}
    """For each sentence that chose nothing, the words that nothing fitted."""
    wishes: tuple[Wish, ...] = ()

    def inherited(self, earlier: Mapping[ObjectId, Target]) -> dict[ObjectId, Target]:
        """Those of an earlier chapter's targets that this one has no track for, and so no say in."""
        if self.rejected is None:
            return {}
        return {id: own for id, own in earlier.items() if id not in self.targets and id not in self.rejected}

    def detections(self, keyframe: Keyframe) -> dict[ObjectId, Detection]:
        tracked = {id: own for own in keyframe.detections if (id := self.id_of(own))}
        return tracked | self.sightings.get(keyframe.index, {})

    def id_of(self, detection: Detection) -> ObjectId:
        return self.ids.get(detection.key, detection.id)


def everything(labels: Mapping[ObjectId, str]) -> Selection:
    """The selection when there is no sentence."""
    return Selection({id: Target(label) for id, label in labels.items()})


def selected(context: Context, answers: Mapping[int, Sequence[Answer]], table: TrackTable) -> Selection:
    """From the answers to each sentence's subjects, by its number. `table` holds all of the tracks."""
    targets, sightings = dict[ObjectId, Target](), dict[int, dict[ObjectId, Detection]]()
    for number, own in answers.items():
        for answer in map(to_outline, own) if context.request.redact else own:
            targets = joined(targets, targets_of(number, answer))
            for id, find in answer.finds.items():
                for seen in () if find.track else find.sightings:
                    detection = Detection(NO_KEY, id, answer.subject.noun, float(expit(seen.odds)), seen.box)
                    sightings.setdefault(seen.frame, {}).setdefault(id, detection)
    failures = {number: own[0].failed for number, own in answers.items() if own and all(each.failed for each in own)}
    to_cover = wishes(answers, table) if context.request.redact else ()
    return Selection(targets, sightings=sightings, failures=failures, wishes=to_cover)


def targets_of(number: int, answer: Answer) -> dict[ObjectId, Target]:
    targets, subject = {}, answer.subject
    for (id, confidence), label in zip(answer.confidences.items(), answer.table.labels, strict=True):
        expressions = {number: round(confidence, 4)}
        if find := answer.finds.get(id):
            targets[id] = Target(subject.noun, expressions, not find.track, find.whole)
        else:
            targets[id] = Target(label, expressions)
    return targets


def joined(first: Mapping[ObjectId, Target], second: Mapping[ObjectId, Target]) -> dict[ObjectId, Target]:
    """An object that is in both has the sentences of both, and the first's label."""
    both = first.keys() & second.keys()
    return {**second, **first} | {
        id: replace(first[id], expressions=first[id].expressions | second[id].expressions) for id in both
    }
