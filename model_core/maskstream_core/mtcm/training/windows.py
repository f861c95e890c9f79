"""Training examples: one window of a clip's tokens, with the right answer."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from maskstream_core.mtcm.motion import Motion
from maskstream_core.mtcm.tokens import LIVE_STEP_SECONDS, STEPS, Agreement, Tokens
from maskstream_core.table import TrackTable

_LIVE_SHARE = 0.3
_LIVE_SECONDS = 8.0


class Window(NamedTuple):
    """Tracks come first here, since that is the axis that a batch pads."""

    tokens: Tensor
    """(N, STEPS, TOKEN_WIDTH)"""
    present: Tensor
    """(N, STEPS)"""
    judged: Tensor
    """(N, STEPS): the steps whose mean is the answer. All in a file; live, only the newest."""
    targets: Tensor
    """(N,) 1 for a track that the sentence means, 0 for one that it does not, NaN if that counts neither way."""


class Example(NamedTuple):
    window: Window
    words: Tensor
    """(L, C)"""


def draw_window(
    tracks: TrackTable, agreement: Agreement, targets: np.ndarray, random: np.random.Generator, summaries: bool
) -> Window:
    """One of a file's windows, or the one in which a live stream judges some keyframe.

    The live answer is still that of the whole clip, so that the module learns who is about to leave.
    """
    live = random.random() < _LIVE_SHARE
    if live:
        end = random.choice(np.unique(tracks.keyframe)) + 1
        tracks = tracks.during(int(np.searchsorted(tracks.times, tracks.times[end - 1] - _LIVE_SECONDS)), end)
    seen = tracks.counts > 0
    tokens = Tokens(Motion(tracks.only(seen)), agreement.only(seen), live, summaries)
    if live:
        rows = tokens.at(_live_steps(tracks.times))
        rows = np.vstack([np.full((STEPS - len(rows), rows.shape[1]), -1), rows])
    else:
        windows = tokens.windows()
        rows = windows[random.integers(len(windows))]
    present = torch.from_numpy(rows.T >= 0)
    return Window(
        torch.from_numpy(tokens.of(rows)).transpose(0, 1).half().contiguous(),
        present,
        present & (torch.arange(STEPS) == STEPS - 1) if live else present,
        torch.from_numpy(targets[seen][tokens.tracks_of(rows)]).float(),
    )


def _live_steps(times: np.ndarray) -> np.ndarray:
    """The keyframes that the selector would have in its memory, and the newest."""
    steps: list[int] = []
    for keyframe, time in enumerate(times):
        if not steps or time - times[steps[-1]] >= LIVE_STEP_SECONDS or keyframe == len(times) - 1:
            steps.append(keyframe)
    return np.array(steps[-STEPS:])
