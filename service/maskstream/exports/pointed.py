"""Someone who points at an object and asks for nothing else wants a video of that object alone."""

from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile

from maskstream.ndjson import line
from maskstream.records import RECORD, FrameRecord, Record, StartRecord


def narrow_to_pointed(records: Iterable[Record]) -> Iterator[Record]:
    """Records pass as they are if their session has sentences or labels, or no prompts, or works for a blur."""
    records = iter(records)
    for start in records:
        if isinstance(start, StartRecord) and start.prompts and not (start.expressions or start.labels or start.redact):
            yield from _asked_for(chain([start], records))
        else:
            yield from chain([start], records)


def _asked_for(records: Iterable[Record]) -> Iterator[Record]:
    """The records wait on disk, since an object is wanted also on the frames before the one where it is pointed at."""
    ids: set[int] = set()
    with TemporaryFile() as saved:
        for record in records:
            if isinstance(record, FrameRecord):
                ids.update(tracked.id for tracked in record.objects if tracked.prompts or tracked.expressions)
            saved.write(line(record))
        saved.seek(0)
        for record in map(RECORD.validate_json, saved):
            yield record.with_only(ids) if isinstance(record, FrameRecord) else record
