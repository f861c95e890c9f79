"""A runtime that keeps each network's outputs on disk, by the network and the bytes of its inputs."""

import hashlib
import threading
from functools import cache, partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from safetensors.torch import load, save

from maskstream_core.runtime import Runtime
from maskstream_core.runtime.identity import identity


class CachingRuntime(Runtime):
    """The outputs are kept exactly, so the scores are those of a run without it. A network loads at its first miss."""

    def __init__(self, folder, device, compile_graphs):
        super().__init__(device, compile_graphs)
        self._folder, self._loading = folder, threading.Lock()
        self.hits = self.misses = 0

    def load(self, network, checkpoint, to_host=False):
        loaded = cache(partial(super().load, network, checkpoint, to_host))
        way = "compiled" if self.compile_graphs else self.device.type
        folder = self._folder / f"{network.__name__}-{way}-{identity(network, checkpoint)}"
        folder.mkdir(parents=True, exist_ok=True)

        def call(*inputs):
            path = folder / _digest(inputs)
            if path.exists():
                self.hits += 1
                outputs = load(path.read_bytes())
                return tuple(outputs[str(number)] for number in range(len(outputs)))
            self.misses += 1
            with self._loading:
                run = loaded()
            outputs = tuple(output.cpu().contiguous() for output in run(*inputs))
            with NamedTemporaryFile(dir=folder, delete=False) as unfinished:
                unfinished.write(save({str(number): output for number, output in enumerate(outputs)}))
            Path(unfinished.name).replace(path)
            return outputs

        return call


def _digest(tensors):
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(repr((tensor.shape, tensor.dtype)).encode())
        digest.update(tensor.cpu().contiguous().numpy())
    return digest.hexdigest()[:32]
