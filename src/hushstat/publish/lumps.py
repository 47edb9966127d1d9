"""Heavy people who share a group, such as wholesalers in one city. This reads noisy figures only.

Pooling expects each group to hold its share of every tier. A lump breaks that twice: its own group would be
pulled down, and all the others pushed up. So lumps are set aside first, each by the chance that it is real.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LUMPS_IN_A_TIER = 0.2  # expected, for each factor of e in size, where the tier holds enough people
_FEW_GROUPS = 30  # with fewer, a false lump would be too large a part of the release


@dataclass(frozen=True)
class Lumps:
    """In people, by group and tier."""

    people: Floats
    variance: Floats


def lumps_in(gap: Floats, usual: Floats, noise: Floats, surprise: float, room: Floats) -> Lumps:
    """`gap` is what an entry holds beyond its share, `usual` how many people that share is, and `room` the
    most that the tier may hold in all groups together."""
    size, own = np.abs(gap), usual + (usual / 2) ** 2
    deviation = np.sqrt(noise + own)
    by_chance = np.exp(-np.sqrt(2) * np.minimum(size / deviation, 400)) / (np.sqrt(2) * deviation)
    possible = (size < room) & (size > 3 * deviation) & (usual < np.sqrt(noise))
    as_lump = possible * _LUMPS_IN_A_TIER / ((len(gap) + _FEW_GROUPS) * (size + deviation))
    undeniable = size > surprise * np.sqrt(noise) + 4 * np.sqrt(usual) + usual
    chance = np.where(undeniable, 1, as_lump / (as_lump + by_chance))
    doubt = (noise / (noise + own)) ** 2
    return Lumps(chance * gap, chance * ((1 - chance) * doubt * gap**2 + noise))
