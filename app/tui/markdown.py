"""Markdown for replies. It is slow to import, so it stays off the start-up path."""

from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from textual.widgets import Markdown

from ctxchat.memory.language.text import printable


def markdown(text: str = "") -> Markdown:
    return Markdown(printable(text), parser_factory=_parser, open_links=False)


@cache
def _parser() -> MarkdownIt:
    # HTML, entities and link references would make text such as `List<String>` or `[a]: b` vanish.
    parser = MarkdownIt("gfm-like", {"html": False}).disable(["entity", "reference"])
    parser.core.ruler.push("keep_lines", _keep_lines)
    return parser


def _keep_lines(state: StateCore) -> None:
    """Keep every line break, since models make them on purpose, as in a poem or an address."""
    for block in state.tokens:
        for token in block.children or ():
            if token.type == "softbreak":
                token.type = "hardbreak"
