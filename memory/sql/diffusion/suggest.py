"""A suggestion for a damaged query: it keeps what was there, and SQLite can prepare it."""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment
from ctxchat.memory.sql.diffusion.clauses import is_unasked
from ctxchat.memory.sql.diffusion.denoise import Draft, Limits, denoised
from ctxchat.memory.sql.diffusion.features import MASK, MOST_NEIGHBOURS, Context
from ctxchat.memory.sql.diffusion.gaps import Piece, Repaired, pieces_of, with_half_words, written
from ctxchat.memory.sql.diffusion.network import Denoiser
from ctxchat.memory.sql.diffusion.plausible import is_plausible
from ctxchat.memory.sql.known import KnownTables
from ctxchat.memory.sql.tokens import KEYWORDS, folded

LONGEST = 250
"""Tokens."""
REACH = 10
"""Anchors either way, among which the neighbours are chosen."""
LEAST_CHANCE = 0.25
"""A repair is not offered if the model gives one of its tokens a lower chance than this."""
_ALWAYS_ALLOWED = KEYWORDS.union("(),.*=<>+-/1", ("<=", ">=", "!=", "<>"))
"""Of all values, only 1 need not be in the chat, as in `LIMIT 1`."""

Filled = dict[int, list[str]]
"""The new tokens, by the place of the piece that they replace or follow."""

_model = cache(Denoiser.load)


def suggest_for(
    anchor: Anchor,
    anchors: Sequence[Anchor],
    attached: Attachment | None,
    progress: Progress = UNWATCHED,
) -> str:
    if not anchor.is_sql:
        raise CtxchatError(f"{anchor.name} is {anchor.code.about}, and only SQL can be repaired")
    place = anchors.index(anchor)
    near = [
        (len(other.names & anchor.names) / (1 + abs(index - place)) ** 0.25, other.text)
        for index, other in enumerate(anchors)
        if 0 < abs(index - place) <= REACH and other.is_sql and not other.code.is_damaged
    ]
    neighbours = [text for _, text in sorted(near, reverse=True)[:MOST_NEIGHBOURS]]
    every = attached.tables if attached else []
    tables = [table for table in every if table.name.lower() in anchor.names]
    if every and not tables:  # The table's own name may be what was lost.
        tables = [max(every, key=lambda t: len(anchor.names & set(map(str.lower, t.columns))))]
    if tables:  # The model can only write a name that it sees.
        columns = " , ".join(column for table in tables for column in table.columns)
        neighbours[MOST_NEIGHBOURS - 1 :] = [f"SELECT {columns} FROM {tables[0].name}"]
    known = KnownTables((a.text for a in anchors if a.is_sql and not a.code.is_damaged), every)
    text = suggest(anchor.original, Context(anchor.question, neighbours), progress, known)
    if text == anchor.original:
        raise CtxchatError(f"the model finds nothing missing in {anchor.name}; correct it by hand")
    return text


def suggest(
    damaged: str, context: Context, progress: Progress = UNWATCHED, known: KnownTables | None = None
) -> str:
    """Without `known`, the tables and columns are those of the neighbours."""
    known = known or KnownTables(context.neighbours)
    if not 0 < len(pieces := pieces_of(damaged)) <= LONGEST:
        raise CtxchatError(
            f"only a query of 1 to {LONGEST} tokens can be repaired; correct it by hand"
        )
    is_marked = any(piece.is_damaged for piece in pieces)
    if not is_marked and (respelled := _respelled(damaged, pieces, known)):
        return respelled
    if completed := _with_evident_keyword(damaged, pieces, known):
        return completed
    pieces = with_half_words(pieces, _whole_words(pieces, context), is_cut=not is_marked)
    for filled, least_chance in _fillings(pieces, context, progress, is_marked=is_marked):
        filled = _without_unasked_clauses(damaged, pieces, filled, context, known)
        if _is_sound(written(damaged, pieces, filled), known):
            if least_chance < LEAST_CHANCE:  # Those that follow are less likely still as a whole.
                break
            needed = filled if is_marked else _needed(damaged, pieces, filled, known)
            return written(damaged, pieces, needed).sql
    raise CtxchatError(
        "the model found no likely repair that SQLite can prepare with the tables and columns of "
        "this chat; correct the query by hand"
    )


def _respelled(damaged: str, pieces: Sequence[Piece], known: KnownTables) -> str | None:
    """Return the query with a misspelt keyword put right, if that is all that it needs."""
    if known.can_prepare(damaged):
        return None
    for piece in pieces:
        word = piece.parts[0]
        if not word.isidentifier() or word.lower() in KEYWORDS or known.has_name(word):
            continue
        for keyword in difflib.get_close_matches(word.lower(), KEYWORDS, 1, 0.75):
            spelled = str(keyword if word.islower() else keyword.upper())
            if known.can_prepare(sql := damaged[: piece.start] + spelled + damaged[piece.end :]):
                return sql
    return None


