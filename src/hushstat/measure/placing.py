"""Placing a value's knots: the inner ones where most of it lies, and outer ones all the way out."""

import math
from dataclasses import replace

import numpy as np

from hushstat.measure import designs
from hushstat.measure.choosing import KNOT_RATIO, Histogram, Outlook, finer_knots, inner_knots
from hushstat.measure.designs import Design
from hushstat.measure.knots import Knots
from hushstat.measure.needs import Mean, Product
from hushstat.measure.tuning import Tuner
from hushstat.measure.values import Column, located
from hushstat.privacy.cells import LARGEST
from hushstat.query.ranges import Range
from hushstat.records import record

_RINGS = 10  # outer knots on each side, at least, where many groups make more of them slow
_RINGS_ARE_FREE = 2_000  # groups times levels, up to which they go as far as the grid
_BEYOND_SEEN = 64  # times the farthest value that a look saw
_PRODUCT_RATIO = 10  # products spread about twice as many powers of ten as values
_NEARLY_ALL = 0.75  # of the bounds: inner knots so far apart save less noise than outer ones add
_MOST = 0.75  # of the people that a coarse look saw
_ROOM = 2  # times the farthest value that a poor look saw
_SPREAD = 2.5  # mean distances from the centre that weigh as much as a row
_WITHIN = 10  # spreads, beyond which a cell goes onto knots


@record
class Placed:
    design: Design
    column: Column  # on the grid that it ended with
    seen: Histogram | None
    swell: float  # how many times larger than its count a cell can be


