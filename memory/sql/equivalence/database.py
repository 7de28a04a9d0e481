"""A database of a few rows, whose cells are variables that keep to the schema."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import z3

from ctxchat.memory.sql.equivalence.evaluator import Problem
from ctxchat.memory.sql.equivalence.values import (
    Row,
    Truth,
    Value,
    both,
    either,
    negated,
    same,
)

Cell = int | float | str | None
Contents = dict[str, list[tuple[Cell, ...]]]


class SymbolicDatabase:
    def __init__(self, problem: Problem, names: Iterable[str], size: int) -> None:
        """Make the named tables and those that they refer to, each with up to `size` rows."""
        self._problem, self._schema, self._texts = problem, problem.schema, problem.texts
        self.tables: dict[str, list[Row]] = {}
        waiting = sorted(names)
        while waiting:
            if (name := waiting.pop(0)) in self._schema and name not in self.tables:
                self.tables[name] = [self._row(name, number) for number in range(size)]
                waiting += (reference.table for reference in self._schema[name].references)
        self.rules = both(*(rule for name in self.tables for rule in self._rules(name)))

    def is_readable(self) -> Truth:
        """Return the condition that cells are whole numbers or known strings, which read well."""
        texts = range(len(self._texts))
        return both(
            *(
                either(*(cell.term == n for n in texts))
                if cell.kind == "text"
                else z3.IsInt(cell.term)
                for cell in self._cells()
                if cell.kind != "integer"
            )
        )

    def has_no_ties(self) -> Truth:
        """Return the condition that no column has a value twice, so that nothing ties."""
        pairs = (p for rows in self.tables.values() for p in itertools.combinations(rows, 2))
        cells = (cell for a, b in pairs for cell in zip(a.values, b.values, strict=True))
        return both(*(negated(same([x], [y])) for x, y in cells))

    def random_assignment(self, numbers: Sequence[Fraction], rng: random.Random) -> Truth:
        """Return a condition that sets a few random cells to known strings or to these numbers."""
        cells, conditions = self._cells(), []
        for cell in rng.sample(cells, min(len(cells), rng.randint(1, 6))):
            choices = range(len(self._texts)) if cell.kind == "text" else numbers
            conditions.append(both(negated(cell.null), cell.term == rng.choice(choices)))
        return both(*conditions)

    def contents(self, model: z3.ModelRef) -> Contents:
        def holds(test: Truth) -> bool:
            return test if isinstance(test, bool) else z3.is_true(model.eval(test, True))

        def cell(value: Value) -> Cell:
            if holds(value.null):
                return None
            term = model.eval(value.term, True)
            number = Fraction(str(term.approx(9) if z3.is_algebraic_value(term) else term))
            if value.kind == "text":
                return self._text(number)
            return int(number) if number.denominator == 1 else float(number)

        return {
            name: [tuple(map(cell, row.values)) for row in rows if holds(row.present)]
            for name, rows in self.tables.items()
        }

    def _text(self, position: Fraction) -> str:
        """Return the known string at this position, or a new one that sorts just after it."""
        index = min(max(int(position), 0), len(self._texts) - 1)
        return self._texts[index] + ("" if position == index else f" {float(position - index):g}")

    def _cells(self) -> list[Value]:
        return [cell for rows in self.tables.values() for row in rows for cell in row.values]

    def _row(self, name: str, number: int) -> Row:
        table, row = self._schema[name], f"{name}[{number}]"
        not_null = {*table.not_null, *table.primary}
        cells = (
            self._problem.cell(f"{row}.{c}", name, c, c not in not_null) for c in table.columns
        )
        return Row(z3.Bool(row), tuple(cells))

    def _rules(self, name: str) -> Iterator[Truth]:
        """Yield the constraints of a table's unique keys and foreign keys."""
        table, rows = self._schema[name], self.tables[name]
        # Present rows come first, which spares the solver from trying their permutations.
        for earlier, later in itertools.pairwise(rows):
            yield either(earlier.present, negated(later.present))
        for key in filter(None, (table.primary, *table.unique)):
            for a, b in itertools.combinations(self._keys(name, key), 2):
                yield negated(both(a.present, b.present, same(a.values, b.values)))
        for columns, other, targets in table.references:
            if other in self.tables and len(targets or self._schema[other].primary) == len(columns):
                parents = self._keys(other, targets or self._schema[other].primary)
                for child in self._keys(name, columns):
                    matches = (both(p.present, same(p.values, child.values)) for p in parents)
                    yield either(negated(child.present), *matches)

    def _keys(self, name: str, key: Sequence[str]) -> list[Row]:
        """Return each row's key, which is present if the row is and no part of the key is NULL."""
        indexes = [list(self._schema[name].columns).index(column) for column in key]
        keys = [Row(r.present, tuple(r.values[i] for i in indexes)) for r in self.tables[name]]
        return [key.only_if(negated(either(*(v.null for v in key.values)))) for key in keys]
