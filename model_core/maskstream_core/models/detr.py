"""DETR's queries, each with an embedding pooled from the backbone."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.interfaces import Queries
from maskstream_core.labels import COCO_LABELS, COCO_UNUSED
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.models.pixels import Normalize, dead_leaves, resized
from maskstream_core.runtime import Network, Runtime
from maskstream_core.runtime.network import pretrained

EMBEDDING_WIDTH = 512


class Detr(Network):
    free_axes: ClassVar = {"images": (1, 2)}
    int8_linear = r"/mlp|/fc"
    int8_convolutions = r"^/backbone/"
    bands: Tensor
    projection: Tensor

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        detr = pretrained("DetrForObjectDetection", folder)
        self.normalize, self.backbone, self.model = Normalize(), detr.model.backbone.model, detr.model
        self.classes, self.boxes = detr.class_labels_classifier, detr.bbox_predictor
        self.register_buffer("bands", torch.tensor([-0.3, 0.0, 0.3]))
        # A fixed random map keeps cosines, and makes a track's memory a third of the size.
        # NumPy promises that this generator's numbers never change.
        width = len(self.bands) * detr.model.backbone.intermediate_channel_sizes[1]
        matrix = np.random.RandomState(0).standard_normal((width, EMBEDDING_WIDTH))
        self.register_buffer("projection", torch.from_numpy(np.linalg.qr(matrix)[0]).float().contiguous())

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(dead_leaves(seed, (256, 384)),) for seed in range(6)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """From (B, H, W, 3) uint8: each query's logits, box as x0, y0, x1, y1, and embedding."""
        model, stages = self.model, self.backbone(self.normalize(images))
        grid = model.input_projection(stages[-1])
        # Without a mask of its own, a call gets cached positions, and a CUDA graph would outlive them.
        mask = torch.ones_like(grid[:, 0], dtype=torch.bool)
        positions = model.position_embedding(shape=grid.shape, device=grid.device, dtype=torch.float32, mask=mask)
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
            boxes = self.boxes(queries).sigmoid()
            centres, sizes = boxes[..., :2], boxes[..., 2:]
            corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
            return self.classes(queries), corners, self._pooled(stages[1].float().permute(0, 2, 3, 1), centres, sizes)

    def _pooled(self, features: Tensor, centres: Tensor, sizes: Tensor) -> Tensor:
        """Pool (B, H, W, C) features in three bands down the middle of each box, to (B, Q, EMBEDDING_WIDTH)."""

        def bell(count: int, centre: Tensor, spread: Tensor) -> Tensor:
            places = (torch.arange(count, dtype=torch.float32, device=centre.device) + 0.5) / count
            return (-0.5 * ((places - centre[..., None]) / (spread[..., None] + 0.3 / count)) ** 2).softmax(-1)

        batch, height, width, channels = features.shape
        across = bell(width, centres[..., 0], 0.2 * sizes[..., 0])
        down = bell(height, centres[..., 1:] + sizes[..., 1:] * self.bands, 0.1 * sizes[..., 1:])
        columns = features.transpose(1, 2).flatten(2)
        bands = down @ (across @ columns).reshape(batch, -1, height, channels)
        # All places share a large mean. Without it, two people's cosine falls from 0.8 to 0.5, and one's own hardly.
        # As a product it takes ONNX Runtime 9 ms less than as a reduction.
        rows = (torch.ones_like(across[:, :1]) / width) @ columns
        mean = rows.reshape(batch, 1, height, channels).mean(2, keepdim=True)
        return (bands - mean).flatten(2) @ self.projection


class DetrSegmenter:
    """DETR's own query vectors say which slot found an object, not which object it is, so they are not used."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime, head: TrackingHead | None = None) -> None:
        self._detr, self._head = runtime.load(Detr, checkpoint, to_host=True), head
        classes = checkpoint.config()["id2label"]
        names = [classes[str(number)] for number in range(len(classes))]
        unused = COCO_UNUSED if set(COCO_LABELS) <= set(names) else frozenset()
        self.labels = tuple(name for name in names if name not in unused)
        self._columns = [number for number, name in enumerate(names) if name not in unused] + [len(names)]

    @torch.inference_mode()
    def queries(self, image: np.ndarray, size: tuple[int, int]) -> Queries:
        logits, boxes, embeddings = (output[0] for output in self._detr(resized(image, size)))
        logits = torch.from_numpy(logits.numpy()[:, self._columns])  # Indexing in torch would wake its threads.
        if self._head:
            logits, embeddings = self._head(logits, embeddings)
        return Queries(logits.numpy(), boxes.numpy(), embeddings.numpy())
