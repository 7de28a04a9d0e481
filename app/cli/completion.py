"""What the shell offers on Tab, and the command that sets it up."""

import json
import os
import re
from collections import Counter
from contextlib import closing, suppress

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    add_completion_class,
    get_completion_class,
    split_arg_string,
)

from ctxchat.app.chat.config import database_path
from ctxchat.app.llm.catalogue import CHAT_MODELS
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.settings import NAMES
from ctxchat.memory.language.text import printable
from ctxchat.memory.store.chats import Chats
from ctxchat.memory.store.database import Database
from ctxchat.memory.strategies import STRATEGIES

MAX_OFFERED = 50


@add_completion_class
class Bash(BashComplete):
    """Unlike other shells, bash breaks a word at `=`, and quotes nothing that it is given."""

    source_template = (
        BashComplete.source_template.replace("read type", "read -r type")
        .replace("($value)", '("$value")')
        .replace("return 0", "[[ ${COMPREPLY[0]} == *= ]] && compopt -o nospace\n    return 0")
    )

    def get_completion_args(self) -> tuple[list[str], str]:
        words = os.environ["COMP_WORDS"].split("\n")[1 : int(os.environ["COMP_CWORD"]) + 1]
        *before, typed = "\n".join(words).replace("\n=\n", "=").replace("\n=", "=").split("\n")
        # Bash replaces only what follows the last `=`, so a completion must leave out the rest.
        self._prefix_length = typed.rfind("=") + 1
        return split_arg_string(" ".join(before)), "".join(split_arg_string(typed))

    def format_completion(self, item: "CompletionItem[str]") -> str:
        return f"{item.type}," + re.sub(r"[^\w./=-]", r"\\\g<0>", item.value[self._prefix_length :])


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
    """Offer each matching chat by its title, or by its id if the title would not identify it."""
    chats, prefix = [], typed.casefold()
    with suppress(CtxchatError):
        if database_path().exists():
            with closing(Database(database_path())) as db:
                chats = Chats(db).all()
    offered, titles = [], Counter(chat.title for chat in chats)
    for chat in chats:
        title_matches = chat.title.casefold().startswith(prefix)
        if title_matches or chat.id.startswith(prefix):
            is_usable = (
                titles[chat.title] == 1 and chat.title[:1].isalnum() and chat.title.isprintable()
            )
            name = chat.title if title_matches and is_usable else chat.id
            offered.append(CompletionItem(name, help=printable(chat.name)))
    return offered[:MAX_OFFERED]


def setting_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    if "=" in typed:
        offered = [f"strategy={name}" for name in STRATEGIES]
    else:
        offered = [f"{name}=" for name in NAMES]
    return [option for option in offered if option.startswith(typed)]


def model_names(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    names = [CompletionItem(entry.name) for entry in CHAT_MODELS if entry.name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]
