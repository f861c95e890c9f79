"""MOTChallenge files: rows of frame, id, left, top, width, height, then optional columns."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maskstream_core.datasets.files import DataError, find_video, read_text

PEDESTRIAN = 1


@dataclass(frozen=True)
class Boxes:
    frames: np.ndarray
    """(N,) counted from 1."""
    ids: np.ndarray
    boxes: np.ndarray
    """(N, 4): left, top, width, height."""
    counted: np.ndarray
    """(N,) False where the seventh column is 0."""
    classes: np.ndarray
    """(N,) from the eighth of nine columns. Older files have ten, and only pedestrians."""


@dataclass(frozen=True)
class MotSequence:
    name: str
    source: Path | None
    truth: Boxes


def read_sequences(folder: Path) -> list[MotSequence]:
    """Read `NAME/gt/gt.txt` beside `NAME/img1/`, or `gt/NAME.txt` beside `videos/NAME.*`."""
    if own := [*folder.glob("gt/gt.txt"), *sorted(folder.glob("*/gt/gt.txt"))]:
        found = [(path.parents[1].resolve().name, find_video("img1", path.parents[1]), path) for path in own]
    else:
        paths = sorted(folder.glob("gt/[!.]*.txt"))
        found = [(path.stem, find_video(path.stem, folder / "videos"), path) for path in paths]
    if not found:
        raise DataError(f"{folder} has neither NAME/gt/gt.txt nor gt/NAME.txt.")
    sequences = [MotSequence(name, source, read_boxes(path)) for name, source, path in found]
    if empty := [sequence.name for sequence in sequences if not sequence.truth.counted.any()]:
        raise DataError(f"{folder}: the labels of {empty[0]} have no row that counts.")
    return sequences


def read_boxes(path: Path) -> Boxes:
    return parse_boxes(read_text(path), path)


def parse_boxes(text: str, source: Path | str) -> Boxes:
    rows: dict[tuple[float, float], list[float]] = {}
    delimiter = next((mark for mark in ";,\t" if mark in text), " ")
    for number, cells in enumerate(csv.reader(text.splitlines(), delimiter=delimiter, skipinitialspace=True), 1):
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells:
            continue
        try:
            frame, identity, left, top, width, height, *rest = values = [float(cell) for cell in cells]
        except ValueError:
            values = [math.nan]
        if not all(map(math.isfinite, values)):
            raise DataError(
                f"{source}, line {number}: expected the numbers frame,id,left,top,width,height, "
                f"not {delimiter.join(cells)[:60]!r}."
            )
        if frame < 1 or not frame.is_integer() or not identity.is_integer():
            raise DataError(f"{source}, line {number}: frames count from 1, and frames and ids are whole numbers.")
        if (frame, identity) in rows:
            raise DataError(f"{source}, line {number}: id {identity:.0f} is on frame {frame:.0f} twice.")
        counted, kind = rest[0] if rest else 1, rest[1] if len(rest) == 3 and rest[1] > 0 else PEDESTRIAN
        rows[frame, identity] = [frame, identity, left, top, width, height, counted, kind]
    table = np.array(list(rows.values())).reshape(-1, 8)
    return Boxes(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:6], table[:, 6] != 0, table[:, 7])
