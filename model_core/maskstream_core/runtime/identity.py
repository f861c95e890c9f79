"""A name for all that decides a network's outputs, so that nothing made from an earlier version is taken for it."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from importlib.metadata import version
from textwrap import dedent
from types import ModuleType
from typing import Any

import numpy as np

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime.export import export
from maskstream_core.runtime.network import Network

_LIBRARIES = "torch", "transformers", "timm", "onnx", "onnxruntime"
"""They hold the layers, the exporter and the quantiser."""
_CONSTANTS = int, float, str, bytes, tuple, list, dict


def identity(network: type[Network], checkpoint: Checkpoint) -> str:
    """Changes with the weights, their configuration, the libraries, or any code that builds or quantises the graph."""
    packages = {_package(network), _package(export)}
    sources = [*_sources(network, packages, set()), *_sources(export, packages, set())]
    parts = checkpoint.fingerprint, checkpoint.config(), [version(name) for name in _LIBRARIES], sources
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _sources(code: Any, packages: set[str], visited: set[Any]) -> Iterator[str]:
    """The source of a class, function or module, and of all in `packages` that it names, directly or not."""
    if code in visited:
        return
    visited.add(code)
    source = dedent(inspect.getsource(code))
    yield source
    scope = vars(code if isinstance(code, ModuleType) else sys.modules[code.__module__])
    for name in sorted({node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)} & scope.keys()):
        value = inspect.unwrap(scope[name]) if callable(scope[name]) else scope[name]
        if inspect.isclass(value) or inspect.isfunction(value) or inspect.ismodule(value):
            if _package(value) in packages:
                yield from _sources(value, packages, visited)
        elif isinstance(value, np.ndarray):
            yield f"{name} = {value.tolist()}"
        elif isinstance(value, _CONSTANTS):
            yield f"{name} = {value!r}"


def _package(code: Any) -> str:
    return str(code.__name__ if isinstance(code, ModuleType) else code.__module__).partition(".")[0]
