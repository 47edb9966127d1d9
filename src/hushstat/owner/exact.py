"""A question's exact answer, which `risk` takes apart and `plan` holds releases against."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushstat.errors import InputError
from hushstat.estimate.figures import Floats
from hushstat.owner.influence import Influence, Integers, Members, Newcomer, influence
from hushstat.owner.rows import ExactRows, exact_rows
from hushstat.query.expressions import Value
from hushstat.query.model import Statistic
from hushstat.releases.computing import Opened
from hushstat.releases.job import Job
from hushstat.statistics.kinds import estimand

Table = dict[str, Any]

NOT_PRIVATE = "NOT PRIVATE"


@dataclass(frozen=True)
class Exact:
    job: Job
    rows: ExactRows
    members: Members

    @classmethod
    def of(cls, source: Opened) -> "Exact":
        if source.job.query.weight:
            raise InputError("plan and risk cannot work with weights. Leave out --weight.")
        rows = exact_rows(source.session, source.rows, len(source.job.query.values))
        if not rows.groups:
            raise InputError("There are no rows to look at. Check the source and any --where.")
        return cls(source.job, rows, Members.of(rows))

    @property
    def statistics(self) -> dict[str, int]:
        """Their positions in the job's query, under the names and in the order in which they were asked."""
        asked = zip(self.job.question.query.statistics, self.job.statistic_positions, strict=True)
        return {statistic.name: position for statistic, position in asked}

    def values(self, statistic: Statistic) -> Floats | None:
        return None if statistic.value is None else self.rows.values[self._index(statistic)]

    def bounds(self, statistic: Statistic) -> tuple[float, float] | None:
        return None if statistic.value is None else self.job.settings.bounds.get(self._index(statistic))

    def influence(self, statistic: Statistic, newcomer: Newcomer) -> Influence:
        asked = estimand(statistic, self.job.query)
        return influence(self.members, asked, [self.rows.values[i] for i in asked.values], newcomer)

    def keys(self, groups: Integers, without: int | None = None) -> dict[str, list[Value]]:
        named = zip(self.job.question.key_names, self.job.key_positions, strict=True)
        keys = [self.rows.groups[group] for group in groups.tolist()]
        return {name: [key[i] for key in keys] for name, i in named if i != without}

    def names(self, members: Integers) -> list[Any]:
        if self.rows.names is None:
            return [None] * len(members)
        return list(self.rows.names[self.members.person[members]].tolist())

    def _index(self, statistic: Statistic) -> int:
        return self.job.query.values.index(statistic.value)


def owners_table(keys: Table, figures: Table) -> Table:
    """Every row says what it is, so that no copy or excerpt can pass for a release."""
    table, rows = dict(keys), len(next(iter(figures.values())))
    for name, column in (*figures.items(), ("privacy", [NOT_PRIVATE] * rows)):
        while name.casefold() in map(str.casefold, table):
            name += "_"
        table[name] = column
    return table


def tidy(numbers: Floats | Sequence[float], digits: int = 12) -> Floats:
    return np.array([float(f"{number:.{digits}g}") + 0.0 for number in np.asarray(numbers).tolist()])
