"""A lower confidence bound on epsilon, from outputs alone.

A private mechanism gives P(A | one input) <= e^epsilon P(A | the other) + delta for every set A of outputs.
A fifth of the samples choose the set that seems to break this most. The rest, which had no say in the
choice, bound both chances by Clopper and Pearson's exact intervals.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

FALSE_ALARM = 1e-8  # for each bound
_BINS = (3, 6, 12, 24, 100)

Floats = NDArray[np.float64]


def epsilon_at_least(first: Floats, second: Floats, delta: float = 0) -> float:
    """From equally many independent outputs for each of two neighbouring inputs. NaN is an output too."""
    choosing = len(first) // 5
    seen = np.sort(np.concatenate([first[:choosing], second[:choosing]]))
    choices = []
    for bins, (likelier, rarer) in product(_BINS, [(first, second), (second, first)]):
        edges = np.unique(seen)
        if len(edges) > bins:
            edges = np.unique(seen[np.arange(1, bins) * len(seen) // bins])
        more, fewer = _counts(likelier[:choosing], edges), _counts(rarer[:choosing], edges)
        order = np.argsort((fewer + 1) / (more + 1), kind="stable")
        # Finer bins offer more sets, so one of them is likelier to look good by luck.
        bounds = _bound(more[order].cumsum(), fewer[order].cumsum(), choosing, delta, 0.01 / 2 ** len(edges))
        choices.append((bounds.max(), edges, order[: bounds.argmax() + 1], likelier, rarer))
    _, edges, chosen, likelier, rarer = max(choices, key=lambda choice: choice[0])
    more, fewer = (_counts(outputs[choosing:], edges)[chosen].sum() for outputs in (likelier, rarer))
    return max(float(_bound(more, fewer, len(first) - choosing, delta, FALSE_ALARM)), 0)


def _counts(outputs: Floats, edges: Floats) -> Any:
    return np.bincount(np.searchsorted(edges, outputs), minlength=len(edges) + 1)


def _bound(more: Any, fewer: Any, trials: int, delta: float, false_alarm: float) -> Any:
    least = _least_chance(more, trials, false_alarm / 2)
    most = 1 - _least_chance(trials - fewer, trials, false_alarm / 2)
    return np.log(np.maximum(least - delta, 1e-300) / most)


def _least_chance(hits: Any, trials: int, false_alarm: float) -> Any:
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), trials - hits + 1, false_alarm), 0)
