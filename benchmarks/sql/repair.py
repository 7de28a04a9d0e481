"""Measures exact reconstruction of damaged queries, beside an n-gram and the nearest query."""

import difflib
import heapq
import itertools
import math
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from benchmarks.data import Row
from benchmarks.run import Run
from benchmarks.table import Table
from ctxchat.memory.core.errors import CtxchatError
from ctxchat.memory.sql.diffusion.features import MAX_NEIGHBOURS, Context
from ctxchat.memory.sql.diffusion.suggest import suggest
from ctxchat.memory.sql.tokens import normalised, tokens

MARK, END, ORDER, BEAM = "…", "<end>", 4, 12
SETS = {"sql_corpus": "Spider", "sparc": "SParC"}
Query = tuple[str, ...]


def measure(run: Run) -> Iterator[Table]:
    """How often `ctxchat sql repair` restores a damaged query exactly."""
    corpus = [canonical(row["sql"]) for row in run.sets.rows("sql_corpus", "train")]
    ngrams = NgramModel(corpus)

    def outcomes(sql: str, context: Context, share: float, mark: str) -> list[bool]:
        """Return whether a repair is suggested, and whether each of the three methods is right."""
        whole = tokens(sql.rstrip("; \n"))
        lost = random.Random(sql).sample(range(len(whole)), max(round(share * len(whole)), 1))
        text = " ".join(mark if index in lost else token for index, token in enumerate(whole))
        ours, damaged = (), canonical(text)
        with suppress(CtxchatError):
            ours = canonical(suggest(text, context))
        repairs = (ours, by_ngram(damaged, context, ngrams), by_nearest(damaged, context, corpus))
        return [bool(ours), *(repair == canonical(sql) for repair in repairs)]

    header, rows = ["Tokens lost"], defaultdict(list)
    for name in run.chosen(SETS):
        queries = run.subset(list(cases(run.sets.rows(name))), quick=10, usual_step=8)
        header += [f"{SETS.get(name, name)}, {len(queries)}: diffusion", "n-gram", "nearest"]
        for mark, share in itertools.product((MARK, ""), (0.15, 0.3)):
            inputs = [(sql, context, share, mark) for sql, context in queries]
            results = [run.saved(case, partial(outcomes, *case)) for case in inputs]
            suggested, ours, ngram, nearest = map(statistics.mean, zip(*results, strict=True))
            label = f"{share:.0%}, {'marked' if mark else 'unmarked'}"
            rows[label] += [f"{ours:.2f} ({suggested:.2f})", f"{ngram:.2f}", f"{nearest:.2f}"]
    yield Table(header, [[label, *cells] for label, cells in rows.items()])


def canonical(sql: str) -> Query:
    """Return the tokens, ignoring letter case, the kind of quotes and a last semicolon."""
    return tuple(normalised(token) for token in tokens(sql.rstrip("; \n")))


class NgramModel:
    def __init__(self, queries: Sequence[Query]) -> None:
        self.after: dict[Query, Counter[str]] = defaultdict(Counter)
        for query in queries:
            padded = (END,) * ORDER + query + (END,)
            for end, length in itertools.product(range(ORDER, len(padded)), range(ORDER)):
                self.after[padded[end - length : end]][padded[end]] += 1
        self._totals = {before: counts.total() for before, counts in self.after.items()}

    def probability(self, before: Query, token: str) -> float:
        """Return the probability of the next token, with Witten-Bell smoothing."""
        probability = 1e-5
        for length in range(ORDER):
            if counts := self.after.get(known := before[len(before) - length :]):
                kinds = len(counts)
                probability = (counts[token] + kinds * probability) / (self._totals[known] + kinds)
        return probability


def by_ngram(damaged: Query, context: Context, corpus: NgramModel) -> Query:
    """Repair by a 4-gram model of the corpus, mixed with one of the neighbours and the query."""
    local = NgramModel([*map(canonical, context.neighbours), damaged])
    common = [token for token, _ in corpus.after[()].most_common(40)]
    choices = {*common, *local.after[()], *map(normalised, context.parts[1])} - {MARK, END}

    def grown(beam: list[tuple[float, Query]], among: set[str]) -> list[tuple[float, Query]]:
        found = (
            (
                score
                + math.log(corpus.probability(q, token) + local.probability(q, token))
                - math.log(2),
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
    """Repair by aligning with the most similar known query, and copying the lost tokens from it."""
    left = set(damaged)
    known = [*map(canonical, context.neighbours), *corpus]
    near = heapq.nlargest(20, known, key=lambda q: len(left.intersection(q)) / len(left.union(q)))
    matchers = [difflib.SequenceMatcher(None, damaged, query, autojunk=False) for query in near]
    best, result = max(matchers, key=difflib.SequenceMatcher.ratio), []
    for kind, i, j, k, m in best.get_opcodes():
        ours, other = damaged[i:j], best.b[k:m]
        if kind == "insert" and MARK not in left:
            result += other
        result += (other[n] if t == MARK and n < len(other) else t for n, t in enumerate(ours))
    return tuple(result)


def cases(rows: Sequence[Row]) -> Iterator[tuple[str, Context]]:
    """Yield each query with its question and neighbours.

    In a dialogue, the neighbours are the queries before it. Otherwise they are on its database.
    """
    for row in rows:
        if "sql" in row:
            others = [
                other["sql"]
                for other in rows
                if other["db"] == row["db"] and canonical(other["sql"]) != canonical(row["sql"])
            ]
            drawn = random.Random(row["sql"]).sample(others, min(len(others), MAX_NEIGHBOURS))
            yield row["sql"], Context(row["question"], drawn)
        before: list[str] = []
        for question, answer in itertools.pairwise(row.get("messages", ())):
            if "sql" in answer:
                yield answer["sql"], Context(question["content"], before[:MAX_NEIGHBOURS])
                before = [answer["sql"], *before]
