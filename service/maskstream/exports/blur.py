"""The video with the objects blurred. Every doubt is settled by hiding more, or by failing."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import tee
from typing import BinaryIO

import cv2
import numpy as np

from maskstream.errors import ExportError
from maskstream.exports.movie import Shot, with_pictures, write_results
from maskstream.exports.patches import patches
from maskstream.exports.results import Results
from maskstream.records import FrameRecord
from maskstream_core.language import nouns

HOLD = 0.5
"""Seconds for which an object stays hidden before and after each sighting. Twice this is the longest gap bridged."""
MAX_LOOKAHEAD = 240
"""Frames, in case their times stand still."""
MARGIN = 0.04
"""As a share of the object's longer side, on top of 1% of the frame's."""
CELLS = 6
"""How many blobs of colour are left along the object's longer side."""

# Each of these means that something which the caller wanted hidden may be in plain view.
UNSAFE_WARNINGS = ("no_match", "prompt_missed", "object_limit")

Outlines = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Sighting:
    position: int
    time: float
    outlines: Outlines


def write_blur(results: Results, output: BinaryIO) -> None:
    write_results(results, _shots(results), output)


def _shots(results: Results) -> Iterator[Shot]:
    records, ahead = tee(_checked(results))
    for (record, frame), regions in zip(with_pictures(results, records), _regions(ahead), strict=True):
        if record.objects and record.objects[0].mask.size != frame.size:
            raise ExportError(f"The masks of frame {record.index} do not have its size. Are they from another video?")
        for outlines in regions:
            _hide(frame.image, outlines)
        yield frame.time, frame.image


def _checked(results: Results) -> Iterator[FrameRecord]:
    matched: set[int] = set()
    labels: set[str] = set()
    for record in results.frames():
        labels.update(tracked.label for tracked in record.objects if tracked.expressions)
        matched.update(number for tracked in record.objects for number in tracked.expressions)
        yield record
    if results.ids:  # The caller has seen the results, and chose.
        return
    for number, sentence in enumerate(results.expressions):
        if number not in matched:
            raise ExportError(f"Nothing matched {sentence!r}, so a blurred video would leave it in view.")
    if parts := sorted(label for label in labels if nouns.classes_having(nouns.head(label))):
        raise ExportError(
            f"The search for {parts[0]!r} may have missed some, which a blurred video would leave in view. "
            'Check the result and export it by its ids, or blur the wholes, such as "the people".'
        )
    for warning in results.warnings:
        if warning.code in UNSAFE_WARNINGS:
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
            coming.setdefault(tracked.id, deque()).append(Sighting(position, record.time, patch.outlines(holes=False)))
        while record.time - waiting[0][1] > 2 * HOLD or len(waiting) > MAX_LOOKAHEAD:
            yield release()
    while waiting:
        yield release()


def _hide(image: np.ndarray, outlines: Outlines) -> None:
    x, y, width, height = cv2.boundingRect(np.concatenate(outlines))
    margin = round(MARGIN * max(width, height) + max(3, 0.01 * max(image.shape)))
    left, top = max(0, x - margin), max(0, y - margin)
    region = image[top : y + height + margin, left : x + width + margin]
    if not region.size:  # The frame has shrunk since the sighting.
        return
    rows, columns = region.shape[:2]
    cover = np.zeros((rows, columns), np.uint8)
    for outline in outlines:
        rough = cv2.approxPolyDP(outline, margin / 8, closed=True) - (left, top)
        cv2.fillPoly(cover, [rough], 1)
        # The repeated corner makes a line of a single pixel too.
        cv2.polylines(cover, [np.concatenate([rough, rough[:1]])], False, 1, 2 * margin)

    # Averaging into a few cells throws the detail away for good, which a plain Gaussian blur does not.
    cell = max(8, max(rows, columns) / CELLS)
    coarse = cv2.resize(
        region, (max(1, round(columns / cell)), max(1, round(rows / cell))), interpolation=cv2.INTER_AREA
    )
    smooth = cv2.GaussianBlur(cv2.resize(coarse, None, fx=8, fy=8), (0, 0), 3)
    cv2.copyTo(cv2.resize(smooth, (columns, rows)), cover, region)
