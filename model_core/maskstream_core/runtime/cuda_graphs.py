"""Networks as CUDA graphs: one launch in place of the hundreds that Python would make."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from maskstream_core.runtime.network import Call

logger = logging.getLogger(__name__)


class Graph(NamedTuple):
    """`replay` reads `inputs` and writes `outputs`, which the replay of any other graph may overwrite."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    replay: Callable[[], None]


Capture = Callable[[Call, tuple[Tensor, ...]], Graph]


def pooled_capture(device: torch.device) -> Capture:
    """Captures graphs that share their working memory, and so must be replayed one at a time."""
    side, pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def capture(call: Call, inputs: tuple[Tensor, ...]) -> Graph:
        graph = torch.cuda.CUDAGraph()
        side.wait_stream(torch.cuda.current_stream(device))
        # `torch.cuda.graph` sets the stream too, but does not set it back after a failed capture.
        with torch.cuda.stream(side):
            try:
                call(*inputs)  # cuDNN and cuBLAS prepare themselves in ways that cannot be captured.
            finally:
                side.synchronize()  # A failure frees the inputs, which the device may still be reading.
            # In the default mode, a copy or an allocation on any other thread would spoil the capture.
            with torch.cuda.graph(graph, pool, side, capture_error_mode="thread_local"):
                outputs = call(*inputs)
        return Graph(inputs, outputs, graph.replay)

    return capture


class CudaGraphs:
    """A graph for each network, input shape and batch size, with batches padded to a power of two. For one thread.

    Beyond `limit` graphs, calls run as written, and after `patience` such calls it starts afresh with the shapes then
    in use. Graphs are only ever dropped all together: destroying one frees a cuBLAS workspace that the others use, and
    a pool that has lost its last graph cannot be used again.
    """

    def __init__(
        self,
        device: torch.device,
        begin: Callable[[torch.device], Capture] = pooled_capture,
        limit: int = 128,
        patience: int = 2000,
    ) -> None:
        self.limit, self._device, self._begin, self._patience = limit, device, begin, patience
        self._graphs: dict[tuple[object, ...], Graph] = {}
        self._capture: Capture | None = None
        self._uncapturable: set[Call] = set()
        self._misses = 0

    @torch.inference_mode()
    def run(self, call: Call, *inputs: Tensor) -> tuple[Tensor, ...]:
        """What `call` gives. It fails only if `call` does, with no graph taking up memory."""
        try:
            return self._attempt(call, inputs)
        except Exception as error:
            out_of_memory, reason = isinstance(error, torch.OutOfMemoryError), str(error)
        self._forget()
        outputs = call(*inputs)
        # The inputs were sound and fit in memory, so the graphs were to blame.
        if out_of_memory:
            self.limit //= 2
            logger.warning("The GPU ran out of memory. At most %d CUDA graphs are kept from now on", self.limit)
        else:
            self._uncapturable.add(call)
            logger.warning("A network runs without CUDA graphs from now on: %s", reason)
        return outputs

    def _attempt(self, call: Call, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        graph = self._graph(call, inputs)
        return call(*inputs) if graph is None else _replayed(graph, inputs)

    def _graph(self, call: Call, inputs: tuple[Tensor, ...]) -> Graph | None:
        if call in self._uncapturable:
            return None
        rows = 1 << (len(inputs[0]) - 1).bit_length()
        key = call, rows, *((tensor.shape[1:], tensor.dtype) for tensor in inputs)
        if key in self._graphs:
            return self._graphs[key]
        if len(self._graphs) >= self.limit:
            self._misses += 1
            if self._misses >= self._patience:
                self._forget()
            return None
        self._capture = self._capture or self._begin(self._device)
        blanks = tuple(tensor.new_zeros((rows, *tensor.shape[1:]), device=self._device) for tensor in inputs)
        self._graphs[key] = self._capture(call, blanks)
        return self._graphs[key]

    def _forget(self) -> None:
        self._graphs, self._capture, self._misses = {}, None, 0


def _replayed(graph: Graph, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """The padding holds what earlier calls left there. No row of a network's output depends on another row."""
    rows = len(inputs[0])
    for slot, tensor in zip(graph.inputs, inputs, strict=True):
        slot[:rows].copy_(tensor)
    graph.replay()
    return tuple(output[:rows].clone() for output in graph.outputs)
