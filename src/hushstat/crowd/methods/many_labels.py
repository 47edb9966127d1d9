"""Labels by the thousand, and reports that favour a set of labels.

A table of confusions would be too large to learn. So a worker reads the true label with a chance of their
own, their skill, and otherwise guesses a label in proportion to how often it is read. Only each task's
best-supported labels are followed one by one.
"""

from functools import cached_property

import numpy as np

from hushstat.crowd.arrays import Floats, Ints, Mask
from hushstat.crowd.cyclic import CyclicChannel
from hushstat.crowd.methods.forgery import find_forgery
from hushstat.crowd.methods.label_shares import label_shares
from hushstat.crowd.methods.labels import from_logs, label_estimate
from hushstat.crowd.methods.model import Estimate, Graph
from hushstat.crowd.methods.proportions import HitRates
from hushstat.estimate.mixture import mixture_weights
from hushstat.records import record

CANDIDATES = 12
SKILLS = np.array([0.01, 0.2, 0.4, 0.6, 0.75, 0.88, 0.97])
ROUNDS = 6
CELLS_AT_ONCE = 1 << 21


@record
class LabelSets:
    """Reports that each favour some labels. Without a channel, a report is a clear label."""

    graph: Graph
    columns: Ints
    labels: int
    channel: CyclicChannel | None = None

    @cached_property
    def chances(self) -> tuple[float, float]:
        """Of a column, from a reading that it favours and from one that it does not."""
        channel = self.channel
        return (1, 0) if channel is None else (channel.high / channel.total, channel.low / channel.total)

    @cached_property
    def width(self) -> int:
        return self.labels if self.channel is None else self.channel.columns

    @cached_property
    def favoured(self) -> Mask:
        """Whether a column favours a label, by the column minus the label."""
        return np.isin(np.arange(self.width), [0] if self.channel is None else self.channel.offsets)

    @cached_property
    def rates(self) -> HitRates:
        (high, low), size = self.chances, int(self.favoured.sum())
        shared = size * (size - 1) / (self.width - 1)  # columns that favour both of two labels
        return HitRates(size * high, size * low + shared * (high - low))

    def hits(self, counts: Floats) -> Floats:
        """From reports by column (along the last axis), those that favour each label."""
        if self.channel is None:
            return counts
        spectrum = np.fft.rfft(counts) * np.fft.rfft(self.favoured).conj()
        return np.fft.irfft(spectrum, self.width)[..., : self.labels].round()


def infer_label_sets(data: LabelSets, weighted: bool, gold: Floats | None = None) -> Estimate:
    """Belief propagation between skills and truths or, if not `weighted`, a vote."""
    graph, (high, _) = data.graph, data.chances
    candidates = _candidates(data)  # [task, place]; -1 is an empty place
    own = candidates[graph.task]
    favours = data.favoured[(data.columns[:, None] - own) % data.width] & (own >= 0)
    honest = np.ones(graph.workers)
    if weighted:
        if data.channel is not None:
            honest -= find_forgery(graph, data.columns, np.full(data.width, high)).workers
        truths = _posterior(data, candidates, favours, honest[graph.worker], gold)
    else:
        truths = (
            _task_sums(graph, favours + 0.0) / np.maximum(graph.per_task * data.favoured.sum(), 1)[:, None]
        )
    tasks, places = np.arange(graph.tasks), truths.round(9).argmax(axis=1)
    hits, right = favours[np.arange(len(own)), places[graph.task]], (favours * truths[graph.task]).sum(axis=1)
    winners = candidates[tasks, places].clip(0)
    estimate = label_estimate(
        graph, winners, truths[tasks, places], hits + 0.0, right if weighted else hits + 0.0, data.rates
    )
    estimate.workers = {name: column * honest for name, column in estimate.workers.items()}
    return estimate


def _posterior(
    data: LabelSets, candidates: Ints, favours: Mask, weights: Floats, gold: Floats | None
) -> Floats:
    graph, (high, low) = data.graph, data.chances
    pooled = data.hits(np.bincount(data.columns, weights, data.width).astype(np.float64))
    read = 0.7 * label_shares(pooled, float(weights.sum()), data.rates) + 0.3 / data.labels
    guessed = (read if data.channel is None else data.channel.expected(read))[data.columns]
    prior = np.where(candidates >= 0, read[candidates], 0)
    # The labels that are not followed count as one more, which gets their average support.
    prior = np.column_stack([prior, 1 - prior.sum(axis=1)]).clip(1e-30)
    elsewhere = (data.favoured.sum() * data.labels / data.width - favours.sum(axis=1)).clip(0)
    by_chance = elsewhere / max(data.labels - candidates.shape[1], 1)
    skilled = low + (high - low) * np.column_stack([favours, by_chance])
    taught = np.ones_like(prior)
    if gold is not None:
        named = candidates == gold[:, None]
        taught = np.where(np.isnan(gold)[:, None], 1, np.column_stack([named, ~named.any(axis=1)]) + 1e-30)
    skill = np.full(len(favours), 0.6)
    for _ in range(ROUNDS):
        chances = (skill[:, None] * skilled + ((1 - skill) * guessed)[:, None]) ** weights[:, None]
        truths = from_logs(_task_sums(graph, np.log(chances)) + np.log(prior))
        others = (truths * taught)[graph.task] / chances
        if_skilled = (others * skilled).sum(axis=1) / others.sum(axis=1)
        evidence = np.log(np.outer(if_skilled, SKILLS) + np.outer(guessed, 1 - SKILLS))
        totals = np.column_stack([graph.worker_sums(each) for each in evidence.T])
        totals += np.log(mixture_weights(from_logs(totals[:20_000].copy()), steps=20, imagined=0.5))
        skill = from_logs(totals[graph.worker] - evidence) @ SKILLS
    return truths[:, :-1]


def _candidates(data: LabelSets) -> Ints:
    """Each task's labels with the most reports in their favour. Ties keep the order of the labels."""
    graph, places = data.graph, min(CANDIDATES, data.labels)
    found = np.full((graph.tasks, places), -1)
    if data.favoured.sum() == 1:
        pairs, counts = np.unique(graph.task * data.width + data.columns, return_counts=True)
        task, label = np.divmod(pairs[np.lexsort((-counts, pairs // data.width))], data.width)
        place = np.arange(len(task)) - np.searchsorted(task, task)
        found[task[place < places], place[place < places]] = label[place < places]
        return found[:, : min(places, place.max() + 1)]
    for first, block in graph.counts_in_blocks(data.columns, data.width, CELLS_AT_ONCE // data.width + 1):
        order = np.arange(data.labels) / data.labels - data.hits(block.astype(np.float64))
        best = np.argpartition(order, places - 1, axis=1)[:, :places]
        found[first : first + len(block)] = np.sort(best, axis=1)
    return found


def _task_sums(graph: Graph, table: Floats) -> Floats:
    return np.column_stack([graph.task_sums(each) for each in table.T])
