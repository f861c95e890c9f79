"""The parts of the OpenAPI schema that FastAPI cannot infer, because our routes read and write bodies themselves."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from maskstream.errors import error_types
from maskstream.exports import FORMATS
from maskstream.http.form import FIELDS
from maskstream.http.problems import NDJSON, PROBLEM, Problem
from maskstream.options import SessionOptions, SessionUpdate
from maskstream.records import RECORD, Record

Responses = dict[int | str, dict[str, Any]]

_REFERENCE = "#/components/schemas/{model}"
_BINARY = {"schema": {"type": "string", "format": "binary"}}


def components() -> dict[str, Any]:
    """The schemas that this module refers to."""
    named: TypeAdapter[Any] = TypeAdapter(tuple[Record, Problem, SessionOptions, SessionUpdate])
    record = RECORD.json_schema(ref_template=_REFERENCE)
    del record["$defs"]
    return named.json_schema(ref_template=_REFERENCE)["$defs"] | {"Record": record}


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    return {"requestBody": {"content": {"application/json": {"schema": _reference(model.__name__)}}}}


def binary_body(*media_types: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": dict.fromkeys(media_types, _BINARY)}}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=name)}


def _problems() -> Responses:
    meanings: dict[int, list[str]] = {}
    for error in error_types():
        meanings.setdefault(error.http_status, []).append(f"`{error.code}`: {error.__doc__}")
    return {
        status: {"description": "\n\n".join(lines), "content": {PROBLEM: {"schema": _reference("Problem")}}}
        for status, lines in sorted(meanings.items())
    }


PROBLEMS = _problems()
FORM = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "required": ["video"],
                    "properties": FIELDS,
                    "additionalProperties": False,
                },
                "encoding": {name: {"explode": True} for name, field in FIELDS.items() if "items" in field},
            }
        },
    }
}
WEAK_HEADER = "maskstream-weak-evidence"
RESULTS: Responses = {
    200: {
        "headers": {
            WEAK_HEADER: {
                "description": "The seconds in which a `blur` rests on weak evidence, as in `0.0-1.2, 3.5-4.0`.",
                "schema": {"type": "string"},
            }
        },
        "description": "One record a line, closing with `end` or `error`; or the file that `format` asks for.",
        "content": {NDJSON: {"schema": _reference("Record")}}
        | {format.media_type: {} for format in FORMATS.values() if format.media_type != NDJSON},
    }
}
FRAME: Responses = {
    200: {
        "description": "The frame's record.",
        "content": {
            "application/json": {"schema": {"oneOf": [_reference("FrameRecord"), _reference("DroppedRecord")]}}
        },
    }
}
PREVIEW: Responses = {200: {"description": "An MP4 file.", "content": {"video/mp4": _BINARY}}}
