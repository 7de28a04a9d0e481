"""Measures the dependency graph, and what its pruning brings back. No chat model runs.

    python benchmarks/graph.py DATA                  parent accuracy and chain kept, with ablations
    python benchmarks/graph.py DATA --chats 2        a subset, for tuning
    python benchmarks/graph.py DATA --time           the online step, in ever longer chats
    python benchmarks/graph.py DATA --fit            the weights of an edge, by logistic regression

Each chat's result is kept in `--cache`, so a run resumes. Delete that after changing the code.
"""

import argparse
import itertools
import json
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from contenders import scratch_assistant, store
from pin_scores import Row, rows_of
from queries import BUDGET, SETS, joined, wordings

from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.graph import dependencies as coming
from ctxchat.memory.graph import linker, online
from ctxchat.memory.graph.bottleneck import Bottleneck
from ctxchat.memory.graph.graph import Graph
from ctxchat.memory.graph.online import Graphs
from ctxchat.memory.strategies import build_prompt

GOING_ON = {
    "en": ('Let\'s go on from "{}"', "go back to {}"),
    "zh": ("我们从“{}”继续。", "回到{}"),
}
LEAST_CORRELATION = 0.15
"""For plain similarity edges. It is the tests' own limit where nothing is given."""

Exchanges = list[tuple[int, list[Row]]]
"""Each with the number of its dialogue."""


def exchanges_of(dialogues: Sequence[Row], *, interleaved: bool = False) -> Exchanges:
    each = []
    for number, row in enumerate(dialogues):
        starts = [n for n, message in enumerate(row["messages"]) if message["role"] == "user"]
        each.append(
            [(number, row["messages"][a:b]) for a, b in itertools.pairwise([*starts, None])]
        )
    turns = itertools.zip_longest(*each) if interleaved else each
    return [exchange for turn in turns for exchange in turn if exchange]


def on_one_database(rows: Sequence[Row]) -> Iterator[list[Row]]:
    chance = random.Random(0)
    while True:
        database = chance.choice(rows).get("db")
        own = [row for row in rows if row.get("db") == database]
        yield chance.sample(own, min(len(own), 6))


@contextmanager
def similarity_edges() -> Iterator[None]:
    def similar(target: Vectors, candidates: Vectors) -> list[int]:
        return np.flatnonzero(candidates @ target > LEAST_CORRELATION).tolist()

    with (
        patch.object(linker, "thinned", similar),
        patch.object(coming, "thinned", similar),
        patch.object(online, "VERSION", "similarity"),
    ):
        yield


def greedy(by: str) -> AbstractContextManager[object]:
    """Among the same nodes. A node's prior grows with its importance."""

    def rounded(self: Bottleneck, _: object) -> set[int]:
        kept: set[int] = set()
        for node in np.argsort(-getattr(self, by), kind="stable").tolist():
            if self.costs[list(more := kept | {node, self.requires[node]})].sum() <= self.room:
                kept = more
        return kept

    return patch.object(Bottleneck, "rounded", rounded)


VARIANTS: dict[str, tuple[dict[str, str], Callable[[], AbstractContextManager[object]]]] = {
    "causal": ({}, nullcontext),
    "causal, no embedder": ({"embedder": "off"}, nullcontext),
    "causal, similarity edges": ({}, similarity_edges),
    "causal, greedy by importance": ({}, partial(greedy, "prior")),
    "causal, greedy by need": ({}, partial(greedy, "need")),
    "auto": ({"strategy": "auto"}, nullcontext),
    "semantic": ({"strategy": "semantic"}, nullcontext),
}


def stored(assistant: Assistant, exchanges: Exchanges) -> str:
    return store(assistant.workspace, [m for _, own in exchanges for m in own], {})


@contextmanager
def variant(assistant: Assistant, name: str) -> Iterator[None]:
    settings, changed = VARIANTS[name]
    assistant.workspace.overrides = {"strategy": "causal", "budget": BUDGET, **settings}
    assistant.memory.graphs = Graphs()
    with changed():
        yield


def graph_of(assistant: Assistant, chat: str) -> Graph:
    return assistant.view(chat).graph


def parents(assistant: Assistant, dialogues: Sequence[Row]) -> Row:
    exchanges = exchanges_of(dialogues[:3], interleaved=True)
    chat, owners, found = stored(assistant, exchanges), [n for n, _ in exchanges], defaultdict(list)
    for name in list(VARIANTS)[:3]:
        with variant(assistant, name):
            graph = graph_of(assistant, chat)
        for index, step in enumerate(graph.steps):
            if owners[index] in owners[:index]:
                edges = [edge for edge in step.edges if edge.target == step.intent.id]
                best = max(edges, key=lambda edge: edge.weight, default=None)
                is_right = bool(best) and owners[graph.index[best.source]] == owners[index]
                found[f"{name}: parent accuracy"].append(is_right)
                found[f"{name}: parents"].append(sum(i < index for i in graph.links[index]))
    return found


