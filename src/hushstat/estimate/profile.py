"""How many people stand in each tier, estimated from noisy figures alone.

High tiers hold few people and weigh much, so their noise would swamp a total. Each tier is therefore
expected to continue the fall of the tiers before it, unless the figures clearly say otherwise.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LOG_STEPS = np.linspace(-9, 9, 181)
_NOISE_STEPS = np.linspace(-6, 6, 61)
_FINAL_FALL = 0.02  # far out, a tier is expected to hold this share of the one before
_PRIOR_WIDTH = 1.0
_CLEAR = 9  # standard deviations, which Laplace noise reaches in one empty tier of 700,000


@dataclass(frozen=True)
class Profile:
    people: Floats
    variance: Floats


def profile(noisy: Floats, variance: Floats, peak: int) -> Profile:
    people, spread = noisy.clip(0), variance.copy()
    people[peak] = max(people[peak], np.sqrt(variance[peak]) / 2)
    fall = 1.0
    for tier in range(peak + 1, len(noisy)):
        expected = people[tier - 1] * np.sqrt(fall * _FINAL_FALL)
        if noisy[tier] < _CLEAR * np.sqrt(variance[tier]):
            people[tier], spread[tier] = _posterior(noisy[tier], variance[tier], expected)
        fall = min(people[tier] / max(people[tier - 1], 1e-300), 1)
    return Profile(people, spread)


def _posterior(noisy: float, variance: float, expected: float) -> tuple[float, float]:
    """The median, and a variance from the middle 90%, under a log-normal prior about `expected`."""
    if expected < 1e-9:
        return 0.0, 0.0
    deviation = np.sqrt(variance)
    near = noisy + deviation * _NOISE_STEPS
    values = np.unique(np.concatenate([expected * np.exp(_LOG_STEPS), near[near > 0]]))
    logs = np.log(values / expected)
    density = -((logs / _PRIOR_WIDTH) ** 2) / 2 - np.sqrt(2) * np.abs(values - noisy) / deviation
    weights = np.exp(density - density.max()) * np.gradient(logs)
    low, middle, high = np.interp([0.05, 0.5, 0.95], (weights.cumsum() - weights / 2) / weights.sum(), values)
    return float(middle), float(max(high - middle, middle - low) / 1.645) ** 2
