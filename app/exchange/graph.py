"""A pruned graph as JSON and as GraphML."""

from typing import Any

from ctxchat.memory.graph.prune import Pruned
from ctxchat.memory.language.text import printable

# XML has no way to write most control characters, half a surrogate pair, or these two.
_NONCHARACTERS = str.maketrans("\ufffe\uffff", "\ufffd\ufffd")


def as_json(pruned: Pruned, counted_by: str) -> dict[str, Any]:
    graph = pruned.graph
    nodes = [
        {
            "id": node.id,
            "kind": node.kind,
            "message": node.message,
            "importance": graph.importance[node.id],
            "text": node.text,
            "fate": pruned.fate(node),
            "keep": round(pruned.keep_probabilities.get(node.id, 0.0), 3),
        }
        for node in graph.nodes.values()
    ]
    edges = [
        {"source": e.source, "target": e.target, "weight": float(e.weight), "why": e.why}
        for e in graph.edges
    ]
    load = {"tokens": pruned.tokens, "room": pruned.room, "counted_by": counted_by}
    return {"nodes": nodes, "edges": edges, "merged": graph.revision.merged, "load": load}


def as_graphml(data: dict[str, Any]) -> str:
    import networkx  # It is slow to import, and needed only here.

    def clean(fields: dict[str, Any]) -> dict[str, Any]:
        return {k: _xml_text(v) if isinstance(v, str) else v for k, v in fields.items()}

    graph = networkx.DiGraph(**data["load"])
    for node in map(clean, data["nodes"]):
        graph.add_node(node.pop("id"), **node)
    for edge in map(clean, data["edges"]):
        graph.add_edge(edge.pop("source"), edge.pop("target"), **edge)
    return "\n".join(networkx.generate_graphml(graph, named_key_ids=True))


def _xml_text(text: str) -> str:
    return printable(text).translate(_NONCHARACTERS)
