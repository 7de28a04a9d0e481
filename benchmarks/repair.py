"""Measures exact reconstruction of damaged queries, beside an n-gram and the nearest query.

    python benchmarks/repair.py DATA              all of the held-out queries
    python benchmarks/repair.py DATA --every 8    a subset, for tuning

Each result is kept in `--cache`, so a run resumes. Delete that after changing the code or weights.
"""

import argparse
import difflib
import heapq
import itertools
import json
import math
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pin_scores import rows_of

from ctxchat.memory.core.digest import digest
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.sql.diffusion.features import MOST_NEIGHBOURS, Context
from ctxchat.memory.sql.diffusion.suggest import suggest
from ctxchat.memory.sql.tokens import folded, tokens

MARK, END, ORDER, BEAM = "…", "<end>", 4, 12
Query = tuple[str, ...]


def canonical(sql: str) -> Query:
    """Layout, letter case, the kind of quotes and a last semicolon do not count."""
    return tuple(folded(token) for token in tokens(sql.rstrip("; \n")))


class Counts:
    def __init__(self, queries: Sequence[Query]) -> None:
        self.after: dict[Query, Counter[str]] = defaultdict(Counter)
        for query in queries:
            padded = (END,) * ORDER + query + (END,)
            for at, length in itertools.product(range(ORDER, len(padded)), range(ORDER)):
                self.after[padded[at - length : at]][padded[at]] += 1
        self._totals = {before: counts.total() for before, counts in self.after.items()}

    def chance(self, before: Query, token: str) -> float:
        """With Witten-Bell smoothing."""
        chance = 1e-5
        for length in range(ORDER):
            if counts := self.after.get(known := before[len(before) - length :]):
                kinds = len(counts)
                chance = (counts[token] + kinds * chance) / (self._totals[known] + kinds)
        return chance


def by_ngram(damaged: Query, context: Context, corpus: Counts) -> Query:
    """A 4-gram model of the corpus, mixed with one of the neighbours and of what is left."""
    own = Counts([*map(canonical, context.neighbours), damaged])
    common = [token for token, _ in corpus.after[()].most_common(40)]
    choices = {*common, *own.after[()], *map(folded, context.parts[1])} - {MARK, END}

    def grown(beam: list[tuple[float, Query]], among: set[str]) -> list[tuple[float, Query]]:
        found = (
            (
                score + math.log(corpus.chance(q, token) + own.chance(q, token)) - math.log(2),
                (*q, token),
            )
            for score, q in beam
            for token in among
        )
        return heapq.nlargest(BEAM, found)

    beam = [(0.0, (END,) * ORDER)]
    for token in (*damaged, END):
        if MARK not in damaged:  # Up to two tokens may be missing anywhere.
            beam += (longer := grown(beam, choices)) + grown(longer, choices)
        beam = grown(beam, choices if token == MARK else {token})
    return beam[0][1][ORDER:-1]


def by_nearest(damaged: Query, context: Context, corpus: Sequence[Query]) -> Query:
    """Aligns it with the query that is most like it, and takes what is lost from there."""
    left = set(damaged)
    known = [*map(canonical, context.neighbours), *corpus]
    near = heapq.nlargest(20, known, key=lambda q: len(left.intersection(q)) / len(left.union(q)))
    matchers = [difflib.SequenceMatcher(None, damaged, query, autojunk=False) for query in near]
    best, result = max(matchers, key=difflib.SequenceMatcher.ratio), []
    for kind, i, j, k, m in best.get_opcodes():
        own, other = damaged[i:j], best.b[k:m]
        if kind == "insert" and MARK not in left:
            result += other
        result += (other[n] if t == MARK and n < len(other) else t for n, t in enumerate(own))
    return tuple(result)


def cases(data: Path, name: str) -> Iterator[tuple[str, Context]]:
    """A dialogue's query has the ones before it as neighbours; another, three on its database."""
    rows = rows_of(data / name / "dev.jsonl")
    for row in rows:
        if "sql" in row:
            others = [
                other["sql"]
                for other in rows
                if other["db"] == row["db"] and canonical(other["sql"]) != canonical(row["sql"])
            ]
            drawn = random.Random(row["sql"]).sample(others, min(len(others), MOST_NEIGHBOURS))
            yield row["sql"], Context(row["question"], drawn)
        before: list[str] = []
        for question, answer in itertools.pairwise(row.get("messages", ())):
            if "sql" in answer:
                yield answer["sql"], Context(question["content"], before[:MOST_NEIGHBOURS])
                before = [answer["sql"], *before]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=["sql_corpus", "sparc"])
    parser.add_argument("--every", type=int, default=1, help="take one query in so many")
    parser.add_argument("--cache", type=Path, default=Path("build/repair"))
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    corpus = [canonical(row["sql"]) for row in rows_of(options.data / "sql_corpus/train.jsonl")]
    counts = Counts(corpus)

    def exact(sql: str, context: Context, share: float, mark: str) -> list[bool]:
        whole = tokens(sql.rstrip("; \n"))
        lost = random.Random(sql).sample(range(len(whole)), max(round(share * len(whole)), 1))
        text = " ".join(mark if at in lost else token for at, token in enumerate(whole))
        ours, damaged = (), canonical(text)
        with suppress(CtxchatError):
            ours = canonical(suggest(text, context))
        found = (ours, by_ngram(damaged, context, counts), by_nearest(damaged, context, corpus))
        return [bool(ours), *(query == canonical(sql) for query in found)]

    for name, mark, share in itertools.product(options.names, (MARK, ""), (0.15, 0.3)):
        results = []
        for sql, context in list(cases(options.data, name))[:: options.every]:
            kept = options.cache / f"{digest(sql, context, share, mark)}.json"
            if not kept.exists():
                kept.write_text(json.dumps(exact(sql, context, share, mark)))
            results.append(json.loads(kept.read_text()))
        offered, ours, ngram, nearest = map(statistics.mean, zip(*results, strict=True))
        print(
            f"{name}, {len(results)} queries, {share:.0%} lost {'with' if mark else 'without'} a "
            f"mark: diffusion {ours:.3f} (offers a repair for {offered:.3f}), "
            f"n-gram {ngram:.3f}, nearest query {nearest:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
