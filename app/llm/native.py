"""Every low-level llama.cpp call. The rest of the program uses this file or `Llama` itself."""

import ctypes
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import llama_cpp

from ctxchat.app.llm.errors import ModelError

_MAIN, _SPARE, _ASIDE = _SEQUENCES = range(3)
"""The cache's sequences. The main one is the prompt.

llama.cpp saves and loads only whole sequences, so a span passes through the spare one. The third
holds spans that are about to be spliced, and lines that are read apart from the prompt.
"""
_ERROR_LEVEL = 4
_errors: deque[str] = deque(maxlen=8)


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _on_log(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


# Left alone, llama.cpp writes over the screen; `verbose=False` would hide the screen instead.
llama_cpp.llama_log_set(_on_log, ctypes.c_void_p())


def load_failure(path: Path) -> ModelError:
    """Return the error for a model that would not load, with the cause that llama.cpp logged."""
    cause = _errors[0].split(": ", 1)[-1] if _errors else "llama.cpp gave no reason"
    _errors.clear()
    return ModelError(
        f"cannot load {path.name}: {cause}; download it again, or choose another model"
    )


class AbortedError(Exception):
    """A batch was stopped part of the way, as `abortable` allows."""


class SplicingLlama(llama_cpp.Llama):
    """A model whose cache has the sequences that splicing needs. `Llama` has no option for it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "context_params":
            value.n_seq_max, value.kv_unified = len(_SEQUENCES), True
        super().__setattr__(name, value)


class Vocabulary:
    """A GGUF's tokens and metadata, loaded without its weights."""

    def __init__(self, path: Path) -> None:
        llama_cpp.llama_backend_init()
        params = llama_cpp.llama_model_default_params()
        params.vocab_only = True
        model = llama_cpp.llama_model_load_from_file(os.fsencode(path), params)
        if model is None:
            raise load_failure(path)
        self._model = model
        self._vocab = vocab = llama_cpp.llama_model_get_vocab(model)
        assert vocab is not None
        self.adds_bos = llama_cpp.llama_vocab_get_add_bos(vocab)
        self.bos = self.text_of(llama_cpp.llama_vocab_bos(vocab))
        self.eos = self.text_of(llama_cpp.llama_vocab_eos(vocab))
        self.size = llama_cpp.llama_vocab_n_tokens(vocab)
        self._prompt_piece = cache(lambda token: self.piece(token) or self.text_of(token).encode())
        self.is_recurrent = _is_recurrent(model)
        self.template = (llama_cpp.llama_model_chat_template(model, None) or b"").decode()

    def metadata(self, key: str) -> str:
        """Return a short metadata value, or "" if the key is missing."""
        buffer = ctypes.create_string_buffer(256)
        llama_cpp.llama_model_meta_val_str(self._model, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def setting(self, name: str) -> str:
        """Return a metadata value of the model's architecture, such as `context_length`."""
        return self.metadata(f"{self.metadata('general.architecture')}.{name}")

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        data = text.encode(errors="replace")
        size = len(data) + 8
        while True:
            tokens = (llama_cpp.llama_token * size)()
            n = llama_cpp.llama_tokenize(self._vocab, data, len(data), tokens, size, False, special)
            if n >= 0:
                return list(tokens[:n])
            size = -n

    def piece(self, token: int) -> bytes:
        """Return a token's bytes. `Llama.detokenize` drops any token longer than 32 bytes."""
        size = 64
        while True:
            buffer = ctypes.create_string_buffer(size)
            n = llama_cpp.llama_token_to_piece(self._vocab, token, buffer, size, 0, False)
            if n >= 0:
                return buffer.raw[:n]
            size = -n

    def text_of(self, token: int) -> str:
        return llama_cpp.llama_vocab_get_text(self._vocab, token).decode() if token >= 0 else ""

    def characters(self, ids: list[int]) -> int:
        """Return the length of the prompt text that these tokens stand for."""
        return len(b"".join(map(self._prompt_piece, ids)).decode(errors="ignore"))

    def ends_reply(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self._vocab, token))

    def is_marker(self, token: int) -> bool:
        """Whether llama.cpp matches this token whole, before it splits the text around it."""
        flags = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
        return bool(llama_cpp.llama_vocab_get_attr(self._vocab, token) & flags)

    def strips_space_after(self, token: int) -> bool:
        """Whether white space after this token is dropped, as in Phi-3."""
        flag = llama_cpp.LLAMA_TOKEN_ATTR_RSTRIP
        return bool(llama_cpp.llama_vocab_get_attr(self._vocab, token) & flag)


def uses_gpu(gpu_layers: int) -> bool:
    return gpu_layers != 0 and bool(llama_cpp.llama_supports_gpu_offload())


def cached_ids(llama: llama_cpp.Llama) -> list[int]:
    return llama.input_ids[: llama.n_tokens].tolist()  # type: ignore[no-any-return]


def logits(llama: llama_cpp.Llama, tokens: list[int]) -> tuple[float, ...]:
    """Return the logit of each of these tokens as the next token."""
    row = llama_cpp.llama_get_logits_ith(llama.ctx, -1)
    return tuple(row[token] for token in tokens)


def is_recurrent(llama: llama_cpp.Llama) -> bool:
    """Whether some layers keep a running state, from which no token can be taken back."""
    return _is_recurrent(llama.model)


def _is_recurrent(model: llama_cpp.llama_model_p) -> bool:
    return any((llama_cpp.llama_model_is_recurrent(model), llama_cpp.llama_model_is_hybrid(model)))


def state_size(llama: llama_cpp.Llama) -> int:
    return int(llama_cpp.llama_state_get_size(llama.ctx))


def save_state(llama: llama_cpp.Llama) -> bytearray:
    """Return the whole KV cache, copying it only once.

    `Llama.save_state` adds the logits, and copies it all three times. The calls for one sequence
    drop what lies outside a sliding window, which a later rewind needs.
    """
    data = bytearray(state_size(llama))
    written = llama_cpp.llama_state_get_data(llama.ctx, _as_array(data), len(data))
    del data[written:]
    return data


def load_state(llama: llama_cpp.Llama, ids: list[int], data: bytearray) -> None:
    """Replace the KV cache with a saved one, or leave it empty if that does not suit the model."""
    clear(llama)
    if len(ids) <= llama.n_ctx() and llama_cpp.llama_state_set_data(
        llama.ctx, _as_array(data), len(data)
    ):
        llama.input_ids[: len(ids)] = ids
        llama.n_tokens = len(ids)
    else:
        clear(llama)


def clear(llama: llama_cpp.Llama) -> None:
    # Only a recurrent state is read before it is written, and so needs its numbers zeroed.
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(llama.ctx), is_recurrent(llama))
    llama.n_tokens = 0


