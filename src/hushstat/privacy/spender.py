"""The only door between private totals and everything else: it adds the noise, and counts what that costs.

Privacy: a step's epsilon may depend on earlier noisy results. That is sound because the steps together
never pass a cost that was fixed beforehand (Rogers et al., 2016; for zCDP, Feldman and Zrnic, 2021).
"""

from enum import StrEnum
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from hushstat.noise import gaussian, laplace
from hushstat.noise.entropy import uniform_below
from hushstat.privacy.cost import Cost
from hushstat.privacy.totals import Integers as Integers
from hushstat.privacy.totals import Norm, Totals
from hushstat.privacy.zcdp import best_order, rho_for
from hushstat.records import record

SPREAD = 16  # the most, in people, that one person's selection weights in L2 add up to


class Stage(StrEnum):
    SELECTION = "selection"
    TUNING = "tuning"
    MEASUREMENT = "measurement"


@record
class Noisy:
    """Totals with their noise, in units of one person's weight. Anyone may see them."""

    values: NDArray[np.float64]
    variance: float  # of each entry
    gaussian: bool


@record
class Step:
    purpose: str
    noise: str  # "laplace" or "gaussian"
    sensitivity: int  # in L1 for Laplace and in L2 for Gaussian
    spread: Fraction  # the scale for Laplace and the variance for Gaussian
    epsilon: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)
    rho: Fraction = Fraction(0)
    stage: Stage = Stage.TUNING


def selection_threshold(step: Step) -> int:
    if step.noise == "laplace":
        return 2 * step.sensitivity + laplace.margin(step.spread, step.delta)
    return 2 * step.sensitivity + gaussian.margin(step.spread, step.delta / SPREAD)


