"""Reads a paste as one piece of text, whatever it holds.

Textual's own parser replays an escape sequence inside a paste, and what follows it, as key
presses. A pasted log with colours could then send messages and delete pins.
"""

from collections.abc import Iterable

from textual import events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.message import Message

from ctxchat.memory.language.text import printable, unix_lines


class WholePasteParser(XTermParser):
    _pasted: str | None = None

    def feed(self, data: str) -> Iterable[Message]:
        if not data:
            yield from super().feed(data)
        while data:
            if self._pasted is None:
                keys, started, data = data.partition(BRACKETED_PASTE_START)
                if keys:
                    yield from super().feed(keys)
                self._pasted = "" if started else None
                continue
            self._pasted, ended, data = (self._pasted + data).partition(BRACKETED_PASTE_END)
            if ended:
                # Terminals end a paste's lines with CR.
                text = unix_lines(self._pasted)
                self._pasted = None
                yield events.Paste(printable(text))


def install() -> None:
    """Patch the parser into Textual's driver, which has no hook for choosing another."""
    from textual.drivers import linux_driver

    linux_driver.XTermParser = WholePasteParser  # type: ignore[attr-defined]