def rewind(llama: llama_cpp.Llama, length: int) -> int:
    """Cut the KV cache to `length` tokens, or clear it, and return how many tokens it keeps.

    The cache is cleared if the model could not continue exactly: a recurrent model cannot take
    tokens back, and a sliding window may have dropped earlier ones.
    """
    memory = llama_cpp.llama_get_memory(llama.ctx)
    window = llama_cpp.llama_model_n_swa(llama.model)
    is_exact = llama_cpp.llama_memory_seq_rm(memory, _MAIN, length, -1) and (
        not window
        or 0 <= llama_cpp.llama_memory_seq_pos_min(memory, _MAIN) <= max(length - window, 0)
    )
    if is_exact:
        llama.n_tokens = length
    else:
        clear(llama)
    return llama.n_tokens


def save_checkpoint(llama: llama_cpp.Llama) -> bytearray:
    """Return the state of the recurrent layers. The other layers can be rewound without help."""
    return _save_sequence(llama, _MAIN, llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)


def load_checkpoint(llama: llama_cpp.Llama, length: int, data: bytearray) -> None:
    """Go back to a checkpoint that was saved after `length` tokens, or else clear the cache."""
    if _load_sequence(llama, _MAIN, data, llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY):
        rewind(llama, length)
    else:
        clear(llama)


def can_splice(llama: llama_cpp.Llama) -> bool:
    """Whether keys and values can be moved. Saving a span would lose part of a sliding window."""
    can_shift = llama_cpp.llama_memory_can_shift(llama_cpp.llama_get_memory(llama.ctx))
    has_window = llama_cpp.llama_model_n_swa(llama.model)
    return isinstance(llama, SplicingLlama) and can_shift and not has_window


