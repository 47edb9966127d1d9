"""From a plan to measurements that are ready to take: each with its grid, its centre and a first look."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from hushstat.measure.plan import ALL_ROWS, Amount, Count, Plan
from hushstat.measure.survey import Survey
from hushstat.measure.tuning import Tuner, is_lopsided, is_resolved, recentred, step_for
from hushstat.privacy.cells import Cells, Grid, People, cells_of, squared
from hushstat.privacy.spender import Spender
from hushstat.privacy.tiers import ROW, Measure, Totals, ladder_totals
from hushstat.query.expressions import describe

_GRAND_TOTAL = 0.035  # of epsilon, to learn how much the high tiers hold when groups are many
_LOSS = 0.03  # of epsilon, as few people are over a limit
_MANY_GROUPS = 100
_SMALLEST_SQUARE_STEP = 1e-3


@dataclass(frozen=True)
class Seen:
    """The public and noisy part of a probe."""

    need: Count | Amount
    label: str
    step: float  # what one unit of the measure is worth
    top: float | None  # the most that one person can weigh, where that is known without looking
    survey: Survey | None = None
    only_zeros: bool = False
    sign: int = 0  # 1 or -1 where next to nobody's total has the other sign

    @property
    def measurable(self) -> bool:
        return self.survey is not None or self.top is not None


@dataclass(frozen=True, kw_only=True)
class Probe(Seen):
    cells: Cells
    measure: Measure
    totals: Totals | None = None


@dataclass(frozen=True)
class Scaled:
    """Cells on grids that suit their values, with what was seen on the way."""

    cells: Cells
    grids: Mapping[int, Grid]
    surveys: Mapping[int, Survey | None]
    only_zeros: frozenset[int]


class Prober:
    def __init__(self, plan: Plan, spender: Spender, rows: People, cells: Cells, groups: int) -> None:
        self.plan, self.spender, self.rows, self.cells, self.groups = plan, spender, rows, cells, groups
        self._least = _GRAND_TOTAL * min(groups / _MANY_GROUPS, 1)
        self._overall: dict[Count, Survey | None] = {}

    @cached_property
    def tuner(self) -> Tuner:
        plan = self.plan
        return Tuner(self.spender, self.cells, max(len(plan.counts) + 2 * len(plan.amounts), 2))

    def label(self, need: Count | Amount) -> str:
        name = "" if need.value is None else describe(self.plan.query.values[need.value])
        if isinstance(need, Amount):
            return f"the spread of {name}" if need.squared else name
        return f"rows with {name}" if name else "people" if self.plan.one_row_each else need.of

    def probes(self, grids: Mapping[int, Grid]) -> list[Probe]:
        counts = self._counts()
        plain = [amount for amount in self.plan.amounts if not amount.squared]
        if not plain:
            return self._with_totals(counts, self.cells) if self._sampled else counts
        scaled = self._scaled(self.rows, self.cells, grids, {a.value: a for a in plain})
        probes = self._with_totals([*counts, *(self._centred(a, scaled) for a in plain)], scaled.cells)
        return probes + self._squares(probes, scaled)

    @property
    def _sampled(self) -> bool:
        """A count's first look then gives its size alone, and it still needs a survey of everyone."""
        known = not self.plan.amounts and all(
            self.plan.count_top(c, self.groups) == ROW for c in self.plan.counts
        )
        return not known and self.tuner.sampled

    def _counts(self) -> list[Probe]:
        plan, probes = self.plan, {}
        for count in plan.counts:
            measure, top = plan.count_measure(count, self.groups), plan.count_top(count, self.groups)
            probes[count] = Probe(count, self.label(count), 1 / ROW, top, cells=self.cells, measure=measure)
        centred = {amount.per for amount in plan.amounts}
        full = {count for count, p in probes.items() if p.top != ROW and not self._sampled}
        looks = {
            count: (f"sizing up {p.label}", p.measure, self._least * (count in full))
            for count, p in probes.items()
            if count in full or count in centred
        }
        if looks:
            self._overall = dict(
                zip(looks, self.tuner.look_overall(self.cells, [*looks.values()]), strict=True)
            )
        return [replace(probe, survey=self._overall.get(count)) for count, probe in probes.items()]

    def _with_totals(self, probes: list[Probe], cells: Cells) -> list[Probe]:
        totals = ladder_totals(cells, [probe.measure for probe in probes])
        return [
            self._surveyed(replace(p, cells=cells, totals=t)) for p, t in zip(probes, totals, strict=True)
        ]

    def _squares(self, plain: list[Probe], scaled: Scaled) -> list[Probe]:
        amounts = {a.value: a for a in self.plan.amounts if a.squared}
        if not amounts:
            return []
        about = {
            i: next(p for p in plain if p.need in (replace(a, squared=False), Amount(i)))
            for i, a in amounts.items()
        }
        rows = squared(self.rows, scaled.grids, {i: round(p.measure.centre) for i, p in about.items()})
        sizes = {i: p.survey.typical_limit if p.survey else 1.0 for i, p in about.items()}
        grids = {i: Grid(max(step_for(size**2), _SMALLEST_SQUARE_STEP)) for i, size in sizes.items()}
        squares = self._scaled(rows, cells_of(rows, grids, ungrouped=self.groups == 1), grids, amounts)
        probes = self._with_totals([self._centred(a, squares) for a in amounts.values()], squares.cells)
        return [
            replace(probe, step=probe.step * scaled.grids[i].step ** 2)
            for i, probe in zip(amounts, probes, strict=True)
        ]

    def _scaled(
        self, rows: People, cells: Cells, grids: Mapping[int, Grid], amounts: Mapping[int, Amount]
    ) -> Scaled:
        def look(values: list[int]) -> dict[int, Survey | None]:
            measures = {i: self.plan.amount_measure(amounts[i], grids[i].step, 0) for i in values}
            looks = [(f"finding the scale of {self.label(amounts[i])}", m, 0.0) for i, m in measures.items()]
            return dict(zip(values, self.tuner.look_overall(cells, looks), strict=True))

        surveys, only_zeros, changed = look(list(amounts)), set(), {}
        for i in (i for i in amounts if not is_resolved(surveys[i])):
            purpose = f"finding the magnitude of {self.label(amounts[i])}"
            step = self.tuner.better_step(purpose, rows, i, grids[i])
            if step == 0:
                only_zeros.add(i)
            if not step and not amounts[i].squared and i in self.plan.settings.bounds:
                step = step_for(max(-grids[i].low, grids[i].high))
            if step and (surveys[i] or not 1e-4 <= step / grids[i].step <= 100):
                changed[i] = replace(grids[i], step=step)
        if changed:
            grids = {**grids, **changed}
            cells = cells_of(rows, grids, ungrouped=self.groups == 1)
            surveys |= look(list(changed))
        return Scaled(cells, grids, surveys, frozenset(only_zeros))

    def _count(self, per: Count | None) -> float | None:
        found = self._overall.get(per) if per else None
        return None if found is None else max(float(found.sums[0]) / ROW, 1)

    def _centred(self, amount: Amount, scaled: Scaled) -> Probe:
        grid, found, count = scaled.grids[amount.value], scaled.surveys[amount.value], self._count(amount.per)
        centre, by_row = 0.0, amount.per and amount.per.value is not None
        if found and count:
            centre = float(found.sums[0] - found.sums[1]) / count
        elif by_row and not amount.squared and amount.value in self.plan.settings.bounds:
            centre = (grid.low + grid.high) / 2 / grid.step
        if by_row:
            centre = min(max(centre, grid.low / grid.step), grid.high / grid.step)
        return replace(
            self._about(amount, scaled.cells, grid.step, round(centre)),
            only_zeros=amount.value in scaled.only_zeros,
            sign=found.sign if found else 0,
        )

    def _about(self, amount: Amount, cells: Cells, step: float, centre: float) -> Probe:
        centre = min(max(centre, -(2.0**62)), 2.0**62)
        measure, top = (
            self.plan.amount_measure(amount, step, centre),
            self.plan.amount_top(amount, step, centre),
        )
        return Probe(amount, self.label(amount), step, top, cells=cells, measure=measure)

    def _surveyed(self, probe: Probe) -> Probe:
        assert probe.totals is not None
        if isinstance(probe.need, Count) and (probe.top == ROW or not self._sampled):
            return probe
        purpose = f"sizing up {probe.label}"
        found = self.tuner.look(purpose, probe.measure, probe.totals, self._least)
        if isinstance(probe.need, Count):
            return replace(probe, survey=found)
        count = self._count(probe.need.per)
        if found and count and is_lopsided(found):
            about = partial(self._about, probe.need, probe.cells, probe.step)

            def look(centre: float) -> Survey | None:
                purpose = f"centring {probe.label}"
                return self.tuner.look_overall(probe.cells, [(purpose, about(centre).measure, 0.0)])[0]

            moved = about(recentred(probe.measure.centre, count, found, look))
            (moved_totals,) = ladder_totals(moved.cells, [moved.measure])
            if again := self.tuner.look(purpose, moved.measure, moved_totals, self._least):
                return replace(moved, survey=again, totals=moved_totals, sign=probe.sign)
        return replace(probe, survey=found)

    def groups_per_person(self) -> float:
        if self.cells.table.one_each:
            return 1
        measure = Measure("t", unit=ROW)
        (found,) = self.tuner.look_overall(self.cells, [("counting groups for each person", measure, 0.0)])
        return min(max(found.typical_limit / ROW, 1), self.groups) if found else 1

    def lost_to_limits(self, probes: list[Probe]) -> dict[Count | Amount, float]:
        """The share of each count and total that the user's own limits scale away."""
        limited = [(p, p.survey) for p in probes if p.survey and self._can_lose(p)]
        lost: dict[Count | Amount, float] = {}
        for probe, kept in limited:
            look = (f"checking the limits on {probe.label}", replace(probe.measure, complement=True), _LOSS)
            (found,) = self.tuner.look_overall(probe.cells, [look])
            amount = float(found.sums.sum()) if found else 0.0
            lost[probe.need] = amount / (amount + float(kept.sums.sum()))
        if self.plan.counts_all_rows in lost:
            lost[ALL_ROWS] = lost[self.plan.counts_all_rows]
        return lost

    def _can_lose(self, probe: Probe) -> bool:
        measure = probe.measure
        if isinstance(probe.need, Amount) and probe.need.per:
            return False  # it shares the factor of its count
        counted = (measure.max_rows or measure.max_groups) and not self.plan.one_row_each
        return bool(counted or measure.max_norm)
