"""MTCM: a text-conditioned base head, the Aligner and the Multi-Context Enhancer, each with its predictor."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn

from maskstream_core.mtcm.aligner import Aligner, hungarian_order
from maskstream_core.mtcm.enhancer import MultiContextEnhancer
from maskstream_core.mtcm.layers import Words, silent
from maskstream_core.weights import load_weights, own_or_shipped, save_weights

MTCM_FILE = "mtcm.safetensors"
_PROBES = 4
"""How many weighted sums of a token's numbers the sentence writes for itself."""

Part = Literal["base", "aligner", "enhancer"]
PARTS: tuple[Part, ...] = ("base", "aligner", "enhancer")


@dataclass(frozen=True)
class Shape:
    width: int = 64
    heads: int = 4
    base_blocks: int = 3
    aligner_blocks: int = 1
    enhancer_blocks: int = 1

    def __post_init__(self) -> None:
        if min(asdict(self).values()) < 0 or not self.heads or not self.width or self.width % self.heads:
            raise ValueError("the width must be a positive multiple of the heads, and no count can be negative")


PAPER = Shape(width=256, heads=8, aligner_blocks=6, enhancer_blocks=6)


class BaseHead(nn.Module):
    """Conditions each token on the sentence, which the paper's base models do and our segmenters do not."""

    def __init__(self, token_width: int, word_width: int, width: int, blocks: int) -> None:
        super().__init__()
        hidden = 3 * width
        self.words = nn.Sequential(nn.Linear(word_width, hidden), nn.ReLU())
        # Pooled words only add up. "The first to stop" asks for something that neither "first" nor "stop" does.
        self.sentence = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.narrow_words = nn.Linear(hidden, width)
        self.probes = silent(nn.Linear(hidden, _PROBES * token_width))
        self.exclusive = nn.Linear(hidden, 1)
        self.tokens = nn.Linear(token_width, width)
        self.probed = nn.Linear(_PROBES, width)
        # Every block reads the raw token again: the width is too small to carry all that some sentence may ask about.
        self.hidden = nn.ModuleList(nn.Linear(token_width + width, hidden) for _ in range(blocks))
        self.conditions = nn.ModuleList(nn.Linear(hidden, 2 * hidden) for _ in range(blocks))
        self.outputs = nn.ModuleList(nn.Linear(hidden, width) for _ in range(blocks))

    def forward(self, tokens: Tensor, present: Tensor, words: Words) -> tuple[Tensor, Words, Tensor]:
        """The tokens, the words at their width, and (B,) the log of the belief that only one track is meant."""
        features = self.words(words.features) * words.present[..., None]
        sentences, clips, tokens = features.amax(1), present.nonzero()[:, 0], tokens[present]
        sentences = sentences + self.sentence(sentences)
        probes = self.probes(sentences).index_select(0, clips).unflatten(-1, (_PROBES, -1))
        x = self.tokens(tokens) + self.probed((probes * tokens[:, None]).sum(-1) / _PROBES)
        for hidden, condition, output in zip(self.hidden, self.conditions, self.outputs, strict=True):
            gain, shift = condition(sentences).index_select(0, clips).chunk(2, -1)
            inputs = torch.cat([tokens, nn.functional.layer_norm(x, x.shape[-1:])], -1)
            x = x + output(nn.functional.relu(torch.addcmul(shift, hidden(inputs), 1 + gain)))
        x = x.new_zeros(*present.shape, x.shape[-1]).index_put((present,), x)
        exclusive = nn.functional.logsigmoid(3 * self.exclusive(sentences)[:, 0])
        return x, Words(self.narrow_words(features), words.present), exclusive


def contest(merits: Tensor, present: Tensor, exclusive: Tensor) -> Tensor:
    """(B, T, N) logits from each track's merit against "none". A sentence about one makes them a softmax, so that a
    poor fit with no rival wins and a good runner-up loses. One about several leaves them as they are."""
    own = torch.eye(merits.shape[-1], dtype=torch.bool, device=merits.device)
    rivals = merits[..., None, :].masked_fill(own | ~present[..., None, :], -1e4).logsumexp(-1)
    return merits - nn.functional.softplus(rivals + exclusive[:, None, None])


class Predicting[Module: nn.Module](nn.Module):
    """A module with the predictor that is trained along with it."""

    def __init__(self, module: Module, width: int) -> None:
        super().__init__()
        self.module = module
        self.predictor = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), silent(nn.Linear(width, 1))
        )


class MTCM(nn.Module):
    """Scores any tokens against any word features. Each part's predictor corrects the score of the parts before."""

    def __init__(self, token_width: int, word_width: int, shape: Shape, summaries: bool = True) -> None:
        """`summaries` only records which of the service's two kinds of token it is trained on."""
        super().__init__()
        self.token_width, self.word_width, self.shape, self.summaries = token_width, word_width, shape, summaries
        self.base = Predicting(BaseHead(token_width, word_width, shape.width, shape.base_blocks), shape.width)
        self.aligner = Predicting(Aligner(shape.width, shape.heads, shape.aligner_blocks), shape.width)
        self.enhancer = Predicting(MultiContextEnhancer(shape.width, shape.heads, shape.enhancer_blocks), shape.width)

    def forward(
        self, tokens: Tensor, present: Tensor, words: Words, *, ordered: bool = True, last: Part = "enhancer"
    ) -> Tensor:
        """(B, T, N) logits for (B, T, N, C) tokens, from the parts up to `last`.

        Tokens that no tracker has `ordered` are put in order first. Their logits come back in the order given.
        """
        if not ordered:
            order = torch.stack([hungarian_order(clip) for clip in tokens])
            logits = self(tokens.take_along_dim(order[..., None], 2), present.gather(2, order), words, last=last)
            return logits.gather(2, order.argsort(2))
        x, words, logits = self._base(tokens, present, words)
        for part in (self.aligner, self.enhancer)[: PARTS.index(last)]:
            x = part.module(x, present, words)
            logits = logits + part.predictor(x)[..., 0]
        return logits

    def step(self, aligned: Tensor, tokens: Tensor, present: Tensor, words: Words) -> tuple[Tensor, Tensor]:
        """Take one more frame of a stream, given the Aligner's output for a window of T frames before it.

        Returns that output extended to T + 1 frames, which `present` covers too, and the new frame's (B, N) logits.
        """
        x, words, logits = self._base(tokens[:, None], present[:, -1:], words)
        aligned = self.aligner.module.step(aligned, x[:, 0], present, words)
        enhanced = self.enhancer.module(aligned, present, words)
        corrections = self.aligner.predictor(aligned[:, -1]) + self.enhancer.predictor(enhanced[:, -1])
        return aligned, logits[:, 0] + corrections[..., 0]

    def _base(self, tokens: Tensor, present: Tensor, words: Words) -> tuple[Tensor, Words, Tensor]:
        x, words, exclusive = self.base.module(tokens, present, words)
        return x, words, contest(self.base.predictor(x)[..., 0], present, exclusive)

    def save(self, folder: Path) -> None:
        config = {"token_width": self.token_width, "word_width": self.word_width, "shape": asdict(self.shape)}
        save_weights(folder / MTCM_FILE, "MTCM", self.state_dict(), config | {"summaries": self.summaries})

    @classmethod
    def load(cls, folder: Path) -> "MTCM":
        tensors, config = load_weights(own_or_shipped(folder, MTCM_FILE), "MTCM")
        model = cls(
            config["token_width"], config["word_width"], Shape(**config["shape"]), config.get("summaries", True)
        )
        model.load_state_dict(tensors)
        return model.eval()
