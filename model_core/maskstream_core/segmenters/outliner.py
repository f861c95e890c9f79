"""Masks on request, from SAM."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.geometry import cut, grown, relative, snapped, within
from maskstream_core.interfaces import Cue, Memory, Outlines, View
from maskstream_core.patches import Patch
from maskstream_core.pixels import resized
from maskstream_core.runtime import Runtime
from maskstream_core.runtime.network import Call
from maskstream_core.segmenters.sam import SamDecoder, SamEncoder
from maskstream_core.segmenters.sam_memory import TOKENS, SamMemorizer, SamRecall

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


class SamOutliner:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._encode, self._recall = runtime.load(SamEncoder, checkpoint), runtime.load(SamRecall, checkpoint)
        self._decode = runtime.load(SamDecoder, checkpoint, to_host=True)
        self._memorize = runtime.load(SamMemorizer, checkpoint, to_host=True)
        self._rows = runtime.batcher.limit
        # Windows of equal size share a batch. That is worth their padding only where batches are.
        self._step = 1 if self._rows == 1 else 14

    def view(self, image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> View:
        pixels, covered = cut(image, box)
        return partial(self._outline, self._encode(resized(pixels, size)), covered)

    def remember(self, drawn: Sequence[tuple[Outlines, Patch]]) -> list[Memory]:
        windows: list[_Window] = [outlines.context for outlines, _ in drawn]
        patches = [patch for _, patch in drawn]
        rows = [(w.levels[0], patch.over(w.box, w.mask_size)) for w, patch in zip(windows, patches, strict=True)]
        memories = []
        for window, patch, (tokens,) in zip(windows, patches, self._each(self._memorize, rows), strict=True):
            places = window.places(patch.bounds).reshape(-1, 4)
            kept = np.linspace(0, len(places) - 1, min(TOKENS, len(places))).astype(int)
            memories.append(
                Memory(tokens.flatten(0, 1).numpy()[kept].astype(np.float16), places[kept].astype(np.float16))
            )
        return memories

    def _outline(self, features: tuple[Tensor, ...], view: np.ndarray, cues: Sequence[Cue]) -> list[Outlines]:
        windows = [self._window(features, view, cue.region) for cue in cues]
        pairs = list(zip(windows, cues, strict=True))
        recalled = iter(self._each(self._recall, [_recalling(*pair) for pair in pairs if pair[1].memories]))
        rows = [
            (next(recalled)[0] if cue.memories else window.levels[0], *window.levels[1:], *_prompts(window, cue))
            for window, cue in pairs
        ]
        return [
            Outlines(window.box, logits.numpy(), quality.numpy(), float(presence), window)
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


def _recalling(window: _Window, cue: Cue) -> _Row:
    assert cue.region is not None
    tokens = np.vstack([memory.tokens for memory in cue.memories], dtype=np.float32)
    sources = np.vstack([memory.places for memory in cue.memories], dtype=np.float32)
    anchored = np.arange(len(tokens)) < len(cue.memories[0].tokens)
    return window.levels[0], window.places(cue.region), tokens, sources, anchored


def _prompts(window: _Window, cue: Cue) -> _Row:
    """What `SamDecoder` takes after the features."""
    corners = [] if cue.box is None else [(*cue.box[:2], 2), (*cue.box[2:], 3)]
    padding = (0, 0, -1)
    prompts = np.array([*([*corners, *cue.points] or [padding]), padding], float)
    points = (prompts[:, :2] - window.view[:2]) / (window.view[2:] - window.view[:2])
    return window.grid, points.astype(np.float32), prompts[:, 2].astype(np.int64)
