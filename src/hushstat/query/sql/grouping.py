"""ROLLUP, CUBE and GROUPING SETS, as plain lists of the keys in each set."""

from collections.abc import Sequence
from itertools import combinations, product
from math import prod

from sqlglot import exp

from hushstat.query.sql.syntax import only, refuse

MAX_SETS = 64

Keys = list[exp.Expr]


def grouping_sets(group: exp.Group) -> list[Keys] | None:
    """None for a plain GROUP BY."""
    only(group, "expressions", "all", "rollup", "cube")
    if group.args.get("rollup") or group.args.get("cube"):  # WITH ROLLUP, or WITH CUBE
        return _subsets(group, group.expressions, every=not group.args.get("rollup"))
    if not any(isinstance(node, exp.Rollup | exp.Cube | exp.GroupingSets) for node in group.expressions):
        return None
    choices = list(map(_sets, group.expressions))
    _require_few(group, prod(map(len, choices)))
    return [[key for keys in chosen for key in keys] for chosen in product(*choices)]


def keys_in(node: exp.Expr) -> Keys:
    """Several in brackets go together."""
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node]


def _sets(node: exp.Expr) -> list[Keys]:
    if isinstance(node, exp.GroupingSets):
        return [keys for inner in node.expressions for keys in _sets(inner)]
    if isinstance(node, exp.Rollup | exp.Cube):
        return _subsets(node, node.expressions, every=isinstance(node, exp.Cube))
    return [keys_in(node)]


def _subsets(node: exp.Expr, items: Sequence[exp.Expr], *, every: bool) -> list[Keys]:
    _require_few(node, 2 ** len(items) if every else len(items) + 1)
    sizes = range(len(items), -1, -1)
    chosen = [c for size in sizes for c in (combinations(items, size) if every else [items[:size]])]
    return [[key for item in subset for key in keys_in(item)] for subset in chosen]


def _require_few(node: exp.Expr, count: int) -> None:
    if not 0 < count <= MAX_SETS:
        refuse(node, f"a query may have 1 to {MAX_SETS} sets of keys. List those you need in GROUPING SETS")
