"""Mask2Former with an embedding head on its queries: the paper's own segmenter."""

import shutil
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Mask2FormerForUniversalSegmentation, logging

from maskstream_core.interfaces import Queries
from maskstream_core.minqvis.head import HEAD_FILE, TrackingHead
from maskstream_core.models.pixels import Normalize, resized


class Prediction(NamedTuple):
    logits: list[Tensor]
    """(B, Q, C + 1) from each decoder layer. The last is the answer; the others are for training."""
    masks: list[Tensor]
    """(B, Q, H / 4, W / 4) logits from each decoder layer."""
    embeddings: Tensor
    """(B, Q, D)"""


class Mask2Former(nn.Module):
    def __init__(self, base: Mask2FormerForUniversalSegmentation, head: TrackingHead | None = None) -> None:
        """Without a head, the embeddings are the queries as they are."""
        super().__init__()
        self.normalize = Normalize()
        self.base = base
        self.head = head or TrackingHead(base.config.hidden_dim, base.config.hidden_dim)

    def forward(self, images: Tensor) -> Prediction:
        """From (B, H, W, 3) uint8."""
        output = self.base.model(self.normalize(images), output_hidden_states=True)
        queries = [layer.transpose(0, 1) for layer in output.transformer_decoder_intermediate_states]
        logits = [self.base.class_predictor(layer) for layer in queries]
        logits[-1], embeddings = self.head(logits[-1], queries[-1])
        return Prediction(logits, list(output.masks_queries_logits), embeddings)

    def save(self, folder: Path) -> None:
        """The folder is also a stock transformers checkpoint."""
        self.base.save_pretrained(folder)
        self.head.save(folder)
        # safetensors makes its files private, and a worker often runs as another user.
        for file in folder.glob("model*.safetensors"):
            shutil.copymode(folder / HEAD_FILE, file)

    @classmethod
    def load(cls, folder: Path, **config: object) -> Self:
        """`config` changes the checkpoint's. Layers whose size it changes start afresh."""
        logging.disable_progress_bar()
        base = Mask2FormerForUniversalSegmentation.from_pretrained(
            folder, use_safetensors=True, ignore_mismatched_sizes=bool(config), **config
        )
        return cls(base, TrackingHead.load(folder) if (folder / HEAD_FILE).exists() else None)


class Mask2FormerSegmenter:
    def __init__(self, folder: Path, device: str) -> None:
        self.network, self.device = Mask2Former.load(folder).to(device).eval(), device
        config = self.network.base.config
        self.labels = tuple(config.id2label[index] for index in range(config.num_labels))
        self.max_side: int | None = getattr(config, "max_side", None)

    @torch.inference_mode()
    def queries(self, image: np.ndarray, size: tuple[int, int]) -> Queries:
        scale = min(1.0, (self.max_side or max(size)) / max(size))
        height, width = (32 * max(1, round(side * scale / 32)) for side in size)
        prediction = self.network(resized(image, (height, width)).to(self.device))
        logits, masks, embeddings = prediction.logits[-1][0], prediction.masks[-1][0], prediction.embeddings[0]
        return Queries(*(part.float().cpu().numpy() for part in (logits, mask_boxes(masks > 0), embeddings, masks)))


def mask_boxes(masks: Tensor) -> Tensor:
    """The bounds of (..., h, w) boolean masks as fractions of the frame; zeros for an empty one."""
    lines = masks.any(-2).byte(), masks.any(-1).byte()
    starts = [line.argmax(-1) / line.shape[-1] for line in lines]
    ends = [1 - line.flip(-1).argmax(-1) / line.shape[-1] for line in lines]
    return torch.stack(starts + ends, -1) * lines[0].amax(-1, keepdim=True)
