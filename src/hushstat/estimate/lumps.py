"""Heavy people who share a group, such as wholesalers in one city. This reads noisy figures only.

Pooling expects each group to hold its share of every tier. A lump breaks that twice: its own group would be
pulled down, and all the others pushed up. So each entry gets a chance of being one.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LUMPS_IN_A_TIER = 0.3  # expected, for each factor of e in size, where the tier holds enough people
_FEW_GROUPS = 30  # with fewer, a false lump would be too large a part of the release
_STANDS_OUT = 3.5  # standard deviations


def lump_chances(gap: Floats, usual: Floats, noise: Floats, surprise: float, room: Floats) -> Floats:
    """`gap` is what an entry holds beyond its share, `usual` how many people that share is, and `room` the
    most that the tier may hold in all groups together."""
    size = np.abs(gap)
    deviation = np.sqrt(noise + usual + (usual / 2) ** 2)
    by_chance = np.exp(-np.sqrt(2) * np.minimum(size / deviation, 400)) / (np.sqrt(2) * deviation)
    possible = (size < room) & (size > _STANDS_OUT * deviation)
    as_lump = possible * _LUMPS_IN_A_TIER / ((len(gap) + _FEW_GROUPS) * (size + deviation))
    undeniable = size > surprise * np.sqrt(noise) + 4 * np.sqrt(usual) + usual
    chances: Floats = np.where(undeniable, 1, as_lump / (as_lump + by_chance))
    return chances
