"""The verdict on two queries: a proof if there is one, and else a search of small databases."""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Literal

import z3
from sqlglot import exp
from sqlglot.errors import SqlglotError

from ctxchat.memory.core.progress import UNWATCHED, Progress
from ctxchat.memory.sql.equivalence.assumptions import ALL_ASSUMPTIONS, NO_ASSUMPTIONS, Assumption
from ctxchat.memory.sql.equivalence.binder import Binder
from ctxchat.memory.sql.equivalence.bounded import BoundedEvaluator
from ctxchat.memory.sql.equivalence.database import SymbolicDatabase
from ctxchat.memory.sql.equivalence.evaluator import Problem
from ctxchat.memory.sql.equivalence.guess import guessed_schemas
from ctxchat.memory.sql.equivalence.plan import (
    Constant,
    Plan,
    Scan,
    UndecidedError,
    is_sorted,
    walk,
)
from ctxchat.memory.sql.equivalence.proof import Prover
from ctxchat.memory.sql.equivalence.reach import rows_at_once
from ctxchat.memory.sql.equivalence.reading import are_spelled_alike, read_pair
from ctxchat.memory.sql.equivalence.replay import Counterexample, replayed
from ctxchat.memory.sql.equivalence.schema import Schema
from ctxchat.memory.sql.equivalence.scope import Scope
from ctxchat.memory.sql.equivalence.values import Truth, both

SECONDS = 10.0
MIN_ROWS, MAX_ROWS = 3, 8
RANDOM_TRIES = 12
GUESSED = "whatever the types of the columns"
KEYS_HOLD = "provided that the keys hold"
NOT_CONFIRMED = (
    "they may differ by a function, a conversion or a tie, but no example held in SQLite"
)

# z3 has one context for the whole process, and the garbage collector runs on any thread.
_solver_lock = threading.Lock()
z3.Z3_enable_concurrent_dec_ref(z3.main_ctx().ref())


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["equivalent", "different", "unknown"]
    bound: int | None = None
    """The most rows that a table had in the databases checked. A proof has no bound."""
    reason: str = ""
    counterexample: Counterexample | None = None

    @property
    def is_proved(self) -> bool:
        return self.verdict == "equivalent" and self.bound is None

    def __str__(self) -> str:
        if self.verdict != "equivalent":
            return f"{self.verdict}: {self.reason}"
        checked = f"checked on all databases of up to {self.bound} rows a table"
        how = "proved for all databases" if self.is_proved else checked
        return f"equivalent: {', '.join(filter(None, (how, self.reason)))}"


def check_equivalence(
    a: str,
    b: str,
    schema: Schema | None = None,
    seconds: float = SECONDS,
    progress: Progress = UNWATCHED,
    most_rows: int = MAX_ROWS,
) -> Verdict:
    """Decide whether two queries are equivalent.

    Without a schema, they must be equivalent under every schema that they could be meant for.
    """
    with _solver_lock:
        deadline = time.monotonic() + seconds
        try:
            queries = read_pair(a, b)
            if are_spelled_alike(a, b):
                return Verdict("equivalent")
            if schema:
                return _Pair(queries, schema, deadline, progress).verdict(most_rows)
            pairs = (
                _Pair(queries, guessed, deadline, progress) for guessed in guessed_schemas(queries)
            )
            return _combined_verdict(pair.verdict(most_rows) for pair in pairs)
        except UndecidedError as error:
            return Verdict("unknown", reason=str(error))
        except RecursionError:
            return Verdict("unknown", reason="a query is nested too deeply")
        except (SqlglotError, z3.Z3Exception, ValueError) as error:
            return Verdict("unknown", reason=f"something in them is not supported: {error}")


def is_proved(a: str, b: str, seconds: float, progress: Progress = UNWATCHED) -> bool:
    """Whether the queries are equivalent by proof alone, without the slower bounded check."""
    return check_equivalence(a, b, None, seconds, progress, most_rows=0).is_proved


def _combined_verdict(verdicts: Iterator[Verdict]) -> Verdict:
    """Combine the verdicts under the guessed schemas into one."""
    first = next(verdicts)
    if first.verdict == "unknown":
        return first
    bounds = [first.bound]
    for other in verdicts:
        if first.verdict == "equivalent" and other.verdict == "unknown":
            return other
        if {first.verdict, other.verdict} == {"equivalent", "different"}:
            return Verdict("unknown", reason="it depends on the tables' columns; give the schema")
        bounds.append(other.bound)
    if first.verdict != "equivalent":
        return first
    return Verdict("equivalent", min(filter(None, bounds), default=None), GUESSED)


def _bind_all(queries: Sequence[exp.Expr], schema: Schema, scope: Scope) -> tuple[Plan, ...]:
    return tuple(Binder(schema).query(query, scope).plan for query in queries)


