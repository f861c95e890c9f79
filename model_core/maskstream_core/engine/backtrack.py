"""Following a selected object back from where the detector first saw it, or saw it again."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile

import cv2
from msgspec.structs import replace

from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.draw import draw
from maskstream_core.engine.profiles import Profile
from maskstream_core.engine.runs import Run, runs, way
from maskstream_core.engine.slow import Slow
from maskstream_core.engine.state import Keyframe, Role, Shown, Sighting
from maskstream_core.interfaces import Outliner
from maskstream_core.types import Video


def backtrack(
    outliner: Outliner, keyframes: Sequence[Keyframe], roles: Mapping[int, Role], video: Video, profile: Profile
) -> Slow[dict[int, list[Sighting]]]:
    """Returns new sightings by frame index."""
    gaps = _gaps(keyframes, roles, profile.reach)
    needed = {row for end, items in gaps.items() for start, _ in items for row in range(start, end + 1)}
    found: dict[int, list[Sighting]] = {}
    if not needed:
        return found
    rows = {keyframe.index: row for row, keyframe in enumerate(keyframes)}
    last = keyframes[max(needed)].index
    frames = takewhile(lambda frame: frame.index <= last, video(keyframes[min(needed)].index))
    held: deque[tuple[Run, Keyframe]] = deque(maxlen=profile.reach + 1)
    for run in runs(lambda start: frames, -1, lambda frame: frame.index in rows):
        row = rows[run.key.index]
        held.append((run, keyframes[row]))
        for start, serial in gaps.get(row, ()):
            path = list(held)[::-1][: row - start + 1]
            for index, sighting in _follow(outliner, path, serial, roles[serial], profile):
                found.setdefault(index, []).append(sighting)
                yield
        yield
    return found


def _gaps(keyframes: Sequence[Keyframe], roles: Mapping[int, Role], reach: int) -> dict[int, list[tuple[int, int]]]:
    """By the row where an object appears: the first row of its absence before, and its serial."""
    gaps: dict[int, list[tuple[int, int]]] = {}
    last_rows: dict[int, int] = {}
    shot = 0
    for row, keyframe in enumerate(keyframes):
        shot = row if keyframe.camera is None else shot
        for serial in (sighting.serial for sighting in keyframe.sightings if sighting.serial in roles):
            last = last_rows.get(roles[serial].id, -1)
            # The renderer itself carries an object over the first keyframe of a gap.
            start = max(shot, row - reach, last + 2 if last >= shot else 0)
            if start < row:
                gaps.setdefault(row, []).append((start, serial))
            last_rows[roles[serial].id] = row
    return gaps


def _follow(
    outliner: Outliner, path: list[tuple[Run, Keyframe]], serial: int, role: Role, profile: Profile
) -> Iterator[tuple[int, Sighting]]:
    """`path` goes back in time from the sighting. The trail ends where the object is first not found."""
    shown: list[Shown] = []
    for (run, keyframe), (later, following) in zip(path, [path[0], *path], strict=False):
        back = None if following.camera is None else cv2.invertAffineTransform(following.camera)
        canvas = Canvas(outliner, run.key.image, profile, keyframe.detections, profile.closer_looks)
        shown = draw(canvas, replace(keyframe, camera=back), {serial: role}, shown, partial(way, later.pictures[::-1]))
        if not shown or not (patch := shown[0].patch):
            return
        if run is not later:
            yield keyframe.index, Sighting.added(serial, role, shown[0].score, patch)
