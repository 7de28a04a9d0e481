"""Samples a reply from a prompt that has been read, and ends thinking that goes on too long."""

import codecs
import secrets
from collections.abc import Iterator, Sequence

from llama_cpp import Llama

from ctxchat.app.llm.native import Vocabulary
from ctxchat.app.llm.wire import Done, Sampling, Text
from ctxchat.memory.core.thinking import is_part_of_marker, opener_at_end, split_thinking

THINKING_SHARE = 0.5
"""The share of `max_tokens` after which thinking is ended, so that the answer gets room.

Some models cannot be told not to think, and would otherwise never reach their answer.
"""
PROMPT_TAIL = 24
"""This many tokens at the end of a prompt hold any marker that the template put there."""


def sample_reply(
    llama: Llama, vocabulary: Vocabulary, job: int, prompt: Sequence[int], sampling: Sampling
) -> Iterator[Text | Done]:
    """Yield a `Text`, which may be empty, for each token, and then `Done`."""

    def tokens_after(forced: list[int]) -> Iterator[int]:
        return llama.generate(
            forced,
            reset=False,
            temp=sampling.temperature,
            top_p=sampling.top_p,
            repeat_penalty=sampling.repeat_penalty,
        )

    tail = b"".join(_piece(vocabulary, token) for token in prompt[-PROMPT_TAIL:])
    # With the template's opening marker in it, even a reply that is cut off shows as thinking.
    text = opener_at_end(tail.decode(errors="ignore"))
    yield Text(job, text)
    llama.set_seed(secrets.randbits(31) if sampling.seed is None else sampling.seed)
    # A token can end in the middle of a character.
    decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
    tokens, count, may_think = tokens_after([]), 0, True
    while count < sampling.max_tokens:
        token, count = next(tokens), count + 1
        has_ended = vocabulary.ends_reply(token)
        if not has_ended:
            piece = decoder.decode(_piece(vocabulary, token))
            text += piece
            yield Text(job, piece)
        if may_think and (has_ended or count >= sampling.max_tokens * THINKING_SHARE):
            may_think = False
            if markers := split_thinking(text).unclosed:
                closer = vocabulary.encode(markers.closer, special=True)
                tokens = tokens_after(closer if has_ended else [token, *closer])
                count += len(closer)
                yield Text(job, markers.closer)
                continue
        if has_ended:
            yield Done(job, "complete", count)
            return
    yield Done(job, "length", count)


def _piece(vocabulary: Vocabulary, token: int) -> bytes:
    """Return a token's bytes. A control token has none, but a thinking marker gets its name."""
    if piece := vocabulary.piece(token):
        return piece
    name = vocabulary.text_of(token)
    return name.encode() if is_part_of_marker(name) else b""
