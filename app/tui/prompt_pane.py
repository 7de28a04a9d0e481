"""The exact prompt: the next one as the user types, or the one behind a past reply."""

from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from ctxchat.app.chat.snapshot import Snapshot, VerbatimLoad
from ctxchat.app.tui.keys import named
from ctxchat.app.tui.prompt_text import coloured, difference, gauge, token_bar
from ctxchat.app.tui.text import MUTED, notify, plain, sentence
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.prompt import Prompt
from ctxchat.memory.store.log import Log

SPLICED = "Underlined text was spliced in from saved keys and values, and not read again."


@dataclass(frozen=True)
class _Shown:
    title: str
    prompt: Prompt | None
    placeholder: str = ""
    """This text is shown when there is no prompt."""


class PromptPane(Vertical):
    BINDINGS = named(
        "prompt",
        Binding("d", "diff", "Diff", tooltip="Show how it differs from the prompt before"),
        Binding("w", "why", "Why", tooltip="Hide or show why each message was recalled"),
        Binding("c", "copy", "Copy"),
    )

    def __init__(self, log: Log) -> None:
        super().__init__(id="prompt", classes="pane")
        self._message_log = log
        self._snapshot: Snapshot | None = None
        self._reply: Message | None = None
        self._as_diff = False
        self._shows_reasons = True
        self._text = Content()

    def compose(self) -> ComposeResult:
        yield Static(id="meters")
        with VerticalScroll(classes="reading"):
            yield Static(id="prompt-text")

    def show(self, snapshot: Snapshot | None) -> None:
        before, self._snapshot = self._snapshot, snapshot
        self._draw()
        if before and snapshot and _draft_of(snapshot) != _draft_of(before) and not self._reply:
            # Follow the draft while it is typed; otherwise the pins are the better view.
            scroller = self.query_one(VerticalScroll)
            if snapshot.view.message:
                scroller.scroll_end(animate=False)
            else:
                scroller.scroll_home(animate=False)

    def show_reply(self, reply: Message | None) -> None:
        """Show this reply's prompt, or go back to the preview."""
        self._reply = reply
        if not reply:
            self._as_diff = False
        self._draw()

    def on_resize(self) -> None:
        self._draw()

    def action_diff(self) -> None:
        self._as_diff = not self._as_diff
        self._draw()
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def action_why(self) -> None:
        self._shows_reasons = not self._shows_reasons
        self._draw()

    def action_copy(self) -> None:
        if prompt := self._shown().prompt:
            self.app.copy_to_clipboard(prompt.text)
            notify(self, "Copied the prompt.")

    def _shown(self) -> _Shown:
        if self._reply:
            title = f"Prompt of #{self._reply.position}"
            placeholder = (
                "This reply was imported or written by hand, so no prompt was sent for it."
            )
            return _Shown(title, self._message_log.prompt_of(self._reply), placeholder)
        if not self._snapshot:
            return _Shown("Next prompt", None, "It appears here once the model is loaded.")
        if isinstance(prompt := self._snapshot.prompt, Prompt):
            pending = self._snapshot.awaits_recall
            return _Shown("Next prompt, recall pending" if pending else "Next prompt", prompt)
        return _Shown("Next prompt", None, f"Nothing would be sent. {sentence(str(prompt))}.")

    def _previous_prompt(self) -> Prompt | None:
        history = self._snapshot.view.history if self._snapshot else ()
        earlier = history[: self._reply.position - 1] if self._reply else history
        return next(filter(None, map(self._message_log.prompt_of, reversed(earlier))), None)

    def _draw(self) -> None:
        shown = self._shown()
        title, meters, text = shown.title, [], plain(shown.placeholder, MUTED)
        width = self.content_size.width
        if prompt := shown.prompt:
            title += f"  {prompt.tokens:,} / {prompt.budget:,}"
            meters.append(token_bar(prompt, width))
            meters += (plain(f"Left out: {item}", "$text-warning") for item in prompt.left_out)
            if prompt.spliced:
                meters.append(plain(SPLICED, MUTED))
            if self._as_diff:
                title += "  diff"
                text = difference(self._previous_prompt(), prompt)
            else:
                text = coloured(prompt, reasons=self._shows_reasons)
        if not self._reply and self._snapshot and (load := self._snapshot.load):
            meters.append(_gauges(load, width))
        self.border_title = title
        self.query_one("#meters", Static).update(Content("\n").join(meters))
        if not text.is_same(self._text):
            self._text = text
            self.query_one("#prompt-text", Static).update(text)


def _gauges(load: VerbatimLoad, width: int) -> Content:
    """Draw how near the verbatim messages are to the thresholds that start a summary."""
    if not load.most_messages:
        return gauge("tokens", load.tokens, load.most_tokens, width)
    half = width // 2
    messages = gauge("messages", load.messages, load.most_messages, half - 2)
    return messages + "  " + gauge("tokens", load.tokens, load.most_tokens, width - half)


def _draft_of(snapshot: Snapshot) -> tuple[str, str | None]:
    """Return the draft, and the form of it that recall last ran for."""
    return snapshot.view.message, snapshot.view.recall_for
