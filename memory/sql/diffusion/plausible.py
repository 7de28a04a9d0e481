"""Refuses repairs that SQLite would prepare, but that nobody would have written."""

from collections.abc import Callable

from sqlglot import exp

from ctxchat.memory.sql.diffusion.gaps import Repaired
from ctxchat.memory.sql.parser import parsed

IsNew = Callable[[exp.Expr], bool]


def is_plausible(repaired: Repaired) -> bool:
    """Whether the repaired query parses, and the text that the repair added has no fault."""

    def is_new(node: exp.Expr) -> bool:
        leaves = node.find_all(exp.Identifier, exp.Literal)
        return any(leaf.meta.get("start") in span for leaf in leaves for span in repaired.added)

    if not (query := parsed(repaired.sql)):
        return False
    faults = (
        _has_unused_alias,
        _has_bare_condition,
        _chains_comparisons,
        _guesses_rows_to_change,
        _groups_by_unrelated_columns,
    )
    return not any(has_fault(tree, is_new) for tree in query.statements for has_fault in faults)


def _has_unused_alias(tree: exp.Expr, is_new: IsNew) -> bool:
    """Whether the repair added an unused alias. SQLite accepts almost any word as an alias."""
    used = {name.name.lower() for name in tree.find_all(exp.Identifier) if not _is_alias(name)}
    aliases = filter(_is_alias, tree.find_all(exp.Identifier))
    return any(is_new(alias) and alias.name.lower() not in used for alias in aliases)


def _is_alias(name: exp.Identifier) -> bool:
    return name.arg_key == "alias" or isinstance(name.parent, exp.TableAlias)


def _has_bare_condition(tree: exp.Expr, is_new: IsNew) -> bool:
    """Whether a mere value serves as a condition, as in `ON c.id`, which SQLite accepts."""
    tested = (exp.Where, exp.Having, exp.Connector)
    values = tree.find_all(exp.Column, exp.Literal, exp.AggFunc, exp.Null)
    bare = (value for value in values if isinstance(value.parent, tested) or value.arg_key == "on")
    return any(isinstance(value, exp.Null) or is_new(value) for value in bare)


def _chains_comparisons(tree: exp.Expr, is_new: IsNew) -> bool:
    """Whether the repair chains comparisons, as in `status = 'paid' >= 5`, which SQLite accepts."""
    tests = tree.find_all(exp.Predicate)
    return any(isinstance(test.parent, exp.Predicate) and is_new(test.parent) for test in tests)


def _guesses_rows_to_change(tree: exp.Expr, is_new: IsNew) -> bool:
    """Whether the repair wrote in the WHERE of an UPDATE or a DELETE, which is too risky."""
    where = tree.args.get("where") if isinstance(tree, exp.Update | exp.Delete) else None
    return bool(where and is_new(where))


def _groups_by_unrelated_columns(tree: exp.Expr, is_new: IsNew) -> bool:
    """Whether plain results are grouped only by new keys, which the query uses nowhere else."""
    for group in tree.find_all(exp.Group):
        if not isinstance(select := group.parent, exp.Select):
            continue
        plain = [result for result in select.expressions if not result.find(exp.AggFunc)]
        joined = (join.args["on"] for join in select.args.get("joins", ()) if join.args.get("on"))
        used = {n.name.lower() for part in (*plain, *joined) for n in part.find_all(exp.Identifier)}
        are_unrelated = (
            isinstance(key, exp.Column) and is_new(key) and key.name.lower() not in used
            for key in group.expressions
        )
        if plain and all(are_unrelated):
            return True
    return False
