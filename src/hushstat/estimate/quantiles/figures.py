"""Each group's quantiles with their intervals, from the stored measurements."""

from collections.abc import Sequence

import numpy as np

from hushstat.estimate.figures import Figure, Floats, to_resolution
from hushstat.estimate.quantiles.histograms import QuantileMeasurements
from hushstat.estimate.quantiles.posterior import WIDE_PRIOR, fitted_prior, posteriors

_HANDFUL = 10  # people; a group that surely has fewer, and may have none, gets no figure


def quantile_figures(
    measured: QuantileMeasurements, levels: Sequence[float], confidence: float = 0.95, *, direct: bool = False
) -> list[Figure]:
    """Rounded, and rising with the level. An end that a group's own histograms leave open is infinite."""
    rising = sorted(set(levels))
    found = np.array([_estimates(measured, level, confidence, direct) for level in rising])
    # An end for one level holds for the levels beyond it too, and sorting takes no figure from the truth.
    lows, highs = np.maximum.accumulate(found[:, 1]), np.minimum.accumulate(found[::-1, 2])[::-1]
    lows, highs = np.minimum(lows, highs), np.maximum(lows, highs)
    values = np.sort(found[:, 0], axis=0).clip(lows, highs)
    figures = _rounded(np.array([values, lows, highs]))

    last = measured.rounds[-1]
    people, noise = (
        last.counts.sum(axis=1) + last.clipped / last.limits,
        np.sqrt(last.variance * last.bins[:, 0]),
    )
    nobody = people < np.minimum(noise, _HANDFUL - 1.5 * noise)
    figures[:, :, nobody & np.isinf(figures[1:]).all(axis=(0, 1))] = np.nan
    return [Figure(*figures[:, rising.index(level)]) for level in levels]


def _estimates(measured: QuantileMeasurements, level: float, confidence: float, direct: bool) -> Floats:
    prior = WIDE_PRIOR if direct else fitted_prior(measured, level)
    ranks = np.concatenate([some.median[:, 0] for some in posteriors(measured, level, prior)])
    positions = [measured.pooled.position(ranks), *measured.interval(level, confidence)]
    return measured.pooled.value(np.array(positions))


def _rounded(figures: Floats) -> Floats:
    """All of a group's numbers keep as many digits, so that they stay in order. Intervals round outward."""
    values, lows, highs = figures
    with np.errstate(over="ignore"):
        relative = ((highs - lows) / np.abs(values).clip(1e-300) / 100).min(axis=0)
    finite = np.where(np.isfinite(figures), figures, 0)
    size = 10 ** np.floor(np.log10(np.abs(finite).clip(1e-280)))
    unit = size * 10 ** np.floor(np.log10(relative.clip(1e-9, 1e-3)))
    outward = np.array([0, -0.499, 0.499])[:, None, None] * unit
    return np.where(np.isfinite(figures), to_resolution(finite + outward, 2 * unit), figures)
