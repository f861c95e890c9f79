"""Reading users' files, with errors that name the file and the cause."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}


class DataError(Exception):
    """A recipe, data set or result file cannot be used as it is."""


@contextmanager
def reading(source: Path | str) -> Iterator[None]:
    """Turn whatever goes wrong while reading `source` into a `DataError`."""
    try:
        yield
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()[:3]]
        raise DataError(f"{source}: {'; '.join(faults)}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise DataError(f"{source}: {error.strerror or error}") from error
    except ValueError as error:
        raise DataError(f"{source}: {error}") from error


def read_text(path: Path) -> str:
    with reading(path):
        return path.read_text(encoding="utf-8-sig")


def read_json[Shape](path: Path, shape: type[Shape]) -> Shape:
    with reading(path):
        return TypeAdapter(shape).validate_json(read_text(path))


def find_video(name: str, *folders: Path) -> Path | None:
    """The folder of frames or the video file that bears a name, in the first of `folders` that has one."""
    for folder in folders:
        if (folder / name).is_dir():
            return folder / name
        if file := next((path for path in sorted(folder.glob("*.*")) if path.stem == name), None):
            return file
    return None


def frame_positions(source: Path | None, names: Sequence[str]) -> list[int]:
    """Where each named frame comes in `source`, from 0.

    A folder may hold more frames than are named. In a video file, a frame's name is its position.
    With no source, the named frames are taken to be all that there are.
    """
    if source is None:
        return list(range(len(names)))
    if source.is_dir():
        pictures = [path for path in source.glob("[!.]*") if path.suffix.lower() in PICTURE_SUFFIXES]
        order = {path.stem: position for position, path in enumerate(sorted(pictures, key=natural_order))}
    else:
        order = {name: int(name) for name in names if name.isdecimal()}
    if missing := [name for name in names if name not in order]:
        raise DataError(f"{source} has no frame named {missing[0]}.")
    return [order[name] for name in names]


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts 2.jpg before 10.jpg."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d{1,255})", path.name.casefold())]
