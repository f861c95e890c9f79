"""MTCM's tokens: what a simulator and real video share. They are measurements; the choice is the module's."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from maskstream_core.mtcm.motion import Motion, squash

STEPS = 6
"""The time steps in a window."""
WINDOW_SECONDS = 6.0
"""The longest stretch of a file that one window covers."""
LIVE_STEP_SECONDS = 0.4
"""The least time between the steps of a live window."""
TOKEN_WIDTH = 145
"""New numbers go at the end, so a model that was trained on fewer takes the first ones."""
UNRELATED = 0.45
"""The likeness of a noun to a class that it does not name."""


class Agreement(NamedTuple):
    """How each of N tracks fits a sentence's words.

    The first five are SigLIP's, in standard deviations above the track's agreement with common nouns. The right name
    for a clear crop gets 3 to 6, a wrong one seldom over 2.5, and a track not looked at gets 0.
    """

    subject: np.ndarray
    """With the subject's noun: "boy"."""
    phrase: np.ndarray
    """With the subject and its details: "boy in a red shirt"."""
    sentence: np.ndarray
    landmark: np.ndarray
    """With the noun of the other thing mentioned: "bicycle"."""
    lacked: np.ndarray
    """What the subject's noun gains by the thing that it is said to lack: above 0 for a boy who has a hat."""
    looked: np.ndarray
    is_landmark: np.ndarray
    """Whether the track is of the class of the other thing mentioned."""
    odds: np.ndarray
    """Grounding's, against the best candidate's. Minus infinity for a track that is no candidate."""
    crop_frames: np.ndarray
    crop_gains: np.ndarray
    """(N, K): where each track's crops are from, and how much better than their mean each fits the sentence."""
    has_landmark: bool
    anything: bool
    """Whether the subject is a word such as "thing", which fits every track."""

    @property
    def subject_class(self) -> np.ndarray:
        """Grounding has settled which tracks are of the subject's kind."""
        return np.where(np.isfinite(self.odds), 1, UNRELATED)

    @property
    def landmark_class(self) -> np.ndarray:
        return np.where(self.is_landmark, 1, UNRELATED) * self.has_landmark

    def only(self, kept: np.ndarray) -> "Agreement":
        return Agreement._make(part[kept] if isinstance(part, np.ndarray) else part for part in self)


