"""Whether one run's noise is what its steps declare, and whether that noise fits in what was charged."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from hushstat.audit.watching import Noising, Run, Selecting
from hushstat.privacy.spender import SPREAD, Spender, Step
from hushstat.privacy.zcdp import epsilon_for

_FALSE_ALARM = 1e-12  # for each step
_ROUNDING = Fraction(1, 10**9)  # converting rho to epsilon and back rounds against us each time
_SIZES = (0.1, 0.25, 0.5, 1, 1.5, 2, 3)  # in scales or sigmas


def spending_faults(run: Run) -> list[str]:
    noisings = [event for event in run.events if isinstance(event, Noising)]
    return [
        *_overspending(run),
        *(
            fault
            for event in run.events
            if isinstance(event, Selecting)
            for fault in _threshold_faults(event)
        ),
        *(fault for event in noisings for fault in _noise_faults(event)),
        *(f"the noise repeats in {e.step.purpose}" for e in noisings[-1:] if _repeats(run, e.step)),
    ]


def _overspending(run: Run) -> Iterator[str]:
    """Each step is priced by its noise and its sensitivity, not by what it says that it costs."""
    steps = [event.step for event in run.steps]
    pure = [s.sensitivity / Fraction(s.spread) for s in steps if s.noise == "laplace"]
    rho = sum((s.sensitivity**2 / Fraction(2 * s.spread) for s in steps if s.noise != "laplace"), Fraction(0))
    spare_delta = run.cost.delta - sum(s.delta for s in steps)
    if spare_delta < 0 or (rho and not spare_delta and not run.concentrated):
        yield "the steps cost more delta than was charged"
        return
    if run.concentrated:
        squared = 2 * rho + sum(epsilon**2 for epsilon in pure)
        spent, over = math.sqrt(squared), squared > run.cost.epsilon**2
    else:
        exact = sum(pure) + (epsilon_for(rho, spare_delta) * (1 - _ROUNDING) if rho else 0)
        spent, over = float(exact), exact > run.cost.epsilon
    if over:
        yield f"the steps cost epsilon {spent:.6g}, and {float(run.cost.epsilon):g} was charged"


def _threshold_faults(event: Selecting) -> Iterator[str]:
    """A group whose candidacy one person decides weighs up to twice the sensitivity: see `Spender.select`."""
    step = event.step
    chance = _tail(step, max(event.threshold - 2 * step.sensitivity, 0))
    if step.noise != "laplace":  # the person decides the candidacy of this many groups, on average
        chance *= SPREAD
    if chance > step.delta:
        yield f"a light group passes the threshold with chance {chance:.6g}, over {float(step.delta):g}"
    if any(weight < event.threshold for weight in event.named.values()):
        yield "a group under the threshold was named"


def _noise_faults(event: Noising) -> Iterator[str]:
    """By the Dvoretzky-Kiefer-Wolfowitz inequality."""
    step, sizes = event.step, np.abs(event.noisy - event.totals)
    if sizes.size == 0:
        return
    tolerance = math.sqrt(math.log(2 / _FALSE_ALARM) / (2 * sizes.size))
    scale = _scale(step)
    # Among 2^30 and more likely values, a few equal draws are chance. A tenth of them are not.
    if scale >= 2**30 and len(np.unique(event.noisy - event.totals)) < 0.9 * sizes.size - 2:
        yield f"draws are shared in {step.purpose}"
    for size in {math.ceil(scale * multiple) for multiple in _SIZES}:
        expected = 2 * _tail(step, size)
        if (share := float((sizes >= size).mean())) < expected - tolerance:
            yield (
                f"the noise is too small in {step.purpose}: {share:.1%} of it reaches {size / scale:.2g} "
                f"times its scale, where {expected:.1%} should"
            )
            return


def _repeats(run: Run, step: Step) -> bool:
    first, second = (Spender(run.cost).noisy(step, np.zeros(256, np.int64)) for _ in range(2))
    return step.spread >= 1 and bool((first == second).all())


def _scale(step: Step) -> float:
    return float(step.spread) if step.noise == "laplace" else math.sqrt(step.spread)


def _tail(step: Step, size: int) -> float:
    """P(noise >= size), by formulas that share no code with the samplers."""
    scale = _scale(step)
    if step.noise == "laplace":
        return math.exp(-size / scale) / (1 + math.exp(-1 / scale))
    # The integral is within 0.03 / variance of the discrete tail.
    return math.erfc((size - 0.5) / scale / math.sqrt(2)) / 2 - 0.03 / scale**2
