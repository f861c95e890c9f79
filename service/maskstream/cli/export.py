"""`maskstream export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from maskstream.cli import flags
from maskstream.cli.console import console
from maskstream.cli.targets import choose_targets, protect
from maskstream.errors import InputError

if TYPE_CHECKING:
    from maskstream.records import Record


def export(
    records: Annotated[Path, Argument(metavar="RECORDS", exists=True, dir_okay=False, help="Saved NDJSON records.")],
    video: Annotated[
        Path | None, Argument(metavar="VIDEO", exists=True, help="Their video, which mp4, matte and blur need.")
    ] = None,
    output: flags.Output = None,
    format: flags.Format = None,
    ids: Annotated[
        str | None, Option(metavar="N,...", help="Keep only these objects.", rich_help_panel=flags.OUTPUT)
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a folder of PNGs.", rich_help_panel=flags.OUTPUT)
    ] = False,
) -> None:
    """Turn saved records into another format, without running a model."""
    from maskstream.cli.writing import write

    [target] = choose_targets([video or records], output, format)
    protect([records, video or records], [target])
    write(read_saved(records), target, video, ids=None if ids is None else _read_ids(ids), overwrite=overwrite)
    if target.path:
        console.print(f"Wrote {target.path}")


def _read_ids(text: str) -> set[int]:
    numbers = text.replace(",", " ").split()
    if not numbers or not all(number.isdecimal() for number in numbers):
        raise InputError(f"--ids takes numbers with commas between them, such as 1,4, and not {text!r}.")
    return set(map(int, numbers))


def read_saved(path: Path) -> Iterator[Record]:
    from pydantic import ValidationError

    from maskstream.ndjson import read_record
    from maskstream.options import describe

    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip() and (record := read_record(line)):
                        yield record
                except ValidationError as error:
                    raise InputError(
                        f"{path}, line {number}, is not a record: {describe(error.errors()[:1])}"
                    ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. The records come first, and then the video.") from None
