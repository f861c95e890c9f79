"""Questions about a photo whose answers are known, put to the real models."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskstream_core.engine.grounding.looks import look_at
from maskstream_core.engine.grounding.settings import IN_ITS_WHOLE, WHOLE_MARGIN
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.tracking.crops import crop
from maskstream_core.engine.tracking.track import detector_size
from maskstream_core.geometry import areas, grown, intersections, overlaps, shares_in
from maskstream_core.grounding.evidence import Evidence
from maskstream_core.grounding.proposals import propose
from maskstream_core.grounding.training.photos import Photo
from maskstream_core.grounding.vocabulary import Vocabulary, caption
from maskstream_core.interfaces import Appearance, RegionModel, Regions, Segmenter
from maskstream_core.language import nouns
from maskstream_core.language.subject import Subject
from maskstream_core.minqvis.gate import gate
from maskstream_core.minqvis.scorers import shipped_scorers
from maskstream_core.minqvis.settings import TrackerSettings

_MATCH_IOU = 0.4
_NOTICED = 0.03
"""Nobody asks for a class whose largest member has a side of less than this share of the picture's."""
_PRESENT, _ABSENT = 4, 3
"""The questions about each view, at most."""
_ABSENT_WEIGHT = 0.3
"""So that about one question in five is about something that is not there."""
_PLAUSIBLE = 12
"""An absent class is one of this many that the region model thinks likeliest. Nobody asks for a whale in a kitchen."""
_LOOKS = 4
_PLURAL = {True: 0.8, False: 0.2}
"""How often a sentence speaks of several, by whether there are."""
_CLASS_WEIGHT = 0.3
"""Most searches are for what has no class."""
_THINGS = tomllib.loads(Path(__file__).with_name("things.toml").read_text("utf-8"))


class Case(NamedTuple):
    scorer: str
    row: np.ndarray
    truth: bool
    weight: float = 1.0


@dataclass(frozen=True)
class Examiner:
    segmenter: Segmenter
    regions: RegionModel
    appearance: Appearance
    vocabulary: Vocabulary
    evidence: Evidence

    def tracks(self, photo: Photo) -> Iterator[Case]:
        """Whether what would start a track is of the class that it is given."""
        queries = self.segmenter.queries(photo.image, detector_size(photo.image.shape, PROFILES["balanced"]))
        found = gate(queries, TrackerSettings(), shipped_scorers().gate)
        for row in np.flatnonzero(found.odds > 0)[: 2 * _LOOKS]:
            label, box = self.segmenter.labels[found.classes[row].argmax()], found.boxes[row]
            if not np.isnan(truth := _truths(photo, {label}, box[None])[0]):
                score = self.evidence.of_score(found.scores[[row]])[0]
                fit = self.evidence.of_name(label, [look_at(self.appearance, crop(photo.image, box))])[0]
                yield from (Case("track", score, truth), Case("track with look", np.r_[score, fit], truth))

    def classes(self, photo: Photo, random: np.random.Generator) -> Iterator[Case]:
        """A search for a few classes that are there, and a few that might be."""
        regions = self.regions.regions(photo.image)
        absent = sorted(nouns.CLASS_NAMES.keys() - set(photo.labels))
        logits = [(regions.embeddings @ self.regions.query(caption(own))).max() for own in absent]
        plausible = np.array(absent)[np.argsort(logits)[-_PLAUSIBLE:]]
        for label in [*random.permutation(_noticed(photo))[:_PRESENT], *random.permutation(plausible)[:_ABSENT]]:
            names = [name for name in nouns.CLASS_NAMES.get(label, [label]) if name not in nouns.NARROW] or [label]
            noun = str(random.choice(names))
            yield from self._search(photo, regions, noun, nouns.classes_called(noun) | {label}, _CLASS_WEIGHT)

    def things(self, photo: Photo, random: np.random.Generator, zooms: int) -> Iterator[Case]:
        """A search for each noun that `things.toml` has for the photo. Rare nouns score far lower than classes do."""
        named = _THINGS.get(str(photo.id), {})
        labels = np.array([noun for noun, boxes in named.items() for _ in boxes], str)
        boxes = np.reshape([box for boxes in named.values() for box in boxes], (-1, 4)) / 1000
        added = np.zeros(len(labels), int), labels, boxes, np.ones(len(labels), bool)
        columns = zip((photo.ids, photo.labels, photo.boxes, photo.counted), added, strict=True)
        ids, labels, boxes, counted = map(np.concatenate, columns)
        whole = Photo(photo.id, photo.image, ids, labels, boxes, counted)
        for view in [whole, *(whole.zoomed(random) for _ in range(zooms))] if len(labels) else ():
            regions, noticed = self.regions.regions(view.image), _noticed(view)
            for noun in (noun for noun, boxes in named.items() if noun in noticed or not boxes):
                yield from self._search(view, regions, noun, {noun}, 1)

    def _search(self, photo: Photo, regions: Regions, noun: str, labels: set[str], weight: float) -> Iterator[Case]:
        proposals = propose(self.regions, self.vocabulary, regions, Subject(noun, noun, phrase=noun))
        truths = _truths(photo, labels, proposals.boxes)
        weight *= max(np.nansum(truths), 1) ** -0.5 if labels & set(photo.labels) else _ABSENT_WEIGHT
        looks = [look_at(self.appearance, crop(photo.image, box)) for box in proposals.boxes[:_LOOKS]]
        owners = photo.boxes[np.isin(photo.labels, list(nouns.classes_having(nouns.head(noun))))]
        is_owned = shares_in(proposals.boxes, grown(owners, WHOLE_MARGIN)).max(1, initial=0) > IN_ITS_WHOLE
        plural = _PLURAL[bool(np.isin(photo.labels, list(labels)).sum() > 1)]
        fits = self.evidence.of_name(noun, looks)
        for several, share in ((True, plural), (False, 1 - plural)):
            rows = self.evidence.of_proposals(proposals, proposals.logits[0], is_owned, several)
            for place in np.flatnonzero(~np.isnan(truths)):
                yield Case("proposal", rows[place], truths[place], share * weight)
                if place < len(fits):
                    yield Case("proposal with look", np.r_[rows[place], fits[place]], truths[place], share * weight)


def _noticed(photo: Photo) -> list[str]:
    return sorted(set(photo.labels[photo.counted & (areas(photo.boxes) > _NOTICED**2)].tolist()))


def _truths(photo: Photo, classes: set[str], boxes: np.ndarray) -> np.ndarray:
    """1 for the first box on each object of those classes, NaN on one that is not counted, and otherwise 0."""
    meant = np.isin(photo.labels, list(classes))
    ignored = intersections(boxes, photo.boxes[meant & ~photo.counted]) > areas(boxes)[:, None] / 2
    truths, overlap = np.where(ignored.any(1), np.nan, 0), overlaps(boxes, photo.boxes[meant & photo.counted])
    for row, own in enumerate(overlap):
        if own.max(initial=0) > _MATCH_IOU:
            truths[row], overlap[:, own.argmax()] = 1, 0
    return truths
