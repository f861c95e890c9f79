"""The Multi-Context Enhancer: it sees a whole window, along time and across instances."""

from torch import Tensor, nn

from maskstream_core.mtcm.layers import Attention, Words, silent


class EnhancerBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.time_attention = Attention(width, heads)
        self.convolution_norm = nn.LayerNorm(width)
        self.convolution = nn.Conv1d(width, width, kernel_size=3, padding=1)
        self.convolution_output = nn.Sequential(nn.GELU(), silent(nn.Linear(width, width)))
        self.instance_attention = Attention(width, heads)
        self.text_attention = Attention(width, heads)

    def forward(self, tokens: Tensor, present: Tensor, words: Words) -> Tensor:
        batch, _, instances, _ = tokens.shape
        x, seen = tokens.transpose(1, 2).flatten(0, 1), present.transpose(1, 2).flatten(0, 1)
        x = x + self.time_attention(x, x, seen)
        actions = self.convolution((self.convolution_norm(x) * seen[..., None]).transpose(1, 2))
        x = x + self.convolution_output(actions.transpose(1, 2))

        x = x.unflatten(0, (batch, instances)).transpose(1, 2).flatten(0, 1)
        x = x + self.instance_attention(x, x, present.flatten(0, 1))

        x = x.reshape(batch, -1, x.shape[-1])
        return (x + self.text_attention(x, *words)).view_as(tokens)


class MultiContextEnhancer(nn.Module):
    def __init__(self, width: int, heads: int, blocks: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(EnhancerBlock(width, heads) for _ in range(blocks))

    def forward(self, tokens: Tensor, present: Tensor, words: Words) -> Tensor:
        """Enhance (B, T, N, C) aligned tokens, of which (B, T, N) are `present`."""
        for block in self.blocks:
            tokens = block(tokens, present, words)
        return tokens
