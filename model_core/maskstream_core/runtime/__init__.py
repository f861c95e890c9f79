"""Running the networks: ONNX Runtime on a CPU, PyTorch on a GPU, behind the same model code."""

from maskstream_core.runtime.network import Network
from maskstream_core.runtime.runtime import Runtime

__all__ = ["Network", "Runtime"]
