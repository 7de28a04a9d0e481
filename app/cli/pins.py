"""`pins` and its subcommands."""

import click

from ctxchat.app.chat.external_editor import edit_pins
from ctxchat.app.cli.common import Call, ProgressLine, chat_argument, note, records, shared_options
from ctxchat.app.cli.completion import chat_names
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.pin import Pin, find_pin
from ctxchat.memory.facts.pins import settling
from ctxchat.memory.facts.pins.dictionary import Dictionary

key_argument = click.argument("key")


@click.group()
def pins() -> None:
    """See and correct a chat's pinned constraints."""


@pins.command("list")
@chat_argument
@click.option("--near-misses", is_flag=True, help="List what was almost pinned instead.")
@shared_options
def list_pins(call: Call, chat: str, near_misses: bool) -> None:
    """List the pins in force."""
    _, dictionary = _open(call, chat)
    data, rows = [], []
    for pin in dictionary.near_misses if near_misses else dictionary.pins:
        conflict, doubt = dictionary.conflicts.get(pin.key), dictionary.doubts.get(pin.key)
        others = {"conflict": conflict and _as_json(conflict), "doubt": doubt and _as_json(doubt)}
        data.append(_as_json(pin) | others)
        source = (
            f"{pin.source_label}; but {conflict.conflict_text}" if conflict else pin.source_label
        )
        if doubt:
            source += f"; perhaps replaced by {doubt.source_label}"
        rows.append({"key": pin.key, "value": pin.full_value, "kind": pin.kind, "source": source})
    if not dictionary.has_reader:
        note('Only "remember" makes a pin until you run `ctxchat models pull embedder`.')
    elif not rows and not call.as_json and not near_misses:
        note("No pins yet. Add one with `ctxchat pins set`.")
    call.result(data, records(rows))


@pins.command("set", context_settings={"ignore_unknown_options": True})
@chat_argument
@key_argument
@click.argument("value")
@shared_options
def set_pin(call: Call, chat: str, key: str, value: str) -> None:
    """Set a pin by hand. Nothing automatic will change it."""
    chat, dictionary = _open(call, chat)
    pin = call.workspace.pins.edits.set(chat, key, value, find_pin(dictionary.pins, key))
    call.result(_as_json(pin), "")


@pins.command()
@chat_argument
@key_argument
@shared_options
def rm(call: Call, chat: str, key: str) -> None:
    """Delete a pin."""
    chat, dictionary = _open(call, chat)
    pin = _pin_named(dictionary, key)
    call.workspace.pins.edits.remove(chat, pin)
    call.result({"deleted": _as_json(pin)}, "")


@pins.command()
@chat_argument
@key_argument
@click.option("--off", is_flag=True, help="Unlock it, so that later messages can change it.")
@shared_options
def lock(call: Call, chat: str, key: str, off: bool) -> None:
    """Keep a pin as it is, and in every prompt. This also accepts a near miss."""
    chat, dictionary = _open(call, chat)
    pin = _pin_named(dictionary, key)
    call.workspace.pins.edits.lock(chat, pin, not off)
    call.result(_as_json(pin) | {"locked": not off}, "")


@pins.command()
@chat_argument
@key_argument
@click.argument("side", type=click.Choice(["mine", "message"]))
@shared_options
def settle(call: Call, chat: str, key: str, side: str) -> None:
    """End a conflict or a doubt: keep the pin's value, or take the later message's."""
    chat, dictionary = _open(call, chat)
    pin = _pin_named(dictionary, key)
    winner = settling.settle(call.workspace.pins.edits, chat, dictionary, pin, side == "message")
    call.result(_as_json(winner) if winner else None, "")


@pins.command()
@chat_argument
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@shared_options
def order(call: Call, chat: str, keys: tuple[str, ...]) -> None:
    """Put these pins first, in this order. With no key, go back to the usual order."""
    chat, dictionary = _open(call, chat)
    first = [_pin_named(dictionary, key).key for key in keys]
    call.workspace.pins.edits.record(chat, [], first, dictionary.pins)
    call.result({"first": first}, "")


@pins.command()
@chat_argument
@shared_options
def edit(call: Call, chat: str) -> None:
    """Edit all the pins as one file in $EDITOR."""
    changed = edit_pins(call.workspace, call.workspace.chats.get(chat).id)
    call.result({"changed": changed}, f"Pins changed: {changed}")


@pins.command()
@chat_argument
@click.argument("target", shell_complete=chat_names)
@click.argument("keys", metavar="[KEY]...", nargs=-1)
@shared_options
def copy(call: Call, chat: str, target: str, keys: tuple[str, ...]) -> None:
    """Copy these pins, or all, to the chat TARGET. Its locked pins stay."""
    (chat, dictionary), (target, target_dictionary) = _open(call, chat), _open(call, target)
    if chat == target:
        raise CtxchatError("that is the same chat; name another to copy to")
    chosen = [_pin_named(dictionary, key) for key in keys] or dictionary.pins
    copied = call.workspace.pins.edits.copy(target, chosen, target_dictionary.pins)
    call.result([_as_json(pin) for pin in copied], f"Copied {len(copied)} of {len(chosen)}.")


@pins.command()
@chat_argument
@shared_options
def undo(call: Call, chat: str) -> None:
    """Take back the latest change that was made by hand."""
    changed = call.workspace.pins.edits.undo(call.workspace.chats.get(chat).id)
    call.result({"undone": changed}, f"Undid the change to {changed}.")


@pins.command()
@chat_argument
@shared_options
def history(call: Call, chat: str) -> None:
    """Show every change, oldest first."""
    _, dictionary = _open(call, chat)
    data, rows = [], []
    for number, event in enumerate(dictionary.events, start=1):
        pin = event.pin
        fields = _as_json(pin) if pin else {"key": event.key, "value": None}
        data.append({"version": number, **fields, "by_hand": event.by_hand, "at": event.at})
        value = pin.full_value if pin else "(removed)"
        key = f"{event.key} → {pin.key}" if pin and pin.key != event.key else event.key
        rows.append({"version": number, "key": key, "value": value, "source": event.source})
    call.result(data, records(rows))


@pins.command()
@chat_argument
@click.argument("version", type=int)
@shared_options
def restore(call: Call, chat: str, version: int) -> None:
    """Bring back a version from `pins history`, locked."""
    chat, dictionary = _open(call, chat)
    events = dictionary.events
    if not (1 <= version <= len(events) and (pin := events[version - 1].pin)):
        raise CtxchatError(f"version {version} has no value; `pins history` lists those that do")
    call.workspace.pins.edits.restore(chat, pin, dictionary.successor(events[version - 1]))
    call.result(_as_json(pin) | {"locked": True}, "")


def _open(call: Call, chat: str) -> tuple[str, Dictionary]:
    """Return the chat's id and its pin dictionary."""
    chat = call.workspace.chats.get(chat).id
    with ProgressLine() as progress:
        return chat, call.workspace.dictionary(chat, progress)


def _pin_named(dictionary: Dictionary, key: str) -> Pin:
    if pin := find_pin([*dictionary.pins, *dictionary.near_misses], key):
        return pin
    raise CtxchatError(f"there is no pin {key!r}; `ctxchat pins list` shows them")


def _as_json(pin: Pin) -> dict[str, object]:
    return {
        "key": pin.key,
        "value": pin.value,
        "reads": pin.full_value,
        "kind": pin.kind,
        "confidence": pin.confidence,
        "quote": pin.quote,
        "message": pin.message,
        "locked": pin.locked,
        "from": pin.source_chat and pin.source_chat.chat,
    }
