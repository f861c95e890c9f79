"""How well SigLIP and the detector's classes would agree with a sentence, drawn without any picture.

The levels and spreads are set from real tracks, in the units of `Agreement`. A clear crop has about 5 with its exact
name, 2 to 4 with a loose or general one such as "man", 1.2 with a related one and -0.4 with any other.
"""

import numpy as np

from maskstream_core.geometry import areas
from maskstream_core.mtcm.simulation.cast import Cast, tells_apart
from maskstream_core.mtcm.simulation.tracker import CLUTTER, Tracked
from maskstream_core.mtcm.simulation.truth import Cues
from maskstream_core.mtcm.tokens import Agreement


class Looks:
    """Arrays with one value for each track."""

    def __init__(self, cast: Cast, tracked: Tracked, cues: Cues, random: np.random.Generator) -> None:
        self.cast, self.tracked, self.cues, self.random = cast, tracked, cues, random
        self.count, self.real = len(tracked.sources), tracked.sources != CLUTTER
        self.same_class, self.landmark = self._of_object(cast.same_class), self._of_object(cast.landmark)
        share = random.choice([0.1, 0.5] if self.same_class.any() else [0.1, 0.5, 0.8])
        akin = self._of_object(random.random(len(cast.targets)) < share)
        self.kin = ~self.same_class & np.where(self.real, akin, self._chance(0.25))
        self.sizes = np.sqrt(areas(tracked.boxes))
        poor = tracked.partial | self._chance(0.08)
        self.clarity = (self.sizes.max(0) / 0.28).clip(0.2, 1) * np.where(poor, random.uniform(0, 0.8, self.count), 1)
        # A wooden cart is "a car" to the writer, but not to the detector, and to SigLIP only with its details.
        self.unusual = random.random() < 0.14 and "described" in cues
        # The detector has a class for goats and for scooters, and yet often takes them for something else.
        self.mistaken = cast.outside and ("narrow" in cues or random.random() < 0.3)

    def agreement(self) -> Agreement:
        random, tracked = self.random, self.tracked
        subject = self._subject()
        phrase = self._phrase(subject) if "described" in self.cues else subject
        sentence = phrase + self._rest() * (1 if "wordy" in self.cues else random.choice([0, 0.4]))
        fits = self._mingled(np.stack([subject, phrase, sentence, self._landmark()]))
        fits = np.minimum(fits, 5 + 0.5 * (fits - 5))
        fits[3] = fits[3].clip(0) * self.cast.landmark.any()

        rank = (-(self.sizes * tracked.scores).sum(0) * random.lognormal(0, 0.2, self.count)).argsort().argsort()
        looked = (rank < random.choice([5, 9, 9, 9, 15, 40])) & ~self._chance(0.01) | tracked.searched
        # What is described by its looks is seldom too faint to be looked at.
        looked |= self._of_object(self.cast.targets == 1) & (not tells_apart(self.cues)) & self._chance(0.85)
        subject, phrase, sentence, landmark = fits * looked
        lacked = self._lacked() * looked * ("lacks" in self.cues)
        subject_class, landmark_class, known = self._classes()
        named = ~tracked.searched
        return Agreement(
            *(subject, phrase, sentence, landmark, lacked, looked),
            *(subject_class * named, landmark_class * named, ~named, known, float("anything" in self.cues)),
        )

    def _subject(self) -> np.ndarray:
        random, blur = self.random, 1 - self.clarity
        if "anything" in self.cues:
            return random.normal(1.3, 0.7) + self._scatter(0.7)
        if self.unusual:
            fitting = random.normal(1.8, 0.8) + self._scatter(0.7)
        elif random.random() < (0.75 if self.cast.outside else 0.45):
            fitting = random.normal(5.1, 0.85) - 0.8 * blur + self._scatter(0.6)
        elif self.cast.outside:
            fitting = random.normal(3.9, 0.4) - 0.4 * blur + self._scatter(0.5)
        else:
            # A passer-by is more plainly "a man" than is the one in the foreground, who is "a surfer" first.
            fitting = random.normal(2.1, 0.7) + random.uniform(0, 1.5) * blur + self._scatter(random.uniform(0.3, 1.1))
        fitting -= self._chance(0.05) * random.uniform(0.5, 2, self.count)
        other = random.normal(0, 0.4) + np.where(self.kin, 1.2 + self._scatter(0.8), -0.4 + self._scatter(0.85))
        unlike = fitting - random.uniform(0, 2.4) * self.clarity
        return np.select([self._of_object(self.cast.same_noun), self.same_class], [fitting, unlike], other)

    def _phrase(self, subject: np.ndarray) -> np.ndarray:
        """Details weaken the noun's say. Now and then a thing of another kind has them, as a red car for a red bus."""
        random, fits = self.random, self._of_object(self.cast.same_details)
        telling = random.uniform(0, 3.8) * np.sqrt(self.clarity) * (fits - 0.5) + 2 * self.unusual * fits
        chance = self._chance(0.12) * random.uniform(0, 2, self.count) - 0.4
        return 0.85 * subject + random.normal(0, 0.6) + np.where(self.same_class, telling, chance) + self._scatter(0.6)

    def _lacked(self) -> np.ndarray:
        random, has = self.random, self._of_object(self.cast.has_lacked)
        telling = random.uniform(1, 3.6) * np.sqrt(self.clarity) * (has - 0.5)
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
        # The bicycle's crop may even look more like "a cyclist" than the cyclist's.
        most = 1.6 if "narrow" in self.cues else 1.2
        share = (share * self.random.uniform(0.6, most + 0.2, (self.count, 1))).clip(max=most)
        return fits + (share * (fits[:, None] - fits[:, :, None])).max(2)

    def _classes(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The subject is a listed name of a class, an unlisted one, or a thing that the detector can only mistake."""
        random, near = self.random, (self.same_class | self.kin) & self._chance(0.6)
        if (self.cast.outside and not self.mistaken) or "anything" in self.cues:
            known = random.uniform(0.44, 0.78)
            likeness = known * (np.where(near, random.normal(0.85, 0.13), 0.68) + self._scatter(0.13)).clip(0.2, 1)
        else:
            known = 1.0 if random.random() < 0.8 else random.uniform(0.6, 0.95)
            likeness = known * (np.where(near, 0.66, 0.45) + self._scatter(0.17)).clip(0.15, 0.9)
            mistaken = self._chance(0.8 if self.mistaken else 0.04)
            mistaken |= self.unusual & self._of_object(self.cast.same_details)
            posing = self._chance(
                np.where(self.real, 0.02 + 0.05 * self.kin, random.choice([0.05, 0.5 * self.same_class.any()]))
            )
            likeness = np.where(np.where(self.same_class, ~mistaken, posing), known, likeness)
        listed = 1.0 if random.random() < 0.7 else random.uniform(0.45, 0.85)
        landmarks = self.landmark | self.same_class & (self.landmark & self.same_class).any()
        second = np.where(landmarks & ~self._chance(0.1), listed, listed * (0.52 + self._scatter(0.17)).clip(0.15, 0.9))
        return likeness, second * self.cast.landmark.any(), known

    def _of_object(self, values: np.ndarray) -> np.ndarray:
        return values[self.tracked.sources] * self.real

    def _scatter(self, spread: float) -> np.ndarray:
        """Partly an object's own, and so shared by the pieces of its track."""
        shared = self._of_object(self.random.normal(0, 0.7 * spread, len(self.cast.targets)))
        return shared + self.random.normal(0, spread, self.count) * (1 - 0.3 * self.real)

    def _chance(self, probability: float | np.ndarray) -> np.ndarray:
        return self.random.random(self.count) < probability
