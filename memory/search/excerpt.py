"""The part of a long message that bears on a query."""

from collections.abc import Mapping, Sequence

from ctxchat.memory.assembly.cut import Range, code_that_fits, cut
from ctxchat.memory.assembly.room import Room
from ctxchat.memory.language.scoring import idf, shared_weight, term_weights
from ctxchat.memory.language.terms import keywords, matches
from ctxchat.memory.language.text import shorten
from ctxchat.memory.search.chunks import chunks
from ctxchat.memory.sql.find import find_code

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


def excerpt(text: str, terms: Sequence[str], width: int) -> str:
    """The text if it fits `width` characters, or else its best chunk and those around it."""
    start, end = _best(text, terms, width, {})
    return f"{GAP} " * (start > 0) + text[start:end].strip() + f" {GAP}" * (end < len(text))


def excerpt_for_prompt(
    text: str, terms: Sequence[str], width: int, meaning: Mapping[str, float]
) -> str:
    """The same, but code is whole or only named. `meaning` has chunks' cosines with the query."""
    start, end = _best(text, terms, width, meaning)
    crossing = [c for c in find_code(text) if c.start < start < c.end or c.start < end < c.end]
    kept = [(start, end), *code_that_fits(text, crossing, Room(width // 2, len))]
    return cut(text, kept, lambda lost: f" [… {lost} …] " if lost else f" {GAP} ").strip()


def _best(text: str, terms: Sequence[str], width: int, meaning: Mapping[str, float]) -> Range:
    if len(text) <= width:
        return 0, len(text)
    pieces = chunks(text)
    held = [set(keywords(piece)).intersection(terms) for piece in pieces]
    weights, rarest = term_weights(terms, held), idf(len(pieces), 1)

    def worth(index: int) -> float:
        return shared_weight(weights, held[index]) / rarest + 2 * meaning.get(pieces[index], 0)

    first = last = max(range(len(pieces)), key=worth)
    room = width - len(pieces[first])
    while sides := [
        n for n in (last + 1, first - 1) if 0 <= n < len(pieces) and len(pieces[n]) <= room
    ]:
        side = max(sides, key=worth)
        first, last, room = min(first, side), max(last, side), room - len(pieces[side])
    return sum(map(len, pieces[:first])), sum(map(len, pieces[: last + 1]))