def chains(assistant: Assistant, dialogues: Sequence[Row]) -> Row:
    """For each early dialogue: the share of its queries in the prompt, and how many others."""
    chat, found = stored(assistant, exchanges_of(dialogues)), defaultdict(list)
    queries = [{m["sql"].strip() for m in row["messages"] if "sql" in m} for row in dialogues]
    for name, (row, own) in itertools.product(
        VARIANTS, list(zip(dialogues, queries, strict=True))[: len(dialogues) // 2]
    ):
        last = [m["content"] for m in row["messages"] if m["role"] == "user"][-1]
        with variant(assistant, name):
            assistant.digest(chat)
            for way, text in wordings(last, row["lang"], GOING_ON).items():
                prompt = build_prompt(assistant.view(chat, text))
                found[f"{name}: kept, {way}"].append(statistics.mean(q in prompt.text for q in own))
                recalled = "".join(
                    prompt.text[b.start : b.end] for b in prompt.blocks if b.kind == "recall"
                )
                others = sum(f"\n{q}\n" in recalled for q in set().union(*queries) - own)
                found[f"{name}: others, {way}"].append(others)
    return found


def online_step(assistant: Assistant, rows: Sequence[Row]) -> None:
    """From a new exchange to the next prompt: linking, storing, pruning and templating."""
    exchanges = itertools.cycle(own for _, own in exchanges_of(rows))
    workspace = assistant.workspace
    for length in (200, 2000):
        messages = [m for own in itertools.islice(exchanges, length // 2) for m in own]
        chat, times = store(workspace, messages, {"strategy": "causal"}), []
        assistant.digest(chat)
        own = next(exchanges)
        for coming_ in itertools.islice(exchanges, 60):
            for m in own:
                workspace.log.append(chat, workspace.history(chat)[-1], m["role"], m["content"])
            own, view = coming_, assistant.view(chat, coming_[0]["content"])
            assert view.embeddings
            view.embeddings.vectors(view.history[-4:], view.progress)
            view.embeddings.embed([coming.RETURNS.sub(" ", view.message)], view.progress)
            began = time.perf_counter()
            build_prompt(view)
            times.append((time.perf_counter() - began) * 1000)
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"{length:,} messages: median {median:.1f} ms, 95th percentile {slow:.1f} ms")


def fit(assistant: Assistant, data: Path, chats: int) -> None:
    from sklearn.linear_model import LogisticRegression

    signs, labels, original = [], [], linker.Linker.parents

    def watched(self: linker.Linker, *arguments: object) -> object:
        for index, (own, _) in (found := original(self, *arguments)).items():
            signs.append(own)
            labels.append(exchanges[index][0] == exchanges[len(self.steps)][0])
        return found

    for name in (*SETS, "sgd"):
        rows = rows_of(data / name / "dev.jsonl")
        made = [exchanges_of(some) for some in itertools.islice(on_one_database(rows), chats)]
        for some in itertools.islice(joined(rows), chats) if name in SETS else ():
            made += (exchanges_of(some), exchanges_of(some[:3], interleaved=True))
        for exchanges in made:
            with patch.object(linker.Linker, "parents", watched):
                graph_of(assistant, stored(assistant, exchanges))
    model = LogisticRegression(C=10, max_iter=1000).fit(np.array(signs, float), labels)
    print(model.intercept_.round(1), linker.Signs(*model.coef_[0].round(1).tolist()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--chats", type=int, default=10)
    parser.add_argument("--time", action="store_true")
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--cache", type=Path, default=Path("build/graph"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    with scratch_assistant(options.model) as assistant:
        if options.time:
            online_step(assistant, rows_of(options.data / "sparc" / "dev.jsonl"))
        elif options.fit:
            fit(assistant, options.data, options.chats)
        for data in () if options.time or options.fit else SETS:
            rows = rows_of(options.data / data / "dev.jsonl")
            for name, measure, chats, count in (
                ("interleaved", parents, joined(rows), 4 * options.chats),
                ("joined", chains, joined(rows), options.chats),
                ("one database", chains, on_one_database(rows), options.chats),
            ):
                results = defaultdict(list)
                for number, dialogues in enumerate(itertools.islice(chats, count)):
                    file = options.cache / f"{data}-{name}-{number}.json"
                    if not file.exists():
                        file.write_text(json.dumps(measure(assistant, dialogues)))
                    for figure, found in json.loads(file.read_text()).items():
                        results[figure] += found
                for figure, found in results.items():
                    mean = statistics.mean(found)
                    print(f"{data}, {name}, {figure}: {mean:.3f} of {len(found)}", flush=True)


if __name__ == "__main__":
    main()
