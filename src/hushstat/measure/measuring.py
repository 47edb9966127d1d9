"""Taking the measurements: the split of epsilon, the noise on every group and tier, and the estimates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from hushstat.estimate.families import Families
from hushstat.estimate.pooling import Estimate, Floats
from hushstat.measure.estimating import Estimator, Reading, plainly
from hushstat.measure.ladder import folded, limits_of, tier_of
from hushstat.measure.plan import Amount, Count
from hushstat.measure.probes import Probe
from hushstat.privacy.spender import Spender
from hushstat.privacy.tiers import TIERS, WEIGHT, ladder_totals

_MANY_GROUPS = 50_000


@dataclass(frozen=True)
class Groups:
    count: int
    families: Families | None
    weights: Estimate | None  # from their selection, which tells their sizes for free


@dataclass(frozen=True)
class Noise:
    """`spread` is how many times smaller people's L2 norms are than their L1 norms, for Gaussian noise."""

    gaussian: bool = False
    spread: float = 1


@dataclass(frozen=True)
class Measured:
    """In the value's units. `rest` is the second part of a count; `centre` was taken off each one counted."""

    total: Estimate
    rest: Estimate | None
    centre: float
    limit: float  # nobody weighs more than this
    heaviest: Floats  # the most, roughly, that each group holds of all people in the top tier


def measure_all(
    spender: Spender,
    probes: list[Probe],
    needs: Mapping[Count | Amount, float],
    groups: Groups,
    epsilon: Fraction,
    noise: Noise,
) -> dict[Count | Amount, Measured]:
    if noise.gaussian:
        # Lowering the ladder by the spread keeps people in the tiers where their survey found them.
        probes = [
            replace(p, measure=replace(p.measure, base=p.measure.base / _spread(p, noise)), totals=None)
            for p in probes
        ]
    allowance = spender.buy_rho(epsilon) if noise.gaussian else epsilon
    shares = _split(probes, needs, 1 if noise.gaussian else 2 / 3)
    results: dict[Count | Amount, Measured] = {}
    for probe, share in zip(_with_totals(probes, noise), shares, strict=True):
        sizes = _sizes(results, probe.need) or (groups.weights and _shares(groups.weights))
        results[probe.need] = _measure(spender, probe, groups, allowance * share, noise, sizes)
    return results


def _spread(probe: Probe, noise: Noise) -> float:
    return noise.spread if probe.survey else 1


def _with_totals(probes: list[Probe], noise: Noise) -> list[Probe]:
    done = {p.need: p for p in probes}
    for cells in {id(p.cells): p.cells for p in probes}.values():
        waiting = [p for p in probes if p.totals is None and p.cells is cells]
        totals = ladder_totals(cells, [p.measure for p in waiting], euclidean=noise.gaussian)
        done |= {p.need: replace(p, totals=t) for p, t in zip(waiting, totals, strict=True)}
    return list(done.values())


def _split(probes: list[Probe], needs: Mapping[Count | Amount, float], power: float) -> list[Fraction]:
    """Shares that make the sum of squared relative errors least, each kept from starving."""
    counted = {p.need: float(p.survey.sums.sum()) * p.step for p in probes if p.survey}
    errors = {}
    for p in probes:
        if p.survey:
            centred = counted.get(p.need.per, 0) if isinstance(p.need, Amount) and p.need.per else 0
            whole = max(abs(p.measure.centre) * centred, float(p.survey.sums.sum()), 1e-9)
            errors[p.need] = p.survey.typical_limit / whole
    usual = max(errors.values(), default=1.0)
    wants = np.array(
        [(errors.get(p.need, usual) / usual * math.sqrt(needs[p.need])) ** power for p in probes]
    )
    parts = np.maximum(wants / wants.max() * 1000, 100).astype(int).tolist()
    return [Fraction(part, sum(parts)) for part in parts]


def _sizes(results: Mapping[Count | Amount, Measured], need: Count | Amount) -> Estimate | None:
    """Each group's share of everyone, from a count that is already measured."""
    counts = [m for n, m in results.items() if isinstance(n, Count)]
    own = results.get(need.per) if isinstance(need, Amount) and need.per else None
    return _shares((own or counts[0]).total) if counts else None


def at_least_its_noise(count: Estimate) -> Floats:
    """A count to divide by."""
    floored: Floats = np.maximum(count.value, np.sqrt(count.variance) / 2 + 1e-9)
    return floored


def _shares(count: Estimate) -> Estimate:
    everyone = max(float(count.value.sum()), float(np.sqrt(count.variance.sum())), 1e-9)
    return Estimate(at_least_its_noise(count) / everyone, count.variance / everyone**2)


def _tiers(probe: Probe, groups: int) -> range:
    """Tiers above those that the survey saw cost no accuracy, and catch heavy people who share a group."""
    top = TIERS - 1
    if probe.top is not None:
        top = min(tier_of(probe.top * 3.999, probe.measure.base), top)
    if probe.survey is None:
        return range(top, top + 1)
    seen = probe.survey.tiers
    top = min(seen[-1] + (4 if groups < _MANY_GROUPS else 1), top)
    return range(min(max(seen.start, probe.survey.peak - 2), top), top + 1)


@np.errstate(over="ignore")
def _measure(
    spender: Spender, probe: Probe, groups: Groups, share: Fraction, noise: Noise, sizes: Estimate | None
) -> Measured:
    assert probe.totals is not None
    tiers, base = _tiers(probe, groups.count), probe.measure.base
    parts = folded(probe.totals, groups.count, tiers).transpose(2, 0, 1)
    # The difference of two parts is never larger than they are together.
    exact = np.ascontiguousarray(parts) if probe.measure.rest else parts[:1] - parts[1:]
    if noise.gaussian:
        noisy, variance = (
            spender.gaussian(f"measuring {probe.label}", exact, WEIGHT + 1, share),
            1 / (2 * share),
        )
    else:
        noisy, variance = spender.laplace(f"measuring {probe.label}", exact, WEIGHT, share), 2 / share**2

    reading = Reading(noisy / WEIGHT, float(variance), noise.gaussian, tiers, base, _spread(probe, noise))
    if probe.survey is None or len(tiers) == 1:
        estimates = plainly(reading)
    else:
        estimator = Estimator(reading, probe.survey, sizes, groups.families)
        is_count = isinstance(probe.need, Count)
        estimates = estimator.counts() if is_count else estimator.amounts(centred=probe.measure.centre != 0)
    total, *rest = (Estimate(e.value * probe.step, e.variance * probe.step * probe.step) for e in estimates)
    limit = min(float(limits_of(base, tiers)[-1]), probe.top or math.inf) * probe.step
    top, deviation = reading.noisy[0, :, -1], math.sqrt(variance)
    heaviest = (top.clip(0) + np.sqrt(top.clip(0) + 1) + deviation) / max(
        top.sum(), deviation * len(top) ** 0.5
    )
    return Measured(
        total, next(iter(rest), None), probe.measure.centre * probe.step, limit, heaviest.clip(0, 1)
    )
