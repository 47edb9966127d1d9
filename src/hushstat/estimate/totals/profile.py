"""Following a measurement outward from its fullest entry, one entry at a time.

A group is expected to hold r times as many people in an entry as in the fuller one beside it. The ratio r is
fitted over all groups, leaving out outliers: groups that clearly hold far more. Beside an outlier, a group
is estimated from its own measurement alone, so its people never enter another group's figure.
"""

import math
from functools import reduce

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.evidence import HINT, Evidence
from hushstat.estimate.totals.leaning import beyond_the_edge, leaning
from hushstat.estimate.totals.measurement import Entry, Mask, Measurement, Places
from hushstat.estimate.totals.pooling import DISPERSION, pooled
from hushstat.estimate.totals.tails import prior_for
from hushstat.records import record

LEAST_SIZE = 0.3  # of a group, in standard deviations of an entry's noise
_CHANCE = 0.4  # what a person adds to an entry's variance, being split between entries
_GLOOMY, _SURE = 0.75, 0.975  # the quantiles that the search goes on from, and that intervals allow for
_NEGLIGIBLE = 0.3  # people, or standard deviations of one entry's noise
_FEW = 3  # people in a whole table, who are too few to widen any interval for
_SPILL = 0.15  # of a group's people in one entry, who may stand in the next
_HIDDEN = 6  # standard deviations; about as many people as can stand in an entry without being an outlier
_THIN = 0.05  # of everybody; in a thinner entry, the groups' people are mostly inferred and not measured


@record
class Column:
    """One entry, by group. In a `Profile`, each has the entries as a second axis."""

    best: Floats
    feared: Floats  # how many people an interval must allow for
    perhaps: Floats  # how many more a heavy tail could hide
    outliers: Mask
    alone: Mask  # outliers, and groups that have one beside this entry


@record
class Profile(Column):
    """Only for the entries that may hold anyone."""

    entries: tuple[Places, Places]  # their levels and slots
    people: Floats  # in all groups together, without outliers
    settled: Mask  # whether those are beyond doubt


def profile_of(measured: Measurement, evidence: Evidence, also: Mask) -> Profile:
    """`also` are entries to be included whatever they hold."""
    walk, totals, seeds = _Walk(measured, evidence), measured.noisy.sum(axis=0), evidence.seeds
    for entries in (measured.expected, seeds & ~measured.expected):
        for level, slot in np.argwhere(entries)[np.argsort(-totals[entries])].tolist():
            walk.visit((level, slot))
    wanted, negligible = also.copy(), _NEGLIGIBLE * max(math.sqrt(measured.variance.min()), 1)
    wanted[0, -1] |= measured.has_slot_apart
    while True:
        beside = measured.largest_neighbour(walk.reach)
        if not (left := ((beside > negligible) | wanted) & ~walk.done).any():
            return walk.profile()
        walk.visit(divmod(int(np.where(left, beside, -1).argmax()), totals.shape[1]))


