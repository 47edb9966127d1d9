"""Each group's quantiles with their intervals, from the stored measurements."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Figure, Floats, to_resolution
from hushstat.estimate.quantiles.histograms import Histograms, QuantileMeasurements
from hushstat.estimate.quantiles.posterior import WIDE_PRIOR, Evidence, Prior, fitted_priors

_HANDFUL = 10  # people; a group that surely has fewer, and may have none, gets no figure


def quantile_figures(
    measured: QuantileMeasurements, levels: Sequence[float], confidence: float = 0.95, *, direct: bool = False
) -> list[Figure]:
    """Rounded, and rising with the level. An end that a group's own histograms leave open is infinite."""
    rising = sorted(set(levels))
    priors = [WIDE_PRIOR] * len(rising) if direct else fitted_priors(measured, rising)
    figures = np.full((3, len(rising), measured.groups), np.nan)
    for groups, some in measured.in_parts(np.arange(measured.groups)):
        ends = np.array([some.interval(level, confidence) for level in rising])
        shown = np.flatnonzero(_has_people(some.rounds[-1]) | np.isfinite(ends).any(axis=(0, 1)))
        if shown.size:
            some = some.of(shown) if shown.size < groups.size else some
            figures[:, :, groups[shown]] = _rounded(_estimates(some, rising, priors, ends[:, :, shown]))
    return [Figure(*figures[:, rising.index(level)]) for level in levels]


def _has_people(last: Histograms) -> NDArray[np.bool_]:
    people = last.below[:, -1] + last.clipped / last.limits
    noise = np.sqrt(last.variance * last.bins[:, 0])
    return people >= np.minimum(noise, _HANDFUL - 1.5 * noise)


def _estimates(
    measured: QuantileMeasurements, levels: Sequence[float], priors: Sequence[Prior], ends: Floats
) -> Floats:
    """Figures, lower ends and upper ends, by level and group."""
    evidence, pooled = Evidence(measured), measured.pooled
    ranks = np.array([evidence.posterior(*one).median[:, 0] for one in zip(levels, priors, strict=True)])
    # An end for one level holds for the levels beyond it too, and sorting takes no figure from the truth.
    lows, highs = np.maximum.accumulate(ends[:, 0]), np.minimum.accumulate(ends[::-1, 1])[::-1]
    lows, highs = np.minimum(lows, highs), np.maximum(lows, highs)
    return pooled.value(np.array([pooled.position(np.sort(ranks, axis=0)).clip(lows, highs), lows, highs]))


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
