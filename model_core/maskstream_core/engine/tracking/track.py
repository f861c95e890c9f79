"""From a keyframe's pixels to detections with lasting ids, by the segmenter and MiNQVIS."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from maskstream_core.engine.keyframes.camera import movement
from maskstream_core.engine.keyframes.schedule import Scheduled
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.profiles import Profile
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.prefetch import prefetch
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe
from maskstream_core.geometry import WHOLE, fit
from maskstream_core.interfaces import Queries
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.minqvis.colours import signatures, with_colours
from maskstream_core.minqvis.gate import gate
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.types import ObjectId, TrackKey

STRIDE = 32


class Tracking(msgspec.Struct, frozen=True):
    """This stage's state. Every id comes from here, so that no two objects get the same."""

    roster: Roster = Roster()
    prompt_ids: dict[int, ObjectId] = {}
    """By a prompt's number: the id that it takes unless its object has one already."""

    @property
    def labels(self) -> dict[ObjectId, str]:
        """Of the confirmed tracks that are in view, or may come back."""
        return {track.id: track.label for track in self.roster.tracks if track.id}

    @property
    def keys(self) -> set[TrackKey]:
        """Of all the tracks that the tracker remembers."""
        return {track.key for track in self.roster.tracks}

    @property
    def next_id(self) -> ObjectId:
        return ObjectId(self.roster.next_id)

    def reserving(self, count: int) -> "Tracking":
        return replace(self, roster=self.roster.reserving(count))

    def reserving_up_to(self, next_id: ObjectId) -> "Tracking":
        return self.reserving(next_id - self.next_id)

    def reserving_for(self, prompts: Iterable[int]) -> "Tracking":
        new = [number for number in prompts if number not in self.prompt_ids]
        ids = {number: ObjectId(id) for id, number in enumerate(new, self.next_id)}
        return replace(self.reserving(len(new)), prompt_ids=self.prompt_ids | ids)


class Tracked(NamedTuple):
    segment: Segment
    tracking: Tracking
    """The state after it."""
    keyframe: Keyframe | None
    """None for a live frame that is no keyframe."""


def track(context: Context, tracker: Tracker, state: Tracking, segments: Iterable[Segment]) -> Iterator[Tracked]:
    for segment, queries in prefetch(partial(_detect, context), segments, context.look_ahead):
        keyframe = None
        if queries is not None:
            state, keyframe = _associate(context, tracker, state, segment.end, queries)
        yield Tracked(segment, state, keyframe)


def detector_size(size: tuple[int, ...], profile: Profile) -> tuple[int, int]:
    return fit(size[1] / size[0], profile.detector_pixels, STRIDE)


def _detect(context: Context, segment: Segment) -> Queries | None:
    """The costly half, which needs nothing from earlier frames."""
    if not segment.end.is_keyframe:
        return None
    queries = context.models.segmenter.queries(segment.frame.image, detector_size(segment.frame.size, context.profile))
    context.on_progress()
    return queries


def _associate(
    context: Context, tracker: Tracker, state: Tracking, item: Scheduled, queries: Queries
) -> tuple[Tracking, Keyframe]:
    frame, flow = item.frame, item.schedule and item.schedule.flow
    wanted = [number for number, label in enumerate(tracker.labels) if label in context.classes]
    found = gate(queries, tracker.settings, wanted)
    found = with_colours(found, signatures(frame.image, found.boxes), tracker.settings)
    moved = movement(flow) if flow else None
    roster, seen = tracker.update(state.roster, found, frame.time, moved)

    detections = tuple(Detection(own.key, own.id, own.label, float(found.scores[n]), found.boxes[n]) for own, n in seen)
    masks = None
    if queries.masks is not None:
        logits = queries.masks[found.queries[[n for _, n in seen]]]
        masks = MaskBatch.cropped((own.key for own, _ in seen), [WHOLE] * len(seen), logits)
    aspect, camera = frame.size[1] / frame.size[0], moved.camera if moved else None
    keyframe = Keyframe(frame.index, frame.time, aspect, camera, detections, masks)
    return replace(state, roster=roster).reserving_for(item.prompts), keyframe
