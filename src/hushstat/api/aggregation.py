"""A question built in Python: its keys and statistics, and the steps that follow the noise for free."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from hushstat.api.statistics import Measure
from hushstat.api.terms import Written, formula, listed, named
from hushstat.errors import InputError
from hushstat.privacy.cost import Amount
from hushstat.query import released
from hushstat.query.builder import Term
from hushstat.query.expressions import (
    AGGREGATES,
    Call,
    Column,
    Expression,
    Literal,
    call,
    columns_in,
    has_aggregate,
    joined,
    replace_columns,
)
from hushstat.query.model import Query, Statistic
from hushstat.query.presentation import Part, Presentation
from hushstat.query.steps import Measured, Named, Regrouping, Selection
from hushstat.query.windows import Sort, Window, has_window
from hushstat.records import record
from hushstat.releases.job import Question

if TYPE_CHECKING:
    from hushstat.api.protected import Protected
    from hushstat.releases.release import Release

_SUMMARIES = {"count": "count", "sum": "sum", "mean": "avg", "std": "stddev_pop", "variance": "var_pop"}


@record
class Grouped:
    table: "Protected"
    keys: Named

    def agg(self, *statistics: Term | Sequence[Term], **renamed: Term) -> "Aggregation":
        """Statistics such as `hs.count()`, or arithmetic on them such as `hs.sum("x") / hs.count()`."""
        keys = [key for _, key in self.keys]
        shown = tuple((name, released.key(keys.index(key))) for name, key in self.keys)
        groups = Aggregation(self, (), Selection(shown))
        outputs: list[tuple[str, Expression]] = list(shown)
        for name, expression in _figures(statistics, renamed):
            if not any(isinstance(column, Measure) for column in columns_in(expression)):
                raise InputError("agg takes statistics such as hs.count() or hs.mean('amount').")
            groups, figure = groups.bound(expression)
            outputs.append((name, figure))
        return replace(groups, selection=Selection(tuple(dict.fromkeys(outputs))))  # each is shown once


@dataclass(frozen=True, repr=False)
class Aggregation:
    """In its methods, `col("n")` and SQL text name the columns of the result so far."""

    grouped: Grouped
    statistics: tuple[Statistic, ...]
    selection: Selection

    def __repr__(self) -> str:
        columns = ", ".join(name for name, _ in self.selection.outputs)
        return f"<Question with the columns {columns}. Call .publish(epsilon=...) to get its figures.>"

    def with_columns(self, **columns: Written) -> "Aggregation":
        """Add columns computed from the result's own, or put them in the place of those of their names."""
        result, outputs = self._closed_off(), {}
        for name, term in columns.items():
            result, outputs[name] = result.bound(formula(term))
        return result._with(outputs=tuple((dict(result.selection.outputs) | outputs).items()))

    def where(self, condition: Written) -> "Aggregation":
        """Keep the groups that meet a condition, as HAVING does."""
        result, test = self._closed_off().bound(formula(condition))
        if has_window(test):
            return result._with(qualify=test)
        return result._with(having=joined("and", *filter(None, (result.selection.having, test))))

    having = where

    def select(self, *names: str | Sequence[str]) -> "Aggregation":
        """Show only these columns, in this order."""
        return self._with(outputs=tuple((name, self._column(name)) for name in listed(names)))

    def order_by(self, *keys: Written | Sequence[Written], descending: bool = False) -> "Aggregation":
        """Rows that tie keep their order, and missing values come last."""
        result, order = self if self.selection.limit is None else self._closed_off(), []
        for key in listed(keys):
            result, expression = result.bound(Column(key) if isinstance(key, str) else formula(key))
            order.append(Sort(expression, descending))
        return result._with(order=(*order, *result.selection.order))

    def limit(self, rows: int) -> "Aggregation":
        if not isinstance(rows, Integral) or rows < 0:
            raise InputError(f"limit takes a whole number of rows, such as 10, not {rows!r:.40}.")
        return (self if self.selection.limit is None else self._closed_off())._with(limit=int(rows))

    def group_by(self, *keys: Written | Sequence[Written]) -> "Regrouped":
        return Regrouped(self, tuple(map(named, listed(keys))))

    def agg(self, *statistics: Term | Sequence[Term], **renamed: Term) -> "Aggregation":
        """Over all the result's rows."""
        return self.group_by().agg(*statistics, **renamed)

    def question(self) -> Question:
        table, keys = self.grouped.table, self.grouped.keys
        query, names = (
            Query(table.relation, tuple(e for _, e in keys), self.statistics),
            tuple(n for n, _ in keys),
        )
        return Question(
            query, Presentation(**vars(self.selection), parts=(Part(query, names),)), names, table.sources
        )

    def publish(self, epsilon: Amount = 1, **options: Any) -> "Release":
        """Charge the budget and release the figures. Asking the same again is free.

        The options are the fields of `hushstat.measure.options.Options`, and docs/reference.md has them.
        """
        return self.grouped.table.publish(self.question(), epsilon, options)

    def bound(self, expression: Expression) -> tuple["Aggregation", Expression]:
        """The expression over the step before, and the question with any statistic that it adds."""
        if has_aggregate(expression):
            raise InputError(
                "Over a result's rows, write a window such as col('n').sum().over(), or agg(...)."
            )
        asked = (column.statistic for column in columns_in(expression) if isinstance(column, Measure))
        statistics = tuple(dict.fromkeys((*self.statistics, *asked)))

        def column(one: Column) -> Expression:
            if not isinstance(one, Measure):
                return self._column(one.name)
            if not isinstance(self.selection.source, Measured):
                raise InputError(f"Ask for {one.name} in the first agg(...), and name it here with col(...).")
            return released.statistic(statistics.index(one.statistic))

        return replace(self, statistics=statistics), replace_columns(expression, column)

    def _column(self, name: str) -> Expression:
        outputs = {own.casefold(): expression for own, expression in self.selection.outputs}
        if str(name).casefold() not in outputs:
            known = ", ".join(own for own, _ in self.selection.outputs) or "none"
            raise InputError(
                f"The result has no column {name!r}. It has: {known}. Raw rows are never released."
            )
        return outputs[name.casefold()]

    def _with(self, **clauses: Any) -> "Aggregation":
        return replace(self, selection=replace(self.selection, **clauses))

    def _closed_off(self) -> "Aggregation":
        """What follows a window or a limit needs a step of its own."""
        last = self.selection
        read = (*(e for _, e in last.outputs), *(sort.expression for sort in last.order))
        if last.limit is None and last.qualify is None and not any(map(has_window, read)):
            return self
        return replace(self, selection=Selection(_passed_on(last), source=last))


