"""Measuring how each track fits a subject's words."""

import numpy as np

from maskstream_core.grounding.vocabulary import Vocabulary, caption
from maskstream_core.interfaces import Appearance
from maskstream_core.language.subject import Subject
from maskstream_core.mtcm.tokens import Agreement
from maskstream_core.table import TrackTable


class Matcher:
    def __init__(self, vocabulary: Vocabulary, appearance: Appearance) -> None:
        self._vocabulary, self._appearance = vocabulary, appearance

    def agreement(self, tracks: TrackTable, subject: Subject, odds: np.ndarray) -> Agreement:
        with_lacked = f"{subject.noun} with {subject.lacked}" if subject.lacked else subject.noun
        captions = [
            caption(words) for words in (subject.noun, subject.phrase, with_lacked, subject.landmark or subject.noun)
        ]
        meanings = self._appearance.embed_texts([*captions, f"a photo of {subject.affirmed}"])
        noun, phrase, having, landmark, sentence = self._vocabulary.fits(meanings, tracks.embeddings)
        frames, gains = self._by_crop(tracks, meanings[-1])
        return Agreement(
            subject=noun,
            phrase=phrase,
            sentence=sentence,
            landmark=landmark.clip(0) * bool(subject.landmark),
            lacked=having - noun,
            looked=np.count_nonzero(tracks.embeddings, axis=1) > 0,
            is_landmark=np.isin(tracks.labels, list(subject.landmark_classes)),
            odds=odds,
            crop_frames=frames,
            crop_gains=gains,
            has_landmark=bool(subject.landmark),
            anything=subject.anything,
        )

    def _by_crop(self, tracks: TrackTable, meaning: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A track with fewer crops than another has its own repeated."""
        crops = [tracks.crops.get(id, {}) for id in tracks.ids.tolist()]
        frames, gains = np.zeros((2, len(crops), max([1, *map(len, crops)])))
        for row, own in enumerate(crops):
            if own:
                (fits,) = self._vocabulary.fits(meaning[None], np.array(list(own.values())))
                frames[row], gains[row] = (np.resize(each, frames.shape[1]) for each in (list(own), fits - fits.mean()))
        return frames, gains
