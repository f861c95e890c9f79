"""Merging calls from many threads into batches."""

import threading
from collections import deque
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

    def joins(self, other: "_Job") -> bool:
        shapes = zip(self.inputs, other.inputs, strict=True)
        return self.call is other.call and all(a.shape[1:] == b.shape[1:] for a, b in shapes)


class Batcher:
    """Gives one device to one call at a time, in order of arrival.

    Calls to the same network with the same shapes that are waiting together run as one batch of up to `limit` calls.
    Nothing waits for company, so a lone stream pays no delay, and batches grow by themselves under load.
    """

    def __init__(self, limit: int, observe: Callable[[int], None]) -> None:
        self.limit, self._observe = limit, observe
        self._waiting: deque[_Job] = deque()
        self._turn = threading.Condition()
        self._busy = False

    def run(self, call: Call, *inputs: Tensor) -> tuple[Tensor, ...]:
        job = _Job(call, inputs)
        with self._turn:
            self._waiting.append(job)
            self._turn.wait_for(lambda: job.result.done() or (not self._busy and self._waiting[0] is job))
            if job.result.done():
                return job.result.result()
            batch = [other for other in self._waiting if job.joins(other)][: self.limit]
            for other in batch:
                self._waiting.remove(other)
            self._busy = True
        try:
            self._execute(batch)
        finally:
            with self._turn:
                self._busy = False
                self._turn.notify_all()
        return job.result.result()

    def _execute(self, batch: list[_Job]) -> None:
        failure = self._attempt(batch)
        if failure is None:
            self._observe(len(batch))
        elif len(batch) == 1:
            batch[0].result.set_exception(failure)
        else:
            half = len(batch) // 2
            if isinstance(failure, torch.OutOfMemoryError):
                self.limit = min(self.limit, half)
            del failure  # its traceback holds the tensors that filled the memory
            self._execute(batch[:half])
            self._execute(batch[half:])

    def _attempt(self, batch: list[_Job]) -> Exception | None:
        try:
            columns = zip(*(job.inputs for job in batch), strict=True)
            outputs = batch[0].call(*(torch.cat(column) if len(column) > 1 else column[0] for column in columns))
            parts = zip(*(output.split([job.rows for job in batch]) for output in outputs), strict=True)
        except Exception as error:
            return error
        for job, part in zip(batch, parts, strict=True):
            job.result.set_result(part)
        return None
