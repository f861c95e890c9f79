"""Long work that pauses after each model call, so that its caller can stop it or give others a turn."""

from collections.abc import Generator
from typing import TypeVar

_Result = TypeVar("_Result")
Slow = Generator[None, None, _Result]


def complete(work: Slow[_Result]) -> _Result:
    while True:
        try:
            next(work)
        except StopIteration as finished:
            return finished.value
