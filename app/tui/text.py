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


def tell(node: DOMNode, text: str, severity: SeverityLevel = "information") -> None:
    seconds = 4 if severity == "information" else 12
    node.app.notify(printable(sentence(text)), severity=severity, markup=False, timeout=seconds)


def tell_failure(node: DOMNode, error: Exception) -> None:
    tell(node, error_text(error), "error")


def progress_text(what: str, done: int, total: int) -> str:
    return f"{what} {done:,}/{total:,}" if total > 1 else what


def error_text(error: Exception) -> str:
    return str(error) if isinstance(error, CtxchatError) else f"A fault in ctxchat: {error!r}"


def sentence(text: str) -> str:
    """An error is written to follow `ctxchat:`; on the screen it stands alone."""
    first = text.split(" ", 1)[0]
    return text[0].upper() + text[1:] if first.isalpha() else text


@contextmanager
def reported(node: DOMNode) -> Iterator[None]:
    """An error that the user can put right becomes a notice, and the app goes on."""
    try:
        yield
    except CtxchatError as error:
        tell(node, str(error), "error")


@contextmanager
def in_the_terminal(node: DOMNode) -> Iterator[None]:
    """Another program has the terminal meanwhile. Errors are `reported`."""
    with node.app.suspend(), reported(node):
        yield
