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
MAX_WINDOWS, MAX_WINDOWS_OF_RECORD = 5, 24
"""Of a longer text, only the first windows and the last are read, since it is likely a paste."""
EARLIER_TOKENS, REPLY_HEAD, REPLY_TAIL = 24, 12, 28
MAX_LIST_ITEMS, LIST_ITEM_TOKENS = 6, 10
PAIR_BEFORE, PAIR_AFTER, PAIR_WORDS = 22, 10, 40
PLACES, NEAR_TOKENS = 8, 10
CHARACTERS_PER_TOKEN = 8
"""Real text has fewer, so a text can safely be cut by this ratio before it is tokenized."""

_LIST_ITEM = re.compile(r"(?m)^[ \t#*]{0,8}(?:\d{1,2}[.)、]|[-*•] )")
_SENTENCE_ENDS = (".", "!", "?", ";", "。", "！", "？", "；")


class Feature(IntEnum):
    """Each feature has a learned vector, which is added to the embedding of a token with it."""

    NONE = 0
    # These say which text a token of the reader's input is from.
    EARLIER, REPLY, MESSAGE, RECORD = 1, 2, 3, 4
    STARTS_LINE = 5
    # These say which text a token of the pair model's input is from.
    OLD_SUBJECT, OLD_WORDS, NEW_SUBJECT, NEW_CONTEXT, NEW_WORDS = 6, 7, 8, 9, 10
    ON_BOTH_SIDES = 11
    SAME_MESSAGE, MESSAGE_BEFORE, FURTHER_BACK = 12, 13, 14


class Token(NamedTuple):
    id: int
    part: Feature = Feature.NONE
    mark: Feature = Feature.NONE
    start: int = 0
    end: int = 0
    """`start` and `end` are character offsets in the text that `part` names."""


def reader_inputs(tokenizer: Tokenizer, passage: Passage) -> Iterator[list[Token]]:
    """Yield one input for each window of the text: some context, and then the window."""
    most_windows = MAX_WINDOWS_OF_RECORD if passage.is_record else MAX_WINDOWS
    part = Feature.RECORD if passage.is_record else Feature.MESSAGE
    windows = list(
        _windows(_prose_tokens(tokenizer, passage.text, part, most_windows * WINDOW), passage.text)
    )
    earlier = _tokens(tokenizer, passage.earlier[: EARLIER_TOKENS * CHARACTERS_PER_TOKEN])
    context = [
        *(token._replace(part=Feature.EARLIER) for token in earlier[:EARLIER_TOKENS]),
        Token(SEPARATOR),
        *_reply_outline(tokenizer, passage.reply),
    ]
    for window in windows[: most_windows - 1] + windows[most_windows - 1 :][-1:]:
        yield [Token(START), *context, Token(SEPARATOR), *window, Token(SEPARATOR)]
        # Later windows get the message's opening as context, since that tells best what was pasted.
        opening = (Token(t.id, Feature.EARLIER, t.mark) for t in windows[0][:EARLIER_TOKENS])
        context = [*opening, Token(SEPARATOR)]


def pair_input(tokenizer: Tokenizer, pair: Pair) -> list[Token]:
    def tokens(text: str, part: Feature) -> list[Token]:
        # In lower case, "Deadline" and "deadline" are one token, which both sides then share.
        return [Token(token.id, part) for token in _tokens(tokenizer, text.lower())]

    old = [
        *tokens(pair.old_subject, Feature.OLD_SUBJECT)[:PAIR_AFTER],
        *tokens(pair.old_words[: PAIR_WORDS * CHARACTERS_PER_TOKEN], Feature.OLD_WORDS)[
            :PAIR_WORDS
        ],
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
    """Return the indexes in a pair's input of the earlier statement, and of the later one."""
    old = (Feature.OLD_SUBJECT, Feature.OLD_WORDS)
    new = (Feature.NEW_SUBJECT, Feature.NEW_WORDS)
    # The start and the end token are counted in, so that neither side is ever empty.
    return (
        [0, *(index for index, token in enumerate(tokens) if token.part in old)],
        [*(index for index, token in enumerate(tokens) if token.part in new), len(tokens) - 1],
    )


def places_around(tokens: Sequence[Token], span: slice) -> list[int]:
    """Return for each token a number below `PLACES`, for its place relative to a statement.

    Separators and context get their `part`, 0 to 2. In the message, 3 is just before the statement,
    4 further before, 5 among the first three tokens of one that has as many, 6 elsewhere in it, and
    7 after it.
    """
    places = []
    for index, token in enumerate(tokens):
        if token.part < Feature.MESSAGE:
            places.append(int(token.part))
        elif index < span.start:
            places.append(3 if span.start - index <= NEAR_TOKENS else 4)
        elif index < span.stop:
            places.append(5 if index < span.start + 3 <= span.stop else 6)
        else:
            places.append(7)
    return places


def _tokens(
    tokenizer: Tokenizer, text: str, part: Feature = Feature.NONE, offset: int = 0
) -> list[Token]:
    encoding, tokens, last_end = tokenizer.encode(text, add_special_tokens=False), [], 0
    for id_, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        start = end - len(text[start:end].lstrip())
        # The tokenizer drops line breaks, though they show what is a table, a log or a list.
        mark = Feature.STARTS_LINE if "\n" in text[last_end:start] else Feature.NONE
        tokens.append(Token(id_, part, mark, offset + start, offset + end))
        last_end = max(end, last_end)
    return tokens


def _prose_tokens(tokenizer: Tokenizer, text: str, part: Feature, most_tokens: int) -> list[Token]:
    """Tokenize a text, with only the opening fence of code, and only the ends of a long text."""
    stretches, position = [], 0
    for fence in FENCE.finditer(text):
        stretches.append((position, min(fence.start() + len("```"), fence.end())))
        position = fence.end()
    stretches.append((position, len(text)))
    tokens: list[Token] = []
    room, tail = most_tokens * CHARACTERS_PER_TOKEN, len(text) - WINDOW * CHARACTERS_PER_TOKEN
    for start, end in stretches:
        head_end = min(end, start + max(room, 0))
        room -= head_end - start
        for first, last in ((start, head_end), (max(head_end, tail), end)):
            if first < last:
                tokens += _tokens(tokenizer, text[first:last], part, first)
    return tokens


def _windows(tokens: Sequence[Token], text: str) -> Iterator[Sequence[Token]]:
    """Cut the tokens into windows, at the end of a sentence or a line if one is late enough."""
    while len(tokens) > WINDOW:
        ends = (
            index
            for index in range(WINDOW, SHORTEST_WINDOW, -1)
            if tokens[index].mark or text.endswith(_SENTENCE_ENDS, 0, tokens[index - 1].end)
        )
        end = next(ends, WINDOW)
        yield tokens[:end]
        tokens = tokens[end:]
    if tokens:
        yield tokens


def _reply_outline(tokenizer: Tokenizer, reply: str) -> list[Token]:
    """Return the reply's start and end, and the start of each list item that the user may pick."""
    tokens = _prose_tokens(tokenizer, reply, Feature.REPLY, 2 * WINDOW)
    starts = [token.start for token in tokens]
    kept = {*range(REPLY_HEAD), *range(len(tokens) - REPLY_TAIL, len(tokens))}
    for item in islice(_LIST_ITEM.finditer(reply), MAX_LIST_ITEMS):
        first = bisect_left(starts, item.start())
        kept.update(range(first, first + LIST_ITEM_TOKENS))
    return [token for index, token in enumerate(tokens) if index in kept]
