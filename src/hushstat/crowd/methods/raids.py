"""Find tasks on which a minority tells one lie. It needs no record of the workers, who may all be new.

On a raided task a share s < 1/2 of the reports follows a lie, and the rest follow the truth:

    P(column) = (1 - s) P(column | truth) + s P(column | lie)

The lie may be randomised like any reading, or sent without the randomiser.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.methods.model import Graph
from hushstat.crowd.methods.weighted import DEVIATIONS_IN_A_MEDIAN
from hushstat.crowd.methods.worker_classes import Classes, Families, bells
from hushstat.estimate.mixture import mixture_weights

SHARES = np.array([0.05, 0.1, 0.16, 0.23, 0.31, 0.39, 0.47], np.float32)
LIE_WIDTHS = (0.02, 0.06)  # besides none: colluders may add errors of their own, to look honest
IMAGINED_TASKS = np.array([0.5, 4])  # raided and peaceful
STANDS_OUT = 1.5  # in standard errors; k reports that nothing else explains give sqrt(k)
FEWEST_REPORTS = 8  # on a task; with fewer, a minority is too small to tell from stray readings
WARY = 0.7  # in log likelihood; about one honest task in a hundred shows this much
UNDENIABLE = 6  # in log likelihood
MOST_SEARCHED, PATIENCE = 300, 20  # tasks: in all, and in a row without a find
BLOCK = 4_096


class Raid(NamedTuple):
    task: int
    chance: float
    suspicion: float  # a chance that errs on the safe side, for intervals
    share: float
    lie: Floats  # the chance of each column
    forged: bool  # if the lie cannot have gone through the randomiser
    truths: Floats  # the posterior, by cell


class Lies:
    """Every lie that is looked for, as the chance of each column."""

    def __init__(self, families: Families) -> None:
        channel, levels = families.channel, families.levels
        favoured = channel - channel.min(axis=0) + 1e-12
        forged = np.concatenate([np.eye(channel.shape[1]), favoured / favoured.sum(axis=1, keepdims=True)])
        blurred = (
            bells(np.linspace(0, 1, round(2 / width)), levels, width) @ channel for width in LIE_WIDTHS
        )
        randomised = np.concatenate([channel, *blurred])
        # With next to no noise, skipping the randomiser cannot be told from using it.
        forged = forged[(forged / channel.max(axis=0)).max(axis=1) > 1.3]
        self.table = np.concatenate([forged, randomised]).astype(np.float32)
        self.forged = len(forged)
        self.log_prior = -np.log(
            np.repeat([2 * len(forged), 2 * len(randomised)], [len(forged), len(randomised)])
        )


def find_raids(counts: Floats, classes: Classes, lies: Lies) -> tuple[list[Raid], float]:
    """The likely raids, and the log likelihood gained by allowing for any. `counts` is by task and column."""
    honest = classes.typical_reports
    # A task may just be easier or harder than the others, as if half its workers were of one class.
    variants = np.log(np.concatenate([honest, *(honest + classes.reports) / 2]).T)
    surges = _surges(counts.sum(axis=1, dtype=np.float64))
    raids, factors, in_vain = [], [], 0
    for task in _suspicious(counts, honest, lies, surges):
        if (in_vain := in_vain + 1) > PATIENCE:
            break
        seen = np.flatnonzero(counts[task])
        reports = counts[task, seen]
        tried = _search(reports, honest[:, seen], lies.table[:, seen], lies.log_prior, 1.5 - surges[task])
        if tried:
            joint = np.array(list(tried.values()))  # [lie, share, cell]
            posterior = np.exp(joint - joint.max())
            peaceful = np.logaddexp.reduce(reports @ variants[seen]) - np.log(variants.shape[1])
            factors.append(joint.max() + np.log(posterior.sum() / joint[0].size) - peaceful)
            in_vain *= factors[-1] < 0
            posterior /= posterior.sum()
            lie = list(tried)[posterior.sum(axis=(1, 2)).argmax()]
            share = float(SHARES @ posterior.sum(axis=(0, 2)))
            truths = posterior.sum(axis=(0, 1))
            by_lie = _scores(reports, honest[truths.argmax(), seen], lies.table[:, seen]).max(axis=0)
            forged = by_lie[lie] > by_lie[lies.forged :].max() + UNDENIABLE
            raids.append(Raid(task, 0, 0, share, lies.table[lie], forged, truths))
    # The share of the tasks that are raided. Those not searched count as peaceful.
    tasks, odds = int(counts.any(axis=1).sum()), expit(np.array(factors))
    raided = mixture_weights(
        np.column_stack([np.append(odds, 0), np.append(1 - odds, 1)]),
        steps=20,
        counts=np.append(np.ones(len(odds)), tasks - len(odds)),
        imagined=IMAGINED_TASKS,
    )[0]
    log_odds = np.array(factors) + logit(raided)
    gain = float(np.logaddexp(0, log_odds).sum() + tasks * np.log1p(-raided))
    # Under much noise a raid leaves little trace. So any evidence for one, or a surge of reports, widens the
    # interval.
    wary = (
        np.where(np.array(factors) > WARY, np.maximum(log_odds, -1), log_odds)
        + surges[[r.task for r in raids]]
    )
    judged = zip(raids, expit(log_odds), expit(np.maximum(wary, log_odds)), strict=True)
    return [r._replace(chance=a, suspicion=b) for r, a, b in judged if b > 0.025], max(gain, 0)


def _surges(reports: Floats) -> Floats:
    """How much likelier each task's number of reports is if colluders may have joined it, as a logarithm."""
    sizes = np.log(reports.clip(1))
    usual = np.median(sizes[reports > 0]) if reports.any() else 0
    spread = max(DEVIATIONS_IN_A_MEDIAN * np.median(np.abs(sizes - usual)), np.exp(-usual / 2))

    def density(excess: Floats) -> Floats:
        """Student's t with 5 degrees of freedom, up to a factor."""
        heights: Floats = (1 + (excess / spread) ** 2 / 5) ** -3
        return heights

    joined = density(sizes - usual + np.log1p(-SHARES)[:, None]).mean(axis=0)
    logs: Floats = np.log(0.5 + 0.5 * joined / density(sizes - usual))
    return logs


