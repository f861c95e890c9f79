"""How well SigLIP and the detector's classes would agree with a sentence, drawn without any picture.

The levels and spreads are set by eye from real tracks. A clear crop has a cosine of about 0.08 with the right noun,
0.03 with a related one and 0 with any other; a small, blurred one has 0.03 or more with anything.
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
        self.kin = ~self.same_class & self._of_object(random.random(len(cast.targets)) < random.choice([0.1, 0.5]))
        self.sizes = np.sqrt(areas(tracked.boxes))
        poor = tracked.partial | self._chance(0.08)
        self.clarity = (self.sizes.max(0) / 0.28).clip(0.2, 1) * np.where(poor, random.uniform(0, 0.8, self.count), 1)
        # A wooden cart is "a car" to the writer, but not to the detector, and to SigLIP only with its details.
        self.unusual = random.random() < 0.1

    def agreement(self) -> Agreement:
        random, tracked = self.random, self.tracked
        subject = self._subject()
        phrase = subject + self._details() * ("described" in self.cues)
        sentence = phrase + self._rest() * (1 if "wordy" in self.cues else random.choice([0, 0.4]))
        cosines = self._mingled(np.stack([subject, phrase, sentence, self._landmark()]))
        cosines = np.minimum(cosines, 0.11 + 0.5 * (cosines - 0.11))
        cosines[3] = cosines[3] if self.cast.landmark.any() else -1
        rival = np.maximum(0.087 - 0.024 * self.clarity + self._scatter(0.011), cosines[0] - 0.06)

        rank = (-(self.sizes * tracked.scores).sum(0) * random.lognormal(0, 0.2, self.count)).argsort().argsort()
        looked = (rank < random.choice([5, 9, 9, 9, 15, 40])) & ~self._chance(0.01) | tracked.searched
        subject, phrase, sentence, landmark = cosines * looked
        subject_class, landmark_class, known = self._classes()
        named = ~tracked.searched
        return Agreement(
            *(subject, phrase, sentence, landmark, rival * looked),
            *(subject_class * named, landmark_class * named, ~named, known, float("anything" in self.cues)),
        )

    def _subject(self) -> np.ndarray:
        random, blur = self.random, 1 - self.clarity
        if "anything" in self.cues:
            return random.normal(0.04, 0.015) + 0.02 * blur + self._scatter(0.014)
        level = random.normal(0.105, 0.014) if self.cast.outside else random.normal(0.08, 0.019) - 0.035 * self.unusual
        fitting = level - 0.4 * blur * (level - 0.07) + self._scatter(0.013)
        fitting -= self._chance(0.06) * random.uniform(0.01, 0.05, self.count)
        other = (
            random.normal(0, 0.01)
            + self._scatter(0.017)
            + np.where(self.kin, 0.024 + 0.025 * blur, 0.04 * blur - 0.005)
        )
        # The search for further objects offers the best that it can find, also when the subject is not there.
        other += self.tracked.searched * random.uniform(0, 0.025, self.count)
        same_noun = self._of_object(self.cast.same_noun)
        return np.select([same_noun, self.same_class], [fitting, fitting - 0.04 * self.clarity], other)

    def _details(self) -> np.ndarray:
        random, fits = self.random, self._of_object(self.cast.same_details)
        telling = random.uniform(0.01, 0.075) * np.sqrt(self.clarity) * self.same_class * (fits - 0.5)
        return random.normal(-0.01, 0.017) + telling + 0.04 * self.unusual * fits + self._scatter(0.013)

    def _rest(self) -> np.ndarray:
        """Actions and places tell SigLIP much; directions and order, next to nothing."""
        random, meant = self.random, self._of_object(self.cast.targets == 1)
        telling = random.uniform(0, 0.008 if tells_apart(self.cues) else 0.06) * self.clarity * self.same_class
        mentioned = self.landmark * random.uniform(0, 0.08) * np.where(self.same_class, 0.3, 1)
        noise = self._scatter(0.008 if tells_apart(self.cues) else 0.015)
        return random.normal(0, 0.012) + telling * (meant - 0.3) + mentioned + noise

    def _landmark(self) -> np.ndarray:
        level = self.random.normal(0.078, 0.022)
        akin = self.same_class & (self.landmark & self.same_class).any()
        other = np.where(akin, level - self.random.uniform(0, 0.04), 0.035 * (1 - self.clarity))
        return np.where(self.landmark | (~self.same_class & self._chance(0.1)), level, other) + self._scatter(0.014)

    def _mingled(self, cosines: np.ndarray) -> np.ndarray:
        """A crop is a box, so it also looks like whatever else lies in it: a rider like the horse."""
        boxes, own = self.tracked.boxes[self.sizes.argmax(0)], np.arange(self.count)
        crops = boxes[own, own][:, None]
        common = areas(
            np.dstack([np.maximum(crops[..., :2], boxes[..., :2]), np.minimum(crops[..., 2:], boxes[..., 2:])])
        )
        share = (common / areas(crops)) ** 0.4 * (common / (areas(boxes) + 1e-9)) ** 0.2
        share = (share * self.random.uniform(0.6, 1.4, (self.count, 1))).clip(max=1)
        return cosines + (share * (cosines[:, None] - cosines[:, :, None])).max(2)

    def _classes(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The subject is a listed name of a class, an unlisted one, or a thing that the detector can only mistake."""
        random, near = self.random, (self.same_class | self.kin) & self._chance(0.7)
        if self.cast.outside or "anything" in self.cues:
            known = random.uniform(0.45, 0.85)
            likeness = known * (np.where(near, random.normal(0.88, 0.08), 0.68) + self._scatter(0.13)).clip(0.2, 1)
        else:
            known = 1.0 if random.random() < 0.85 else random.uniform(0.6, 0.95)
            likeness = known * (np.where(near, 0.66, 0.48) + self._scatter(0.17)).clip(0.15, 0.9)
            mistaken = self._chance(0.05) | self.unusual & self._of_object(self.cast.same_details)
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
