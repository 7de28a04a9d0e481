"""Turns text into the tokens that the reader and the pair model see, in training and in use."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from tokenizers import Tokenizer

from ctxchat.memory.facts.reader.statement import Pair, Passage
from ctxchat.memory.language.text import FENCE

START, SEPARATOR = 0, 2
"""The ids of `<s>` and `</s>`."""
WINDOW, SHORTEST_WINDOW = 192, 96
MOST_WINDOWS, MOST_WINDOWS_OF_RECORD = 5, 24
"""Of a longer text, only the first windows and the last are read. The middle was pasted."""
EARLIER_TOKENS, REPLY_HEAD, REPLY_TAIL = 24, 12, 28
MOST_LIST_ITEMS, LIST_ITEM_TOKENS = 6, 10
PAIR_BEFORE, PAIR_AFTER, PAIR_WORDS = 22, 10, 40
PLACES, NEAR_TOKENS = 8, 10
CHARACTERS_A_TOKEN = 8
"""More than real text has, so that this many characters a token are enough to tokenize."""

_LIST_ITEM = re.compile(r"(?m)^[ \t#*]{0,8}(?:\d{1,2}[.)、]|[-*•] )")
_SENTENCE_ENDS = (".", "!", "?", ";", "。", "！", "？", "；")


class Feature(IntEnum):
    """Each has a learned vector, which is added to that of the token that has it."""

    NONE = 0
    # Which text a token of the reader's input is from.
    EARLIER, REPLY, MESSAGE, RECORD = 1, 2, 3, 4
    STARTS_LINE = 5
    # The same for the pair model.
    OLD_SUBJECT, OLD_WORDS, NEW_SUBJECT, NEW_CONTEXT, NEW_WORDS = 6, 7, 8, 9, 10
    ON_BOTH_SIDES = 11
    SAME_MESSAGE, MESSAGE_BEFORE, FURTHER_BACK = 12, 13, 14


class Token(NamedTuple):
    id: int
    part: Feature = Feature.NONE
    mark: Feature = Feature.NONE
    start: int = 0
    end: int = 0
    """Its characters in the text that `part` names."""


def reader_inputs(tokenizer: Tokenizer, passage: Passage) -> Iterator[list[Token]]:
    """One input for each window of the text: the exchange before it, and then the window."""
    most = MOST_WINDOWS_OF_RECORD if passage.is_record else MOST_WINDOWS
    part = Feature.RECORD if passage.is_record else Feature.MESSAGE
    windows = list(
        _windows(_own_tokens(tokenizer, passage.text, part, most * WINDOW), passage.text)
    )
    earlier = _tokens(tokenizer, passage.earlier[: EARLIER_TOKENS * CHARACTERS_A_TOKEN])
    context = [
        *(token._replace(part=Feature.EARLIER) for token in earlier[:EARLIER_TOKENS]),
        Token(SEPARATOR),
        *_reply_outline(tokenizer, passage.reply),
    ]
    for window in windows[: most - 1] + windows[most - 1 :][-1:]:
        yield [Token(START), *context, Token(SEPARATOR), *window, Token(SEPARATOR)]
        # How a long message opens tells best whether the rest of it was pasted.
        opening = (Token(t.id, Feature.EARLIER, t.mark) for t in windows[0][:EARLIER_TOKENS])
        context = [*opening, Token(SEPARATOR)]


def pair_input(tokenizer: Tokenizer, pair: Pair) -> list[Token]:
    def tokens(text: str, part: Feature) -> list[Token]:
        # In lower case, "Deadline" and "deadline" are one token, which both sides then share.
        return [Token(token.id, part) for token in _tokens(tokenizer, text.lower())]

    old = [
        *tokens(pair.old_subject, Feature.OLD_SUBJECT)[:PAIR_AFTER],
        *tokens(pair.old_words[: PAIR_WORDS * CHARACTERS_A_TOKEN], Feature.OLD_WORDS)[:PAIR_WORDS],
    ]
    new = [
        *tokens(pair.new_subject, Feature.NEW_SUBJECT)[:PAIR_AFTER],
        *tokens(pair.before, Feature.NEW_CONTEXT)[-PAIR_BEFORE:],
        *tokens(pair.new_words, Feature.NEW_WORDS)[:PAIR_WORDS],
        *tokens(pair.after, Feature.NEW_CONTEXT)[:PAIR_AFTER],
    ]
    shared = {token.id for token in old} & {token.id for token in new}
    distance = Feature(Feature.SAME_MESSAGE + pair.distance)
    return [
        token._replace(mark=Feature.ON_BOTH_SIDES) if token.id in shared else token
        for token in (Token(START, distance), *old, Token(SEPARATOR), *new, Token(SEPARATOR))
    ]


def sides_of(tokens: Sequence[Token]) -> tuple[list[int], list[int]]:
    """Where a pair's input has the earlier statement, and where the later one."""
    old = (Feature.OLD_SUBJECT, Feature.OLD_WORDS)
    new = (Feature.NEW_SUBJECT, Feature.NEW_WORDS)
    # The start and the end token are counted in, so that neither side is ever empty.
    return (
        [0, *(at for at, token in enumerate(tokens) if token.part in old)],
        [*(at for at, token in enumerate(tokens) if token.part in new), len(tokens) - 1],
    )


