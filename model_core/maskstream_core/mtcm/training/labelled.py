"""Real questions with their answers, as training examples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from maskstream_core.engine.selection.questions import Question
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.mtcm.tokens import Agreement
from maskstream_core.mtcm.training.windows import Example, draw_window
from maskstream_core.table import TrackTable


class Labelled(NamedTuple):
    tracks: TrackTable
    agreement: Agreement
    targets: np.ndarray
    words: Tensor

    @classmethod
    def of(cls, question: Question, targets: np.ndarray, selector: MtcmSelector) -> "Labelled":
        """What grounding has failed cannot be chosen, so it is never a target."""
        agreement, words = selector.matcher.agreement(*question), selector.words(question.subject).half()
        return cls(question.tracks, agreement, np.where(np.isfinite(question.odds), targets, 0), words)


def draw_labelled(labelled: Sequence[Labelled], summaries: bool, random: np.random.Generator) -> Example:
    tracks, agreement, targets, words = labelled[int(random.integers(len(labelled)))]
    return Example(draw_window(tracks, agreement, targets, random, summaries), words)
