"""Truths from reports whose place went through a channel.

A report counts for the places that its location column points to. With the chance a, which follows from the
channel and from where the workers are, it was made there. Otherwise it was made anywhere, in the same round:

    P(value column | truth x of the place) = a L(column | x) + (1 - a) E(column | round)

L is the likelihood of a report from a worker of the crowd's learnt mix. E is fitted to all the round's
reports.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.cyclic import CyclicChannel
from hushstat.crowd.methods.messages import normalise, relative
from hushstat.crowd.places.smoothing import sample
from hushstat.errors import InputError
from hushstat.estimate.mixture import mixture_weights
from hushstat.records import record

ROUNDS = 8
DENSITY_STEPS = 40
LEANING = 100  # in reports
BLOCK = 16_384
MOST_TRIED = 30_000
MOST_LINKS = 200_000_000  # pairs of a report and a place that it points to


@record
class Tally:
    """How many reports point to each place in each round with each value column. It is sorted by item."""

    item: Ints  # a position in `sources`
    column: Ints
    count: Floats
    sources: Ints  # round * places + place
    local: Floats  # by source: a
    round: Ints  # by source

    @property
    def reports(self) -> Floats:
        """By source: how many were made there, in expectation."""
        return self.local * np.bincount(self.item, self.count)


class Fit(NamedTuple):
    posterior: Floats  # by source and truth
    mix: Floats  # of the classes of worker
    table: Floats  # L, by truth and column
    other: Floats  # (1 - a) E, for each entry of the tally


def density(channel: CyclicChannel, located: Ints) -> Floats:
    """The share of the reports that were made in each place, by expectation-maximisation."""
    counts = np.bincount(located, minlength=channel.columns).astype(np.float64)
    shares = np.full(channel.levels, 1 / channel.levels)
    for _ in range(DENSITY_STEPS):
        shares = shares * channel.likelihood_sums(counts / channel.expected(shares)) + 0.1 / channel.levels
        shares /= shares.sum()
    return shares


def tally(
    channel: CyclicChannel, shares: Floats, on_grid: bool, turn: Ints, located: Ints, columns: Ints
) -> Tally:
    """On a grid a report points to the cell that it names, and stands for the disc of cells around it. Among
    listed tasks it points to each one that favours its column.
    """
    expected, width = channel.expected(shares) * channel.total, int(columns.max()) + 1
    named, position = np.unique(located, return_inverse=True)
    if on_grid:
        pointed, local = named[:, None], 1 - channel.low / expected
        # Where nobody is, chance alone makes some discs look busy. Their reports would only mirror the
        # area's.
        chance = 1 / np.sqrt(len(located) * len(channel.offsets) * channel.low / channel.total)
        local *= local**2 / (local**2 + chance**2 * (1 - local) ** 2 + 1e-12)
    elif len(located) * len(channel.offsets) * channel.levels > MOST_LINKS * channel.columns:
        raise InputError("There are too many reports for so many hidden tasks. Take fewer rounds at a time.")
    else:
        excess = (channel.high - channel.low) * len(channel.offsets)
        pointed, local = channel.favouring(named), shares * excess / channel.favoured_sums(expected).clip(1)
    row, slot = np.nonzero(pointed < channel.levels)
    pointing = csr_array((np.ones(len(row)), (row, pointed[row, slot])), (len(named), channel.levels))
    kinds, kind = np.unique(turn * width + columns, return_inverse=True)
    counts = (csr_array((np.ones(len(kind)), (kind, position)), (len(kinds), len(named))) @ pointing).tocoo()
    turns, column = np.divmod(kinds[counts.row], width)
    items = turns * channel.levels + counts.col
    order = np.argsort(items, kind="stable")
    sources, item = np.unique(items[order], return_inverse=True)
    local = local.clip(1e-6, 1 - 1e-9)[sources % channel.levels]
    return Tally(item, column[order], counts.data[order], sources, local, sources // channel.levels)


def tally_in_place(places: Ints, columns: Ints) -> Tally:
    """For reports that do not hide their places."""
    sources, item = np.unique(places, return_inverse=True)
    counts = csr_array((np.ones(len(item)), (item, columns))).tocoo()
    return Tally(counts.row, counts.col, counts.data, sources, np.ones(len(sources)), 0 * sources)


def round_mixtures(chances: Floats, turn: Ints, columns: Ints) -> Floats:
    """E, by round and column: a mixture of shapes, whose weights in each round lean on those of all rounds.

    `chances` is by round, column and shape.
    """
    rounds, width, _ = chances.shape
    counts: Floats = (
        np.bincount(turn * width + columns, minlength=rounds * width).reshape(rounds, width) * 1.0
    )
    pooled = mixture_weights(chances[counts > 0], steps=100, counts=counts[counts > 0], imagined=0.01)
    weights = np.tile(pooled, (len(counts), 1))
    for _ in range(20):
        pulls = np.einsum("rc,rcs->rs", counts / np.einsum("rcs,rs->rc", chances, weights), chances)
        weights = normalise(weights * pulls + LEANING * pooled)
    return np.asarray(np.einsum("rcs,rs->rc", chances, weights))


def fit_hidden(
    found: Tally, classes: Floats, mix: Floats, anywhere: Floats, field: Callable[[Floats], Floats]
) -> Fit:
    """`classes` is by class, truth and column, and `mix` is where their fit starts. `anywhere` is E."""
    start, turn = mix, found.round[found.item]
    local, tried = found.local[found.item].astype(np.float32), sample(len(turn), MOST_TRIED)
    other = ((1 - local) * anywhere[turn, found.column]).astype(np.float32) + np.float32(1e-12)
    for _ in range(ROUNDS):
        table = np.tensordot(mix.astype(np.float32), classes, 1)
        by_column, logs = (
            np.ascontiguousarray(table.T),
            np.zeros((len(found.sources), len(table)), np.float32),
        )
        for first in range(0, len(turn), BLOCK):
            rows = slice(first, first + BLOCK)
            chances = np.log(local[rows, None] * by_column[found.column[rows]] + other[rows, None])
            item = found.item[rows] - found.item[first]
            adding = csr_array((found.count[rows].astype(np.float32), (item, np.arange(len(item)))))
            logs[found.item[first] : found.item[first] + adding.shape[0]] += adding @ chances
        evidence = relative(logs)
        posterior = normalise(evidence * field(evidence) + np.float32(1e-30))
        # Each report is judged by what the others say of its place.
        column, share, rest = found.column[tried], local[tried, None], other[tried, None]
        others = normalise(posterior[found.item[tried]] / (share * by_column[column] + rest))
        by_class = np.empty((len(tried), len(mix)), np.float32)
        for each in np.unique(column):
            by_class[column == each] = others[column == each] @ classes[:, :, each].T
        chances = share * by_class + rest
        mix = mixture_weights(chances, steps=25, start=mix, counts=found.count[tried], imagined=4 * start)
    return Fit(posterior, mix, table, other)


def draw_places(channel: CyclicChannel, shares: Floats, located: Ints, fit: Callable[[Ints], Floats]) -> Ints:
    """A likely place for each report. `fit` says how well each report's value suits each of its candidates.

    Candidates come from the channel and the density alone, and one is picked by its fit. This only serves to
    judge the workers, so the generator has a seed.
    """
    generator, tries = np.random.default_rng(0), 8
    candidates = generator.choice(channel.levels, (len(located), 2 * tries), p=shares)
    offsets = generator.choice(channel.offsets, (len(located), tries))
    near = (located[:, None] - offsets) % channel.columns
    candidates[:, :tries] = np.minimum(near, channel.levels - 1)
    weights = np.full(candidates.shape, float(channel.low))
    excess = (channel.high - channel.low) * len(channel.offsets)
    weights[:, :tries] = excess * shares[candidates[:, :tries]] * (near < channel.levels)
    ends = np.cumsum(weights * fit(candidates), axis=1)
    picked = (ends > generator.random((len(located), 1)) * ends[:, -1:]).argmax(axis=1)
    return np.asarray(candidates[np.arange(len(located)), picked])
