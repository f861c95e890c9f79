"""Masks on request, from SAM."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.geometry import cut, grown, relative, snapped, within
from maskstream_core.interfaces import Cue, Outlines, View
from maskstream_core.pixels import resized
from maskstream_core.runtime import Runtime
from maskstream_core.segmenters.sam import SamDecoder, SamEncoder


class SamOutliner:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._encode, self._decode = runtime.load(SamEncoder, checkpoint), runtime.load(SamDecoder, checkpoint)
        # Windows of equal size share a batch. That is worth their padding only where batches are.
        self._step = 1 if runtime.batcher.limit == 1 else 14

    def view(self, image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> View:
        pixels, covered = cut(image, box)
        return partial(self._outline, self._encode(resized(pixels, size)), covered)

    def _outline(self, features: tuple[Tensor, ...], view: np.ndarray, cues: Sequence[Cue]) -> list[Outlines]:
        cells = np.array(features[0].shape[2:0:-1])
        windows = [self._window(cue, view, cells) for cue in cues]
        boxes = [within(view, window / np.tile(cells, 2)) for window in windows]
        inputs = [_inputs(features, view, *item) for item in zip(cues, windows, boxes, strict=True)]
        groups = defaultdict(list)
        for number, item in enumerate(inputs):
            groups[item[0].shape, item[4].shape].append(number)
        answers = [
            self._decode(*map(torch.cat, zip(*(inputs[n] for n in group), strict=True))) for group in groups.values()
        ]
        outlines = {}
        for group, (logits, quality) in zip(groups.values(), answers, strict=True):
            for number, *answer in zip(group, logits.cpu().numpy(), quality.cpu().numpy(), strict=True):
                outlines[number] = Outlines(boxes[number], *answer)
        return [outlines[number] for number in range(len(cues))]

    def _window(self, cue: Cue, view: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The cells around a box. Against the whole view, this loses half a point of J&F and is 4 times as fast."""
        if cue.box is None:
            return np.r_[0, 0, cells]
        window = snapped(grown(relative(view, cue.box), 0.3, 3.5 / cells), tuple(cells[::-1]))
        size = np.minimum(-((window[:2] - window[2:]) // self._step) * self._step, cells)
        corner = np.clip((window[:2] + window[2:] - size) // 2, 0, cells - size)
        return np.r_[corner, corner + size]


def _inputs(
    features: tuple[Tensor, ...], view: np.ndarray, cue: Cue, window: np.ndarray, box: np.ndarray
) -> tuple[Tensor, ...]:
    """What `SamDecoder` takes for one cue."""
    x0, y0, x1, y1 = window
    height, width = features[0].shape[1:3]
    crops = [level[:, y0 * k : y1 * k, x0 * k : x1 * k] for level, k in zip(features, (1, 2, 4), strict=True)]
    grid = np.stack(np.meshgrid((np.arange(x0, x1) + 0.5) / width, (np.arange(y0, y1) + 0.5) / height), -1)
    corners = [] if cue.box is None else [(*cue.box[:2], 2), (*cue.box[2:], 3)]
    prompts = np.array([*corners, *cue.points, (0, 0, -1)], float)
    points = (prompts[:, :2] - view[:2]) / (view[2:] - view[:2])
    size = 4 * (y1 - y0), 4 * (x1 - x0)
    prior = np.zeros(size) if cue.prior is None else cue.prior.over(box, size)
    rest = grid.astype(np.float32), points.astype(np.float32), prompts[:, 2].astype(np.int64), prior.astype(np.float32)
    return *crops, *(torch.from_numpy(array)[None] for array in rest)
