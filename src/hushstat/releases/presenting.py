"""A result under one question's own names and order, with each column's role and title."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Figure
from hushstat.query.expressions import Call, Column, Expression, columns_in, describe
from hushstat.query.model import Statistic
from hushstat.query.ordering import sorting_order
from hushstat.query.presentation import column_names
from hushstat.query.released import is_noisy, statistic
from hushstat.releases.job import Job
from hushstat.releases.result import Result
from hushstat.result_table import Field, ResultTable, Role, title_of

_WORDS = {
    "count": "number of rows with {}",
    "sum": "total {}",
    "mean": "mean {}",
    "mean_per_person": "mean {} per person",
    "std": "standard deviation of {}",
    "variance": "variance of {}",
}


def present(job: Job, result: Result) -> ResultTable:
    keys = [result.keys[i] for i in job.key_positions]
    figures = [result.figures[i] for i in job.statistic_positions]
    if keys:
        order = sorting_order(keys)
        keys = [[column[i] for i in order.tolist()] for column in keys]
        figures = [(value[order], low[order], high[order]) for value, low, high in figures]

    outputs = job.question.presentation.outputs
    columns, groups = job.question.presentation.apply(keys, figures)
    asked = {statistic(i): one for i, one in enumerate(job.question.query.statistics)}
    noisy = {
        statistic(i): Figure(*figures[i]).too_noisy(job.span(position))[groups]
        for i, position in enumerate(job.statistic_positions)
    }
    titles = {describe(one): _key_title(one) for one in job.question.query.keys}
    fields = [_field(name, expression, asked, titles.get(name)) for name, expression in outputs]
    # A figure that is worked out from others is too noisy wherever one of them is.
    too_noisy = {
        name: np.flatnonzero(
            np.any([noisy[read] for read in columns_in(expression) if read in noisy], axis=0)
        )
        for (name, expression), field in zip(outputs, fields, strict=True)
        if field.role is Role.FIGURE
    }
    marks = Field(_unused("too_noisy", columns), Role.MARKS, "Too noisy")
    return ResultTable(columns | {marks.name: _marks(job, noisy)}, (*fields, marks), too_noisy)


def _field(
    name: str, expression: Expression, asked: Mapping[Column, Statistic], key_title: str | None
) -> Field:
    _, *ends = column_names(name, expression)
    if not ends:
        return Field(name, Role.LABEL if is_noisy(expression) else Role.KEY, key_title or title_of(name))
    low, high = ends
    if not isinstance(expression, Column):
        return Field(name, Role.FIGURE, title_of(name), low, high)
    words = _in_words(one := asked[expression])
    is_default = name in (one.name, one.kind) or title_of(name) == title_of(words)
    title = title_of(words if is_default else f"{name} ({words})")
    return Field(name, Role.FIGURE, title, low, high, is_total=one.kind in ("count", "people", "sum"))


def _key_title(key: Expression) -> str:
    """For a key without an alias: `year(day)` is "Year of day", and bins of age are "Age"."""
    if isinstance(key, Call) and key.function == "bin":
        return _key_title(key.arguments[0])
    if isinstance(key, Call) and len(key.arguments) == 1 and isinstance(key.arguments[0], Column):
        return title_of(f"{key.function} of {key.arguments[0].name}")
    return title_of(describe(key))


def _in_words(asked: Statistic) -> str:
    if asked.value is None:
        return "number of people" if asked.kind == "people" else "number of rows"
    value = describe(asked.value)
    if asked.quantile is not None:
        return (
            f"median {value}"
            if asked.quantile == 0.5
            else f"{asked.quantile * 100:.10g}% quantile of {value}"
        )
    return _WORDS.get(asked.kind, f"{asked.kind} of {{}}").format(value)


def _marks(job: Job, noisy: Mapping[Column, NDArray[np.bool_]]) -> list[str]:
    """For each row, the names of its too noisy statistics."""
    aliases = {expression: name for name, expression in reversed(job.question.presentation.outputs)}
    marks = np.full(len(noisy[statistic(0)]), "", dtype=object)
    for position in dict.fromkeys(job.statistic_positions):
        i = job.statistic_positions.index(position)
        marks[noisy[statistic(i)]] += f"{aliases.get(statistic(i), job.question.query.statistics[i].name)} "
    return [mark[:-1] for mark in marks.tolist()]


def _unused(name: str, taken: Iterable[str]) -> str:
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name
