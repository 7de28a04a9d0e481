"""Refuses repairs that SQLite would prepare, but that nobody would have written."""

from collections.abc import Callable

from sqlglot import exp

from ctxchat.memory.sql.diffusion.gaps import Repaired
from ctxchat.memory.sql.parser import parsed

IsNew = Callable[[exp.Expr], bool]


def is_plausible(repaired: Repaired) -> bool:
    """Only what the repair added is judged."""

    def is_new(node: exp.Expr) -> bool:
        leaves = node.find_all(exp.Identifier, exp.Literal)
        return any(leaf.meta.get("start") in span for leaf in leaves for span in repaired.added)

    found = parsed(repaired.sql)
    faults = (
        _has_unused_alias,
        _has_bare_condition,
        _chains_comparisons,
        _guesses_rows_to_change,
        _groups_by_a_stranger,
    )
    return bool(found and not any(f(tree, is_new) for tree in found.statements for f in faults))


def _has_unused_alias(tree: exp.Expr, is_new: IsNew) -> bool:
    """Almost any word prepares as an alias."""
    used = {name.name.lower() for name in tree.find_all(exp.Identifier) if not _is_alias(name)}
    aliases = filter(_is_alias, tree.find_all(exp.Identifier))
    return any(is_new(alias) and alias.name.lower() not in used for alias in aliases)


def _is_alias(name: exp.Identifier) -> bool:
    return name.arg_key == "alias" or isinstance(name.parent, exp.TableAlias)


def _has_bare_condition(tree: exp.Expr, is_new: IsNew) -> bool:
    """SQLite takes any value for a condition, as in `ON c.id`."""
    tested = (exp.Where, exp.Having, exp.Connector)
    values = tree.find_all(exp.Column, exp.Literal, exp.AggFunc, exp.Null)
    bare = (value for value in values if isinstance(value.parent, tested) or value.arg_key == "on")
    return any(isinstance(value, exp.Null) or is_new(value) for value in bare)


def _chains_comparisons(tree: exp.Expr, is_new: IsNew) -> bool:
    """SQLite also takes `status = 'paid' >= 5`."""
    tests = tree.find_all(exp.Predicate)
    return any(isinstance(test.parent, exp.Predicate) and is_new(test.parent) for test in tests)


def _guesses_rows_to_change(tree: exp.Expr, is_new: IsNew) -> bool:
    """Which rows an UPDATE or a DELETE touches is too grave to guess."""
    where = tree.args.get("where") if isinstance(tree, exp.Update | exp.Delete) else None
    return bool(where and is_new(where))


def _groups_by_a_stranger(tree: exp.Expr, is_new: IsNew) -> bool:
    """Whether plain results are grouped only by new keys, which the query uses nowhere else."""
    for group in tree.find_all(exp.Group):
        if not isinstance(select := group.parent, exp.Select):
            continue
        plain = [result for result in select.expressions if not result.find(exp.AggFunc)]
        joined = (join.args["on"] for join in select.args.get("joins", ()) if join.args.get("on"))
        used = {n.name.lower() for part in (*plain, *joined) for n in part.find_all(exp.Identifier)}
        is_stranger = (
            isinstance(key, exp.Column) and is_new(key) and key.name.lower() not in used
            for key in group.expressions
        )
        if plain and all(is_stranger):
            return True
    return False
