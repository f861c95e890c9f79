"""Clips with exact ground truth, composed from the photographs that scikit-image carries."""

from functools import cache

import cv2
import numpy as np
from skimage import data

SIZE = (360, 640)

# A photograph, and the x and y of each corner of a thing's outline in it.
OUTLINES = {
    "woman": ("astronaut", [
        223, 15, 266, 27, 299, 60, 296, 109, 270, 136, 261, 174, 299, 223, 346, 266, 361, 337, 310, 375, 280,
        435, 277, 509, 38, 509, 22, 457, 27, 337, 60, 255, 114, 212, 122, 174, 152, 150, 185, 150, 174, 120,
        153, 76, 174, 38,
    ]),
    "cup": ("coffee", [
        280, 17, 357, 38, 400, 98, 398, 163, 367, 217, 324, 248, 259, 259, 237, 304, 204, 304, 197, 266, 210,
        223, 180, 163, 174, 98, 210, 41,
    ]),
    "motorcycle": ("motorcycle", [
        96, 203, 145, 198, 145, 154, 226, 171, 291, 198, 357, 187, 411, 163, 471, 143, 476, 105, 520, 89, 561,
        143, 547, 187, 530, 203, 576, 268, 623, 283, 645, 312, 680, 366, 674, 426, 628, 451, 574, 432, 525, 377,
        507, 323, 525, 279, 490, 225, 471, 241, 476, 317, 443, 366, 346, 380, 270, 366, 226, 402, 161, 388, 123,
        328, 134, 263, 150, 247, 107, 245,
    ]),
    "shuttle": ("astronaut", [
        418, 0, 437, 27, 451, 38, 457, 196, 475, 223, 467, 283, 370, 283, 355, 223, 380, 185, 383, 49, 402, 22,
    ]),
}  # fmt: skip


@cache
def cutout(name, height):
    photograph, corners = OUTLINES[name]
    image = data.stereo_motorcycle()[0] if photograph == "motorcycle" else getattr(data, photograph)()
    mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [np.array(corners, np.int32).reshape(-1, 2)], 255)
    x, y, w, h = cv2.boundingRect(mask)
    size = round(w * height / h), height
    image, mask = (cv2.resize(a[y : y + h, x : x + w], size, interpolation=cv2.INTER_AREA) for a in (image, mask))
    return image, mask > 127


@cache
def ground(name):
    texture = cv2.GaussianBlur(cv2.resize(getattr(data, name)(), SIZE[::-1]), (0, 0), 1.2)
    return (
        (texture[..., None] * {"grass": (0.5, 0.9, 0.4), "brick": (1.3, 1.2, 1.5)}[name]).clip(0, 255).astype(np.uint8)
    )


def compose(things, background="grass"):
    """`things` gives each one's left, top and height. Returns the picture and their masks."""
    image, masks = ground(background).copy(), {}
    for name, (left, top, height) in things.items():
        pixels, inside = cutout(name, height)
        masks[name] = np.zeros(SIZE, bool)
        masks[name][top : top + height, left : left + inside.shape[1]] = inside
        image[masks[name]] = pixels[inside]
    return image, masks
