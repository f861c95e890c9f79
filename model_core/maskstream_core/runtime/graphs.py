"""Networks as ONNX graphs, mostly in 8 bits, made once and cached on disk."""

import hashlib
import inspect
import logging
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime.network import Call, Network

# ONNX Runtime reports usage to its makers unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

logger = logging.getLogger(__name__)
_calls: list[None] = []
"""One for each call in progress."""


def compiled(network: type[Network], checkpoint: Checkpoint) -> Call:
    path = _cache_path(network, checkpoint)
    if not path.exists():
        logger.info("Compiling %s from %s; this is done once", network.__name__, checkpoint.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            _export(network(checkpoint.folder), Path(scratch) / path.name).replace(path)
    cores = torch.get_num_threads()
    half = _session(path, max(cores // 2, 1))
    whole = _session(path, cores) if cores > 1 else half

    def call(*inputs: Tensor) -> tuple[Tensor, ...]:
        with _running() as alone:
            outputs = (whole if alone else half).run(None, _feed(network, inputs))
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
    options = _options()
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
    makers = checkpoint.fingerprint, version("maskstream"), onnxruntime.__version__, inspect.getsource(network)
    key = hashlib.sha256(" ".join(makers).encode()).hexdigest()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "maskstream" / f"{network.__name__}-{key[:16]}.onnx"


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return options


def _feed(network: type[Network], inputs: tuple[Tensor, ...]) -> dict[str, object]:
    return {name: tensor.contiguous().numpy() for name, tensor in zip(network.free_axes, inputs, strict=True)}


def _export(network: Network, path: Path) -> Path:
    axes = {name: {axis: f"{name}{axis}" for axis in (0, *free)} for name, free in network.free_axes.items()}
    examples = network.examples()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        # Tracing takes seconds where the default exporter takes minutes.
        torch.onnx.export(
            network.eval(), examples[0], path, dynamo=False, opset_version=20, input_names=[*axes], dynamic_axes=axes
        )
    if network.int8_linear or network.int8_convolutions:
        kind = type(network)
        del network
        # The quantiser logs advice through the root logger.
        logging.disable(logging.WARNING)
        try:
            _quantize(kind, examples, path)
        finally:
            logging.disable(logging.NOTSET)
    return path


def _quantize(network: type[Network], examples: list[tuple[Tensor, ...]], path: Path) -> None:
    import onnx
    from onnxruntime import quantization

    def nodes(pattern: str) -> list[str]:
        return [node.name for node in onnx.load(path).graph.node if re.search(pattern, node.name)]

    class Examples(quantization.CalibrationDataReader):
        feeds = (_feed(network, example) for example in examples)

        def get_next(self) -> dict[str, object] | None:
            return next(self.feeds, None)

    # Weights get 7 bits, since with 8 the products overflow on CPUs without VNNI.
    weights = {"per_channel": True, "reduce_range": True}
    if network.int8_convolutions:
        folding = _options()
        folding.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        folding.optimized_model_filepath = str(folded := path.with_suffix(".folded"))
        onnxruntime.InferenceSession(path, folding, providers=["CPUExecutionProvider"])
        folded.replace(path)
        quantization.quantize_static(
            path,
            path,
            Examples(),
            quant_format=quantization.QuantFormat.QOperator,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=nodes(network.int8_convolutions),
            **weights,
        )
    if network.int8_linear:
        quantization.quantize_dynamic(
            path,
            path,
            op_types_to_quantize=["MatMul"],
            nodes_to_quantize=nodes(network.int8_linear),
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
            **weights,
        )
