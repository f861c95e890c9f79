"""Merging calls from many threads into batches."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import torch
from torch import Tensor

from maskstream_core.runtime.network import Call


@dataclass(eq=False)
class _Job:
    call: Call
    inputs: tuple[Tensor, ...]
    result: Future[tuple[Tensor, ...]] = field(default_factory=Future)

    @property
    def rows(self) -> int:
        return len(self.inputs[0])

    def kind(self) -> tuple[object, ...]:
        return self.call, *(tensor.shape[1:] for tensor in self.inputs)


class Batcher:
    """Gives one device to one batch at a time, in order of arrival.

    The oldest call takes with it those waiting for the same network with the same shapes, up to `limit` rows, which
    bounds how long it holds up the rest. Nothing waits for company, so a lone stream pays no delay, and batches grow by
    themselves under load.

    All batches run on one thread, because PyTorch keeps cuDNN's plans and a cuBLAS workspace for each thread.
    """

    def __init__(self, limit: int, observe: Callable[[int], None]) -> None:
        self.limit, self._observe = limit, observe
        self._waiting: dict[_Job, tuple[object, ...]] = {}  # With their kinds, oldest first.
        self._arrival = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="batches", daemon=True)

    def run(self, call: Call, *inputs: Tensor) -> tuple[Tensor, ...]:
        job = _Job(call, inputs)
        with self._arrival:
            if self._thread.ident is None:
                self._thread.start()
            self._waiting[job] = job.kind()
            self._arrival.notify()
        return job.result.result()

    def _serve(self) -> None:
        while True:
            self._execute(self._take())

    def _take(self) -> list[_Job]:
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting)
            oldest, *others = self._waiting
            batch, rows, kind = [oldest], oldest.rows, self._waiting.pop(oldest)
            for job in others:
                if self._waiting[job] == kind and rows + job.rows <= self.limit:
                    del self._waiting[job]
                    batch.append(job)
                    rows += job.rows
            return batch

    def _execute(self, batch: list[_Job]) -> None:
        """A batch that fails is halved until only the guilty call does."""
        try:
            outputs = self._fitted(batch[0].call, _joined([job.inputs for job in batch]))
            parts = list(zip(*(output.split([job.rows for job in batch]) for output in outputs), strict=True))
            self._observe(len(batch))
        except Exception as error:
            if len(batch) == 1:
                batch[0].result.set_exception(error)
                return
        else:
            for job, part in zip(batch, parts, strict=True):
                job.result.set_result(part)
            return
        self._execute(batch[: len(batch) // 2])
        self._execute(batch[len(batch) // 2 :])

    def _fitted(self, call: Call, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """Rows that do not fit in memory together run in halves, and later batches are no larger."""
        try:
            return call(*inputs)
        except torch.OutOfMemoryError:
            if len(inputs[0]) == 1:
                raise
        # Outside the handler, whose traceback holds the tensors that filled the memory.
        self.limit = min(self.limit, len(inputs[0]) // 2)
        return _joined([self._fitted(call, half) for half in zip(*(x.chunk(2) for x in inputs), strict=True)])


def _joined(groups: list[tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    return groups[0] if len(groups) == 1 else tuple(map(torch.cat, zip(*groups, strict=True)))