def other_explanations(raids: list[Raid], graph: Graph, columns: Ints) -> Floats:
    """For each report: the odds that it belongs to a raid, times its chance if so."""
    if not raids:
        return np.zeros(len(columns))
    rows = np.full(graph.tasks, len(raids))
    rows[[raid.task for raid in raids]] = np.arange(len(raids))
    row = rows[graph.task]
    lies = np.array([*(raid.lie for raid in raids), np.zeros_like(raids[0].lie)])
    odds = np.array([*(raid.chance * raid.share / (1 - raid.share) for raid in raids), 0])[row]
    # Good workers sometimes stand together against the rest. A long record without raids speaks for them.
    record = (graph.worker_means(odds > 0) ** np.log(graph.per_worker))[graph.worker]
    forged = np.array([*(raid.forged for raid in raids), False])[row]
    found: Floats = odds * lies[row, columns] * np.where(forged, 1, record)
    return found


def _suspicious(counts: Floats, honest: Floats, lies: Lies, surges: Floats) -> list[int]:
    """The tasks whose best truth leaves most room for a lie, by the score test for a share of zero."""
    scores, logs, squares = np.zeros(len(counts)), np.log(honest).T, lies.table.T**2
    for start in range(0, len(counts), BLOCK):
        block = counts[start : start + BLOCK]
        expected, reports = honest[(block @ logs).argmax(axis=1)], block.sum(axis=1, keepdims=True)
        ratios = (block / expected) @ lies.table.T
        variances = np.maximum((block / expected**2) @ squares - 2 * ratios + reports, 1e-6)
        scores[start : start + BLOCK] = ((ratios - reports) / np.sqrt(variances)).max(axis=1)
    scores += surges.clip(0)
    scores[counts.sum(axis=1) < FEWEST_REPORTS] = 0
    worst = np.argsort(-scores)[:MOST_SEARCHED]
    return [int(task) for task in worst[scores[worst] > STANDS_OUT]]


def _search(
    reports: Floats, honest: Floats, lies: Floats, log_prior: Floats, least: float
) -> dict[int, Floats]:
    """The likeliest lies, each with the log likelihood by share and truth times the prior of lies like it.

    There are none unless some lie raises the log likelihood by `least`.
    """

    def best_lie(truthful: Floats) -> tuple[int, float, float]:
        found = _scores(reports, truthful, lies, SHARES[1::2]).max(axis=0)
        lie = int((found + log_prior).argmax())
        return lie, found[lie], np.logaddexp.reduce(found + log_prior) - found[lie]

    alone = np.log(honest) @ reports
    first, score, _ = best_lie(honest[alone.argmax()])
    if score < alone.max() + least:
        return {}
    # The colluders may already hold the best truth, so start as well from the tightest group of reports.
    tried: dict[int, Floats] = {}
    for lie in {first, best_lie(honest.mean(axis=0))[0]}:
        better, _, mass = best_lie(honest[_scores(reports, honest, lies[lie]).max(axis=0).argmax()])
        tried[better] = _scores(reports, honest, lies[better]).astype(np.float64) + mass
    return tried


def _scores(reports: Floats, truthful: Floats, lying: Floats, shares: Floats = SHARES) -> Floats:
    """The log likelihood by share, and by whichever of truth and lie has several rows."""
    shares = shares[:, None, None]
    found: Floats = np.log((1 - shares) * truthful + shares * lying) @ reports
    return found
