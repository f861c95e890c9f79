"""This stage's step: the covers on each frame of one segment."""

from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.keyframes.flow import grey, thumbnail
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.follow import follow
from maskstream_core.engine.redaction.trails import Trail, between, carried, links, still_needed
from maskstream_core.engine.selection.wishes import Wish
from maskstream_core.engine.tracking.keyframe import boxes_of
from maskstream_core.types import NO_ID, ObjectId, TrackEnd


class Covering(msgspec.Struct, frozen=True):
    """This stage's state."""

    trails: tuple[Trail, ...] = ()
    time: float = 0.0
    wishes: tuple[Wish, ...] = ()
    """As of the last keyframe."""
    picture: np.ndarray | None = None
    """A stream's last frame."""
    spans: dict[ObjectId, TrackEnd] = {}
    """Of the objects that have been returned, and may be again."""


class Covered(NamedTuple):
    state: Covering
    frames: list[list[Trail]]
    """For each of the segment's frames, the trails as they are there."""
    next_id: ObjectId


def cover_file(before: Covering, scene: Scene, later: Iterable[Scene], next_id: ObjectId) -> Covered:
    """`later` are the keyframes that follow, from which spots are followed back."""
    pictures, is_cut = scene.segment.pictures, scene.keyframe.camera is None
    seen = _seen(scene)
    seen += _from_later(scene, seen, later)
    path, old = carried(before.trails, pictures[:-1] if is_cut else pictures, scene.keyframe.time - before.time)
    trails, partners, next_id = _continued([] if is_cut else old, seen, next_id)

    passing = [(own, path[:, row]) for row, own in enumerate(old) if row not in partners.values()]
    if not is_cut:
        back = follow(boxes_of(seen), pictures[::-1])[::-1]
        for place, own in enumerate(trails[: len(seen)]):
            boxes = between(path[:, partners[place]], back[:, place]) if place in partners else back[:, place]
            passing.append((own, np.array(list(boxes))))
    frames = [[replace(own, box=boxes[n]) for own, boxes in passing] for n in range(1, len(pictures) - 1)]
    state = replace(before, trails=tuple(trails), time=scene.keyframe.time, wishes=scene.selection.wishes)
    return Covered(state, [*frames, trails], next_id)


def cover_live(before: Covering, segment: Segment, scene: Scene | None, next_id: ObjectId) -> Covered:
    picture, trails = thumbnail(grey(segment.frame.image), settings.LIVE_PIXELS), []
    if before.picture is not None and not (scene and scene.keyframe.camera is None):
        trails = carried(before.trails, [before.picture, picture], segment.frame.time - before.time)[1]
    if scene:
        trails, _, next_id = _continued(trails, _seen(scene), next_id)
        # One miss by the detector must not show the face that a sentence has singled out.
        missed = {own.whole for own in trails} - scene.detections.keys()
        standing = (replace(own, only=own.only & missed) for own in before.wishes if own.only and own.only & missed)
        before = replace(before, wishes=(*scene.selection.wishes, *standing))
    else:
        trails = [replace(own, score=old.score) for own, old in zip(trails, before.trails, strict=True)]
    return Covered(replace(before, trails=tuple(trails), time=segment.frame.time, picture=picture), [trails], next_id)


def _seen(scene: Scene) -> list[Trail]:
    ids = {own.key: scene.selection.id_of(own) for own in scene.keyframe.detections}
    return [Trail.seen(own.label, own.score, own.box, ids.get(own.key, NO_ID)) for own in scene.keyframe.spots]


def _from_later(scene: Scene, seen: Sequence[Trail], later: Iterable[Scene]) -> list[Trail]:
    """What is first seen on a later keyframe of the shot, followed back to this one."""

    def is_near(own: Scene) -> bool:
        return own.keyframe.camera is not None and own.keyframe.time - scene.keyframe.time < settings.CARRY_SECONDS

    scenes, trails = [scene, *takewhile(is_near, later)], list[Trail]()
    spots = [seen, *map(_seen, scenes[1:])]
    for place in range(len(scenes) - 1, 0, -1):
        there, earlier = [*spots[place], *trails], spots[place - 1]
        known = {(own.kind, own.whole) for own in earlier if own.whole and own.score > settings.GUESS}
        there = [own for own in there if (own.kind, own.whole) not in known]
        seconds = scenes[place].keyframe.time - scenes[place - 1].keyframe.time
        trails = carried(there, scenes[place].segment.pictures[::-1], seconds)[1]
        linked = links(earlier, trails)
        trails = still_needed([own for row, own in enumerate(trails) if row not in linked], earlier)
    # They last only as far back as they were followed.
    return [replace(own, patience=0) for own in trails]


def _continued(
    old: Sequence[Trail], seen: Sequence[Trail], next_id: ObjectId
) -> tuple[list[Trail], dict[int, int], ObjectId]:
    """A keyframe's trails, those `seen` first, and for each of them that goes on from an old one, that one's place."""
    partners, trails, ids = links(old, seen), list[Trail](), count(next_id)
    for place, own in enumerate(seen):
        if place in partners:
            last = old[partners[place]]
            own = replace(own, id=last.id, whole=own.whole or last.whole, patience=max(own.patience, last.patience))
        if own.whole:  # All of a track's covers of one kind are one object, so that one tick spares them all.
            kin = (each.id for each in (*old, *trails) if (each.kind, each.whole) == (own.kind, own.whole))
            own = replace(own, id=next(kin, own.id) if own.kind else own.whole)
        trails.append(replace(own, id=own.id or ObjectId(next(ids))))
    rest = still_needed([own for row, own in enumerate(old) if row not in partners.values()], trails)
    return trails + rest, partners, ObjectId(next(ids))
