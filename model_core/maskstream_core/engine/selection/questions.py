"""What the selector would be asked in a file, kept for training it."""

from typing import NamedTuple

import numpy as np

from maskstream_core.engine.selection.answer import answers
from maskstream_core.engine.selection.hindsight import Chapter, Logged
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.linking import Linked
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable


class Question(NamedTuple):
    """The arguments of `Selector.choose`."""

    tracks: TrackTable
    subject: Subject
    odds: np.ndarray


def questions(context: Context, journal: Journal, chapter: Chapter, linked: Linked) -> Resumable[list[list[Question]]]:
    """For each sentence. One that grounding settles alone has none."""
    logged = Logged(context, journal, chapter, linked)
    asked: dict[Subject, Question] = {}

    def choose(tracks: TrackTable, subject: Subject, odds: np.ndarray) -> Resumable[np.ndarray]:
        asked[subject] = Question(tracks, subject, odds)
        return logged.choose(tracks, subject, odds)

    subjects = context.subjects.values()
    yield from answers(context, logged, choose, [subject for own in subjects for subject in own])
    return [[asked[subject] for subject in own if subject in asked] for own in subjects]
