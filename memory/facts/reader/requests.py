"""Express requests to remember or forget. They hold by their form, with or without the reader."""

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
MOSTLY = 0.75
"""The reader's own statements are kept if they cover this share of what is to be remembered."""
LONGEST_REQUESTING = 4000
"""Characters. In a longer message, "remember" is most likely a word of something pasted."""


def with_requests(text: str, statements: Sequence[Statement]) -> list[Statement]:
    """The reader's statements, made sure of where the user asked for that."""
    found = list(statements)
    for asked in _requests(text):
        inside = [s for s in found if s.start < asked.end and asked.start < s.end]
        found = [statement for statement in found if statement not in inside]
        stated = [s for s in inside if _is_pinned(s) and s.start >= asked.start]
        if asked.kind == "forget":
            # "Forget the balcony" only calls a plan off, which the reader can tell.
            is_read = any(s.kind in ("drop", "forget") and s.confidence >= SURE for s in inside)
            others = [s for s in inside if s.start > asked.start and s.confidence >= SURE]
            found += inside if is_read or others else [_like(asked, inside)]
        elif sum(len(s.words) for s in stated) > MOSTLY * len(asked.words):
            found += (replace(s, confidence=1.0) for s in inside)
        else:
            found.append(_like(asked, inside))
    return sorted(found, key=lambda statement: statement.start)


def _requests(text: str) -> Iterator[Statement]:
    if len(text) > LONGEST_REQUESTING:
        return
    prose, at = FENCE.sub(lambda fence: "\n" * len(fence[0]), text), 0
    for sentence in sentences(prose):
        at = prose.index(sentence, at)
        remember, forget = _REMEMBER.match(sentence), _FORGET.match(sentence)
        if (lead := remember or forget) and not sentence.endswith(("?", "？")):
            words = sentence[lead.end() :].rstrip(" .!。！")[:LONGEST_STATEMENT]
            if any(map(str.isalnum, words)):
                yield Statement("fact" if remember else "forget", words, at + lead.end())
        at += len(sentence)


def _is_pinned(statement: Statement) -> bool:
    return statement.is_lasting and statement.kind not in ("maybe", "risk", "pick")


def _like(asked: Statement, read: Sequence[Statement]) -> Statement:
    """With the subject and the vector that the reader found for a part of it."""
    return replace(asked, subject=read[0].subject, vector=read[0].vector) if read else asked
