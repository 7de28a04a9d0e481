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
from ctxchat.memory.core.prompt import runs_at, runs_label
from ctxchat.memory.store.chats import Chat

MAX_SKIPS_LISTED = 20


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
    for skipped in failed[:MAX_SKIPS_LISTED]:
        note(f"ctxchat: skipped {skipped.where}: {skipped.reason}")
    other_reasons = Counter(skipped.reason for skipped in failed[MAX_SKIPS_LISTED:])
    for reason, count in other_reasons.most_common(MAX_SKIPS_LISTED):
        note(f"ctxchat: skipped {count:,} more: {reason}")
    duplicates = len(report.skipped) - len(failed)
    if imported or duplicates or len(failed) > 1:
        note(
            f"Chats imported: {len(imported):,}. Here already: {duplicates:,}. "
            f"Skipped: {len(failed):,}."
        )
    if report.left_out:
        counts = (f"{what} ({count:,})" for what, count in report.left_out.items())
        note(f"Left out of them: {', '.join(counts)}")
    data = {
        "imported": imported,
        "skipped": [*map(asdict, report.skipped)],
        "left_out": report.left_out,
    }
    call.result(data, records(imported))
    if not imported and not duplicates:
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
    db, exported = call.workspace.db, call.workspace.chats.get(chat)
    if form == "md":
        text = as_markdown(db, exported, _own_pins(call, exported))
        call.result({"markdown": text}, text)
    elif form == "scenario":
        # Importing these here keeps `app.compare` out of start-up.
        from ctxchat.app.compare.recording import chat_recording
        from ctxchat.app.compare.saving import as_scenario

        with ProgressLine() as progress:
            text = as_scenario(chat_recording(call.workspace, exported), progress)
        call.result({"scenario": text}, text)
    elif form == "json":
        archive = as_archive(db, exported, _own_pins(call, exported))
        write(json.dumps(archive, ensure_ascii=False, indent=2) + "\n")
    else:
        write(json.dumps(as_openai(db, exported), ensure_ascii=False) + "\n")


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
        attached = (
            attach_file(call.workspace, chat, file, progress) if file else attachments.read(chat)
        )
    if not attached:
        call.result({"file": None, "tables": []}, "No SQLite file is attached.")
    elif isinstance(attached, list):
        positions = [part.position for part in attached]
        data = {"file": str(file), "messages": positions}
        call.result(data, f"{file} is in the chat, as {runs_label(runs_at(positions))}.")
    else:
        tables = [{"name": table.name, "columns": list(table.columns)} for table in attached.tables]
        lines = [f"{attached.path} is attached, read-only:", *map(table_line, attached.tables)]
        call.result({"file": str(attached.path), "tables": tables}, "\n  ".join(lines))


def _own_pins(call: Call, chat: Chat) -> Sequence[Pin]:
    """Return the chat's own pins. An export must not give away those of its project's chats."""
    history = call.workspace.history(chat.id)
    with ProgressLine() as progress:
        return call.workspace.pins.dictionary(chat.id, history, progress, shared=False).pins
