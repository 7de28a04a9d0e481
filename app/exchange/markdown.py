"""Makes any text safe to be one section of a Markdown document.

The text keeps its formatting and its code. It gets no live HTML and no link that runs a script,
and it leaves no block open. A CommonMark parser has the last word on that.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ctxchat.memory.language.text import unix_lines

DEEPEST = 40
"""Parsers stop reading at some depth of nesting, so we do not vouch for what lies below this."""

_CODE_SPAN = r"(?P<ticks>`++)(?:.*?(?<!`)(?P=ticks)(?!`))?"
_KEPT = rf"(?P<kept>\\.|{_CODE_SPAN}|<(?:https?://|mailto:)[^\s<>`]*>)"
_TAG = r"<(?=[^\s=>-])"
_TAGS = re.compile(f"{_KEPT}|{_TAG}", re.S)
_TAGS_AND_LINKS = re.compile(rf"{_KEPT}|{_TAG}|(?<=\])[(:]", re.S)
_OTHER_SCHEME = re.compile(r"(?!(?:https?|mailto):)[^/?#]*:", re.I)


class _Parser(MarkdownIt):
    def __init__(self, *, html: bool = True) -> None:
        super().__init__("commonmark", {"html": html, "maxNesting": 2 * DEEPEST})

    def validateLink(self, url: str) -> bool:  # noqa: N802
        """Accept every link, as the least careful viewer does."""
        return True


_WITHOUT_HTML = _Parser(html=False).disable("reference")
# A table's `|` cuts a code span in two, so viewers with and without tables see different HTML.
_VIEWERS = (_Parser(), _Parser().enable("table"))


def as_section(text: str) -> str:
    """Return the text with as little escaping as is safe, or at worst as one code block."""
    text = unix_lines(text)
    blocks = _WITHOUT_HTML.parse(text + "\n\n.")
    if blocks[-1].type == "fence":  # A fence that was left open has swallowed the full stop.
        text = text.removesuffix("\n") + "\n" + blocks[-1].markup
    for marks in (_TAGS, _TAGS_AND_LINKS):
        escaped = _escaped(text, blocks, marks)
        if all(_is_harmless(escaped, viewer) for viewer in _VIEWERS):
            return escaped
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _escaped(text: str, blocks: Sequence[Token], marks: re.Pattern[str]) -> str:
    def escape(match: re.Match[str]) -> str:
        return match["kept"] or ("&lt;" if match[0] == "<" else "\\" + match[0])

    lines = text.split("\n")
    for block in blocks:
        if block.type == "inline" and block.map and block.map[0] < len(lines):
            prose = slice(*block.map)
            lines[prose] = marks.sub(escape, "\n".join(lines[prose])).split("\n")
    return "\n".join(lines)


def _is_harmless(text: str, viewer: MarkdownIt) -> bool:
    parser_state: dict[str, Any] = {}
    blocks = viewer.parse(text + "\n\n# Next", parser_state)
    # A link's definition would act on the other sections too.
    if parser_state.get("references") or blocks[-1].type != "heading_close":
        return False
    return not any(
        token.type in ("html_block", "html_inline")
        or token.level > DEEPEST
        or _OTHER_SCHEME.match(str(token.attrs.get("href") or token.attrs.get("src") or ""))
        for token in _with_children(blocks)
    )


def _with_children(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _with_children(token.children or ())
