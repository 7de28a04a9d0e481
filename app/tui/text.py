"""The ways in which text reaches the screen. None of them reads it as markup."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.content import Content
from textual.dom import DOMNode
from textual.notifications import SeverityLevel

from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.language.text import printable

MUTED = "$text-muted"


def plain(text: str, style: str = "") -> Content:
    content = Content(printable(text))
    return content.stylize(style) if style else content


def one_line(text: str, style: str = "") -> Content:
    return plain(" ".join(text.split()), style)


def notify(node: DOMNode, text: str, severity: SeverityLevel = "information") -> None:
    seconds = 4 if severity == "information" else 12
    node.app.notify(printable(sentence(text)), severity=severity, markup=False, timeout=seconds)


def tell_failure(node: DOMNode, error: Exception) -> None:
    notify(node, error_text(error), "error")


def progress_text(what: str, done: int, total: int) -> str:
    return f"{what} {done:,}/{total:,}" if total > 1 else what


def error_text(error: Exception) -> str:
    return str(error) if isinstance(error, CtxchatError) else f"A fault in ctxchat: {error!r}"


def sentence(text: str) -> str:
    """Capitalise an error's text, which is written to follow `ctxchat:` on the command line."""
    first_word = text.split(" ", 1)[0]
    return text[0].upper() + text[1:] if first_word.isalpha() else text


@contextmanager
def reported(node: DOMNode) -> Iterator[None]:
    """Show an error that the user can put right as a notice, and go on after the block."""
    try:
        yield
    except CtxchatError as error:
        notify(node, str(error), "error")


@contextmanager
def in_the_terminal(node: DOMNode) -> Iterator[None]:
    """Hand the terminal to another program for the block, and show errors as notices."""
    with node.app.suspend(), reported(node):
        yield
