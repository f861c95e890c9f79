"""Records on their way into the store: the engine's output, turned into lines that one commit makes final."""

import logging
import time

from maskstream import metrics
from maskstream.ndjson import line
from maskstream.records import (
    DroppedRecord,
    EndRecord,
    ErrorRecord,
    ExpressionsRecord,
    FrameRecord,
    Progress,
    ProgressRecord,
    Record,
    Rle,
    StartRecord,
    TrackedObject,
    TrackEndRecord,
)
from maskstream.sessions.layout import FRAME_SLOT, RESULTS, closing_change, result_key
from maskstream.sessions.store import Change, Entry
from maskstream.worker.lease import Lease
from maskstream.worker.polygons import to_polygons
from maskstream_core.types import FrameResult, Instance, Output

logger = logging.getLogger(__name__)


class Draft:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._lines: list[Entry] = []
        self._dropped = 0
        self.outcome = lease.outcome
        """As it will be once these records are committed."""

    def open(self, size: tuple[int, int]) -> None:
        options = self._lease.spec.options
        start = StartRecord(
            session=self._lease.session,
            width=size[1],
            height=size[0],
            expressions=options.expressions,
            labels=options.labels,
            prompts=len(options.prompts),
            redact=options.redact,
        )
        self.outcome = self.outcome.but(start=start)

    def add(self, output: Output) -> None:
        for frame in output.frames:
            objects = [self._object(instance, frame) for instance in frame.objects]
            self._add_frame(FrameRecord(index=frame.index, time=round(frame.time, 6), objects=objects))
        for track in output.ended:
            self._add_note(TrackEndRecord(id=track.id, label=track.label, first=track.first, last=track.last))

    def add_dropped(self, index: int, time: float) -> None:
        self._add_frame(DroppedRecord(index=index, time=round(time, 6)))
        self._dropped += 1

    def add_expressions(self, index: int, active: dict[int, str]) -> None:
        self._add_note(ExpressionsRecord(from_index=index, active=active))

    def add_progress(self, progress: Progress) -> None:
        self._add_note(ProgressRecord(**vars(progress)))
        self.outcome = self.outcome.but(progress=progress)

    def commit(self, change: Change) -> None:
        began, frames = time.perf_counter(), self.outcome.frames - self._lease.outcome.frames
        if self._lines:
            change.append[RESULTS] = self._lines
        change.notify = "results"
        self._lease.commit(self.outcome, change)
        metrics.STAGE_SECONDS.labels("commit").observe(time.perf_counter() - began)
        metrics.FRAMES.inc(frames - self._dropped)
        metrics.DROPPED_FRAMES.inc(self._dropped)

    def close(self, closing: EndRecord | ErrorRecord) -> None:
        self.outcome = self.outcome.but(closing=closing)
        self.commit(closing_change(self._lease.spec, self.outcome))
        if isinstance(closing, ErrorRecord):
            metrics.SESSION_ERRORS.labels(closing.code).inc()
        how = closing.code if isinstance(closing, ErrorRecord) else "end"
        logger.info("Session closed with %s", how, extra={"session": self._lease.session})

    def _add_frame(self, record: FrameRecord | DroppedRecord) -> None:
        self._lines.append((result_key(record.index, FRAME_SLOT), line(record)))
        self.outcome = self.outcome.but(frames=self.outcome.frames + 1, next_index=record.index + 1, next_slot=0)

    def _add_note(self, record: Record) -> None:
        self._lines.append((result_key(self.outcome.next_index, self.outcome.next_slot), line(record)))
        self.outcome = self.outcome.but(next_slot=self.outcome.next_slot + 1)

    def _object(self, instance: Instance, frame: FrameResult) -> TrackedObject:
        rle = Rle(size=frame.size, counts=instance.counts)
        return TrackedObject(
            id=instance.id,
            label=instance.label,
            score=round(instance.score, 4),
            box=instance.box,
            mask=to_polygons(rle) if self._lease.spec.options.masks == "polygons" else rle,
            expressions=list(instance.expressions),
            expression_scores=[round(score, 4) for score in instance.expressions.values()],
            prompts=list(instance.prompts),
            part_of=instance.part_of,
        )
