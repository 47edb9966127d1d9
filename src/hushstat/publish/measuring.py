"""Taking the measurements: the split of epsilon, the noise on every group and tier, and the estimates."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from hushstat.engines.totals import TIERS, WEIGHT, Totals, ladder_totals
from hushstat.publish.ladder import folded, limits_of, tier_of
from hushstat.publish.plan import Amount, Count
from hushstat.publish.pooling import Estimate, Floats, Tiers, pool
from hushstat.publish.probes import Probe
from hushstat.publish.profile import Profile, profile
from hushstat.publish.spender import Spender
from hushstat.publish.survey import Survey

_MANY_GROUPS = 50_000
_SURPRISE = 7  # noise passes for a finding in one release of e^7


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
    noise: float  # the standard deviation of the noise, in people


def measure_all(
    spender: Spender,
    probes: list[Probe],
    needs: Mapping[Count | Amount, float],
    groups: int,
    epsilon: Fraction,
    noise: Noise,
    weights: Estimate | None,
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
        sizes = _sizes(results, probe.need) or (weights and _shares(weights))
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


def _measure(
    spender: Spender, probe: Probe, groups: int, share: Fraction, noise: Noise, sizes: Estimate | None
) -> Measured:
    assert probe.totals is not None
    tiers = _tiers(probe, groups)
    add: Callable[..., np.ndarray] = spender.gaussian if noise.gaussian else spender.laplace
    exact = _channels(probe.totals, groups, tiers, both=probe.measure.rest is not None)
    noisy = add(f"measuring {probe.label}", exact, WEIGHT + noise.gaussian, share) / WEIGHT
    variance = float(1 / (2 * share) if noise.gaussian else 2 / share**2)
    limits = limits_of(probe.measure.base, tiers)
    if probe.survey is None or len(tiers) == 1:
        plain = [Estimate(y[:, 0] * limits[0], np.full(groups, variance * limits[0] ** 2)) for y in noisy]
        estimates = plain if probe.survey is None else _rest_if_seen(plain)
    else:
        log_entries = math.log(noisy.size) + _SURPRISE
        surprise = math.sqrt(variance * 2 * log_entries) if noise.gaussian else log_entries / float(share)
        model = Tiers(noisy[0], variance, surprise, limits, *(np.zeros(0),) * 3)
        estimates = _pooled(model, noisy, probe, tiers, _spread(probe, noise), sizes)
    total, *rest = (Estimate(e.value * probe.step, e.variance * probe.step**2) for e in estimates)
    limit = min(float(limits[-1]), probe.top or math.inf) * probe.step
    return Measured(total, next(iter(rest), None), probe.measure.centre * probe.step, limit, variance**0.5)


def _channels(totals: Totals, groups: int, tiers: range, *, both: bool) -> np.ndarray:
    """By channel, group and tier. The difference of two parts is never larger than they are together."""
    parts = folded(totals, groups, tiers).transpose(2, 0, 1)
    return np.ascontiguousarray(parts) if both else parts[:1] - parts[1:]


def _rest_if_seen(estimates: list[Estimate]) -> list[Estimate]:
    """Most columns lack no values. Unless some group clearly does, the noise on that part is dropped."""
    for rest in estimates[1:]:
        deviation = np.sqrt(rest.variance)
        overall = rest.value.sum() > 3 * np.sqrt(rest.variance.sum())
        if not (overall or (rest.value > deviation * (np.log(len(deviation)) + 4)).any()):
            return estimates[:1]
    return estimates


def _pooled(
    model: Tiers, noisy: np.ndarray, probe: Probe, tiers: range, spread: float, sizes: Estimate | None
) -> list[Estimate]:
    assert probe.survey is not None
    seen, seen_variance = _surveyed(probe.survey, tiers, spread)
    summed, summed_variance = noisy.sum(axis=1), model.noise_variance * noisy.shape[1]
    peak = min(max(probe.survey.peak - tiers.start, 0), len(tiers) - 1)

    def fitted(part: int, other: Floats, other_variance: Floats | float) -> Profile:
        variance = 1 / (1 / seen_variance[:, part] + 1 / other_variance)
        merged = variance * (seen[:, part] / seen_variance[:, part] + other / other_variance)
        clear = merged > 5 * np.sqrt(variance)
        return profile(merged, variance, max(int(np.argmax(merged * clear)), 0 if clear.any() else peak))

    if isinstance(probe.need, Count):
        first = fitted(0, summed[0], summed_variance)
        counted = replace(model, net=first.people, net_variance=first.variance, gross=first.people)
        total = pool(counted, sizes)
        if len(noisy) == 1 or not _has_rest(noisy[1], model, seen[:, 1], seen_variance[:, 1], first):
            return [total]
        rest = fitted(1, summed[1], summed_variance)
        lacking = replace(
            model, noisy=noisy[1], net=rest.people, net_variance=rest.variance, gross=rest.people
        )
        return [total, pool(lacking, None)]

    below = fitted(1, np.zeros(len(tiers)), np.inf)
    if probe.measure.centre == 0 and not (seen[:, 1] > 6 * np.sqrt(seen_variance[:, 1])).any():
        below = Profile(np.zeros(len(tiers)), np.zeros(len(tiers)))
        below_seen = summed[0] < -6 * math.sqrt(summed_variance)
        below = Profile(np.where(below_seen, -summed[0], 0), below.variance)
    above = fitted(0, summed[0] + below.people, summed_variance + below.variance)
    if below.people.any():
        below = fitted(1, above.people - summed[0], summed_variance + above.variance)
    net_variance = np.minimum(above.variance + below.variance, summed_variance)
    net, gross = above.people - below.people, above.people + below.people
    return [pool(replace(model, net=net, net_variance=net_variance, gross=gross), sizes)]


def _has_rest(noisy: Floats, model: Tiers, seen: Floats, variance: Floats, present: Profile) -> bool:
    shape = present.people / np.linalg.norm(present.people)
    overall = noisy.sum(axis=0) / math.sqrt(model.noise_variance * len(noisy))
    scores = (seen / np.sqrt(variance), overall)
    return bool((noisy > model.surprise).any() or any(s @ shape > 3.5 or s.max() > 6 for s in scores))


def _surveyed(survey: Survey, tiers: range, spread: float) -> tuple[Floats, Floats]:
    """What the survey says of these tiers, by tier and part, and its variance."""
    people = survey.people[tiers.start : tiers.stop] * spread
    lower = range(min(survey.tiers.start, tiers.start), tiers.start)
    people[0] += limits_of(1, lower) / 4.0**tiers.start @ survey.people[lower.start : lower.stop] * spread
    return people, 2 * (survey.scale * spread) ** 2 + (0.4 * (1 - 1 / spread) * people) ** 2
