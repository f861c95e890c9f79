"""DAVIS annotations: a palette PNG for each frame, whose pixel values are ids, in a ZIP archive."""

import json
import tempfile
import zipfile
from typing import BinaryIO

import numpy as np
from PIL import Image

from maskstream.errors import ExportError
from maskstream.exports.patches import patches
from maskstream.exports.results import Results
from maskstream.ndjson import line
from maskstream.records import FrameRecord

MAX_ID = 255

# PASCAL VOC's colours, which DAVIS uses: a value's bits are dealt to red, green and blue, from the top bit down.
PALETTE = bytes(
    sum((value >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))
    for value in range(256)
    for channel in range(3)
)


def write_davis(results: Results, output: BinaryIO) -> None:
    # The pixel values depend on the highest id, so the frames wait on disk until it is known.
    with tempfile.TemporaryFile() as frames:
        ids: set[int] = set()
        sizes = []
        for frame in results.frames():
            ids.update(tracked.id for tracked in frame.objects)
            if len(ids) > MAX_ID:
                raise ExportError(f"DAVIS holds at most {MAX_ID} ids, and there are more. Choose ids, or use coco.")
            sizes.append(results.size)
            frames.write(line(frame))
        frames.seek(0)

        renumber = max(ids, default=0) > MAX_ID
        values = {id: rank if renumber else id for rank, id in enumerate(sorted(ids), 1)}
        with zipfile.ZipFile(output, "w") as archive:
            if renumber:
                archive.writestr("ids.json", json.dumps({value: id for id, value in values.items()}))
            for frame, size in zip(map(FrameRecord.model_validate_json, frames), sizes, strict=True):
                pixels = np.zeros(size, np.uint8)
                for tracked, patch in patches(frame, size):
                    patch.fill(pixels, values[tracked.id])
                picture = Image.fromarray(pixels)
                picture.putpalette(PALETTE)
                with archive.open(f"{frame.index:05d}.png", "w") as file:
                    picture.save(file, "PNG", compress_level=1)
