"""Choosing the device, the precision and the way to run each network."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.runtime.batching import Batcher
from maskstream_core.runtime.cuda_graphs import CudaGraphs
from maskstream_core.runtime.network import Call, Network

GPU_BATCH = 32


class Runtime:
    def __init__(self, device: str = "auto", compile_graphs: bool = True) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        self.device = torch.device(device)
        self.on_cpu = self.device.type == "cpu"
        self.compile_graphs = compile_graphs and self.on_cpu
        self._cuda_graphs = CudaGraphs(self.device) if compile_graphs and self.device.type == "cuda" else None
        self.on_batch: Callable[[int], None] = lambda size: None
        # A CPU gains nothing from batches, and without them a stream's results never depend on its neighbours.
        self.batcher = Batcher(1 if self.on_cpu else GPU_BATCH, lambda size: self.on_batch(size))

    def load(self, network: type[Network], checkpoint: Checkpoint, to_host: bool = False) -> Call:
        """The result takes tensors on any device, and leaves its outputs on this one unless `to_host`.

        That fetches a whole batch's at once. A caller who fetched its own would wait for the next batch too.
        """
        if self.compile_graphs:
            from maskstream_core.runtime.graphs import compiled

            return compiled(network, checkpoint)
        call = self._eager(network(checkpoint.folder))
        if self._cuda_graphs:
            call = partial(self._cuda_graphs.run, call)
        return partial(self.batcher.run, partial(self._finished, call, to_host))

    def _finished(self, call: Call, to_host: bool, *inputs: Tensor) -> tuple[Tensor, ...]:
        """A GPU works on after a call returns. The next batch gathers only for as long as this one is waited for."""
        outputs = call(*inputs)
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()
        return tuple(output.cpu() for output in outputs) if to_host else outputs

    def _eager(self, network: Network) -> Call:
        network.to(self.device).eval()
        precision = self._reduced_precision() if network.reduced else None

        def call(*inputs: Tensor) -> tuple[Tensor, ...]:
            # A CUDA graph must make its own copies of the weights, since cached ones are freed under it.
            autocast = torch.autocast(self.device.type, precision, enabled=precision is not None, cache_enabled=False)
            with torch.inference_mode(), autocast:
                return tuple(output.float() for output in network(*(tensor.to(self.device) for tensor in inputs)))

        return call

    def _reduced_precision(self) -> torch.dtype | None:
        if self.device.type == "cuda":
            return torch.float16
        # Emulated bf16 is slower than fp32.
        native = self.on_cpu and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
        return torch.bfloat16 if native else None
