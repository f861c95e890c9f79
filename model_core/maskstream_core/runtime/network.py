"""What a runtime needs to know about a network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import transformers
from torch import Tensor, nn

Call = Callable[..., tuple[Tensor, ...]]
"""A network that is ready to run. Every input and output has the batch as its first axis."""


class Network(nn.Module):
    """A module that is built from a checkpoint's folder and returns a tuple of tensors."""

    free_axes: ClassVar[dict[str, tuple[int, ...]]]
    """For each input in order, the axes after the batch whose length may change."""
    reduced: ClassVar[bool] = True
    """Whether it keeps its quality below 32 bits."""
    int8_linear: ClassVar[str | None] = None
    """A pattern for the paths of the linear layers to run in 8 bits on a CPU."""
    int8_convolutions: ClassVar[str | None] = None
    """The same for convolutions, whose ranges are measured on `examples`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()

    def examples(self) -> list[tuple[Tensor, ...]]:
        """Inputs to trace and calibrate with."""
        raise NotImplementedError


def pretrained(architecture: str, folder: Path) -> Any:
    """Load a transformers model, quietly."""
    # Each network takes a part of its checkpoint, which transformers would report at length.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, architecture).from_pretrained(folder, use_safetensors=True).float().eval()
