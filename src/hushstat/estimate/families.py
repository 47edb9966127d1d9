"""Groups that differ in one key only, such as the years of a city, often hold the same people.

Their sum is less noisy for its size than each one, and their differences are usually small. The two are
estimated apart, so how alike such groups really are is learnt rather than assumed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.pooling import Estimate, Floats, Tiers, own_shares, pool
from hushstat.query.expressions import Value
from hushstat.query.ordering import numbered

_FEWEST_FAMILIES = 8


@dataclass(frozen=True)
class Families:
    family: NDArray[np.intp]  # of each group
    member: NDArray[np.intp]  # the value of the key in which a family's groups differ

    def summed(self, values: Floats) -> Floats:
        sums = np.zeros((self.family.max() + 1, *values.shape[1:]))
        np.add.at(sums, self.family, values)
        return sums


def families_of(groups: Sequence[tuple[Value, ...]]) -> Families | None:
    """Families differ in the key that has the fewest values."""
    keys = [codes for column in zip(*groups, strict=True) if (codes := numbered(column)).any()]
    if len(keys) < 2:
        return None
    member, *others = sorted(keys, key=np.max)
    family = (
        others[0] if len(others) == 1 else numbered(list(zip(*(k.tolist() for k in others), strict=True)))
    )
    count = family.max() + 1
    return Families(family, member) if count >= _FEWEST_FAMILIES and len(groups) > 1.3 * count else None


def pool_families(
    tiers: Tiers, shares: Estimate | None, families: Families | None, *, count: bool
) -> Estimate:
    if families is None:
        return pool(tiers, shares)
    family, summed = families.family, families.summed
    members = summed(np.ones(len(family)))
    whole = replace(tiers, noisy=summed(tiers.noisy), noise_variance=summed(tiers.noise_variance))
    whole_shares = shares and Estimate(summed(shares.value), summed(shares.variance))
    totals = pool(whole, whole_shares)

    # A count may not lean on its own noise, so it expects each member's usual part of a family.
    sizes = (shares or own_shares(tiers)).value
    if count:
        sizes = _usual_parts(sizes, families)
    part = sizes / summed(sizes)[family]
    differences = replace(
        tiers,
        noisy=tiers.noisy - part[:, None] * whole.noisy[family],
        noise_variance=tiers.noise_variance * ((1 - part) ** 2 + (members[family] - 1) * part**2 + 1e-9),
        net=np.zeros_like(tiers.net),
        net_variance=np.zeros_like(tiers.net),
    )
    own = part * (whole_shares or own_shares(whole)).value[family] * (1 - part + 1e-9)
    apart = pool(differences, Estimate(own, np.zeros_like(own)))
    return Estimate(
        part * totals.value[family] + apart.value, part**2 * totals.variance[family] + apart.variance
    )


def _usual_parts(sizes: Floats, families: Families) -> Floats:
    """Fits size = family's factor x member's factor, also where families lack some members."""
    parts = np.ones(len(sizes))
    for _ in range(5):
        factors = (families.summed(sizes) / families.summed(parts))[families.family]
        parts = (np.bincount(families.member, sizes) / np.bincount(families.member, factors))[families.member]
    return parts
