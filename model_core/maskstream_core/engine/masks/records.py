"""What is returned: each frame's record, each object's end, and the notices."""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from maskstream_core.engine.masks import limit
from maskstream_core.engine.masks.encoding import encode
from maskstream_core.engine.masks.objects import Followed
from maskstream_core.engine.support.context import POINTED
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import Frame, FrameResult, Instance, Notice, ObjectId, Request, TrackEnd


class Report(msgspec.Struct, frozen=True):
    """What the records so far add up to."""

    spans: dict[ObjectId, tuple[int, int]] = {}
    """The first and last frames on which each object that is still followed was returned."""
    matched: frozenset[int] = frozenset()
    """The sentences that have chosen something."""
    notices: tuple[Notice, ...] = ()
    failures: dict[int, str] = {}
    """The words that nothing fitted, the last time that each sentence chose nothing."""

    def noting(self, notice: Notice) -> "Report":
        return self if notice in self.notices else replace(self, notices=(*self.notices, notice))

    def matching(self, numbers: Iterable[int]) -> "Report":
        return replace(self, matched=self.matched.union(numbers))

    def ending(self, objects: Mapping[ObjectId, Followed]) -> tuple["Report", list[TrackEnd]]:
        """These objects will not be returned again."""
        ended = [TrackEnd(id, objects[id].target.label, *self.spans[id]) for id in sorted(objects) if id in self.spans]
        return replace(self, spans={id: span for id, span in self.spans.items() if id not in objects}), ended


def askers(confidences: Mapping[int, float]) -> tuple[dict[int, float], tuple[int, ...]]:
    """The sentences and the prompts among those who ask for an object. Labels are not told."""
    prompts = tuple(sorted(POINTED - number for number in confidences if number <= POINTED))
    return {number: own for number, own in confidences.items() if number >= 0}, prompts


def record(
    request: Request, report: Report, frame: Frame, followed: Mapping[ObjectId, Followed], masks: MaskBatch[ObjectId]
) -> tuple[Report, FrameResult]:
    ids, is_over = limit.returned(request, {id: followed[id] for id in masks.ids})
    instances = []
    pointed, wholes = {id for id in ids if followed[id].prompts}, {id: followed[id].target.whole for id in ids}
    for id, (box, counts) in encode(masks.take(ids), pointed, frame.size, wholes).items():
        own, target = followed[id], followed[id].target
        score, (expressions, held) = round(own.score, 4), askers(target.expressions)
        prompts = tuple(sorted({*own.prompts, *held}))
        instances.append(Instance(id, target.label, score, box, counts, expressions, prompts, target.whole or None))
    spans = {own.id: (report.spans.get(own.id, (frame.index,))[0], frame.index) for own in instances}
    matched = report.matched.union(*(followed[own.id].target.expressions for own in instances))
    report = replace(report, spans=report.spans | spans, matched=matched)
    result = FrameResult(frame.index, frame.time, frame.size, instances)
    return report.noting(limit.over_limit(request)) if is_over else report, result