def _with_evident_keyword(damaged: str, pieces: Sequence[Piece], known: KnownTables) -> str | None:
    """Fill a single gap with NULL after IS, or with END. The model has hardly seen either."""
    gaps = [place for place, piece in enumerate(pieces) if piece.is_damaged]
    if len(gaps) != 1 or not pieces[gaps[0]].is_lost:
        return None
    before = [piece.parts[0].lower() for piece in pieces[: gaps[0]]]
    if before[-1:] == ["is"] or before[-2:] == ["is", "not"]:
        keyword = "null"
    elif before.count("case") > before.count("end"):
        keyword = "end"
    else:
        return None
    repaired = written(damaged, pieces, {gaps[0]: [keyword]})
    return repaired.sql if _is_sound(repaired, known) else None


def _whole_words(pieces: Sequence[Piece], context: Context) -> list[str]:
    """Return the keywords, and the names and values that are surely not half of one."""
    numbers = (word for word in context.parts[0] if word[0].isdigit())
    others = (token for part in context.parts[1:] for token in part)
    # A token that touches a mark, or ends the query, may have lost a part.
    edges = {pieces[-1].end, *(edge for p in pieces if p.is_damaged for edge in (p.start, p.end))}
    own = (piece.parts[0] for piece in pieces if edges.isdisjoint((piece.start, piece.end)))
    return [*map(str.upper, KEYWORDS), *numbers, *others, *own]


def _fillings(
    pieces: Sequence[Piece], context: Context, progress: Progress, *, is_marked: bool
) -> Iterator[tuple[Filled, float]]:
    """Yield the model's ways to fill the gaps, the likeliest first, with their least chance."""
    in_sight = _whole_words(pieces, context)
    in_sight += (piece.parts[0] for piece in pieces if not piece.is_damaged)
    words = _ALWAYS_ALLOWED.union(map(folded, in_sight))
    noisy, own_words = [], {}
    for place, piece in enumerate(pieces):
        noisy.append(MASK if piece.is_damaged else piece.parts[0])
        if piece.is_damaged and not piece.is_lost:
            fitting = {folded(word): word for word in in_sight if piece.completed(word)}
            own_words[place] = fitting.keys()
            if len(fitting) == 1:  # The model sees better what else is missing beside a whole word.
                (noisy[place],) = fitting.values()
    openings = {place for place, piece in enumerate(pieces) if piece.is_damaged}
    if not is_marked:
        calls = {p for p, (a, b) in enumerate(pairwise(pieces)) if _is_call(a, b)}
        openings = set(range(-1, len(pieces))) - calls
    limits = Limits(words, own_words, openings)
    for draft in denoised(_model(), noisy, context, limits, progress.check):
        yield _new_tokens(draft, pieces), math.exp(draft.least_sure)


def _is_call(name: Piece, after: Piece) -> bool:
    return name.parts[0].isidentifier() and after.parts == ("(",) and name.end == after.start


def _new_tokens(draft: Draft, pieces: Sequence[Piece]) -> Filled:
    filled: Filled = defaultdict(list)
    place = -1
    for token, origin in zip(draft.tokens, draft.origins, strict=True):
        place = place if origin is None else origin
        if origin is None or pieces[origin].is_damaged:
            filled[place].append(token)
    return filled


def _needed(damaged: str, pieces: Sequence[Piece], filled: Filled, known: KnownTables) -> Filled:
    """Drop each insertion that the query can do without, as nothing shows that text is lost there.

    One at the end stays, since a query that is cut off often parses.
    """
    for place in sorted(set(filled) - {len(pieces) - 1}):
        fewer = {other: words for other, words in filled.items() if other != place}
        if _is_sound(written(damaged, pieces, fewer), known):
            filled = fewer
    return filled


def _without_unasked_clauses(
    damaged: str, pieces: Sequence[Piece], filled: Filled, context: Context, known: KnownTables
) -> Filled:
    """Cut each filling before a clause that the query can do without and nothing asks for."""
    for place, words in list(filled.items()):
        # A damaged word must be completed, even if it is the first of a clause.
        first = 1 if place >= 0 and pieces[place].is_damaged and not pieces[place].is_lost else 0
        for at in reversed(range(first, len(words))):
            if is_unasked(words[at:], context):
                shorter = {**filled, place: words[:at]}
                if _is_sound(written(damaged, pieces, shorter), known):
                    filled, words = shorter, words[:at]
    return filled


def _is_sound(repaired: Repaired, known: KnownTables) -> bool:
    return known.can_prepare(*repaired) and is_plausible(repaired)
