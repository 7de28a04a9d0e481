"""What the shell offers on Tab, and the command that sets it up."""

import json
import re
from contextlib import closing, suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from ctxchat.app.chat.config import database_path
from ctxchat.app.llm.catalogue import CHAT_MODELS
from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.settings import NAMES
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.strategies import STRATEGIES
from ctxchat.memory.text import printable

MOST_OFFERED = 50


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def completion(shell: str, as_json: bool) -> None:
    """Print the script that completes commands, chats and settings in SHELL."""
    root, completer = click.get_current_context().find_root(), get_completion_class(shell)
    assert completer
    script = completer(root.command, {}, "ctxchat", "_CTXCHAT_COMPLETE").source()
    click.echo(json.dumps({"script": script}) if as_json else script)


def chat_names(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    """A shell would split or run some titles, so those are offered as their ids."""
    chats, start = [], typed.lstrip("'\"").casefold()
    with suppress(CtxchatError):
        if database_path().exists():
            with closing(Database(database_path())) as db:
                chats = Chats(db).all()
    offered = []
    for chat in chats:
        is_titled = chat.title.casefold().startswith(start)
        if is_titled or chat.id.startswith(start):
            is_plain = is_titled and re.fullmatch(r"\w[\w.-]*", chat.title)
            name = chat.title if is_plain else chat.id
            offered.append(CompletionItem(name, help=printable(chat.name)))
    return offered[:MOST_OFFERED]


def setting_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    offered = [*(f"{name}=" for name in NAMES), *(f"strategy={name}" for name in STRATEGIES)]
    return [one for one in offered if one.startswith(typed) and ("=" in typed) != one.endswith("=")]


def model_names(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    names = [CompletionItem(entry.name) for entry in CHAT_MODELS if entry.name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]
