"""The denoiser: a transformer that fills masks, and predicts where tokens were lost unmarked."""

import json
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from ctxchat.memory.sql.diffusion.features import (
    MENTIONS,
    PARTS,
    QUERY,
    SPECIAL,
    Batch,
    Vocabulary,
)

WEIGHTS = Path(__file__).with_name("weights.safetensors")
WIDTH, HEADS, LAYERS = 128, 4, 4
FARTHEST = 8
"""The attention bias treats all tokens that are further apart than this as equally far."""
MAX_MISSING = 24
NEAR = (-3, -2, -1, 0, 1, 2, 3)
"""Two tokens' surroundings are compared at these offsets."""
NEVER = -1e4
"""This stands for the logarithm of zero."""
_OTHER_PART = 2 * FARTHEST + 1


class Prediction(NamedTuple):
    """Log probabilities for the start of the query and for each of its tokens."""

    tokens: Tensor
    """The last axis is over the example's choices for the token."""
    missing: Tensor
    """The last axis is over the number of tokens that are missing after the token."""


class Denoiser(nn.Module):
    """The attribute names of this class and of `_Layer` are the keys of the stored weights.

    `writes` scores the vocabulary, `points` scores the input's tokens for copying, and `counts`
    scores how many tokens are missing. `links` and `distances` give a bias to each attention head,
    and one more to the pointer.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary, size = vocabulary, len(vocabulary.words)
        self.inputs = nn.ModuleList(nn.Embedding(n, WIDTH) for n in (size, size, PARTS, MENTIONS))
        self.links = nn.Embedding(2 ** (len(NEAR) + 1), HEADS + 1)
        self.distances = nn.Embedding(_OTHER_PART + 1, HEADS + 1)
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.writes = nn.Linear(WIDTH, size)
        self.points = nn.Linear(WIDTH, 2 * WIDTH)
        self.counts = nn.Linear(WIDTH, MAX_MISSING + 1)
        with torch.no_grad():
            for table in self.inputs.parameters():
                table.mul_(0.3)
            # Half the heads start out looking at near tokens, and half at similar surroundings.
            bits = torch.arange(self.links.num_embeddings)[:, None] >> torch.arange(len(NEAR)) & 1
            self.links.weight.zero_()[:, HEADS // 2 :] = bits.sum(1, keepdim=True)
            away = torch.arange(-FARTHEST, FARTHEST + 2)[:, None] - torch.tensor([-1, 1])
            self.distances.weight.zero_()[:, : HEADS // 2] = 5 - 0.7 * away.abs()

    def forward(self, batch: Batch, choices: int) -> Prediction:
        state = sum(table(column) for table, column in zip(self.inputs, batch, strict=False))
        bias = self.links(_links(batch)) + self.distances(_distances(batch))
        bias = bias.permute(0, 3, 1, 2).contiguous() + NEVER * (batch.words == 0)[:, None, None]
        for layer in self.layers:
            state = layer(state, bias[:, :HEADS])
        state = self.norm(state)
        length = int(((batch.parts == QUERY) & (batch.words > 0)).sum(1).max())
        queries, keys = self.points(state).chunk(2, -1)
        pointed = queries[:, :length] @ keys.mT / WIDTH**0.5 + bias[:, HEADS, :length]
        pointed = pointed + NEVER * (batch.identities < len(SPECIAL))[:, None]
        probs = torch.cat([self.writes(state[:, :length]), pointed], -1).softmax(-1)
        # A token's probability is that of writing it plus that of pointing at each occurrence.
        word_ids = torch.arange(self.writes.out_features).expand(len(state), -1)
        choice_ids = torch.cat([word_ids, batch.identities], -1)[:, None].expand_as(probs)
        tokens = probs.new_zeros(len(state), length, choices).scatter_add(-1, choice_ids, probs)
        return Prediction((tokens + 1e-9).log(), self.counts(state[:, :length]).log_softmax(-1))

    def save(self, path: Path) -> None:
        weights = {name: values.half() for name, values in self.state_dict().items()}
        save_file(weights, path, {"words": json.dumps(self.vocabulary.words)})

    @classmethod
    def load(cls, path: Path = WEIGHTS) -> Self:
        with safe_open(path, "pt") as file:
            denoiser = cls(Vocabulary(json.loads(file.metadata()["words"])))
        denoiser.load_state_dict(load_file(path))
        return denoiser.eval().requires_grad_(False)


class _Layer(nn.Module):
    """A pre-norm transformer layer.

    `attends` projects to queries, keys and values, `mixes` is the output projection, and `thinks`
    is the feed-forward block.
    """

    def __init__(self) -> None:
        super().__init__()
        self.attends = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mixes = nn.Linear(WIDTH, WIDTH)
        self.thinks = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, state: Tensor, bias: Tensor) -> Tensor:
        queries, keys, values = (
            self.attends(state).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        attended = functional.scaled_dot_product_attention(queries, keys, values, bias)
        state = state + self.mixes(attended.transpose(1, 2).flatten(2))
        output: Tensor = state + self.thinks(state)
        return output


def _links(batch: Batch) -> Tensor:
    """Return a bit mask for each pair of tokens.

    It has a bit for each offset in `NEAR` at which their neighbours are equal, and a bit for having
    the same stem.
    """

    def alike(values: Tensor, least: int) -> Tensor:
        return (values[:, :, None] == values[:, None]) & (values >= least)[:, None]

    same = alike(batch.identities, len(SPECIAL)).to(torch.uint8)
    links = alike(batch.stems, 1).to(torch.uint8) << len(NEAR)
    for bit, offset in enumerate(NEAR):
        links |= same.roll((offset, offset), (1, 2)) << bit
    links.diagonal(dim1=1, dim2=2).zero_()
    return links.int()


def _distances(batch: Batch) -> Tensor:
    """Return a bucket for each pair's distance. Tokens of different parts get a bucket apart."""
    positions = torch.arange(batch.parts.shape[1], dtype=torch.int)
    apart = (positions - positions[:, None]).clamp(-FARTHEST, FARTHEST) + FARTHEST
    return apart.where(batch.parts[:, :, None] == batch.parts[:, None], _OTHER_PART)
