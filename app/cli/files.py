"""`import` and `export`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from ctxchat.app.cli.chats import describe
from ctxchat.app.cli.common import Call, ProgressLine, note, records, shared_options, write
from ctxchat.app.exchange.archive import as_archive
from ctxchat.app.exchange.export import as_markdown, as_openai
from ctxchat.app.exchange.importer import import_files


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@shared_options
def import_chats(call: Call, files: tuple[Path, ...]) -> None:
    """Import OpenAI-style JSON or JSON Lines. Fails only if nothing could be imported."""
    with ProgressLine() as progress:
        report = import_files(call.workspace.db, files, progress)
    imported = [describe(chat) for chat in report.imported]
    for skipped in report.skipped:
        note(f"ctxchat: skipped {skipped.where}: {skipped.reason}")
    data = {"imported": imported, "skipped": [asdict(skipped) for skipped in report.skipped]}
    call.result(data, records(imported))
    if not imported:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("chat")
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
        text = as_markdown(db, found)
        call.result({"markdown": text}, text)
    elif form == "scenario":
        from ctxchat.app.compare.recording import chat_recording  # Kept out of start-up.
        from ctxchat.app.compare.saving import as_scenario

        with ProgressLine() as progress:
            text = as_scenario(chat_recording(call.workspace, found), progress)
        call.result({"scenario": text}, text)
    else:
        data = (as_archive if form == "json" else as_openai)(db, found)
        write(json.dumps(data, ensure_ascii=False, indent=2 if form == "json" else None) + "\n")
