"""From a keyframe's pixels to detections with lasting ids, by the segmenter and MiNQVIS."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from maskstream_core.engine.keyframes.camera import movement
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.profiles import Profile
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.prefetch import prefetch
from maskstream_core.engine.tracking.doubt import is_outrun
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe
from maskstream_core.engine.tracking.tabulate import rival_of
from maskstream_core.geometry import WHOLE, fit
from maskstream_core.interfaces import Queries
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.minqvis.colours import signatures, with_colours
from maskstream_core.minqvis.gate import Detections, gate
from maskstream_core.minqvis.pieces import Cutting, Piece
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.minqvis.tracks import Track
from maskstream_core.types import ObjectId

STRIDE = 32


class Tracking(msgspec.Struct, frozen=True):
    """This stage's state. Every id comes from here, so that no two objects get the same."""

    roster: Roster = Roster()
    cutting: Cutting = Cutting()
    prompt_ids: dict[int, ObjectId] = {}
    """By a prompt's number: the id that it takes unless its object has one already."""

    @property
    def labels(self) -> dict[ObjectId, str]:
        """Of the confirmed tracks that are in view, or may come back."""
        return {track.id: track.label for track in self.roster.tracks if track.id}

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
    ended: Sequence[Piece] = ()
    is_added: bool = False
    """Whether it is there only for a doubt on the next. Work cannot resume between the two."""


def track(
    context: Context, tracker: Tracker, state: Tracking, segments: Iterable[Segment], *, in_pieces: bool
) -> Iterator[Tracked]:
    associate = partial(_associate, context, tracker, in_pieces=in_pieces)
    for segment, queries in prefetch(partial(_detect, context), segments, context.look_ahead):
        if queries is None:
            yield Tracked(segment, state, None)
            continue
        tracked = associate(state, segment, queries)
        if is_outrun(state.roster, tracked.tracking.roster) and (halves := segment.halves()):
            yield (middle := associate(state, halves[0], _queries(context, halves[0])))._replace(is_added=True)
            tracked = associate(middle.tracking, halves[1], queries)
        yield tracked
        state = tracked.tracking


def detector_size(size: tuple[int, ...], profile: Profile) -> tuple[int, int]:
    return fit(size[1] / size[0], profile.detector_pixels, STRIDE)


def _detect(context: Context, segment: Segment) -> Queries | None:
    """The costly half, which needs nothing from earlier frames."""
    return _queries(context, segment) if segment.end.is_keyframe else None


def _queries(context: Context, segment: Segment) -> Queries:
    queries = context.models.segmenter.queries(segment.frame.image, detector_size(segment.frame.size, context.profile))
    context.on_progress()
    return queries


def _associate(
    context: Context, tracker: Tracker, state: Tracking, segment: Segment, queries: Queries, in_pieces: bool
) -> Tracked:
    item = segment.end
    frame, flow = item.frame, item.schedule and item.schedule.flow
    wanted = [number for number, label in enumerate(tracker.labels) if label in context.classes]
    found = gate(queries, tracker.settings, tracker.scorers.gate, wanted)
    found = with_colours(found, signatures(frame.image, found.boxes))
    moved = movement(flow) if flow else None
    roster, seen = tracker.update(state.roster, found, frame.time, moved)

    cutting, ended = state.cutting.after(seen, found) if in_pieces else (Cutting(), [])
    detections = detections_of(seen, found, cutting)
    masks = None
    if queries.masks is not None:
        logits = queries.masks[found.queries[[n for _, n in seen]]]
        masks = MaskBatch.cropped((own.key for own in detections), [WHOLE] * len(seen), logits)
    aspect, camera = frame.size[1] / frame.size[0], moved.camera if moved else None
    keyframe = Keyframe(frame.index, frame.time, aspect, camera, detections, masks)
    return Tracked(segment, replace(state, roster=roster, cutting=cutting).reserving_for(item.prompts), keyframe, ended)


def detections_of(seen: Sequence[tuple[Track, int]], found: Detections, cutting: Cutting) -> tuple[Detection, ...]:
    """In a file, a detection's key is that of its track's piece."""
    keys = {key: own.key for key, own in cutting.open.items()}
    return tuple(
        Detection(
            keys.get(own.key, own.key), own.id, own.label, float(found.scores[n]), found.boxes[n], rival_of(own.votes)
        )
        for own, n in seen
    )
