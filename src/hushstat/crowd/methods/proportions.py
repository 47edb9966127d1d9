"""Shares of a whole, seen through a channel that adds false hits and loses true ones."""

from typing import NamedTuple

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.model import Z95


class HitRates(NamedTuple):
    """The chance that a report favours a label: if that is the reading, and if it is not."""

    true: float = 1
    false: float = 0

    def share(self, hits: Floats, reports: Floats | Ints) -> Floats:
        """Unbiased, so it may lie outside 0 to 1."""
        return (hits / np.maximum(reports, 1) - self.false) / max(self.true - self.false, 1e-12)

    def interval(self, hits: Floats, reports: Floats | Ints) -> tuple[Floats, Floats]:
        """Wilson's 95% interval for the rate of hits, with the channel taken out."""
        centre, total = hits + Z95**2 / 2, reports + Z95**2
        half = Z95 * np.sqrt((hits * (1 - hits / np.maximum(reports, 1))).clip(0) + Z95**2 / 4)
        return self.share(centre - half, total).clip(0, 1), self.share(centre + half, total).clip(0, 1)


def hit_rates(channel: Floats) -> HitRates:
    """Of randomised response, or of no randomising at all."""
    return HitRates(float(channel[0, 0]), float(channel[1, 0]))
