"""`record`, `feedback` and `project`."""

from collections import defaultdict
from datetime import datetime

import click

from ctxchat.app.chat.records import add_record, effects_of
from ctxchat.app.cli.chats import describe
from ctxchat.app.cli.common import (
    Call,
    ProgressLine,
    chat_argument,
    given_text,
    note,
    records,
    shared_options,
)
from ctxchat.app.cli.completion import chat_names
from ctxchat.app.cli.tiers import corrections_for
from ctxchat.app.exchange.cards import fragment_json
from ctxchat.memory.cards.corrections import rate_reply
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.core.messages import RECORDS, RecordRole


@click.command()
@chat_argument
@click.argument("text", required=False)
@click.option("--kind", type=click.Choice(RECORDS, case_sensitive=False), required=True)
@click.option("--at", metavar="TIME", help="When it happened, as in 2026-03-31T14:00; now.")
@shared_options
def record(call: Call, chat: str, text: str | None, kind: RecordRole, at: str | None) -> None:
    """Add a tool's result, a write-back or a change of state, from TEXT or standard input."""
    workspace = call.workspace
    chat = workspace.chats.get(chat).id
    try:
        time = datetime.fromisoformat(at.strip()) if at else None
    except ValueError:
        raise CtxchatError(f"--at takes a time such as 2026-03-31T14:00, not {at!r}") from None
    with ProgressLine() as progress:
        message = add_record(workspace, chat, kind, given_text(text), time, progress)
        scored_cards = workspace.cards(chat, progress)
    effects = list(effects_of(message, scored_cards))
    data = {"chat": chat, "message": message.position, "kind": kind, "at": message.created_at}
    fragment = fragment_json(scored_cards.ledger.cards[message.id].parts[0], scored_cards)
    lines = [f"Recorded #{message.position}."]
    lines += [f"  {effect}: {detail}" for effect, detail in effects]
    call.result(data | fragment | {"effects": effects}, "\n".join(lines))


@click.command()
@chat_argument
@click.argument("rating", type=click.Choice(["good", "bad"], case_sensitive=False))
@click.option("--message", type=click.IntRange(1), metavar="N", help="This reply; the latest.")
@click.option("--card", metavar="CARD", help="A card from `tiers list`, in place of a reply.")
@shared_options
def feedback(call: Call, chat: str, rating: str, message: int | None, card: str | None) -> None:
    """Mark a reply or a card as good or bad, which moves cards between tiers."""
    if card is not None and message:
        raise click.UsageError("give --message or --card, not both")
    chat, is_good = call.workspace.chats.get(chat).id, rating == "good"
    if card is not None:
        corrections = corrections_for(call, chat)
        corrections.rate(corrections.card(card), is_good=is_good)
        call.result({"card": card, "rating": rating}, f"Marked card {card} as {rating}.")
        return
    history = call.workspace.history(chat)
    if message:
        reply = history[message - 1] if message <= len(history) else None
    else:
        reply = next((m for m in reversed(history) if m.role == "assistant"), None)
    if not reply:
        number = f" #{message}" if message else ""
        raise CtxchatError(f"there is no reply{number} in this chat to mark")
    result = rate_reply(call.workspace.db, chat, reply, is_good=is_good)
    call.result({"message": reply.position, "rating": rating}, result)


@click.group()
def project() -> None:
    """Let chats share their pins, and their task and archive memory."""


@project.command("list")
@shared_options
def list_projects(call: Call) -> None:
    """List the projects with their chats."""
    by_project = defaultdict(list)
    for chat in call.workspace.chats.all():
        if chat.project:
            by_project[chat.project].append(describe(chat))
    if not by_project and not call.as_json:
        note("No projects yet. Start one with `ctxchat project add NAME CHAT`.")
    data = [{"project": name, "chats": chats} for name, chats in by_project.items()]
    rows = [{"project": name, **chat} for name, chats in by_project.items() for chat in chats]
    call.result(data, records(rows))


@project.command()
@click.argument("name")
@click.argument("chats", metavar="CHAT...", nargs=-1, required=True, shell_complete=chat_names)
@shared_options
def add(call: Call, name: str, chats: tuple[str, ...]) -> None:
    """Put chats in the project NAME, new or not. A chat is in one project at most."""
    if not name.strip():
        raise CtxchatError("a project needs a name; type one")
    _move(call, chats, name)


@project.command()
@click.argument("chats", metavar="CHAT...", nargs=-1, required=True, shell_complete=chat_names)
@shared_options
def remove(call: Call, chats: tuple[str, ...]) -> None:
    """Take chats out of their projects. What came from them goes with them."""
    _move(call, chats, "")


def _move(call: Call, names: tuple[str, ...], project: str) -> None:
    chats = call.workspace.chats
    ids = [chats.get(name).id for name in names]
    for chat in ids:
        call.workspace.set_project(chat, project)
    data, lines = [], []
    for moved in map(chats.get, ids):
        data.append(describe(moved) | {"project": moved.project or None})
        place = f"the project {moved.project}" if moved.project else "no project"
        lines.append(f"{moved.name} is in {place}.")
    call.result(data, "\n".join(lines))
