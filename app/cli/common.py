"""What every command shares: options, output and progress."""

import functools
import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any, Self

import click
from rich.cells import cell_len

from ctxchat.app.chat.assistant import Assistant, available_model, default_model
from ctxchat.app.chat.attaching import read_text
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.cli.completion import chat_names, model_names, setting_names
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.estimate import EstimatingTokenizer
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.language.text import printable
from ctxchat.memory.view import Memory

QUIET_SECONDS = 0.5
"""Work that takes less time than this shows no progress."""
PIPED_REPORT_SECONDS = 2
BAR_WIDTH = 24

chat_argument = click.argument("chat", shell_complete=chat_names)


class Call(ExitStack):
    """One run of the program. It opens only what the command asks for."""

    def __init__(self) -> None:
        super().__init__()
        self.as_json = False
        self.model: str | None = None
        self.overrides: dict[str, str] = {}

    @cached_property
    def workspace(self) -> Workspace:
        return self.enter_context(closing(Workspace(self.overrides)))

    @cached_property
    def assistant(self) -> Assistant:
        name = default_model(self.workspace, self.model)
        return self.enter_context(closing(Assistant.load(self.workspace, name)))

    @cached_property
    def memory(self) -> Memory:
        """The memory for commands that only count tokens, which works without a model too."""
        if available_model(self.workspace, self.model):
            return self.assistant.memory
        note("There is no model, so tokens are estimated from characters.")
        workspace = self.workspace
        return Memory(
            workspace.db, EstimatingTokenizer(), workspace.embedders, workspace.extractors
        )

    def result(self, data: object, text: str) -> None:
        """Print `data` if --json was given, and otherwise `text`."""
        if self.as_json:
            write(json.dumps(data) + "\n")
        elif text:
            write(text + "\n")


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that go before or after any command, and pass it the `Call`."""

    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @click.option(
        "--model",
        metavar="NAME_OR_GGUF",
        shell_complete=model_names,
        help="The model; also CTXCHAT_MODEL.",
    )
    @click.option(
        "--set",
        "sets",
        multiple=True,
        metavar="KEY=VALUE",
        shell_complete=setting_names,
        help="A setting for this call alone.",
    )
    @functools.wraps(command)
    def run(as_json: bool, model: str | None, sets: Sequence[str], **arguments: Any) -> None:
        root = click.get_current_context().find_root()
        if root.obj is None:
            root.obj = root.with_resource(Call())
        call: Call = root.obj
        call.as_json |= as_json
        call.model = model or call.model
        call.overrides |= assignments(sets)
        command(call, **arguments)

    return run


def assignments(pairs: Iterable[str]) -> dict[str, str]:
    """Parse KEY=VALUE arguments."""
    values = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise CtxchatError(f"{pair!r} has no value; write KEY=VALUE")
        values[key.strip().lower().replace("-", "_")] = value
    return values


def given_text(text: str | None) -> str:
    """Return the argument, or standard input if the argument is missing or "-"."""
    if text is not None and text != "-":
        return text
    if sys.stdin.isatty():
        note("Type the text, then press Ctrl+D.")
    return read_text(sys.stdin.buffer).rstrip("\n")


def write(text: str) -> None:
    """Write to standard output: exactly to a pipe, with control characters shown to a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def note(line: str) -> None:
    """Print one line to standard error."""
    click.echo(printable(" ".join(line.split())), err=True)


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [[printable(" ".join(str(cell).split())) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    )


def records(rows: Sequence[Mapping[str, object]]) -> str:
    """Format the rows as a table that is headed by their keys."""
    if not rows:
        return ""
    return table([[key.upper() for key in rows[0]], *(list(row.values()) for row in rows)])


class ProgressLine(Progress):
    """Shows progress on stderr: one redrawn line in a terminal, or else a line now and then."""

    def __init__(self) -> None:
        super().__init__(self._show)
        self._is_terminal = sys.stderr.isatty()
        self._next_report_at = time.monotonic() + QUIET_SECONDS
        self._drawn = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.erase()

    def erase(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._drawn = False

    def _show(self, what: str, done: int, total: int) -> None:
        if time.monotonic() < self._next_report_at:
            return
        self._next_report_at = time.monotonic() + (
            0.1 if self._is_terminal else PIPED_REPORT_SECONDS
        )
        self.erase()
        filled = BAR_WIDTH * done // max(total, 1)
        bar = f" {'━' * filled:─<{BAR_WIDTH}} {done / total:4.0%}" if total > 1 else "…"
        click.echo(printable(what) + bar, err=True, nl=not self._is_terminal)
        self._drawn = self._is_terminal
