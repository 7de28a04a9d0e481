"""The line under the panes: what is in use on the left, what is going on on the right."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Static

from ctxchat.app.chat.turn import Finished
from ctxchat.app.tui.text import one_line
from ctxchat.app.tui.workers import Workers


class StatusBar(HorizontalGroup):
    def __init__(self, work: Workers) -> None:
        super().__init__()
        self._work = work
        self.strategy = ""
        self.last_reply: Finished | None = None
        self.progress = ""
        """What a worker last reported that it was doing."""

    def compose(self) -> ComposeResult:
        yield Static(id="setup")
        yield Static(id="activity")

    def draw(self) -> None:
        turn = self._work.turn
        if not self._work.busy or (turn and turn.sent):
            self.progress = ""
        activity = self.progress or ("Replying" if turn else "")
        self._set_text("#setup", self._setup())
        self._set_text("#activity", f"{activity} · esc stops" if activity else "")

    def _setup(self) -> str:
        parts = [self.strategy] if self.strategy else []
        if self._work.assistant:
            parts.append(self._work.assistant.name)
        else:
            parts.append("loading…" if self._work.has_model else "no model")
        if reply := self.last_reply:
            parts.append(f"{reply.reused_tokens / reply.prompt.tokens:.0%} cached")
            parts.append(f"first token {reply.first_token_s:.1f} s")
            if reply.tokens_per_s:
                parts.append(f"{reply.tokens_per_s:.1f} tokens/s")
        return " · ".join(parts)

    def _set_text(self, selector: str, text: str) -> None:
        label, content = self.query_one(selector, Static), one_line(text)
        if content != label.content:  # An update redraws the screen even if nothing changed.
            label.update(content)
