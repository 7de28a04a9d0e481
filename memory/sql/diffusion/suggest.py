"""Suggests a repair of a damaged query that keeps its intact text and that SQLite can prepare."""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import torch

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment
from ctxchat.memory.sql.diffusion.clauses import is_unasked
from ctxchat.memory.sql.diffusion.denoise import Draft, Limits, denoised
from ctxchat.memory.sql.diffusion.features import MASK, MAX_NEIGHBOURS, Context
from ctxchat.memory.sql.diffusion.gaps import (
    Piece,
    Repaired,
    split_into_pieces,
    with_fillings,
    with_half_words,
)
from ctxchat.memory.sql.diffusion.network import Denoiser
from ctxchat.memory.sql.diffusion.plausible import is_plausible
from ctxchat.memory.sql.known_tables import KnownTables
from ctxchat.memory.sql.tokens import KEYWORDS, normalised

MAX_TOKENS = 250
REACH = 10
"""A query's neighbours are chosen among this many anchors on either side of it."""
MIN_PROBABILITY = 0.25
"""A repair is not offered if one of its tokens has a lower probability than this."""
_ALWAYS_ALLOWED = KEYWORDS.union("(),.*=<>+-/1", ("<=", ">=", "!=", "<>"))
"""The model may write these even if the chat lacks them. The only value is 1, for `LIMIT 1`."""

Filled = dict[int, list[str]]
"""The new tokens, by the index of the piece that they replace or follow."""


@cache
def _model() -> Denoiser:
    # Torch's threads wait for one another by spinning, which is ten times slower on a busy machine.
    torch.set_num_threads(1)
    return Denoiser.load()


def suggest_repair(
    anchor: Anchor,
    anchors: Sequence[Anchor],
    attached: Attachment | None,
    progress: Progress = UNWATCHED,
) -> str:
    """Return a repair of the anchor, guided by nearby queries and the attached file's tables."""
    if not anchor.is_sql:
        raise CtxchatError(f"{anchor.name} is {anchor.code.about}, and only SQL can be repaired")
    anchor_index = anchors.index(anchor)
    scored = [
        (len(other.names & anchor.names) / (1 + abs(index - anchor_index)) ** 0.25, other.text)
        for index, other in enumerate(anchors)
        if 0 < abs(index - anchor_index) <= REACH and other.is_sql and not other.code.is_damaged
    ]
    neighbours = [text for _, text in sorted(scored, reverse=True)[:MAX_NEIGHBOURS]]
    all_tables = attached.tables if attached else []
    tables = [table for table in all_tables if table.name.lower() in anchor.names]
    if all_tables and not tables:  # The table's own name may be what was lost.
        tables = [max(all_tables, key=lambda t: len(anchor.names & set(map(str.lower, t.columns))))]
    if tables:  # The model can only write a name that it sees.
        columns = " , ".join(column for table in tables for column in table.columns)
        neighbours[MAX_NEIGHBOURS - 1 :] = [f"SELECT {columns} FROM {tables[0].name}"]
    known = KnownTables((a.text for a in anchors if a.is_sql and not a.code.is_damaged), all_tables)
    text = suggest(anchor.original, Context(anchor.question, neighbours), progress, known)
    if text == anchor.original:
        raise CtxchatError(f"the model finds nothing missing in {anchor.name}; correct it by hand")
    return text


def suggest(
    damaged: str, context: Context, progress: Progress = UNWATCHED, known: KnownTables | None = None
) -> str:
    """Return the repaired query. Without `known`, only the neighbours' names are known."""
    known = known or KnownTables(context.neighbours)
    if not 0 < len(pieces := split_into_pieces(damaged)) <= MAX_TOKENS:
        raise CtxchatError(
            f"only a query of 1 to {MAX_TOKENS} tokens can be repaired; correct it by hand"
        )
    is_marked = any(piece.is_damaged for piece in pieces)
    if not is_marked and (respelled := _respelled(damaged, pieces, known)):
        return respelled
    if completed := _with_evident_keyword(damaged, pieces, known):
        return completed
    pieces = with_half_words(pieces, _whole_words(pieces, context), is_cut=not is_marked)
    for filled, lowest_probability in _fillings(pieces, context, progress, is_marked=is_marked):
        filled = _without_unasked_clauses(damaged, pieces, filled, context, known)
        if _is_acceptable(with_fillings(damaged, pieces, filled), known):
            if lowest_probability < MIN_PROBABILITY:
                break  # The fillings that follow are even less likely as a whole.
            needed = (
                filled
                if is_marked
                else _without_needless_insertions(damaged, pieces, filled, known)
            )
            return with_fillings(damaged, pieces, needed).sql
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
    gaps = [index for index, piece in enumerate(pieces) if piece.is_damaged]
    if len(gaps) != 1 or not pieces[gaps[0]].is_lost:
        return None
    before = [piece.parts[0].lower() for piece in pieces[: gaps[0]]]
    if before[-1:] == ["is"] or before[-2:] == ["is", "not"]:
        keyword = "null"
    elif before.count("case") > before.count("end"):
        keyword = "end"
    else:
        return None
    repaired = with_fillings(damaged, pieces, {gaps[0]: [keyword]})
    return repaired.sql if _is_acceptable(repaired, known) else None


