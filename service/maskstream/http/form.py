"""The multipart form of `POST /v1/segment`."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import Request
from pydantic import BaseModel, Field
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from maskstream.errors import InputError
from maskstream.exports import FormatName
from maskstream.http.bodies import parse_json
from maskstream.options import Prompt, SessionOptions, parse

_CHUNK_BYTES = 2**20
_FIELD_BYTES = 2**15
_PLAIN_OPTIONS = ("profile", "min_score", "redact", "masks", "start", "end", "max_fps")


class _Output(BaseModel):
    format: FormatName = Field("ndjson", description="All but `ndjson` are sent only once the work has succeeded.")


def _repeatable(description: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "string"}, "default": [], "description": f"{description} Repeatable."}


def _plain(name: str) -> dict[str, Any]:
    schema = SessionOptions.model_json_schema()["properties"][name]
    if "anyOf" in schema:
        # A form says "none" with a blank. Given no default, /docs would make up a value and send it.
        schema |= {"anyOf": [{"const": ""}, schema["anyOf"][0]], "default": ""}
    return schema


FIELDS: dict[str, dict[str, Any]] = {
    "video": {"type": "string", "format": "binary", "description": "The video file."},
    "expression": _repeatable("A sentence that chooses objects, such as `the white car`."),
    "labels": _repeatable("Classes to track, such as `person,car`."),
    "box": _repeatable("An object to track, as `x0,y0,x1,y1` on the first frame."),
    "prompt": _repeatable('An object to track, as JSON such as `{"frame": 9, "points": [{"x": 40, "y": 60}]}`.'),
    **{name: _plain(name) for name in _PLAIN_OPTIONS},
    **_Output.model_json_schema()["properties"],
}
"""Each field with its schema."""


@dataclass(frozen=True)
class Form:
    video: UploadFile
    options: SessionOptions
    format: FormatName

    async def chunks(self) -> AsyncIterator[bytes]:
        await self.video.seek(0)
        while chunk := await self.video.read(_CHUNK_BYTES):
            yield chunk


@asynccontextmanager
async def read_form(request: Request, body: AsyncGenerator[bytes]) -> AsyncIterator[Form]:
    """Options may follow the video, so it waits in a temporary file that has no name and goes with the block."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise InputError("Send a multipart form with the file as `video`, as `curl -F video=@clip.mp4` does.")
    try:
        parts = await MultiPartParser(request.headers, body, max_files=1, max_part_size=_FIELD_BYTES).parse()
    except MultiPartException as error:
        raise InputError(f"The form cannot be read. {error.message}") from None
    try:
        video = parts.get("video")
        if not isinstance(video, UploadFile):
            raise InputError("The form needs the file itself as `video`, as `curl -F video=@clip.mp4` sends it.")
        texts = [(name, text) for name, text in parts.multi_items() if isinstance(text, str)]
        yield Form(video, *_choices(request.query_params.multi_items() + texts))
    finally:
        await parts.close()


def _choices(texts: list[tuple[str, str]]) -> tuple[SessionOptions, FormatName]:
    fields: dict[str, Any] = {"expressions": [], "labels": [], "prompts": []}
    for name, text in texts:
        if name not in FIELDS:
            raise InputError(f"Unknown field {name[:100]!r}. The fields are {', '.join(FIELDS)}.")
        if name == "expression":
            fields["expressions"].append(text)
        elif not text.strip():
            continue  # An HTML form sends the inputs that were left blank.
        elif name == "labels":
            fields["labels"].append(text)
        elif name == "box":
            fields["prompts"].append(parse(Prompt, box=text.strip("[]() ").replace(",", " ").split()))
        elif name == "prompt":
            fields["prompts"].append(parse_json(Prompt, text, "A prompt"))
        else:
            fields[name] = text.strip()
    output = parse(_Output, format=fields.pop("format", None))
    return parse(SessionOptions, **fields | ({"redact": True} if output.format == "blur" else {})), output.format
