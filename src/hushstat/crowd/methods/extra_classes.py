"""Add kinds of worker to the model only where the workers' records call for them.

Every class costs time, and a little accuracy on a crowd that has no such workers.
"""

from dataclasses import replace

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.messages import Propagation, class_mix, relative
from hushstat.crowd.methods.worker_classes import WIDTHS, Families

WORTH_A_FAMILY = 6  # in log likelihood
NEEDED = 0.003  # a class with a smaller share of the added ones is left out


def add_families(beliefs: Propagation, families: Families, opinions: bool) -> bool:
    """Whether any were added: offsets, faults or stuck readings, or among opinions, precise workers."""
    if beliefs.network.graph.per_worker.max() < 2:
        return False
    if opinions:
        extras = [families.sensors()[np.arange(len(WIDTHS))]]
    else:
        # Stuck workers pull the truths their way, which offsets would then explain away. So they come first.
        extras = [families.stuck(np.linspace(0, 1, 21), 0.02), families.offset(), families.faulty()]
    everything = beliefs.classes
    family = np.repeat(np.arange(len(extras) + 1), [len(everything), *map(len, extras)])
    for extra in extras:
        everything = everything.joined(extra, 0.15)
    evidence = relative(beliefs.trial(everything))

    def fit(chosen: list[int]) -> tuple[float, Floats]:
        inside = np.isin(family, chosen)
        shares = np.zeros(len(everything))
        start = everything.prior[inside] / everything.prior[inside].sum()
        shares[inside] = class_mix(evidence[:, inside], everything.offset[inside], start)
        return float(np.log(evidence @ shares).sum()), shares

    chosen = [0]
    best, shares = fit(chosen)
    for candidate in range(1, len(extras) + 1):
        score, with_it = fit([*chosen, candidate])
        if score > best + WORTH_A_FAMILY:
            best, shares, chosen = score, with_it, [*chosen, candidate]
    if len(chosen) > 1:
        needed = (family == 0) | (shares > NEEDED * shares[family > 0].sum())
        beliefs.judge_workers(replace(everything, prior=0.9 * shares + 0.1 * everything.prior)[needed])
    return len(chosen) > 1
