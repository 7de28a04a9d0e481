"""A suggestion for a damaged query. It parses, and nothing more is known of it."""

import difflib
import re
from collections.abc import Sequence
from functools import cache

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.attachment import Attachment
from ctxchat.memory.sql.diffusion.denoise import Draft, denoised
from ctxchat.memory.sql.diffusion.features import MASK, MOST_NEIGHBOURS, Context
from ctxchat.memory.sql.diffusion.network import Denoiser
from ctxchat.memory.sql.parser import parsed
from ctxchat.memory.sql.tokens import COMMENT, KEYWORDS, LOST, STRING, TOKEN, has_gap, tokens

LONGEST = 250
"""Tokens."""
REACH = 10
"""Anchors either way, among which the neighbours are chosen."""
_OPEN_STRING = re.compile(rf"""((?:{STRING}|[^'"`])*+)['"`].*""", re.S)
_GARBLED_WORD = re.compile(r"\w*\ufffd[\w\ufffd]*")
_STRAY = re.compile(r"[^\w()*,.=<>!+/-]")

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
    tables = [t for t in (attached.tables if attached else ()) if t.name.lower() in anchor.names]
    if tables:  # The model can only write a name that it sees.
        columns = " , ".join(column for table in tables for column in table.columns)
        neighbours[MOST_NEIGHBOURS - 1 :] = [f"SELECT {columns} FROM {tables[0].name}"]
    text = suggest(anchor.original, Context(anchor.question, neighbours), progress)
    if tokens(text) == tokens(anchor.original):
        raise CtxchatError(f"the model finds nothing missing in {anchor.name}; correct it by hand")
    return text


def suggest(damaged: str, context: Context, progress: Progress = UNWATCHED) -> str:
    """It keeps the layout of what was there, but no comment."""
    text = re.sub(rf"({STRING})|{COMMENT}", r"\1", damaged).strip()
    text = _GARBLED_WORD.sub("\ufffd", text)
    if unclosed := _OPEN_STRING.fullmatch(text):
        text = unclosed[1] + "…"
    if not 0 < len(found := list(TOKEN.finditer(text))) <= LONGEST:
        raise CtxchatError(
            f"only a query of 1 to {LONGEST} tokens can be repaired; correct it by hand"
        )
    marked = [MASK if _is_lost(token[0]) else token[0] for token in found]
    for noisy in _readings(marked, context, is_explained=has_gap(text) or bool(parsed(text))):
        for draft in denoised(_model(), noisy, context, progress.check):
            if parsed(sql := _written(draft, found)):
                return sql
    raise CtxchatError("the model found no repair that parses; correct the query by hand")


def _is_lost(token: str) -> bool:
    return "\ufffd" in token or bool(re.fullmatch(LOST, token))


def _readings(words: list[str], context: Context, is_explained: bool) -> list[list[str]]:
    """Which tokens to distrust: misspelt keywords and half a last word, and failing that more."""
    known = KEYWORDS | {token.lower() for part in context.parts[2:] for token in part}
    names = {t.lower(): t for part in (*context.parts[2:], words[:-1]) for t in part}
    whole, last = known | set(names), words[-1].lower()
    endings = [word for word in whole if last.isidentifier() and word.startswith(last)]
    if len(endings) == 1:  # Half a word that can go on in only one way needs no model.
        words = [*words[:-1], names.get(endings[0], endings[0].upper())]

    def is_garbled(place: int, word: str) -> bool:
        if word in known or not word.isidentifier():
            return False
        if place == len(words) - 1 and word not in whole and any(w.startswith(word) for w in whole):
            return True
        return not is_explained and bool(difflib.get_close_matches(word, KEYWORDS, 1, 0.75))

    first = [MASK if is_garbled(at, word.lower()) else word for at, word in enumerate(words)]
    return [first, [*(MASK if _STRAY.fullmatch(word) else word for word in first[:-1]), MASK]]


def _written(draft: Draft, found: Sequence[re.Match[str]]) -> str:
    is_lower = any(token[0] in ("select", "from", "where") for token in found)
    text, last = "", None
    for token, origin in zip(draft.tokens, draft.origins, strict=True):
        is_kept = origin is not None and found[origin][0] == token
        if not is_kept and is_lower and token.lower() in KEYWORDS:
            token = token.lower()
        space = (
            found[origin].string[found[origin - 1].end() : found[origin].start()] if origin else ""
        )
        if not (is_kept and last) and "\n" not in space:
            joins = (
                token in ".,);" or text.endswith((".", "(")) or (token == "(" and _is_call(text))
            )
            space = "" if joins else " "
        text, last = text + space + token, is_kept
    return text.strip()


def _is_call(before: str) -> bool:
    return before.lower().endswith(("count", "sum", "avg", "min", "max"))
