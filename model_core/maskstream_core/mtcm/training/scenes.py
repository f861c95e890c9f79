"""Simulated examples: a generated sentence, a scene made for it, and the tokens that a tracker would give."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import torch

from maskstream_core.language.reader import CUES, LACKS, Role
from maskstream_core.language.reading import word_features
from maskstream_core.mtcm.simulation.cast import Cues, cast_scene, chooses, tells_apart
from maskstream_core.mtcm.simulation.looks import Looks
from maskstream_core.mtcm.simulation.tracker import track
from maskstream_core.mtcm.simulation.truth import EVENTS
from maskstream_core.mtcm.tokens import TOKEN_WIDTH, Agreement
from maskstream_core.mtcm.training.windows import Example, Window, draw_window
from maskstream_core.table import TrackTable

_OF_LOOKS = frozenset({"narrow", "anything", "described", "lacks", "wordy"})
"""The cues that shape the appearance tokens. Sentences that agree in these can be asked of the same tokens."""
_FURTHER_QUESTIONS = 8
_NOISE = 0.11
"""Added to a scene's tokens each time that it is drawn, so that it is not learned by heart."""
_CONTACTS = ("with", "beside", "above", "below")
_DRILLED = frozenset({*EVENTS, "turns", "first", "last", "second", "fastest", "slowest"})


def cues_of(tags: np.ndarray) -> Cues:
    """What a scene must know of a sentence, from its (L, TAGS) true tags."""
    counts = tags.sum(0)
    found = dict(zip(CUES, counts[len(Role) :], strict=True))
    affirmed = tags[tags[:, LACKS] == 0].sum(0)
    found |= {"described": affirmed[Role.DETAIL], "wordy": affirmed[Role.OTHER] > 1}
    return frozenset(cue for cue, count in found.items() if count)


def is_for_the_selector(cues: Cues) -> bool:
    """The others are split before they reach it, or mean all that grounding passes."""
    return not cues & {"both", "except"} and (chooses(cues) or "several" not in cues)


def simulate(
    questions: Sequence[Cues], random: np.random.Generator, eventful: bool = False
) -> tuple[TrackTable, Agreement, np.ndarray]:
    """A scene made for the first question: its tracks, their agreement, and the (N, questions) right answers."""
    while True:
        cast = cast_scene(questions[0], random, eventful)
        tracked, world = track(cast, random, random.uniform(*(0, 0.8) if eventful else (0.2, 1.6))), cast.world
        if not len(tracked.sources):
            continue
        agreement = Looks(cast, tracked, questions[0], random).agreement()
        if np.isfinite(agreement.odds).any():
            break
    answers = [cast.targets]
    for cues in questions[1:]:
        answer = cast.answer(cues, random)
        answers.append(answer * np.nan if cast.belies(cues, answer) and random.random() < 0.85 else answer)
    tracks = TrackTable.from_dense(world.times, world.camera, world.aspect, tracked.scores, tracked.boxes)
    passed = np.isfinite(agreement.odds)
    targets, shown = (
        np.where(passed[:, None], tracked.targets(np.column_stack(answers)), 0),
        passed | agreement.is_landmark,
    )
    return tracks.only(shown), agreement.only(shown), targets[shown]


class Scenes:
    """A fixed number of seeded scenes.

    Making one costs ten times as much as learning from it. So each is kept once made, and a crowd is asked several
    questions, each in any of its wordings.
    """

    def __init__(
        self,
        sentences: Sequence[np.ndarray],
        text_width: int,
        count: int,
        seed: int,
        summaries: bool,
        eventful: bool = False,
    ) -> None:
        """Each sentence is its (L, TAGS) true tags."""
        self.text_width, self.count, self.seed = text_width, count, seed
        self.summaries, self.eventful = summaries, eventful
        sentences = [sentence for sentence in sentences if is_for_the_selector(cues_of(sentence))]
        # An eventful scene is made for one event, and has little to teach about the others.
        self.shared = _OF_LOOKS | frozenset(EVENTS if eventful else ())
        self.questions = [cues_of(sentence) for sentence in sentences]
        self.wordings: dict[Cues, list[np.ndarray]] = defaultdict(list)
        self.for_crowds: dict[Cues, list[Cues]] = defaultdict(list)
        for cues, sentence in zip(self.questions, sentences, strict=True):
            self.wordings[cues].append(sentence)
            if tells_apart(cues):
                self.for_crowds[cues & self.shared].append(cues)
        self.made: dict[int, list[tuple[Cues, Window]]] = {}

    def draw(self, random: np.random.Generator) -> Example:
        number = int(random.integers(self.count))
        if number not in self.made:
            self.made[number] = self._make(np.random.default_rng([self.seed, number]))
        cues, window = _one_of(self.made[number], random)
        tags = torch.from_numpy(_misread(_one_of(self.wordings[cues], random), random))
        return Example(with_noise(window, random), word_features(torch.zeros(len(tags), self.text_width), tags))

    def _make(self, random: np.random.Generator) -> list[tuple[Cues, Window]]:
        questions = [_one_of(self.questions, random)]
        if tells_apart(questions[0]):
            questions += [
                _one_of(self.for_crowds[questions[0] & self.shared], random) for _ in range(_FURTHER_QUESTIONS)
            ]
        tracks, agreement, targets = simulate(questions, random, self.eventful)
        window = draw_window(tracks, agreement, targets, random, self.summaries)
        # People mostly ask for what is there.
        asked = (targets == 1).any(0) | (random.random(len(questions)) < 0.12) & (targets == 0).any(0)
        asked[0] = True
        return [
            (questions[index], window._replace(targets=window.targets[:, index])) for index in np.flatnonzero(asked)
        ]


def with_noise(window: Window, random: np.random.Generator) -> Window:
    noise = torch.from_numpy(random.standard_normal((len(window.tokens), 1, TOKEN_WIDTH), np.float32))
    return window._replace(tokens=window.tokens + _NOISE * noise)


def with_drills(scenes: Scenes, count: int) -> Callable[[np.random.Generator], Example]:
    """Draws a fifth of its examples from `count` eventful scenes, asked about events, their order and other rankings.

    Ordinary scenes seldom have two objects that stop, and so teach next to nothing of which stopped first.
    """
    sentences = []
    for cues, wordings in scenes.wordings.items():
        if tells_apart(cues) and cues & _DRILLED:
            sentences += wordings * (4 if cues & {"first", "last"} and cues & set(EVENTS) else 1)
    drills = Scenes(sentences, scenes.text_width, count, scenes.seed + 1, scenes.summaries, eventful=True)
    return lambda random: (drills if random.random() < 0.2 else scenes).draw(random)


def _one_of[Item](items: Sequence[Item], random: np.random.Generator) -> Item:
    return items[int(random.integers(len(items)))]


def _misread(tags: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The reader's tags for strange wordings: at times unsure of a cue, at times hearing one too many."""
    tags = tags.copy()
    doubt, belief, excess, place = random.random(4)
    if doubt < 0.15:
        tags[:, len(Role) :] *= np.where(random.random(len(CUES)) < 0.6, belief**0.5, 1)
    if excess < 0.25:
        word, cue = int(place * len(tags)), len(Role) + int(random.integers(len(CUES)))
        if excess < 0.1 and tags[:, Role.LANDMARK].any():
            cue = len(Role) + CUES.index(_one_of(_CONTACTS, random))
        tags[word, cue] = max(tags[word, cue], random.random() ** 1.5)
    return tags
