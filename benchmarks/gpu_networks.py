"""Each network on a GPU, at its published size with random weights: as served, against itself in fp32.

    python -m benchmarks.gpu_networks

Then the process is given too little memory for a batch, which must still give the same rows.
"""

import gc
import tempfile
import time
from pathlib import Path

import torch
import transformers

from benchmarks.gpu import random_checkpoint
from maskstream_core.models.detr import Detr
from maskstream_core.models.owl import OwlText, OwlVision
from maskstream_core.models.sam import SamDecoder, SamEncoder
from maskstream_core.models.sam_memory import SamMemorizer, SamRecall
from maskstream_core.models.siglip import SiglipText, SiglipVision
from maskstream_core.runtime import Runtime
from maskstream_core.runtime.runtime import GPU_BATCH

NETWORKS = {
    transformers.DetrForObjectDetection: (Detr,),
    transformers.Sam2VideoModel: (SamEncoder, SamDecoder, SamMemorizer, SamRecall),
    transformers.SiglipModel: (SiglipVision, SiglipText),
    transformers.OwlViTForObjectDetection: (OwlVision, OwlText),
}


def in_fp32(network, checkpoint):
    """An example's first row, and the outputs for it on the CPU."""
    module = network(checkpoint.folder).eval()
    row = tuple(own[:1] for own in module.examples()[0])
    with torch.inference_mode():
        return row, module(*row)


def repeated(row, count):
    return tuple(torch.cat([own] * count).cuda() for own in row)


def error(outputs, expected):
    """The largest difference over the largest value, in the worst output."""
    pairs = zip(outputs, expected, strict=True)
    return float(torch.stack([(own.cpu() - true).abs().max() / true.abs().max() for own, true in pairs]).max())


def milliseconds(call, inputs, times=20):
    call(*inputs)
    began = time.perf_counter()
    for _ in range(times):
        call(*inputs)
    return 1000 * (time.perf_counter() - began) / times


def compare(network, checkpoint):
    row, expected = in_fp32(network, checkpoint)
    eager, served = (Runtime("cuda", graphs).load(network, checkpoint) for graphs in (False, True))
    one, batch = repeated(row, 1), repeated(row, GPU_BATCH)
    times = milliseconds(eager, one), milliseconds(served, one), milliseconds(served, batch) / GPU_BATCH
    worst = max(error(served(*repeated(row, count)), expected) for count in (1, 3, GPU_BATCH))
    shape = " x ".join(map(str, row[0].shape[1:]))
    print(f"| {network.__name__} | {shape} | {' | '.join(f'{own:.2f}' for own in times)} | {worst:.0e} |", flush=True)


def starve(checkpoint, gibibytes):
    (row, expected), runtime = in_fp32(SamEncoder, checkpoint), Runtime("cuda")
    served = runtime.load(SamEncoder, checkpoint, to_host=True)
    served(*row)
    gc.collect()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + gibibytes * 2**30
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    worst = max(error(served(*repeated(row, GPU_BATCH)), expected) for _ in range(3))
    print(f"With {gibibytes} GiB to spare, batches fell to {runtime.batcher.limit} rows. The error was {worst:.0e}.")


def main():
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU.")
    with tempfile.TemporaryDirectory() as folder:
        checkpoints = {own: random_checkpoint(own, own.config_class(), Path(folder, own.__name__)) for own in NETWORKS}
        # First, since memory that other networks had reserved would be there to take.
        starve(checkpoints[transformers.Sam2VideoModel], 1)
        torch.cuda.set_per_process_memory_fraction(1.0)
        print("| network | input | ms as written | as a graph | a row in a batch | error |\n" + "| --- " * 6 + "|")
        for architecture, networks in NETWORKS.items():
            for network in networks:
                compare(network, checkpoints[architecture])


if __name__ == "__main__":
    main()
