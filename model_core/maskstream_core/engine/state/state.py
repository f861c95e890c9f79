"""All that a session remembers: each stage's own state, and how far the work has come."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from maskstream_core.engine.keyframes.schedule import Schedule
from maskstream_core.engine.masks.backward import Backward
from maskstream_core.engine.masks.forward import Masking
from maskstream_core.engine.redaction.covers import Covered, Covering
from maskstream_core.engine.redaction.records import with_covers
from maskstream_core.engine.selection.online import Recent
from maskstream_core.engine.selection.pointed import Holders, holders_on
from maskstream_core.engine.tracking.crops import TrackCrops
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.linking import Links
from maskstream_core.engine.tracking.track import Tracking
from maskstream_core.types import ObjectId, Output, Stage, TrackKey


class Cursor(msgspec.Struct, frozen=True):
    stage: Stage = "track"
    frame: int = -1
    """The index of the last frame that this pass has dealt with."""
    done: int = 0
    """How many frames that makes."""
    chapter: int = 0
    """Which one is being selected from, or masked."""
    keyframes: int = 0
    """How many the chapter that is being tracked has so far."""
    start: int = 0
    """Where in the log that chapter begins, or the notes of the one that is being selected from."""


class ChapterSpan(msgspec.Struct, frozen=True):
    """Where a chapter lies in the log."""

    start: int
    stop: int
    selected: int | None = None
    """The position of its selection, once there is one."""


class State(msgspec.Struct, frozen=True):
    fingerprint: str
    checkpoints: dict[str, str]
    cursor: Cursor = Cursor()
    schedule: Schedule | None = None
    tracking: Tracking = Tracking()
    masking: Masking = Masking()
    covering: Covering = Covering()
    holders: Holders = ()
    """These two are for a blur."""

    recent: Recent = Recent()
    """Of a live stream only. The rest is of a file only."""
    log_length: int = 0
    chapters: tuple[ChapterSpan, ...] = ()
    crops: dict[TrackKey, TrackCrops] = {}
    snapshot_time: float = 0.0
    links: Links = Links()
    backward: Backward = Backward()

    def at(self, **cursor: int | Stage) -> "State":
        return replace(self, cursor=replace(self.cursor, **cursor))

    def tracked(self, tracking: Tracking, keyframe: Keyframe | None) -> "State":
        return replace(self, tracking=tracking, holders=self.holders + (holders_on(keyframe) if keyframe else ()))

    def covered(self, output: Output, covered: Covered, tracks: Iterable[ObjectId]) -> tuple["State", Output]:
        """With a segment's covers, and its output with them. `tracks` are the ids that may come back."""
        may_return = {*tracks, *self.masking.objects.followed}
        covering, output, matched = with_covers(output, covered, self.covering.wishes, may_return)
        masking = replace(self.masking, report=self.masking.report.matching(matched))
        tracking = self.tracking.reserving_up_to(covered.next_id)
        return replace(self, covering=covering, masking=masking, tracking=tracking), output

    def for_other_models(self, fingerprint: str, checkpoints: dict[str, str]) -> "State":
        """Without the embeddings and memories, which would mean nothing to them. Ids and boxes carry on."""
        state = replace(
            self,
            fingerprint=fingerprint,
            checkpoints=checkpoints,
            tracking=replace(self.tracking, roster=self.tracking.roster.without_memories()),
            masking=replace(self.masking, objects=self.masking.objects.without_memories()),
            recent=Recent(self.recent.keyframes),
            backward=Backward(self.backward.gaps_done, seeds=self.backward.seeds),
        )
        return state.at(start=self.log_length) if self.cursor.stage == "select" else state