class _Walk:
    def __init__(self, measured: Measurement, evidence: Evidence) -> None:
        self.measured, self.evidence = measured, evidence
        self.done = np.zeros_like(measured.expected)
        self.reach = np.zeros(self.done.shape)  # how many people may stand in each entry that is done
        self.columns: dict[Entry, Column] = {}
        self.ordinary: dict[Entry, Floats] = {}  # each group's people apart from outliers
        self.likely: dict[Entry, float] = {}  # over all groups
        self.gloomy: dict[Entry, float] = {}
        self.settled: set[Entry] = set()
        self.deviation = np.sqrt(measured.variance)
        self.sizes = LEAST_SIZE * self.deviation

    def profile(self) -> Profile:
        entries = sorted(self.columns)
        columns = zip(*(vars(self.columns[entry]).values() for entry in entries), strict=True)
        best, feared, perhaps, outliers, alone = (np.stack(one, axis=1) for one in columns)
        levels, slots = np.array(entries).T
        people = np.array([self.likely[entry] for entry in entries])
        settled = np.array([entry in self.settled for entry in entries])
        return Profile(best, feared, perhaps, outliers, alone, (levels, slots), people, settled)

    def visit(self, entry: Entry) -> None:
        noisy = np.ascontiguousarray(self.measured.noisy[:, entry[0], entry[1]])
        column = self._following(entry, noisy) if self.columns else self._first(entry, noisy)
        self.columns[entry], self.done[entry] = column, True
        self.reach[entry] = self.gloomy[entry] + column.best @ column.outliers
        self.sizes += column.best

    def _first(self, entry: Entry, noisy: Floats) -> Column:
        best, nobody = noisy.clip(0), np.zeros(len(noisy), bool)
        self.likely[entry] = self.gloomy[entry] = max(float(noisy.sum()), 0)
        self.ordinary[entry] = np.maximum(best, self.sizes)
        self.settled.add(entry)
        return Column(best, best, 0 * best, nobody, nobody)

    def _following(self, entry: Entry, noisy: Floats) -> Column:
        """A group usually holds its share of the entry. Its measurement counts as far as that may vary."""
        noise, is_expected = self.measured.variance, self.measured.expected[entry]
        near = [at for at in self.measured.beside(entry) if at in self.columns]
        parent = max(near, key=self.gloomy.__getitem__, default=None)
        inner = self.ordinary[parent] if parent else np.zeros_like(noisy)
        beside, spill = self._people_in(near)
        spilt = spill > 0
        share = self._shares(inner, float(noisy @ ~spilt))
        outliers, perhaps = self._pool(entry, noisy, share, beside, spilt)

        usual = self.likely[entry] * share
        doubt = _CHANCE * usual + (DISPERSION * usual) ** 2 + spill**2
        best = usual + (noisy - usual) * np.where(outliers | is_expected, 1, doubt / (doubt + noise))
        best, alone = best.clip(0), outliers | spilt
        unseen = share * (self.gloomy[entry] - self.likely[entry] + 1e-9)
        self.ordinary[entry] = np.where(alone & ~is_expected, usual, best) + unseen

        # A small group may be larger than it looks.
        most = share + self.deviation / max(inner.sum(), _THIN * self.sizes.sum())
        feared = [best, self.likely[entry] * most, spill / DISPERSION]
        if outliers.any():  # then other groups may be like them, with too few people to show it
            feared.append(np.minimum(_SPILL * beside, _HIDDEN * self.deviation * outliers.mean()))
        if parent:
            feared += self._leaning(entry, parent, share * (self.likely[entry] + perhaps / 4 + 1))
        return Column(best, reduce(np.maximum, feared), most * perhaps, outliers, alone)

    def _people_in(self, near: list[Entry]) -> tuple[Floats, Floats]:
        """Each group's people in these entries, and how many its outliers there may spill into the next."""
        people, spill = np.zeros((2, len(self.sizes)))
        for at in near:
            column = self.columns[at]
            people += column.best
            if not self.measured.expected[at]:
                np.maximum(spill, _SPILL * column.best * column.outliers, out=spill)
        return people, spill

    def _shares(self, inner: Floats, people: float) -> Floats:
        """Of an entry's `people`: as in the entry before it, and by the groups' sizes for any more."""
        share = inner + self.sizes * (max(people - inner.sum(), 1e-9) / self.sizes.sum())
        shares: Floats = share / share.sum()
        return shares

    def _leaning(self, entry: Entry, parent: Entry, usual: Floats) -> list[Floats]:
        """What groups may hold whose people rise toward the entry, over the two entries before it."""
        earlier = self.columns.get((2 * parent[0] - entry[0], 2 * parent[1] - entry[1]))
        if earlier is None:
            return []
        slope = self.columns[parent].best, earlier.best, self.deviation
        return [
            leaning(usual, *slope),
            *([beyond_the_edge(*slope)] if self.measured.expected[parent] else []),
        ]

    def _pool(
        self, entry: Entry, noisy: Floats, share: Floats, beside: Floats, spilt: Mask
    ) -> tuple[Mask, float]:
        """Notes the entry's people over all groups. Returns its outliers, and how many more it may hold."""
        measured, evidence = self.measured, self.evidence
        shows = evidence.overall[entry] > evidence.anywhere
        lone = evidence.found[:, entry[0], entry[1]] & ~shows
        together, outliers = pooled(measured, noisy, share, beside, evidence.in_any_group, spilt | lone)
        outliers |= lone
        if spilt.any():  # a finding vouches for a hint beside it
            outliers[spilt] |= measured.surprise(noisy[spilt], measured.variance[spilt]) > HINT

        likely = gloomy = most = 0.0
        is_sure = measured.expected[entry] or (shows and not (outliers | spilt).any())
        if is_sure or together.surprise > evidence.anywhere:
            likely = max(together.people, 0)
            self.settled.add(entry)
        elif entry == measured.entry_apart or any(at in self.columns for at in measured.beside(entry)):
            sceptical = prior_for(entry, measured, self.likely, self.settled, gloomy=False)
            wary = prior_for(entry, measured, self.gloomy, self.settled, gloomy=True)
            (likely,) = sceptical.quantiles(together, 0.5)
            gloomy, most = wary.quantiles(together, _GLOOMY, _SURE)
        self.likely[entry], self.gloomy[entry] = likely, max(gloomy, likely)
        return outliers, max(most - likely, 0) * (most > _FEW)
