"""Records and options as protobuf messages, and back. Fields have the same names on both sides."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from maskstream.options import SessionOptions, SessionUpdate, parse
from maskstream.records import RECORD, Record
from maskstream.v1 import segmenter_pb2 as pb


def to_response[Response: (pb.TrackResponse, pb.SegmentResponse)](record: Record, kind: type[Response]) -> Response:
    fields = record.model_dump(exclude={"type"})
    for item in fields.get("objects", ()):
        if outlines := item["mask"].get("polygons"):
            item["mask"]["polygons"] = [{"coordinates": outline} for outline in outlines]
    response: dict[str, Any] = {record.type: fields}
    return kind(**response)


def to_record(response: pb.TrackResponse | pb.SegmentResponse) -> Record | None:
    """None for `opened`, and for a kind of record from a later release."""
    kind = response.WhichOneof("record")
    if kind is None or kind == "opened":
        return None
    fields = MessageToDict(
        getattr(response, kind), preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    if kind == "progress":
        fields.setdefault("total", None)
    for item in fields.get("objects", ()):
        item["mask"]["polygons"] = [outline["coordinates"] for outline in item["mask"]["polygons"]]
        if "counts" in item["mask"]:
            del item["mask"]["polygons"]
    return RECORD.validate_python({"type": kind, **fields})


def options_message(options: SessionOptions) -> pb.Options:
    return pb.Options(**options.model_dump(exclude_defaults=True))


def to_options(message: pb.Options) -> SessionOptions:
    return parse(SessionOptions, **_given(message) | {"prompts": _prompts(message)})


def update_message(update: SessionUpdate) -> pb.Update:
    expressions = None if update.expressions is None else pb.Expressions(texts=update.expressions)
    return pb.Update(expressions=expressions, prompts=[prompt.model_dump() for prompt in update.prompts])


def to_update(message: pb.Update) -> SessionUpdate:
    expressions = list(message.expressions.texts) if message.HasField("expressions") else None
    return parse(SessionUpdate, expressions=expressions, prompts=_prompts(message))


def _given(message: Message) -> dict[str, Any]:
    return MessageToDict(message, preserving_proto_field_name=True)


def _prompts(message: pb.Options | pb.Update) -> list[dict[str, Any]]:
    # On the wire, a coordinate of 0 cannot be told from a missing one.
    return [
        _given(prompt) | {"points": [{"x": 0, "y": 0} | _given(point) for point in prompt.points]}
        for prompt in message.prompts
    ]
