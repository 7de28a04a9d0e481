"""One message in the conversation, stored or still arriving."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import Static

from ctxchat.app.tui.text import MUTED, plain
from ctxchat.memory.core.messages import SPEAKERS, Message
from ctxchat.memory.core.thinking import split_thinking
from ctxchat.memory.language.text import printable

if TYPE_CHECKING:
    from textual.widgets import Markdown

NAMES = SPEAKERS | {"user": "You"}
ENDINGS = {"partial": "interrupted", "stopped": "stopped", "length": "cut off at max_reply"}
FOLD_LINES = 24
FOLD_CHARACTERS = 2400
DRAWN_CHARACTERS = 60_000
"""Drawing more of one message than this would stall the screen."""


class MessageView(VerticalGroup):
    def __init__(self, message: Message, versions: Sequence[int]) -> None:
        super().__init__(classes=f"message {message.role}")
        self.message = message
        self.versions = versions
        self._unfolded = False

    def compose(self) -> ComposeResult:
        message = self.message
        notes = [f"#{message.position}"]
        if len(self.versions) > 1:
            notes.append(f"‹ {self.versions.index(message.id) + 1}/{len(self.versions)} ›")
        if message.status in ENDINGS:
            notes.append(ENDINGS[message.status])
        yield Static(_heading(message.role, "  ".join(notes)))
        if message.role == "assistant":
            reasoning, text, _ = split_thinking(message.content)
            if reasoning:
                yield Static(_thinking(reasoning, self._unfolded), classes="thinking")
            shown = text[:DRAWN_CHARACTERS]
            yield _markdown(shown)
        else:
            text = message.content
            folded = "\n".join(text[:FOLD_CHARACTERS].split("\n")[:FOLD_LINES])
            shown = text[:DRAWN_CHARACTERS] if self._unfolded else folded
            yield Static(plain(shown), classes="text")
        if hidden := len(text) - len(shown):
            hint = "c copies all" if len(shown) == DRAWN_CHARACTERS else "select it and press t"
            yield Static(plain(f"▸ {hidden:,} more characters ({hint})", MUTED))

    async def toggle_fold(self) -> None:
        self._unfolded = not self._unfolded
        await self.recompose()


class LiveReply(VerticalGroup):
    """A reply as it streams. The stored message takes its place when it ends."""

    def __init__(self) -> None:
        super().__init__(classes="message assistant")
        self._answer = ""

    def compose(self) -> ComposeResult:
        yield Static(_heading("assistant", "reading the prompt…"), id="heading")
        yield Static(classes="thinking empty")
        self._body = _markdown("")
        yield self._body

    async def show(self, text: str) -> None:
        reasoning, answer, _ = split_thinking(text.removesuffix("\r"))
        answer = printable(answer)
        if text and not self.has_class("writing"):
            self.add_class("writing")
            self.query_one("#heading", Static).update(_heading("assistant", "writing…"))
        if reasoning:
            self.query_one(".thinking", Static).remove_class("empty").update(_thinking(reasoning))
        if not answer.startswith(self._answer):  # What looked like the answer was reasoning.
            await self._body.update("")
            self._answer = ""
        if new_text := answer[len(self._answer) :]:
            self._answer = answer
            await self._body.append(new_text)


def _markdown(text: str) -> "Markdown":
    from ctxchat.app.tui.markdown import markdown  # It is kept out of start-up.

    return markdown(text)


def _heading(role: str, notes: str) -> Content:
    colour = {"user": "$text-success", "assistant": "$text-primary"}.get(role, "$text-secondary")
    return Content.assemble((NAMES[role], f"bold {colour}"), "  ", (notes, MUTED))


def _thinking(reasoning: str, unfolded: bool = False) -> Content:
    if unfolded:
        return plain(f"▾ Thinking\n{reasoning[:DRAWN_CHARACTERS]}")
    return plain(f"▸ Thinking, {len(reasoning):,} characters (select it and press t)")
