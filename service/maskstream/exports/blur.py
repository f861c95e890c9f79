"""The video with the objects blurred. Every doubt is settled by hiding more, or by failing."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import tee
from typing import BinaryIO

import cv2
import numpy as np

from maskstream.errors import ExportError
from maskstream.exports.chosen import LIFTED_WARNINGS
from maskstream.exports.movie import Shot, with_pictures, write_results
from maskstream.exports.patches import Patch, patches
from maskstream.exports.results import Results
from maskstream.exports.weak import Stretch, note_weak
from maskstream.records import FrameRecord, TrackedObject
from maskstream_core.blurring import Outlines, hide

HOLD = 0.5
"""Seconds for which an object stays hidden before and after each sighting. Twice this is the longest gap bridged."""
MAX_LOOKAHEAD = 240
"""Frames, in case their times stand still."""
HEAD = 0.3
"""The share of a person's height in which no notch is left open, since a mask may go around a face."""

# Each of these means that something which the caller wanted hidden may be in plain view.
UNSAFE_WARNINGS = ("no_match", "prompt_missed", "object_limit", "not_followed")


@dataclass(frozen=True)
class Sighting:
    position: int
    time: float
    outlines: Outlines


def write_blur(results: Results, output: BinaryIO) -> list[Stretch]:
    weak: list[Stretch] = []
    write_results(results, _shots(results, weak), output)
    return weak


def _shots(results: Results, weak: list[Stretch]) -> Iterator[Shot]:
    records, ahead = tee(_checked(results))
    for (record, frame), regions in zip(with_pictures(results, records), _regions(ahead), strict=True):
        if record.objects and record.objects[0].mask.size != frame.size:
            raise ExportError(f"The masks of frame {record.index} do not have its size. Are they from another video?")
        for outlines in regions:
            hide(frame.image, outlines)
        note_weak(weak, record)
        yield frame.time, frame.image


def _checked(results: Results) -> Iterator[FrameRecord]:
    for record in results.frames():
        if not results.redact:
            raise ExportError(
                "These records were not made for a blur, so it could leave something in view. Ask for the blur format "
                "at once, or make the records again with `--redact` (over HTTP and in Python, the option `redact`)."
            )
        yield record
    for warning in results.warnings:
        if warning.code in UNSAFE_WARNINGS and not (results.ids and warning.code in LIFTED_WARNINGS):
            raise ExportError(f"A blurred video could leave something in view. {warning.message}")


def _regions(records: Iterable[FrameRecord]) -> Iterator[list[Outlines]]:
    """What to hide on each frame, once the frames that follow it closely are known."""
    waiting: deque[tuple[int, float]] = deque()
    coming: dict[int, deque[Sighting]] = {}
    last: dict[int, Sighting] = {}

    def release() -> list[Outlines]:
        position, time = waiting.popleft()
        regions = []
        for id in sorted(last.keys() | coming.keys()):
            before, after = last.get(id), coming[id][0] if id in coming else None
            if after is not None and after.position == position:
                last[id] = coming[id].popleft()
                regions.append(after.outlines)
                if not coming[id]:
                    del coming[id]
            elif before is not None and after is not None and after.time - before.time <= 2 * HOLD:
                regions.append((cv2.convexHull(np.concatenate(before.outlines + after.outlines)),))
            else:
                regions += [seen.outlines for seen in (before, after) if seen and abs(seen.time - time) <= HOLD]
                if before is not None and time - before.time > HOLD:
                    del last[id]
        return regions

    for position, record in enumerate(records):
        waiting.append((position, record.time))
        for tracked, patch in patches(record, record.objects[0].mask.size) if record.objects else ():
            coming.setdefault(tracked.id, deque()).append(Sighting(position, record.time, _outlines(tracked, patch)))
        while record.time - waiting[0][1] > 2 * HOLD or len(waiting) > MAX_LOOKAHEAD:
            yield release()
    while waiting:
        yield release()


def _outlines(tracked: TrackedObject, patch: Patch) -> Outlines:
    outlines = patch.outlines(holes=False)
    if tracked.label != "person":
        return outlines
    top = replace(patch, mask=patch.mask[: max(round(HEAD * len(patch.mask)), 1)])
    return *outlines, cv2.convexHull(np.concatenate(top.outlines(holes=False)))
