"""Reading records: from lines, and across broken connections."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

from maskstream.records import (
    DroppedRecord,
    EndRecord,
    FrameRecord,
    Record,
    SessionWarning,
    StartRecord,
)

logger = logging.getLogger(__name__)


class Cursor:
    """Tells new records from those that a resumed connection repeats: `start`, and all since the last frame."""

    def __init__(self) -> None:
        self.next_index = 0
        self.start: StartRecord | None = None
        self._since_frame: set[str] = set()

    def advance(self, record: Record) -> bool:
        """Whether the record is new."""
        if isinstance(record, StartRecord):
            new = self.start is None
            self.start = record
        elif isinstance(record, FrameRecord | DroppedRecord):
            new = record.index >= self.next_index
            if new:
                self.next_index = record.index + 1
                self._since_frame.clear()
        else:
            text = record.model_dump_json()
            new = text not in self._since_frame
            self._since_frame.add(text)
        return new


class AsyncResults:
    """Iterate for the frames, or over `records()` for everything. The work runs while you read, and only once."""

    def __init__(self, records: AsyncGenerator[Record]) -> None:
        self._records = records
        self.session: str | None = None
        """The session's id, once results have begun."""
        self.warnings: list[SessionWarning] = []
        """What the service had to say at the end, such as that a sentence matched nothing."""

    async def records(self) -> AsyncGenerator[Record]:
        """Every record from `start` to `end`. A failure is raised, after the records that came before it."""
        async with aclosing(self._records):
            async for record in self._records:
                if isinstance(record, StartRecord):
                    self.session = record.session
                elif isinstance(record, EndRecord):
                    self.warnings = record.warnings
                yield record

    async def __aiter__(self) -> AsyncGenerator[FrameRecord]:
        async with aclosing(self.records()) as records:
            async for record in records:
                if isinstance(record, FrameRecord):
                    yield record
        for warning in self.warnings:
            logger.warning("%s", warning.message)
