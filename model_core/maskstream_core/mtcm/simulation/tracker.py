"""What a tracker makes of a scene: jitter, gaps, broken tracks, parts of objects, and things that are not there."""

from dataclasses import dataclass

import numpy as np

from maskstream_core.mtcm.simulation.cast import Cast

CLUTTER = -1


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
    searched: np.ndarray
    """(N,) whether it has no class, and came from the engine's search for further objects."""

    def targets(self, answers: np.ndarray) -> np.ndarray:
        """From (objects, questions) answers to (N, questions). To choose a part of the right object does no harm."""
        targets = np.where((self.sources == CLUTTER)[:, None], 0, answers[self.sources])
        return np.where(self.partial[:, None] & (targets == 1), np.nan, targets)


def track(cast: Cast, random: np.random.Generator) -> Tracked:
    world, objects = cast.world, np.flatnonzero(cast.on_stage)
    times, trouble = world.times, random.uniform(0.2, 1.6)
    broken, parts = (objects[random.random(len(objects)) < chance * trouble] for chance in (0.2, 0.1))
    searching = random.random() < (0.45 if cast.outside else 0.06 if cast.same_class.any() else 0.4)
    clutter = random.integers(len(cast.on_stage), size=random.geometric(0.36) - 1 + searching * random.integers(3))
    sources = np.concatenate([objects, broken, parts, clutter])
    kinds = np.repeat(np.arange(4), [len(objects), len(broken), len(parts), len(clutter)])
    count, partial, false = len(sources), kinds == 2, kinds == 3

    centre, extent, seen = world.centre[:, sources], world.extent[:, sources], world.visible[:, sources]
    # Things of other classes have other sizes, and clutter lies on the background.
    unrelated = ~(cast.same_class | cast.landmark)[sources] | false
    scale = random.lognormal(-0.3, [0.8], (len(cast.on_stage), 1)) * random.lognormal(0, 0.3, (len(cast.on_stage), 2))
    extent = extent * np.where(unrelated[:, None], scale[sources], 1)
    ground = random.uniform(0.05, 0.95, (count, 2)) + np.cumsum(world.camera[:, :, 2], axis=0)[:, None]
    centre, seen = np.where(false[:, None], ground, centre), seen | false
    centre = centre + extent * random.uniform(-0.25, 0.25, (count, 2)) * partial[:, None]
    extent = extent * np.where((kinds >= 2)[:, None], random.uniform(0.35, 0.95, (count, 2)), 1)

    sides = np.tile(extent, 2)
    boxes = np.concatenate([centre - extent / 2, centre + extent / 2], -1)
    boxes += sides * random.normal(0, 0.03 * trouble, boxes.shape) * random.lognormal(0.6 * (kinds >= 2), 0.4)[:, None]
    hidden = (random.random(boxes.shape) < 0.025 * trouble) * random.uniform(-0.3, 0.45, boxes.shape)
    boxes = (boxes + sides * hidden * [1, 1, -1, -1]).clip(0, 1)
    size = boxes[..., 2:] - boxes[..., :2]

    # Small things are found late, lost early, and given low scores.
    hard = (0.09 / np.sqrt(extent.mean(0).prod(1))).clip(0.2, 2) * trouble
    opens, closes = np.sort(random.uniform(-0.1, 1.1, (2, count)), axis=0) * times[-1]
    opens[(random.random(count) > 0.1 * hard) & (kinds < 2) | (random.random(count) < 0.3)] = -1
    closes[(random.random(count) > 0.1 * hard) & (kinds < 2) | (random.random(count) < 0.3)] = np.inf
    whole = np.searchsorted(objects, broken)
    closes[whole] = random.uniform(0.1, 0.9, len(broken)) * times[-1]
    opens[kinds == 1], closes[kinds == 1] = closes[whole] + random.exponential(0.3, len(broken)), np.inf
    gap, length = (
        random.uniform(0, times[-1], count),
        random.exponential(0.3, count) * (random.random(count) < 0.4 * hard),
    )
    seen &= (times[:, None] > opens) & (times[:, None] <= closes) & (np.abs(times[:, None] - gap) >= length)
    seen &= (random.random(seen.shape) > 0.05 * hard) & (size > 0.004).all(-1)

    doubtful = (kinds >= 2) | (random.random(count) < 0.25 * hard + 0.1)
    usual = np.where(
        doubtful, random.uniform(np.where(kinds >= 2, 0.4, 0.7), 0.97), 1 - random.exponential(0.03, count)
    )
    scores = (usual + random.normal(0, 1, seen.shape) * (1.02 - usual) / 3).clip(0.2, 1)
    searched = searching & np.where(false, random.random(count) < 0.7, cast.same_class[sources])
    scores = np.where(searched, random.uniform(0.45, 0.6), scores)
    kept = seen.any(0)
    sources = np.where(false, CLUTTER, sources)
    scores, boxes = scores * seen, boxes * seen[..., None]
    return Tracked(scores[:, kept], boxes[:, kept], sources[kept], partial[kept], searched[kept])
