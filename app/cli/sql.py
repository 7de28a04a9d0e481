"""`sql` with its subcommands."""

import math
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO

import click

from ctxchat.app.chat.attaching import read_text
from ctxchat.app.cli.common import (
    Call,
    ProgressLine,
    chat_argument,
    note,
    records,
    shared_options,
    table,
)
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.language.text import printable, shorten
from ctxchat.memory.sql import attachment
from ctxchat.memory.sql.anchors import Anchor, anchors_named, lineage
from ctxchat.memory.sql.attachment import Result, cell_text
from ctxchat.memory.sql.equivalent_queries import EquivalentQueries

MAX_FILE_BYTES = 1_000_000
Seconds = click.FloatRange(0.01, 3600)

anchor_argument = click.argument("name", metavar="[ANCHOR]", required=False)


@click.group()
def sql() -> None:
    """List, rerun, repair and compare queries."""


@sql.command("list")
@chat_argument
@shared_options
def list_anchors(call: Call, chat: str) -> None:
    """List a chat's queries and other code."""
    chat, anchors = _open(call, chat)
    equivalents = EquivalentQueries(call.workspace.db, anchors).canonical
    data = [
        _as_json(anchor) | {"parent": anchor.parent, "same_as": equivalents.get(anchor.name)}
        for anchor in anchors
    ]
    rows = [
        {
            "anchor": anchor.name,
            "from": anchor.parent or "",
            "question": shorten(anchor.question, 40),
            "code": "".join(f"({state}) " for state in anchor.states) + shorten(anchor.text, 70),
        }
        for anchor in anchors
    ]
    if not rows and not call.as_json:
        note("This chat has no SQL or fenced code yet.")
    call.result(data, records(rows))


@sql.command()
@chat_argument
@anchor_argument
@shared_options
def show(call: Call, chat: str, name: str | None) -> None:
    """Print one anchor exactly, or the latest query."""
    _, anchors = _open(call, chat)
    anchor = _find_anchor(anchors, name)
    call.result(_as_json(anchor) | {"lineage": lineage(anchors, anchor)}, anchor.text)


@sql.command()
@chat_argument
@anchor_argument
@click.option("--rows", type=click.IntRange(1, 100_000), default=attachment.ROWS, show_default=True)
@click.option("--seconds", type=Seconds, default=attachment.SECONDS, show_default=True)
@shared_options
def run(call: Call, chat: str, name: str | None, rows: int, seconds: float) -> None:
    """Run an anchor, or the latest query, on the attached file."""
    chat, anchors = _open(call, chat)
    anchor = _find_anchor(anchors, name)
    if not (attached := call.workspace.attachments.read(chat)):
        raise CtxchatError(f"no file is attached; run `ctxchat attach {chat} FILE`")
    for result in attached.run(anchor.runnable_sql, rows, seconds):
        data = {"anchor": anchor.name, "sql": anchor.text} | _result_as_json(result)
        call.result(data, _as_table(result.columns, result.rows))
        if not call.as_json:
            hint = "; --rows shows more" if result.has_more else ""
            note(f"{anchor.name}: {result.count}{hint}")


@sql.command()
@chat_argument
@anchor_argument
@click.option("--accept", is_flag=True, help="Keep the suggestion without being asked.")
@click.option("--as", "own_sql", metavar="SQL", help="Keep this query instead of a suggestion.")
@click.option("--undo", is_flag=True, help="Take back an accepted repair.")
@shared_options
def repair(
    call: Call, chat: str, name: str | None, accept: bool, own_sql: str | None, undo: bool
) -> None:
    """Suggest what a damaged query said, or the latest such. Only you can accept that."""
    chat, anchors = _open(call, chat)
    candidates = [a for a in anchors if (a.is_repaired if undo else a.code.is_damaged)]
    if not name and not candidates:
        state = "repaired" if undo else "damaged"
        raise CtxchatError(f"no query of this chat is {state}; `ctxchat sql list` shows them")
    anchor = _find_anchor(anchors, name) if name else candidates[-1]
    if undo:
        call.workspace.anchors.undo_repair(chat, anchor)
        call.result({"anchor": anchor.name, "sql": anchor.original}, anchor.original)
        return
    text = _suggestion(call, chat, anchor, anchors) if own_sql is None else own_sql
    accept = accept or own_sql is not None
    if not call.as_json:
        call.result(None, text)
        if not accept and sys.stdin.isatty():
            accept = click.confirm(f"Keep it as {anchor.name}?", err=True)
    if accept:
        call.workspace.anchors.repair(chat, anchor, text)
    data = {"anchor": anchor.name, "damaged": anchor.original, "suggestion": text}
    call.result(data | {"verified": False, "accepted": accept}, "")
    if not call.as_json:
        note("Kept; --undo takes it back." if accept else "Not kept; --accept keeps it.")


