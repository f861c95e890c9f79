"""The video with each object tinted, outlined and named in a colour of its own."""

import colorsys
from functools import lru_cache
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from maskstream.exports.movie import with_pictures, write_results
from maskstream.exports.patches import Patch, patches
from maskstream.exports.results import Results
from maskstream.records import FrameRecord

TINT = 0.4
GOLDEN_ANGLE = 137.508
INK = (12, 14, 20)


def write_overlay(results: Results, output: BinaryIO) -> None:
    shots = ((frame.time, draw(frame.image, record)) for record, frame in with_pictures(results, results.frames()))
    write_results(results, shots, output)


def colour(id: int) -> tuple[int, ...]:
    """Ids that are close get hues that are far apart. The web page uses the same colours."""
    return tuple(round(255 * part) for part in colorsys.hls_to_rgb((50 + id * GOLDEN_ANGLE) % 360 / 360, 0.68, 0.95))


def draw(image: np.ndarray, record: FrameRecord) -> np.ndarray:
    """Draws on `image` itself. Lines and text grow with the frame."""
    height, width = image.shape[:2]
    unit = (height * width) ** 0.5 / 640
    objects = patches(record, (height, width))
    for tracked, patch in objects:
        region = patch.within(image)
        cv2.copyTo(cv2.LUT(region, _tint_table(tracked.id)), patch.mask, region)
        # Specks get no line. Smoothing the steps of the pixel grid also spares most of the line segments.
        outlines = [
            cv2.approxPolyDP(outline, 0.7, closed=True)
            for outline in patch.outlines(holes=True)
            if cv2.arcLength(outline, closed=True) > 16 * unit
        ]
        cv2.polylines(image, outlines, True, colour(tracked.id), max(1, round(1.3 * unit)), cv2.LINE_AA)
    for tracked, patch in objects:
        _pin(image, _tag(tracked.label, tracked.id, max(10, round(13 * unit))), patch)
    return image


@lru_cache(256)
def _tint_table(id: int) -> np.ndarray:
    return np.rint(np.arange(256)[:, None, None] * (1 - TINT) + np.array(colour(id)) * TINT).astype(np.uint8)


@lru_cache(256)
def _tag(label: str, id: int, size: int) -> np.ndarray:
    """A rounded label as RGBA. It is drawn large and reduced, because Pillow does not smooth shapes."""
    text = f"{label[:40]} {id}"
    font = ImageFont.load_default(2 * size)
    width, height = round(font.getlength(text)) + 2 * size, 3 * size
    tag = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(tag)
    pen.rounded_rectangle((0, 0, width - 1, height - 1), radius=0.8 * size, fill=colour(id))
    pen.text((width / 2, height / 2), text, INK, font, anchor="mm", stroke_width=size / 40)
    return np.asarray(tag.reduce(2))


def _pin(image: np.ndarray, tag: np.ndarray, patch: Patch) -> None:
    """Centres the tag above the object's highest point, and keeps it inside the frame."""
    tag = tag[: image.shape[0], : image.shape[1]]
    height, width = tag.shape[:2]
    peak = patch.left + int(np.median(np.flatnonzero(patch.mask[0])))
    left = min(max(0, peak - width // 2), image.shape[1] - width)
    top = max(0, patch.top - height - height // 5)
    region = image[top : top + height, left : left + width]
    opacity = tag[..., 3] / np.float32(255)
    region[:] = cv2.blendLinear(cv2.cvtColor(tag, cv2.COLOR_RGBA2RGB), region, opacity, 1 - opacity)
