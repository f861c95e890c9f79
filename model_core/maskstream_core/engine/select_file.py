"""The select stage on a file: sentences judged over the whole clip."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import search
from maskstream_core.engine.backtrack import backtrack
from maskstream_core.engine.evidence import cast
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.runs import frames_at
from maskstream_core.engine.slow import Slow
from maskstream_core.engine.state import Casting, Keyframe, Role, Sighting
from maskstream_core.engine.survey import survey
from maskstream_core.interfaces import SELECTED, Models, Tracks
from maskstream_core.labels import UNKNOWN
from maskstream_core.minqvis.tracker import Roster
from maskstream_core.types import Request, Video

_SEARCH_SECONDS = 2.0
_SEARCHES = 6
"""One frame is searched for each `_SEARCH_SECONDS` of video, up to this many."""


def select(
    models: Models, roster: Roster, keyframes: Sequence[Keyframe], video: Video, request: Request
) -> Slow[tuple[Roster, Casting]]:
    """The roster comes back with the ids that a search may have used set aside."""
    profile = PROFILES[request.profile]
    tracks, roles = yield from survey(models, keyframes, video, request)
    choices: dict[int, dict[int, float]] = {}
    for number, sentence in request.expressions.items():
        confidences = models.selector.choose(tracks, sentence)
        choices[number] = {
            int(key): float(value) for key, value in zip(tracks.ids, confidences, strict=True) if value > SELECTED
        }
        yield

    # A caller who names classes wants nothing outside them.
    unmatched = {} if request.labels else {n: text for n, text in request.expressions.items() if not choices[n]}
    extra: dict[int, list[Sighting]] = {}
    for index, sighting, number in (yield from _search(models, roster, keyframes, tracks, unmatched, video, request)):
        if sighting.serial not in roles:
            roles[sighting.serial] = Role(sighting.id, UNKNOWN)
            extra.setdefault(index, []).append(replace(sighting, score=search.SCORE))
        choices[number][sighting.id] = sighting.score
    roster = roster.reserving(_SEARCHES * profile.candidates)

    chosen = cast(roles, choices)
    keyframes = [keyframe.adding(extra.get(keyframe.index, ())) for keyframe in keyframes]
    for index, sightings in (yield from backtrack(models.outliner, keyframes, chosen, video, profile)).items():
        extra.setdefault(index, []).extend(sightings)
    last = {chosen[s.serial].id: k.index for k in keyframes for s in k.sightings if s.serial in chosen}
    return roster, Casting(chosen, extra, last)


def _search(
    models: Models,
    roster: Roster,
    keyframes: Sequence[Keyframe],
    tracks: Tracks,
    sentences: Mapping[int, str],
    video: Video,
    request: Request,
) -> Slow[list[tuple[int, Sighting, int]]]:
    """Each find as its frame's index, a sighting scored with the sentence's confidence, and the sentence's number."""
    profile, left = PROFILES[request.profile], dict(sentences)
    count = int(np.clip(np.ceil(np.ptp(tracks.times) / _SEARCH_SECONDS), 1, _SEARCHES))
    rows = {keyframes[row].index: row for row in ((np.arange(count) + 0.5) / count * len(keyframes)).astype(int)}
    finds = []
    for frame in frames_at(video, rows) if left else ():
        yield
        if frame is None:
            continue
        turn = list(rows).index(frame.index)
        found = yield from search.candidates(models, frame.image, keyframes[rows[frame.index]], profile)
        for number, sentence in list(left.items()):
            if picked := search.pick(models, tracks, rows[frame.index], found, sentence):
                # An id follows from the candidate's place, not from which other sentences found something.
                offset, patch = turn * profile.candidates + picked[0], found[picked[0]].patch
                sighting = Sighting.added(
                    roster.next_serial + offset, Role(roster.next_id + offset, UNKNOWN), picked[1], patch
                )
                finds.append((frame.index, sighting, number))
                del left[number]
        if not left:
            break
    return finds
