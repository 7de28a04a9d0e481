"""The network as torch trains it. `memory/facts/reader/learned.py` runs the same sums in NumPy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.facts.reader.inputs import PLACES, Feature, Token
from ctxchat.memory.facts.reader.labels import DISTANCES, FLAGS, KINDS, TOPICS, Relation

WIDTH, HEADS, LAYERS = 384, 12, 12
POINTER_WIDTH, VECTOR_WIDTH, HIDDEN_WIDTH = 64, 128, 128
UNKNOWN, TOKEN_DROPOUT, DROPOUT = 3, 0.04, 0.1
STEPS_A_DEVIATION = 12
"""How finely the change to a weight is stored, against the usual size of changes in its row."""
NEVER = -1e4
"""A logit that is as good as impossible."""

IS_ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if IS_ON_GPU else "cpu")
PRECISION = torch.bfloat16 if IS_ON_GPU or torch.cpu._is_avx512_bf16_supported() else torch.float32
ROWS_TOGETHER = 1024 if IS_ON_GPU else 12
"""Attention runs on so many inputs of like length at a time, so that little goes on padding."""


class Inputs(NamedTuple):
    numbers: np.ndarray
    """For each token, one input after another: its id, part, mark and position."""
    lengths: np.ndarray

    @classmethod
    def from_tokens(cls, inputs: Sequence[Sequence[Token]]) -> "Inputs":
        numbers = [(*token[:3], at) for tokens in inputs for at, token in enumerate(tokens)]
        return cls(np.array(numbers), np.array([*map(len, inputs)]))

    @property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths


class Network(nn.Module):
    """The embedder's layers, fine-tuned. Its word and position vectors stay as they are.

    The layers are written out here, as those of transformers take twice as long on a CPU.
    """

    def __init__(self) -> None:
        super().__init__()
        self._base = load_file(embedder_download() / "model.safetensors", DEVICE.type)
        self._names = [name for name in self._base if name.startswith("encoder.")]
        self.layers = nn.ParameterList(self._base[name].clone() for name in self._names)
        self.features = nn.Parameter(torch.zeros(len(Feature), WIDTH))
        sizes = {
            "tag": 3,
            "kind": len(KINDS),
            "topic": len(TOPICS),
            "flag": len(FLAGS),
            "subject_query": 2 * POINTER_WIDTH,
            "subject_key": 2 * POINTER_WIDTH,
            "subject_place": 2 * PLACES,
            "vector": VECTOR_WIDTH,
            "reach": DISTANCES,
        }
        self.heads = nn.ModuleDict({name: nn.Linear(WIDTH, size) for name, size in sizes.items()})
        self.heads["hidden"] = nn.Linear(4 * WIDTH, HIDDEN_WIDTH)
        self.heads["relation"] = nn.Linear(HIDDEN_WIDTH, len(Relation._fields))
        self.to(DEVICE)

    def forward(self, inputs: Inputs) -> Tensor:
        """A row for each token, one input after another."""
        weights = self._base | dict(zip(self._names, self.layers, strict=True))
        states, attention = self._embedded(inputs), _attention(inputs)
        # Drawing random numbers is slow, so each dropout takes another slice of one mask.
        mask = functional.dropout(states.new_ones(2 * len(states), WIDTH), DROPOUT, self.training)

        def linear(name: str, rows: Tensor) -> Tensor:
            operands = (rows, weights[f"{name}.weight"], weights[f"{name}.bias"])
            return functional.linear(*(operand.to(PRECISION) for operand in operands))

        def norm(name: str, rows: Tensor) -> Tensor:
            scale, shift = (weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
            return functional.layer_norm(rows, [WIDTH], scale, shift, 1e-12)

        def added(name: str, rows: Tensor, states: Tensor) -> Tensor:
            kept = mask[int(torch.randint(len(states), ())) :][: len(states)]
            return norm(name, torch.addcmul(states, linear(f"{name}.dense", rows), kept))

        states = norm("embeddings", states)
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            rows = states.to(PRECISION)
            parts = [linear(f"{layer}.attention.self.{p}", rows) for p in ("query", "key", "value")]
            states = added(f"{layer}.attention.output", attention(torch.cat(parts, -1)), states)
            inner = functional.gelu(linear(f"{layer}.intermediate.dense", states))
            states = added(f"{layer}.output", inner, states)
        return states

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
        np.savez_compressed(path, **{name: a.detach().cpu().numpy() for name, a in arrays.items()})

    def load(self, path: Path) -> None:
        arrays = {name: tensor(array) for name, array in np.load(path).items()}
        self.features.data = arrays["features"]
        self.heads.load_state_dict({name: arrays[name] for name in self.heads.state_dict()})
        for name, weight in zip(self._names, self.layers, strict=True):
            weight.data = self._base[name] + arrays[name] * arrays.get(f"{name}.step", 1)

    def _embedded(self, inputs: Inputs) -> Tensor:
        ids, parts, marks, positions = tensor(inputs.numbers).T
        if self.training:
            is_dropped = torch.rand(len(ids), device=DEVICE) < TOKEN_DROPOUT
            ids = ids.masked_fill(is_dropped & (ids > UNKNOWN), UNKNOWN)
        return (
            self._base["embeddings.word_embeddings.weight"][ids]
            + self._base["embeddings.position_embeddings.weight"][positions]
            + self._base["embeddings.token_type_embeddings.weight"][0]
            + functional.embedding(torch.stack([parts, marks]), self.features).sum(0)
        )


def tensor(numbers: object) -> Tensor:
    return torch.from_numpy(np.asarray(numbers)).to(DEVICE, non_blocking=True)


def means(states: Tensor, groups: Sequence[Sequence[int]]) -> Tensor:
    """For each group of rows, their mean."""
    shares = np.zeros((len(groups), len(states)), np.float32)
    for row, group in zip(shares, groups, strict=True):
        row[group] = 1 / len(group)
    return tensor(shares) @ states


def _attention(inputs: Inputs) -> Callable[[Tensor], Tensor]:
    """Self-attention within each of the inputs, as a function of their queries, keys and values."""
    sizes, starts, order = inputs.lengths, inputs.starts, inputs.lengths.argsort()
    are_tokens, places = [], []
    for group in np.split(order, range(ROWS_TOGETHER, len(order), ROWS_TOGETHER)):
        offsets = np.arange(sizes[group].max())
        are_tokens.append(offsets < sizes[group, None])
        places.append(np.where(are_tokens[-1], starts[group, None] + offsets, 0).ravel())
    padded = np.concatenate(places)
    real = np.concatenate([is_token.ravel() for is_token in are_tokens]).nonzero()[0]
    pad, unpad = tensor(padded), tensor(real[padded[real].argsort()])
    paddings = [tensor(np.where(is_token, 0, NEVER)).to(PRECISION) for is_token in are_tokens]

    def attend(rows: Tensor) -> Tensor:
        groups, results = rows.index_select(0, pad).split([*map(len, places)]), []
        for group, padding in zip(groups, paddings, strict=True):
            query, key, value = group.view(*padding.shape, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
            scores = query @ key.mT * (WIDTH // HEADS) ** -0.5 + padding[:, None, None]
            results.append((scores.softmax(-1) @ value).transpose(1, 2).reshape(-1, WIDTH))
        return torch.cat(results).index_select(0, unpad)

    return attend
