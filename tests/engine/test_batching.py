import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from maskstream_core.runtime.batching import Batcher
from tests.support.processes import wait_for


def together(batcher, call, inputs):
    """Hold the device until every call is waiting, then let them go."""
    release = threading.Event()
    with ThreadPoolExecutor(len(inputs) + 1) as pool:
        pool.submit(batcher.run, lambda x: release.wait() and (x,), torch.zeros(1))
        wait_for(lambda: batcher._busy)
        futures = [pool.submit(batcher.run, call, *item) for item in inputs]
        wait_for(lambda: len(batcher._waiting) == len(inputs))
        release.set()
    return futures


def test_waiting_calls_of_one_shape_share_a_batch_and_get_their_own_rows():
    sizes = []
    inputs = [(torch.full((1 + n % 2, 3 if n < 5 else 4), n),) for n in range(7)]
    futures = together(Batcher(32, sizes.append), lambda x: (2 * x,), inputs)
    assert sorted(sizes) == [1, 2, 5]
    assert all(torch.equal(future.result()[0], 2 * x) for future, (x,) in zip(futures, inputs, strict=True))


def test_a_bad_item_fails_alone():
    def call(x):
        if (x == 3).any():
            raise ValueError("three")
        return (x,)

    futures = together(Batcher(32, lambda size: None), call, [(torch.tensor([n]),) for n in range(6)])
    with pytest.raises(ValueError, match="three"):
        futures.pop(3).result()
    assert [int(future.result()[0]) for future in futures] == [0, 1, 2, 4, 5]


def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing():
    def call(x):
        if len(x) > 2:
            raise torch.OutOfMemoryError
        return (x,)

    batcher = Batcher(32, lambda size: None)
    futures = together(batcher, call, [(torch.tensor([n]),) for n in range(8)])
    assert [int(future.result()[0]) for future in futures] == list(range(8))
    assert batcher.limit == 2