class Spender:
    """With `concentrated`, the release was charged as zCDP: epsilon^2 / 2 in all."""

    def __init__(self, cost: Cost, *, concentrated: bool = False) -> None:
        self.cost, self.concentrated = cost, concentrated
        self.epsilon_left, self.delta_left, self.rho_left = cost.epsilon, cost.delta, Fraction(0)
        self.steps: list[Step] = []
        self._order: Fraction | None = None  # once a selection has paid the overhead of this Renyi order

    def share(self, part: float) -> Fraction:
        """About this part of the release's epsilon, as an exact fraction."""
        return self.cost.epsilon * Fraction(int(part * 2**40), 2**40)

    def part(self, epsilon: Fraction, delta: Fraction) -> "Spender":
        """For one of several things that this release buys. What it leaves unspent stays here."""
        return _Part(self, Cost(epsilon, delta))

    def add_noise(self, stage: Stage, purpose: str, totals: Totals, share: Fraction) -> Noisy:
        """`share` is an epsilon for totals that are bounded in L1, and a part of the rho bought for L2."""
        unit = totals.sensitivity
        if totals.norm is Norm.L1:
            self._pay(share)
            step = Step(purpose, "laplace", unit, unit / share, epsilon=share, stage=stage)
            variance = laplace.variance(step.spread)
        else:
            if not 0 < share <= self.rho_left:
                raise AssertionError("A step would cost more than the release was charged.")
            self.rho_left -= share
            step = Step(purpose, "gaussian", unit, unit**2 / (2 * share), rho=share, stage=stage)
            variance = float(step.spread)
        return Noisy(self.noisy(step, totals._exact) / unit, variance / unit**2, totals.norm is Norm.L2)

    def noise_alone(self, size: int, sensitivity: int) -> Integers:
        """All that is left, as Laplace noise for integers whose sensitivity the caller answers for."""
        epsilon = self.epsilon_left
        self._pay(epsilon)
        step = Step(
            "measuring", "laplace", sensitivity, sensitivity / epsilon, epsilon, stage=Stage.MEASUREMENT
        )
        return self.noisy(step, np.zeros(size, np.int64))

    def select(
        self, purpose: str, weights: Totals, epsilon: Fraction, delta: Fraction, more_gaussian: bool = False
    ) -> tuple[Integers, Integers, int]:
        """The positions of the groups that may be named, their noisy weights, and the threshold.

        A group is a candidate with the chance weight / sensitivity, or surely if that is over 1, and is
        named if it is a candidate and its noisy weight reaches the threshold.

        Privacy: with the candidates held fixed this is the Laplace or Gaussian mechanism. A person changes
        who is a candidate only in groups that weigh under the sensitivity without them, and so under twice
        that with them. However many groups they are in, they change one on average in L1, and SPREAD in L2.
        The threshold lets any of those through with a chance of the step's delta at most.

        With `more_gaussian`, Gaussian noise is priced at a Renyi order that suits the rest of the release.
        That order is fixed before any such noise is drawn, so later rho costs no second overhead.
        """
        unit = weights.sensitivity
        if weights.norm is Norm.L1:
            step = Step(purpose, "laplace", unit, unit / epsilon, epsilon, delta, stage=Stage.SELECTION)
        else:  # half of delta pays for the noise, unless the charge was in zCDP
            rho = epsilon**2 / 2 if self.concentrated else rho_for(epsilon, delta / 2)
            if more_gaussian and not self.concentrated:
                order, overhead = best_order(self.epsilon_left * Fraction(9, 10), delta / 2)
                if overhead > 0:  # a large delta leaves none to share
                    self._order, epsilon = order, order * rho + overhead
            spread = unit**2 / (2 * rho)
            step = Step(purpose, "gaussian", unit, spread, epsilon, delta / 2, rho, Stage.SELECTION)
        self._pay(epsilon, delta)
        threshold = selection_threshold(step)
        return *self.passing(step, weights._exact, threshold), threshold

    def rho_within_reach(self, epsilon: Fraction) -> Fraction:
        """The rho that this much epsilon and the delta that is left would buy."""
        if self.concentrated:
            return epsilon**2 / 2
        if self._order:
            return epsilon / self._order
        return rho_for(epsilon, self.delta_left) if self.delta_left else Fraction(0)

    def buy_rho(self, epsilon: Fraction) -> Fraction:
        rho = self.rho_within_reach(epsilon)
        self._pay(epsilon, Fraction(0) if self.concentrated else self.delta_left)
        self.rho_left += rho
        return rho

    def _pay(self, epsilon: Fraction, delta: Fraction = Fraction(0)) -> None:
        if not (0 < epsilon <= self.epsilon_left and 0 <= delta <= self.delta_left):
            raise AssertionError("A step would cost more than the release was charged.")
        self.epsilon_left -= epsilon
        self.delta_left -= delta

    def noisy(self, step: Step, totals: Integers) -> Integers:
        """The seam at which an audit watches: private totals go in, and nothing but noisy ones comes out."""
        self.steps.append(step)
        sampler = laplace if step.noise == "laplace" else gaussian
        noisy: Integers = totals + sampler.sample(step.spread, totals.size).reshape(totals.shape)
        return noisy

    def before_aiming(self, levels: int, groups: int) -> None:
        """The seam at which a server allows time to aim a round of quantiles, which costs no privacy."""

    def passing(self, step: Step, weights: Integers, threshold: int) -> tuple[Integers, Integers]:
        candidates = np.flatnonzero(uniform_below(step.sensitivity, weights.size) < weights)
        noisy = self.noisy(step, weights[candidates])
        return candidates[noisy >= threshold], noisy[noisy >= threshold]


class _Part(Spender):
    """Privacy: every step is paid for by the whole release too, and its noise is drawn there."""

    def __init__(self, whole: Spender, cost: Cost) -> None:
        super().__init__(cost, concentrated=whole.concentrated)
        self._whole, self.steps = whole, whole.steps

    def _pay(self, epsilon: Fraction, delta: Fraction = Fraction(0)) -> None:
        super()._pay(epsilon, delta)
        self._whole._pay(epsilon, delta)

    def noisy(self, step: Step, totals: Integers) -> Integers:
        return self._whole.noisy(step, totals)

    def passing(self, step: Step, weights: Integers, threshold: int) -> tuple[Integers, Integers]:
        return self._whole.passing(step, weights, threshold)