def _whole_words(pieces: Sequence[Piece], context: Context) -> list[str]:
    """Return the keywords, and the names and values that are surely not half of one."""
    numbers = (word for word in context.parts[0] if word[0].isdigit())
    others = (token for part in context.parts[1:] for token in part)
    # A token that touches a mark, or ends the query, may have lost a part.
    edges = {pieces[-1].end, *(edge for p in pieces if p.is_damaged for edge in (p.start, p.end))}
    query_words = (piece.parts[0] for piece in pieces if edges.isdisjoint((piece.start, piece.end)))
    return [*map(str.upper, KEYWORDS), *numbers, *others, *query_words]


def _fillings(
    pieces: Sequence[Piece], context: Context, progress: Progress, *, is_marked: bool
) -> Iterator[tuple[Filled, float]]:
    """Yield ways to fill the gaps, the likeliest first, each with its lowest token probability."""
    visible = _whole_words(pieces, context)
    visible += (piece.parts[0] for piece in pieces if not piece.is_damaged)
    words = _ALWAYS_ALLOWED.union(map(normalised, visible))
    noisy, completions = [], {}
    for index, piece in enumerate(pieces):
        noisy.append(MASK if piece.is_damaged else piece.parts[0])
        if piece.is_damaged and not piece.is_lost:
            fitting = {normalised(word): word for word in visible if piece.completed(word)}
            completions[index] = fitting.keys()
            if len(fitting) == 1:  # The model sees better what else is missing beside a whole word.
                (noisy[index],) = fitting.values()
    openings = {index for index, piece in enumerate(pieces) if piece.is_damaged}
    if not is_marked:
        calls = {index for index, (a, b) in enumerate(pairwise(pieces)) if _is_call(a, b)}
        openings = set(range(-1, len(pieces))) - calls
    limits = Limits(words, completions, openings)
    for draft in denoised(_model(), noisy, context, limits, progress.check):
        yield _new_tokens(draft, pieces), math.exp(draft.lowest_log_prob)


def _is_call(name: Piece, after: Piece) -> bool:
    return name.parts[0].isidentifier() and after.parts == ("(",) and name.end == after.start


def _new_tokens(draft: Draft, pieces: Sequence[Piece]) -> Filled:
    filled: Filled = defaultdict(list)
    index = -1
    for token, origin in zip(draft.tokens, draft.origins, strict=True):
        index = index if origin is None else origin
        if origin is None or pieces[origin].is_damaged:
            filled[index].append(token)
    return filled


def _without_needless_insertions(
    damaged: str, pieces: Sequence[Piece], filled: Filled, known: KnownTables
) -> Filled:
    """Drop each insertion that the query can do without, as nothing shows that text is lost there.

    An insertion at the end stays, since a query that is cut off often parses.
    """
    for index in sorted(set(filled) - {len(pieces) - 1}):
        fewer = {other: words for other, words in filled.items() if other != index}
        if _is_acceptable(with_fillings(damaged, pieces, fewer), known):
            filled = fewer
    return filled


def _without_unasked_clauses(
    damaged: str, pieces: Sequence[Piece], filled: Filled, context: Context, known: KnownTables
) -> Filled:
    """Cut each filling before a clause that the query can do without and nothing asks for."""
    for index, words in list(filled.items()):
        # A damaged word must be completed, even if it is the first of a clause.
        first = 1 if index >= 0 and pieces[index].is_damaged and not pieces[index].is_lost else 0
        for cut in reversed(range(first, len(words))):
            if is_unasked(words[cut:], context):
                shorter = {**filled, index: words[:cut]}
                if _is_acceptable(with_fillings(damaged, pieces, shorter), known):
                    filled, words = shorter, words[:cut]
    return filled


def _is_acceptable(repaired: Repaired, known: KnownTables) -> bool:
    return known.can_prepare(*repaired) and is_plausible(repaired)
