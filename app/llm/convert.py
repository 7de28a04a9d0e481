"""Converts a Llama-architecture model with a byte-level BPE vocabulary to a quantised GGUF."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from numpy.typing import NDArray

from ctxchat.app.llm.errors import ModelError

Q4_0, Q8_0 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0


def convert(source: Path, target: Path, name: str, bits: int = 8) -> None:
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") != "llama":
        raise ModelError(f"{name} is not a Llama-architecture model; get a GGUF of it instead")
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_Q{bits}_0"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_vocabulary(writer, source, config)
    _add_tensors(writer, source, config, bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    settings = json.loads((source / "tokenizer_config.json").read_bytes())
    writer.add_chat_template(settings["chat_template"])


def _add_tensors(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any], bits: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    # `safetensors.numpy` cannot read bfloat16.
    tensors = dict(safetensors.deserialize((source / "model.safetensors").read_bytes()))  # type: ignore[no-untyped-call]
    for name in sorted(tensors):
        tensor = tensors.pop(name)
        raw = np.frombuffer(tensor["data"], np.uint8)
        kind = gguf.GGMLQuantizationType[tensor["dtype"]]
        data = gguf.dequantize(raw, kind).reshape(tensor["shape"])
        if name.endswith("q_proj.weight"):
            data = _interleave(data, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            data = _interleave(data, config["num_key_value_heads"])
        target = str(names.get_name(name, try_suffixes=(".weight",)))
        if data.ndim == 1:
            writer.add_tensor(target, data)
        else:
            # The word vectors also give the logits, and lose most from rounding.
            kind = Q4_0 if bits == 4 and target.startswith("blk.") else Q8_0
            writer.add_tensor(target, gguf.quantize(data, kind), raw_dtype=kind)


def _interleave(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Reorder each head's rows for RoPE: Hugging Face pairs its halves, llama.cpp neighbours."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
