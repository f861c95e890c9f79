"""Tracing a network to an ONNX graph, mostly in 8 bits."""

import logging
import os
import re
import warnings
from pathlib import Path

import torch
from torch import Tensor

from maskstream_core.runtime.network import Network

# ONNX Runtime reports usage to its makers unless this is set before it loads. Other modules take it from here.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as onnxruntime


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return options


def feed(network: type[Network], inputs: tuple[Tensor, ...]) -> dict[str, object]:
    return {name: tensor.contiguous().numpy() for name, tensor in zip(network.free_axes, inputs, strict=True)}


def export(network: Network, path: Path) -> Path:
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
        feeds = (feed(network, example) for example in examples)

        def get_next(self) -> dict[str, object] | None:
            return next(self.feeds, None)

    # Weights get 7 bits, since with 8 the products overflow on CPUs without VNNI.
    weights = {"per_channel": True, "reduce_range": True}
    if network.int8_convolutions:
        folding = session_options()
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
