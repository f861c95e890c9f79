"""SAM 2.1's memory encoder and memory attention, on a window of the image encoder's features.

The video predictor attends to seven whole frames. Two memories of `TOKENS` cells each, placed relative to the object,
score within half a point of J&F of whole windows. Its object pointers add nothing to that, and are left out.
"""

from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from maskstream_core.runtime import Network
from maskstream_core.runtime.network import pretrained

TOKENS = 192


class SamMemorizer(Network):
    free_axes: ClassVar = dict.fromkeys(("coarse", "logits"), (1, 2))
    int8_linear = r"/pointwise"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        sam = pretrained("Sam2VideoModel", folder)
        self.parts, self.no_memory = sam.memory_encoder, sam.no_memory_embedding
        self.scale, self.bias = sam.config.sigmoid_scale_for_mem_enc, sam.config.sigmoid_bias_for_mem_enc

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(torch.ones(2, 5, 6, 256), torch.ones(2, 20, 24))]

    def forward(self, coarse: Tensor, logits: Tensor) -> tuple[Tensor, ...]:
        """From (B, h, w, 256) features and (B, 4h, 4w) mask logits, a (B, h, w, 64) memory."""
        parts, mask = self.parts, nn.functional.interpolate(logits[:, None], scale_factor=4.0, mode="bilinear") > 0
        x = parts.feature_projection((coarse - self.no_memory).permute(0, 3, 1, 2))
        x = x + parts.mask_downsampler(mask.float() * self.scale + self.bias)
        return (parts.projection(parts.memory_fuser(x)).permute(0, 2, 3, 1),)


class SamRecall(Network):
    free_axes: ClassVar = {"coarse": (1, 2), "places": (1, 2), "tokens": (1,), "sources": (1,), "anchored": (1,)}
    int8_linear = r"_proj|/linear"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        sam = pretrained("Sam2VideoModel", folder)
        self.attention, self.no_memory = sam.memory_attention, sam.no_memory_embedding
        self.ages = sam.memory_temporal_positional_encoding

    def examples(self) -> list[tuple[Tensor, ...]]:
        shapes = (5, 6, 256), (5, 6, 4), (7, 64), (7, 4)
        return [(*(torch.ones(2, *shape) for shape in shapes), torch.zeros(2, 7, dtype=torch.bool))]

    def forward(
        self, coarse: Tensor, places: Tensor, tokens: Tensor, sources: Tensor, anchored: Tensor
    ) -> tuple[Tensor]:
        """Returns the (B, h, w, 256) features as (B, M, 64) memory tokens condition them.

        `places` (B, h, w, 4) and `sources` (B, M, 4) give each cell's and each token's x and y in fractions of its
        picture, then in cells from the object's centre. `anchored` (B, M) marks the tokens of a
        prompted frame; the others are of the frame before.
        """
        places = places.flatten(1, 2)
        x = (coarse - self.no_memory).flatten(1, 2) + 0.1 * _waves(places[..., :2], 256)
        keys = tokens + _waves(sources[..., :2], 64) + torch.where(anchored[..., None], self.ages[-1], self.ages[0])
        here, there = self._turns(places[..., 2:]), self._turns(sources[..., 2:])
        for layer in self.attention.layers:
            own = layer.layer_norm1(x)
            x = x + _attend(layer.self_attn, own, own, own, here, here)
            x = x + _attend(layer.cross_attn_image, layer.layer_norm2(x), keys, tokens, here, there)
            x = x + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(x))))
        return (self.attention.layer_norm(x).reshape(coarse.shape),)

    def _turns(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        angles = (offsets[..., None] * self.attention.rotary_emb.inv_freq).flatten(2)
        return angles.cos(), angles.sin()


def _waves(places: Tensor, width: int) -> Tensor:
    """The sine encoding of (B, N, 2) places, y first."""
    rates = 2 * torch.pi * 10_000 ** (-4 / width * torch.arange(width // 4, device=places.device))
    angles = places.flip(-1)[..., None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(2)


def _attend(
    layer: Any, queries: Tensor, keys: Tensor, values: Tensor, here: tuple[Tensor, Tensor], there: tuple[Tensor, Tensor]
) -> Tensor:
    """One head, with rotary positions. Its weights sum to 1, so the narrow values can be mixed before projecting."""

    def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        even, odd = x[..., 0::2], x[..., 1::2]
        return torch.cat([even * cos - odd * sin, odd * cos + even * sin], -1)

    scores = (layer.scaling * rotated(layer.q_proj(queries), *here)) @ rotated(layer.k_proj(keys), *there).transpose(
        1, 2
    )
    mixed: Tensor = layer.o_proj(layer.v_proj(scores.softmax(-1) @ values))
    return mixed
