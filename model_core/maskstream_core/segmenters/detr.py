"""DETR's queries, each with an embedding pooled from the backbone."""

from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.interfaces import Queries
from maskstream_core.labels import COCO_LABELS, COCO_UNUSED
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.pixels import Normalize, dead_leaves, resized
from maskstream_core.runtime import Network, Runtime
from maskstream_core.runtime.network import pretrained


class Detr(Network):
    free_axes: ClassVar = {"images": (1, 2)}
    int8_linear = r"/mlp|/fc"
    int8_convolutions = r"^/backbone/"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        detr = pretrained("DetrForObjectDetection", folder)
        self.normalize, self.backbone, self.model = Normalize(), detr.model.backbone.model, detr.model
        self.classes, self.boxes = detr.class_labels_classifier, detr.bbox_predictor

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(dead_leaves(seed, (256, 384)),) for seed in range(6)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """From (B, H, W, 3) uint8: logits, boxes as centres and sizes, and the backbone's second stage."""
        model, stages = self.model, self.backbone(self.normalize(images))
        grid = model.input_projection(stages[-1])
        positions = model.position_embedding(shape=grid.shape, device=grid.device, dtype=torch.float32)
        positions, memory = positions.flatten(2).transpose(1, 2), grid.flatten(2).transpose(1, 2)
        for layer in model.encoder.layers:
            memory = layer(memory, None, spatial_position_embeddings=positions)
        slots = model.query_position_embeddings.weight.expand(images.shape[0], -1, -1)
        queries = torch.zeros_like(slots)
        for layer in model.decoder.layers:
            queries = layer(queries, None, positions, slots, memory)
        # In bf16 a box's edge would move in steps of several pixels.
        with torch.autocast(images.device.type, enabled=False):
            queries = model.decoder.layernorm(queries.float())
            return self.classes(queries), self.boxes(queries).sigmoid(), stages[1].permute(0, 2, 3, 1)


EMBEDDING_WIDTH = 512
_BANDS = torch.tensor([-0.3, 0.0, 0.3])


class DetrSegmenter:
    """DETR's own query vectors say which slot found an object, not which object it is, so they are not used."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, head: TrackingHead | None = None) -> None:
        self._detr, self._device = runtime.load(Detr, checkpoint), runtime.device
        self._head = head and head.to(self._device)
        classes = checkpoint.config()["id2label"]
        names = [classes[str(number)] for number in range(len(classes))]
        unused = COCO_UNUSED if set(COCO_LABELS) <= set(names) else frozenset()
        self.labels = tuple(name for name in names if name not in unused)
        self._columns = [number for number, name in enumerate(names) if name not in unused] + [len(names)]

    @torch.inference_mode()
    def queries(self, image: np.ndarray, size: tuple[int, int]) -> Queries:
        logits, boxes, features = (output[0] for output in self._detr(resized(image, size)))
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        logits, embeddings = logits[:, self._columns], _pooled(features, centres, sizes)
        if self._head:
            logits, embeddings = self._head(logits, embeddings)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1).clamp(0, 1)
        return Queries(*(part.cpu().numpy() for part in (logits, corners, embeddings)))


def _pooled(features: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
    """Pool (H, W, C) features in three bands down the middle of each box, to (Q, EMBEDDING_WIDTH)."""
    height, width, channels = features.shape

    def bell(count: int, centre: Tensor, spread: Tensor) -> Tensor:
        places = (torch.arange(count, device=centre.device) + 0.5) / count
        return (-0.5 * ((places - centre[..., None]) / (spread[..., None] + 0.3 / count)) ** 2).softmax(-1)

    across = bell(width, centres[:, 0], 0.2 * sizes[:, 0])
    down = bell(height, centres[:, 1:] + sizes[:, 1:] * _BANDS.to(sizes), 0.1 * sizes[:, 1:])
    bands = down @ torch.einsum("qw,hwc->qhc", across, features)
    # All places share a large mean. Without it, two people's cosine falls from 0.8 to 0.5, and one's own hardly.
    return (bands - features.mean((0, 1))).flatten(1) @ _projection(len(_BANDS) * channels, features.device)


@cache
def _projection(width: int, device: torch.device) -> Tensor:
    """A fixed random map that keeps cosines, so that a track's memory is a third of the size."""
    # NumPy promises that this generator's numbers never change.
    matrix = np.random.RandomState(0).standard_normal((width, EMBEDDING_WIDTH))
    return torch.from_numpy(np.linalg.qr(matrix)[0]).float().to(device)
