"""Reading the states and log entries of release 0.1.0. The field names in strings are that release's."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from maskstream_core.engine.keyframes.flow import Flow
from maskstream_core.engine.keyframes.schedule import Schedule
from maskstream_core.engine.masks.forward import Masking
from maskstream_core.engine.masks.objects import Followed, ObjectMemory, Objects
from maskstream_core.engine.masks.records import Report
from maskstream_core.engine.selection.online import Recent
from maskstream_core.engine.selection.past import Judgement
from maskstream_core.engine.selection.selection import Seeds, Selection, Target
from maskstream_core.engine.state.entries import Entry, Selected
from maskstream_core.engine.state.state import ChapterSpan, Cursor, State
from maskstream_core.engine.support.packing import array, pack, unpack
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe
from maskstream_core.engine.tracking.track import Tracking
from maskstream_core.geometry import WHOLE
from maskstream_core.interfaces import Memory
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.minqvis import course
from maskstream_core.minqvis.memory import DualMemory
from maskstream_core.minqvis.tracker import Roster
from maskstream_core.minqvis.tracks import Habits, Track
from maskstream_core.types import NO_ID, ObjectId

CHAPTER = 4096
"""Its log held all keyframes, and then one selection for each this many."""
_STEPS = 127 / 8
"""Of an int8 cell, in one logit."""

Fields = dict[str, Any]


def state(data: bytes) -> State:
    old = msgspec.msgpack.decode(data)
    keyframes, start = old["keyframes"], State(old["fingerprint"], old["checkpoints"])
    if keyframes and old["stage"] != "render":
        # Its log holds no crops. No frame has been returned yet, so it is tracked again, after those entries.
        length = keyframes + math.ceil(old["position"] / CHAPTER)
        masking = Masking(report=_same({"notices": old["notices"]}, Report))
        return msgspec.structs.replace(start, log_length=length, masking=masking).at(start=length)

    firsts = range(0, keyframes, CHAPTER)
    chapters = tuple(
        ChapterSpan(first, min(first + CHAPTER, keyframes), keyframes + n) for n, first in enumerate(firsts)
    )
    report = _same({name: old[name] for name in ("spans", "matched", "notices")}, Report)
    return msgspec.structs.replace(
        start,
        cursor=Cursor(old["stage"], old["cursor"], old["done"], old["position"] // CHAPTER),
        schedule=old["watch"] and _schedule(old["watch"]),
        tracking=Tracking(_roster(old["roster"]), prompt_ids=dict.fromkeys(old["placed"], NO_ID)),
        masking=Masking(
            _objects(old["shown"], {own["serial"]: own["id"] for own in old["roster"]["tracks"]}),
            report,
            frozenset(old["placed"]),
        ),
        recent=_recent(old["recent"], {own["role"]["id"]: own["role"]["label"] for own in old["shown"]}),
        log_length=keyframes + len(chapters),
        chapters=chapters,
    )


def entry(data: bytes) -> Entry:
    old = msgspec.msgpack.decode(data)
    if old["type"] == "keyframe":
        return _keyframe(old)
    roles = old["roles"]
    targets = {role["id"]: _target(role) for role in roles.values()}
    # These hold what had been followed backwards too, so no gap is left to fill.
    seeds = {
        index: Seeds(_masks((id, patch) for _, id, _, _, _, patch, _ in extra), {own[1]: own[3] for own in extra})
        for index, extra in old["extra"].items()
    }
    return Selected(Selection(targets, {key: role["id"] for key, role in roles.items()}, seeds), {}, old["last"])


def _same(fields: Any, kind: Any) -> Any:
    """For a value whose fields have not changed."""
    return unpack(pack(fields), kind)


def _optional(packed: Any) -> np.ndarray | None:
    return packed and array(packed)


def _masks(patches: Iterable[tuple[Any, Fields | None]]) -> MaskBatch[Any]:
    present = {id: patch for id, patch in patches if patch}
    logits = [array(patch["cells"]) / _STEPS for patch in present.values()]
    return MaskBatch.cropped(present, [array(patch["box"]) for patch in present.values()], logits)


def _keyframe(old: Fields) -> Keyframe:
    detections = tuple(
        Detection(key, id, label, score, array(box)) for key, id, label, score, box, _, _ in old["sightings"]
    )
    masks = _masks((own[0], own[5]) for own in old["sightings"]) or None
    return Keyframe(old["index"], old["time"], old["aspect"], _optional(old["camera"]), detections, masks)


def _schedule(old: Fields) -> Schedule:
    drift = old["drift"]
    flow = drift and Flow(array(drift["key"]), array(drift["picture"]), _optional(drift["origin"]))
    return Schedule(flow, array(old["picture"]), old["keyframe_time"], old["frames"])


def _roster(old: Fields) -> Roster:
    return Roster(tuple(map(_track, old["tracks"])), old["time"], old["next_serial"], old["next_id"])


def _track(old: Fields) -> Track:
    """It kept no course and no habits, so it gets those of a track that has been steady for a while."""
    box, memory = _optional(old["box"]), _same(old["memory"], DualMemory | None)
    path = course.begun(np.array([WHOLE if box is None else box]))[0]
    path[:, 1, :2] = array(old["velocity"])
    born, odds = (old["seen"] - 1, 3.0) if old["id"] else (old["seen"], 0.0)
    habits = Habits(old["seen"] - born + 0.1, odds, odds)
    return Track(
        old["serial"], old["id"], old["votes"], memory, box, path, born, old["seen"], old["misses"], odds, habits
    )


def _recent(old: Fields, labels: dict[int, str]) -> Recent:
    """Its embeddings lack the colours that a look has, so each track is looked at afresh."""
    judgements = {
        number: Judgement(
            ({id: Target(labels[id], {number: round(own, 4)}) for id, own in judged["chosen"].items() if id in labels},)
        )
        for number, judged in old["judgements"].items()
    }
    return Recent(tuple(map(_keyframe, old["keyframes"])), {}, judgements)


def _target(role: Fields) -> Target:
    return Target(role["label"], role["expressions"])


def _objects(shown: list[Fields], ids: dict[int, ObjectId]) -> Objects:
    followed = {
        own["role"]["id"]: Followed(
            _target(own["role"]),
            own["score"],
            own["vouched"],
            frozenset(ids[key] for key in own["company"] if key in ids),
            tuple(own["prompts"]),
            own["trail"] and _memory(own["trail"]),
        )
        for own in shown
    }
    return Objects(followed, _masks((own["role"]["id"], own["patch"]) for own in shown))


def _memory(trail: Fields) -> ObjectMemory:
    anchor, latest = _same([trail["anchor"], trail["latest"]], tuple[Memory, Memory | None])
    return ObjectMemory(anchor, latest, trail["worth"], trail["refreshed"], array(trail["box"]), trail["seen"])
