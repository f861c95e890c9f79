"""Running networks as ONNX graphs, which are made once and cached on disk."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime.export import export, feed, onnxruntime, session_options
from maskstream_core.runtime.identity import identity
from maskstream_core.runtime.network import Call, Network

logger = logging.getLogger(__name__)
_calls: list[None] = []
"""One for each call in progress."""


def compiled(network: type[Network], checkpoint: Checkpoint) -> Call:
    path = _cache_path(network, checkpoint)
    if not path.exists():
        logger.info("Compiling %s from %s; this is done once", network.__name__, checkpoint.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            export(network(checkpoint.folder), Path(scratch) / path.name).replace(path)
    cores = torch.get_num_threads()
    half = _session(path, max(cores // 2, 1))
    whole = _session(path, cores) if cores > 1 else half

    def call(*inputs: Tensor) -> tuple[Tensor, ...]:
        with _running() as alone:
            outputs = (whole if alone else half).run(None, feed(network, inputs))
        return tuple(map(torch.from_numpy, outputs))

    return call


@contextmanager
def _running() -> Iterator[bool]:
    """Tells whether no other graph is running.

    Two calls on half the cores each finish a quarter sooner than two that fight over all. The numbers are the same.
    """
    _calls.append(None)
    try:
        yield len(_calls) == 1
    finally:
        _calls.pop()


def _session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    _share_memory()
    options = session_options()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.use_env_allocators", "1")
    # Idle threads would otherwise spin, on cores that decoding and the other networks need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A plan is kept for each input shape, and the mask decoder sees hundreds.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@cache
def _share_memory() -> None:
    """One arena for all graphs, since each would otherwise keep its own peak."""
    kinds = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", *kinds), None)


def _cache_path(network: type[Network], checkpoint: Checkpoint) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "maskstream" / f"{network.__name__}-{identity(network, checkpoint)}.onnx"
