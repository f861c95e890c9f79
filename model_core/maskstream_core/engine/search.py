"""Looking for things that no track covers, for a sentence that selected nothing."""

from dataclasses import dataclass, replace

import numpy as np

from maskstream_core.engine import outline
from maskstream_core.engine.canvas import Canvas, prominence
from maskstream_core.engine.evidence import portrait
from maskstream_core.engine.profiles import Profile
from maskstream_core.engine.slow import Slow
from maskstream_core.engine.state import Keyframe
from maskstream_core.geometry import WHOLE, areas, overlaps
from maskstream_core.interfaces import SELECTED, Cue, Models, Outlines, Tracks
from maskstream_core.labels import UNKNOWN
from maskstream_core.patches import Patch

SCORE = 0.5
"""What a found object reports, since no detector has scored it."""
_GRID = [(x, y) for y in np.linspace(0.2, 0.8, 5) for x in np.linspace(0.14, 0.86, 7)]


@dataclass(frozen=True)
class Candidate:
    patch: Patch
    look: np.ndarray


def candidates(models: Models, image: np.ndarray, keyframe: Keyframe, profile: Profile) -> Slow[list[Candidate]]:
    """The most object-like of the detector's doubtful queries and of SAM's own proposals. No sentence has a say in
    them, so all sentences share them."""
    canvas = Canvas(models.outliner, image, profile, [], 0)
    boxes = [*(sighting.box for sighting in keyframe.sightings if not sighting.id), *keyframe.doubts]
    drawn = canvas.outlines(dict(enumerate(map(Cue, boxes)))).values()
    # That the detector had a doubt at all says more than any of SAM's scores.
    proposals: list[tuple[float, Patch | None]] = [(1.3, d.patch) for d in map(outline.detected, drawn, boxes) if d]
    yield
    for outlines in canvas.outlines({n: Cue(points=((x, y, True),)) for n, (x, y) in enumerate(_GRID)}).values():
        proposals += _readings(outlines)
    yield

    tracked = np.array([sighting.box for sighting in keyframe.sightings if sighting.id]).reshape(-1, 4)
    ranked = sorted(((_objectness(p, trust), p) for trust, p in proposals if p), key=lambda pair: -pair[0])
    found: list[Candidate] = []
    for worth, patch in ranked:
        if worth <= 0 or len(found) == profile.candidates:
            break
        known = (overlaps(tracked, patch.bounds[None]) > 0.7).any()
        if not known and all(patch.likeness(other.patch) < 0.5 for other in found):
            found.append(Candidate(patch, models.appearance.looks([portrait(image, patch.bounds)])[0]))
            yield
    return found


def _readings(outlines: Outlines) -> list[tuple[float, Patch | None]]:
    """Each reading of a point, trusted as far as SAM is sure of it and its edge is sharp."""
    return [
        (quality * np.count_nonzero(logits > 1) / max(np.count_nonzero(logits > -1), 1), Patch.of(logits, outlines.box))
        for logits, quality in zip(outlines.logits, outlines.quality, strict=True)
        if quality > 0.5
    ]


def _objectness(patch: Patch, trust: float) -> float:
    """Sky, road and water run off the frame's edges; things mostly do not."""
    box = patch.bounds
    edges = np.count_nonzero(np.abs(box - WHOLE) < 0.01)
    compact = np.sqrt(patch.area / areas(box))
    return float(prominence(box, np.array(trust)) * 0.45**edges * compact) if patch.area > 0.0005 and edges < 3 else 0.0


def pick(models: Models, tracks: Tracks, row: int, found: list[Candidate], sentence: str) -> tuple[int, float] | None:
    """The candidate on keyframe `row` that the selector prefers, with its confidence, if it selects any."""
    if not found:
        return None
    scores = np.zeros((len(tracks.times), len(found)), np.float32)
    boxes = np.zeros((*scores.shape, 4), np.float32)
    # A candidate is known on one keyframe only, and must not lose for that, so it is taken to stay in place.
    near = np.abs(tracks.times - tracks.times[row]) <= 2
    scores[near], boxes[near] = SCORE, [candidate.patch.bounds for candidate in found]
    widened = replace(
        tracks,
        ids=np.r_[tracks.ids, tracks.ids.max(initial=0) + 1 + np.arange(len(found))],
        labels=(*tracks.labels, *[UNKNOWN] * len(found)),
        looks=np.vstack([tracks.looks, *(candidate.look for candidate in found)]),
        scores=np.hstack([tracks.scores, scores]),
        boxes=np.hstack([tracks.boxes, boxes]),
    )
    confidences = models.selector.choose(widened, sentence)[-len(found) :]
    return (int(confidences.argmax()), round(float(confidences.max()), 4)) if confidences.max() > SELECTED else None