class _Pair:
    """Two queries under one schema."""

    def __init__(
        self, queries: Sequence[exp.Expr], schema: Schema, deadline: float, progress: Progress
    ) -> None:
        self._queries = queries
        self._plans = _bind_all(queries, schema, Scope())
        nodes = list(walk(self._plans))
        self._constants = [node.value for node in nodes if isinstance(node, Constant)]
        texts = {"", "a", "b", "z"}
        for text in (value for value in self._constants if isinstance(value, str)):
            # The string may be a LIKE pattern, so strings that match it are added too.
            texts |= {text, text.replace("%", ""), text.replace("%", "x").swapcase()}
        self._tables = {node.table for node in nodes if isinstance(node, Scan)}
        self._problem_assuming = partial(
            Problem, schema, sorted(texts), deadline=deadline, check=progress.check
        )
        self._problem = self._problem_assuming(ALL_ASSUMPTIONS)

    def verdict(self, most_rows: int) -> Verdict:
        if Prover(self._problem_assuming(NO_ASSUMPTIONS)).proves(
            *self._plans_assuming(NO_ASSUMPTIONS)
        ):
            return Verdict("equivalent")
        verdict = self._search(most_rows)
        if verdict.verdict != "equivalent":
            return verdict
        return self._without_assumptions(verdict.bound or 0)

    def _plans_assuming(self, assumed: frozenset[Assumption]) -> tuple[Plan, ...]:
        if Assumption.QUOTES in assumed:
            return self._plans
        return _bind_all(self._queries, self._problem.schema, Scope(quotes_may_be_columns=True))

    def _without_assumptions(self, bound: int) -> Verdict:
        """Check queries that agree under every assumption again, this time with none."""
        for size in range(1, bound + 1):
            if self._may_differ(NO_ASSUMPTIONS, size):
                return Verdict("unknown", reason=self._needed_assumption(size).value)
        tables = (self._problem.schema[name] for name in self._tables)
        has_keys = any(t.references or not t.not_null.issuperset(t.primary) for t in tables)
        return Verdict("equivalent", bound, KEYS_HOLD if has_keys else "")

    def _needed_assumption(self, size: int) -> Assumption:
        """Drop the assumptions one by one, and return the first that the verdict rests on."""
        assumed = ALL_ASSUMPTIONS
        *others, last = Assumption
        for assumption in others:
            assumed -= {assumption}
            if self._may_differ(assumed, size):
                return assumption
        return last

    def _may_differ(self, assumed: frozenset[Assumption], max_rows: int) -> bool:
        """Whether, under these assumptions, the queries differ on some database of this size."""
        problem = self._problem_assuming(assumed)
        database = SymbolicDatabase(problem, self._tables, max_rows)
        differ = BoundedEvaluator(problem, database).differ(*self._plans_assuming(assumed))
        return problem.solve(database.rules, differ) is not None

    def _search(self, most_rows: int) -> Verdict:
        """Look for a counterexample among small databases, under every assumption."""
        least_rows = max([MIN_ROWS, *(n for p in self._plans for n in rows_at_once(p).values())])
        so_far = Verdict("unknown", reason=f"it would take {least_rows} rows a table to check")
        try:
            for size in range(1, most_rows + 1):
                database = SymbolicDatabase(self._problem, self._tables, size)
                bounded = BoundedEvaluator(self._problem, database)
                differ = bounded.differ(*self._plans)
                if (model := self._problem.solve(database.rules, differ)) is not None:
                    so_far = Verdict("unknown", size, NOT_CONFIRMED)
                    if counterexample := self._confirmed(database, differ, model):
                        return Verdict(
                            "different", size, "this database tells them apart", counterexample
                        )
                    if size > least_rows:
                        break
                elif size >= least_rows:
                    so_far = self._bounded_verdict(size, database, bounded)
                    if so_far.verdict == "equivalent" and size > least_rows:
                        break
        except UndecidedError:
            if so_far.bound is None:
                raise
        return so_far

    def _bounded_verdict(
        self, size: int, database: SymbolicDatabase, bounded: BoundedEvaluator
    ) -> Verdict:
        """Return `equivalent` up to `size` rows, or `unknown` if a goal needs more rows."""
        for description, goal in bounded.reach.goals:
            if self._problem.solve(database.rules, goal) is None:
                reason = f"they agree on up to {size} rows a table, but so few cannot {description}"
                return Verdict("unknown", size, reason)
        return Verdict("equivalent", size)

    def _confirmed(
        self, database: SymbolicDatabase, differ: Truth, model: z3.ModelRef
    ) -> Counterexample | None:
        """Return the first of the solver's databases on which the queries differ in SQLite too."""
        in_order = any(map(is_sorted, self._plans))
        for candidate in self._models(database, differ, model):
            contents = database.contents(candidate)
            backwards = {name: rows[::-1] for name, rows in contents.items()}
            for rows in (contents, backwards):
                if counterexample := replayed(
                    self._queries, self._problem.schema, rows, in_order=in_order
                ):
                    return counterexample
        return None

    def _models(
        self, database: SymbolicDatabase, differ: Truth, first: z3.ModelRef
    ) -> Iterator[z3.ModelRef]:
        """Yield databases on which the solver sees a difference, the most readable first.

        The solver knows nothing of opaque functions, so it can take several tries to find a real
        one.
        """
        constants = (
            Fraction(str(value)) for value in self._constants if not isinstance(value, str)
        )
        numbers = sorted({n + step for n in (Fraction(2), *constants) for step in (-1, 0, 1)})
        rng, is_readable = random.Random(0), database.is_readable()
        nudges = (database.random_assignment(numbers, rng) for _ in range(RANDOM_TRIES))
        for preference in (both(is_readable, database.has_no_ties()), is_readable, *nudges):
            if (model := self._problem.solve(database.rules, differ, preference)) is not None:
                yield model
        yield first
