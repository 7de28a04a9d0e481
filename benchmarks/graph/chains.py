"""Measures the dependency graph, and what its pruning brings back. No chat model runs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import islice, product
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.data import Row, messages_of
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.sql.dialogues import (
    BUDGET,
    SETS,
    WORDINGS,
    exchanges_of,
    on_different_databases,
    on_one_database,
    references_to,
)
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.graph import dependencies, linker, source
from ctxchat.memory.graph.bottleneck import Bottleneck
from ctxchat.memory.graph.online import Graphs
from ctxchat.memory.strategies import build_prompt

GOING_ON = {
    "en": ('Let\'s go on from "{}"', "go back to {}"),
    "zh": ("我们从“{}”继续。", "回到{}"),
}
MIN_CORRELATION = 0.15
"""The threshold of a similarity edge. The independence tests use the same when nothing is given."""

Observations = dict[tuple[str, str], list[float]]
"""The observed values, by the name of a variant and of a figure."""
Observer = Callable[[Assistant, Sequence[Row]], Observations]


@contextmanager
def similarity_edges() -> Iterator[None]:
    def similar(target: Vectors, candidates: Vectors) -> list[int]:
        return np.flatnonzero(candidates @ target > MIN_CORRELATION).tolist()

    with (
        patch.object(linker, "direct_dependencies", similar),
        patch.object(dependencies, "direct_dependencies", similar),
        patch.object(source, "VERSION", "similarity"),  # The stored graph must not be reused.
    ):
        yield


def greedy(by: str) -> AbstractContextManager[object]:
    """Replace the bottleneck with a greedy choice by one of its arrays, `prior` or `need`."""

    def kept_nodes(self: Bottleneck, _: object) -> set[int]:
        kept: set[int] = set()
        for node in np.argsort(-getattr(self, by), kind="stable").tolist():
            if self.costs[list(more := kept | {node, self.requires[node]})].sum() <= self.room:
                kept = more
        return kept

    return patch.object(Bottleneck, "kept_nodes", kept_nodes)


class Variant(NamedTuple):
    settings: dict[str, str]
    patched: Callable[[], AbstractContextManager[object]] = nullcontext
    has_own_graph: bool = False


VARIANTS = {
    "`causal`": Variant({}, has_own_graph=True),
    "Similarity edges in place of the tests": Variant({}, similarity_edges, has_own_graph=True),
    "Greedy by importance in place of the bottleneck": Variant({}, partial(greedy, "prior")),
    "Greedy by need": Variant({}, partial(greedy, "need")),
    "No embedder": Variant({"embedder": "off"}, has_own_graph=True),
    "`auto`": Variant({"strategy": "auto"}),
    "`semantic`": Variant({"strategy": "semantic"}),
}


def measure(run: Run) -> Iterator[Table]:
    """Parent accuracy and chain kept on SQL dialogues, with ablations."""
    names, chats = run.chosen(SETS), run.count(5, quick=1)
    interleaved, joined, one_database = [], [], []
    with scratch_assistant(run.model) as assistant:

        def observe(observer: Observer, groups: Iterator[list[Row]], count: int) -> Observations:
            pooled = defaultdict(list)
            for group in islice(groups, count):
                observed = run.saved(
                    (observer.__name__, group), partial(observer, assistant, group)
                )
                for key, values in observed.items():
                    pooled[key] += values
            return pooled

        for dialogues in map(run.sets.rows, names):
            interleaved.append(observe(parents, on_different_databases(dialogues), 4 * chats))
            joined.append(observe(chains, on_different_databases(dialogues), chats))
            one_database.append(observe(chains, on_one_database(dialogues), chats))

    rows = [["Parent accuracy", *(f"{mean(s['`causal`', 'accuracy']):.3f}" for s in interleaved)]]
    for name in ("`causal`", "`auto`", "`semantic`"):
        cells = (", ".join(f"{mean(s[name, f'kept {w}']):.3f}" for w in WORDINGS) for s in joined)
        rows.append([f"Chain kept by {name}: quoted, in part", *cells])
    yield Table(["", *(SETS[name] for name in names)], rows)

    rows = [
        [
            name,
            *parent_cells(interleaved, name),
            *(chain_cell(s, name) for s in (joined, one_database)),
        ]
        for name in VARIANTS
        if name != "`semantic`"
    ]
    header = ["", "Parent accuracy", "Parents an exchange", "Chain kept, others", "On one database"]
    yield Table(header, rows)


def parent_cells(sets: Sequence[Observations], name: str) -> list[str]:
    if not VARIANTS[name].has_own_graph:
        return ["", ""]
    accuracy, count = (mean(mean(s[name, f]) for s in sets) for f in ("accuracy", "parents"))
    return [f"{accuracy:.3f}", f"{count:.1f}"]


def chain_cell(sets: Sequence[Observations], name: str) -> str:
    kept, others = (
        mean(mean(s[name, f"{figure} {wording}"]) for s, wording in product(sets, WORDINGS))
        for figure in ("kept", "others")
    )
    return f"{kept:.3f}, {others:.1f}"


@contextmanager
def using(assistant: Assistant, variant: Variant) -> Iterator[None]:
    assistant.workspace.overrides = {"strategy": "causal", "budget": BUDGET, **variant.settings}
    assistant.memory.graphs = Graphs()
    with variant.patched():
        yield


def parents(assistant: Assistant, dialogues: Sequence[Row]) -> Observations:
    """Interleave three dialogues, and observe the incoming edges of each follow-up."""
    exchanges, observed = exchanges_of(dialogues[:3], interleaved=True), defaultdict(list)
    chat = store_chat(assistant.workspace, messages_of(exchanges))
    dialogue_of = [exchange["dialogue"] for exchange in exchanges]
    for name, variant in VARIANTS.items():
        if not variant.has_own_graph:
            continue
        with using(assistant, variant):
            graph = assistant.view(chat).graph
        for index, step in enumerate(graph.steps):
            if dialogue_of[index] in dialogue_of[:index]:
                edges = [edge for edge in step.edges if edge.target == step.intent.id]
                best = max(edges, key=lambda edge: edge.weight, default=None)
                parent_dialogue = dialogue_of[graph.index[best.source]] if best else None
                observed[name, "accuracy"].append(parent_dialogue == dialogue_of[index])
                observed[name, "parents"].append(sum(i < index for i in graph.links[index]))
    return observed


def chains(assistant: Assistant, dialogues: Sequence[Row]) -> Observations:
    """Go on from each early dialogue, and observe its queries and the others' in the prompt."""
    chat = store_chat(assistant.workspace, messages_of(exchanges_of(dialogues)))
    queries = [{m["sql"].strip() for m in row["messages"] if "sql" in m} for row in dialogues]
    early = list(zip(dialogues, queries, strict=True))[: len(dialogues) // 2]
    observed = defaultdict(list)
    for (name, variant), (row, chain) in product(VARIANTS.items(), early):
        last_question = [m["content"] for m in row["messages"] if m["role"] == "user"][-1]
        with using(assistant, variant):
            assistant.digest(chat)
            for wording, text in references_to(last_question, row["lang"], GOING_ON).items():
                prompt = build_prompt(assistant.view(chat, text))
                recalled = "".join(
                    prompt.text[b.start : b.end] for b in prompt.blocks if b.kind == "recall"
                )
                others = sum(f"\n{query}\n" in recalled for query in set().union(*queries) - chain)
                observed[name, f"kept {wording}"].append(mean(q in prompt.text for q in chain))
                observed[name, f"others {wording}"].append(others)
    return observed
