"""SAM 2.1's image encoder and mask decoder, at any input size."""

from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from maskstream_core.models.pixels import Normalize, dead_leaves
from maskstream_core.runtime import Network
from maskstream_core.runtime.network import pretrained


class SamEncoder(Network):
    free_axes: ClassVar = {"images": (1, 2)}
    int8_linear = r"/blocks"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        sam = pretrained("Sam2Model", folder)
        self.normalize, self.backbone = Normalize(), sam.vision_encoder.backbone
        self.coarsest, self.coarse, middle, fine = sam.vision_encoder.neck.convs
        self.middle, self.fine = _fused(middle, sam.mask_decoder.conv_s1), _fused(fine, sam.mask_decoder.conv_s0)
        self.no_memory = sam.no_memory_embedding
        # Bicubic enlargement costs 3% of the encoder, so it is done once and then only stretched.
        self.positions = nn.Parameter(nn.functional.interpolate(self.backbone.pos_embed, size=64, mode="bicubic"))

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(dead_leaves(0, (256, 288)),)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """From (B, H, W, 3) uint8, in multiples of 32: features at strides 16, 8 and 4, channels last."""
        x = self.backbone.patch_embed(self.normalize(images))
        (height, width), window = x.shape[1:3], self.backbone.pos_embed_window
        positions = nn.functional.interpolate(self.positions, size=(height, width), mode="bilinear")
        positions = positions + window.repeat(1, 1, height // window.shape[2], width // window.shape[3])
        x, stages = x + positions.permute(0, 2, 3, 1), []
        for number, block in enumerate(self.backbone.blocks):
            x = block(x)
            if number in self.backbone.stage_ends:
                stages.append(x.permute(0, 3, 1, 2))
        coarse = self.coarse(stages[2]) + nn.functional.interpolate(self.coarsest(stages[3]), scale_factor=2.0)
        levels = coarse + self.no_memory.view(1, -1, 1, 1), self.middle(stages[1]), self.fine(stages[0])
        return tuple(level.permute(0, 2, 3, 1) for level in levels)


def _fused(first: nn.Module, second: nn.Module) -> nn.Conv2d:
    """Two 1x1 convolutions with nothing between them are one, at a fraction of the work."""
    (a, a_bias), (b, b_bias) = first.parameters(), second.parameters()
    fused = nn.Conv2d(a.shape[1], len(b), 1)
    weight = (b.flatten(1) @ a.flatten(1))[..., None, None]
    fused.load_state_dict({"weight": weight, "bias": b.flatten(1) @ a_bias + b_bias})
    return fused


class SamDecoder(Network):
    """Draws one object from a window of the encoder's features. The cost follows the window, not the frame."""

    free_axes: ClassVar = {
        **dict.fromkeys(("coarse", "middle", "fine", "grid"), (1, 2)),
        **dict.fromkeys(("points", "kinds"), (1,)),
    }
    reduced = False

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        sam = pretrained("Sam2Model", folder)
        self.prompts, self.decoder, self.positions = sam.prompt_encoder, sam.mask_decoder, sam.shared_image_embedding

    def examples(self) -> list[tuple[Tensor, ...]]:
        shapes = (5, 6, 256), (10, 12, 64), (20, 24, 32), (5, 6, 2), (3, 2)
        kinds = torch.tensor([[2, 3, -1]] * 2)
        return [(*(torch.ones(2, *shape) for shape in shapes), kinds)]

    def forward(
        self, coarse: Tensor, middle: Tensor, fine: Tensor, grid: Tensor, points: Tensor, kinds: Tensor
    ) -> tuple[Tensor, ...]:
        """Returns (B, 4, 4h, 4w) mask logits and (B, 4) predicted IoUs: one plain answer, then three alternatives.
        Last come the (B,) log-odds that the object is present.

        `grid` (B, h, w, 2) places the window's cells, and `points` (B, P, 2) the prompts, in fractions of the picture.
        `kinds` is 0 for outside, 1 for inside, 2 and 3 for a box's corners, and -1 for the padding that must end it.
        """
        prompts, decoder = self.prompts, self.decoder
        placed = prompts.shared_embedding(points) + prompts.point_embed(kinds.clamp(min=0))
        sparse = torch.where(kinds[..., None] < 0, prompts.not_a_point_embed.weight, placed)
        answers = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        tokens = torch.cat([answers.expand(sparse.shape[0], -1, -1), sparse], 1)[:, None]
        image, positions = (
            x.permute(0, 3, 1, 2) for x in (coarse + prompts.no_mask_embed.weight, self.positions(grid))
        )
        tokens, cells = decoder.transformer(tokens, image, positions, None)

        x = decoder.upscale_conv1(cells.reshape(coarse.shape).permute(0, 3, 1, 2)) + middle.permute(0, 3, 1, 2)
        x = decoder.upscale_conv2(decoder.activation(decoder.upscale_layer_norm(x))) + fine.permute(0, 3, 1, 2)
        kernels = [mlp(tokens[:, 0, 2 + number]) for number, mlp in enumerate(decoder.output_hypernetworks_mlps)]
        masks = torch.stack(kernels, 1) @ decoder.activation(x).flatten(2)
        quality, presence = decoder.iou_prediction_head(tokens[:, 0, 1]), decoder.pred_obj_score_head(tokens[:, 0, 0])
        return masks.reshape(x.shape[0], -1, *x.shape[2:]), quality, presence[:, 0]
