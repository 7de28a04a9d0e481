"""Summaries made of the source's own sentences, chosen to cover the most in the least room."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxchat.memory.core.messages import SPEAKERS
from ctxchat.memory.core.protocols import Tokenizer
from ctxchat.memory.language.terms import keywords, terms_of
from ctxchat.memory.language.text import names_and_numbers, sentences, without_code
from ctxchat.memory.sql.find import replace_code

CODE_MENTION = "[code]"
LONGEST_SENTENCE = 300
MAX_SENTENCES = 400
"""A passage with more sentences was probably pasted, so only its two ends are used."""

_SPOKEN = re.compile(rf"({'|'.join(SPEAKERS.values())}): (.*)")
_MARKUP = re.compile(r"^(?:[#>*+-]+\s+)+|\*\*")
_LONE_MENTION = re.compile(rf"^[^\S\n]*{re.escape(CODE_MENTION)}[^\S\n]*$", re.M)
_RULE = re.compile(
    r"^(?:please )?(?:never|always|do not|don't)\b|\bmust (?!have been)|\bcannot\b|必须|不要|不能",
    re.I,
)


class SpeakerText(NamedTuple):
    speaker: str
    """The speaker is empty for prose that a model or a person wrote about the chat."""
    text: str


def passages(summary: str) -> list[SpeakerText]:
    """Read a summary back, as the source of a higher one."""
    matches = ((_SPOKEN.fullmatch(line), line) for line in _prose(summary).split("\n"))
    return [
        SpeakerText(match[1], match[2]) if match else SpeakerText("", line)
        for match, line in matches
    ]


def transcript(source: Sequence[SpeakerText]) -> str:
    return "\n".join(
        (f"{speaker}: " if speaker else "") + " ".join(passage.text for passage in group)
        for speaker, group in groupby(source, key=lambda passage: passage.speaker)
    )


def summarise(source: Sequence[SpeakerText], limit: int, tokenizer: Tokenizer) -> str:
    """Return at most `limit` tokens of the source's sentences, in their order.

    This is greedy budgeted maximum coverage: take the sentence whose terms, not yet covered,
    weigh most for its length. Names, numbers and recurring terms weigh more, and so does
    whatever the user said.
    """
    units = [unit for passage in source for unit in _sentences(passage, limit, tokenizer)]
    unit_terms = [terms_of(unit.text) for unit in units]
    costs = [tokenizer.count(transcript([unit])) + 1 for unit in units]
    specific = {
        term for unit in units for word in names_and_numbers(unit.text) for term in keywords(word)
    }
    weights = {
        term: (1 + math.log(count)) * (2 if term in specific else 1)
        for term, count in Counter(term for terms in unit_terms for term in terms).items()
    }

    def worth(index: int) -> float:
        # `fsum` does not depend on the order of a set, so every run picks the same sentences.
        gain = math.fsum(weights.get(term, 0) for term in unit_terms[index])
        return gain * _emphasis(units[index]) / math.pow(costs[index], 0.8)

    chosen: list[int] = []
    room = limit
    queue = sorted((-worth(index), index) for index in range(len(units)))
    while queue:
        negated_worth, index = heapq.heappop(queue)
        if costs[index] > room or not (current_worth := worth(index)):
            continue
        if (
            current_worth < -negated_worth
        ):  # Worth only falls, so it is enough to refresh the leader.
            heapq.heappush(queue, (-current_worth, index))
            continue
        chosen.append(index)
        room -= costs[index]
        for term in unit_terms[index]:
            weights.pop(term, None)
    while tokenizer.count(text := transcript([units[i] for i in sorted(chosen)])) > limit:
        chosen.pop()
    return text


def _sentences(passage: SpeakerText, limit: int, tokenizer: Tokenizer) -> Iterator[SpeakerText]:
    texts = sentences(without_code(_prose(passage.text)))
    if len(texts) > MAX_SENTENCES:
        texts = texts[: MAX_SENTENCES // 2] + texts[-MAX_SENTENCES // 2 :]
    for sentence in texts:
        unit = SpeakerText(passage.speaker, _cut(_MARKUP.sub("", sentence), LONGEST_SENTENCE))
        # Otherwise a chat in long sentences would have an empty summary.
        while len(unit.text) > 8 and tokenizer.count(transcript([unit])) >= limit:
            unit = unit._replace(text=_cut(unit.text, len(unit.text) * 3 // 4))
        yield unit


def _prose(text: str) -> str:
    """Replace SQL with a mention of it, since cutting a sentence would break the SQL in it."""
    return _LONE_MENTION.sub("", replace_code(text, CODE_MENTION))


def _cut(text: str, width: int) -> str:
    """Shorten at a space where there is one, so that no number loses its last digits."""
    if len(text) <= width:
        return text
    return re.sub(r"\s\S*$|(?<![\d.,])[\d.,]+$", "", text[:width]) + "…"


def _emphasis(unit: SpeakerText) -> float:
    if unit.speaker != "User":
        return 1
    if unit.text.endswith(("?", "？")):
        return 1.2
    return 8 if _RULE.search(unit.text) else 3
