"""What grounding and SigLIP would make of each track, drawn without any picture.

The levels and spreads are set from real tracks, in the units of `Agreement`. A clear crop has about 5 with its exact
name, 2 to 4 with a loose or general one such as "man", 1.2 with a related one and -0.4 with any other.
"""

import numpy as np

from maskstream_core.engine.grounding.weighing import weigh
from maskstream_core.geometry import areas
from maskstream_core.mtcm.simulation.cast import Cast, chooses, tells_apart
from maskstream_core.mtcm.simulation.tracker import CLUTTER, Tracked
from maskstream_core.mtcm.simulation.truth import Cues
from maskstream_core.mtcm.tokens import Agreement


class Looks:
    """Arrays with one value for each track."""

    def __init__(self, cast: Cast, tracked: Tracked, cues: Cues, random: np.random.Generator) -> None:
        self.cast, self.tracked, self.cues, self.random = cast, tracked, cues, random
        self.count, self.real = len(tracked.sources), tracked.sources != CLUTTER
        self.same_class, self.landmark = self._of_object(cast.same_class), self._of_object(cast.landmark)
        self.sizes = np.sqrt(areas(tracked.boxes))
        poor = tracked.partial | self._chance(0.08)
        self.clarity = (self.sizes.max(0) / 0.28).clip(0.2, 1) * np.where(poor, random.uniform(0, 0.8, self.count), 1)

    def agreement(self) -> Agreement:
        random, tracked, has_landmark = self.random, self.tracked, bool(self.cast.landmark.any())
        subject = self._subject()
        phrase = self._phrase(subject) if "described" in self.cues else subject
        sentence = phrase + self._rest() * (1 if "wordy" in self.cues else random.choice([0, 0.4]))
        fits = self._mingled(np.stack([subject, phrase, sentence, self._landmark()]))
        fits = np.minimum(fits, 5 + 0.5 * (fits - 5))
        fits[3] = fits[3].clip(0) * has_landmark

        of_kind = np.where(self.same_class, ~self._chance(0.02), self._chance(np.where(self.real, 0.04, 0.2)))
        prominence = (self.sizes * tracked.scores).sum(0) * random.lognormal(0, 0.2, self.count) * of_kind
        looked = of_kind & ((-prominence).argsort().argsort() < random.choice([7, 9, 9, 9, 15, 40]))
        subject, phrase, sentence, landmark = fits * looked
        lacked = self._lacked() * looked * ("lacks" in self.cues)
        is_landmark = (self.landmark | self.same_class & (self.landmark & self.same_class).any()) & ~self._chance(0.1)
        frames = np.sort(random.integers(len(tracked.scores), size=(self.count, 2)))
        gains = np.outer(random.normal(0, 0.4, self.count) * looked, [1, -1])
        return Agreement(
            *(subject, phrase, sentence, landmark, lacked, looked),
            *(is_landmark & (random.random() < 0.75), self._odds(of_kind, looked), frames, gains),
            *(has_landmark, "anything" in self.cues),
        )

    def _odds(self, of_kind: np.ndarray, looked: np.ndarray) -> np.ndarray:
        """Calibrated evidence of a strength d has a mean of d * d / 2, for or against, and a spread of d."""
        cast, random = self.cast, self.random
        stated = {"narrow": cast.same_noun, "described": cast.same_details, "lacks": ~cast.has_lacked}
        holds = np.reshape([self._of_object(own) for cue, own in stated.items() if cue in self.cues], (-1, self.count))
        strength = random.uniform(0.4, 2.6, (len(holds), 1)) * np.sqrt(self.clarity)
        evidence = (strength**2 * (holds - 0.5) + strength * random.normal(0, 1, holds.shape)).T
        sure = np.where(self.same_class & ~self.tracked.partial, 2 + 2 * self.clarity, 0.6)
        kinds, odds = np.abs(random.normal(sure, 0.9)), np.full(self.count, -np.inf)
        if (kept := looked if len(holds) else of_kind).any():
            is_firm, several = random.random(len(holds)) < 0.75, "several" in self.cues
            odds[kept] = weigh(
                kinds[kept],
                np.zeros(kept.sum(), bool),
                evidence[kept],
                is_firm,
                several=several,
                has_cues=chooses(self.cues),
            ).odds
        return odds

    def _subject(self) -> np.ndarray:
        random, blur = self.random, 1 - self.clarity
        if "anything" in self.cues:
            return random.normal(1.3, 0.7) + self._scatter(0.7)
        if random.random() < 0.5:
            fitting = random.normal(4.7, 1) - 0.8 * blur + self._scatter(0.6)
        else:
            # A passer-by is more plainly "a man" than is the one in the foreground, who is "a surfer" first.
            fitting = random.normal(2.1, 0.7) + random.uniform(0, 1.5) * blur + self._scatter(random.uniform(0.3, 1.1))
        fitting -= self._chance(0.05) * random.uniform(0.5, 2, self.count)
        other = random.normal(0, 0.4) + 1.2 + self._scatter(0.8)
        unlike = fitting - random.uniform(0, 2.4) * self.clarity
        return np.select([self._of_object(self.cast.same_noun), self.same_class], [fitting, unlike], other)

    def _phrase(self, subject: np.ndarray) -> np.ndarray:
        """Details weaken the noun's say. Now and then a thing of another kind has them, as a red car for a red bus."""
        random, fits = self.random, self._of_object(self.cast.same_details)
        telling = random.uniform(0, 2.2) * np.sqrt(self.clarity) * (fits - 0.5)
        chance = self._chance(0.12) * random.uniform(0, 2, self.count) - 0.4
        return 0.85 * subject + random.normal(0, 0.6) + np.where(self.same_class, telling, chance) + self._scatter(0.6)

    def _lacked(self) -> np.ndarray:
        random, has = self.random, self._of_object(self.cast.has_lacked)
        telling = random.uniform(0.5, 2.5) * np.sqrt(self.clarity) * (has - 0.5)
        other = -0.5 + self.landmark * random.uniform(0, 3) + self._scatter(0.9)
        return random.normal(-0.15, 0.45) + np.where(self.same_class, telling + self._scatter(0.45), other)

    def _rest(self) -> np.ndarray:
        """Actions and places tell SigLIP much; directions and order, next to nothing. Any crop may show the place."""
        random, meant = self.random, self._of_object(self.cast.targets == 1)
        telling = random.uniform(0, 0.4 if tells_apart(self.cues) else 2.6) * self.clarity * self.same_class
        mentioned = self.landmark * random.uniform(0, 4) * np.where(self.same_class, 0.7, 1) * ("not" not in self.cues)
        place = self._chance(random.choice([0, 0.3])) * random.uniform(0, 3, self.count) * (1 - 0.5 * self.same_class)
        noise = self._scatter(0.45 if tells_apart(self.cues) else 0.7)
        return random.normal(0.1, 0.7) + telling * (meant - 0.3) + mentioned + place + noise

    def _landmark(self) -> np.ndarray:
        level = self.random.normal(3.6, 1.1)
        akin = self.same_class & (self.landmark & self.same_class).any()
        other = np.where(akin, level - self.random.uniform(0, 2), 0)
        return np.where(self.landmark | (~self.same_class & self._chance(0.1)), level, other) + self._scatter(0.7)

    def _mingled(self, fits: np.ndarray) -> np.ndarray:
        """A crop is a box, so it also looks like whatever else lies in it: a rider like the horse."""
        boxes, own = self.tracked.boxes[self.sizes.argmax(0)], np.arange(self.count)
        crops = boxes[own, own][:, None]
        common = areas(
            np.dstack([np.maximum(crops[..., :2], boxes[..., :2]), np.minimum(crops[..., 2:], boxes[..., 2:])])
        )
        share = (common / areas(crops)) ** 0.4 * (common / (areas(boxes) + 1e-9)) ** 0.2
        share = (share * self.random.uniform(0.6, 1.4, (self.count, 1))).clip(max=1.2)
        return fits + (share * (fits[:, None] - fits[:, :, None])).max(2)

    def _of_object(self, values: np.ndarray) -> np.ndarray:
        return values[self.tracked.sources] * self.real

    def _scatter(self, spread: float) -> np.ndarray:
        """Partly an object's own, and so shared by the pieces of its track."""
        shared = self._of_object(self.random.normal(0, 0.7 * spread, len(self.cast.targets)))
        return shared + self.random.normal(0, spread, self.count) * (1 - 0.3 * self.real)

    def _chance(self, probability: float | np.ndarray) -> np.ndarray:
        return self.random.random(self.count) < probability
