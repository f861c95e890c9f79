"""Choosing who of a world is in a scene, and whom the sentence means."""

from dataclasses import dataclass, field

import numpy as np

from maskstream_core.mtcm.simulation.truth import EVENTS, MOVEMENTS, PLACES, RELATIONS, SCALES, Cues, Facts
from maskstream_core.mtcm.simulation.world import OBJECTS, World, simulate_world

_ATTEMPTS = 6
_CONDITIONS = frozenset(MOVEMENTS + EVENTS + RELATIONS)
_LOOKS = frozenset({"narrow", "described", "lacks"})
_LOOSE = frozenset({"active", "resting"})
"""People say "running" or "standing" to describe, more than to tell apart."""


@dataclass
class Cast:
    """Arrays with one value for each object of the world."""

    world: World
    facts: Facts
    on_stage: np.ndarray
    same_class: np.ndarray
    """Of the subject's class, as every person is for "the woman in red"."""
    same_noun: np.ndarray
    """Also a woman."""
    same_details: np.ndarray
    """Also in red."""
    has_lacked: np.ndarray
    """With a hat, for "the woman without a hat"."""
    landmark: np.ndarray
    targets: np.ndarray = field(init=False)
    """The answer to the sentence that the scene was made for."""

    def answer(self, cues: Cues, random: np.random.Generator) -> np.ndarray:
        """1 for each object that a sentence means, 0 for the rest, and NaN where people would disagree."""
        degrees = self.facts.degrees(cues & _CONDITIONS, "not" in cues, np.flatnonzero(self.same_class))
        sizes, fits = self.facts.size, self.same_noun & self.same_details & ~self.has_lacked & ~self.landmark
        if ("several" in cues or tells_apart(cues)) and not cues & {"small", "far"}:
            # Specks in the distance are not meant while there are figures in plain view.
            fits = fits & (sizes > min(0.06, 0.5 * (sizes * self.same_class).max()))
        return narrowed(self.facts, cues, degrees * fits, random)

    def belies(self, cues: Cues, targets: np.ndarray) -> bool:
        """Whether the one meant is "on the left" or "large" only among those that fit the sentence's other words."""
        if not _is_placed(cues) or not (targets == 1).any():
            return False
        return bool((_ahead_of(int(np.nanargmax(targets)), self.facts, cues) & self.same_class).any())


def chooses(cues: Cues) -> bool:
    """Whether a sentence says anything of movement, order, place or relation."""
    return bool(cues & {*MOVEMENTS, *EVENTS, *PLACES, *SCALES, *RELATIONS})


def tells_apart(cues: Cues) -> bool:
    """Whether a sentence picks among several of a kind by their own movement or place."""
    return bool(cues & {*MOVEMENTS, *EVENTS, *PLACES, *SCALES} - _LOOSE) and not cues & set(RELATIONS)


def _is_placed(cues: Cues) -> bool:
    """People say "the man in red on the left" of one who is on the left of the others, not only of those in red."""
    ranked = cues & {*PLACES, "large", "small"} and not cues & {"several", "second"}
    return bool(ranked and cues & (_LOOKS | _CONDITIONS))


def _ahead_of(chosen: int, facts: Facts, cues: Cues) -> np.ndarray:
    """The objects that would catch the eye as more to the left, or larger, or whatever the sentence compares by."""
    scale = facts.scale(cues)
    assert scale is not None
    return (scale > scale[chosen]) & (facts.prominence > 0.3 * facts.prominence[chosen])


def cast_scene(cues: Cues, random: np.random.Generator, eventful: bool) -> Cast:
    """In an `eventful` scene several objects do what the sentence says, so that their order decides."""
    several, related = "several" in cues, bool(cues & set(RELATIONS))
    # A lone subject is often meant even though what is said of it cannot be seen to hold.
    if random.random() < (0.03 if several else 0.4 if cues & _LOOSE else 0.2 if related else 0.08):
        cues -= _CONDITIONS
    conditions = cues & _CONDITIONS - {"alone", "together"}
    facts, degrees, seen = _world_where(conditions, "not" in cues, related, eventful, random)

    # The first is sure to fit the sentence. One that is merely described is mostly what catches the eye; if it is
    # some small thing, there is no larger one of its kind.
    crowd, minor = several or tells_apart(cues), random.random() < 0.2
    placed = _is_placed(cues) and random.random() < 0.88
    # Details are mostly given to tell one from a few others that are as plain to see.
    detailed = placed or (not crowd and (related or bool(cues & _LOOKS)))
    rivalled = detailed and not minor and random.random() < 0.5
    appeal = (2 if rivalled or placed or eventful else 0.5 if crowd or minor else 3) * np.log(facts.prominence)
    appeal += random.gumbel(size=OBJECTS) + 99 * (degrees >= 1)
    if placed and (scale := facts.scale(cues)) is not None:
        appeal += 0.3 * scale.clip(-15, 7)
    seen = np.roll(seen, -appeal[seen].argmax()) if len(seen) else seen
    if eventful:
        seen, count = _contestants(seen, degrees, facts, random)
    elif crowd:
        count = random.geometric(0.19) + several
    else:
        count = random.geometric(0.55) + int(random.integers(16)) * (random.random() < 0.35)
    if rivalled and not eventful:
        rivals = seen[1:][np.argsort(-facts.prominence[seen[1:]])][: random.integers(1, 4)]
        seen, count = np.r_[seen[:1], rivals, seen[1:][~np.isin(seen[1:], rivals)]], max(count, len(rivals) + 1)
    if placed and len(seen):
        seen = seen[~_ahead_of(seen[0], facts, cues)[seen]]
    if not several and (placed or not crowd) and random.random() < (0.7 if detailed and not placed else 0.95):
        # A bystander is not meant, however well the words fit, beside one of the kind who fills the foreground.
        larger = facts.prominence[seen] > (3 if placed else 1.3 if minor else 2) * facts.prominence[seen[:1]]
        seen, count = np.r_[seen[~larger][:count], seen[larger]], min(count, int((~larger).sum()))
    peers, rest = seen[:count], seen[count:]
    rest = rest[np.argsort(-facts.prominence[rest])] if random.random() < 0.6 else rest
    others = rest[: 0 if "anything" in cues else random.geometric(0.6) - 1]
    if conditions and random.random() < (0.12 if several else 0.01 if related or cues & _LOOSE else 0.05):
        peers = peers[degrees[peers] <= 0]

    same_class, first, landmark = _among(peers), _among(peers[:1]), _among(np.zeros(int(related), int))
    namesakes = 1 if "narrow" not in cues else 0.85 if eventful else 0.5
    same_noun = same_class & (first | (random.random(OBJECTS) < namesakes))
    alike = 1 if "described" not in cues else 0.4 if several or "lacks" in cues else 0.3 if placed else 0.12
    same_details = same_class & (first | (random.random(OBJECTS) < alike))
    has_lacked = same_class & ~first & (random.random(OBJECTS) < 0.65) & ("lacks" in cues)
    if related and "lacks" in cues and "not" in cues:
        has_lacked = same_class & (degrees <= 0)
    if random.random() < 0.25:
        same_class, same_noun = same_class | landmark, same_noun | landmark & (random.random() < 0.5)
    found = landmark & (random.random() < 0.8)
    on_stage = (_among(peers) | _among(others) | found) & facts.world.visible.any(0)
    cast = Cast(facts.world, facts, on_stage, same_class, same_noun, same_details, has_lacked, landmark)
    cast.targets = cast.answer(cues, random)
    return cast


