"""SELECTs that aggregate across people, whose aggregates get noise, and those that read their results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query import released
from hushstat.query.expressions import Column, Expression, Literal, call, describe, joined, replace_columns
from hushstat.query.model import Query, Statistic
from hushstat.query.presentation import Part
from hushstat.query.sql.aggregates import Aggregate
from hushstat.query.sql.clauses import Clauses
from hushstat.query.sql.results import Finished, Results, Unique, distinct_names
from hushstat.query.sql.stand_ins import is_reference
from hushstat.query.sql.syntax import is_star, refuse, row_count
from hushstat.query.steps import Pairing, Regrouping, Selection, Stack, Step
from hushstat.query.windows import Sort, Window


class _Groups(NamedTuple):
    step: Step
    keys: Sequence[Expression]
    aggregates: Sequence[Expression]


_Grouper = Callable[[list[Expression], list[Aggregate]], _Groups]


def finished(clauses: Clauses, results: Results) -> Finished:
    reads_results = results.holds(clauses.source)
    if not reads_results:
        for star in filter(is_star, clauses.select.expressions):
            refuse(star, "raw rows are never released. Select keys and aggregates such as COUNT(*)")
    if not clauses.outputs:
        raise InputError("The SELECT has no columns. Ask for an aggregate such as COUNT(*).")
    names = distinct_names(name or _default_name(e, clauses, reads_results) for name, e in clauses.outputs)
    order, having = clauses.order(names), clauses.having
    finish: Callable[[Expression], Expression]
    if not reads_results:
        step, finish, unique = _grouped(clauses, results, partial(_across_people, clauses, results, names))
        step = _with_scalars(step, clauses, results)
    else:
        rows, unique = results.rows(clauses.resolved_source)
        step = _with_scalars(rows, clauses, results)
        finish = partial(results.bound, relation=clauses.resolved_source)
        where = joined("and", *clauses.conditions) if clauses.conditions else None
        if clauses.is_grouped:
            step, finish, unique = _grouped(
                clauses, results, partial(_regrouped, results, step, where, finish)
            )
            step = _with_scalars(step, clauses, results)
        else:
            having = where
    selection = Selection(
        results.numbered(finish(expression) for _, expression in clauses.outputs),
        having and finish(having),
        tuple(replace(sort, expression=finish(sort.expression)) for sort in order),
        row_count(clauses.select.args.get("limit")),
        row_count(clauses.select.args.get("offset")) or 0,
        step,
        clauses.qualify and finish(clauses.qualify),
        clauses.is_distinct,
    )
    uses = (results.uses(clauses.source) if reads_results else 1) * len(clauses.sets or [()])
    return results.finished(
        selection, names, unique, uses + sum(results.scalars[s].uses for s in clauses.scalars)
    )


def scalar(inner: Clauses, outer: Clauses, results: Results) -> Expression:
    """A subquery whose one figure stands in an expression of `outer`."""
    result = results.copied(finished(inner, results))
    if result.unique != frozenset() or len(result.names) != 1:
        refuse(inner.select, "as a value, a subquery must give one figure. Leave out GROUP BY, or JOIN it")
    (reference,) = result.selection.references
    results.scalars[reference] = result
    outer.scalars.append(reference)
    return reference


def union(node: exp.Union, branches: list[Finished], results: Results) -> Finished:
    names = branches[0].names
    if any(len(branch.names) != len(names) for branch in branches):
        refuse(node, "each SELECT of a UNION needs the same number of columns")
    stack = Stack(tuple(branch.selection for branch in branches))
    stacked = Selection(
        results.numbered(stack.references), source=stack, distinct=bool(node.args.get("distinct"))
    )
    table = results.as_table(Finished(stacked, names, None, sum(branch.uses for branch in branches)), "union")
    last = exp.Select(**{clause: node.args.get(clause) for clause in ("order", "limit", "offset")})
    return finished(
        Clauses(last, results.without_stars([exp.Star()], table), table, [], results.names), results
    )


def _with_scalars(step: Step | None, clauses: Clauses, results: Results) -> Step:
    figures: list[Step] = [results.scalars[reference].selection for reference in clauses.scalars]
    if step is None and not figures:
        raise InputError("A SELECT needs FROM.")
    return reduce(partial(Pairing, outer=True), figures if step is None else [step, *figures])


def _default_name(expression: Expression, clauses: Clauses, reads_results: bool) -> str:
    def named(aggregate: Aggregate) -> Expression:
        if (
            reads_results
            or aggregate.name == "grouping"
            or _is_own_key(aggregate, clauses)
            or _is_of_values(aggregate)
        ):
            return Column(aggregate.default_name)
        return Column(_statistic(aggregate, clauses).name)

    def plain(column: Column) -> Column:
        return (
            Column("random" if released.is_random(column) else "subquery") if is_reference(column) else column
        )

    return describe(replace_columns(clauses.with_aggregates(expression, named), plain))


def _is_own_key(aggregate: Aggregate, clauses: Clauses) -> bool:
    """As in MAX(city) ... GROUP BY city."""
    picks = aggregate.name in ("min", "max", "any_value") and aggregate.condition is None
    return picks and clauses.sets is None and clauses.identity(aggregate.value) in clauses.keys


def _grouped(
    clauses: Clauses, results: Results, group: _Grouper
) -> tuple[Step, Callable[[Expression], Expression], Unique]:
    """The groups, how to write an expression over them, and the columns that tell them apart."""
    asked = [a for a in clauses.aggregates if a.name != "grouping" and not _is_own_key(a, clauses)]
    count = len(clauses.keys)
    rolled_up: Sequence[Expression] = [Literal(0)] * count
    if clauses.sets is None:
        step, keys, aggregates = group(list(clauses.keys.values()), asked)
    else:
        step = _stacked(clauses, results, partial(group, aggregates=asked))  # type: ignore[call-arg]
        columns = step.references
        keys, rolled_up, aggregates = columns[:count], columns[count : 2 * count], columns[2 * count :]
    known = dict(zip(clauses.keys, keys, strict=True))

    def value(aggregate: Aggregate) -> Expression:
        if aggregate in asked:
            return aggregates[asked.index(aggregate)]
        if (identity := clauses.identity(aggregate.value)) not in known:
            refuse(aggregate.node, "GROUPING takes keys of GROUP BY")
        return rolled_up[list(known).index(identity)] if aggregate.name == "grouping" else known[identity]

    def finish(expression: Expression) -> Expression:
        whole = known.get(clauses.identity(expression))
        return whole or clauses.with_aggregates(clauses.substituted(expression, known), value)

    return step, finish, frozenset(keys) if clauses.sets is None else None


def _stacked(clauses: Clauses, results: Results, group: Callable[[list[Expression]], _Groups]) -> Selection:
    """Each set's groups: all the keys, a 1 for each key that the set leaves out, and the aggregates.

    A total follows the groups that it is the total of.
    """
    tables = []
    for chosen in clauses.sets or ():
        own = [identity for identity in clauses.keys if identity in chosen]
        step, keys, aggregates = group([clauses.keys[identity] for identity in own])
        values = [
            keys[own.index(identity)] if identity in own else Literal(None) for identity in clauses.keys
        ]
        rolled_up = [Literal(int(identity not in own)) for identity in clauses.keys]
        tables.append(Selection(results.numbered((*values, *rolled_up, *aggregates)), source=step))
    stack, count = Stack(tuple(tables)), len(clauses.keys)
    columns = stack.references
    order = tuple(Sort(columns[i + shift]) for i in range(count) for shift in (count, 0))
    return Selection(results.numbered(columns), order=order, source=stack)


def _statistic(aggregate: Aggregate, clauses: Clauses) -> Statistic:
    return aggregate.statistic(clauses.is_person)


def _is_of_values(aggregate: Aggregate) -> bool:
    return aggregate.distinct and aggregate.name in ("sum", "avg")


def _across_people(
    clauses: Clauses,
    results: Results,
    names: Sequence[str],
    keys: list[Expression],
    aggregates: list[Aggregate],
) -> _Groups:
    """SUM(DISTINCT x) is over the values of x that partition selection releases, which are a table too."""
    measure = partial(_measured, clauses, results, names)
    plain = [aggregate for aggregate in aggregates if not _is_of_values(aggregate)]
    groups = measure(keys, plain) if plain or not aggregates else None
    found = dict(zip(plain, groups.aggregates if groups else (), strict=True))
    for aggregate in filter(_is_of_values, aggregates):
        step, (*own, value), _ = measure([*keys, call("to_number", aggregate.filtered)], [])
        ((name, _),) = results.numbered([value])
        summed = Regrouping(step, results.numbered(own), ((name, Window(aggregate.name, (value,))),))
        *regrouped, found[aggregate] = summed.references
        if groups is None:
            groups = _Groups(summed, regrouped, ())
        else:
            pairs = tuple(zip(groups.keys, regrouped, strict=True))
            groups = groups._replace(step=Pairing(groups.step, summed, pairs, outer=True, nulls_match=True))
    assert groups is not None
    return groups._replace(aggregates=[found[aggregate] for aggregate in aggregates])


def _measured(
    clauses: Clauses,
    results: Results,
    names: Sequence[str],
    keys: list[Expression],
    aggregates: list[Aggregate],
) -> _Groups:
    if any(map(clauses.is_person, keys)):
        raise InputError(
            "Grouping by the person asks about single people. Do it in a subquery and aggregate that, as "
            "in SELECT AVG(total) FROM (SELECT SUM(x) AS total FROM t GROUP BY person)."
        )
    clauses.require_no_scalars(*keys, *(part for aggregate in aggregates for part in aggregate.reads))
    if not clauses.keys and not keys and not aggregates:
        for _, expression in clauses.outputs:
            clauses.substituted(expression, {})
        raise InputError("This query asks nothing of the table. Ask for an aggregate such as COUNT(*).")
    # Asking only which groups there are still needs a measurement.
    statistics = tuple(_statistic(aggregate, clauses) for aggregate in aggregates) or (Statistic("people"),)
    selected = {
        clauses.identity(e): name for name, (_, e) in reversed([*zip(names, clauses.outputs, strict=True)])
    }
    key_names = tuple(selected.get(clauses.identity(key), describe(key)) for key in keys)
    query = Query(clauses.rows(), tuple(keys), statistics)
    step, positions = results.measured(Part(query, key_names, clauses.sets is not None))
    figures = [released.statistic(position) for position in positions[: len(aggregates)]]
    return _Groups(step, [released.key(i) for i in range(len(keys))], figures)


def _regrouped(
    results: Results,
    step: Step,
    where: Expression | None,
    bound: Callable[[Expression], Expression],
    keys: list[Expression],
    aggregates: list[Aggregate],
) -> _Groups:
    summaries = [aggregate.over_results(keys) for aggregate in aggregates]
    # A step of its own computes what is grouped, since that may hold windows.
    inputs = map(bound, (*keys, *(value for _, value in summaries)))
    rows = Selection(results.numbered(inputs), where and bound(where), source=step)
    columns = rows.references
    named = results.numbered(columns)
    windows = tuple(
        (name, replace(summary, arguments=(column, *summary.arguments[1:])))
        for (name, column), (summary, _) in zip(named[len(keys) :], summaries, strict=True)
    )
    regrouping = Regrouping(rows, named[: len(keys)], windows)
    return _Groups(regrouping, regrouping.references[: len(keys)], regrouping.references[len(keys) :])
