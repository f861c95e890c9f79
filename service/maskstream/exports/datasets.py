"""COCO and YouTube-VIS JSON. What cannot be written in the order of arrival waits on disk."""

import json
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from pycocotools import mask as coco

from maskstream.exports.results import Results
from maskstream.records import TrackedObject
from maskstream_core.labels import COCO_LABELS

LAST_COCO_ID = 90
UNUSED_COCO_IDS = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
COCO_IDS = dict(zip(COCO_LABELS, sorted(set(range(1, LAST_COCO_ID + 1)) - UNUSED_COCO_IDS), strict=True))


class Categories:
    """COCO's classes keep COCO's ids, so that the exports of different videos agree. Other labels follow them."""

    def __init__(self) -> None:
        self._ids: dict[str, int] = {}

    def id(self, label: str) -> int:
        if label not in self._ids:
            self._ids[label] = COCO_IDS.get(label) or max([LAST_COCO_ID, *self._ids.values()]) + 1
        return self._ids[label]

    def listed(self) -> list[dict[str, Any]]:
        return [{"id": self._ids[label], "name": label} for label in sorted(self._ids, key=self._ids.__getitem__)]


@dataclass
class Track:
    labels: Counter[str] = field(default_factory=Counter)
    total_score: float = 0.0


def write_coco(results: Results, output: BinaryIO) -> None:
    categories = Categories()
    with tempfile.TemporaryFile() as annotations:

        def images() -> Iterator[bytes]:
            count = 0
            for frame in results.frames():
                for tracked in frame.objects:
                    count += 1
                    annotation = {
                        "id": count,
                        "image_id": frame.index + 1,
                        "category_id": categories.id(tracked.label),
                        "track_id": tracked.id,
                        "score": tracked.score,
                        "iscrowd": 0,
                    }
                    annotations.write(_json(annotation | _shape(tracked)) + b"\n")
                height, width = results.size
                image = {"id": frame.index + 1, "file_name": f"{results.name}/{frame.index:05d}.jpg", "video_id": 1}
                yield _json(image | {"height": height, "width": width, "frame_id": frame.index, "time": frame.time})

        output.write(_opening({"info": {}, "licenses": [], "videos": [{"id": 1, "name": results.name}]}))
        _write_list(output, "images", images())
        annotations.seek(0)
        _write_list(output, "annotations", annotations)
    output.write(b',"categories":' + _json(categories.listed()) + b"}\n")


def write_ytvis(results: Results, output: BinaryIO) -> None:
    """The results format of the benchmark's evaluation: a list of tracks, each with a mask or null for every frame."""
    tracks: dict[int, Track] = {}
    length = 0
    # An empty name makes a temporary database on disk, which turns frames of tracks into tracks of frames.
    with closing(sqlite3.connect("")) as masks:
        masks.execute("CREATE TABLE masks (track, position, rle, PRIMARY KEY (track, position))")
        for frame in results.frames():
            for tracked in frame.objects:
                track = tracks.setdefault(tracked.id, Track())
                track.labels[tracked.label] += 1
                track.total_score += tracked.score
                row = (tracked.id, length, tracked.mask.rle().model_dump_json().encode())
                masks.execute("REPLACE INTO masks VALUES (?, ?, ?)", row)
            length += 1

        categories = Categories()
        output.write(b"[")
        for number, (id, track) in enumerate(sorted(tracks.items())):
            label = track.labels.most_common(1)[0][0]
            score = round(track.total_score / track.labels.total(), 4)
            fields = {"video_id": 1, "track_id": id, "category_id": categories.id(label), "label": label}
            output.write((b"," if number else b"") + _opening(fields | {"score": score}))
            rows = masks.execute("SELECT position, rle FROM masks WHERE track = ? ORDER BY position", (id,))
            _write_list(output, "segmentations", _with_nulls(rows, length))
            output.write(b"}")
    output.write(b"]\n")


def _shape(tracked: TrackedObject) -> dict[str, Any]:
    rle = tracked.mask.rle().model_dump(mode="json")
    x0, y0, x1, y1 = tracked.box
    return {"segmentation": rle, "bbox": [x0, y0, x1 - x0, y1 - y0], "area": int(coco.area(rle))}


def _with_nulls(rows: Iterable[tuple[int, bytes]], length: int) -> Iterator[bytes]:
    written = 0
    for position, value in rows:
        yield b"null," * (position - written) + value
        written = position + 1
    yield from [b"null"] * (length - written)


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _opening(fields: Mapping[str, Any]) -> bytes:
    """An object without its closing brace, for `_write_list` to go on with."""
    return _json(fields)[:-1]


def _write_list(output: BinaryIO, key: str, items: Iterable[bytes]) -> None:
    output.write(f',"{key}":['.encode())
    for position, item in enumerate(items):
        output.write(b"," + item if position else item)
    output.write(b"]")
