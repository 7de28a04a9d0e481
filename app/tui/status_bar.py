"""The line under the panes: what is in use on the left, what is going on on the right."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Static

from ctxchat.app.chat.turn import Finished
from ctxchat.app.tui.text import one_line


class StatusBar(HorizontalGroup):
    def __init__(self) -> None:
        super().__init__()
        self._lines = {"setup": "", "activity": ""}

    def compose(self) -> ComposeResult:
        yield Static(id="setup")
        yield Static(id="activity")

    def show(self, strategy: str, model: str, last: Finished | None, activity: str) -> None:
        parts = [strategy, model]
        if last:
            parts.append(f"{last.reused_tokens / last.prompt.tokens:.0%} cached")
            parts.append(f"first token {last.first_token_s:.1f} s")
            if last.tokens_per_s:
                parts.append(f"{last.tokens_per_s:.1f} tokens/s")
        for name, line in (("setup", " · ".join(filter(None, parts))), ("activity", activity)):
            if line != self._lines[name]:
                self._lines[name] = line
                self.query_one(f"#{name}", Static).update(one_line(line))
