"""`max_objects`, applied before SAM is paid for."""

from collections.abc import Mapping

from maskstream_core.engine.masks.objects import Followed, Objects
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.selection.selection import Target
from maskstream_core.types import Notice, ObjectId, Request


def over_limit(request: Request) -> Notice:
    message = f"Some frames held more than {request.max_objects} objects. The least certain were left out."
    return Notice("object_limit", message)


def admitted(request: Request, before: Objects, scene: Scene) -> tuple[dict[ObjectId, Target], bool]:
    """The objects to make masks for, and whether any that might have been returned was left out.

    What was pointed at comes first, then what is seen now, then what would have to be sought; the surest of each first.
    """
    pointed = {id: Target(own.target.label) for id, own in before.followed.items() if own.prompts}
    earlier = {id: own.target for id, own in before.followed.items()}
    targets = pointed | scene.selection.inherited(earlier) | scene.selection.targets
    seen = {id: own.score for id, own in scene.detections.items()} | scene.seeds.scores
    scores = {id: own.score for id, own in before.followed.items() if before.is_sought(id, scene.keyframe.time)} | seen
    ranked = sorted(targets.keys() & scores.keys(), key=lambda id: (id not in pointed, id not in seen, -scores[id], id))
    left_out = [id for id in ranked[request.max_objects :] if id in pointed or scores[id] >= request.min_score]
    is_over = any(id in seen or id in before.masks for id in left_out)
    return {id: targets[id] for id in ranked[: request.max_objects]}, is_over


def has_room_for_a_prompt(request: Request, objects: Objects) -> bool:
    return sum(bool(own.prompts) for own in objects.visible.values()) < request.max_objects


def returned(request: Request, objects: Mapping[ObjectId, Followed]) -> tuple[list[ObjectId], bool]:
    """The same for one frame's record: a new prompt, or a frame between two keyframes' objects, can make too many."""
    ids = [id for id, own in objects.items() if own.prompts or own.score >= request.min_score]
    ids.sort(key=lambda id: (not objects[id].prompts, -objects[id].score, id))
    return sorted(ids[: request.max_objects]), len(ids) > request.max_objects
