"""Cuts a message down to the line that a search shows of it."""

from collections.abc import Sequence

from ctxchat.memory.language.scoring import shared_weight, term_weights
from ctxchat.memory.language.terms import keywords, matches
from ctxchat.memory.language.text import shorten
from ctxchat.memory.search.chunks import chunks

GAP = "[…]"
SNIPPET_WIDTH, SNIPPET_LEAD = 160, 30


def snippet(text: str, terms: Sequence[str]) -> str:
    """Return one line of the text that starts shortly before the first match."""
    line = " ".join(_excerpt(text, terms, 2 * SNIPPET_WIDTH).split())
    first = next((start for start, _ in matches(line, terms)), 0)
    if first < 2 * SNIPPET_LEAD:
        return shorten(line, SNIPPET_WIDTH)
    start = line.find(" ", first - SNIPPET_LEAD, first) + 1 or first - SNIPPET_LEAD // 2
    return "…" + shorten(line[start:], SNIPPET_WIDTH)


def _excerpt(text: str, terms: Sequence[str], width: int) -> str:
    """Return the text if it fits `width` characters, or else the passage around its best chunk."""
    start, end = _best_range(text, terms, width)
    before = f"{GAP} " if start > 0 else ""
    after = f" {GAP}" if end < len(text) else ""
    return before + text[start:end].strip() + after


def _best_range(text: str, terms: Sequence[str], width: int) -> tuple[int, int]:
    """Start from the best chunk, and add the better of its neighbours for as long as one fits."""
    if len(text) <= width:
        return 0, len(text)
    pieces = chunks(text)
    matched = [set(keywords(piece)).intersection(terms) for piece in pieces]
    weights = term_weights(terms, matched)

    def score(index: int) -> float:
        return shared_weight(weights, matched[index])

    first = last = max(range(len(pieces)), key=score)
    room = width - len(pieces[first])
    while neighbours := [
        n for n in (last + 1, first - 1) if 0 <= n < len(pieces) and len(pieces[n]) <= room
    ]:
        neighbour = max(neighbours, key=score)
        first, last, room = (
            min(first, neighbour),
            max(last, neighbour),
            room - len(pieces[neighbour]),
        )
    return sum(map(len, pieces[:first])), sum(map(len, pieces[: last + 1]))
