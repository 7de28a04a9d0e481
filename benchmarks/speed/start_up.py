"""Times start-up in a pseudo-terminal, beside a Textual app that is only an editor."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.made_up import make_chat
from benchmarks.speed.terminal import Terminal
from benchmarks.table import Table
from ctxchat.app.chat.workspace import Workspace

BARE_EDITOR = """
from textual.app import App
from textual.widgets import TextArea
class Bare(App):
    def compose(self):
        yield TextArea(placeholder="Message")
Bare().run()
"""


def measure(run: Run) -> Iterator[Table]:
    """The time from launch until the first key press is echoed."""
    times = defaultdict(list)
    with scratch_home(), closing(Workspace()) as workspace:
        empty, long = make_chat(workspace, 0), make_chat(workspace, 2000)
        commands = {
            "A Textual app that is only an editor": ("python", "-c", BARE_EDITOR),
            "An empty chat": ("ctxchat", "--chat", empty, "--model", run.model),
            "A chat of 2,000 messages": ("ctxchat", "--chat", long, "--model", run.model),
        }
        for _ in range(run.count(11, quick=3)):
            for chat in (empty, long):
                workspace.chats.save_draft(chat, "")
            for name, (program, *arguments) in commands.items():
                began = time.perf_counter()
                with closing(Terminal(*arguments, program=program)) as terminal:
                    terminal.wait_for("essage")  # This is in the editor's placeholder.
                    terminal.type("§")
                    terminal.wait_for("§")
                    times[name].append(time.perf_counter() - began)
    rows = [[name, f"{statistics.median(seconds):.2f} s"] for name, seconds in times.items()]
    yield Table(["", "From launch to the first key press echoed"], rows)
