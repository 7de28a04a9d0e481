"""The denoiser: a transformer that fills masks, and says where tokens are missing unmarked."""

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
REACH = 8
"""Tokens further apart than this are equally far."""
MOST_MISSING = 24
NEAR = (-3, -2, -1, 0, 1, 2, 3)
NEVER = -1e4
_FAR = 2 * REACH + 1


class Guess(NamedTuple):
    """Log chances, for each token of the query and for the start before it."""

    tokens: Tensor
    """Of each of the example's choices."""
    missing: Tensor
    """That so many tokens are missing after this one."""


class Denoiser(nn.Module):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.vocabulary, size = vocabulary, len(vocabulary.words)
        self.inputs = nn.ModuleList(nn.Embedding(n, WIDTH) for n in (size, size, PARTS, MENTIONS))
        self.links = nn.Embedding(2 ** (len(NEAR) + 1), HEADS + 1)
        self.distances = nn.Embedding(_FAR + 1, HEADS + 1)
        self.layers = nn.ModuleList(_Layer() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.writes = nn.Linear(WIDTH, size)
        self.points = nn.Linear(WIDTH, 2 * WIDTH)
        self.counts = nn.Linear(WIDTH, MOST_MISSING + 1)
        with torch.no_grad():
            for table in self.inputs.parameters():
                table.mul_(0.3)
            # Half the heads start out looking at near tokens, and half at like surroundings.
            bits = torch.arange(self.links.num_embeddings)[:, None] >> torch.arange(len(NEAR)) & 1
            self.links.weight.zero_()[:, HEADS // 2 :] = bits.sum(1, keepdim=True)
            away = torch.arange(-REACH, REACH + 2)[:, None] - torch.tensor([-1, 1])
            self.distances.weight.zero_()[:, : HEADS // 2] = 5 - 0.7 * away.abs()

    def forward(self, batch: Batch, choices: int) -> Guess:
        state = sum(table(column) for table, column in zip(self.inputs, batch, strict=False))
        bias = self.links(_links(batch)) + self.distances(_distances(batch))
        bias = bias.permute(0, 3, 1, 2).contiguous() + NEVER * (batch.words == 0)[:, None, None]
        for layer in self.layers:
            state = layer(state, bias[:, :HEADS])
        state = self.norm(state)
        length = int(((batch.parts == QUERY) & (batch.words > 0)).sum(1).max())
        asks, offers = self.points(state).chunk(2, -1)
        pointed = asks[:, :length] @ offers.mT / WIDTH**0.5 + bias[:, HEADS, :length]
        pointed = pointed + NEVER * (batch.identities < len(SPECIAL))[:, None]
        chances = torch.cat([self.writes(state[:, :length]), pointed], -1).softmax(-1)
        # A token's chance is that of writing it, and of pointing at any place where it stands.
        written = torch.arange(self.writes.out_features).expand(len(state), -1)
        meant = torch.cat([written, batch.identities], -1)[:, None].expand_as(chances)
        tokens = chances.new_zeros(len(state), length, choices).scatter_add(-1, meant, chances)
        return Guess((tokens + 1e-9).log(), self.counts(state[:, :length]).log_softmax(-1))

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
    def __init__(self) -> None:
        super().__init__()
        self.attends = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mixes = nn.Linear(WIDTH, WIDTH)
        self.thinks = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, state: Tensor, bias: Tensor) -> Tensor:
        asks, keys, values = (
            self.attends(state).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        seen = functional.scaled_dot_product_attention(asks, keys, values, bias)
        state = state + self.mixes(seen.transpose(1, 2).flatten(2))
        thought: Tensor = state + self.thinks(state)
        return thought


def _links(batch: Batch) -> Tensor:
    """For each two places, a bit for each offset at which their tokens are the same."""

    def alike(values: Tensor, least: int) -> Tensor:
        return (values[:, :, None] == values[:, None]) & (values >= least)[:, None]

    same = alike(batch.identities, len(SPECIAL)).to(torch.uint8)
    links = alike(batch.stems, 1).to(torch.uint8) << len(NEAR)
    for bit, offset in enumerate(NEAR):
        links |= same.roll((offset, offset), (1, 2)) << bit
    links.diagonal(dim1=1, dim2=2).zero_()
    return links.int()


def _distances(batch: Batch) -> Tensor:
    places = torch.arange(batch.parts.shape[1], dtype=torch.int)
    apart = (places - places[:, None]).clamp(-REACH, REACH) + REACH
    return apart.where(batch.parts[:, :, None] == batch.parts[:, None], _FAR)
