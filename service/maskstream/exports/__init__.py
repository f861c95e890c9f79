"""Records as files that other tools open. The writers load on first use, so importing this is cheap."""

import pkgutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, Literal

from maskstream.errors import ExportError

if TYPE_CHECKING:
    from maskstream.exports.weak import Stretch
    from maskstream.records import Record
    from maskstream.video import VideoFile

FormatName = Literal["ndjson", "mp4", "matte", "blur", "coco", "ytvis", "davis", "mot"]


@dataclass(frozen=True)
class Format:
    media_type: str
    suffix: str
    writer: str
    needs_video: bool = False


FORMATS: dict[FormatName, Format] = {
    "ndjson": Format("application/x-ndjson", ".ndjson", "text:write_ndjson"),
    "mp4": Format("video/mp4", ".mp4", "overlay:write_overlay", needs_video=True),
    "matte": Format("video/mp4", ".mp4", "matte:write_matte", needs_video=True),
    "blur": Format("video/mp4", ".mp4", "blur:write_blur", needs_video=True),
    "coco": Format("application/json", ".json", "datasets:write_coco"),
    "ytvis": Format("application/json", ".json", "datasets:write_ytvis"),
    "davis": Format("application/zip", ".zip", "davis:write_davis"),
    "mot": Format("text/plain", ".txt", "text:write_mot"),
}


def export(
    format: FormatName,
    records: Iterable[Record],
    output: BinaryIO,
    video: VideoFile | None = None,
    *,
    ids: Collection[int] | None = None,
    name: str = "video",
) -> list[Stretch]:
    """Writes `records`, which are read once and may still be arriving, to the seekable `output`.

    `ids` keeps only those objects, and `name` is what COCO calls the video. This raises if the records close with
    an error or do not close, and `output` is then worthless: publish it only afterwards. A blur returns the
    stretches in which something was hidden on weak evidence.
    """
    from maskstream.exports.pointed import narrow_to_pointed
    from maskstream.exports.results import Results

    if FORMATS[format].needs_video and video is None:
        raise ExportError(f"The {format} format needs the video as well as the records.")
    if FORMATS[format].needs_video and not ids:
        records = narrow_to_pointed(records)
    write = pkgutil.resolve_name(f"{__name__}.{FORMATS[format].writer}")
    return write(Results(records, video, ids, name), output) or []


def preview(video: VideoFile, output: BinaryIO) -> None:
    """Writes a small copy of the video, with no masks, that any browser plays."""
    from maskstream.exports.movie import write_preview

    write_preview(video, output)
