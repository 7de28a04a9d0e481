"""The two models as torch trains them. `memory/facts/learned.py` runs the same sums in NumPy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ctxchat.memory.downloads import embedder_download
from ctxchat.memory.facts.inputs import PLACES, Feature, Token
from ctxchat.memory.facts.labels import FLAGS, KINDS, TOPICS, Relation

WIDTH, HEADS, LAYERS = 384, 12, 12
POINTER_WIDTH, VECTOR_WIDTH, HIDDEN_WIDTH = 64, 128, 128
UNKNOWN, TOKEN_DROPOUT, DROPOUT = 3, 0.04, 0.1
ROWS_TOGETHER = 12
"""Attention runs on so many inputs of like length at a time, so that little goes on padding."""
STEPS_A_DEVIATION = 2
"""How finely the change to a weight is stored, against the usual size of changes in its row."""
PRECISION = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Network(nn.Module):
    """The embedder's layers, fine-tuned. Its word and position vectors stay as they are.

    The layers are written out here, as those of transformers take twice as long on a CPU.
    """

    def __init__(self, **heads: int) -> None:
        super().__init__()
        self._base = load_file(embedder_download() / "model.safetensors")
        self._names = [name for name in self._base if name.startswith("encoder.")]
        self.layers = nn.ParameterList(self._base[name].clone() for name in self._names)
        self.features = nn.Parameter(torch.zeros(len(Feature), WIDTH))
        self.heads = nn.ModuleDict({name: nn.Linear(WIDTH, size) for name, size in heads.items()})

    def forward(self, inputs: Sequence[Sequence[Token]]) -> list[Tensor]:
        """For each input, a row for each token."""
        order = sorted(range(len(inputs)), key=lambda index: len(inputs[index]))
        lengths = torch.tensor([len(inputs[index]) for index in order])
        weights = self._base | dict(zip(self._names, self.layers, strict=True))
        # Drawing random numbers is slow, so each dropout takes another slice of one mask.
        mask = functional.dropout(torch.ones(2 * int(lengths.sum()), WIDTH), DROPOUT, self.training)

        def linear(name: str, rows: Tensor) -> Tensor:
            operands = (rows, weights[f"{name}.weight"], weights[f"{name}.bias"])
            return functional.linear(*(operand.to(PRECISION) for operand in operands))

        def norm(name: str, rows: Tensor) -> Tensor:
            scale, shift = (weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
            return functional.layer_norm(rows, [WIDTH], scale, shift, 1e-12)

        def added(name: str, rows: Tensor, states: Tensor) -> Tensor:
            kept = mask[int(torch.randint(len(states), ())) :][: len(states)]
            return norm(name, torch.addcmul(states, linear(f"{name}.dense", rows), kept))

        states = norm("embeddings", self._embedded([inputs[index] for index in order]))
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            parts = [
                linear(f"{layer}.attention.self.{p}", states) for p in ("query", "key", "value")
            ]
            attended = _attention(torch.cat(parts, -1), lengths)
            states = added(f"{layer}.attention.output", attended, states)
            inner = functional.gelu(linear(f"{layer}.intermediate.dense", states))
            states = added(f"{layer}.output", inner, states)
        by_index = dict(zip(order, states.split(lengths.tolist()), strict=True))
        return [by_index[index] for index in range(len(inputs))]

    def save(self, path: Path) -> None:
        """Only what training changed is stored, and coarsely, as it is a small part of a weight."""
        arrays = {"features": self.features, **self.heads.state_dict()}
        for name, weight in zip(self._names, self.layers, strict=True):
            change = weight - self._base[name]
            if change.ndim == 2:
                deviation = change.square().mean(1, keepdim=True).sqrt().clamp(min=1e-9)
                arrays[f"{name}.step"] = step = deviation / STEPS_A_DEVIATION
                change = (change / step).round().to(torch.int8)
            arrays[name] = change
        np.savez_compressed(path, **{name: a.detach().numpy() for name, a in arrays.items()})

    def load(self, path: Path) -> None:
        arrays = {name: torch.from_numpy(array) for name, array in np.load(path).items()}
        self.features.data = arrays["features"]
        self.heads.load_state_dict({name: arrays[name] for name in self.heads.state_dict()})
        for name, weight in zip(self._names, self.layers, strict=True):
            weight.data = self._base[name] + arrays[name] * arrays.get(f"{name}.step", 1)

    def _embedded(self, inputs: Sequence[Sequence[Token]]) -> Tensor:
        numbers = [(*token[:3], at) for tokens in inputs for at, token in enumerate(tokens)]
        ids, parts, marks, positions = torch.tensor(numbers).T
        if self.training:
            ids = ids.masked_fill((torch.rand(len(ids)) < TOKEN_DROPOUT) & (ids > UNKNOWN), UNKNOWN)
        return (
            self._base["embeddings.word_embeddings.weight"][ids]
            + self._base["embeddings.position_embeddings.weight"][positions]
            + self._base["embeddings.token_type_embeddings.weight"][0]
            + functional.embedding(torch.stack([parts, marks]), self.features).sum(0)
        )


def _attention(rows: Tensor, lengths: Tensor) -> Tensor:
    """`rows` has the queries, keys and values of all inputs, one input after another."""
    groups, results = lengths.split(ROWS_TOGETHER), []
    for group, own in zip(groups, rows.split([int(g.sum()) for g in groups]), strict=True):
        is_token = torch.arange(int(group.max())) < group[:, None]
        places = is_token.flatten().nonzero()[:, 0]
        padded = own.new_zeros(is_token.numel(), 3 * WIDTH).index_copy(0, places, own)
        query, key, value = padded.view(*is_token.shape, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        padding = torch.where(is_token, 0, -1e4).to(rows.dtype)[:, None, None]
        shares = (query @ key.mT * (WIDTH // HEADS) ** -0.5 + padding).softmax(-1)
        results.append((shares @ value).transpose(1, 2).reshape(-1, WIDTH).index_select(0, places))
    return torch.cat(results)


def reader_network() -> Network:
    return Network(
        tag=3,
        kind=len(KINDS),
        topic=len(TOPICS),
        flag=len(FLAGS),
        subject_query=2 * POINTER_WIDTH,
        subject_key=2 * POINTER_WIDTH,
        subject_place=2 * PLACES,
        vector=VECTOR_WIDTH,
    )


def pair_network() -> Network:
    network = Network()
    network.heads["hidden"] = nn.Linear(4 * WIDTH, HIDDEN_WIDTH)
    network.heads["relation"] = nn.Linear(HIDDEN_WIDTH, len(Relation._fields))
    return network
