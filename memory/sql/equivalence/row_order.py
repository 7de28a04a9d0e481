"""What decides the order in which SQLite reads the rows of a plan."""

from collections.abc import Hashable, Iterator

from ctxchat.memory.sql.equivalence.plan import (
    Call,
    Combine,
    Constant,
    Filter,
    Group,
    Join,
    Node,
    Plan,
    Project,
    Scalar,
    Top,
    walk,
)


def row_order(plan: Plan) -> Hashable:
    """Return a value that is equal for plans that SQLite reads in the same order.

    The plan's conditions are part of the value, because they decide which index is used.
    """
    conditions: set[Hashable] = set()
    return _sources(plan, conditions), frozenset(conditions)


def _sources(plan: Plan, conditions: set[Hashable]) -> Hashable:
    """Return the plan's structure without its conditions, which are added to `conditions`."""
    if isinstance(plan, Filter | Join):
        conditions.update(map(_canonical, _conjuncts(plan.test)))
    match plan:
        case Filter() | Project():
            return _sources(plan.source, conditions)
        case Join():
            return plan.side, _sources(plan.left, conditions), _sources(plan.right, conditions)
        case Group():
            return plan.clause, plan.keys, _results(plan), row_order(plan.source)
        case Combine():
            return plan.name, _results(plan), row_order(plan.left), row_order(plan.right)
        case Top():
            return plan.keys, _results(plan), row_order(plan.source)
    return plan


def _results(plan: Plan) -> Hashable:
    """Return the columns that are selected below a plan, to which its keys refer by number."""
    return tuple(node.columns for node in walk(plan) if isinstance(node, Project))


def _conjuncts(test: Scalar) -> Iterator[Scalar]:
    """Yield the parts of an AND, less those that are the same for every row."""
    if isinstance(test, Call) and test.name in ("and", "holds"):
        for argument in test.arguments:
            yield from _conjuncts(argument)
    elif not all(isinstance(n, Call | Constant) for n in walk(test) if isinstance(n, Node)):
        yield test


def _canonical(test: Scalar) -> Hashable:
    """Return the same value for a comparison and its mirror image, and for ANDs in any order."""
    if not isinstance(test, Call):
        return test
    arguments = tuple(map(_canonical, test.arguments))
    if test.name in ("=", "is", "and"):
        return test.name, frozenset(arguments)
    return ("<", arguments[::-1]) if test.name == ">" else (test.name, arguments)
