"""`compare` and `demo`."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ctxchat.app.chat.attaching import read_text
from ctxchat.app.chat.config import MAX_PRICE
from ctxchat.app.cli.common import Call, note, shared_options, table
from ctxchat.app.cli.completion import chat_names
from ctxchat.memory.core.errors import CtxchatError

if TYPE_CHECKING:  # All of `app.compare` stays out of start-up.
    from ctxchat.app.compare.recording import Recording


def _price(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (price := float(text.removeprefix("$"))) <= MAX_PRICE:
            return price
    raise ValueError(f"it takes a number from 0 to {MAX_PRICE}, such as 2.50")


def replay_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--price",
            type=_price,
            metavar="DOLLARS",
            help="What a hosted API charges for a million prompt tokens.",
        ),
        click.option(
            "--probe",
            "probes",
            nargs=2,
            multiple=True,
            metavar="QUESTION FACT",
            help="Also check this, at the end of the chat.",
        ),
        click.option("--answers", is_flag=True, help="Have the chat model answer the probes."),
        click.option(
            "--html",
            type=click.Path(dir_okay=False, writable=True, path_type=Path),
            metavar="FILE",
            help="Also write one page that can be mailed.",
        ),
        click.option(
            "--strategies", metavar="A,B", help="Such as auto,window,pinned:keep_recent=2."
        ),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("source", metavar="CHAT_OR_FILE", shell_complete=chat_names)
@replay_options
@shared_options
def compare(call: Call, source: str, **options: Any) -> None:
    """Replay a chat, a JSON file or a scenario through every strategy.

    The chat is not changed, and the chat model runs only if you ask for it.
    """
    from ctxchat.app.cli.comparison import print_comparison
    from ctxchat.app.compare.recording import chat_recording

    workspace = call.workspace
    # Unlike `Path.is_file`, `os.path.isfile` never raises, whatever the user typed.
    if os.path.isfile(source) and not workspace.chats.exists(source):  # noqa: PTH113
        recording = _from_file(call, Path(source), options["html"])
    else:
        try:
            chat = workspace.chats.get(source)
        except CtxchatError as error:
            raise CtxchatError(str(error).replace("no chat", "no chat or file", 1)) from None
        recording = chat_recording(workspace, chat)
    _add_probes(recording, options.pop("probes"))
    print_comparison(call, recording, **options)


@click.command()
@click.argument("name", metavar="[NAME_OR_FILE]", required=False)
@replay_options
@shared_options
def demo(call: Call, name: str | None, **options: Any) -> None:
    """Play a scenario, with captions. Space goes on.

    With --html or --json, or into a pipe, it gives the result without playing.
    """
    from ctxchat.app.cli.comparison import print_comparison
    from ctxchat.app.compare.sources import bundled

    scenarios = bundled()
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
    plays = is_terminal and not (call.as_json or options["html"])
    if name is None and not plays and not options["html"]:
        rows = [
            {"name": scenario.name, "title": scenario.title, "about": scenario.about}
            for scenario in scenarios
        ]
        call.result(rows, table((scenario.name, scenario.title) for scenario in scenarios))
        note("Play one with `ctxchat demo NAME`.")
        return
    recording = None
    if name is not None or not plays:
        paths = {scenario.name: scenario.path for scenario in scenarios}
        path = paths.get(name.lower(), Path(name)) if name is not None else scenarios[0].path
        if not os.path.isfile(path):  # noqa: PTH113
            raise CtxchatError(f"there is no scenario or file {name!r}; try {', '.join(paths)}")
        recording = _from_file(call, path, options["html"])
        _add_probes(recording, options["probes"])
    elif options["probes"]:
        raise click.UsageError("--probe needs a scenario's name")
    del options["probes"]
    if recording and not plays:
        print_comparison(call, recording, **options)
    else:
        _play(call, recording, options["strategies"], options["answers"], options["price"])


def _play(
    call: Call,
    recording: "Recording | None",
    strategies: str | None,
    answers: bool,
    price: float | None,
) -> None:
    from ctxchat.app.compare.contenders import as_columns, read_contenders
    from ctxchat.app.tui.compare.demo_app import DemoApp

    chosen = as_columns(read_contenders(strategies)) if strategies is not None else None
    app = DemoApp(call.assistant, call, recording, chosen, answers, price)
    app.run()
    sys.exit(app.return_code)


def _from_file(call: Call, path: Path, html: Path | None) -> "Recording":
    from ctxchat.app.compare.sources import file_recording

    if html and html.exists() and html.samefile(path):
        raise CtxchatError(f"the page would overwrite {path}; give --html another name")
    with path.open("rb") as file:
        return call.enter_context(file_recording(call.workspace, path, read_text(file)))


def _add_probes(recording: "Recording", probes: Sequence[tuple[str, str]]) -> None:
    for question, fact in probes:
        probe = recording.checked_probe(question, fact, len(recording.history))
        recording.extra_probes.append(probe)
