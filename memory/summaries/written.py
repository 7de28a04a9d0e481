"""Summaries written by the model, and the checks that they must pass."""

from collections.abc import Sequence

from ctxchat.memory.assembler import Selection, assemble
from ctxchat.memory.messages import split_reasoning
from ctxchat.memory.prompt import Block
from ctxchat.memory.protocols import Completion, Generator, Tokenizer
from ctxchat.memory.settings import Settings
from ctxchat.memory.summaries.extractive import SPEAKERS, Passage, summarise, transcript
from ctxchat.memory.text import names_and_numbers, sentences, terms, words

ATTEMPTS = 2
INSTRUCTION_ROOM = 96
ENDINGS = tuple(".!?。！？\"'”’)）")
_SPEAKER_TERMS = {speaker.casefold() for speaker in SPEAKERS.values()}


class RejectedError(Exception):
    """No attempt gave a summary that can be trusted. The message says what was wrong."""


def write(
    source: Sequence[Passage],
    limit: int,
    seed: int,
    generator: Generator,
    tokenizer: Tokenizer,
    settings: Settings,
) -> str:
    text = transcript(source)
    room = settings.budget - INSTRUCTION_ROOM
    if tokenizer.count(text) > room:
        text = summarise(source, room, tokenizer)
    key_facts = _facts(summarise(source, limit, tokenizer))
    problem = ""
    for attempt in range(ATTEMPTS):
        request = (
            f"Summarise the conversation above in under {limit // (2 + attempt)} words, in its own "
            "language. Keep its names, numbers and decisions. Add nothing."
        )
        blocks = [
            Block("source", text, "", "user", fit="clip"),
            Block("message", request, "", "user"),
        ]
        prompt = assemble(Selection(blocks), tokenizer, settings)
        most = min(limit + 1, tokenizer.context - prompt.tokens)
        reply = generator.complete(prompt.ids, most, seed + attempt)
        reply = reply._replace(text=split_reasoning(reply.text)[1].strip())
        if not (problem := check(reply, text, key_facts, limit, tokenizer)):
            return reply.text
    raise RejectedError(problem)


def check(
    reply: Completion, source: str, key_facts: set[str], limit: int, tokenizer: Tokenizer
) -> str:
    """What is wrong with a summary, or nothing."""
    summary = reply.text
    said, known = terms(summary), terms(source) | _SPEAKER_TERMS
    if not said:
        return "it was empty"
    if not reply.finished or tokenizer.count(summary) > min(limit, tokenizer.count(source) - 1):
        return "it was too long"
    if not summary.endswith(ENDINGS):
        return "it stopped in mid-sentence"
    if invented := (_facts(summary) | _openers(summary)) - known:
        return f"the source does not mention {', '.join(sorted(invented)[:3])}"
    if len(said & known) < max(len(said) / 2, min(3, len(known) // 2)):
        return "it had little to do with the source"
    if len(lost := key_facts - said) > len(key_facts) / 2:
        return f"it left out {', '.join(sorted(lost)[:3])}"
    return ""


def _facts(text: str) -> set[str]:
    return names_and_numbers(text) - _SPEAKER_TERMS


def _openers(text: str) -> set[str]:
    """Words that open a sentence and could be names. Adverbs and participles are not."""
    firsts = [word for sentence in sentences(text) for word in words(sentence)[:1]]
    return terms(" ".join(w for w in firsts if w.istitle() and not w.endswith(("ly", "ing", "ed"))))
