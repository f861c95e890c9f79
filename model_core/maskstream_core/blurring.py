"""Taking the detail out of a part of a picture, for good."""

import cv2
import numpy as np

MARGIN = 0.04
"""As a share of the object's longer side, on top of 1% of the frame's."""
CELLS = 6
"""How many blobs of colour are left along the object's longer side."""

Outlines = tuple[np.ndarray, ...]


def hide_box(image: np.ndarray, box: np.ndarray) -> None:
    """The same for a box in pixels."""
    hide(image, (box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 1, 2).astype(np.int32),))


def hide(image: np.ndarray, outlines: Outlines) -> None:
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
