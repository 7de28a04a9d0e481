"""Runs a BERT model from its downloaded files with ONNX Runtime, which starts quickly.

PyTorch would take five seconds to import, and half a gigabyte of memory.
"""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from tokenizers import Tokenizer

from ctxchat.memory.core.cpus import allowed_cpus
from ctxchat.memory.core.protocols import Vectors

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this when it is imported.

import onnxruntime

MAX_THREADS = 4
LARGEST_QUANTISED = 63
"""Weights get 7 bits, since with 8 the sums of two products can overflow on AVX2."""
_CONTRIB = "com.microsoft"


@cache
def load_tokenizer(folder: Path) -> Tokenizer:
    """Load a folder's tokenizer once. It is large, so the embedder and the fact reader share it."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class Encoder:
    """A BERT encoder. It never batches, so that a result never depends on other inputs."""

    def __init__(
        self, folder: Path, changes: Mapping[str, Any] | None = None, *, quantised: bool = False
    ) -> None:
        """`changes` are what fine-tuning added to the weights.

        A `quantised` encoder multiplies in 8 bits, which is quicker and a little less exact.
        """
        self._tensors = _Tensors(folder / "model.safetensors")
        self._changes = changes or {}
        config = json.loads((folder / "config.json").read_bytes())
        # RoBERTa counts positions from after its padding token.
        first = config["pad_token_id"] + 1 if "roberta" in config["model_type"] else 0
        self._positions = self.weight("embeddings.position_embeddings.weight")[first:]
        self._segment = self.weight("embeddings.token_type_embeddings.weight")[0]
        graph = _Graph(self, config, quantised)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = min(allowed_cpus(), MAX_THREADS)
        # Threads that wait by spinning would take cores from the chat model.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        arrays = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, graph.constants.values())]
        options.add_external_initializers([*graph.constants], arrays)
        self._session = onnxruntime.InferenceSession(
            graph.serialised(), options, providers=["CPUExecutionProvider"]
        )
        self._changes = {}  # The session has copied the weights, so this memory can be freed.

    def weight(self, name: str) -> Vectors:
        """Return a weight with its fine-tuning change, which `<name>.step` scales if quantised."""
        weight = self._tensors.whole(name)
        if name in self._changes:
            weight = weight + self._changes[name] * self._changes.get(f"{name}.step", 1)
        return weight

    def states(self, ids: Sequence[int], added: Vectors | int = 0) -> Vectors:
        """Return each token's last hidden state. `added` is added to the input embeddings."""
        words = self._tensors.rows("embeddings.word_embeddings.weight", ids)
        rows = words + self._positions[: len(ids)] + self._segment + added
        states: Vectors = self._session.run(None, {"rows": rows[None]})[0][0]
        return states


class _Tensors:
    """A safetensors file of 32-bit numbers.

    The table of word vectors takes 384 MB. The safetensors library would map or read all of it
    for the few rows that a text needs.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self._start = file.tell()
        self._entries = {name.removeprefix("roberta."): entry for name, entry in header.items()}

    def whole(self, name: str) -> Vectors:
        shape, (first, last) = self._entries[name]["shape"], self._entries[name]["data_offsets"]
        numbers = np.fromfile(self._path, "<f4", (last - first) // 4, offset=self._start + first)
        return numbers.reshape(shape)

    def rows(self, name: str, indexes: Sequence[int]) -> Vectors:
        entry = self._entries[name]
        rows = np.empty((len(indexes), entry["shape"][1]), "<f4")
        with self._path.open("rb", buffering=0) as file:
            for row, index in zip(rows, indexes, strict=True):
                file.seek(self._start + entry["data_offsets"][0] + index * row.nbytes)
                file.readinto(row.data)
        return rows


class _Graph:
    """BERT's layers, in ONNX Runtime's fused operators."""

    def __init__(self, encoder: Encoder, config: Mapping[str, Any], quantised: bool) -> None:
        self._quantised = quantised
        self._weight = encoder.weight
        self._epsilon = config["layer_norm_eps"]
        self._nodes: list[Any] = []
        self.constants: dict[str, Any] = {}
        states = self._node(
            "LayerNormalization", "rows", *self._norm_weights("embeddings"), epsilon=self._epsilon
        )
        for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
            parts = (
                self._linear(f"{layer}.attention.self.{part}", states)
                for part in ("query", "key", "value")
            )
            heads = config["num_attention_heads"]
            attended = self._node("MultiHeadAttention", *parts, domain=_CONTRIB, num_heads=heads)
            states = self._dense_add_norm(f"{layer}.attention.output", attended, states)
            inner = self._linear(f"{layer}.intermediate.dense", states)
            states = self._dense_add_norm(f"{layer}.output", self._node("Gelu", inner), states)
        self._output = states

    def serialised(self) -> bytes:
        rows, states = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "tokens", "width"])
            for name in ("rows", self._output)
        )
        # The session keeps the serialised model in memory, so the weights are passed separately.
        stubs = [
            TensorProto(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": "location", "value": name}],
            )
            for name, array in self.constants.items()
        ]
        graph = helper.make_graph(self._nodes, "bert", [rows], [states], stubs)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        return bytes(model.SerializeToString())

    def _linear(self, name: str, rows: str) -> str:
        matrix, bias = self._weight(f"{name}.weight"), self._weight(f"{name}.bias")
        if not self._quantised:
            return self._node("Add", self._node("MatMul", rows, matrix.T), bias)
        scales = np.abs(matrix).max(axis=1) / LARGEST_QUANTISED
        steps, zeros = np.rint(matrix.T / scales).astype(np.int8), np.zeros(len(scales), np.int8)
        return self._node(
            "DynamicQuantizeMatMul", rows, steps, scales, zeros, bias, domain=_CONTRIB
        )

    def _dense_add_norm(self, name: str, rows: str, residual: str) -> str:
        operands = (self._linear(f"{name}.dense", rows), residual, *self._norm_weights(name))
        return self._node(
            "SkipLayerNormalization", *operands, domain=_CONTRIB, epsilon=self._epsilon
        )

    def _norm_weights(self, name: str) -> list[Vectors]:
        return [self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias")]

    def _node(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Add an operator and return its output's name. An operand is such a name, or an array."""
        names = []
        for operand in operands:
            if isinstance(operand, str):
                names.append(operand)
            else:
                names.append(f"c{len(self.constants)}")
                self.constants[names[-1]] = np.ascontiguousarray(operand)
        result = f"r{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result
