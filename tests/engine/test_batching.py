import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from maskstream_core.runtime.batching import Batcher
from tests.support.processes import wait_for


def together(batcher, call, inputs):
    """Hold the device until every call is waiting, then let them go."""
    held, release = threading.Event(), threading.Event()

    def hold(x):
        held.set()
        release.wait()
        return (x,)

    with ThreadPoolExecutor(len(inputs) + 1) as pool:
        pool.submit(batcher.run, hold, torch.zeros(1))
        held.wait()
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


def test_a_batch_is_bounded_in_rows_and_a_larger_call_runs_alone_all_on_one_thread():
    rows, threads = [], set()

    def call(x):
        rows.append(len(x))
        threads.add(threading.get_ident())
        return (x,)

    together(Batcher(6, lambda size: None), call, [(torch.zeros(count),) for count in (3, 3, 3, 3, 3, 9)])
    assert sorted(rows) == [3, 6, 6, 9]
    assert len(threads) == 1


def test_a_bad_item_fails_alone():
    def call(x):
        if (x == 3).any():
            raise ValueError("three")
        return (x,)

    futures = together(Batcher(32, lambda size: None), call, [(torch.tensor([n]),) for n in range(6)])
    with pytest.raises(ValueError, match="three"):
        futures.pop(3).result()
    assert [int(future.result()[0]) for future in futures] == [0, 1, 2, 4, 5]


@pytest.mark.parametrize("calls", [8, 1])
def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(calls):
    def call(x):
        if len(x) > 2:
            raise torch.OutOfMemoryError
        return (x,)

    batcher = Batcher(32, lambda size: None)
    futures = together(batcher, call, [(part,) for part in torch.arange(8).chunk(calls)])
    assert torch.cat([future.result()[0] for future in futures]).tolist() == list(range(8))
    assert batcher.limit == 2


def test_a_row_that_does_not_fit_alone_fails_and_the_next_call_runs():
    def call(x):
        raise torch.OutOfMemoryError

    batcher = Batcher(32, lambda size: None)
    with pytest.raises(torch.OutOfMemoryError):
        batcher.run(call, torch.zeros(3))
    assert batcher.run(lambda x: (x + 1,), torch.zeros(2))[0].tolist() == [1, 1]
