"""Fits the weights of an edge of the graph, by logistic regression, and prints them.

    python -m training.fit_edges DATA

An edge is right if both of its exchanges are from the same dialogue. The result goes into
memory/graph/linker.py.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.data import Data, Row, messages_of
from benchmarks.run import DEFAULT_MODEL
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.sql.dialogues import SETS, exchanges_of, on_different_databases, on_one_database
from ctxchat.memory.graph.linker import EdgeFeatures, Linker


def chats(data: Data, count: int) -> Iterator[list[Row]]:
    """Yield the exchanges of each chat to learn from."""
    for name in (*SETS, "sgd"):
        rows = data.rows(name)
        yield from map(exchanges_of, islice(on_one_database(rows), count))
        if name in SETS:
            for dialogues in islice(on_different_databases(rows), count):
                yield exchanges_of(dialogues)
                yield exchanges_of(dialogues[:3], interleaved=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--chats", type=int, default=10, help="how many of each kind")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    options = parser.parse_args()
    features, labels, find_parents = [], [], Linker.parents

    def record_parents(linker: Linker, *arguments: object) -> object:
        parents = find_parents(linker, *arguments)
        for index, (edge_features, _) in parents.items():
            features.append(edge_features)
            labels.append(exchanges[index]["dialogue"] == exchanges[len(linker.steps)]["dialogue"])
        return parents

    with (
        scratch_assistant(options.model) as assistant,
        patch.object(Linker, "parents", record_parents),
    ):
        for exchanges in chats(Data(options.data), options.chats):
            _ = assistant.view(store_chat(assistant.workspace, messages_of(exchanges))).graph
    model = LogisticRegression(C=10, max_iter=1000).fit(np.array(features, float), labels)
    print(model.intercept_.round(1), EdgeFeatures(*model.coef_[0].round(1).tolist()))


if __name__ == "__main__":
    main()
