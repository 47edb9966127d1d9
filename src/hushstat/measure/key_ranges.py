"""The range of a key of dates or small integers, chosen from noisy histograms over a public list of keys.

A range needs far fewer people than a threshold does, since neighbouring keys are seen together.

Privacy: the list is fixed beforehand and every entry gets noise, whether or not anybody has that key.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushstat.compile.groups import with_group_numbers
from hushstat.estimate.figures import Floats
from hushstat.kinds import Kind
from hushstat.privacy.bounding import EQUAL_WEIGHTS, Contribution, bounded_totals, headcount
from hushstat.privacy.cells import People
from hushstat.privacy.selection import Key
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import Integers, Totals
from hushstat.query.expressions import Value

RANGED_KINDS = (Kind.DATE, Kind.TIMESTAMP, Kind.INTEGER, Kind.TEXT)
_DAYS = np.arange("1970-01-01", "2070-01-01", dtype="datetime64[D]")
_INTEGERS = range(-1000, 10_000)
_SIGNIFICANT, _CONTINUES = 5, 3.5  # standard deviations: for the best of all windows, and for more at its end
_SHARP = 12  # scales of noise: where keys stand this high, another look would show no more
_PER_KEY = 2.5  # scales of noise that a key at the end of the range must bring, on average
_LEAST_FILLED = 0.6  # of the groups that a range makes


def key_range(spender: Spender, cells: People, kind: Kind, people: float, *, dates_only: bool) -> list[Value]:
    """Every key from the first to the last that people have, or none. `cells` have this one key."""
    if dates_only and kind is Kind.INTEGER:
        return []
    keys, series = _candidates(kind, dates_only)

    def look(purpose: str, totals: Totals, scales: float, most: float) -> tuple[Floats, float]:
        """Heights in scales of the noise, and that scale. Everyone together comes to about `scales`."""
        epsilon = spender.share(min(max(scales / people / float(spender.cost.epsilon), most / 10), most))
        noisy = spender.add_noise(Stage.SELECTION, purpose, totals, epsilon)
        return noisy.values.ravel() * float(epsilon), float(1 / epsilon)

    def having(some: list[Value]) -> People:
        return _among(cells, [kind], [(key,) for key in some])

    among = having(keys)
    heights, scale = look("looking for a range of keys", headcount(among), 20, 0.02)
    if heights[0] * scale < people / 2:
        return []
    heights, _ = look("finding the range of a key", _histogram(among, len(keys)), 240, 0.12)
    windows = [(*_best_window(heights[one]), i) for i, one in enumerate(series)]
    score, start, stop, best = max(windows)
    if score < _SIGNIFICANT:
        return []

    # People who have keys beyond the ends share their weight among those alone, which shows them sharply.
    along, inward = series[best], (stop - start) // 12
    start, stop = start + inward, stop - inward
    for _ in range(4):
        reach = max(stop - start, 10)
        before, after = along[:start][::-1][:reach], along[stop:][:reach]
        beyond = _histogram(having([keys[i] for i in (*before, *after)]), len(before) + len(after))
        heights, _ = look("finding the ends of a range", beyond, 150, 0.04)
        earlier, later = map(_continuation, np.split(heights, [len(before)]))
        start, stop = start - earlier, stop + later
        if earlier + later == 0 or heights.max() > _SHARP:
            break
    return [keys[i] for i in along[start:stop]]


def is_filled(
    spender: Spender, cells: People, kinds: Sequence[Kind], groups: Sequence[Key], people: float
) -> bool:
    """Whether most of the groups that a range makes have people in them. Noise can pass for a short range."""
    cap = people / len(groups) / 3
    capped = _histogram(_among(cells, kinds, groups), len(groups)).capped(cap).summed(0, 1, 2)
    found = spender.add_noise(Stage.SELECTION, "checking the range of a key", capped, spender.share(0.02))
    return float(found.values[0]) / cap > _LEAST_FILLED * len(groups)


def _candidates(kind: Kind, dates_only: bool) -> tuple[list[Value], list[Integers]]:
    """The public keys, and the series of them that a range may follow: days, weeks, months or integers."""
    integers = [] if dates_only else [*_INTEGERS]
    if kind is Kind.INTEGER:
        return [*integers], [np.arange(len(integers))]
    days, firsts = np.arange(len(_DAYS)), _DAYS.astype("datetime64[M]") == _DAYS
    series = [days, *(days[weekday::7] for weekday in range(7)), days[firsts]]
    if kind is not Kind.TEXT:
        return _DAYS.astype("datetime64[D]" if kind is Kind.DATE else "datetime64[s]").tolist(), series
    months = _DAYS[firsts].astype("datetime64[M]").astype(str).tolist()
    series += [len(days) + np.arange(len(months))]
    series += [len(days) + len(months) + np.arange(len(integers))] if integers else []
    return [*_DAYS.astype(str).tolist(), *months, *map(str, integers)], series


def _among(cells: People, kinds: Sequence[Kind], groups: Sequence[Key]) -> People:
    keys = {f"k{i}": key for i, key in enumerate(cells.keys)}
    renamed = cells.derived(*cells.identity[: -len(keys)], keys)
    numbered = with_group_numbers(cells.session, renamed.select, kinds, groups)
    return replace(cells, select=numbered, keys=("g",))


def _histogram(listed: People, keys: int) -> Totals:
    """Each person shares a weight of 1 among those of the keys that they have."""
    return bounded_totals(listed, Contribution(("1",)), EQUAL_WEIGHTS, max(keys, 1))


def _best_window(heights: Floats) -> tuple[float, int, int]:
    """The run of keys whose total is most standard deviations above zero: that figure, its start and stop."""
    below = np.append(0, heights.cumsum())
    lengths = np.unique(np.geomspace(1, len(heights), 200).astype(int)).tolist()
    totals = ((length, below[length:] - below[:-length]) for length in lengths)
    return max((float(_score(t, n).max()), int(t.argmax()), int(t.argmax()) + n) for n, t in totals)


def _continuation(heights: Floats) -> int:
    """How many of these keys, in order, have people. Of those seen only together, some wait."""
    sharp = int(np.append(0, (heights - _PER_KEY).cumsum()).argmax())
    scores = _score(np.append(0, heights[sharp:].cumsum()), np.arange(len(heights) - sharp + 1))
    return sharp + (int(0.8 * scores.argmax()) if scores.max() > _CONTINUES else 0)


def _score(totals: Floats, lengths: Integers | int) -> Floats:
    """In standard deviations, with an allowance for the heavy tail of a few Laplace draws."""
    scores: Floats = totals / np.sqrt(2 * lengths + 8)
    return scores
