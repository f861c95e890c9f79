"""Boxes and resizing. A box is x0, y0, x1, y1."""

import cv2
import numpy as np

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
"""The frame, in fractions of itself."""
_XYXY = [0, 1, 0, 1]
_PROMINENT_AREA = 0.3
"""The share of the frame beyond which size adds no prominence."""


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to a height and width without aliasing."""
    # OpenCV's area filter is slow except when it halves, and its linear one aliases only beyond that.
    while image.shape[0] >= 2 * size[0] and image.shape[1] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)


def sampled(image: np.ndarray, box: np.ndarray, size: tuple[int, ...], *, smooth: bool = False) -> np.ndarray:
    """The part of a picture under a box in fractions, at a height and width. Past its edge, the edge repeats.

    A `smooth` one, such as a mask's logits, is not filtered against aliasing.
    """
    x0, y0, x1, y1 = (box * (image.shape[1::-1] * 2)).tolist()
    across, down = (x1 - x0) / size[1], (y1 - y0) / size[0]
    if min(across, down) > 1.6 and not smooth:
        return resize(sampled(image, box, (2 * size[0], 2 * size[1])), (size[0], size[1]))
    matrix = np.array([[across, 0, x0 + (across - 1) / 2], [0, down, y0 + (down - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def fit(aspect: float, pixels: int, step: int) -> tuple[int, int]:
    """The height and width, in multiples of `step`, of about `pixels` pixels and about that width over height."""
    cells = pixels / step**2
    rows = int(np.clip(round(np.sqrt(cells / aspect)), 1, max(cells, 1)))
    return rows * step, max(round(cells / rows), 1) * step


def areas(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0).prod(-1)


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)) areas in common."""
    return _common(a[:, None], b[None])


def overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)) intersections over unions."""
    return paired_overlaps(a[:, None], b[None])


def shares_in(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)) the share of each box in `a` that lies in each of `b`."""
    return intersections(a, b) / np.maximum(areas(a), 1e-12)[:, None]


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)) in the boxes' sizes, a change of size included."""
    sizes = np.sqrt(areas(a)).clip(1e-3)[:, None], np.sqrt(areas(b)).clip(1e-3)
    apart = np.linalg.norm(centres(a)[:, None] - centres(b), axis=-1) / np.maximum(*sizes)
    return apart + np.abs(np.log(np.divide(*sizes)))


def distinct(boxes: np.ndarray, iou: float) -> list[int]:
    """The places of the boxes that overlap no earlier one that is kept by more than `iou`."""
    repeats, kept = overlaps(boxes, boxes) > iou, list[int]()
    for row in range(len(boxes)):
        if not repeats[row, kept].any():
            kept.append(row)
    return kept


def paired_overlaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The intersection over union of each box in `a` with its own in `b`."""
    common = _common(a, b)
    return common / np.maximum(areas(a) + areas(b) - common, 1e-12)


def _common(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0).prod(-1)


def grown(box: np.ndarray, share: float | np.ndarray, least: float | np.ndarray = 0.0) -> np.ndarray:
    """A box with a margin of `share` of its width and height on each side."""
    margin = np.maximum(share * (box[..., 2:] - box[..., :2]), least)
    return np.concatenate([box[..., :2] - margin, box[..., 2:] + margin], -1)


def within(outer: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Boxes given in fractions of `outer`, in the units of `outer`."""
    return outer[..., _XYXY] + box * (outer[..., 2:] - outer[..., :2])[..., _XYXY]


def relative(outer: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The inverse of `within`."""
    return (box - outer[..., _XYXY]) / (outer[..., 2:] - outer[..., :2])[..., _XYXY]


def at_edges(boxes: np.ndarray, tolerance: float = 0.01) -> np.ndarray:
    """(..., 4): whether the left, top, right and bottom of boxes in fractions lie on the frame's."""
    return np.abs(boxes - WHOLE) < tolerance


def prominence(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Large, sure and central objects are the ones that people ask about."""
    off_centre = np.linalg.norm(centres(boxes) - 0.5, axis=-1)
    return scores**2 * np.sqrt(np.minimum(areas(boxes), _PROMINENT_AREA)) * (1 - off_centre)


def moved(box: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """A box after a (2, 3) affine map that turns it very little."""
    return (box.reshape(2, 2) @ matrix[:, :2].T + matrix[:, 2]).ravel()


def snapped(box: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The whole pixels, at least one, that a box in fractions touches in a picture of `size` (height, width)."""
    limits = np.array([size[1], size[0]])
    low = np.minimum(np.maximum(np.floor(box[..., :2] * limits + 1e-6), 0), limits - 1)
    high = np.minimum(np.maximum(np.ceil(box[..., 2:] * limits - 1e-6), low + 1), limits)
    return np.concatenate([low, high], -1).astype(int)


def cut(image: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels under a box in fractions, and the box that they cover exactly."""
    x0, y0, x1, y1 = pixels = snapped(box, image.shape)
    return image[y0:y1, x0:x1], pixels / (image.shape[1::-1] * 2)


def hull(boxes: np.ndarray) -> np.ndarray:
    """The box around (n, 4) boxes, or for (n, ..., 4) around each n of them."""
    return np.concatenate([boxes[..., :2].min(0), boxes[..., 2:].max(0)], -1)
