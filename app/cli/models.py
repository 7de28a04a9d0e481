"""`models` and its subcommands."""

from contextlib import closing

import click
from rich.filesize import decimal

from ctxchat.app.chat.assistant import Assistant, chosen_model
from ctxchat.app.chat.config import save_choice
from ctxchat.app.cli.common import Call, ProgressLine, note, shared_options, table
from ctxchat.app.llm.catalogue import Entry, comes_with, entry_named, fallback_for
from ctxchat.app.llm.discover import lasting_name, offers, recall_offers, vocabulary_offers
from ctxchat.app.llm.download import Download
from ctxchat.app.llm.errors import ModelError


@click.group(invoke_without_command=True)
@shared_options
def models(call: Call) -> None:
    """List, download and choose models."""
    if not click.get_current_context().invoked_subcommand:
        _list(call)


@models.command("list")
@shared_options
def list_models(call: Call) -> None:
    """List the models on this machine, and those that can be downloaded."""
    _list(call)


def _list(call: Call) -> None:
    chosen = chosen_model(call.workspace, call.model)
    offered = offers() + recall_offers() + vocabulary_offers()
    data = [
        {
            "name": offer.name,
            "bytes": offer.size,
            "path": offer.path and str(offer.path),
            "about": offer.source,
            "chosen": offer.name == chosen,
        }
        for offer in offered
    ]
    rows = [
        ("*" if offer.name == chosen else "", offer.name, decimal(offer.size), offer.status)
        for offer in offered
    ]
    call.result(data, table(rows))


@models.command()
@click.argument("name")
@shared_options
def pull(call: Call, name: str) -> None:
    """Download a model from the catalogue, and print its path.

    The first chat model brings the embedder and the reranker along.
    """
    entry = entry_named(name)
    if not entry.path.exists():
        try:
            _download(entry)
        except ModelError as error:
            fallback = fallback_for(entry)
            remedy = f", or run `ctxchat models pull {fallback.name}`" if fallback else ""
            raise ModelError(f"{error}; try again{remedy}") from error
    try:
        for extra in comes_with(entry):
            _download(extra)
    except ModelError as error:
        note(f"ctxchat: {error}; pins and recall need `ctxchat models pull embedder`")
    call.result({"name": entry.name, "path": str(entry.path)}, str(entry.path))


def _download(entry: Entry) -> None:
    with ProgressLine() as progress:
        for step in Download(entry):
            what = f"{step.what} {entry.name} ({decimal(entry.download_bytes)})"
            progress.report(what, step.done, step.total or 1)


@models.command()
@click.argument("name", metavar="NAME_OR_GGUF")
@shared_options
def use(call: Call, name: str) -> None:
    """Make a model the default."""
    with closing(Assistant.load(call.workspace, name)) as assistant:
        save_choice("model", lasting_name(name))
    call.result({"model": lasting_name(name)}, f"Now using {assistant.name}.")
