"""A prior for each task's label from its neighbours' reports.

With s the labels' shares and e_j(l) the likelihood of task j's reports over its mean under s,

    prior_i(l) is proportional to s(l) exp(b sum_j K(i, j) log((1 + e_j(l)) / 2)),   j other than i

as if a neighbour had task i's label half of the time. The kernel K and the strength b are those that predict
the tasks' own reports best, and b is 0 if none does.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.places.kernels import Kernels
from hushstat.crowd.places.smoothing import sample
from hushstat.estimate.mixture import mixture_weights

STRENGTHS = np.geomspace(0.02, 2.5, 8)
EXCEPTIONS = 0.03  # the share of the tasks that are unlike their neighbours, however these agree
WORTH_IT = 4  # in log likelihood
MOST_TRIED = 4_000


class LabelField:
    """Used as a `Field` is."""

    def __init__(self, kernels: Kernels, sources: Ints) -> None:
        self.kernels, self.sources = kernels, sources

    def __call__(self, evidence: Floats) -> Floats:
        self._shares = mixture_weights(evidence, steps=30, imagined=np.ones(evidence.shape[1]))
        self._votes = np.log((1 + evidence / (evidence @ self._shares)[:, None]) / 2).astype(np.float32)
        rows, every = sample(len(evidence), MOST_TRIED), np.ones(self.kernels.shape, np.bool_)
        best = np.log(evidence[rows] @ self._shares).sum() + WORTH_IT
        self._kernel, self._strength = 0, 0.0
        for kernel, sums in enumerate(
            self.kernels.sums(self._votes, self.sources, self.sources[rows], every)
        ):
            for strength in STRENGTHS:
                if (
                    score := np.log((self._prior(strength * sums) * evidence[rows]).sum(axis=1)).sum()
                ) > best:
                    best, self._kernel, self._strength = score, kernel, strength
        return next(self.elsewhere(self.sources))

    def elsewhere(self, tasks: Ints) -> Iterator[Floats]:
        used = np.arange(np.prod(self.kernels.shape)).reshape(self.kernels.shape) == self._kernel
        for sums in self.kernels.sums(self._votes, self.sources, tasks, used):
            yield self._prior(self._strength * sums)

    def _prior(self, logs: Floats) -> Floats:
        found: Floats = (1 - EXCEPTIONS) * softmax(logs + np.log(self._shares), 1) + EXCEPTIONS * self._shares
        return found.astype(np.float32)
