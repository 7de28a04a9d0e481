"""Finds explicit requests to remember or forget. They work with or without the reader."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ctxchat.memory.facts.reader.statement import LONGEST_STATEMENT, SURE, Statement
from ctxchat.memory.language.text import FENCE, sentences

_LEAD = r"(?:(?:and|also|oh|ok|okay|now|actually|btw|just|please|pls|请|对了)[, ，]{0,2}){0,3}"
_REMEMBER = re.compile(
    _LEAD + r"(?:(?:remember|merk dir|recuerda|retiens|lembre-se|ricorda|запомни)"
    r"(?! (?:when|how|what|me)\b)(?: this(?=[:,]))?(?:[:,] ?| )"
    r"(?:(?:that|dass|que|che|что) )?|记住[：:，,]?)",
    re.I,
)
# A bare "forget it" only means "never mind".
_FORGET = re.compile(
    _LEAD + r"(?=(?:forget(?! (?:about )?it\b)|vergiss|olvida|oublie|esquece|dimentica|забудь) "
    r"|忘[掉记了])",
    re.I,
)
ENOUGH_COVERAGE = 0.75
"""The reader's own statements are kept if they cover this share of what is to be remembered."""
LONGEST_MESSAGE = 4000
"""In a message with more characters, "remember" is most likely part of something pasted."""


def with_requests(text: str, statements: Sequence[Statement]) -> list[Statement]:
    """Return the reader's statements, amended so that every explicit request is met."""
    amended = list(statements)
    for request in _requests(text):
        overlapping = [s for s in amended if s.start < request.end and request.start < s.end]
        amended = [statement for statement in amended if statement not in overlapping]
        pinned = [s for s in overlapping if _makes_pin(s) and s.start >= request.start]
        if request.kind == "forget":
            # "Forget the balcony" calls off one plan, and the reader can tell which.
            is_understood = any(
                s.kind in ("drop", "forget") and s.confidence >= SURE for s in overlapping
            )
            others = [s for s in overlapping if s.start > request.start and s.confidence >= SURE]
            amended += (
                overlapping if is_understood or others else [_with_reading(request, overlapping)]
            )
        elif sum(len(s.words) for s in pinned) > ENOUGH_COVERAGE * len(request.words):
            amended += (replace(s, confidence=1.0) for s in overlapping)
        else:
            amended.append(_with_reading(request, overlapping))
    return sorted(amended, key=lambda statement: statement.start)


def asks_to_forget(statement: Statement) -> bool:
    """Whether the statement is a request to forget, even if the reader took it for a withdrawal."""
    is_worded_so = statement.kind == "drop" and _FORGET.match(statement.words)
    return statement.kind == "forget" or bool(is_worded_so)


def _requests(text: str) -> Iterator[Statement]:
    if len(text) > LONGEST_MESSAGE:
        return
    prose, position = FENCE.sub(lambda fence: "\n" * len(fence[0]), text), 0
    for sentence in sentences(prose):
        position = prose.index(sentence, position)
        remember, forget = _REMEMBER.match(sentence), _FORGET.match(sentence)
        if (lead := remember or forget) and not sentence.endswith(("?", "？")):
            words = sentence[lead.end() :].rstrip(" .!。！")[:LONGEST_STATEMENT]
            if any(map(str.isalnum, words)):
                yield Statement("fact" if remember else "forget", words, position + lead.end())
        position += len(sentence)


def _makes_pin(statement: Statement) -> bool:
    return statement.is_lasting and statement.kind not in ("maybe", "risk", "pick")


def _with_reading(request: Statement, overlapping: Sequence[Statement]) -> Statement:
    """Return the request with the subject and vector that the reader found for a part of it."""
    return (
        replace(request, subject=overlapping[0].subject, vector=overlapping[0].vector)
        if overlapping
        else request
    )
