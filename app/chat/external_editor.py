"""Opens a text, or all of a chat's pins, in the user's editor."""

import click

from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.facts.pins.sheet import as_sheet, read_sheet


def edit_text(text: str, extension: str) -> str:
    try:
        edited = click.edit(text, extension=extension, require_save=False)
    except (click.ClickException, UnicodeDecodeError) as error:
        raise CtxchatError(f"nothing was changed: {error}; check $EDITOR") from None
    return text if edited is None else edited


def edit_pins(workspace: Workspace, chat: str) -> int:
    """Let the user edit the pins as one file, and return how many changed.

    A file with a mistake reopens, with the mistake named.
    """
    pins = workspace.dictionary(chat).by_priority
    text, problem = as_sheet(pins), None
    while (edited := edit_text(text, ".txt")) != text:
        try:
            changes, order = read_sheet(edited, pins)
        except CtxchatError as error:
            # The error goes at the end of the file, so that its line number stays true.
            problem, text = error, f"{edited.rstrip()}\n## Not saved: {error}\n"
        else:
            workspace.pins.edits.record(chat, changes, order, pins)
            return len(changes)
    if problem:
        raise CtxchatError(f"no pin was changed: {problem}")
    return 0
