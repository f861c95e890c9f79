"""Choosing the device, the precision and the way to run each network."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime.batching import Batcher
from maskstream_core.runtime.network import Call, Network

GPU_BATCH = 32


class Runtime:
    def __init__(self, device: str = "auto", compile_graphs: bool = True) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        self.on_cpu = self.device.type == "cpu"
        self.compile_graphs = compile_graphs and self.on_cpu
        self.on_batch: Callable[[int], None] = lambda size: None
        # A CPU gains nothing from batches, and without them a stream's results never depend on its neighbours.
        self.batcher = Batcher(1 if self.on_cpu else GPU_BATCH, lambda size: self.on_batch(size))

    def load(self, network: type[Network], checkpoint: Checkpoint) -> Call:
        """The result takes tensors on any device, and leaves its outputs on this one."""
        if self.compile_graphs:
            from maskstream_core.runtime.graphs import compiled

            return compiled(network, checkpoint)
        return partial(self.batcher.run, self._eager(network(checkpoint.folder)))

    def _eager(self, network: Network) -> Call:
        network.to(self.device).eval()
        precision = self._reduced_precision() if network.reduced else None

        def call(*inputs: Tensor) -> tuple[Tensor, ...]:
            with torch.inference_mode(), torch.autocast(self.device.type, precision, enabled=precision is not None):
                return tuple(output.float() for output in network(*(tensor.to(self.device) for tensor in inputs)))

        return call

    def _reduced_precision(self) -> torch.dtype | None:
        if self.device.type == "cuda":
            return torch.float16
        # Emulated bf16 is slower than fp32.
        native = self.on_cpu and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
        return torch.bfloat16 if native else None