class Tokens:
    """The tokens of one clip for one sentence. Every track must have been seen at least once."""

    def __init__(self, motion: Motion, agreement: Agreement, live: bool, summaries: bool = True) -> None:
        """Without `summaries` a token holds only what its step measures, and the module must sum a track up itself."""
        self.motion, self.live, self.agreement, self.summaries = motion, live, agreement, summaries
        self.moment, self.history = motion.moment(), motion.history(live)
        self.ends = np.flatnonzero(motion.last == motion.rows)
        self.looked = agreement.looked
        self.fit = (agreement.phrase + agreement.sentence) / 2 - agreement.lacked
        solid = motion.mean(motion.score)[self.ends] ** 2 * (1 - 0.5 ** motion.count[self.ends])
        kind = self._evidence(np.maximum(agreement.subject, agreement.phrase), agreement.subject_class)
        landmark = self._evidence(agreement.landmark, agreement.landmark_class)
        # Rough weights, which only say whom a track is worth comparing with.
        akin = solid * np.maximum(expit(2 * (kind - kind.max()) + 5), agreement.anything)
        sizes = motion.usual_size[self.ends]
        self.stature = np.log(sizes / (sizes * akin / akin.max()).max())
        self.peer = akin * expit(4 * self.stature + 4)
        self.landmark = solid * expit(2 * landmark)
        self.standing = np.column_stack([self._looks(kind, landmark), self._ranks() * summaries])

    def windows(self) -> list[np.ndarray]:
        """Cut a file into windows of equal length. Each is the (STEPS, n) rows of its own tracks, -1 where unseen."""
        motion, duration = self.motion, max(self.motion.times[-1], 1e-6)
        steps = STEPS * int(np.ceil(duration / WINDOW_SECONDS))
        position = motion.time / duration * steps
        step = np.minimum(position.astype(int), steps - 1)
        # Of a track's detections in a step, the one nearest the middle is kept, so tracks are compared at one time.
        order = np.lexsort((np.abs(position - step - 0.5), motion.track, step))
        order = order[np.unique(step[order] * len(self.ends) + motion.track[order], return_index=True)[1]]
        windows = np.split(order, np.flatnonzero(np.diff(step[order] // STEPS)) + 1)
        return [self._table(rows, step[rows] % STEPS, STEPS) for rows in windows]

    def at(self, keyframes: np.ndarray) -> np.ndarray:
        """The (len(keyframes), n) rows of the tracks seen at those keyframes, which are in order."""
        rows = np.flatnonzero(np.isin(self.motion.keyframe, keyframes))
        return self._table(rows, np.searchsorted(keyframes, self.motion.keyframe[rows]), len(keyframes))

    def tracks_of(self, window: np.ndarray) -> np.ndarray:
        return self.motion.track[window.max(0)]

    def of(self, window: np.ndarray) -> np.ndarray:
        """(steps, n, TOKEN_WIDTH). In a file a token sums up the whole of its track; live, only the past."""
        present, tracks = window >= 0, self.tracks_of(window)
        known = window if self.live else self.motion.last[window]
        standing = np.broadcast_to(self.standing[tracks], (*window.shape, self.standing.shape[1]))
        history = self.history[known] * self.summaries
        neighbours = self._neighbours(window, known if self.summaries else window, tracks)
        parts = [self.moment[window], history, standing, neighbours, self._grounding(window)]
        return np.concatenate(parts, -1, dtype=np.float32) * present[..., None]

    def _grounding(self, rows: np.ndarray) -> np.ndarray:
        """Grounding's verdict on each track, and what the crop nearest to each step adds to the mean of its crops."""
        tracks, agreement = self.motion.track[rows], self.agreement
        nearest = np.abs(agreement.crop_frames[tracks] - self.motion.frame[rows][..., None]).argmin(-1)
        odds, gains = agreement.odds[tracks], agreement.crop_gains[tracks, nearest]
        return np.stack([odds.clip(-4) + 1, 2.0 * np.isfinite(odds) - 1, gains * (not self.live)], -1)

    def _table(self, rows: np.ndarray, steps: np.ndarray, count: int) -> np.ndarray:
        tracks, columns = np.unique(self.motion.track[rows], return_inverse=True)
        table = np.full((count, len(tracks)), -1)
        table[steps, columns] = rows
        return table

    def _evidence(self, fit: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """Above 0 for a track that seems to be of a noun's kind."""
        by_looks = ((fit - 1.8) / 0.75).clip(-3, 1.5)
        return np.where(self.looked, by_looks, 0) + 12 * (likeness - 0.8).clip(-0.08, 0.2)

    def _looks(self, kind: np.ndarray, landmark: np.ndarray) -> np.ndarray:
        agreement, looked = self.agreement, self.looked
        fits = np.column_stack([agreement.subject, agreement.phrase, agreement.sentence])
        gains = np.column_stack([fits[:, 1:] - fits[:, :1], -agreement.lacked])
        compared = np.column_stack([fits, gains, self.fit])
        # The best is sought among tracks of the subject's kind: the bicycle fits "a boy on a bicycle" well, too.
        best = (compared - np.where(looked, 5 * (1 - self.peer / self.peer.max()) ** 2, 50)[:, None]).max(0)
        by_looks = np.column_stack([fits - 2.5, gains, agreement.landmark, compared - best]) / 1.5
        named = 2 * expit(30 * (np.column_stack([agreement.subject_class, agreement.landmark_class]) - 0.92))
        recognised = 3 * expit(2.5 * (fits[:, :2].max(1) - 3.2))
        # Looks alone must do when the detector has given the subject's name to nothing that matters.
        unclaimed = 1 - (self.peer * named[:, 0]).max() / 2
        return np.column_stack(
            [
                by_looks.clip(-5, 5) * looked[:, None],
                looked,
                np.zeros(len(looked)),
                4 * agreement.subject_class - 2,
                4 * agreement.landmark_class - 2,
                4 * (agreement.subject_class - 1),
                named,
                np.column_stack([recognised, recognised * unclaimed, named[:, 0] * self.peer]),
                4 * (agreement.subject_class - agreement.subject_class.max()),
                np.column_stack([kind, kind - kind.max(), landmark]) / 2,
                2 * self.peer,
            ]
        )

    def _events(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, 4) when each track enters, leaves, stops and starts, and how sure it is that it does."""
        motion, ends = self.motion, self.ends
        starts, duration = motion.first[ends], motion.times[-1]
        # A track that begins or ends far from every edge may only be a piece of one that broke.
        at_edge = 0.4 + 0.6 * expit(4 - 100 * motion.margins.min(1))
        moving = motion.speed > 0.5 * motion.peak_speed[motion.last]
        moved = expit(8 * (motion.peak_speed[ends] - 0.45)) * expit(8 * np.linalg.norm(motion.travel[ends], axis=1) - 2)
        events = [
            (motion.time[starts], (motion.time[starts] > 0.2) * at_edge[starts]),
            (motion.time[ends], (motion.time[ends] < duration - 0.2) * at_edge[ends]),
            (motion.peak(motion.time * moving)[ends], moved * ~moving[ends]),
            (-motion.peak((duration + 1 - motion.time) * moving)[ends], moved * ~moving[motion.early[ends]]),
        ]
        times, beliefs = zip(*events, strict=True)
        return np.column_stack(times), np.column_stack(beliefs)

    def _ranks(self) -> np.ndarray:
        """How much of the whole clip's company comes before and after each track, by several measures."""
        motion, ends = self.motion, self.ends
        times, happens = self._events()
        prominence = np.log(motion.total(motion.size * motion.score)[ends])
        lasting = np.sqrt(motion.count[ends] / motion.count.max())
        measures = [motion.mean(motion.centre[:, 0])[ends], motion.mean_speed[ends], prominence]
        weights = np.column_stack([happens, *[lasting] * len(measures)]) * self.peer[:, None]
        weights /= weights.max(0).clip(0.3)
        order = np.column_stack([times, *measures]).argsort(0, kind="stable")
        through = np.take_along_axis(np.take_along_axis(weights, order, 0).cumsum(0), order.argsort(0), 0)
        before, after = through - weights, weights.sum(0) - through
        foremost = [2 * happens * np.exp(-2.5 * others[:, : happens.shape[1]]) for others in (before, after)]
        standing = prominence + np.log(self.peer + 1e-6)
        gaps = np.column_stack([prominence - prominence.max(), standing - standing.max(), self.stature])
        return np.column_stack([squash(np.column_stack([before, after, happens, gaps]), 0.4), *foremost])

    def _neighbours(self, rows: np.ndarray, known: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        """At each step, each track against the others in view: its peers, and the likeliest landmark."""
        motion = self.motion
        others = (rows >= 0)[:, None, :] & ~np.eye(len(tracks), dtype=bool)
        peers = others * self.peer[tracks]
        centre, box, size = motion.centre[rows], motion.box[rows], motion.usual_size[known]
        velocity = motion.mean_velocity[known]
        # Pairs are (step, track, other). Offsets have the three axes of movement, in the pair's mean size.
        scale = (size[:, :, None] + size[:, None]) / 2
        apart = (centre[:, None] - centre[:, :, None]) * motion.stretch / scale[..., None]
        distance = np.linalg.norm(apart, axis=-1)
        offset = np.concatenate([apart, np.log(size[:, None] / size[:, :, None])[..., None]], -1)
        heading = velocity / (np.linalg.norm(velocity, axis=-1, keepdims=True) + 0.15)
        ahead = (offset * heading[:, :, None]).sum(-1)
        common = np.minimum(box[:, None, :, 2:], box[:, :, None, 2:]) - np.maximum(
            box[:, None, :, :2], box[:, :, None, :2]
        )
        covered = common.clip(0).prod(-1) / motion.size[rows][:, :, None] ** 2

        fit = np.where(self.looked, self.fit, -20)[tracks] + 0 * size
        off_centre = np.linalg.norm(centre - 0.5, axis=-1)
        measures = [centre[..., 0] / 0.015, centre[..., 1] / 0.015, box[..., 3] / 0.015, off_centre / 0.015]
        values = np.stack([*measures, np.log(size) / 0.05, fit / 0.2], -1)
        beyond = expit(np.concatenate([values[:, None] - values[:, :, None], 5 * ahead[..., None]], -1))
        more = np.einsum("sno,snov->snv", peers, beyond)
        company = [(peers * np.exp(-distance / 1.5)).max(-1), (peers * covered).max(-1), (others * covered).max(-1)]
        company.append((peers * covered.transpose(0, 2, 1)).max(-1))

        pull = others * self.landmark[tracks] ** 2 / (1 + distance)
        pairs = [ahead, distance, covered, covered.transpose(0, 2, 1), others * self.landmark[tracks]]
        pairs.append((heading[:, None] * heading[:, :, None]).sum(-1))
        pairs.append(np.linalg.norm(velocity[:, None] - velocity[:, :, None], axis=-1))
        relation = np.concatenate([offset, np.stack(pairs, -1)], -1)
        relation = np.take_along_axis(relation, pull.argmax(-1)[..., None, None], 2)[:, :, 0]
        relation = squash(relation, 0.3) * np.tanh(4 * (others * self.landmark[tracks]).max(-1, keepdims=True))
        ranks = squash(np.concatenate([more, peers.sum(-1, keepdims=True) - more], -1), 0.4)
        return np.concatenate([ranks, 2 * np.stack(company, -1), relation], -1)
