"""Find workers who skip the randomiser and send, on each task, the report that they agreed on.

A device cannot send column c with a chance above most[c], the largest in that column of the channel, whatever
it reads. So bet on each report from the other reports on its task, with chance G(c). For an honest worker the
product of G(c) / most[c] over their reports has a mean of at most 1, however good or bad their readings are.
For a forger it grows with every report.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.model import Graph
from hushstat.estimate.mixture import mixture_weights

ROUNDS = 6
SEARCH_WORK = 400_000  # reports times rounds
SLIPS = 0.05  # the share of a forger's reports that may differ from the agreed one
EVIDENCE = 12  # in log likelihood: what it takes to believe that there are forgers at all


class Forgery(NamedTuple):
    workers: Floats  # the chance that each is a forger
    odds: Floats  # by report: the odds of that, from the worker's other reports
    bets: Floats  # by report: its chance if so


def find_forgery(graph: Graph, columns: Ints, most: Floats) -> Forgery:
    """Belief propagation between workers, who forge or not, and each task's agreed column."""
    pairs, pair = np.unique(graph.task * len(most) + columns, return_inverse=True)
    task, column = np.divmod(pairs, len(most))
    starts = np.flatnonzero(np.diff(task, prepend=-1))
    sizes = np.diff(starts, append=len(pairs))
    favourites = np.full(len(most), 1 / len(most))
    slip, usual = SLIPS / len(most), (np.bincount(columns) / len(columns))[columns]
    share, gain, odds = 0.1, 0.0, np.full(len(columns), 0.1)
    searching = int(np.clip(SEARCH_WORK // len(columns), 2, 12))
    for round_ in range(searching + ROUNDS):
        # The first rounds look for the workers who agree most. Only the later ones hold them to the bound.
        ceiling = usual if round_ < searching else most[columns]
        votes = np.log1p(odds * (1 - SLIPS) / (ceiling + odds * slip))
        logs = np.bincount(pair, votes)
        peaks = np.maximum.reduceat(logs, starts)
        masses = favourites[column] * np.exp(logs - peaks.repeat(sizes))
        unsent = np.maximum(1 - np.add.reduceat(favourites[column], starts), 0) * np.exp(-peaks)
        agreed = masses / (np.add.reduceat(masses, starts) + unsent).repeat(sizes)
        without_own = expit(logit(agreed.clip(1e-300, 1 - 1e-15))[pair] - votes)
        bets = (1 - SLIPS) * without_own + slip
        winnings = np.log(bets / ceiling)
        totals = graph.worker_sums(winnings)
        if round_ >= searching:
            share, gain = _forger_share(totals)
            if gain < EVIDENCE / 2:
                break
        odds = np.exp(np.minimum(logit(share) + totals[graph.worker] - winnings, 20))
        favourites = np.bincount(column, agreed, len(most)) + 10 / len(most)
        favourites /= favourites.sum()
    if gain < EVIDENCE:
        return Forgery(np.zeros(graph.workers), np.zeros(len(columns)), bets)
    return Forgery(expit(logit(share) + totals), odds, bets)


def _forger_share(winnings: Floats) -> tuple[float, float]:
    """From each worker's log winnings: the share who forge, and the log likelihood that this share gains."""
    forging = expit(winnings.clip(-60, 60))
    sample = forging[:: len(forging) // 20_000 + 1]
    share = float(mixture_weights(np.column_stack([sample, 1 - sample]), steps=30, imagined=0.1)[0])
    return share, float(np.logaddexp(np.log(share) + winnings, np.log1p(-share)).sum())
