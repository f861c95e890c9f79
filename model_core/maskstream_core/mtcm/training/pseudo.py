"""Generated sentences about real pixels, put through the real detector, grounding and SigLIP.

The pixels are pseudo-clips, whose objects are labelled, and stretches of unlabelled videos, whose own tracks are taken
for the truth. The same rules as in the simulator say which objects a sentence means.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeInt

from maskstream_core.datasets.instances import read_coco
from maskstream_core.engine import Engine
from maskstream_core.engine.selection.questions import Question
from maskstream_core.geometry import areas, centres, paired_overlaps
from maskstream_core.grounding.training.described import DESCRIPTIONS, Description
from maskstream_core.mask_batch import bounds_of
from maskstream_core.mtcm.motion import Motion
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.mtcm.simulation.cast import narrowed
from maskstream_core.mtcm.simulation.sentences import Writer
from maskstream_core.mtcm.simulation.truth import EVENTS, MOVEMENTS, Facts
from maskstream_core.mtcm.simulation.world import World
from maskstream_core.mtcm.training.labelled import Labelled
from maskstream_core.mtcm.training.tables import DIFFERENT, SAME
from maskstream_core.table import TrackTable
from maskstream_core.training.clips import PseudoClips, Stills
from maskstream_core.training.plan import Decoder, Section
from maskstream_core.types import Frame, Request

_SIZE = 416, 576
_STEP = 0.3
"""Seconds between a pseudo-clip's frames, so that each is a keyframe."""
_LENGTH = 8
_STRETCH = 4.0
"""Seconds of an unlabelled video that are judged together."""
_SENTENCES = 10
_NOTICED = 0.004
"""The share of the frame that some object of a class must cover for it to be asked about."""
_UNANSWERED = 0.15
"""The share that is kept of the sentences that mean nothing in their clip."""


class RealEvidence(Section):
    stills: Stills
    pictures: NonNegativeInt
    """How many pseudo-clips of one frame are made."""
    clips: NonNegativeInt
    """And how many in which the camera and pasted objects move."""
    unlabelled: dict[Path, str]
    """Videos, each with the class that it shows."""


class Asked(NamedTuple):
    sentence: str
    fits: np.ndarray
    """For each labelled object: 1 if it is of the kind and has the detail, 0 if not, and a half if that is unknown."""


@dataclass(frozen=True)
class Examiner:
    engine: Engine
    selector: MtcmSelector
    seed: int

    def labelled(self, source: RealEvidence, data: Path, decode: Decoder) -> Iterator[list[Labelled]]:
        """Each clip's."""
        file, labels = read_coco(data / source.stills.annotations), self.engine.models.segmenter.labels
        still = PseudoClips(file, source.stills.model_copy(update={"pasted": 0}), data, labels)
        moving = PseudoClips(file, source.stills, data, labels)
        for number in range(source.pictures + source.clips):
            random, is_still = np.random.default_rng([self.seed, number]), number < source.pictures
            clip = still.draw(random, 1, _SIZE) if is_still else moving.draw(random, _LENGTH, _SIZE)
            boxes, classes = bounds_of(clip.masks > 0), np.array(labels)[clip.classes]
            described = [DESCRIPTIONS.get(id) for id in (*clip.ids, *[0] * (len(classes) - len(clip.ids)))]
            asked = _ask(Writer(int(random.integers(2**32))), classes, boxes, described, random)
            frames = [Frame(index, index * _STEP, image, _SIZE) for index, image in enumerate(clip.images)]
            yield list(self._answered(frames, asked, boxes, random))
        for number, (path, label) in enumerate(source.unlabelled.items()):
            random, writer = np.random.default_rng([self.seed, number, 1]), Writer(self.seed + number)
            for frames in _stretches(decode(data / path)(0)):
                asked = [Asked(writer.about(label, "{}", lone=False), np.ones(0)) for _ in range(_SENTENCES)]
                yield list(self._answered(frames, asked, None, random))

    def _answered(
        self, frames: Sequence[Frame], asked: Sequence[Asked], boxes: np.ndarray | None, random: np.random.Generator
    ) -> Iterator[Labelled]:
        """`boxes` are the (T, N, 4) true ones, if there are any."""
        if not asked:
            return
        sentences = dict(enumerate(own.sentence for own in asked))
        # Naming every class rules out a search, which would take most of the time.
        request = Request(expressions=sentences, labels=frozenset(self.engine.models.segmenter.labels))
        for own, questions in zip(
            asked, self.engine.questions(lambda start: iter(frames[start:]), request), strict=True
        ):
            for question in questions:
                tracks = question.tracks
                true = tracks.dense()[1] if boxes is None else boxes[tracks.frames]
                targets = _targets(question, true, np.isfinite(question.odds) if boxes is None else own.fits, random)
                if (targets == 1).any() or (np.isfinite(targets).all() and random.random() < _UNANSWERED):
                    yield Labelled.of(question, targets, self.selector)


