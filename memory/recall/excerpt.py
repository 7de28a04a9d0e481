"""The part of a long message that bears on a query."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ctxchat.memory.recall.chunks import chunks
from ctxchat.memory.store.keywords import keywords, matches
from ctxchat.memory.text import shorten

GAP = "[…]"
SNIPPET_WIDTH, SNIPPET_LEAD = 160, 30


def snippet(text: str, terms: Sequence[str]) -> str:
    """One line that starts shortly before the first match."""
    line = " ".join(excerpt(text, terms, 2 * SNIPPET_WIDTH).split())
    first = next((start for start, _ in matches(line, terms)), 0)
    if first < 2 * SNIPPET_LEAD:
        return shorten(line, SNIPPET_WIDTH)
    start = line.find(" ", first - SNIPPET_LEAD, first) + 1 or first - SNIPPET_LEAD // 2
    return "…" + shorten(line[start:], SNIPPET_WIDTH)


def excerpt(
    text: str, terms: Sequence[str], width: int, meaning: Mapping[str, float] | None = None
) -> str:
    """The text if it fits `width` characters, or else its best chunk and those around it.

    `meaning` gives a chunk's cosine with the query, where that is known.
    """
    if len(text) <= width:
        return text
    pieces = chunks(text)
    held = [set(keywords(piece)).intersection(terms) for piece in pieces]
    having = Counter(term for found in held for term in found)

    def worth(index: int) -> float:
        by_words = sum(having[term] ** -0.5 for term in sorted(held[index]))
        return by_words + 2 * (meaning or {}).get(pieces[index], 0)

    first = last = max(range(len(pieces)), key=worth)
    room = width - len(pieces[first])
    while sides := [
        n for n in (last + 1, first - 1) if 0 <= n < len(pieces) and len(pieces[n]) <= room
    ]:
        side = max(sides, key=worth)
        first, last, room = min(first, side), max(last, side), room - len(pieces[side])
    middle = "".join(pieces[first : last + 1]).strip()
    return f"{GAP} " * (first > 0) + middle + f" {GAP}" * (last < len(pieces) - 1)
