"""Masks on request, from SAM."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.geometry import cut, grown, relative, snapped, within
from maskstream_core.interfaces import MaskDecoder, MaskPrompt, Memory, Prediction
from maskstream_core.mask_batch import STEPS, MaskBatch
from maskstream_core.models.pixels import resized
from maskstream_core.models.sam import SamDecoder, SamEncoder
from maskstream_core.models.sam_memory import TOKENS, SamMemorizer, SamRecall
from maskstream_core.runtime import Runtime
from maskstream_core.runtime.network import Call

_Row = tuple[Tensor | np.ndarray, ...]
"""A network's inputs or outputs for one object, without the batch's axis."""


@dataclass(frozen=True)
class _Window:
    """The cells of a view around one object."""

    view: np.ndarray
    box: np.ndarray
    """The part of the frame that they cover."""
    levels: list[Tensor]
    grid: np.ndarray
    """(h, w, 2): their centres, in fractions of the view."""
    cells: np.ndarray
    """The view's width and height in cells."""

    @property
    def mask_size(self) -> tuple[int, int]:
        return 4 * self.grid.shape[0], 4 * self.grid.shape[1]

    def places(self, box: np.ndarray) -> np.ndarray:
        """(h, w, 4): `grid`, then each cell's offset from the centre of an object's box."""
        centre = relative(self.view, box).reshape(2, 2).mean(0)
        return np.dstack([self.grid, (self.grid - centre) * self.cells]).astype(np.float32)


class SamMaskModel:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._encode, self._recall = runtime.load(SamEncoder, checkpoint), runtime.load(SamRecall, checkpoint)
        self._decode = runtime.load(SamDecoder, checkpoint, to_host=True)
        self._memorize = runtime.load(SamMemorizer, checkpoint, to_host=True)
        self._rows = runtime.batcher.limit
        # Windows of equal size share a batch. That is worth their padding only where batches are.
        self._step = 1 if self._rows == 1 else 14

    def encode(self, image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> MaskDecoder:
        pixels, covered = cut(image, box)
        return partial(self._predict, self._encode(resized(pixels, size)), covered)

    def memorize(self, predictions: Sequence[Prediction], masks: MaskBatch[Any]) -> list[Memory]:
        windows: list[_Window] = [prediction.features for prediction in predictions]
        logits = masks.sample_each(
            np.array([window.box for window in windows]), (window.mask_size for window in windows)
        )
        rows = [(window.levels[0], own / np.float32(STEPS)) for window, own in zip(windows, logits, strict=True)]
        memories = []
        for window, box, (tokens,) in zip(windows, masks.bounds, self._each(self._memorize, rows), strict=True):
            places = window.places(box).reshape(-1, 4)
            kept = np.linspace(0, len(places) - 1, min(TOKENS, len(places))).astype(int)
            memories.append(
                Memory(tokens.flatten(0, 1).numpy()[kept].astype(np.float16), places[kept].astype(np.float16))
            )
        return memories

    def _predict(
        self, features: tuple[Tensor, ...], view: np.ndarray, prompts: Sequence[MaskPrompt]
    ) -> list[Prediction]:
        windows = [self._window(features, view, prompt.region) for prompt in prompts]
        pairs = list(zip(windows, prompts, strict=True))
        recalled = iter(self._each(self._recall, [_recalling(*pair) for pair in pairs if pair[1].memories]))
        rows = [
            (next(recalled)[0] if prompt.memories else window.levels[0], *window.levels[1:], *_decoding(window, prompt))
            for window, prompt in pairs
        ]
        return [
            Prediction(window.box, logits.numpy(), quality.numpy(), float(presence), window)
            for window, (logits, quality, presence) in zip(windows, self._each(self._decode, rows), strict=True)
        ]

    def _window(self, features: tuple[Tensor, ...], view: np.ndarray, box: np.ndarray | None) -> _Window:
        """Against the whole view, this loses half a point of J&F and is 4 times as fast."""
        cells = np.array(features[0].shape[2:0:-1])
        corner, size = np.zeros(2, int), cells
        if box is not None:
            near = snapped(grown(relative(view, box), 0.25, 3.5 / cells), tuple(cells[::-1]))
            size = np.minimum(-((near[:2] - near[2:]) // self._step) * self._step, cells)
            corner = np.clip((near[:2] + near[2:] - size) // 2, 0, cells - size)
        (x0, y0), (x1, y1) = corner, corner + size
        levels = [level[0, y0 * k : y1 * k, x0 * k : x1 * k] for level, k in zip(features, (1, 2, 4), strict=True)]
        grid = (np.mgrid[y0:y1, x0:x1][::-1].transpose(1, 2, 0) + 0.5) / cells
        covered = within(view, np.array([x0, y0, x1, y1]) / cells[[0, 1, 0, 1]])
        return _Window(view, covered, levels, grid.astype(np.float32), cells)

    def _each(self, network: Call, rows: Sequence[_Row]) -> list[tuple[Tensor, ...]]:
        """Rows of equal shapes run together, as far as the device batches."""
        groups = defaultdict(list)
        for number, row in enumerate(rows):
            groups[tuple(part.shape for part in row)].append(number)
        answers: dict[int, tuple[Tensor, ...]] = {}
        for group in groups.values():
            for batch in (group[start : start + self._rows] for start in range(0, len(group), self._rows)):
                columns = zip(*(rows[number] for number in batch), strict=True)
                outputs = network(*(torch.stack([torch.as_tensor(part) for part in column]) for column in columns))
                answers.update(zip(batch, zip(*outputs, strict=True), strict=True))
        return [answers[number] for number in range(len(rows))]


def _recalling(window: _Window, prompt: MaskPrompt) -> _Row:
    assert prompt.region is not None
    tokens = np.vstack([memory.tokens for memory in prompt.memories], dtype=np.float32)
    sources = np.vstack([memory.places for memory in prompt.memories], dtype=np.float32)
    anchored = np.arange(len(tokens)) < len(prompt.memories[0].tokens)
    return window.levels[0], window.places(prompt.region), tokens, sources, anchored


def _decoding(window: _Window, prompt: MaskPrompt) -> _Row:
    """What `SamDecoder` takes after the features."""
    corners = [] if prompt.box is None else [(*prompt.box[:2], 2), (*prompt.box[2:], 3)]
    padding = (0, 0, -1)
    given = np.array([*([*corners, *prompt.points] or [padding]), padding], float)
    points = (given[:, :2] - window.view[:2]) / (window.view[2:] - window.view[:2])
    return window.grid, points.astype(np.float32), given[:, 2].astype(np.int64)
