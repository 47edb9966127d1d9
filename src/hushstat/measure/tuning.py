"""Looks: cheap noisy histograms over all groups together, bought from the release's own epsilon.

Every later choice follows from their noisy results. They only make the measurement efficient: whoever a look
misses is still measured, in an outer level or knot.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property

from hushstat.estimate.figures import Floats
from hushstat.measure.choosing import Histogram
from hushstat.measure.knots import Knots
from hushstat.measure.looks import CHEAP, DEAR, part_for_look
from hushstat.privacy.bounding import (
    EQUAL_WEIGHTS,
    Contribution,
    Ladder,
    bounded_totals,
    headcount,
    size_histogram,
)
from hushstat.privacy.cells import People
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import Norm, Totals

# A look's strength is all people together, in scales of its noise.
_AMPLE, _ENOUGH, _WEAK, _BLIND = 400, 70, 45, 20
_MOST = 0.2  # of epsilon, for one look
_FINEST = 1e-3  # of a person: a look need see no less, however large epsilon is
_ALL_LOOKS = 0.4  # of the epsilon that is left when tuning starts
_SAMPLE_SUFFICES = 10_000  # people in it, times epsilon
_SIZES = Ladder(1, 70, 2**0.5)


class Tuner:
    """Spends less on each look the more people there are. `looks` is about how many will be wanted."""

    def __init__(self, spender: Spender, cells: People, looks: int) -> None:
        self.spender, self._cells = spender, cells
        self._floor = spender.epsilon_left * (1 - Fraction(_ALL_LOOKS))
        self._most = min(
            0.75 * _ALL_LOOKS * float(spender.epsilon_left / spender.cost.epsilon) / looks, _MOST
        )
        self._sizes: dict[str, Histogram | None] = {}
        self._samples: dict[str, People] = {}

    @cached_property
    def _headcount(self) -> tuple[float, bool]:
        """How many people the looks see, and whether they are a sample, which saves passes over the rest."""
        epsilon, left = (
            float(self.spender.cost.epsilon),
            float(self.spender.epsilon_left / self.spender.cost.epsilon),
        )

        def count(cells: People, part: float) -> float:
            share = self.spender.share(part * left)
            return float(
                self.spender.add_noise(Stage.TUNING, "counting people", headcount(cells), share).values[0]
            )

        if not self._cells.one_each:
            people = count(self._sample(self._cells), 0.002)
            if people * min(epsilon, 2) > _SAMPLE_SUFFICES:
                return people, True
        people = count(self._cells, 0.005)
        return (people if people * 0.005 * epsilon * left > 5 else count(self._cells, 0.03)), False

    @cached_property
    def _part(self) -> float:
        strength = max(self._headcount[0] * float(self.spender.cost.epsilon), 1)
        part = part_for_look(strength, 1, enough=_ENOUGH, ample=_AMPLE, most=self._most)
        return part if part * strength >= _BLIND else 0

    @property
    def is_cheap(self) -> bool:
        return 0 < self._part < CHEAP

    @property
    def is_dear(self) -> bool:
        """Then limits and bounds that are known anyway serve better than a look."""
        return not 0 < self._part < DEAR

    @property
    def is_weak(self) -> bool:
        """Then a look needs coarse bins, since people who are spread over fine ones would not show."""
        return self._part * self._headcount[0] * float(self.spender.cost.epsilon) < _WEAK

    def missed_many(self, seen: Histogram) -> bool:
        return self.is_weak and seen.people.sum() < 0.8 * self._headcount[0]

    def values(
        self,
        name: str,
        cells: People,
        value: str,
        rows: str,
        knots: Knots,
        unit: float,
        *,
        keen: bool = False,
    ) -> Histogram | None:
        """Of `value`, in `unit`s. Each person weighs 1, shared among their cells by their `rows`."""

        def totals(seen: People) -> Totals:
            placed = Contribution(
                (f"{rows} * (1 - upper)", f"{rows} * upper"),
                "knot",
                len(knots.values),
                prepared=knots.placing(value, cells.session.dialect, unit),
            )
            return bounded_totals(seen, placed, EQUAL_WEIGHTS, None).summed(0, 1)

        return self._look(f"finding the range of {name}", cells, totals, knots.values, keen)

    def sizes(
        self,
        name: str,
        cells: People,
        contribution: Contribution,
        norm: Norm = Norm.L1,
        ladder: Ladder = _SIZES,
        *,
        keen: bool = False,
    ) -> Histogram | None:
        """Of people's sizes. The same look is never paid for twice."""

        def totals(seen: People) -> Totals:
            return size_histogram(seen, contribution, ladder, norm)

        if self.is_weak and ladder.ratio < 2:
            ladder = Ladder(ladder.base, ladder.count // 3 + 1, ladder.ratio**3)
        if (asked := repr((cells.select.text, contribution, norm, ladder, keen))) not in self._sizes:
            self._sizes[asked] = self._look(f"sizing up {name}", cells, totals, ladder.levels, keen)
        return self._sizes[asked]

    def _look(
        self,
        purpose: str,
        cells: People,
        totals: Callable[[People], Totals],
        knots: Floats,
        keen: bool = False,
    ) -> Histogram | None:
        """A `keen` look is for a minority, so it gets a cheap look's part even among many people."""
        epsilon = self.spender.share(min(max(self._part, CHEAP), self._most) if keen else self._part)
        if not self._part or self.spender.epsilon_left - epsilon < self._floor:
            return None
        sampled = self._headcount[1] and not cells.one_each
        noisy = self.spender.add_noise(
            Stage.TUNING, purpose, totals(self._sample(cells) if sampled else cells), epsilon
        )
        times = People.ONE_IN if sampled else 1
        return Histogram.denoised(knots, noisy.values * times, max(float(times / epsilon), _FINEST))

    def _sample(self, cells: People) -> People:
        if cells.select.text not in self._samples:
            self._samples[cells.select.text] = cells.sample()
        return self._samples[cells.select.text]