def save_span(llama: llama_cpp.Llama, start: int, end: int, sequence: int = _MAIN) -> bytearray:
    """Return the keys and values of the tokens from `start` up to `end`."""
    memory = llama_cpp.llama_get_memory(llama.ctx)
    llama_cpp.llama_memory_seq_cp(memory, sequence, _SPARE, start, end)
    data = _save_sequence(llama, _SPARE)
    llama_cpp.llama_memory_seq_rm(memory, _SPARE, -1, -1)
    return data


def stage_span(llama: llama_cpp.Llama, data: bytearray, first: int, target: int) -> bool:
    """Load a saved span from its position `first` on, and move that to the position `target`.

    The span waits beside the prompt for `append_staged`. llama.cpp moves the keys of all staged
    spans in one pass, at the start of the next batch. That batch must not be aborted, and the
    cache must not be saved before it. Return False if the cache has no room for the span.
    """
    memory = llama_cpp.llama_get_memory(llama.ctx)
    if is_loaded := _load_sequence(llama, _SPARE, data):
        llama_cpp.llama_memory_seq_rm(memory, _SPARE, 0, first)
        llama_cpp.llama_memory_seq_add(memory, _SPARE, first, -1, target - first)
        llama_cpp.llama_memory_seq_cp(memory, _SPARE, _ASIDE, -1, -1)
    llama_cpp.llama_memory_seq_rm(memory, _SPARE, -1, -1)
    return is_loaded


def append_staged(llama: llama_cpp.Llama, ids: list[int]) -> None:
    start, end = llama.n_tokens, llama.n_tokens + len(ids)
    llama_cpp.llama_memory_seq_cp(llama_cpp.llama_get_memory(llama.ctx), _ASIDE, _MAIN, start, end)
    llama.input_ids[start:end] = ids
    llama.n_tokens = end


def read_aside(llama: llama_cpp.Llama, ids: list[int], kept: int, start: int) -> bytearray:
    """Read tokens apart from the prompt, and return their keys and values from `start` on.

    The first `kept` of them are still there from the call before.
    """
    llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(llama.ctx), _ASIDE, kept, -1)
    batch = llama_cpp.llama_batch_init(llama.n_batch, 0, 1)
    try:
        for first in range(kept, len(ids), llama.n_batch):
            tokens = ids[first : first + llama.n_batch]
            batch.n_tokens = len(tokens)
            for index, token in enumerate(tokens):
                batch.token[index], batch.pos[index] = token, first + index
                batch.n_seq_id[index], batch.seq_id[index][0] = 1, _ASIDE
                batch.logits[index] = False
            if code := llama_cpp.llama_decode(llama.ctx, batch):
                raise RuntimeError(f"llama_decode returned {code}")
    finally:
        llama_cpp.llama_batch_free(batch)
    return save_span(llama, start, len(ids), _ASIDE)


def clear_aside(llama: llama_cpp.Llama) -> None:
    """Drop what was staged or read aside, except for what the prompt has taken."""
    llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(llama.ctx), _ASIDE, -1, -1)


def _save_sequence(llama: llama_cpp.Llama, sequence: int, flags: int = 0) -> bytearray:
    data = bytearray(llama_cpp.llama_state_seq_get_size_ext(llama.ctx, sequence, flags))
    llama_cpp.llama_state_seq_get_data_ext(llama.ctx, _as_array(data), len(data), sequence, flags)
    return data


def _load_sequence(llama: llama_cpp.Llama, sequence: int, data: bytearray, flags: int = 0) -> bool:
    arguments = (_as_array(data), len(data), sequence, flags)
    return bool(llama_cpp.llama_state_seq_set_data_ext(llama.ctx, *arguments))


def _as_array(data: bytearray) -> "ctypes.Array[ctypes.c_uint8]":
    return (ctypes.c_uint8 * len(data)).from_buffer(data)


@contextmanager
def abortable(llama: llama_cpp.Llama, aborted: Callable[[], bool]) -> Iterator[None]:
    """Make a batch raise `AbortedError` as soon as `aborted` returns true (on a CPU only).

    llama.cpp calls `aborted` after every graph node, which is too slow for generating tokens.
    """
    callback = llama_cpp.ggml_abort_callback(lambda _: aborted())
    llama_cpp.llama_set_abort_callback(llama.ctx, callback, ctypes.c_void_p())
    try:
        yield
    except RuntimeError as error:
        if aborted():
            raise AbortedError from error
        raise
    finally:
        llama_cpp.llama_set_abort_callback(
            llama.ctx, llama_cpp.ggml_abort_callback(), ctypes.c_void_p()
        )
