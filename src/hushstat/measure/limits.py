"""The user's own limits on a person: what they promise without looking, and what they take away."""

import math
from dataclasses import replace

from hushstat.measure.designs import Design
from hushstat.measure.settings import Settings
from hushstat.measure.tuning import Tuner
from hushstat.measure.values import Column
from hushstat.privacy.bounding import Contribution, Ladder
from hushstat.privacy.cells import People
from hushstat.records import record

ROWS, GROUPS = "n", "t"  # the columns of the cells that count them
_TIMES_THE_LIMIT = Ladder(1, 30, 2)


@record
class Limits:
    settings: Settings
    one_row_each: bool
    tuner: Tuner

    def most(self, counted: str, groups: int) -> float:
        """How many rows or groups one person can count for."""
        if self.one_row_each:
            return 1
        return (
            self.settings.max_rows or math.inf
            if counted == ROWS
            else min(groups, self.settings.max_groups or math.inf)
        )

    def on(self, counted: str) -> dict[str, float]:
        """Those that scale a count of rows or groups. A limit on rows leaves the number of people alone."""
        given = {ROWS: self.settings.max_rows if counted == ROWS else None, GROUPS: self.settings.max_groups}
        return {} if self.one_row_each else {column: most for column, most in given.items() if most}

    def applied(self, design: Design, counted: str = ROWS, total_of: Column | None = None) -> Design:
        limits = self.on(counted)
        if total_of and (total := self.settings.max_total.get(total_of.number)):
            # PostgreSQL fails on a quotient that underflows.
            limits[f"ABS(s{total_of.number})"] = min(max(total / total_of.unit, 2.0**-100), 2.0**100)
        kept = math.prod(self._kept(design.cells, column, most) for column, most in limits.items())
        return replace(design, contribution=replace(design.contribution, limits=limits), lost=1 - kept)

    def _kept(self, cells: People, counted: str, limit: float) -> float:
        """The share of what a limit counts that lies within it."""
        if self.tuner.is_dear:
            return 1
        sql = cells.session.dialect
        times = Contribution((f"{sql.as_double(counted)} / {sql.double(limit)}",))
        sizes = self.tuner.sizes("what the limits take", cells, times, ladder=_TIMES_THE_LIMIT, keen=True)
        return 1 / sizes.mean() if sizes else 1