@record
class Regrouped:
    """Groups of a result's rows."""

    result: Aggregation
    keys: Named

    def agg(self, *statistics: Term | Sequence[Term], **renamed: Term) -> Aggregation:
        last = self.result.selection
        rows = replace(self.result, selection=Selection(_passed_on(last), source=last))
        summaries: dict[Window, Column] = {}

        def summarised(expression: Expression) -> Expression:
            if (window := _summary(expression)) is not None:
                window = replace(window, arguments=tuple(rows.bound(a)[1] for a in window.arguments))
                name = f"\0{len(summaries)}"
                return summaries.setdefault(window, Regrouping(last, (), ((name, window),)).references[0])
            if isinstance(expression, Call):
                return call(expression.function, *map(summarised, expression.arguments))
            if isinstance(expression, Column):
                raise InputError(f"Put {expression.name} inside a statistic such as hs.sum or hs.mean.")
            return expression

        figures = [(name, summarised(expression)) for name, expression in _figures(statistics, renamed)]
        keys = tuple((name, rows.bound(key)[1]) for name, key in self.keys)
        if any(has_window(key) for _, key in keys):
            raise InputError("group_by cannot take a window. Add it as a column with with_columns first.")
        step = Regrouping(last, keys, tuple((column.name, window) for window, column in summaries.items()))
        shown = zip((name for name, _ in keys), step.references, strict=False)
        return replace(self.result, selection=Selection((*shown, *figures), source=step))


def _summary(expression: Expression) -> Window | None:
    if isinstance(expression, Call) and expression.function in AGGREGATES:
        return Window(expression.function, expression.arguments)
    if not isinstance(expression, Measure):
        return None
    asked = expression.statistic
    value = asked.value or Literal(1)
    if asked.kind == "quantile":
        return Window("quantile", (value, Literal(asked.quantile)))
    if asked.kind not in _SUMMARIES:
        raise InputError(f"{asked.name} needs the rows themselves. Ask for it in the first agg(...).")
    is_present = isinstance(value, Call) and value.function == "present"
    return Window(
        _SUMMARIES[asked.kind], value.arguments if isinstance(value, Call) and is_present else (value,)
    )


def _passed_on(step: Selection) -> Named:
    return tuple(zip((name for name, _ in step.outputs), step.references, strict=True))


def _figures(statistics: Iterable[Term | Sequence[Term]], renamed: Mapping[str, Term]) -> Named:
    given = listed(statistics)
    if not all(isinstance(one, Term) for one in (*given, *renamed.values())):
        raise InputError("agg takes statistics such as hs.count() or hs.mean('amount').")
    return (
        *((one.name, one.expression) for one in given),
        *((n, one.expression) for n, one in renamed.items()),
    )
