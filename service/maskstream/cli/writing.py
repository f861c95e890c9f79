"""Writing records to a target. A file appears whole or not at all."""

import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from maskstream.cli.console import warn
from maskstream.cli.flags import read_settings
from maskstream.cli.targets import Target, name_of
from maskstream.errors import InputError, MaskstreamError
from maskstream.exports import FORMATS, export
from maskstream.exports.results import Results
from maskstream.exports.weak import listed
from maskstream.ndjson import line
from maskstream.records import ErrorRecord, Record
from maskstream.video import Limits, VideoFile, as_file


def write(
    records: Iterable[Record],
    target: Target,
    video: Path | None,
    *,
    ids: Collection[int] | None = None,
    overwrite: bool = False,
) -> None:
    """`overwrite` lets a folder of PNGs be replaced."""
    if target.format == "ndjson" and target.path is None:
        _write_lines(Results(records, None, ids, "").records(), sys.stdout.buffer)
        return
    if target.path is None and sys.stdout.isatty() and FORMATS[target.format].suffix in (".mp4", ".zip"):
        raise InputError(f"The {target.format} format is not text. Name a file with -o.")
    if target.path and target.is_folder:
        _check_folder(target.path, overwrite)
    with _draft(target) as output:
        if target.format == "ndjson":
            _write_lines(Results(records, None, ids, "").records(), output)
        elif video and FORMATS[target.format].needs_video:
            limits = Limits(read_settings().max_pixels)
            with as_file(video) as file:
                weak = export(target.format, records, output, VideoFile.from_path(file, limits=limits), ids=ids)
            if weak:
                warn(f"{video}: something was hidden on weak evidence in these seconds, so watch them: {listed(weak)}")
        else:
            export(target.format, records, output, ids=ids, name=name_of(video) if video else "video")


def _write_lines(records: Iterable[Record], output: BinaryIO) -> None:
    """Each line is passed on at once, and results that have begun always get their closing record."""

    def put(record: Record) -> None:
        output.write(line(record))
        output.flush()

    begun = False
    try:
        for record in records:
            put(record)
            begun = True
    except MaskstreamError as error:
        if begun:
            put(ErrorRecord.of(error))
        raise


@contextmanager
def _draft(target: Target) -> Iterator[BinaryIO]:
    path = target.path
    # Renaming over a pipe or a device, such as /dev/stdout, would replace the thing itself.
    if path is None or path.is_fifo() or path.is_char_device():
        with TemporaryDirectory(prefix="maskstream-") as scratch, Path(scratch, "draft").open("w+b") as output:
            yield output
            output.seek(0)
            with path.open("wb") if path else nullcontext(sys.stdout.buffer) as sink:
                shutil.copyfileobj(output, sink)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".maskstream-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft")
        try:
            with draft.open("w+b") as output:
                yield output
        except MaskstreamError:
            if target.format == "ndjson" and draft.stat().st_size:
                kept = draft.replace(path.with_stem(f"{path.stem}.partial"))
                warn(f"The records up to the failure are in {kept}.")
            raise
        if target.is_folder:
            draft = _unpack(draft)
        if path.exists():
            shutil.copymode(path, draft)
            if target.is_folder:
                path.rename(Path(scratch, "replaced"))
        draft.replace(path)


def _check_folder(path: Path, overwrite: bool) -> None:
    found = list(path.iterdir()) if path.exists() else []
    if path.resolve() == Path.cwd() or any(file.suffix != ".png" and file.name != "ids.json" for file in found):
        raise InputError(f"The PNGs need a folder of their own, and {path} is in use.")
    if found and not overwrite:
        raise InputError(f"{path} already holds PNGs. Pass --overwrite to replace them all.")


def _unpack(archive: Path) -> Path:
    folder = archive.with_name("unpacked")
    shutil.unpack_archive(archive, folder, "zip")
    return folder
