"""Summaries written by the model, and the checks that they must pass."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ctxchat.memory.core.hashing import stable_hash
from ctxchat.memory.core.messages import SPEAKERS
from ctxchat.memory.core.protocols import Completion, Tokenizer
from ctxchat.memory.core.thinking import split_thinking
from ctxchat.memory.language.text import STOP_WORDS, names_and_numbers, sentences, words
from ctxchat.memory.sql.find import find_code, replace_code
from ctxchat.memory.sql.guard import Guard, Restoration, UnrestorableCodeError
from ctxchat.memory.store.audit import PASSED, Step
from ctxchat.memory.summaries.asker import Asker
from ctxchat.memory.summaries.extractive import passages, summarise, transcript
from ctxchat.memory.summaries.points import CODE_MENTION, SpeakerText

ATTEMPTS = 2
INSTRUCTION_ROOM = 96
ABOUT_CODE = " Copy code exactly, or leave it out."
ENDINGS = tuple(".!?。！？\"'”’)）]`")
_SPEAKER_TERMS = {speaker.casefold() for speaker in SPEAKERS.values()}


class RejectedError(Exception):
    """No attempt gave a summary that can be trusted. The message says what was wrong."""


class Writer:
    """Has the model summarise one source, and appends to `steps` how each attempt went."""

    def __init__(
        self, source: Sequence[SpeakerText], limit: int, asker: Asker, seed: int, steps: list[Step]
    ) -> None:
        self._limit, self._seed, self._steps = limit, seed, steps
        self._guard, tokenizer = Guard(stable_hash("watermark", seed)), asker.tokenizer
        self._plain = text = transcript(source)
        # The prompt that judges the summary must hold the summary as well as the source.
        room = max(asker.settings.budget - INSTRUCTION_ROOM - limit, limit)
        if tokenizer.count(text) <= room:
            text = transcript([p._replace(text=self._guard.mark(p.text)) for p in source])
        if tokenizer.count(text) > room:
            self._plain = text = summarise(source, room, tokenizer)
        self._asker = replace(asker, source=text)
        extract = passages(summarise(source, limit, tokenizer))
        self._key_facts = _facts("\n".join(passage.text for passage in extract))
        self.restored: list[Restoration] = []

    def write(self) -> str:
        for attempt in range(ATTEMPTS - 1):
            with suppress(RejectedError):
                return self._attempt(attempt)
        return self._attempt(ATTEMPTS - 1)

    def verified(self, reply: Completion, *, is_extract: bool = False) -> str:
        """Return the text with its code restored. Raise `RejectedError` if it fails a check."""
        tokenizer = self._asker.tokenizer
        try:
            text, self.restored = self._guard.restore(reply.text, self._plain, is_extract)
        except UnrestorableCodeError as error:
            self._steps.append(("solver", str(error)))
            raise RejectedError(str(error)) from None
        self._steps.append(("solver", "; ".join(map(str, self.restored)) or PASSED))
        if tokenizer.count(text) > self._limit:  # An original can be longer than its stand-in.
            text = replace_code(text, CODE_MENTION)
        if not is_extract:
            reply = reply._replace(text=text)
            self._record_check(
                "words", find_problem(reply, self._plain, self._key_facts, self._limit, tokenizer)
            )
        agrees = self._asker.agrees(replace_code(text, CODE_MENTION))
        self._record_check(
            "judge", "" if agrees else "the model judged that it disagrees with the source"
        )
        return text

    def _attempt(self, number: int) -> str:
        asker = self._asker
        ids = asker.prompt(
            f"Summarise the conversation above in under {self._limit // (2 + number)} words, in "
            "its own language. Keep its names, numbers and decisions. Add nothing."
            + (ABOUT_CODE if find_code(asker.source) else "")
        )
        most = min(self._limit + 1, asker.tokenizer.context - len(ids))
        reply = asker.generator.complete(ids, most, self._seed + number)
        self._steps.append(("model", f"attempt {number + 1}"))
        return self.verified(reply._replace(text=split_thinking(reply.text).answer.strip()))

    def _record_check(self, step: str, problem: str) -> None:
        self._steps.append((step, problem or PASSED))
        if problem:
            raise RejectedError(problem)


def find_problem(
    reply: Completion, source: str, key_facts: set[str], limit: int, tokenizer: Tokenizer
) -> str:
    """Return what is wrong with a summary, or an empty string."""
    summary = reply.text
    summary_words = _content_words(summary)
    source_words = _content_words(source) | _SPEAKER_TERMS | {"code", "sql"}
    if not summary_words:
        return "it was empty"
    if not reply.finished or tokenizer.count(summary) > min(limit, tokenizer.count(source) - 1):
        return "it was too long"
    if not summary.endswith(ENDINGS):
        return "it stopped in mid-sentence"
    if invented := (_facts(summary) | _possible_names(summary)) - source_words:
        return f"the source does not mention {', '.join(sorted(invented)[:3])}"
    if len(summary_words & source_words) < max(
        len(summary_words) / 2, min(3, len(source_words) // 2)
    ):
        return "it had little to do with the source"
    if len(lost := key_facts - summary_words) > len(key_facts) / 2:
        return f"it left out {', '.join(sorted(lost)[:3])}"
    return ""


def _content_words(text: str) -> set[str]:
    """Return words, not stems: a summary must spell names and numbers as its source does."""
    return {word.casefold() for word in words(text)} - STOP_WORDS


def _facts(text: str) -> set[str]:
    return names_and_numbers(text) - _SPEAKER_TERMS


def _possible_names(text: str) -> set[str]:
    """Return the words that open a sentence and could be names, unlike adverbs and participles."""
    firsts = [word for sentence in sentences(text) for word in words(sentence)[:1]]
    return _content_words(
        " ".join(w for w in firsts if w.istitle() and not w.endswith(("ly", "ing", "ed")))
    )
