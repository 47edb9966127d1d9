"""One entry over all groups: its people by weighted least squares, and the groups that do not belong."""

import math

import numpy as np

from hushstat.estimate.figures import Floats
from hushstat.estimate.totals.measurement import Mask, Measurement, surprise
from hushstat.records import record

DISPERSION = 0.5  # how far, relatively, ordinary groups differ in an entry
_OUTLYING = 4  # standard deviations
_NEAR = 5.5  # the surprise that an outlier needs, beyond the log of the number of groups for each such one
_JUMP = 2  # and this much more for each factor of e by which it exceeds its group's entries beside it
_CLEAR = 2  # standard deviations of an entry's sum over all groups
_TURNS = 4


@record
class Pooled:
    """A weighted sum of one entry over the groups, which estimates its people without bias."""

    people: float
    variance: float
    tail: float  # the largest scale of Laplace noise in it

    @property
    def surprise(self) -> float:
        return float(surprise(np.array(self.people), self.variance, self.tail))


def outlying(measured: Measurement, noisy: Floats, usual: Floats, beside: Floats, most: float) -> Mask:
    """The groups that hold far more than usual in one entry. `beside` are their own people next to it.

    Of many groups, a few stand out by chance, so those need more surprise than many do (Benjamini and
    Hochberg, 1995). `most` always suffices.
    """
    outliers = noisy - usual > _OUTLYING * np.sqrt(measured.variance + usual * (1 + DISPERSION**2 * usual))
    if count := np.count_nonzero(outliers):
        own = noisy[outliers]
        needed = _NEAR + math.log(len(noisy) / count + 10) + _JUMP * np.log1p(own / (beside[outliers] + 1e-9))
        outliers[outliers] = measured.surprise(own, measured.variance[outliers]) > np.minimum(needed, most)
    return outliers


def pooled(
    measured: Measurement, noisy: Floats, share: Floats, beside: Floats, most: float, left_out: Mask
) -> tuple[Pooled, Mask]:
    """If each group holds its `share` of the entry. Outliers are left out too, and returned."""
    noise, ordinary = measured.variance, ~left_out
    people = max(float(noisy @ ordinary), 0)
    # If the entry clearly holds somebody, the only question is which groups do.
    beside = beside + max(people - _CLEAR * math.sqrt(noise.sum()), 0)
    for turn in range(_TURNS):
        # Large groups count most in thin entries. In full ones all count alike, so none can skew them.
        chance = people * share * (1 + DISPERSION**2 * people * (share @ share))
        weights = (ordinary + 1e-9) * share / (noise + chance)
        weights /= weights @ share
        total = float(weights @ noisy) * bool(ordinary.any())
        people = max(total, 0)
        outliers = outlying(measured, noisy, people * share, beside, most)
        ordinary, before = ~(outliers | left_out), ordinary
        if turn and (ordinary == before).all():
            break
    return Pooled(total, float(weights**2 @ noise), measured.tail * float(weights.max())), outliers
