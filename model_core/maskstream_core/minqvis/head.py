"""What MiNQVIS adds to a segmenter. Each part starts as the identity."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from maskstream_core.weights import load_weights, save_weights

HEAD_FILE = "tracking_head.safetensors"


class EmbeddingHead(nn.Module):
    """A residual two-layer perceptron over features of shape (..., width)."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width, hidden)
        self.project = nn.Linear(hidden, width)
        nn.init.zeros_(self.project.weight)
        nn.init.zeros_(self.project.bias)

    def forward(self, features: Tensor) -> Tensor:
        # The correction is in units of the features' own size, so one learning rate suits any backbone.
        size = features.square().mean(-1, keepdim=True).add(1e-12).sqrt()
        return features + size * self.project(nn.functional.gelu(self.expand(features / size)))


class GateCalibration(nn.Module):
    """Scales and shifts the log-odds of foreground. Only the background logit moves, so classes keep their order."""

    def __init__(self) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.shift = nn.Parameter(torch.zeros(()))

    def forward(self, logits: Tensor) -> Tensor:
        classes, background = logits[..., :-1], logits[..., -1:]
        odds = classes.logsumexp(-1, keepdim=True) - background
        return torch.cat([classes, background - self.log_scale.expm1() * odds - self.shift], -1)


class TrackingHead(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.config = {"width": width, "hidden": hidden}
        self.embedding = EmbeddingHead(width, hidden)
        self.calibration = GateCalibration()

    def forward(self, logits: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """From (..., C + 1) logits and (..., width) features, the calibrated logits and the embeddings."""
        return self.calibration(logits), self.embedding(features)

    def save(self, folder: Path) -> None:
        save_weights(folder / HEAD_FILE, "tracking head", self.state_dict(), self.config)

    @classmethod
    def load(cls, folder: Path) -> Self:
        tensors, config = load_weights(folder / HEAD_FILE, "tracking head")
        head = cls(**config)
        head.load_state_dict(tensors)
        return head.eval()
