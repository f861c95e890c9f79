"""What a training method hands to the loop."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import nn

from maskstream_core.types import Video

Decoder = Callable[[Path], Video]
"""Opens a video file or a folder of frames."""


class Section(BaseModel):
    """A table in a recipe file. A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Schedule(Section):
    """AdamW, with a linear warm-up and then a cosine decay."""

    steps: PositiveInt
    batch_size: PositiveInt = Field(description="Examples in a step, over all devices.")
    micro_batch: PositiveInt | None = Field(default=None, description="Examples held at once. Unset: all.")
    learning_rate: PositiveFloat = 1e-4
    rate_factors: dict[str, NonNegativeFloat] = Field(default={}, description="By part of a parameter name.")
    weight_decay: NonNegativeFloat = 0.05
    warmup_steps: NonNegativeInt = 10
    gradient_clip: PositiveFloat = 1.0


@dataclass(frozen=True)
class Stage:
    name: str
    objective: nn.Module
    """Takes a list of examples, already on the device. Returns the weighted terms of their mean loss, by name."""
    trained: nn.Module
    """The part of `objective` that learns. All else is frozen, and in evaluation mode."""
    draw: Callable[[np.random.Generator], Any]
    """Makes one example (tensors, in named tuples, lists or dicts) from that generator alone, so a run can resume."""
    schedule: Schedule


@dataclass(frozen=True)
class Plan:
    model: nn.Module
    """All that any stage trains: what a checkpoint holds."""
    stages: Sequence[Stage]
    save: Callable[[Path], None]
    """Writes what the worker loads into a folder."""


class Recipe(Section):
    """A recipe file. Each method adds its own keys."""

    method: str
    seed: NonNegativeInt = 0
    precision: Literal["no", "bf16", "fp16"] | None = Field(default=None, description="Unset: as in Accelerate.")
    loader_workers: NonNegativeInt = 0
    checkpoint_every: PositiveInt = 500

    @abstractmethod
    def plan(self, data: Path, decode: Decoder) -> Plan:
        """Build the model and read the data. The recipe's data paths are relative to `data`."""
