"""The reader, the region model and the scorers, as the engine's grounder."""

from collections.abc import Sequence

import numpy as np

from maskstream_core.grounding.evidence import Evidence
from maskstream_core.grounding.proposals import propose
from maskstream_core.grounding.scorers import Scorer
from maskstream_core.grounding.vocabulary import Vocabulary, caption
from maskstream_core.interfaces import Appearance, Look, Proposals, RegionModel
from maskstream_core.language.parsing import Parser
from maskstream_core.language.subject import Subject

SCORER_OF = {"name": "name", "sex": "sex", "age": "age", "colour": "colour", "item": "item", "quality": "item"}
"""For each kind of detail."""
_RANKING = frozenset({"left", "right", "top", "bottom", "centre", "near", "far", "second", "first", "last"})
"""One who says "the left sign" has seen more than one."""


class LearnedGrounder:
    def __init__(
        self,
        parser: Parser,
        regions: RegionModel,
        appearance: Appearance,
        vocabulary: Vocabulary,
        scorers: dict[str, Scorer],
    ) -> None:
        self._regions, self._vocabulary, self._scorers = regions, vocabulary, scorers
        self._parser, self._evidence = parser, Evidence(appearance, regions, vocabulary)

    def read(self, sentence: str) -> tuple[Subject, ...]:
        return self._parser.parse(sentence)

    def propose(self, image: np.ndarray, subjects: Sequence[Subject]) -> list[Proposals]:
        regions = self._regions.regions(image)
        return [propose(self._regions, self._vocabulary, regions, subject) for subject in subjects]

    def locate(self, image: np.ndarray, kinds: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
        regions = self._regions.regions(image)
        queries = np.array([np.mean([self._regions.query(caption(name)) for name in own], 0) for own in kinds])
        return regions.boxes, regions.embeddings @ queries.T

    def recognise(
        self, subject: Subject, proposals: Proposals, best: float, is_owned: np.ndarray, looks: Sequence[Look | None]
    ) -> np.ndarray:
        rows = self._evidence.of_proposals(proposals, best, is_owned, subject.several or bool(subject.cues & _RANKING))
        return self._judged("proposal", rows, [subject.noun] * len(looks), looks)

    def confirm(self, labels: Sequence[str], scores: np.ndarray, looks: Sequence[Look | None]) -> np.ndarray:
        return self._judged("track", self._evidence.of_score(scores), labels, looks)

    def check(self, subject: Subject, looks: Sequence[Look | None]) -> np.ndarray:
        result, seen = np.zeros((len(looks), len(subject.details))), [look for look in looks if look]
        for column, detail in enumerate(subject.details if seen else ()):
            scorer = self._scorers[SCORER_OF[detail.kind]]
            each = [scorer.odds(self._evidence.of_detail(subject, detail, value, seen)) for value in detail.values]
            result[[look is not None for look in looks], column] = np.mean(each, 0) * (-1 if detail.lacked else 1)
        return result

    def _judged(self, kind: str, rows: np.ndarray, names: Sequence[str], looks: Sequence[Look | None]) -> np.ndarray:
        """By the rows alone, or by how well each look fits its name too."""
        odds = self._scorers[kind].odds(rows)
        for place, (name, look) in enumerate(zip(names, looks, strict=True)):
            if look:
                row = np.r_[rows[place], self._evidence.of_name(name, [look])[0]]
                odds[place] = self._scorers[f"{kind} with look"].odds(row)
        return odds
