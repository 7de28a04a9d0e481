"""Finds the names and noun phrases of an English clause."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxchat.memory.grammar import pattern, word_set
from ctxchat.memory.pins.reading.amounts import Amount
from ctxchat.memory.pins.reading.phrase import Phrase
from ctxchat.memory.pins.reading.words import describes, is_function_word, is_known, tag


class Chunk(NamedTuple):
    start: int
    end: int
    is_name: bool


def names(clause: Phrase) -> Iterator[range]:
    if called := clause.search("<called>"):
        yield range(*called.span("name"))
    for match in clause.find_all("<name>"):
        start, first = match.start(), re.split(r"[ ,'’]", match[0])[0]
        # A capital says nothing about the first word of a sentence.
        opens = not clause.source[: clause.spans[start][0]].strip()
        is_common = is_function_word(first) or (opens and is_known(first))
        leads_on = " " in match[0] and (not opens or first == "The" or describes(first))
        if leads_on or not (is_common or _is_nationality(match[0])):
            yield range(*match.span())
        elif rest := re.search(r" (?=[A-Z])", match[0]):
            yield range(start + rest.end(), match.end())


def noun_phrases(clause: Phrase, amounts: Sequence[Amount], named: Sequence[range]) -> list[Chunk]:
    """Without their articles, and apart from the amounts."""
    chunks: list[Chunk] = []
    for word in clause.find_all("<word>"):
        start, end = word.span()
        name = next((span for span in named if start in span), None)
        if word[0] == "of" or any(amount.overlaps(start, end) for amount in amounts):
            continue
        if not name and not _in_noun_phrase(word[0], clause[:start], clause[end:]):
            continue
        last = chunks[-1] if chunks else None
        if last and ((name and last.end - 1 in name) or _joins(clause, last, start, word[0])):
            chunks[-1] = Chunk(last.start, end, last.is_name and bool(name))
        else:
            chunks.append(Chunk(start, end, bool(name)))
    return chunks


def _in_noun_phrase(word: str, before: Phrase, after: Phrase) -> bool:
    if is_function_word(word) or (is_known(word) and before.search("<verb_follows>")):
        return False
    previous = "".join(before.text.lower().split()[-1:])
    if describes(word) or previous in word_set("determiners") - {"that", "this"}:
        return True
    if word.endswith("ly"):  # "Moderately priced".
        return bool(after.match(r" \w+ed\b"))
    if word.endswith("ed"):
        return previous.endswith("ly")
    return tag(word) in ("VB", "VBP") and describes(previous)  # The "cross" of "kings cross".


def _joins(clause: Phrase, last: Chunk, start: int, word: str) -> bool:
    # "Cheap Italian food" is two wishes, and either can change without the other.
    previous = clause.text[last.start : last.end].split()[-1]
    is_second_wish = _is_nationality(word) and not last.is_name and tag(previous) in ("JJ", "VBN")
    return clause.text[last.end : start] in (" ", " - ", " of ") and not is_second_wish


def _is_nationality(word: str) -> bool:
    return bool(pattern("<nationality>").match(word)) and not is_known(word)
