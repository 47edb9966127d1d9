"""A SELECT whose rows each stay with one person: projections, a person's aggregates and windows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from hushstat.query.expressions import (
    AGGREGATES,
    Column,
    Expression,
    Literal,
    describe,
    is_call,
    walk,
)
from hushstat.query.personal import grouped
from hushstat.query.relations import Filter, Relation, Subquery, sources, stacked
from hushstat.query.sql.clauses import Clauses
from hushstat.query.sql.syntax import is_star, only, refuse
from hushstat.query.steps import Named
from hushstat.query.windows import has_window


def subquery(clauses: Clauses, alias: exp.TableAlias | None, extra: Named = ()) -> Subquery:
    """`extra` are further columns that the query around it needs."""
    rows = _selected(clauses, alias, extra)
    if not clauses.is_distinct:
        return rows
    if rows.keeps_columns:
        refuse(clauses.select.args["distinct"], "name the columns in place of *")
    columns = tuple((name, Column(name)) for name, _ in rows.outputs)
    return Subquery(rows, columns, tuple(column for _, column in columns), rows.label)


def union_of_rows(
    node: exp.Union, first: Subquery, second: Subquery, alias: exp.TableAlias | None
) -> Subquery:
    """Named columns are matched by their position, and those of * by their names."""
    for clause in filter(None, map(node.args.get, ("limit", "offset"))):
        refuse(clause, "among rows it lets one person's push out another's. Put it in the outer query")
    (mine, has_star), (theirs, also_star) = _shown(first), _shown(second)
    names = [column.name for column in alias.columns] if alias and alias.columns else mine
    if not len(names) == len(mine) == len(theirs) or has_star != also_star:
        refuse(node, "each SELECT of a UNION needs the same columns")
    halves = (
        Subquery(rows, tuple(zip(names, map(Column, own), strict=True)), keeps_columns=has_star)
        for rows, own in ((first, mine), (second, theirs))
    )
    label = (alias and alias.name) or "subquery"
    columns = tuple((name, Column(name)) for name in names)
    keys = tuple(column for _, column in columns) if node.args.get("distinct") else None
    if keys is not None and has_star:
        refuse(node, "write UNION ALL, or name the columns in place of *")
    return Subquery(stacked(next(halves), next(halves), label), columns, keys, label, has_star)


def _shown(rows: Subquery) -> tuple[list[str], bool]:
    return [name for name, _ in rows.outputs], rows.keeps_columns


def _selected(clauses: Clauses, alias: exp.TableAlias | None, extra: Named) -> Subquery:
    select = clauses.select
    if cut := select.args.get("limit") or select.args.get("offset"):
        refuse(
            cut,
            "among rows it lets one person's push out another's. Put it in the outer query or, for each "
            "person's first rows, write QUALIFY ROW_NUMBER() OVER (PARTITION BY person ORDER BY x) <= 3",
        )
    if clauses.sets is not None:
        refuse(select.args["group"], "totals can only be taken across people. Move them to the outer query")
    keys = tuple(clauses.keys.values()) if clauses.is_grouped else None

    def exact(expression: Expression) -> Expression:
        return clauses.with_aggregates(expression, lambda aggregate: aggregate.within_person(keys or ()))

    headers = [name or describe(exact(expression)) for name, expression in clauses.outputs]
    stars = [item for item in select.expressions if is_star(item)]
    if alias is not None and alias.columns:
        if stars or len(alias.columns) != len(headers):
            refuse(alias, "give one name for each column of the subquery")
        headers = [column.name for column in alias.columns]
    outputs = (*zip(headers, (exact(e) for _, e in clauses.outputs), strict=True), *extra)
    label, qualify = (alias and alias.name) or "subquery", clauses.qualify
    clauses.require_no_scalars(*(e for _, e in outputs), qualify, clauses.having)
    rows = clauses.rows()
    if keys is not None:
        if stars:
            refuse(stars[0], "a grouped subquery must name its keys and aggregates")
        having, qualify = clauses.having and exact(clauses.having), qualify and exact(qualify)
        if having is None and qualify is None and not any(has_window(e) for _, e in clauses.outputs):
            return replace(grouped(rows, outputs, keys), label=label)
        rows, outputs, qualify = _groups_first(clauses, rows, outputs, keys, having, qualify)
    if qualify is None:
        return Subquery(rows, outputs, None, label, bool(stars), _kept_from(stars, clauses))
    test = Column(f"QUALIFY of {label} {next(clauses.allowance.numbers)}")
    tested = Subquery(
        rows, (*outputs, (test.name, qualify)), None, label, bool(stars), _kept_from(stars, clauses)
    )
    return Subquery(
        Filter(tested, test), tuple((name, Column(name)) for name, _ in outputs), None, label, bool(stars)
    )


def _groups_first(
    clauses: Clauses,
    rows: Relation,
    outputs: Named,
    keys: tuple[Expression, ...],
    having: Expression | None,
    qualify: Expression | None,
) -> tuple[Relation, Named, Expression | None]:
    """The groups that pass HAVING, with hidden columns for keys and aggregates, and the rest over those."""
    later = [e for _, e in outputs if _has_own_window(e)]
    columns = [(name, e) for name, e in outputs if e not in later]
    known: dict[str, Expression] = {clauses.identity(e): Column(name) for name, e in columns}
    for part in (*keys, *_aggregates_in(filter(None, (having, qualify, *later)))):
        if (identity := clauses.identity(part)) not in known:
            columns.append((f"{describe(part)} in HAVING {len(known)}", part))
            known[identity] = Column(columns[-1][0])
    over_groups = partial(clauses.substituted, known=known)
    groups: Relation = grouped(rows, tuple(columns), keys)
    groups = Filter(groups, over_groups(having)) if having else groups
    outputs = tuple((name, over_groups(e) if e in later else Column(name)) for name, e in outputs)
    return groups, outputs, qualify and over_groups(qualify)


def _has_own_window(expression: Expression) -> bool:
    """One that is not inside an aggregate."""
    if is_call(expression, *AGGREGATES) or isinstance(expression, Column | Literal):
        return False
    return expression.function == "over" or any(map(_has_own_window, expression.arguments))


def _aggregates_in(expressions: Iterable[Expression]) -> list[Expression]:
    return [node for expression in expressions for node in walk(expression) if is_call(node, *AGGREGATES)]


def _kept_from(stars: list[exp.Expr], clauses: Clauses) -> str | None:
    """The table whose columns stay, unless all do."""
    labels = {source.label.casefold() for source in sources(clauses.written_source)}
    named: set[str] = set()
    for star in stars:
        only(star.this if isinstance(star, exp.Column) else star)
        named |= {star.table.casefold()} if isinstance(star, exp.Column) else labels
    if named - labels or 1 < len(named) < len(labels):
        refuse(stars[0], "select *, or one table's * together with named columns")
    return min(named) if named and named != labels else None
