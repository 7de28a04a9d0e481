"""Summaries written by the model, and the checks that they must pass."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.memory.digest import digest
from ctxchat.memory.messages import split_reasoning
from ctxchat.memory.protocols import Completion, Generator, Tokenizer
from ctxchat.memory.settings import Settings
from ctxchat.memory.sql.find import find_code, without_anchors
from ctxchat.memory.sql.guard import BeyondRestoringError, Guard
from ctxchat.memory.summaries.extractive import (
    CODE_MENTION,
    SPEAKERS,
    Passage,
    passages,
    summarise,
    transcript,
)
from ctxchat.memory.summaries.judge import Judge
from ctxchat.memory.text import names_and_numbers, sentences, terms, words

ATTEMPTS = 2
INSTRUCTION_ROOM = 96
ABOUT_CODE = " Copy code exactly, or leave it out."
ENDINGS = tuple(".!?。！？\"'”’)）]`")
_SPEAKER_TERMS = {speaker.casefold() for speaker in SPEAKERS.values()}


class RejectedError(Exception):
    """No attempt gave a summary that can be trusted. The message says what was wrong."""


class Written(NamedTuple):
    text: str
    note: str
    """What had to be restored in it, if anything."""


def write(
    source: Sequence[Passage],
    limit: int,
    seed: int,
    generator: Generator,
    tokenizer: Tokenizer,
    settings: Settings,
) -> Written:
    guard = Guard(digest("watermark", seed))
    plain = text = transcript(source)
    # The judge reads the summary too.
    room = max(settings.budget - INSTRUCTION_ROOM - limit, limit)
    if tokenizer.count(text) <= room:
        text = transcript([p._replace(text=guard.marked(p.text)) for p in source])
    if tokenizer.count(text) > room:
        plain = text = summarise(source, room, tokenizer)
    key_facts = _facts("\n".join(p.text for p in passages(summarise(source, limit, tokenizer))))
    judge, problem = Judge(text, generator, tokenizer, settings), ""
    for attempt in range(ATTEMPTS):
        ids = judge.prompt(
            f"Summarise the conversation above in under {limit // (2 + attempt)} words, in its own "
            "language. Keep its names, numbers and decisions. Add nothing."
            + (ABOUT_CODE if find_code(text) else "")
        )
        most = min(limit + 1, tokenizer.context - len(ids))
        reply = generator.complete(ids, most, seed + attempt)
        try:
            summary, restored = guard.restored(split_reasoning(reply.text)[1].strip(), plain)
        except BeyondRestoringError as error:
            problem = str(error)
            continue
        if tokenizer.count(summary) > limit:  # An original can be longer than what stood for it.
            summary = without_anchors(summary, CODE_MENTION)
        if problem := check(reply._replace(text=summary), plain, key_facts, limit, tokenizer):
            continue
        if judge.agrees(without_anchors(summary, CODE_MENTION)):
            return Written(summary, "; ".join(map(str, restored)))
        problem = "the model itself judged that it disagrees with the source"
    raise RejectedError(problem)


def check(
    reply: Completion, source: str, key_facts: set[str], limit: int, tokenizer: Tokenizer
) -> str:
    """What is wrong with a summary, or nothing."""
    summary = reply.text
    said, known = terms(summary), terms(source) | _SPEAKER_TERMS | {"code", "sql"}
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
