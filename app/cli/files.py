"""`import`, `export` and `attach`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from ctxchat.app.chat.attaching import attach_file
from ctxchat.app.cli.chats import describe
from ctxchat.app.cli.common import (
    Call,
    ProgressLine,
    chat_argument,
    note,
    records,
    shared_options,
    write,
)
from ctxchat.app.exchange.archive import as_archive
from ctxchat.app.exchange.export import as_markdown, as_openai
from ctxchat.app.exchange.importer import import_files
from ctxchat.memory.blocks.schema_text import table_line
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.prompt import label, runs_at
from ctxchat.memory.store.chats import Chat

MOST_NAMED = 20


@click.command("import")
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(readable=False, path_type=Path),
)
@shared_options
def import_chats(call: Call, files: tuple[Path, ...]) -> None:
    """Import ChatGPT, Claude, Open WebUI, OpenAI, ShareGPT, SillyTavern or ctxchat exports.

    FILE is JSON, JSON Lines, a ZIP or a folder. What is here already is not added again.
    """
    with ProgressLine() as progress:
        report = import_files(call.workspace.db, files, progress)
    imported = [describe(chat) | {"added": report.added[chat.id]} for chat in report.imported]
    failed = [skipped for skipped in report.skipped if not skipped.chat]
    for skipped in failed[:MOST_NAMED]:
        note(f"ctxchat: skipped {skipped.where}: {skipped.reason}")
    if len(failed) > MOST_NAMED:
        for cause, count in Counter(one.reason for one in failed[MOST_NAMED:]).most_common(
            MOST_NAMED
        ):
            note(f"ctxchat: skipped {count:,} more: {cause}")
    known = len(report.skipped) - len(failed)
    if imported or known or len(failed) > 1:
        note(
            f"Chats imported: {len(imported):,}. Here already: {known:,}. Skipped: {len(failed):,}."
        )
    if report.left_out:
        note(
            "Left out of them: "
            + ", ".join(f"{what} ({n:,})" for what, n in report.left_out.items())
        )
    data = {
        "imported": imported,
        "skipped": [*map(asdict, report.skipped)],
        "left_out": report.left_out,
    }
    call.result(data, records(imported))
    if not imported and not known:
        raise click.exceptions.Exit(1)


@click.command()
@chat_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "md", "openai", "scenario"], case_sensitive=False),
    default="json",
    help="json has every branch and edit; the others have the active branch.",
)
@shared_options
def export(call: Call, chat: str, form: str) -> None:
    """Write a chat to standard output."""
    db, found = call.workspace.db, call.workspace.chats.get(chat)
    if form == "md":
        text = as_markdown(db, found, _own_pins(call, found))
        call.result({"markdown": text}, text)
    elif form == "scenario":
        from ctxchat.app.compare.recording import chat_recording  # Kept out of start-up.
        from ctxchat.app.compare.saving import as_scenario

        with ProgressLine() as progress:
            text = as_scenario(chat_recording(call.workspace, found), progress)
        call.result({"scenario": text}, text)
    else:
        data = (
            as_archive(db, found, _own_pins(call, found))
            if form == "json"
            else as_openai(db, found)
        )
        write(json.dumps(data, ensure_ascii=False, indent=2 if form == "json" else None) + "\n")


@click.command()
@chat_argument
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.option("--detach", is_flag=True, help="Let go of the attached SQLite file.")
@shared_options
def attach(call: Call, chat: str, file: Path | None, detach: bool) -> None:
    """Attach a text file for the model to read, or a SQLite file to query, read-only.

    Without FILE, show the attached SQLite file.
    """
    chat, attachments = call.workspace.chats.get(chat).id, call.workspace.attachments
    if file and detach:
        raise click.UsageError("give FILE or --detach, not both")
    if detach:
        attachments.detach(chat)
    with ProgressLine() as progress:
        found = (
            attach_file(call.workspace, chat, file, progress) if file else attachments.read(chat)
        )
    if not found:
        call.result({"file": None, "tables": []}, "No SQLite file is attached.")
    elif isinstance(found, list):
        data = {"file": str(file), "messages": (places := [part.position for part in found])}
        call.result(data, f"{file} is in the chat, as {label(runs_at(places))}.")
    else:
        tables = [{"name": one.name, "columns": list(one.columns)} for one in found.tables]
        lines = [f"{found.path} is attached, read-only:", *map(table_line, found.tables)]
        call.result({"file": str(found.path), "tables": tables}, "\n  ".join(lines))


def _own_pins(call: Call, chat: Chat) -> Sequence[Pin]:
    """Those of the project's other chats are not this one's to give away."""
    history = call.workspace.history(chat.id)
    with ProgressLine() as progress:
        return call.workspace.pins.dictionary(chat.id, history, progress, shared=False).pins
