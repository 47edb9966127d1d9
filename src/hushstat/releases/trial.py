"""What follows the noise must not fail, so it is tried first: before a charge, and on a stored result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hushstat.compile.key_likeness import respelled, told_apart
from hushstat.compile.key_spellings import not_as_written, passed_over
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Value
from hushstat.query.keys import REMAINDER_LABEL, canonical_keys
from hushstat.query.parsed_keys import ON_LETTERS, Place, compared_keys, dated_keys, joined_keys, parsed_keys
from hushstat.query.presentation import Answer, Presentation
from hushstat.query.roles import OPEN, Roles
from hushstat.query.spelled import Engine, kind_of, matched, needs_parsing
from hushstat.query.steps import Listed, Measured
from hushstat.releases.job import Job
from hushstat.releases.key_functions import KeyFunctions
from hushstat.releases.key_readings import key_reading
from hushstat.releases.result import Result
from hushstat.sources.options import ReadOptions

if TYPE_CHECKING:
    from hushstat.compile.rows import Rows
    from hushstat.compile.session import Session

_KEYS_SEEN = 100_000
_EXAMPLES: dict[Kind, Value] = {
    Kind.TEXT: "20000101",  # both a number and a date
    Kind.INTEGER: 1,
    Kind.NUMBER: 0.5,
    Kind.DATE: date(2000, 1, 1),
    Kind.TIMESTAMP: datetime(2000, 1, 1),
    Kind.BOOLEAN: True,
}


class TriedKey(NamedTuple):
    """Privacy: refusals quote its `values`, so those of private rows are given only for the owner."""

    kind: Kind
    values: Callable[[], list[Value]] = list


def keys_of_rows(
    session: "Session", rows: "Rows", listed: Mapping[int, Sequence[Value]], *, check: bool
) -> list[TriedKey]:
    """With the `listed` values, which a result has too. Without `check`, no row is read."""

    def values(key: int) -> list[Value]:
        seen = session.fetch(rows.select.commonest(f"k{key}", _KEYS_SEEN))[f"k{key}"]
        return [*canonical_keys(seen, rows.key_kinds[key]), *listed.get(key, ())]

    kinds = enumerate(rows.key_kinds)
    return [TriedKey(kind, cache(partial(values, key)) if check else list) for key, kind in kinds]


def keys_of_result(job: Job, result: Result, *, check: bool = True) -> list[TriedKey]:
    return [
        TriedKey(result.kind_of_key(i), result.keys[i].copy if check else list) for i in job.key_positions
    ]


def try_presenting(
    presentation: Presentation, jobs: Sequence[Job], keys: Sequence[Sequence[TriedKey]]
) -> None:
    """Refuses a function that does not suit its key's type, and text that would be misread or not matched.

    `keys` has those of each part, in the order in which the part asks for them.
    """
    one, kinds = np.ones(1), [[key.kind for key in part] for part in keys]
    answers = [
        Answer([[_EXAMPLES[kind]] for kind in own], [(one, one, one)] * len(part.query.statistics))
        for part, own in zip(presentation.parts, kinds, strict=True)
    ]

    def column(place: Place) -> tuple[str, list[Value]]:
        if isinstance(place.table, Listed):
            return place.table.names[place.key], place.table.columns[place.key]
        part = place.table.part
        return presentation.parts[part].key_names[place.key], keys[part][place.key].values()

    if lookups := jobs[0].question.lookups:
        lookups.check(parsed_keys(presentation, kinds))
    with KeyFunctions(reading := key_reading(presentation, jobs, kinds), strict=True) as engine:
        presentation.apply(answers, engine, trial=True)
        dated, as_dates = (dated_keys(presentation, kinds, compared=one) for one in (True, False))
        for place in dated | parsed_keys(presentation, kinds, but=ON_LETTERS):
            if isinstance(place.table, Measured):
                part = presentation.parts[place.table.part]
                is_as_stored = Roles(lambda _: OPEN).kind(part.query.keys[place.key]) == OPEN
                # A cast to text asks for its letters, unless a function then needs a date.
                if place in as_dates or (is_as_stored and not part.has_letters(place.key)):
                    _require_readable(*column(place), reading, is_date=place in dated)
        for place, constants in compared_keys(presentation, kinds).items():
            if meant := passed_over(constants, reading):
                name, values = column(place)
                for found in sorted(meant.keys() & values):
                    raise not_as_written(f"the groups, column {name!r}", found, meant[found])
        for ours, theirs in joined_keys(presentation):
            _require_joined_alike(column(ours), column(theirs), engine)


def _require_readable(name: str, values: list[Value], reading: ReadOptions, *, is_date: bool) -> None:
    values = [value for value in dict.fromkeys(values) if value not in (None, REMAINDER_LABEL)]
    if not any(is_date or needs_parsing(value) for value in values):
        return
    from hushstat.backends.opening import open_session
    from hushstat.compile.checks import check_columns
    from hushstat.compile.uses import Ordered

    with open_session([columns := {name: values}]) as session:
        table = replace(session.open(columns, reading), label="the groups")
        if is_date:
            check_columns(session, table, dates=[name])
        else:
            check_columns(session, table, unsure=[(table.find(name), Ordered.IF_POSSIBLE)])


def _require_joined_alike(
    ours: tuple[str, list[Value]], theirs: tuple[str, list[Value]], engine: Engine
) -> None:
    (name, own), (other_name, others) = ours, theirs
    sides = ({str(key) for key in matched(a, b, engine) if key} for a, b in ((own, others), (others, own)))
    if Kind.TEXT in (kind_of(own), kind_of(others)) and (found := respelled(*sides)):
        one, other = told_apart(*min(found.items()))
        raise InputError(
            f"The key {name} holds {one}, but the public table's column {other_name!r} holds {other}, so "
            "they would not match. Write it alike in both, or compare an expression such as "
            "CAST(column AS DATE) or LOWER(column)."
        )
