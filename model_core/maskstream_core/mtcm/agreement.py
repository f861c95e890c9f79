"""Measuring how each track fits a subject's words."""

import numpy as np

from maskstream_core.grounding.vocabulary import Vocabulary, caption
from maskstream_core.interfaces import Appearance
from maskstream_core.language.subject import Subject
from maskstream_core.mtcm.tokens import UNRELATED, Agreement
from maskstream_core.table import TrackTable


class Matcher:
    def __init__(self, vocabulary: Vocabulary, appearance: Appearance) -> None:
        self._vocabulary, self._appearance = vocabulary, appearance

    def agreement(self, tracks: TrackTable, subject: Subject, odds: np.ndarray) -> Agreement:
        """Grounding has settled which tracks are of the subject's kind, so each of those counts as of its class."""
        with_lacked = f"{subject.noun} with {subject.lacked}" if subject.lacked else subject.noun
        captions = [
            caption(words) for words in (subject.noun, subject.phrase, with_lacked, subject.landmark or subject.noun)
        ]
        meanings = self._appearance.embed_texts([*captions, f"a photo of {subject.affirmed}"])
        noun, phrase, having, landmark, sentence = self._vocabulary.fits(meanings, tracks.embeddings)
        is_landmark = np.isin(tracks.labels, list(subject.landmark_classes))
        return Agreement(
            subject=noun,
            phrase=phrase,
            sentence=sentence,
            landmark=landmark.clip(0) * bool(subject.landmark),
            lacked=having - noun,
            looked=np.count_nonzero(tracks.embeddings, axis=1) > 0,
            subject_class=np.where(np.isfinite(odds), 1, UNRELATED),
            landmark_class=np.where(is_landmark, 1, UNRELATED) * bool(subject.landmark),
            unnamed=np.zeros(len(odds), bool),
            known=1.0,
            anything=float(subject.anything),
        )
