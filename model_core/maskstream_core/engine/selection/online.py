"""Selection with no look-ahead: each sentence is judged anew on each keyframe, from the recent past."""

from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding.finds import Registry
from maskstream_core.engine.grounding.places import Place
from maskstream_core.engine.grounding.search import Search
from maskstream_core.engine.grounding.track_looks import RunningLook, look_at_newest
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.answer import answers
from maskstream_core.engine.selection.past import Judgement, Past
from maskstream_core.engine.selection.selection import Selection, Target, everything, joined, selected
from maskstream_core.engine.selection.wishes import to_outline
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, complete
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.tabulate import confirmed, tabulate
from maskstream_core.engine.tracking.track import Tracking
from maskstream_core.types import ObjectId


class Recent(msgspec.Struct, frozen=True):
    """This stage's state on a stream."""

    keyframes: tuple[Keyframe, ...] = ()
    looks: dict[ObjectId, RunningLook] = {}
    judgements: dict[int, Judgement] = {}

    def adding(self, keyframe: Keyframe) -> "Recent":
        """This is kept up without sentences too, so that one given in mid-stream has a past to judge."""
        light = replace(keyframe, masks=None, spots=(), pointed=())
        window = [own for own in (*self.keyframes, light) if keyframe.time - own.time <= settings.RECENT_SECONDS]
        window = window[-settings.RECENT_KEYFRAMES :]
        present = set(confirmed(window).values())
        looks = [(id, own) for id, own in self.looks.items() if id in present]
        return Recent(tuple(window), dict(looks[-settings.RECENT_LOOKS :]), self.judgements)


def select(
    context: Context,
    before: Recent,
    tracking: Tracking,
    keyframe: Keyframe,
    image: np.ndarray,
    visible: Mapping[ObjectId, np.ndarray],
) -> tuple[Recent, Tracking, Selection]:
    """`visible` holds the boxes of the last keyframe's masks. What is found takes ids from `tracking`."""
    recent, subjects, redact = before.adding(keyframe), context.subjects, context.request.redact
    if not subjects:
        return replace(recent, judgements={}), tracking, everything({} if redact else tracking.labels)

    journal, registry = Journal(context.models.parallelism), Registry(tracking.next_id)
    table = tabulate(list(recent.keyframes), confirmed(recent.keyframes))
    every = [each for own in subjects.values() for subject in own for each in subject.with_relatives()]
    looks, heads = recent.looks, any(own.needs_head for own in every)
    if any(own.classes and not (redact and own.is_bare and not own.excepted) for own in every):
        looks = complete(look_at_newest(context, journal, table, image, looks, heads), context.on_progress)
    visible = {} if keyframe.camera is None else visible
    for id in visible.keys() - set(table.ids.tolist()):
        registry.note(keyframe.index, id, visible[id])

    search = Search(context, journal, [Place(len(table.times) - 1, lambda: image)])
    given, judgements, targets = {}, {}, dict[ObjectId, Target]()
    for number, own in subjects.items():
        past = Past(context, recent.judgements.get(number, Judgement()), table, looks, search, registry, visible)
        given[number] = complete(answers(context, past, past.choose, own), context.on_progress)
        judgements[number] = past.judgement(number, [to_outline(each) if redact else each for each in given[number]])
        for part in judgements[number].targets:
            targets = joined(targets, part)
    selection = replace(selected(context, given, table), targets=targets)
    return Recent(recent.keyframes, looks, judgements), tracking.reserving_up_to(registry.next_id), selection
