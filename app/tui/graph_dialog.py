"""The dependency graph: what `causal` keeps for the draft, and what each node depends on."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Label, OptionList, Static

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.tui.text import MUTED, one_line, plain
from ctxchat.app.tui.waiting import Waiting
from ctxchat.memory.blocks.graph import graph_layout
from ctxchat.memory.core.progress import Progress
from ctxchat.memory.graph.graph import Edge, Node
from ctxchat.memory.graph.prune import Pruned

MAX_LISTED, MAX_EDGES = 1500, 8
MARKS = {"kept": ("●", "$text-success"), "sent": ("■", "$text-primary"), "pruned": ("○", MUTED)}
COLOURS = {"anchor": "$text-accent", "constraint": "$text-warning", "entity": "$text-secondary"}


class _Loaded(NamedTuple):
    pruned: Pruned
    edges_into: dict[str, list[Edge]]
    """The edges that lead into each node, by the node's id, with the strongest first."""


class GraphDialog(Waiting):
    BINDINGS = [
        Binding("k", "kept_only", "Kept only"),
        Binding("p", "parent", "Parent"),
        Binding("c", "consolidate", "Consolidate"),
    ]

    def __init__(self, assistant: Assistant, chat: str, draft: str) -> None:
        super().__init__("Graph", "k kept only · p go to its parent · c consolidate · esc close")
        self._assistant, self._chat, self._draft = assistant, chat, draft
        self._list = OptionList(compact=True)
        self._loaded: _Loaded | None = None
        self._listed: list[Node] = []
        self._kept_only = self._consolidates = False

    def body(self) -> ComposeResult:
        yield Label(id="load")
        yield Label(classes="waiting")
        yield self._list
        with VerticalScroll(can_focus=False):
            yield Static(id="depends")

    def work(self, progress: Progress) -> _Loaded:
        if self._consolidates:
            self._assistant.consolidate(self._chat, progress)
        view = self._assistant.view(self._chat, self._draft, progress)
        pruned = graph_layout(view).pruned
        edges_into = defaultdict(list)
        for edge in sorted(pruned.graph.edges, key=lambda edge: -edge.weight):
            edges_into[edge.target].append(edge)
        return _Loaded(pruned, edges_into)

    async def show(self, outcome: _Loaded) -> None:
        self._loaded, pruned = outcome, outcome.pruned
        purpose = "your draft" if self._draft.strip() else "the next turn"
        nodes = f"{len(pruned.kept)} of {len(pruned.graph.nodes):,} nodes"
        tokens = f"{pruned.tokens:,} of {pruned.room:,} tokens"
        self.query_one("#load", Label).update(
            f"For {purpose}, causal keeps {nodes}, in {tokens}.  ● kept  ■ sent anyway  ○ pruned"
        )
        self._fill()

    def action_kept_only(self) -> None:
        self._kept_only = not self._kept_only
        self._fill()

    def action_consolidate(self) -> None:
        self._consolidates = True
        self.start()

    def action_parent(self) -> None:
        if self._loaded and self._list.highlighted is not None:
            ids = [node.id for node in self._listed]
            edges = self._loaded.edges_into[ids[self._list.highlighted]]
            if parent := next((edge.source for edge in edges if edge.source in ids), None):
                self._list.highlighted = ids.index(parent)

    def _fill(self) -> None:
        if not self._loaded:
            return
        pruned = self._loaded.pruned
        nodes = sorted(pruned.graph.nodes.values(), key=lambda node: node.message)
        # Only pruned nodes are ever hidden: the oldest of them, or all on request.
        hidden = {node.id for node in (nodes if self._kept_only else nodes[:-MAX_LISTED])}
        self._listed = [
            node for node in nodes if pruned.fate(node) != "pruned" or node.id not in hidden
        ]
        self._list.set_options(_row(node, pruned) for node in self._listed)
        kept = (index for index, node in enumerate(self._listed) if node.id in pruned.kept)
        self._list.highlighted = next(kept, len(self._listed) - 1) if self._listed else None
        self._list.scroll_to_highlight(top=True)
        self._show_parents()

    @on(OptionList.OptionHighlighted)
    def _show_parents(self) -> None:
        if self._loaded and self._list.highlighted is not None:
            lines = _detail_lines(self._listed[self._list.highlighted], self._loaded)
            self.query_one("#depends", Static).update(Content("\n").join(lines))


def _row(node: Node, pruned: Pruned) -> Content:
    fate = pruned.fate(node)
    mark, colour = MARKS[fate]
    indent = "" if node.kind == "intent" else "└ "
    return Content.assemble(
        plain(f"{mark} ", colour),
        plain(f"#{node.message:<5}{node.kind:<11}{indent}", MUTED),
        one_line(node.text, MUTED if fate == "pruned" else COLOURS.get(node.kind, "")),
    )


def _detail_lines(node: Node, loaded: _Loaded) -> Iterator[Content]:
    pruned, edges = loaded.pruned, loaded.edges_into[node.id]
    figures = [pruned.fate(node).capitalize(), f"importance {pruned.graph.importance[node.id]:.2g}"]
    if node.id in pruned.keep_probabilities:
        figures.append(f"keep-probability {pruned.keep_probabilities[node.id]:.2f}")
    yield plain(f"{', '.join(figures)}. It depends on{':' if edges else ' nothing.'}", "bold")
    for edge in edges[:MAX_EDGES]:
        source = pruned.graph.nodes[edge.source]
        yield Content.assemble(
            plain(f"{edge.weight:.2f}  #{source.message} {source.kind} "),
            plain(f"({edge.why}) ", MUTED),
            one_line(source.text, COLOURS.get(source.kind, "")),
        )
