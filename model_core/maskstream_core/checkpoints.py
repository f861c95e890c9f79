"""Finding a checkpoint's files: in a local folder, in the hub's cache, or by download."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError

from maskstream_core.types import ModelUnavailableError

# The revisions that the defaults were measured with, and that the shipped weights were fitted to.
_REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "google/owlvit-base-patch32": "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_FILES = ["*.json", "*.safetensors", "*.model", "*.txt"]
_LONGEST_WAIT = 24 * 3600


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path
    fingerprint: str
    """Tells weights apart, wherever they lie: a copy in a local folder has the hub's fingerprint."""

    def config(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "config.json").read_bytes()))
        except (OSError, ValueError) as error:
            raise ModelUnavailableError(f"The model {self.name} has no readable config.json: {error}") from error


def find(name: str, setting: str) -> Checkpoint:
    """Locate `name`: a folder, or a hub name with an optional `@revision`. `setting` is the field that chose it."""
    try:
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = _from_hub(name)
        return Checkpoint(name, folder, fingerprint(folder))
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise ModelUnavailableError(
            f"The model {name} could not be loaded ({reason}). "
            f"To use a copy on disk, set MASKSTREAM_{setting.upper()} to its folder."
        ) from error


def fingerprint(path: Path) -> str:
    """Hash a weights file, or those in a folder. Samples from across each file stand in for gigabytes."""
    files = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    if not files:
        raise FileNotFoundError(f"no .safetensors file in {path}")
    digest = hashlib.sha256()
    for file in files:
        size = file.stat().st_size
        with file.open("rb") as stream:
            for offset in range(0, size, max(size // 512, 4096)):
                stream.seek(offset)
                digest.update(stream.read(4096))
    return digest.hexdigest()[:16]


def _from_hub(name: str) -> Path:
    repository, _, revision = name.partition("@")
    pinned = revision or _REVISIONS.get(repository)
    download = partial(snapshot_download, repository, revision=pinned, allow_patterns=_FILES)
    # What is cached is used without a request, so that a start needs no network.
    with suppress(LocalEntryNotFoundError):
        folder = Path(download(local_files_only=True))
        if any(folder.glob("*.safetensors")):
            return folder
    # People set a huge timeout to mean none, and the hub's client cannot connect with one of over 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    return Path(download())
