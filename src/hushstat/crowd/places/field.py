"""A prior for each task's truth from its neighbours' reports, on the scale from 0 to 1.

Each task's exact likelihood is read where its neighbours expect its truth. Its slope and curvature there make
a reading and a weight, as in expectation propagation. Smoothing those gives new expectations, and so on. A
task's own reports are never in its prior.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.messages import normalise
from hushstat.crowd.methods.truth_prior import learn_prior
from hushstat.crowd.places import spread
from hushstat.crowd.places.kernels import Kernels
from hushstat.crowd.places.peaks import add_peaks, peak_shares
from hushstat.crowd.places.smoothing import Smoother, sample
from hushstat.estimate.mixture import mixture_weights

FIRST_WIDTHS = (0.3, 0.16, 0.09)  # the likelihood has many bumps, so it is first read through wide bells
REFITS = (0, 2, 5)  # the calls in which the smoother and the scales are learnt
LONERS = 0.02  # the chance that a truth has nothing to do with any other
SHORTFALL = 0.2
MOST_TRIALS = 8_000
BLOCK = 16_384


class Sites(NamedTuple):
    readings: Floats
    weights: Floats
    surprises: Floats
    noise: float  # the variance of one report's reading


class Field:
    """Call it with the `sources`' likelihoods, by task and cell, for their priors. It learns as it goes.

    `reports` is by source. `baseline` is by task: what is known of the truths from elsewhere. Sources in the
    same one of `pools` share reports, so what they have in common is no news, and is taken out. If `smooth`,
    the truths are averages over areas, and none stands apart.
    """

    scales: Floats  # by source, once it has been called

    def __init__(
        self,
        kernels: Kernels,
        sources: Ints,
        reports: Floats | Ints,
        baseline: Floats | None = None,
        pools: Ints | None = None,
        smooth: bool = False,
    ) -> None:
        self.kernels, self.sources, self.reports = kernels, sources, np.maximum(reports, 1e-3)
        self.baseline = np.full(len(kernels.space.node), 0.5) if baseline is None else baseline
        self.means, self.calls = self.baseline[sources], 0
        self._smoother, self._pools, self._smooth = Smoother(kernels), pools, smooth

    def __call__(self, evidence: Floats) -> Floats:
        self.grid, learning = np.linspace(0, 1, evidence.shape[1]), self.calls in REFITS
        widths = FIRST_WIDTHS if self.calls == 0 else [1.3 * self.scales]
        for width in widths:
            self._sites = _sites(evidence, self.means, np.broadcast_to(width, len(evidence)), self.reports)
            self.means = self._predict(slice(None), None, fit=learning)
        if learning:
            self._learn_scales(evidence)
            self._evidence, self._learnt_at = evidence.copy(), self.means
            self._peaks = self._peak_shares(self.sources)
            self._alike = learn_prior(evidence)
            rows = sample(len(evidence), MOST_TRIALS)
            nearby = (spread.bells(self.means[rows], self.scales[rows], self.grid) * evidence[rows]).sum(
                axis=1
            )
            chances = np.column_stack([nearby, evidence[rows] @ (self._alike / self._alike.sum())]) + 1e-30
            self._alike_share = float(mixture_weights(chances, steps=60, imagined=np.ones(2))[1])
        self.calls += 1
        return self._prior(self.means, self.scales, self._peaks)

    def elsewhere(self, tasks: Ints) -> Iterator[Floats]:
        """The priors of tasks that are not sources, a block at a time."""
        means = self._predict(slice(None), tasks)[len(self.sources) :]
        scales, peaks = (
            self._scales(self._features(slice(None), tasks, means), tasks, means),
            self._peak_shares(tasks),
        )
        for start in range(0, len(tasks), BLOCK):
            rows = slice(start, start + BLOCK)
            yield self._prior(means[rows], scales[rows], None if peaks is None else peaks[rows])

    def _prior(self, means: Floats, scales: Floats, peaks: csr_array | None) -> Floats:
        prior = spread.bells(means, scales, self.grid)
        prior *= np.float32(1 - self._alike_share)
        prior += (self._alike_share * self._alike / self._alike.sum()).astype(np.float32)
        if peaks is not None:
            prior += np.float32(LONERS / len(self.grid))
            add_peaks(prior, peaks, means, scales, self.grid)
        return normalise(prior)

    def _predict(self, kept: slice | Ints, others: Ints | None, fit: bool = False) -> Floats:
        sources = self.sources[kept]
        readings = self._sites.readings[kept] - self.baseline[sources]
        weights = self._sites.weights[kept]
        if self._pools is not None:
            pool = self._pools[kept]
            readings -= np.bincount(pool, weights * readings)[pool] / np.bincount(pool, weights)[pool]
        means = self._smoother.predict(readings, weights, sources, others, fit)
        means += self.baseline[sources if others is None else np.concatenate([sources, others])]
        return means.clip(0, 1)

    def _features(self, kept: slice | Ints, targets: Ints, means: Floats) -> Floats:
        reports, surprises = self.reports[kept], self._sites.surprises[kept]
        return spread.features(self.kernels, self.sources[kept], targets, means, reports, surprises)

    def _scales(self, features: Floats, targets: Ints, means: Floats) -> Floats:
        """Smoothing falls short of a peak by a share of its height. Peaks are too few to learn that from."""
        values, around = np.column_stack([self.means, np.ones(len(self.means))]), self.kernels.some([2], [1])
        total, count = next(self.kernels.sums(values, self.sources, targets, around)).T
        height = (means * count - total) / (count + 1)
        learnt = np.exp((features @ self._coefficients).clip(*np.log(spread.SCALES[[0, -1]])))
        return np.asarray(np.hypot(learnt, SHORTFALL * height))

    def _peak_shares(self, targets: Ints) -> csr_array | None:
        if self._smooth:
            return None
        typical = float(np.median(self.scales))
        return peak_shares(self.kernels, self.sources, targets, self._evidence, self._learnt_at, typical)

    def _learn_scales(self, evidence: Floats) -> None:
        def tried(rows: Ints, features: Floats, means: Floats) -> spread.Trials:
            return spread.trials(features, means, evidence[rows], self.reports[rows], self.grid)

        features, rows = (
            self._features(slice(None), self.sources, self.means),
            sample(len(evidence), MOST_TRIALS),
        )
        found = [tried(rows, features[rows], self.means[rows])]
        gaps = list(spread.gaps(self.kernels, self.sources, spread.FOLDS if len(evidence) < 30_000 else 1))
        for hidden in gaps:
            kept, rows = np.flatnonzero(~hidden), np.flatnonzero(hidden)
            rows = rows[sample(len(rows), min(len(evidence), MOST_TRIALS) // len(gaps) + 1)]
            means = self._predict(kept, self.sources[rows])[len(kept) :]
            found.append(tried(rows, self._features(kept, self.sources[rows], means), means))
        trials = spread.Trials(*map(np.concatenate, zip(*found, strict=True)))
        self._coefficients = spread.fit_scales(trials, self._sites.noise)
        self.scales = self._scales(features, self.sources, self.means)


def _sites(evidence: Floats, means: Floats, widths: Floats, reports: Floats) -> Sites:
    """With Z(m) the mean likelihood over a bell at m, the slope is (log Z)', the curvature -(log Z)''."""
    grid = np.linspace(0, 1, evidence.shape[1], dtype=np.float32)
    powers = np.vander(grid.astype(np.float64), 3, increasing=True)
    before, after = np.empty((2, len(means), 3))
    for start in range(0, len(means), BLOCK):
        rows = slice(start, start + BLOCK)
        distances = (grid - means[rows, None].astype(np.float32)) / widths[rows, None].clip(grid[1]).astype(
            np.float32
        )
        bell = np.exp(np.maximum(-0.5 * distances * distances, -16))
        before[rows], after[rows] = bell @ powers, (bell * evidence[rows]) @ powers
    (mean, variance), (moved, narrowed) = (
        (sums[:, 1] / sums[:, 0], sums[:, 2] / sums[:, 0] - (sums[:, 1] / sums[:, 0]) ** 2)
        for sums in (before, after)
    )
    slopes, curvatures = (moved - mean) / variance, (variance - narrowed) / variance**2

    # One task's curvature is noisy, and may be negative. So it is averaged with what so many reports give.
    def excess(log_noise: float) -> float:
        return float((1 / (variance + np.exp(log_noise) / reports)).sum() - total)

    total = np.clip(curvatures.sum(), (1 / (variance + 1e3 / reports)).sum(), 0.999 * (1 / variance).sum())
    noise = float(np.exp(brentq(excess, -40, 10, xtol=0.01)))
    usual = 1 / (variance + noise / reports)
    weights = np.maximum((curvatures + usual) / 2, usual / 5)
    surprises = np.minimum(slopes**2 / usual, 25)
    return Sites(mean + slopes / weights, weights, surprises / (surprises.mean() + 1e-12), noise)
