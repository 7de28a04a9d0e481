"""A suggestion for a damaged query. It parses, and nothing more is known of it."""

import difflib
import re
from collections.abc import Sequence
from functools import cache

from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.progress import UNWATCHED, Progress
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.diffusion.denoise import Draft, denoised
from ctxchat.memory.sql.diffusion.features import MASK, MOST_NEIGHBOURS, Context
from ctxchat.memory.sql.diffusion.network import Denoiser
from ctxchat.memory.sql.parser import parsed
from ctxchat.memory.sql.tokens import KEYWORDS, LOST, STRING, TOKEN, has_gap

LONGEST = 250
"""Tokens."""
REACH = 10
"""Anchors either way, among which the neighbours are chosen."""
_OPEN_STRING = re.compile(rf"""((?:{STRING}|[^'"`])*+)['"`].*""", re.S)
_GARBLED_WORD = re.compile(r"\w*\ufffd[\w\ufffd]*")
_STRAY = re.compile(r"[^\w()*,.=<>!+/-]")

_model = cache(Denoiser.load)


def suggest_for(anchor: Anchor, anchors: Sequence[Anchor], progress: Progress = UNWATCHED) -> str:
    if not anchor.is_sql:
        raise CtxchatError(f"{anchor.name} is {anchor.code.about}, and only SQL can be repaired")
    place = anchors.index(anchor)
    near = [
        (len(other.names & anchor.names) / (1 + abs(index - place)) ** 0.25, other.text)
        for index, other in enumerate(anchors)
        if 0 < abs(index - place) <= REACH and other.is_sql and not other.code.is_damaged
    ]
    neighbours = [text for _, text in sorted(near, reverse=True)[:MOST_NEIGHBOURS]]
    return suggest(anchor.original, Context(anchor.question, neighbours), progress)


def suggest(damaged: str, context: Context, progress: Progress = UNWATCHED) -> str:
    """It keeps the layout of what was there, but no comment."""
    text = re.sub(rf"({STRING})|--.*|/\*(?s:.*?)\*/", r"\1", damaged).strip()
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


def _readings(tokens: list[str], context: Context, is_explained: bool) -> list[list[str]]:
    """Which tokens to distrust: misspelt keywords and half a last word, and failing that more."""
    known = KEYWORDS | {token.lower() for part in context.parts for token in part}

    def is_garbled(place: int, word: str) -> bool:
        if is_explained or word.lower() in known or not word.isidentifier():
            return False
        is_cut = place == len(tokens) - 1 and any(w.startswith(word.lower()) for w in known)
        return is_cut or bool(difflib.get_close_matches(word.lower(), KEYWORDS, 1, 0.75))

    first = [MASK if is_garbled(place, word) else word for place, word in enumerate(tokens)]
    return [first, [*(MASK if _STRAY.fullmatch(token) else token for token in first[:-1]), MASK]]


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