@record
class Placer:
    """For the means of cells over `per`. If that counts cells and not rows, a cell's mean is its total."""

    tuner: Tuner
    outlook: Outlook
    mean: Mean
    per: str
    known: Range
    of_totals: bool
    levels: int  # that the design is likely to have

    @property
    def ratio(self) -> float:
        return _PRODUCT_RATIO if isinstance(self.mean.value, Product) else KNOT_RATIO

    def placed(self, column: Column, *, sizes_vary: bool) -> Placed:
        known, seen, swell = self.known, None, 1.0
        if not (known.is_finite and (known.only_ends or known.low == known.high or self.tuner.is_dear)):
            column, seen = located(self.tuner, column, self.per)
        low, high = known.low, known.high
        if seen and self.tuner.missed_many(seen):  # so the knots leave room for them
            low, high, sizes_vary = min(_ROOM * seen.held[0], 0), max(_ROOM * seen.held[-1], 0), False
        elif seen:
            seen, (low, high) = self._narrowed(column, seen)
        elif column.usual and not known.is_finite:
            low, high = max(-4 * column.usual, known.low), 4 * column.usual
        if high - low > _NEARLY_ALL * (known.high - known.low):
            low, high = known.low, known.high
        reach = self._reach(column)
        low, high = (
            min(max(end, reach.low), reach.high) if math.isfinite(end) else end for end in (low, high)
        )

        # Products have so long a tail that distances would make most large people larger still.
        is_about_centre = seen is not None and sizes_vary and low < high and isinstance(self.mean.value, int)
        if seen and is_about_centre:
            spread = _SPREAD * seen.spread
            within = min(_WITHIN * spread, max(seen.mean() - reach.low, reach.high - seen.mean()))
            knots = self._reaching(Knots(seen.mean(), within, 1, KNOT_RATIO), reach, seen)
            swell = 1 + within / spread
            design = designs.about_centre(column, self.mean, self.per, knots, spread)
        elif math.isfinite(high - low) and low < high:
            knots = self._reaching(Knots((low + high) / 2, (high - low) / 2, 1, self.ratio), reach, seen)
            design = designs.on_knots(column, self.mean, self.per, knots, slice(knots.below, knots.below + 2))
        else:
            # One value, or none that is known.
            centre = low if low == high else min(max(0, reach.low), reach.high)
            least = max(abs(centre) * 1e-12, 16 * column.unit)
            distance = self._minority(column, centre) if seen and self.tuner.is_cheap else 1
            near = distance * self.ratio ** math.floor(math.log(least / distance, self.ratio))
            knots = self._reaching(Knots(centre, near, 2, self.ratio), reach, None)
            design = designs.on_knots(
                column, self.mean, self.per, knots, slice(knots.below + 1, knots.below + 2)
            )
            design = replace(design, is_tuned=low == high)

        # Values beyond the grid are moved to its end, which lies between the last two knots.
        first, last = max(knots.values[0], reach.low), min(knots.values[-1], reach.high)
        top = len(design.slots.labels) - 1 - is_about_centre
        ends = (
            (0, first > known.low),
            (1, first > max(known.low, knots.values[0])),
            (top, last < known.high),
            (top - 1, last < min(known.high, knots.values[-1])),
        )
        usual = (max(seen.held[0], known.low), min(seen.held[-1], known.high)) if seen else None
        slots = replace(design.slots, clips=tuple(slot for slot, is_short in ends if is_short), usual=usual)
        return Placed(replace(design, slots=slots), column, seen, swell)

    def _minority(self, column: Column, centre: float) -> float:
        """How far from the one usual value a knot should stand, for the few who differ. Otherwise 1."""
        knots = Knots(
            centre, 2.0 ** math.ceil(math.log2(max(abs(centre) * 1e-6, 16 * column.unit))), 2, 2, 58, 58
        )
        seen = column.look(self.tuner, self.per, knots, keen=True)
        if seen is None or seen.only_value is not None:
            return 1
        if np.abs(seen.held - centre).max() == 1:  # as for a yes or no
            return 1
        return max(abs(end - centre) for end in self._narrowed(column, seen, keen=True)[1]) or 1

    def _narrowed(
        self, column: Column, coarse: Histogram, *, keen: bool = False
    ) -> tuple[Histogram, tuple[float, float]]:
        """The inner knots, after finer looks where they are cheap or where steps of 2 are too coarse."""
        seen, (low, high) = coarse, inner_knots(coarse, self.outlook, self.ratio)
        ends_sharply = (
            seen.people[seen.knots >= high].sum() > 0.2 * seen.people.sum() and seen.held[-1] <= 2 * high
        )
        again = self.tuner.is_cheap or ends_sharply or high - low <= 0.75 * abs(high + low)
        for _ in range(5):
            if not again or high - low < 16 * column.unit:
                break
            knots = finer_knots(low, high)
            finer = column.look(self.tuner, self.per, knots, keen=keen)
            # Among finer knots, people can sink into the noise. What still shows is then no fair picture.
            if (
                not (finer := finer and finer.within(coarse))
                or finer.people.sum() < _MOST * coarse.people.sum()
            ):
                break
            seen, (low, high) = finer, inner_knots(finer, self.outlook, self.ratio)
            again = high - low <= 5 * knots.half_width / knots.steps
        return seen, (low, high)

    def _reach(self, column: Column) -> Range:
        """What a cell's mean can be."""
        if not self.of_totals:
            return column.reach
        return Range(-LARGEST * column.unit, LARGEST * column.unit).clamped(self.known.low, self.known.high)

    def _reaching(self, knots: Knots, reach: Range, seen: Histogram | None) -> Knots:
        """With outer knots all the way out, or as many as the number of groups leaves room for."""
        low, high = reach.low, reach.high
        if seen and self.outlook.groups * self.levels > _RINGS_ARE_FREE:
            farthest = max(knots.half_width * knots.ratio**_RINGS, _BEYOND_SEEN * seen.largest)
            low, high = max(low, knots.centre - farthest), min(high, knots.centre + farthest)
        knots = knots.reaching(low, high)
        room = max((self.outlook.room(min(self.levels, 3)) - 5) // 2, 1)
        # Where there is no room for them all, they stand farther apart.
        ratio = knots.ratio ** math.sqrt(max(knots.below, knots.above, room) / room)
        knots = replace(knots, ratio=ratio).reaching(low, high)
        return replace(knots, below=min(knots.below, room), above=min(knots.above, room))