def _stretches(frames: Iterator[Frame]) -> Iterator[list[Frame]]:
    """Every other one, each counted from 0."""
    stretch: list[Frame] = []
    for frame in frames:
        if stretch and frame.time - stretch[0].time >= 2 * _STRETCH:
            kept = (own for own in stretch if own.time - stretch[0].time < _STRETCH)
            yield [replace(own, index=index) for index, own in enumerate(kept)]
            stretch = []
        stretch.append(frame)


def _ask(
    writer: Writer,
    classes: np.ndarray,
    boxes: np.ndarray,
    described: Sequence[Description | None],
    random: np.random.Generator,
) -> list[Asked]:
    """Mostly about classes with several members, and half of the time with a true detail of one."""
    noticed, asked = np.flatnonzero(areas(boxes).max(0) > _NOTICED), []
    rivalled = [own for own in noticed if (classes[noticed] == classes[own]).sum() > 1]
    for _ in range(_SENTENCES if rivalled else 2 * bool(len(noticed))):
        chosen = int(random.choice(rivalled or noticed))
        fits, detail, own = 1.0 * (classes == classes[chosen]), "{}", described[chosen]
        coloured = [(item, colours) for item, colours in own.items.items() if colours] if own else []
        if coloured and random.random() < 0.5:
            item, (colour, *_) = coloured[random.integers(len(coloured))]
            article = "" if item.endswith("s") else "a "
            detail = f"{{}} in {article}{colour} {item}" if item else f"{colour} {{}}"
            fits *= [0.5 if each is None else _has(each, item, colour) for each in described]
        asked.append(Asked(writer.about(str(classes[chosen]), detail, lone=len(boxes) == 1), fits))
    return asked


def _has(description: Description, item: str, colour: str) -> float:
    """Someone with that colour on another garment may be meant too."""
    anywhere = any(colour in colours for colours in description.items.values())
    return 1.0 if colour in description.items.get(item, ()) else 0.5 * anywhere


def _targets(question: Question, boxes: np.ndarray, fits: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each track, from the (T, N, 4) boxes of the objects on its keyframes."""
    tracks, subject = question.tracks, question.subject
    visible = areas(boxes) > 0
    kept = visible.any(0) & (fits > 0)
    if not kept.any():
        return np.full(len(tracks.ids), np.nan)
    boxes, visible, fits = boxes[:, kept], visible[:, kept], fits[kept]
    truth = TrackTable.from_dense(tracks.times, tracks.camera, tracks.aspect, 1.0 * visible, boxes)
    velocity = np.zeros((*visible.shape, 3))
    velocity[truth.keyframe, truth.track] = Motion(truth).velocity
    extent = boxes[..., 2:] - boxes[..., :2]
    world = World(
        tracks.times - tracks.times[0], tracks.aspect, tracks.camera, centres(boxes), extent, velocity, visible
    )
    facts, cues = Facts(world, random), subject.cues | ({"several"} if subject.several else set())
    degrees = facts.degrees(cues & {*MOVEMENTS, *EVENTS}, "not" in cues, np.arange(len(fits)))
    meant = narrowed(facts, cues, np.minimum(degrees, 1) * fits, random)

    scores, own = tracks.dense()
    overlap = paired_overlaps(own[:, :, None], boxes[:, None]).sum(0) / (scores > 0).sum(0)[:, None]
    return np.select([overlap.max(1) > SAME, overlap.max(1) < DIFFERENT], [meant[overlap.argmax(1)], 0], np.nan)
