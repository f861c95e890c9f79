"""What a CPU can tell about the path that a GPU takes, with small networks of random weights."""

from copy import deepcopy

import pytest
import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks import gpu
from maskstream_core.models.detr import Detr
from maskstream_core.models.owl import OwlText, OwlVision
from maskstream_core.models.sam import SamDecoder, SamEncoder
from maskstream_core.models.sam_memory import SamMemorizer, SamRecall
from maskstream_core.models.siglip import SiglipText, SiglipVision
from maskstream_core.runtime.batching import Batcher
from tests.engine.test_batching import together

SAM = SamEncoder, SamDecoder, SamMemorizer, SamRecall
UNREPEATABLE = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape, torch.Tag.nondeterministic_seeded}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    def saved(architecture, config):
        return gpu.random_checkpoint(architecture, config, tmp_path_factory.mktemp("checkpoint")).folder

    backbone = transformers.TimmBackboneConfig(backbone="test_resnet", out_indices=[1, 2, 3, 4])
    config = transformers.DetrConfig(backbone_config=backbone, d_model=32, encoder_layers=1, decoder_layers=1)
    detr = saved(transformers.DetrForObjectDetection, config)
    widths = [8, 16, 32, 64]
    hiera = transformers.Sam2HieraDetConfig(hidden_size=widths[0], embed_dim_per_stage=widths)
    vision = transformers.Sam2VisionConfig(backbone_config=hiera, backbone_channel_list=widths[::-1])
    config = transformers.Sam2VideoConfig(vision_config=vision, memory_attention_num_layers=1)
    sam = dict.fromkeys(SAM, saved(transformers.Sam2VideoModel, config))
    tower = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    siglip = saved(transformers.SiglipModel, transformers.SiglipConfig(text_config=tower, vision_config=tower))
    config = transformers.OwlViTConfig(text_config=tower, vision_config=tower | {"image_size": 96}, projection_dim=24)
    owl = saved(transformers.OwlViTForObjectDetection, config)
    return {Detr: detr, SiglipVision: siglip, SiglipText: siglip, OwlVision: owl, OwlText: owl} | sam


@pytest.fixture(scope="module", params=[Detr, *SAM, SiglipVision, SiglipText, OwlVision, OwlText])
def network(request, folders):
    network = request.param(folders[request.param]).eval().requires_grad_(False)
    return network, network.examples()[0]


class Faults(TorchDispatchMode):
    """Notes each operation that a CUDA graph could not repeat."""

    def __init__(self, given):
        super().__init__()
        self.found, self._known = [], {id(tensor): tensor for tensor in given}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        read, made = ([x for x in tree_leaves(tree) if torch.is_tensor(x)] for tree in ((args, kwargs), result))
        if operation.namespace == "aten":
            if UNREPEATABLE.intersection(operation.tags) or not all(tensor.is_cuda for tensor in read + made):
                self.found.append(f"{operation} needs the host")
            if any(id(tensor) not in self._known for tensor in read):
                self.found.append(f"{operation} reads what an earlier call left")
        self._known |= {id(tensor): tensor for tensor in made}
        return result


def test_a_network_does_nothing_that_a_cuda_graph_could_not_repeat(network):
    # `functional_call` does not give back the weights of a module that has two names.
    network, example = deepcopy(network)

    def on_gpu(tensor):
        return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")

    with FakeTensorMode():
        weights = {name: on_gpu(tensor) for name, tensor in (*network.named_parameters(), *network.named_buffers())}
        inputs = tuple(map(on_gpu, example))
        torch.func.functional_call(network, weights, inputs)
        with Faults([*weights.values(), *inputs]) as faults:
            outputs = torch.func.functional_call(network, weights, inputs)
    assert faults.found == []
    assert all(output.is_cuda for output in outputs)


def test_a_row_is_the_same_in_any_company(network):
    (network, example), sizes = network, []
    inputs = [example, tuple(map(torch.zeros_like, example))]
    futures = together(Batcher(8, sizes.append), network, inputs)
    assert sizes == [1, 2]
    for future, alone in zip(futures, inputs, strict=True):
        torch.testing.assert_close(future.result(), network(*alone), atol=1e-5, rtol=1e-4)


def test_the_benchmark_gives_the_engine_its_objects_on_every_frame(capsys):
    gpu.main(["--host-only", "--streams", "2", "--frames", "2", "--objects", "3"])
    assert "with 3.0 masks a frame" in capsys.readouterr().out
