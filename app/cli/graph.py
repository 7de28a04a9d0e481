"""`graph` and `audit`."""

import json

import click
import msgspec

from ctxchat.app.chat.assistant import Summariser, available_model
from ctxchat.app.cli.common import (
    Call,
    ProgressLine,
    chat_argument,
    note,
    records,
    shared_options,
    write,
)
from ctxchat.memory.core.prompt import runs_label
from ctxchat.memory.store.audit import Audit
from ctxchat.memory.upkeep import consolidate_graph


@click.command()
@chat_argument
@click.argument("text", default="")
@click.option(
    "--format", "form", type=click.Choice(["json", "graphml"], case_sensitive=False), default="json"
)
@click.option("--consolidate", "consolidates", is_flag=True, help="Run the second stage first.")
@shared_options
def graph(call: Call, chat: str, text: str, form: str, consolidates: bool) -> None:
    """Write a chat's dependency graph, with what `causal` would keep of it for TEXT."""
    # Importing these here keeps NumPy out of every other command's start-up.
    from ctxchat.app.exchange.graph import as_graphml, as_json
    from ctxchat.memory.blocks.graph import graph_layout

    workspace = call.workspace
    chat = workspace.chats.get(chat).id
    history = workspace.history(chat)
    assistant = call.assistant if available_model(workspace, call.model) else None
    memory = call.memory
    with ProgressLine() as progress:
        view = memory.view(chat, history, workspace.settings(chat), text, progress)
        if consolidates:
            summariser = Summariser(assistant.engine, progress) if assistant else None
            view = consolidate_graph(view, summariser)
        data = as_json(graph_layout(view).pruned, memory.tokenizer.counts_by)
    if form == "graphml":
        xml = as_graphml(data)
        call.result({"graphml": xml}, xml)
    else:
        # With an indent, `json.dumps` is ten times slower.
        compact = json.dumps(data, ensure_ascii=False)
        write((compact if call.as_json else msgspec.json.format(compact)) + "\n")


@click.command()
@chat_argument
@shared_options
def audit(call: Call, chat: str) -> None:
    """List every compression in a chat, oldest first."""
    entries = Audit(call.workspace.db, call.workspace.chats.get(chat).id).entries()
    data = [msgspec.to_builtins(entry) | {"ratio": entry.ratio} for entry in entries]
    rows = [
        {
            "time": entry.time,
            "strategy": entry.strategy,
            "kind": entry.kind,
            "messages": runs_label(entry.messages),
            "tokens": entry.tokens,
            "ratio": f"{entry.ratio:.2f}",
            "facts": f"{entry.quality.retention:.0%}" if entry.quality else "",
            "actions": f"{entry.quality.coverage:.0%}" if entry.quality else "",
            "repaired": entry.repaired,
            "seconds": f"{entry.seconds:.3f}",
            "steps": "; ".join(f"{name}: {outcome}" for name, outcome in entry.steps),
        }
        for entry in entries
    ]
    if not rows and not call.as_json:
        note("Nothing in this chat has been compressed yet.")
    call.result(data, records(rows))
