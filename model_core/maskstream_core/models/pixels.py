"""Turning pictures into a network's input."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from maskstream_core.geometry import resize

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Normalize(nn.Module):
    """(B, H, W, 3) uint8 to standardised (B, 3, H, W). Inside the network, so that only bytes travel to the device."""

    mean: Tensor
    scale: Tensor

    def __init__(self, mean: tuple[float, ...] = IMAGENET[0], deviation: tuple[float, ...] = IMAGENET[1]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean), persistent=False)
        self.register_buffer("scale", 1 / (255 * torch.tensor(deviation)), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return ((images.float() - self.mean) * self.scale).permute(0, 3, 1, 2)


def resized(image: np.ndarray, size: tuple[int, int]) -> Tensor:
    """An RGB picture as a batch of one, (1, height, width, 3) uint8."""
    return torch.from_numpy(resize(image, size))[None]


def dead_leaves(seed: int, size: tuple[int, int]) -> Tensor:
    """A batch of one picture of overlapping discs, which has the contrasts of a photograph at every scale."""
    random = np.random.default_rng(seed)
    image = np.zeros((*size, 3), np.uint8)
    radii = np.minimum(3 / np.sqrt(1 - random.random(6000)), size[0] / 3) * (1 + seed % 3)
    for radius in radii:
        colour = np.clip(random.uniform(0, 255) + random.normal(0, 20 * (1 + seed % 4), 3), 0, 255)
        centre = int(random.integers(size[1])), int(random.integers(size[0]))
        cv2.circle(image, centre, int(radius), colour.tolist(), -1, cv2.LINE_AA)
    return torch.from_numpy(image)[None]
