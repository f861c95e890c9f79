"""Which graphs are made, kept and dropped, with a stand-in for capture that runs on the CPU."""

import pytest
import torch

from maskstream_core.runtime.cuda_graphs import CudaGraphs, Graph

CPU = torch.device("cpu")


class Pools:
    """As in a shared pool, every graph's output lies in the same memory."""

    def __init__(self):
        self.shapes, self.replays, self.failure = [], 0, None
        self._memory = torch.zeros(1000)

    def begin(self, device):
        self.shapes.append([])
        return self._capture

    def _capture(self, call, inputs):
        shape = call(*inputs)[0].shape
        if self.failure:
            raise self.failure
        self.shapes[-1].append(tuple(shape))
        output = self._memory[: shape.numel()].view(shape)

        def replay():
            self.replays += 1
            output.copy_(call(*inputs)[0])

        return Graph(inputs, (output,), replay)


def double(x):
    return (2 * x,)


def test_batches_are_padded_to_powers_of_two_and_results_outlive_later_replays():
    pools = Pools()
    graphs = CudaGraphs(CPU, pools.begin)
    inputs = [torch.rand(shape) for shape in [(4, 2), (3, 2), (1, 2), (5, 2), (8, 2), (3, 5), (2, 2)]]
    results = [graphs.run(double, x)[0] for x in inputs]
    assert all(torch.equal(result, 2 * x) for result, x in zip(results, inputs, strict=True))
    assert pools.shapes == [[(4, 2), (1, 2), (8, 2), (4, 5), (2, 2)]]
    assert pools.replays == len(inputs)
    assert torch.equal(graphs.run(lambda x: (-x,), inputs[0])[0], -inputs[0])


def test_shapes_beyond_the_limit_run_as_written_until_a_fresh_pool_takes_them():
    pools = Pools()
    graphs = CudaGraphs(CPU, pools.begin, limit=2, patience=3)
    for width in (1, 2, 3, 3, 1, 3, 3):
        assert graphs.run(double, torch.ones(1, width))[0].tolist() == [[2] * width]
    assert pools.shapes == [[(1, 1), (1, 2)], [(1, 3)]]
    assert pools.replays == 4


def test_a_network_that_cannot_be_captured_runs_as_written_and_the_others_are_captured_again(caplog):
    def negate(x):
        return (-x,)

    pools = Pools()
    graphs = CudaGraphs(CPU, pools.begin)
    graphs.run(double, torch.ones(1, 1))
    pools.failure = RuntimeError("operation not permitted when stream is capturing")
    assert graphs.run(negate, torch.ones(1, 2))[0].tolist() == [[-1, -1]]
    pools.failure = None
    assert graphs.run(negate, torch.ones(1, 3))[0].tolist() == [[-1, -1, -1]]
    graphs.run(double, torch.ones(1, 1))
    assert pools.shapes == [[(1, 1)], [(1, 1)]]
    assert caplog.text.count("operation not permitted") == 1


def test_a_capture_that_runs_out_of_memory_loses_nothing_and_fewer_graphs_are_kept():
    pools = Pools()
    graphs = CudaGraphs(CPU, pools.begin, limit=8)
    pools.failure = torch.OutOfMemoryError()
    assert graphs.run(double, torch.ones(3))[0].tolist() == [2, 2, 2]
    pools.failure = None
    graphs.run(double, torch.ones(3))
    assert (graphs.limit, pools.shapes) == (4, [[], [(4,)]])


@pytest.mark.parametrize("error", [ValueError, torch.OutOfMemoryError])
def test_a_call_that_fails_as_written_too_is_not_held_against_the_graphs(error):
    def call(x):
        if len(x) > 2:
            raise error
        return (x,)

    pools = Pools()
    graphs = CudaGraphs(CPU, pools.begin, limit=8)
    with pytest.raises(error):
        graphs.run(call, torch.ones(4))
    graphs.run(call, torch.ones(2))
    assert (graphs.limit, pools.replays) == (8, 1)
