"""Writes GGUFs of real architectures with a few weights. A token is one byte, or a marker."""

from itertools import pairwise

import gguf
import numpy as np

WIDTH, HEADS, LAYERS, WINDOW = 64, 4, 6, 128
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
BYTES = [gguf.vocab.bytes_to_unicode()[byte] for byte in range(256)]
START, END = "<|im_start|>", "<|im_end|>"


def write_random(path, architecture, head_size=WIDTH // HEADS, layers=LAYERS):
    """`gemma3` has sliding-window layers, `lfm2` recurrent ones, and `phi3` two position scales.

    The model says only letters, and never stops.
    """
    random, tokens = np.random.default_rng(0), [*BYTES, "ĠĠ", START, END]
    out = _writer(path, architecture, tokens, TEMPLATE, head_size)
    recurrent = [architecture == "lfm2" and layer % 2 == 0 for layer in range(layers)]
    out.add_block_count(layers)
    out.add_head_count_kv([0 if r else HEADS for r in recurrent] if any(recurrent) else HEADS)
    if architecture == "gemma3":
        out.add_sliding_window(WINDOW)
    if architecture == "lfm2":
        out.add_shortconv_l_cache(3)
    if architecture == "phi3":
        out.add_rope_scaling_orig_ctx_len(4096)
        out.add_tensor("rope_factors_short.weight", np.ones(head_size // 2, "f4"))
        out.add_tensor("rope_factors_long.weight", np.full(head_size // 2, 4, "f4"))

    def matrix(name, rows, columns=WIDTH):
        numbers = random.standard_normal((rows, columns)) / columns**0.5
        out.add_tensor(f"{name}.weight", numbers.astype("f4"))

    def norm(name, size=WIDTH):
        out.add_tensor(f"{name}.weight", np.ones(size, "f4"))

    matrix("token_embd", len(tokens))
    norm("token_embd_norm" if architecture == "lfm2" else "output_norm")
    letters = np.zeros((len(tokens), WIDTH), "f4")
    letters[97:123] = random.standard_normal((26, WIDTH))
    out.add_tensor("output.weight", letters)
    for layer in range(layers):
        block = f"blk.{layer}."
        norm(block + "attn_norm")
        norm(block + "ffn_norm")
        if architecture == "gemma3":
            norm(block + "post_attention_norm")
            norm(block + "post_ffw_norm")
        matrix(block + "ffn_down", WIDTH)
        matrix(block + "ffn_up", 2 * WIDTH if architecture == "phi3" else WIDTH)
        if architecture != "phi3":
            matrix(block + "ffn_gate", WIDTH)
        if recurrent[layer]:
            matrix(block + "shortconv.conv", WIDTH, 3)
            matrix(block + "shortconv.in_proj", 3 * WIDTH)
            matrix(block + "shortconv.out_proj", WIDTH)
            continue
        for name in ("attn_q", "attn_k", "attn_v"):
            matrix(block + name, HEADS * head_size)
        matrix(block + "attn_output", WIDTH, HEADS * head_size)
        if architecture in ("gemma3", "lfm2"):
            norm(block + "attn_q_norm", head_size)
            norm(block + "attn_k_norm", head_size)
    return _finish(out, path)


def write_reciting(path, *recitals, template=TEMPLATE):
    """A model whose next token depends on the last alone: it follows it in one of the recitals.

    A token of more than one character is a control token. The usual prompt ends with "\\n".
    """
    markers = sorted({token for one in recitals for token in one if len(token) > 1} - {END})
    tokens = [*BYTES, "ĠĠ", START, END, *markers]
    following = {a: b for recital in recitals for a, b in pairwise(recital)}
    embeddings, output = np.zeros((2, len(tokens), WIDTH), "f4")
    for axis, pair in enumerate(following.items()):
        last, next_ = (tokens.index(t) if len(t) > 1 else ord(t) for t in pair)
        embeddings[last, axis] = output[next_, axis] = 10
    out = _writer(path, "llama", tokens, template, WIDTH // HEADS)
    out.add_block_count(1)
    out.add_tensor("token_embd.weight", embeddings)
    out.add_tensor("output.weight", output)
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        out.add_tensor(f"{name}.weight", np.ones(WIDTH, "f4"))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        out.add_tensor(f"blk.0.{name}.weight", np.zeros((WIDTH, WIDTH), "f4"))
    return _finish(out, path)


def _writer(path, architecture, tokens, template, head_size):
    out = gguf.GGUFWriter(path, architecture)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    out.add_token_list(tokens)
    out.add_token_types([1] * 257 + [3] * (len(tokens) - 257))
    out.add_token_merges(["Ġ Ġ"])
    out.add_bos_token_id(tokens.index(START))
    out.add_eos_token_id(tokens.index(END))
    out.add_add_bos_token(False)
    out.add_chat_template(template)
    out.add_context_length(131_072)
    out.add_embedding_length(WIDTH)
    out.add_feed_forward_length(WIDTH)
    out.add_head_count(HEADS)
    out.add_key_length(head_size)
    out.add_value_length(head_size)
    out.add_layer_norm_rms_eps(1e-5)
    return out


def _finish(out, path):
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return path
