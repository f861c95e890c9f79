"""The measurements that the scorers judge. Each function gives a row for each look."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax, logit

from maskstream_core.grounding.vocabulary import Vocabulary, caption, meanings_of
from maskstream_core.interfaces import Appearance, Look, Proposals, RegionModel
from maskstream_core.language import nouns
from maskstream_core.language.subject import ZONES, Detail, Subject

_SCALE = 100
"""Makes SigLIP's cosines about as large as its logits."""
_CLEAR = 224
"""A crop with this many pixels on its longer side has all the detail that SigLIP can use."""
_STANDING_FOR = {"sex": 2, "age": 3}
"""How many of a group's first names stand for it."""
_NEUTRAL = np.isin(list(nouns.COLOURS), ["black", "white", "grey", "brown"])


class Evidence:
    def __init__(self, appearance: Appearance, regions: RegionModel, vocabulary: Vocabulary) -> None:
        self._appearance, self._regions, self._vocabulary = appearance, regions, vocabulary

    def of_proposals(self, proposals: Proposals, best: float, is_owned: np.ndarray, several: bool) -> np.ndarray:
        logits = proposals.logits
        return np.column_stack([logits, logits - best, proposals.features, is_owned, np.full(len(logits), several)])

    def of_name(self, name: str, looks: Sequence[Look], rivals: Sequence[str] | None = None) -> np.ndarray:
        """How well the name fits, how much better than any rival or other name, and how clear the crop is."""
        vocabulary = self._vocabulary
        is_rival = vocabulary.unlike(self._regions.query(caption(name)))
        is_rival &= True if rivals is None else vocabulary.among(rivals)
        fits = vocabulary.fits(np.vstack([self._meaning(name), vocabulary.meanings[is_rival]]), _embeddings(looks))
        return np.column_stack([fits[0], (fits[0] - fits[1:].max(0, initial=0)).clip(max=1), _clarity(looks)])

    def of_score(self, scores: np.ndarray) -> np.ndarray:
        return logit(scores.clip(0.01, 0.999))[:, None]

    def of_detail(self, subject: Subject, detail: Detail, value: str, looks: Sequence[Look]) -> np.ndarray:
        """For one of the detail's values, and as if it were not lacked."""
        match detail.kind:
            case "name":
                rivals = [name for label in subject.classes for name in nouns.CLASS_NAMES.get(label, ())]
                fit, lead, clarity = self.of_name(value, looks, [name for name in rivals if name in nouns.NARROW]).T
                measures = [fit, lead]
            case "sex" | "age":
                measures = self._contrast(detail.kind, value, looks)
            case "colour":
                measures = self._colour(detail, value, looks)
            case "item" | "quality":
                bearer = "person" if subject.classes == {"person"} else subject.noun
                gain = _SCALE * (self._meaning(value) - self._meaning(bearer))
                measures = [_embeddings(looks) @ gain, _embeddings(looks, detail) @ gain]
        # What a small crop seems to show counts for less.
        clarity = _clarity(looks)
        return np.column_stack([*measures, *(own * clarity for own in measures), clarity])

    def _contrast(self, kind: str, group: str, looks: Sequence[Look]) -> list[np.ndarray]:
        """How much better the group fits than its opposite, and which of the two it is, since SigLIP leans to one."""
        groups = nouns.SEX if kind == "sex" else nouns.AGE
        fits = {
            own: (_embeddings(looks) @ self._vocabulary.of(names[: _STANDING_FOR[kind]]).T).mean(1)
            for own, names in groups.items()
        }
        return [
            _SCALE * (2 * fits[group] - sum(fits.values())),
            np.full(len(looks), 2.0 * list(groups).index(group) - 1),
        ]

    def _colour(self, detail: Detail, word: str, looks: Sequence[Look]) -> list[np.ndarray]:
        zone, meant = ZONES.index(detail.zone), np.isin(list(nouns.COLOURS), nouns.basic_colours(word))
        by_model = _SCALE * _embeddings(looks, detail) @ self._vocabulary.colours[zone].T
        shares = np.array([look.colours[zone] for look in looks])
        by_pixels = np.log(shares + (0.004 if detail.zone == "anywhere" else 0.02))
        either = [log_softmax(own, 1)[:, meant].max(1) for own in (by_model, by_pixels, by_model + by_pixels)]
        # Shade and light make every crop partly black, grey and white, so those say less.
        is_neutral = np.full(len(looks), float(_NEUTRAL[meant].all()))
        return [
            *either,
            is_neutral,
            is_neutral * either[1],
            np.full(len(looks), float(detail.zone == "whole")) * either[2],
        ]

    def _meaning(self, phrase: str) -> np.ndarray:
        listed = self._vocabulary.of([phrase])
        return listed[0] if len(listed) else meanings_of(self._appearance, [phrase])[0]


def _embeddings(looks: Sequence[Look], detail: Detail | None = None) -> np.ndarray:
    is_on_head = detail is not None and detail.zone == "head"
    return np.array([look.head if is_on_head and look.head is not None else look.embedding for look in looks])


def _clarity(looks: Sequence[Look]) -> np.ndarray:
    return np.log(np.clip([look.side / _CLEAR for look in looks], 0.1, 1))
