"""Makes a conversation of nodes that name their parents, as ChatGPT's and Claude's do."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from ctxchat.app.exchange.conversation import Conversation, time_of
from ctxchat.app.exchange.documents import Documents, Piece, render
from ctxchat.memory.core.messages import Role, parse_time


class Node(NamedTuple):
    parent: str | None
    role: Role | None = None
    """This is None for a node that is no message. Its children then follow its parent."""
    pieces: Sequence[Piece] = ()
    time: object = None


def add_tree(conversation: Conversation, nodes: Mapping[str, Node], current: str | None) -> None:
    """Add the nodes as messages: parents before children, and otherwise the older first.

    Nodes without a parent follow the conversation's head, if it has one. The node `current` becomes
    the head or, without it, the message that was added last.
    """
    children: dict[str | None, list[tuple[float, int, str]]] = defaultdict(list)
    for index, (key, node) in enumerate(nodes.items()):
        time = parse_time(written).timestamp() if (written := time_of(node.time)) else 0
        children[node.parent if node.parent in nodes else None].append((time, index, key))
    root = conversation.head
    heads: dict[str | None, Hashable] = {}
    documents: dict[str | None, Documents] = {}
    waiting = sorted(children[None])
    while waiting:
        *_, key = heapq.heappop(waiting)
        node = nodes[key]
        conversation.head = heads.get(node.parent, root)
        text, documents[key] = render(node.pieces, documents.get(node.parent, {}))
        if node.role and text.strip():
            conversation.add(node.role, text, node.time, key)
        elif node.role:
            conversation.left_out["empty messages"] += 1
        heads[key] = conversation.head
        for child in children[key]:
            heapq.heappush(waiting, child)
    conversation.left_out["messages that are their own ancestors"] += len(nodes) - len(heads)
    conversation.head = heads.get(current) if current else None
    if conversation.head is None and conversation.messages:
        conversation.head = conversation.messages[-1].key
