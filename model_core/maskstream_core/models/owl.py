"""OWL-ViT: boxes that can be compared with any phrase."""

from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoTokenizer

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.interfaces import Regions
from maskstream_core.models.pixels import Normalize, dead_leaves, resized
from maskstream_core.runtime import Network, Runtime
from maskstream_core.runtime.network import pretrained

_CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_TOKENS = 16


class OwlVision(Network):
    free_axes: ClassVar = {"images": ()}
    int8_linear = r"/encoder/"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.normalize, self.model = Normalize(*_CLIP), pretrained("OwlViTForObjectDetection", folder)

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(dead_leaves(0, (self.model.config.vision_config.image_size,) * 2),)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """From (B, H, W, 3) uint8: each patch's box as x0, y0, x1, y1, and the weights that give its logits."""
        grid, head = self.model.image_embedder(self.normalize(images))[0], self.model.class_head
        with torch.autocast(images.device.type, enabled=False):
            patches = grid.flatten(1, 2).float()
            centres, sizes = (self.model.box_head(patches) + self.model.box_bias).sigmoid().chunk(2, -1)
            corners = torch.cat([centres - sizes / 2, centres + sizes / 2], -1).clamp(0, 1)
            directions = nn.functional.normalize(head.dense0(patches), dim=-1)
            scales = head.elu(head.logit_scale(patches)) + 1
            return corners, scales * torch.cat([directions, head.logit_shift(patches)], -1)


class OwlText(Network):
    free_axes: ClassVar = {"tokens": ()}
    # Its other layers have outliers: with them in 8 bits too, a phrase keeps a cosine of only 0.97 with its true self.
    int8_linear = r"/fc1/|_proj/"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        owl = pretrained("OwlViTForObjectDetection", folder).owlvit
        self.model, self.projection = owl.text_model, owl.text_projection

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(torch.arange(1, _TOKENS + 1)[None],)]

    def forward(self, tokens: Tensor) -> tuple[Tensor, ...]:
        """The end token, which has the highest number, sums a phrase up. Each token sees only those before it."""
        later = torch.full((_TOKENS, _TOKENS), -1e4, device=tokens.device).triu(1)
        states = self.model.encoder(self.model.embeddings(tokens), attention_mask=later[None, None]).last_hidden_state
        ends = states.gather(1, tokens.argmax(1)[:, None, None].expand(-1, 1, states.shape[-1]))[:, 0]
        return (nn.functional.normalize(self.projection(self.model.final_layer_norm(ends)), dim=-1),)


class Owl:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._vision = runtime.load(OwlVision, checkpoint, to_host=True)
        self._text = runtime.load(OwlText, checkpoint, to_host=True)
        self._size = (checkpoint.config()["vision_config"].get("image_size", 768),) * 2
        self._tokenizer, self._lock = AutoTokenizer.from_pretrained(checkpoint.folder), Lock()
        self.query = lru_cache(1024)(self._query)

    def regions(self, image: np.ndarray) -> Regions:
        return Regions(*(output[0].numpy() for output in self._vision(resized(image, self._size))))

    def _query(self, phrase: str) -> np.ndarray:
        with self._lock:
            tokens = self._tokenizer(phrase, padding="max_length", truncation=True, max_length=_TOKENS)["input_ids"]
        # The last number of a region's embedding is its bias.
        return np.append(self._text(torch.tensor([tokens]))[0][0].numpy(), np.float32(1))
