"""From a row of measurements to log-odds."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from maskstream_core.weights import load_weights, save_weights

SCORERS_FILE = "grounding.safetensors"


class Scorer(nn.Module):
    """Logistic regression, with a correction by `hidden` units where there are cases enough to learn one."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.shape = features, hidden
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.hidden = nn.Linear(features, hidden) if hidden else None
        self.output = nn.Linear(features + hidden, 1)

    def forward(self, rows: Tensor) -> Tensor:
        rows = (rows - self.mean) / self.spread
        return self.output(torch.cat([rows, self.hidden(rows).tanh()], -1) if self.hidden else rows)[..., 0]

    @torch.inference_mode()
    def odds(self, rows: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(rows).float()).numpy()


def save_scorers(folder: Path, scorers: dict[str, Scorer]) -> None:
    shapes = {name: scorer.shape for name, scorer in scorers.items()}
    save_weights(folder / SCORERS_FILE, "grounding", nn.ModuleDict(scorers).state_dict(), shapes)


def load_scorers(path: Path) -> dict[str, Scorer]:
    tensors, shapes = load_weights(path, "grounding")
    scorers = {name: Scorer(*shape) for name, shape in shapes.items()}
    nn.ModuleDict(scorers).load_state_dict(tensors)
    return scorers
