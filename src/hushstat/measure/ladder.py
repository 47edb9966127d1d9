"""Totals by tier, as the engine returns them, cut down to the few tiers that will get noise."""

import math

import numpy as np
from numpy.typing import NDArray

from hushstat.privacy.tiers import RATIO, TIERS, Totals


def base_under(top: float | None) -> float:
    """The lowest limit of a ladder that has a tier exactly at `top`."""
    if top is None or not 1 <= top <= RATIO ** (TIERS - 1):
        return 1.0
    return float(top / RATIO ** tier_of(top, 1.0))


def tier_of(limit: float, base: float) -> int:
    return min(max(math.floor(math.log(limit / base, RATIO) + 1e-9), 0), TIERS - 1)


def limits_of(base: float, tiers: range) -> NDArray[np.float64]:
    return base * float(RATIO) ** np.arange(tiers.start, tiers.stop)


def folded(totals: Totals, groups: int, tiers: range) -> NDArray[np.int64]:
    """An array by group, tier and part. Higher tiers are clipped to the top one; lower join the bottom one.

    Privacy: adding tiers together cannot raise a person's norm, since their weights add up to 1 at most.
    A lower tier is divided on the way, and rounding down never widens the gap between two integers.
    """
    result = np.zeros((groups, len(tiers), 2), np.int64)
    below = totals.tiers < tiers.start
    places = np.minimum(totals.tiers, tiers[-1]) - tiers.start
    np.add.at(result, (totals.groups[~below], places[~below]), totals.amounts[~below])
    for tier in np.unique(totals.tiers[below]):
        whole = np.zeros((groups, 2), np.int64)
        np.add.at(whole, totals.groups[totals.tiers == tier], totals.amounts[totals.tiers == tier])
        result[:, 0] += whole // RATIO ** int(tiers.start - tier)
    return result