def places_around(tokens: Sequence[Token], span: slice) -> list[int]:
    """For each token, a number below `PLACES` for where it stands in relation to a statement."""
    found = []
    for at, token in enumerate(tokens):
        if token.part < Feature.MESSAGE:
            found.append(int(token.part))
        elif at < span.start:
            found.append(3 if span.start - at <= NEAR_TOKENS else 4)
        else:
            found.append(5 if at < span.start + 3 <= span.stop else 6 if at < span.stop else 7)
    return found


def _tokens(
    tokenizer: Tokenizer, text: str, part: Feature = Feature.NONE, offset: int = 0
) -> list[Token]:
    encoding, found, last_end = tokenizer.encode(text, add_special_tokens=False), [], 0
    for id_, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        start = end - len(text[start:end].lstrip())
        # The tokenizer drops line breaks, though they show what is a table, a log or a list.
        mark = Feature.STARTS_LINE if "\n" in text[last_end:start] else Feature.NONE
        found.append(Token(id_, part, mark, offset + start, offset + end))
        last_end = max(end, last_end)
    return found


def _own_tokens(tokenizer: Tokenizer, text: str, part: Feature, most: int) -> list[Token]:
    """Of fenced code only the opening fence is kept, and of a very long text only its ends."""
    stretches, at = [], 0
    for fence in FENCE.finditer(text):
        stretches.append((at, min(fence.start() + len("```"), fence.end())))
        at = fence.end()
    stretches.append((at, len(text)))
    found: list[Token] = []
    room, tail = most * CHARACTERS_A_TOKEN, len(text) - WINDOW * CHARACTERS_A_TOKEN
    for start, end in stretches:
        head_end = min(end, start + max(room, 0))
        room -= head_end - start
        for first, last in ((start, head_end), (max(head_end, tail), end)):
            if first < last:
                found += _tokens(tokenizer, text[first:last], part, first)
    return found


def _windows(tokens: Sequence[Token], text: str) -> Iterator[Sequence[Token]]:
    """Each ends with a sentence or a line, if one ends late enough in it."""
    while len(tokens) > WINDOW:
        ends = (
            at
            for at in range(WINDOW, SHORTEST_WINDOW, -1)
            if tokens[at].mark or text.endswith(_SENTENCE_ENDS, 0, tokens[at - 1].end)
        )
        yield tokens[: (end := next(ends, WINDOW))]
        tokens = tokens[end:]
    if tokens:
        yield tokens


def _reply_outline(tokenizer: Tokenizer, reply: str) -> list[Token]:
    """Its start, its end, and the start of each list item, which the user may go on to pick."""
    tokens = _own_tokens(tokenizer, reply, Feature.REPLY, 2 * WINDOW)
    starts = [token.start for token in tokens]
    kept = {*range(REPLY_HEAD), *range(len(tokens) - REPLY_TAIL, len(tokens))}
    for item in islice(_LIST_ITEM.finditer(reply), MOST_LIST_ITEMS):
        first = bisect_left(starts, item.start())
        kept.update(range(first, first + LIST_ITEM_TOKENS))
    return [token for at, token in enumerate(tokens) if at in kept]
