"""A file's log: appending to it, and reading back what each pass needs. The state says where each chapter lies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from maskstream_core.engine.grounding.snapshots import Snapshot
from maskstream_core.engine.selection.hindsight import Chapter
from maskstream_core.engine.state.entries import Entry, Selected
from maskstream_core.engine.state.formats import load_entry, save_entry
from maskstream_core.engine.state.state import ChapterSpan, State
from maskstream_core.engine.support.journal import Note
from maskstream_core.engine.tracking.crops import TrackCrops, release
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.minqvis.pieces import Piece
from maskstream_core.types import Log, ObjectId


def append(state: State, entries: Iterable[Entry]) -> tuple[State, list[bytes]]:
    """The state that counts them, and what to hand to the log's keeper with it."""
    saved = [save_entry(entry) for entry in entries]
    return replace(state, log_length=state.log_length + len(saved)), saved


def end_chapter(state: State, crops_wanted: int) -> tuple[State, list[bytes]]:
    """End the one that is being tracked, unless it is empty. It gets the open pieces and their crops too."""
    if not state.cursor.keyframes:
        return state, []
    state, entries = append(
        replace(state, crops={}), [*release(state.crops, (), crops_wanted)[1], *state.tracking.cutting.open.values()]
    )
    chapters = (*state.chapters, ChapterSpan(state.cursor.start, state.log_length))
    return replace(state, chapters=chapters).at(keyframes=0, start=state.log_length), entries


def append_selection(state: State, selected: Selected) -> tuple[State, list[bytes]]:
    """This finishes the cursor's chapter."""
    chapters, number = list(state.chapters), state.cursor.chapter
    chapters[number] = replace(chapters[number], selected=state.log_length)
    state, entries = append(replace(state, chapters=tuple(chapters)), [selected])
    return state.at(chapter=number + 1, start=state.log_length), entries


@dataclass(frozen=True)
class LogReader:
    log: Log

    def chapter(self, span: ChapterSpan) -> Chapter:
        """Without masks and spots, which selection has no use for and which would fill the memory."""
        chapter = Chapter([], [], [], [])
        for entry in self._read(span.start, span.stop):
            match entry:
                case Keyframe():
                    chapter.keyframes.append(replace(entry, masks=None, spots=()))
                case TrackCrops():
                    chapter.crops.append(entry)
                case Piece():
                    chapter.pieces.append(entry)
                case Snapshot():
                    chapter.snapshots.append(entry)
        return chapter

    def chapters(self, state: State) -> Iterator[tuple[int, Chapter]]:
        """From the cursor's on, each with its number."""
        first = state.cursor.chapter
        return ((number, self.chapter(span)) for number, span in enumerate(state.chapters[first:], first))

    def notes(self, state: State) -> Iterator[Note]:
        """Those of the cursor's chapter."""
        return _only(Note, self._read(state.cursor.start, state.log_length))

    def last_frames(self, state: State) -> dict[ObjectId, int]:
        return {id: index for span in state.chapters for id, index in self._selected(span).last_frames.items()}

    def keyframes_to_mask(self, state: State) -> Iterator[tuple[Keyframe, int, Selected]]:
        """Those after the cursor, each with its chapter's number and selection."""
        first = state.cursor.chapter
        for number, span in enumerate(state.chapters[first:], first):
            selected = self._selected(span)
            yield from ((own, number, selected) for own in self._keyframes(span) if own.index > state.cursor.frame)

    def _keyframes(self, span: ChapterSpan) -> Iterator[Keyframe]:
        return _only(Keyframe, self._read(span.start, span.stop))

    def _selected(self, span: ChapterSpan) -> Selected:
        assert span.selected is not None
        return next(_only(Selected, self._read(span.selected, span.selected + 1)))

    def _read(self, start: int, stop: int) -> Iterator[Entry]:
        return map(load_entry, islice(self.log(start), stop - start))


def _only[Kind: Entry](kind: type[Kind], entries: Iterable[Entry]) -> Iterator[Kind]:
    return (entry for entry in entries if isinstance(entry, kind))
