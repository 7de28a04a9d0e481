"""`list`, `new`, `rename`, `rm` and `settings`."""

from contextlib import suppress

import click
from msgspec.structs import asdict

from ctxchat.app.cli.common import (
    Call,
    assignments,
    chat_argument,
    note,
    records,
    shared_options,
    table,
)
from ctxchat.app.cli.completion import setting_names
from ctxchat.app.llm.errors import ModelError
from ctxchat.memory.core.settings import NAMES
from ctxchat.memory.core.settings import describe as describe_setting
from ctxchat.memory.language.text import shorten
from ctxchat.memory.store.chats import Chat


def describe(chat: Chat) -> dict[str, object]:
    return {"chat": chat.id, "title": chat.name, "messages": chat.length}


@click.command("list")
@shared_options
def list_chats(call: Call) -> None:
    """List the chats, the most recently used first."""
    chats = call.workspace.chats.all()
    if not chats:
        note("No chats yet. Start one with `ctxchat` or `ctxchat ask`.")
    call.result(
        [
            describe(chat) | {"updated_at": chat.updated_at, "project": chat.project or None}
            for chat in chats
        ],
        records([describe(chat) | {"updated": chat.last_used} for chat in chats]),
    )


@click.command()
@click.argument("title", default="")
@shared_options
def new(call: Call, title: str) -> None:
    """Start an empty chat, to give it pins or settings first. Prints its id."""
    chat = call.workspace.chats.create(title)
    call.result(describe(chat), chat.id)


@click.command()
@chat_argument
@click.argument("title")
@shared_options
def rename(call: Call, chat: str, title: str) -> None:
    """Give a chat another title."""
    chats = call.workspace.chats
    chat = chats.get(chat).id
    chats.rename(chat, title)
    call.result(describe(chats.get(chat)), "")


@click.command()
@chat_argument
@shared_options
def rm(call: Call, chat: str) -> None:
    """Delete a chat for good, with its pins and summaries."""
    deleted = call.workspace.chats.get(chat)
    call.workspace.delete(deleted.id)
    call.result(
        {"deleted": describe(deleted)}, f"Deleted {deleted.name} ({deleted.length} messages)."
    )


@click.command()
@chat_argument
@click.argument("pairs", metavar="[KEY=VALUE]...", nargs=-1, shell_complete=setting_names)
@click.option(
    "--reset",
    multiple=True,
    type=click.Choice(NAMES),
    metavar="KEY",
    help="Go back to your default.",
)
@shared_options
def settings(call: Call, chat: str, pairs: tuple[str, ...], reset: tuple[str, ...]) -> None:
    """Show a chat's settings, or change them."""
    workspace = call.workspace
    chat = workspace.chats.get(chat).id
    check = None
    with suppress(ModelError):  # The model decides some defaults, but there may be none yet.
        check = call.assistant.check
    if pairs or reset:
        workspace.change_settings(chat, assignments(pairs), reset, check)
    values = asdict(workspace.settings(chat))
    rows = [
        (name, "unset" if value is None else shorten(str(value), 32), describe_setting(name))
        for name, value in values.items()
    ]
    call.result(values, table(rows))
