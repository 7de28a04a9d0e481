"""What a prompt says of code that is out of view, and of the tables that a message is about."""

from collections import defaultdict
from collections.abc import Sequence

from ctxchat.memory.prompt import Block, label, runs_at
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.schema_text import table_line
from ctxchat.memory.store.keywords import query_terms
from ctxchat.memory.strategies import parts
from ctxchat.memory.view import View

HEADING = "Earlier code, shown in full when the user asks for it:"
REFERENCES_SHARE = 0.1
TABLES_SHARE = 0.15


def references(view: View, out_of_view: int) -> list[Block]:
    """A line for each anchor, or for each set of equivalent ones. The oldest share the first."""
    anchors = [anchor for anchor in view.anchors if anchor.message.position <= out_of_view]
    if not anchors:
        return []
    alike: dict[str, list[Anchor]] = defaultdict(list)
    for anchor in reversed(anchors):
        alike[view.twins.firsts.get(anchor.name, anchor.name)].insert(0, anchor)
    count = view.memory.tokenizer.count
    room = view.settings.budget * REFERENCES_SHARE - count(HEADING) - count(_rest(anchors))
    lines, listed = list[str](), set[str]()
    for same in alike.values():
        line = f"{' = '.join(anchor.name for anchor in same[-3:])} {same[-1].reference}"
        if (room := room - count(line) - 1) < 0:
            break
        lines.insert(0, line)
        listed |= {anchor.name for anchor in same[-3:]}
    rest = [anchor for anchor in anchors if anchor.name not in listed]
    text = "\n".join([HEADING, *([_rest(rest)] if rest else []), *lines])
    why = "references to anchors; name one, or ask for it, to bring it back"
    sources = runs_at(anchor.message.position for anchor in anchors)
    return [Block("anchors", text, why, messages=sources, fit="whole", rank=parts.Rank.SUMMARY)]


def prepare(view: View) -> None:
    """Find the equivalent queries and the lines of analysis, before a turn has to wait for them."""
    if view.anchors:
        view.twins.prove(view.progress)
        view.memory.graphs.of(view, None)


def named_tables(view: View, in_view: Sequence[Block]) -> list[Block]:
    """The columns of the tables that the message names, if the schema had no room for them."""
    if not view.attachment:
        return []
    asked, lines = set(query_terms(view.asked[:2000])), []
    seen = "\n".join(block.text for block in in_view if block.kind == "schema")
    room = view.settings.budget * TABLES_SHARE
    for table in view.attachment.tables:
        line, own = table_line(table), query_terms(table.name)
        is_wanted = own and asked.issuperset(own) and f"\n{line.split('(')[0]}(" not in seen
        if is_wanted and (size := view.memory.tokenizer.count(line) + 1) <= room:
            lines.append(line)
            room -= size
    block = Block("schema", "\n".join(["Tables:", *lines]), "tables that the message names")
    return parts.beside_message([block] if lines else [], "schema")


def _rest(anchors: Sequence[Anchor]) -> str:
    span = ((anchors[0].message.position, anchors[-1].message.position),)
    return f"{label(span)} {len(anchors)} older {'piece' if len(anchors) == 1 else 'pieces'}"
