"""The blocks that list code which is out of view, and the tables that a message names."""

from collections import defaultdict
from collections.abc import Sequence

from ctxchat.memory.assembly.room import Room
from ctxchat.memory.blocks.messages import Rank, beside_message
from ctxchat.memory.blocks.schema_text import table_line
from ctxchat.memory.core.prompt import Block, runs_at, runs_label
from ctxchat.memory.language.terms import search_terms
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.view import View

HEADING = "Earlier code, shown in full when the user asks for it:"
REFERENCES_SHARE = 0.1
TABLES_SHARE = 0.15


def code_references(view: View, out_of_view: int) -> list[Block]:
    """Return a block that lists the anchors of the first `out_of_view` messages.

    Each has a line, which equivalent ones share. The oldest, which find no room, are only counted.
    """
    anchors = [anchor for anchor in view.anchors if anchor.message.position <= out_of_view]
    if not anchors:
        return []
    equivalents: dict[str, list[Anchor]] = defaultdict(list)
    for anchor in reversed(anchors):
        equivalents[view.equivalents.canonical.get(anchor.name, anchor.name)].insert(0, anchor)
    room = Room(view.settings.budget * REFERENCES_SHARE, view.tokenizer.count)
    room.reserve(HEADING, _count_line(anchors), gap=0)
    lines, listed = list[str](), set[str]()
    for group in equivalents.values():
        line = f"{' = '.join(anchor.name for anchor in group[-3:])} {group[-1].reference}"
        if not room.take(line):
            break
        lines.insert(0, line)
        listed |= {anchor.name for anchor in group[-3:]}
    unlisted = [anchor for anchor in anchors if anchor.name not in listed]
    text = "\n".join([HEADING, *([_count_line(unlisted)] if unlisted else []), *lines])
    why = "references to anchors; name one, or ask for it, to bring it back"
    sources = runs_at(anchor.message.position for anchor in anchors)
    return [Block("anchors", text, why, messages=sources, fit="whole", rank=Rank.SUMMARY)]


def named_tables(view: View, in_view: Sequence[Block]) -> list[Block]:
    """Return the columns of the tables that the message names and the schema had no room for."""
    if not view.attachment:
        return []
    query_terms, lines = set(search_terms(view.asked[:2000])), []
    schema = "\n".join(block.text for block in in_view if block.kind == "schema")
    room = Room(view.settings.budget * TABLES_SHARE, view.tokenizer.count)
    for table in view.attachment.tables:
        line, name_terms = table_line(table), search_terms(table.name)
        is_named = name_terms and query_terms.issuperset(name_terms)
        is_in_schema = f"\n{line.split('(')[0]}(" in schema
        if is_named and not is_in_schema and room.take(line):
            lines.append(line)
    block = Block("schema", "\n".join(["Tables:", *lines]), "tables that the message names")
    return beside_message([block] if lines else [], "schema")


def _count_line(anchors: Sequence[Anchor]) -> str:
    span = ((anchors[0].message.position, anchors[-1].message.position),)
    return f"{runs_label(span)} {len(anchors)} older {'piece' if len(anchors) == 1 else 'pieces'}"
