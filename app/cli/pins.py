"""`pins` and its subcommands."""

import click

from ctxchat.app.cli.common import Call, ProgressLine, note, records, shared_options
from ctxchat.memory.errors import CtxchatError
from ctxchat.memory.pins.pin import Pin, find


@click.group()
def pins() -> None:
    """See and correct a chat's pinned constraints."""


@pins.command("list")
@click.argument("chat")
@shared_options
def list_pins(call: Call, chat: str) -> None:
    """List the pins in force."""
    found = _current(call, _id(call, chat))
    if not found and not call.as_json:
        note("No pins yet. Add one with `ctxchat pins set`.")
    rows = [{"key": pin.key, "value": pin.value, "source": pin.source} for pin in found]
    call.result([_as_json(pin) for pin in found], records(rows))


@pins.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("chat")
@click.argument("key")
@click.argument("value")
@shared_options
def set_pin(call: Call, chat: str, key: str, value: str) -> None:
    """Set a pin by hand. Nothing automatic will change it."""
    call.result(_as_json(call.workspace.pins.edits.set(_id(call, chat), key, value)), "")


@pins.command()
@click.argument("chat")
@click.argument("key")
@shared_options
def rm(call: Call, chat: str, key: str) -> None:
    """Delete a pin."""
    chat = _id(call, chat)
    pin = _named(call, chat, key)
    call.workspace.pins.edits.remove(chat, pin)
    call.result({"deleted": _as_json(pin)}, "")


@pins.command()
@click.argument("chat")
@click.argument("key")
@click.option("--off", is_flag=True, help="Unlock it, so that later messages can change it.")
@shared_options
def lock(call: Call, chat: str, key: str, off: bool) -> None:
    """Keep a pin as it is, and in every prompt."""
    chat = _id(call, chat)
    call.workspace.pins.edits.lock(chat, _named(call, chat, key), not off)
    call.result(_as_json(_named(call, chat, key)), "")


@pins.command()
@click.argument("chat")
@shared_options
def undo(call: Call, chat: str) -> None:
    """Take back the latest change that was made by hand."""
    keys = call.workspace.pins.edits.undo(_id(call, chat))
    call.result({"undone": keys}, f"Undid the change to {', '.join(keys)}.")


@pins.command()
@click.argument("chat")
@shared_options
def history(call: Call, chat: str) -> None:
    """Show every change, oldest first."""
    chat = _id(call, chat)
    events = call.workspace.pins.events(chat, call.workspace.history(chat))
    data = [
        (_as_json(e.pin) if e.pin else {"key": e.key, "value": None})
        | {"by_hand": e.by_hand, "at": e.at}
        for e in events
    ]
    rows = [
        {
            "key": e.key,
            "value": e.pin.value if e.pin else "(deleted)",
            "source": e.pin.source if e.pin else "by hand",
        }
        for e in events
    ]
    call.result(data, records(rows))


def _id(call: Call, chat: str) -> str:
    return call.workspace.chats.get(chat).id


def _current(call: Call, chat: str) -> list[Pin]:
    with ProgressLine() as progress:
        return call.workspace.pins.current(chat, call.workspace.history(chat), progress)


def _named(call: Call, chat: str, key: str) -> Pin:
    if pin := find(_current(call, chat), key):
        return pin
    raise CtxchatError(f"there is no pin {key!r}; `ctxchat pins list {chat}` shows them")


def _as_json(pin: Pin) -> dict[str, object]:
    fields = ("key", "value", "kind", "quote", "message", "locked")
    return {name: getattr(pin, name) for name in fields}
