"""Records as lines of JSON, and back."""

from collections.abc import AsyncGenerator, AsyncIterable

from pydantic import ValidationError

from maskstream.records import RECORD, ErrorRecord, Record


def line(record: Record) -> bytes:
    return RECORD.dump_json(record) + b"\n"


def read_record(text: str | bytes) -> Record | None:
    """None for a type of record from a later release."""
    try:
        return RECORD.validate_json(text)
    except ValidationError as error:
        if error.errors()[0]["type"] == "union_tag_invalid":
            return None
        raise


async def read_records(chunks: AsyncIterable[bytes]) -> AsyncGenerator[Record]:
    """The records in NDJSON that arrives in any pieces. An error record is raised."""
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for text in lines:
            record = read_record(text)
            if isinstance(record, ErrorRecord):
                raise record.error()
            if record:
                yield record
