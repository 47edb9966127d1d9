"""Black-box tests: how well do the published outputs alone tell two neighbouring inputs apart?

One release with many like groups stands in for many releases of one. Every other sample of groups has one
person more, and no person is in two samples. The samples share only what the release tuned on all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushstat.audit.cases import Case
from hushstat.audit.distinguishing import epsilon_at_least
from hushstat.audit.spending import spending_faults
from hushstat.audit.verdict import Verdict
from hushstat.audit.watching import watched_run

_GROUPS_IN_A_RELEASE = 200_000

Rows = Sequence[tuple[int, float]]  # of one person: the group's place in its sample, and the amount


@dataclass(frozen=True)
class ReleaseGame:
    """A sample's output is the sum of its groups' figures or, where groups are selected, how many show."""

    name: str
    statistic: str
    options: dict[str, Any]
    newcomer: Rows
    residents: Sequence[Rows] = ()
    selects: bool = False
    one_row_each: bool = False

    @property
    def width(self) -> int:
        return 1 + max(place for place, _ in self.newcomer)

    def play(self, samples: int) -> Verdict:
        outputs, faults = [], []
        releases = -(-2 * samples * self.width // _GROUPS_IN_A_RELEASE)
        each = 2 * -(-samples // releases)
        for _ in range(releases):
            groups = each * self.width
            options = {"epsilon": 1, "groups": None if self.selects else range(groups), **self.options}
            options["direct"] = True  # drawn toward each other, like groups would show next to nothing
            sql = f"SELECT place, {self.statistic} FROM t GROUP BY place"
            case = Case(self.name, sql, options, None if self.one_row_each else "customer")
            run = watched_run(case, self._table(each))
            figures = 1 if self.selects else run.result.figures[0][0]
            by_group = np.zeros(groups)
            by_group[np.array(run.result.keys[0], np.int64)] = figures
            outputs.append(by_group.reshape(-1, 2, self.width).sum(axis=2))
            faults += spending_faults(run)
        without, with_newcomer = np.concatenate(outputs).T
        found = epsilon_at_least(without, with_newcomer, float(run.cost.delta))
        return game_verdict("release", self.name, len(without), found, float(run.cost.epsilon), faults)

    def _table(self, samples: int) -> dict[str, Any]:
        people = [self.newcomer, *self.residents]
        parts = []
        for number, rows in enumerate(people):
            present = np.arange(samples) if number else np.arange(1, samples, 2)
            parts += [
                (present * len(people) + number, present * self.width + place, np.full(len(present), amount))
                for place, amount in rows
            ]
        columns = map(np.concatenate, zip(*parts, strict=True))
        return dict(zip(("customer", "place", "amount"), columns, strict=True))


def game_verdict(
    method: str, name: str, samples: int, found: float, epsilon: float, faults: Sequence[str] = ()
) -> Verdict:
    shown = [f"the outputs show epsilon {found:.3f} or more, where {epsilon:g} is promised"]
    return Verdict(method, name, samples, found, epsilon, (*(shown if found > epsilon else ()), *faults))


_UNIT = {"bounds": {"amount": (0, 1)}}
_SOME = ([(0, 0.25)], [(0, 0.5), (0, 0.25)])

RELEASE_GAMES = (
    ReleaseGame("count", "COUNT(*)", {}, [(0, 1)], one_row_each=True),
    ReleaseGame("count, many rows", "COUNT(*)", {"max_rows": 2}, [(0, 1)] * 5),
    ReleaseGame("people, two groups", "COUNT(DISTINCT customer)", {"max_groups": 1}, [(0, 1), (1, 1)]),
    ReleaseGame("sum, given bounds", "SUM(amount)", {**_UNIT, "max_rows": 1}, [(0, 1e9)]),
    ReleaseGame("sum, self-tuned", "SUM(amount)", {}, [(0, 300)], _SOME),
    ReleaseGame(
        "median",
        "MEDIAN(amount)",
        {**_UNIT, "epsilon": 3},
        [(0, 1)],
        ([(0, 0.25)], [(0, 0.75)]),
        one_row_each=True,
    ),
    ReleaseGame("mean", "AVG(amount)", {**_UNIT, "epsilon": 3}, [(0, 1)] * 3, _SOME),
    ReleaseGame(
        "gaussian noise", "COUNT(*)", {"noise": "gaussian", "delta": 0.001}, [(0, 1)], one_row_each=True
    ),
    ReleaseGame(
        "groups of one person",
        "COUNT(*)",
        {"delta": 0.05, "noise": "laplace"},
        [(place, 1) for place in range(8)],
        selects=True,
    ),
    ReleaseGame(
        "groups of one person, in L2",
        "COUNT(*)",
        {"delta": 0.05},
        [(place, 1) for place in range(8)],
        selects=True,
    ),
)
