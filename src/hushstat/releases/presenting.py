"""A result under one question's own names and order, with each column's role and title."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Figure
from hushstat.kinds import Kind
from hushstat.query.expressions import Call, Column, Expression, Value, columns_in, describe
from hushstat.query.keys import REMAINDER_LABEL, TypedText
from hushstat.query.ordering import sorting_order
from hushstat.query.presentation import Answer, Presentation, column_names
from hushstat.query.released import is_noisy, statistic
from hushstat.query.spelled import kind_of
from hushstat.query.steps import origin
from hushstat.releases.job import Job
from hushstat.releases.key_functions import KeyFunctions
from hushstat.releases.key_readings import key_reading
from hushstat.releases.result import Result
from hushstat.result_table import Field, ResultTable, Role, title_of
from hushstat.statistics.estimand import Estimand
from hushstat.statistics.kinds import estimand

_Flags = Mapping[str, NDArray[np.bool_]]


def present(job: Job, result: Result) -> ResultTable:
    return present_together(job.question.presentation, [job], [result])


def present_together(
    presentation: Presentation, jobs: Sequence[Job], results: Sequence[Result]
) -> ResultTable:
    """With a job and its result for each of the presentation's parts."""
    answers = [_answer(job, result) for job, result in zip(jobs, results, strict=True)]
    kinds = [[*map(result.kind_of_key, job.key_positions)] for job, result in zip(jobs, results, strict=True)]
    with KeyFunctions(key_reading(presentation, jobs, kinds)) as engine:
        columns, groups = presentation.apply(answers, engine)
    for name, cells in columns.items():
        if isinstance(cells, list) and TypedText in map(type, cells):
            columns[name] = [cell if cell is None else str(cell) for cell in cells]
    titles = {describe(one): _key_title(one) for job in jobs for one in job.question.query.keys}
    fields, spans = [], {}
    for name, expression in presentation.outputs:
        part, column = origin(expression, presentation.source) or (0, None)
        asked = None
        if column is not None and is_noisy(column):
            query = jobs[part].question.query
            asked = estimand(query.statistics[int(column.name)], query)
            spans[name] = span_of(results[part], jobs[part].statistic_positions[int(column.name)])
        field = _field(name, expression, asked, titles.get(name))
        fields.append(replace(field, confidence=jobs[part].settings.confidence))
    confidence = results[0].facts.get("confidence", Field.confidence)  # format 1 did not record it
    fields = [replace(field, confidence=confidence) if field.low else field for field in fields]
    figures = [field for field in fields if field.role is Role.FIGURE]
    if presentation.shows_groups:
        too_noisy, marked = _noisy_groups(jobs[0], results[0], answers[0], groups)
    else:
        too_noisy = marked = {
            f.name: Figure(*(np.asarray(columns[str(c)]) for c in (f.name, f.low, f.high))).too_noisy(
                spans.get(f.name, inf)
            )
            for f in figures
        }
    marks = Field(_unused("too_noisy", columns), Role.MARKS, "Too noisy")
    columns[marks.name] = _marks(marked, len(next(iter(columns.values()))))
    return ResultTable(
        columns, (*fields, marks), {f.name: np.flatnonzero(too_noisy[f.name]) for f in figures}
    )


def _answer(job: Job, result: Result) -> Answer:
    keys = [_marked(result.keys[i], result.kind_of_key(i)) for i in job.key_positions]
    figures = [result.figures[i] for i in job.statistic_positions]
    if keys:
        order = sorting_order(keys)
        keys = [list(map(column.__getitem__, order.tolist())) for column in keys]
        figures = [(value[order], low[order], high[order]) for value, low, high in figures]
    return Answer(keys, figures, complete=job.groups is not None or result.facts.get("is_listed", False))


def _marked(key: list[Value], kind: Kind) -> list[Value]:
    """A remainder has made its column text, but the other groups must compute as they would without it."""
    if kind is Kind.TEXT or kind_of(key) is not Kind.TEXT:
        return key
    return [one if one in (None, REMAINDER_LABEL) else TypedText.of(str(one), kind) for one in key]


def _noisy_groups(
    job: Job, result: Result, answer: Answer, groups: NDArray[np.intp]
) -> tuple[_Flags, _Flags]:
    """Where each output is too noisy, and where each statistic is, be it shown or not."""
    outputs = job.question.presentation.outputs
    noisy = {
        statistic(i): Figure(*answer.figures[i]).too_noisy(span_of(result, position))[groups]
        for i, position in enumerate(job.statistic_positions)
    }
    # A figure that is worked out from others is too noisy wherever one of them is.
    shown = {name: np.any([noisy[c] for c in columns_in(e) if c in noisy], axis=0) for name, e in outputs}
    aliases = {expression: name for name, expression in reversed(outputs)}
    firsts = map(job.statistic_positions.index, dict.fromkeys(job.statistic_positions))
    asked = job.question.query.statistics
    return shown, {aliases.get(statistic(i), asked[i].name): noisy[statistic(i)] for i in firsts}


def _field(name: str, expression: Expression, asked: Estimand | None, key_title: str | None) -> Field:
    _, *ends = column_names(name, expression)
    if not ends:
        return Field(name, Role.LABEL if is_noisy(expression) else Role.KEY, key_title or title_of(name))
    low, high = ends
    if asked is None:
        return Field(name, Role.FIGURE, title_of(name), low, high)
    words = asked.title
    # An alias that only shortens the words, as "n" does "number of rows", is not worth showing.
    adds_nothing = f" {name.replace('_', ' ')}".casefold() in f" {words.replace('_', ' ')}".casefold()
    is_default = name in (
        asked.asked.name,
        asked.asked.kind,
        *(f"share_{describe(v)}" for v in asked.asked.values),
    )
    title = title_of(words if is_default or adds_nothing else f"{name} ({words})")
    return Field(name, Role.FIGURE, title, low, high, is_total=asked.is_total)


def _key_title(key: Expression) -> str:
    """For a key without an alias: `year(day)` is "Year of day", and bins of age are "Age"."""
    if isinstance(key, Call) and key.function == "bin":
        return _key_title(key.arguments[0])
    if isinstance(key, Call) and len(key.arguments) == 1 and isinstance(key.arguments[0], Column):
        return title_of(f"{key.function} of {key.arguments[0].name}")
    return title_of(describe(key))


def span_of(result: Result, position: int) -> float:
    """How far apart the figures of one of the statistics could be."""
    return (result.spans[position] if result.spans else None) or inf


def _marks(noisy: _Flags, size: int) -> list[str]:
    """For each row, the names of its too noisy statistics."""
    marks, codes = [""], np.zeros(size, np.intp)
    for name, flags in noisy.items():
        before, after = np.unique(codes[flags], return_inverse=True)
        codes[flags] = len(marks) + after
        marks += [f"{marks[code]} {name}" if code else name for code in before.tolist()]
    return list(map(marks.__getitem__, codes.tolist()))


def _unused(name: str, taken: Iterable[str]) -> str:
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name
