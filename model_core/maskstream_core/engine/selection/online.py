"""Selection with no look-ahead: each sentence is judged anew on each keyframe, from the recent past."""

from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding.embeddings import RunningEmbedding, embed_newest
from maskstream_core.engine.grounding.snapshots import may_search
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.search import Found, Place, search
from maskstream_core.engine.selection.selection import Selection, chosen, everything
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, complete
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.tabulate import confirmed, tabulate, with_embeddings
from maskstream_core.engine.tracking.track import Tracking
from maskstream_core.interfaces import SELECTED, SelectorMemory
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId


class Judgement(msgspec.Struct, frozen=True):
    """A sentence's own state."""

    memory: SelectorMemory = {}
    chosen: dict[ObjectId, float] = {}
    next_search: float = 0.0
    search_wait: float = settings.FIRST_SEARCH_WAIT


class Recent(msgspec.Struct, frozen=True):
    """This stage's state on a stream."""

    keyframes: tuple[Keyframe, ...] = ()
    embeddings: dict[ObjectId, RunningEmbedding] = {}
    judgements: dict[int, Judgement] = {}

    def adding(self, keyframe: Keyframe) -> "Recent":
        """This is kept up without sentences too, so that one given in mid-stream has a past to judge."""
        light = replace(keyframe, leftovers=keyframe.leftovers[:0], masks=None)
        window = [own for own in (*self.keyframes, light) if keyframe.time - own.time <= settings.RECENT_SECONDS]
        window = window[-settings.RECENT_KEYFRAMES :]
        present = set(confirmed(window).values())
        embeddings = [(id, own) for id, own in self.embeddings.items() if id in present]
        return Recent(tuple(window), dict(embeddings[-settings.RECENT_EMBEDDINGS :]), self.judgements)


def select(
    context: Context,
    before: Recent,
    tracking: Tracking,
    keyframe: Keyframe,
    image: np.ndarray,
    visible: Mapping[ObjectId, str],
) -> tuple[Recent, Tracking, Selection]:
    """`visible` labels the objects that had a mask on the last keyframe. What is found takes ids from `tracking`."""
    recent, sentences = before.adding(keyframe), context.request.expressions
    if not sentences:
        return replace(recent, judgements={}), tracking, everything(tracking.labels)

    journal = Journal(context.models.parallelism)
    table = tabulate(list(recent.keyframes), confirmed(recent.keyframes))
    embeddings = complete(embed_newest(context, journal, table, image, recent.embeddings), context.on_progress)
    table = with_embeddings(table, {id: own.total for id, own in embeddings.items()}, context.models.appearance.width)
    judgements = {
        number: _judge(context, recent.judgements.get(number, Judgement()), table, sentence, set(visible))
        for number, sentence in sentences.items()
    }

    due = {n: sentences[n] for n, own in judgements.items() if not own.chosen and keyframe.time >= own.next_search}
    places = [Place(keyframe, lambda: image)] if may_search(context) else []
    found = complete(search(context, journal, table, due, places, tracking.next_id), context.on_progress)
    judgements |= {number: _after_search(judgements[number], found, number, keyframe.time) for number in due}
    if found.labels:
        tracking = tracking.reserving(max(found.labels) + 1 - tracking.next_id)

    choices = {number: judgement.chosen for number, judgement in judgements.items()}
    targets = chosen({**visible, **tracking.labels, **found.labels}, choices)
    return Recent(recent.keyframes, embeddings, judgements), tracking, Selection(targets, seeds=found.seeds)


def _judge(context: Context, before: Judgement, table: TrackTable, sentence: str, visible: set[ObjectId]) -> Judgement:
    # The selector speaks only of what is in view, and one miss by the detector must not hand the choice to another.
    rows = table.last_rows[np.isin(table.ids, list(visible & before.chosen.keys()))]
    rows = np.setdiff1d(rows, table.newest_rows)
    newest = np.full(len(rows), len(table.times) - 1)
    table = table.adding_rows(table.track[rows], newest, table.scores[rows], table.boxes[rows])

    memory, confidences = context.models.selector.follow(before.memory, table, sentence)
    context.on_progress()
    pairs = zip(table.ids.tolist(), confidences.tolist(), strict=True)
    now = {id: value for id, value in pairs if value > (settings.STAYS_CHOSEN if id in before.chosen else SELECTED)}
    # With nothing better, a hidden choice stands, and so does what a search found for as long as it is in view.
    unjudged = visible.union(table.ids.tolist()) - set(table.ids[table.track[table.newest_rows]].tolist())
    return replace(
        before, memory=memory, chosen=now or {id: own for id, own in before.chosen.items() if id in unjudged}
    )


def _after_search(before: Judgement, found: Found, number: int, time: float) -> Judgement:
    """Searches that find nothing grow ever rarer. What was found and is lost again is soon sought anew."""
    wait = settings.FIRST_SEARCH_WAIT / 2 if number in found.choices else before.search_wait
    longer = min(2 * wait, settings.LONGEST_SEARCH_WAIT)
    return Judgement(before.memory, found.choices.get(number, {}), time + wait, longer)
