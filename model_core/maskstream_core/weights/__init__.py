"""The weights that ship in the package, and the file format of all that this project trains."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from maskstream_core.types import ModelUnavailableError

if TYPE_CHECKING:
    from torch import Tensor

SHIPPED = Path(__file__).parent
FORMAT_VERSION = 1


def own_or_shipped(folder: Path, name: str) -> Path:
    """A recipe writes only the files that it trains. The others are those of the package."""
    return folder / name if (folder / name).exists() else SHIPPED / name


def save_weights(path: Path, kind: str, tensors: Mapping[str, "Tensor"], config: Mapping[str, Any]) -> None:
    """Write safetensors atomically, with the `config` that rebuilds the module."""
    header = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, "config": config})
    partial = path.with_name(path.name + ".partial")
    arrays = {name: own.detach().cpu().contiguous().numpy() for name, own in tensors.items()}
    partial.write_bytes(save(arrays, {"maskstream": header}))
    partial.replace(path)


def load_weights(path: Path, kind: str) -> tuple[dict[str, "Tensor"], dict[str, Any]]:
    """Return the tensors and the config that `save_weights` was given."""
    return _load(path, kind, "pt")


def load_arrays(path: Path, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The same without torch."""
    return _load(path, kind, "np")


def _load(path: Path, kind: str, framework: str) -> tuple[dict[str, Any], dict[str, Any]]:
    try:
        with safe_open(path, framework) as file:
            header = json.loads((file.metadata() or {}).get("maskstream", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (OSError, SafetensorError) as error:
        raise ModelUnavailableError(f"Cannot read the weights in {path}: {error}") from error
    if header.get("kind") != kind:
        raise ModelUnavailableError(f"{path} does not hold {kind} weights written by `maskstream train`.")
    if header["format_version"] > FORMAT_VERSION:
        raise ModelUnavailableError(f"{path} was written by a later release. Upgrade maskstream to load it.")
    return tensors, header["config"]
