"""What a tracker makes of a scene: jitter, gaps, broken tracks, parts of objects, and things that nobody asks about."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from maskstream_core.engine.grounding.settings import FOUND_SCORE
from maskstream_core.geometry import areas
from maskstream_core.mtcm.simulation.cast import Cast
from maskstream_core.mtcm.simulation.world import OBJECTS

CLUTTER = -1


class Kind(IntEnum):
    WHOLE = 0
    SEQUEL = 1
    """The second piece of a broken track."""
    PART = 2
    CARRIED = 3
    """A mount, a rider or a bag, which goes where an object goes and shares its crops."""
    FALSE = 4


@dataclass(frozen=True)
class Tracked:
    scores: np.ndarray
    """(T, N)"""
    boxes: np.ndarray
    """(T, N, 4)"""
    sources: np.ndarray
    """(N,) the object of the world that each track follows, or `CLUTTER`."""
    partial: np.ndarray
    """(N,) whether it covers only a part of that object."""

    def targets(self, answers: np.ndarray) -> np.ndarray:
        """From (objects, questions) answers to (N, questions). To choose a part of the right object does no harm."""
        targets = np.where((self.sources == CLUTTER)[:, None], 0, answers[self.sources])
        return np.where(self.partial[:, None] & (targets == 1), np.nan, targets)


def track(cast: Cast, random: np.random.Generator, trouble: float) -> Tracked:
    """`trouble` scales the tracker's faults. Nothing here may depend on who is meant, or MTCM would learn it."""
    times = cast.world.times
    sources, kinds = _sources(cast, trouble, random)
    count, faint = len(sources), np.isin(kinds, [Kind.PART, Kind.FALSE])
    centre, extent, seen = _places(cast, sources, kinds, random)

    sides = np.tile(extent, 2)
    boxes = np.concatenate([centre - extent / 2, centre + extent / 2], -1)
    boxes += sides * random.normal(0, 0.03 * trouble, boxes.shape) * random.lognormal(0.6 * faint, 0.4)[:, None]
    hidden = (random.random(boxes.shape) < 0.025 * trouble) * random.uniform(-0.3, 0.45, boxes.shape)
    boxes = (boxes + sides * hidden * [1, 1, -1, -1]).clip(0, 1)

    # Small things are found late, lost early, and given low scores.
    hard = (0.09 / np.sqrt(extent.mean(0).prod(1))).clip(0.2, 2) * trouble
    opens, closes = np.sort(random.uniform(-0.1, 1.1, (2, count)), axis=0) * times[-1]
    opens[(random.random(count) > 0.1 * hard) & ~faint | (random.random(count) < 0.3)] = -1
    closes[(random.random(count) > 0.1 * hard) & ~faint | (random.random(count) < 0.3)] = np.inf
    sequels = kinds == Kind.SEQUEL
    broken = np.searchsorted(sources[kinds == Kind.WHOLE], sources[sequels])
    closes[broken] = random.uniform(0.1, 0.9, len(broken)) * times[-1]
    opens[sequels], closes[sequels] = closes[broken] + random.exponential(0.3, len(broken)), np.inf
    gap = random.uniform(0, times[-1], count)
    length = random.exponential(0.3, count) * (random.random(count) < 0.4 * hard)
    seen &= (times[:, None] > opens) & (times[:, None] <= closes) & (np.abs(times[:, None] - gap) >= length)
    seen &= (random.random(seen.shape) > 0.05 * hard) & (boxes[..., 2:] - boxes[..., :2] > 0.004).all(-1)

    doubtful = faint | (random.random(count) < 0.25 * hard + 0.15)
    usual = np.where(doubtful, random.uniform(np.where(faint, 0.4, 0.7), 0.97), 1 - random.exponential(0.03, count))
    scores = (usual + random.normal(0, 1, seen.shape) * (1.02 - usual) / 3).clip(0.2, 1)
    sources = np.where(kinds >= Kind.CARRIED, CLUTTER, sources)
    if random.random() < 0.12:
        # A search sees its finds on a few keyframes, and they are taken to move evenly between those.
        knots = np.unique(
            np.searchsorted(times, np.arange(0, times[-1] + 1e-6, random.uniform(1.2, 3))).clip(max=len(times) - 1)
        )
        between = np.array([np.interp(times, times[knots], row) for row in np.eye(len(knots))]).T
        boxes, seen = np.einsum("tk,knc->tnc", between, boxes[knots]), between @ seen[knots] > 0
        scores, seen = np.full(seen.shape, FOUND_SCORE), seen & (areas(boxes) > 0)
    kept, scores, boxes = seen.any(0), scores * seen, boxes * seen[..., None]
    return Tracked(scores[:, kept], boxes[:, kept], sources[kept], kinds[kept] == Kind.PART)


def _sources(cast: Cast, trouble: float, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each track, the object of the world that its box is made from, and its `Kind`."""
    objects = np.flatnonzero(cast.on_stage)
    leading = cast.facts.prominence[objects] > 0.5 * cast.facts.prominence[objects].max(initial=0)
    chances = 0.2 * trouble, 0.1 * trouble, leading * 0.6 * (random.random() < 0.3)
    groups = [objects, *(objects[random.random(len(objects)) < chance] for chance in chances)]
    groups.append(random.integers(OBJECTS, size=random.geometric(0.4) - 1))
    return np.concatenate(groups), np.repeat(list(Kind), [len(group) for group in groups])


def _places(cast: Cast, sources: np.ndarray, kinds: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """The tracks' true (T, N, 2) centres and extents, and (T, N) when they are in view."""
    world, count = cast.world, len(sources)
    centre, extent, seen = world.centre[:, sources], world.extent[:, sources], world.visible[:, sources]
    # Things of other classes have other sizes, and what is no object lies on the background.
    scenery = kinds == Kind.FALSE
    scale = random.lognormal(-0.3, 0.8, (OBJECTS, 1)) * random.lognormal(0, 0.3, (OBJECTS, 2))
    extent = extent * np.where((~(cast.same_class | cast.landmark)[sources] | scenery)[:, None], scale[sources], 1)
    ground = random.uniform(0.1, 0.9, (count, 2)) + np.cumsum(world.camera[:, :, 2], axis=0)[:, None]
    centre, seen = np.where(scenery[:, None], ground, centre), seen | scenery

    centre = centre + extent * random.uniform(-0.35, 0.35, (count, 2)) * (kinds >= Kind.PART)[:, None]
    smaller = np.isin(kinds, [Kind.PART, Kind.FALSE])
    resized = random.lognormal(np.where(scenery, 0.6, -0.1), 0.35)[:, None] ** (kinds >= Kind.PART)[:, None]
    return centre, extent * np.where(smaller[:, None], random.uniform(0.35, 0.95, (count, 2)), resized), seen
