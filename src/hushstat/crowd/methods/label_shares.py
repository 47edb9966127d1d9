"""The share of each label among the readings behind a set of randomised reports."""

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.proportions import HitRates
from hushstat.estimate.mixture import mixture_weights

FEW_LABELS = 12  # with this many, the labels' own sizes and what is learnt from them count equally
SIZES = 60
MOST_FITTED = 5_000


def label_shares(hits: Floats, reports: float, rates: HitRates) -> Floats:
    """Shares that are never negative and add up to 1. `hits` counts the reports in favour of each label.

    Among many labels most are rare, and their unbiased estimates are mostly noise. So learn how the labels'
    shares are distributed (empirical Bayes), and give each its posterior mean.
    """
    unbiased = rates.share(hits, np.array(reports))
    if rates.false == 0 or reports < 1:
        return nearest_shares(unbiased)
    labels = len(hits)

    def variance(shares: Floats) -> Floats:
        each = shares * rates.true * (1 - rates.true) + (1 - shares) * rates.false * (1 - rates.false)
        scaled: Floats = (each + 1 / reports) / (reports * max(rates.true - rates.false, 1e-12) ** 2)
        return scaled

    noise = float(np.sqrt(variance(np.zeros(1))[0]))
    # Beyond this many standard errors a share speaks for itself.
    sizes = np.linspace(0, 1, SIZES) ** 2 * min(12 * noise, 1)
    small = unbiased < 9 * noise
    logs = -0.5 * ((unbiased[small, None] - sizes) ** 2 / variance(sizes) + np.log(variance(sizes)))
    chances = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60))
    sample = chances[:: len(chances) // MOST_FITTED + 1]
    start = np.exp(-sizes * labels / 4) + 0.02
    chances *= mixture_weights(sample, steps=80, start=start / start.sum(), imagined=start / start.sum())
    learnt = unbiased.copy()
    learnt[small] = chances @ sizes / chances.sum(axis=1)
    trust = labels / (labels + FEW_LABELS)
    return trust * nearest_shares(learnt) + (1 - trust) * nearest_shares(unbiased)


def nearest_shares(values: Floats) -> Floats:
    """The closest point at which none is negative and all add up to 1: one amount is taken off each."""
    ordered = np.sort(values)[::-1]
    amounts = (np.cumsum(ordered) - 1) / np.arange(1, len(values) + 1)
    shares: Floats = np.maximum(values - amounts[ordered > amounts][-1], 0)
    return shares
