"""Turning `-o` and `--format` into the place and form of each output."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from maskstream.errors import InputError
from maskstream.exports import FORMATS, FormatName

# Where formats share a suffix, it suggests the first.
SUGGESTED: dict[str, FormatName] = {FORMATS[name].suffix: name for name in reversed(FORMATS)} | {".jsonl": "ndjson"}


@dataclass(frozen=True)
class Target:
    format: FormatName
    path: Path | None
    """None is standard output."""
    derived: bool = False
    """Whether it was named after its input, in a folder of outputs."""

    @property
    def is_folder(self) -> bool:
        return self.format == "davis" and self.path is not None and self.path.suffix.lower() != ".zip"

    def is_done(self, source: Path) -> bool:
        """Outputs appear only when whole, so one that is there and no older than its input is done."""
        if not (self.derived and self.path and self.path.exists()):
            return False
        return self.path.stat().st_mtime >= source.stat().st_mtime


def choose_targets(sources: Sequence[Path], output: str | None, format: FormatName | None) -> list[Target]:
    """One target for each source."""
    if output in (None, "-"):
        if len(sources) > 1:
            raise InputError("Several videos need -o FOLDER.")
        return [Target(format or "ndjson", None)]
    path = Path(output).expanduser()
    if len(sources) == 1 and (format == "davis" or not (path.is_dir() or output.endswith(("/", os.sep)))):
        return [Target(format or _suggested(path), path)]
    if not path.is_dir() and (path.exists() or path.suffix.lower() in SUGGESTED):
        raise InputError(f"{path} must be a folder, to hold an output for each video.")
    targets = [_inside(path, source, format or "ndjson") for source in sources]
    taken: dict[str, Path] = {}
    for source, target in zip(sources, targets, strict=True):
        # Many file systems ignore case.
        other = taken.setdefault(str(target.path).casefold(), source)
        if other != source:
            raise InputError(f"{other} and {source} would both be written to {target.path}. Use two folders.")
    return targets


def protect(inputs: Sequence[Path], targets: Sequence[Target]) -> None:
    """Refuse to write over an input, by whatever name or link."""
    identities = {_identity(path) for path in inputs if path.exists()}
    for target in targets:
        if target.path and target.path.exists() and _identity(target.path) in identities:
            raise InputError(f"{target.path} is an input, and will not be written over.")


def name_of(source: Path) -> str:
    name = source.resolve().name if source.is_dir() else source.stem
    return name.encode(errors="replace").decode()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _suggested(path: Path) -> FormatName:
    if path.suffix and path.suffix.lower() not in SUGGESTED:
        raise InputError(
            f"The suffix {path.suffix} suggests no format. Use one of {', '.join(SUGGESTED)}, or --format."
        )
    return SUGGESTED.get(path.suffix.lower(), "ndjson")


def _inside(folder: Path, source: Path, format: FormatName) -> Target:
    suffix = FORMATS[format].suffix
    if format == "davis":
        suffix = ""
    elif SUGGESTED[suffix] != format:
        # Or an overlay from an earlier run would pass for a blurred video.
        suffix = f".{format}{suffix}"
    return Target(format, folder / (name_of(source) + suffix), derived=True)
