"""The expected truth of each task, from the other tasks alone.

Each task with reports gives a reading y with a weight w. A layer predicts what the layers before it left
over:

    m_i = sum_k a_k sum_j K_k(i, j) w_j r_j / (1 + sum_k a_k sum_j K_k(i, j) w_j),   j other than i

The a_k >= 0 minimise the error of those predictions, so neighbours count for as much as they prove to know,
and for nothing if they know nothing. The first layer follows the whole area over time, and the second what is
local.
"""

import numpy as np
from scipy.optimize import minimize

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.places.kernels import Kernels

MOST_FITTED = 12_000  # tasks; more would add time and change nothing
NEGLIGIBLE = 0.002


class Smoother:
    def __init__(self, kernels: Kernels) -> None:
        self.kernels = kernels
        everywhere = np.zeros(kernels.shape, np.bool_)
        everywhere[-1] = True
        self._allowed = [everywhere, np.ones(kernels.shape, np.bool_)]
        self._strengths = [np.zeros(kernels.shape) for _ in self._allowed]

    @property
    def is_idle(self) -> bool:
        return not any(strengths.any() for strengths in self._strengths)

    def predict(
        self, readings: Floats, weights: Floats, sources: Ints, others: Ints | None = None, fit: bool = False
    ) -> Floats:
        """For each source and then for each of the `others`. If `fit`, the strengths are learnt first."""
        targets = sources if others is None else np.concatenate([sources, others])
        means, own = np.full(len(targets), np.average(readings, weights=weights)), slice(len(sources))
        for allowed, strengths in zip(self._allowed, self._strengths, strict=True):
            residuals = readings - means[own]
            values = np.column_stack([weights * residuals, weights])
            if fit:
                strengths[allowed] = self._fit(residuals, values, sources, allowed, strengths[allowed])
            used, total = strengths > 0, np.zeros((len(targets), 2))
            sums = self.kernels.sums(values, sources, targets, used)
            for strength, found in zip(strengths[used], sums, strict=True):
                total += strength * found
            means += total[:, 0] / (1 + total[:, 1])
        return means

    def _fit(self, residuals: Floats, values: Floats, sources: Ints, allowed: Mask, start: Floats) -> Floats:
        rows = sample(len(sources), MOST_FITTED)
        sums = np.array(list(self.kernels.sums(values, sources, sources[rows], allowed)))
        wanted, weights = residuals[rows], values[rows, 1]
        units = sums[:, :, 1].mean(axis=1) + 1e-3 * weights.mean()  # so that every strength is near 1
        tops, bottoms = (np.ascontiguousarray(sums[:, :, part] / units[:, None]) for part in (0, 1))
        before = float(weights @ wanted**2) + 1e-12
        # In a Gaussian model a_k is a variance. Far above that of the residuals, one faint neighbour would be
        # believed outright.
        charges = weights.mean() / units

        def loss(roots: Floats) -> tuple[float, Floats]:
            below = 1 + roots**2 @ bottoms
            means = roots**2 @ tops / below
            pulls = weights * (means - wanted) / below
            slopes = 2 * roots * (2 * (tops @ pulls - bottoms @ (pulls * means)) + charges)
            return float(weights @ (means - wanted) ** 2 + charges @ roots**2), slopes

        roots = np.sqrt(start * units + 0.05 / len(units) * (1 + start @ units))
        found = minimize(loss, roots, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-6})
        strengths = np.where(found.x**2 > NEGLIGIBLE * (1 + found.x @ found.x), found.x**2, 0)
        # Akaike's criterion: by chance alone, each strength in use lowers the error by about 2 / tasks of
        # itself.
        if found.fun > before * (1 - 2 * (1 + np.count_nonzero(strengths)) / len(rows)):
            return np.zeros(len(units))
        return np.asarray(strengths / units)


def sample(count: int, most: int) -> Ints:
    """At random, since every so-manyth task may always be the same hour. Nothing private is drawn."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
