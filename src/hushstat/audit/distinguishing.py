"""A lower confidence bound on epsilon, from outputs alone.

A private mechanism gives P(A | one input) <= e^epsilon P(A | the other) + delta for every set A of outputs.
A fifth of the samples choose the set that seems to break this most. The rest, which had no say in the
choice, bound both chances by Clopper and Pearson's exact intervals.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

FALSE_ALARM = 1e-8  # for each bound
_BINS = 256

Floats = NDArray[np.float64]


def epsilon_at_least(first: Floats, second: Floats, delta: float = 0) -> float:
    """From equally many independent outputs for each of two neighbouring inputs. NaN is an output too."""
    choosing = len(first) // 5
    seen = np.sort(np.concatenate([first[:choosing], second[:choosing]]))
    edges = np.unique(seen)
    if len(edges) > _BINS:
        edges = np.unique(seen[np.linspace(0, len(seen) - 1, _BINS).astype(int)])

    def counts(outputs: Floats) -> NDArray[np.intp]:
        return np.bincount(np.searchsorted(edges, outputs), minlength=len(edges) + 1)

    choices = []
    for likelier, rarer in ((first, second), (second, first)):
        more, fewer = counts(likelier[:choosing]), counts(rarer[:choosing])
        order = np.argsort((fewer + 1) / (more + 1), kind="stable")
        bounds = _bound(more[order].cumsum(), fewer[order].cumsum(), choosing, delta, 1e-4)
        choices.append((bounds.max(), order[: bounds.argmax() + 1], likelier, rarer))
    _, chosen, likelier, rarer = max(choices, key=lambda choice: choice[0])
    hits = (counts(outputs[choosing:])[chosen].sum() for outputs in (likelier, rarer))
    return max(float(_bound(next(hits), next(hits), len(first) - choosing, delta, FALSE_ALARM)), 0)


def _bound(more: Any, fewer: Any, trials: int, delta: float, false_alarm: float) -> Any:
    least = _least_chance(more, trials, false_alarm / 2)
    most = 1 - _least_chance(trials - fewer, trials, false_alarm / 2)
    return np.log(np.maximum(least - delta, 1e-300) / most)


def _least_chance(hits: Any, trials: int, false_alarm: float) -> Any:
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), trials - hits + 1, false_alarm), 0)
