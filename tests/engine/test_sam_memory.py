"""The memory networks against the video predictor's own modules, with its published weights."""

import torch

from maskstream_core.checkpoints import find
from maskstream_core.config import ModelConfig
from maskstream_core.models.sam_memory import SamMemorizer, SamRecall
from maskstream_core.runtime.network import pretrained


@torch.inference_mode()
def test_memorising_and_recalling_equal_the_video_predictor():
    folder, side = find(ModelConfig.mask_model, "").folder, 6
    sam, random = pretrained("Sam2VideoModel", folder), torch.Generator().manual_seed(0)
    before, now = torch.randn(2, 1, side, side, 256, generator=random)
    logits = torch.randn(1, 4 * side, 4 * side, generator=random)

    mask = torch.nn.functional.interpolate(logits[None], scale_factor=4, mode="bilinear") > 0
    memory, memory_places = sam.memory_encoder(before.permute(0, 3, 1, 2), 20.0 * mask - 10)
    (tokens,) = SamMemorizer(folder)(before + sam.no_memory_embedding, logits)
    torch.testing.assert_close(tokens, memory.permute(0, 2, 3, 1), atol=1e-4, rtol=1e-4)

    def sequence(field):
        return field.flatten(2).permute(2, 0, 1)

    cells = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1)
    sam.memory_attention.position_ids = cells
    waves = sam.vision_encoder.neck.position_encoding((1, 256, side, side), "cpu", torch.float32)
    ages = sequence(memory_places) + sam.memory_temporal_positional_encoding[-1]
    expected = sam.memory_attention(sequence(now.permute(0, 3, 1, 2)), sequence(memory), sequence(waves), ages)
    places = torch.cat([(cells + 1) / side, cells], 1)[None]
    inputs = places.view(1, side, side, 4), tokens.flatten(1, 2), places, torch.ones(1, side**2, dtype=torch.bool)
    (recalled,) = SamRecall(folder)(now + sam.no_memory_embedding, *inputs)
    torch.testing.assert_close(recalled.flatten(), expected.flatten(), atol=1e-3, rtol=1e-3)
