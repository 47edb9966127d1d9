"""Taking a design's measurement, and choosing the noise and the split of epsilon for all of them."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hushstat.estimate.totals.measurement import Measurement
from hushstat.measure.designs import Design
from hushstat.measure.measured import Measured
from hushstat.measure.needs import Product
from hushstat.measure.plan import Joint, Plan, Target
from hushstat.measure.tuning import Tuner
from hushstat.privacy.bounding import Contribution
from hushstat.privacy.cells import People
from hushstat.privacy.spender import Noisy, Spender, Stage
from hushstat.privacy.totals import Norm

_LEAST_VARIANCE = 1e-16  # what rounding people's weights leaves


def importance(target: Target) -> Fraction:
    """Its claim on epsilon, where the quantiles of one value have 1. Squares are harder, counts easier."""
    if isinstance(target, Joint):
        if isinstance(target.mean.value, Product):
            return Fraction(3, 2)
        return Fraction(1, 2) if target.mean.is_aside and not target.all_rows else Fraction(1)
    return Fraction(2, 3)


def chosen_norm(plan: Plan, spender: Spender, tuner: Tuner, cells: People, groups: int) -> Norm:
    """Gaussian noise wins where people touch many groups, or where many measurements share the epsilon."""
    epsilon, count = spender.epsilon_left, len(plan.targets)
    rho = Fraction(0) if plan.settings.noise == "laplace" else spender.rho_within_reach(epsilon)
    if rho == 0 or plan.settings.noise == "gaussian":
        return Norm.L2 if rho else Norm.L1
    # Its standard deviation over that of Laplace noise, which is more often small and so gets a margin.
    handicap = 1.3 * math.sqrt(count / (2 * rho)) / (math.sqrt(2) * count / epsilon)
    spread = 1.0  # how many times shorter a person is in L2 than in L1
    if not cells.one_each and 1 <= handicap < 0.8 * math.sqrt(groups):
        sizes = tuner.sizes("groups for each person", cells, Contribution(("t",)))
        spread = 0.8 * math.sqrt(sizes.middle_size) if sizes else 1
    return Norm.L2 if spread > handicap else Norm.L1


def measure_all(
    spender: Spender,
    designs: Sequence[Design],
    claims: Sequence[Fraction],
    groups: int,
    epsilon: Fraction,
    norm: Norm,
) -> list[Measured]:
    allowance = spender.buy_rho(epsilon) if norm is Norm.L2 else epsilon
    found = []
    for design, claim in zip(designs, claims, strict=True):
        purpose, share = f"measuring {design.subject}", allowance * claim / sum(claims)
        found.append(
            measured(
                design, spender.add_noise(Stage.MEASUREMENT, purpose, design.totals(groups, norm), share)
            )
        )
    return found


def measured(design: Design, noisy: Noisy) -> Measured:
    groups, variance = len(noisy.values), max(noisy.variance, _LEAST_VARIANCE)
    expected = np.zeros(noisy.values.shape[1:], bool)
    if design.is_tuned:
        everyone = noisy.values[:, 0].sum(axis=0)
        fullest = (everyone == everyone.max()) | (everyone > 5 * math.sqrt(groups * variance))
        expected[0] = design.slots.expected if design.slots.expected.any() else fullest
    tail = 0 if noisy.gaussian else math.sqrt(variance / 2)
    measurement = Measurement(
        noisy.values,
        np.full(groups, variance),
        tail,
        design.ladder.levels,
        expected,
        bool(design.contribution.fixed),
    )
    return Measured(design.subject, measurement, design.slots, design.clips, design.lost)