def _world_where(
    conditions: Cues, negated: bool, related: bool, eventful: bool, random: np.random.Generator
) -> tuple[Facts, np.ndarray, np.ndarray]:
    """A world, how far each object meets the conditions, and the objects in view. Mostly one of them does."""
    for _ in range(_ATTEMPTS):
        facts = Facts(simulate_world(random, related, eventful), random)
        seen = np.flatnonzero(facts.world.visible.any(0) & (np.arange(OBJECTS) >= related))
        degrees = facts.degrees(conditions, negated, seen)
        if (degrees[seen] >= 1).sum() > 2 * eventful:
            break
    return facts, degrees, random.permutation(seen)


def _contestants(
    seen: np.ndarray, degrees: np.ndarray, facts: Facts, random: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The objects with a few doers first, and how many to cast.

    People ask about an order that is plain to see: among figures of a size, which clearly do the thing or do not.
    """
    seen = seen[((degrees >= 1) | (degrees <= 0))[seen] & (facts.world.visible.sum(0)[seen] > 2)]
    seen = seen[np.abs(np.log(facts.size[seen] / facts.size[seen[:1]])) < 0.7]
    doers = seen[degrees[seen] >= 1][: random.integers(2, 5)]
    return np.r_[doers, seen[~np.isin(seen, doers)]], len(doers) + int(random.integers(4))


def _among(members: np.ndarray) -> np.ndarray:
    return np.bincount(members, minlength=OBJECTS) > 0


def narrowed(facts: Facts, cues: Cues, degrees: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Narrow down those that meet the conditions, by what the sentence compares and by its number."""
    sure, scale = degrees >= 1, facts.scale(cues)
    targets = np.where(sure, 1.0, np.where(degrees > 0, np.nan, 0.0))
    if not sure.any() or ("several" in cues and scale is None):
        return targets
    if scale is not None and "several" in cues:
        # "On the left" is a half of the frame; "small" is a half of those present.
        middle = 0 if cues & set(PLACES) - {"near", "far"} else (scale[sure].max() + scale[sure].min()) / 2
        return np.where(scale > middle + 1, targets, np.where((scale < middle - 1) | (degrees <= 0), 0.0, np.nan))
    if scale is not None:
        # Nobody counts a glimpse, or a speck in the distance, as the one on the left.
        notable = facts.world.visible.mean(0) > 0.3 * facts.world.visible.mean(0)[sure].max()
        notable &= facts.size > (0 if "far" in cues else 0.2 if "small" in cues else 0.3) * facts.size[sure].max()
        ranked = np.flatnonzero(sure & (notable | bool(cues & set(EVENTS)) | ~(sure & notable).any()))
        ranked = ranked[np.argsort(-scale[ranked])]
        winner = ranked[min(int("second" in cues), len(ranked) - 1)]
        targets = np.where((degrees > 0) & (np.abs(scale - scale[winner]) < 0.6), np.nan, 0.0)
    else:
        # Of several that fit a sentence about one, the one that catches the eye is meant.
        appeal = 3 * np.log(facts.prominence) + random.gumbel(size=len(sure))
        if cues & set(RELATIONS) and "not" not in cues:
            appeal -= 5 * np.log(facts.distance + 0.5)
        winner = np.where(sure, appeal, -np.inf).argmax()
        exact = cues & {*MOVEMENTS, *EVENTS} - _LOOSE
        targets = np.where((degrees > 0) & bool(exact), np.nan, 0.0)
    targets[winner] = 1
    return targets