@sql.command()
@click.argument("a")
@click.argument("b")
@click.option("--schema", type=click.File("rb"), metavar="DDL_FILE", help="Its tables and keys.")
@click.option("--seconds", type=Seconds, default=10.0, show_default=True)
@shared_options
def equiv(call: Call, a: str, b: str, schema: IO[bytes] | None, seconds: float) -> None:
    """Judge whether two queries always give the same result. Each is SQL, or a .sql file."""
    # These are slow to import, and only this command needs them.
    from ctxchat.memory.sql.equivalence.schema import read_schema
    from ctxchat.memory.sql.equivalence.verdict import check_equivalence

    tables = read_schema(read_text(schema, MAX_FILE_BYTES)) if schema else None
    verdict = check_equivalence(_read_query(a), _read_query(b), tables, seconds)
    lines = [str(verdict)]
    if example := verdict.counterexample:
        lines += ("", example.script)
        for query, rows in (("A", example.a), ("B", example.b)):
            lines.append(f"\n{query} gives\n{_as_table([], rows) or '(no rows)'}")
    call.result(asdict(verdict) | {"proved": verdict.is_proved}, "\n".join(lines))


def _open(call: Call, chat: str) -> tuple[str, list[Anchor]]:
    """Return the chat's id and the anchors of its active branch."""
    chat = call.workspace.chats.get(chat).id
    with ProgressLine() as progress:
        return chat, call.workspace.anchors.in_branch(chat, call.workspace.history(chat), progress)


def _find_anchor(anchors: Sequence[Anchor], name: str | None) -> Anchor:
    """Return the anchor with this name or, without a name, the latest query."""
    matches = (
        anchors_named(anchors, name)
        if name
        else [anchor for anchor in anchors if anchor.is_sql][-1:]
    )
    if len(matches) > 1:
        raise CtxchatError(f"that message has several; name one: {matches[0].name[1:]} and so on")
    if not matches:
        lacking = f"anchor {name!r}" if name else "query in this chat"
        raise CtxchatError(f"there is no {lacking}; `ctxchat sql list` shows the anchors")
    return matches[0]


def _suggestion(call: Call, chat: str, anchor: Anchor, anchors: Sequence[Anchor]) -> str:
    from ctxchat.memory.sql.diffusion.suggest import suggest_repair  # It imports torch.

    text = suggest_repair(anchor, anchors, call.workspace.attachments.read(chat))
    click.echo(printable(f"{anchor.name} reads:\n{anchor.original}\n"), err=True)
    note("An unverified suggestion:")
    return text


def _read_query(given: str) -> str:
    """Return the query that an argument holds, or that is in the .sql file which it names."""
    if given.lower().endswith(".sql") and (" " not in given or Path(given[:255]).is_file()):
        if not Path(given).is_file():
            raise CtxchatError(f"there is no file {given}; give a .sql file or the query itself")
        with Path(given).open("rb") as file:
            given = read_text(file, MAX_FILE_BYTES)
    if not given.strip():
        raise CtxchatError("a query is empty; give two to compare")
    return given


def _as_json(anchor: Anchor) -> dict[str, object]:
    return {
        "anchor": anchor.name,
        "message": anchor.message.position,
        "language": anchor.code.language,
        "text": anchor.text,
        "question": anchor.question,
        "tables": anchor.code.tables,
        "damaged": anchor.code.is_damaged,
        "repaired": anchor.is_repaired,
    }


def _result_as_json(result: Result) -> dict[str, object]:
    def cell(value: object) -> object:
        """JSON has no bytes and no infinity."""
        if isinstance(value, bytes):
            return {"hex": value.hex()}
        return str(value) if value in (math.inf, -math.inf) else value

    rows = [list(map(cell, row)) for row in result.rows]
    return {"columns": result.columns, "rows": rows, "truncated": result.has_more}


def _as_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return table([*([columns] if columns else []), *(list(map(cell_text, row)) for row in rows)])
