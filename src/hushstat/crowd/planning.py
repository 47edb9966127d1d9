"""How many reports each worker should send, and the error to expect, before anything is collected."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.channel import MICRO
from hushstat.crowd.mechanisms import MOST_LABELS_IN_A_TABLE, design
from hushstat.crowd.names import whole_number
from hushstat.errors import InputError
from hushstat.privacy.cost import Amount, parse_epsilon
from hushstat.records import record

MAX_REPORTS = 1_000_000
MAX_EPSILON_PER_REPORT = 1_000  # times MAX_REPORTS, in millionths, this is still exact in JavaScript
MAX_WORKERS = 10**10
TRIALS = 2_000
WORKER_ACCURACY = 0.8  # for labels


@record
class Forecast:
    """Errors are mean absolute errors as a share of the range or, for labels, the share that is wrong."""

    reports_per_task: float
    error: float
    constant_error: float


@record
class Needs:
    labels: int | None
    measures: int
    hides_location: bool
    mechanism: str
    tasks: int  # 0 if they are not listed
    workers: int | None

    @property
    def can_forecast(self) -> bool:
        """A forecast is for one value on each of some known tasks, and works through the channel's table."""
        plain = self.tasks > 0 and self.measures == 1 and not self.hides_location
        return plain and (self.labels or 0) <= MOST_LABELS_IN_A_TABLE


class Split(NamedTuple):
    """Epsilons are in millionths."""

    reports: int
    each: int
    location: int  # out of each
    measures_per_report: int


def split_epsilon(
    needs: Needs, total: Amount | None, each: Amount | None, reports: int | None, location: Amount | None
) -> Split:
    """Choose whatever the organiser left out."""
    if needs.workers is not None:
        whole_number(needs.workers, "The number of workers", MAX_WORKERS)
    if reports is not None:
        reports = whole_number(reports, "--max-reports", MAX_REPORTS)
    if location is not None and not needs.hides_location:
        raise InputError("--location-epsilon is for a hidden location. Leave it out, or hide the location.")
    hiding = None if location is None else _millionths(parse_epsilon(location))
    if total is not None and each is None:
        whole = _millionths(parse_epsilon(total))
        reports = reports or min(_best_count(needs, whole, hiding), MAX_REPORTS)
        one = _millionths(Fraction(whole, MICRO * reports))
    elif total is None and each is not None:
        if reports is None:
            raise InputError("--epsilon-per-report needs --max-reports, which limits a worker's total.")
        one = _millionths(parse_epsilon(each))
    else:
        raise InputError("Give either --epsilon, for all of a worker's reports, or --epsilon-per-report.")
    if one > MAX_EPSILON_PER_REPORT * MICRO:
        raise InputError(f"Epsilon per report can be at most {MAX_EPSILON_PER_REPORT:,}; 1 to 4 is usual.")
    if hiding is None:
        hiding = one // 2 if needs.hides_location else 0
    elif one - hiding < MICRO // 1000:
        raise InputError(
            f"--location-epsilon is part of each report's epsilon, which is {one / MICRO:g}, and must leave "
            "some for the value. Lower it, or raise epsilon."
        )
    return Split(reports, one, hiding, min(reports_from_epsilon(one - hiding, None), needs.measures))


def _best_count(needs: Needs, total: int, location: int | None) -> int:
    if location is not None:
        return max(1, round(total / (location + _best_part(needs.labels))))
    if needs.hides_location:
        return reports_from_epsilon(total // 2, needs.labels)
    if needs.workers and needs.can_forecast:
        return reports_for_crowd(total, needs.labels, needs.mechanism, needs.tasks, needs.workers)
    return reports_from_epsilon(total, needs.labels)


def _millionths(epsilon: Fraction) -> int:
    """Rounded down, so that a worker never pays more than was asked."""
    if epsilon < Fraction(1, 1000):
        raise InputError("Epsilon per report must be at least 0.001. Raise epsilon or lower --max-reports.")
    return int(epsilon * MICRO)


def reports_from_epsilon(micro_epsilon: int, labels: int | None) -> int:
    return max(1, round(micro_epsilon / _best_part(labels)))


def _best_part(labels: int | None) -> float:
    """The epsilon, in millionths, at which a report tells the most for what it costs."""
    return MICRO * (3.5 if labels is None else 2.2 + 0.7 * math.log(labels - 1))


def reports_for_crowd(
    micro_epsilon: int, labels: int | None, mechanism: str, tasks: int, workers: int
) -> int:
    """The fewest reports whose forecast is close to the best."""
    usual = reports_from_epsilon(micro_epsilon, labels)
    counts = {max(1, round(usual * factor)) for factor in (0.25, 0.5, 0.7, 1, 1.4, 2, 3, 4)}
    errors = {}
    for count in sorted({min(count, tasks, micro_epsilon) for count in counts}):
        channel = design(mechanism, micro_epsilon // count, labels).channel.probabilities
        errors[count] = forecast(channel, labels is not None, workers * count / tasks).error
    return min(count for count, error in errors.items() if error <= 1.03 * min(errors.values()) + 1e-6)


def forecast(channel: Floats, categorical: bool, reports_per_task: float) -> Forecast:
    """The error of the best estimate for one task, in a typical crowd. No private data is involved."""
    from hushstat.crowd.methods.worker_classes import CLASS_PRIOR, reading_chances
    from hushstat.crowd.simulation.generate import TRUTH_SPREAD

    levels = len(channel)
    if categorical:
        grid, prior = np.arange(levels, dtype=np.float64), np.full(levels, 1 / levels)
        readings = np.where(np.eye(levels), WORKER_ACCURACY, (1 - WORKER_ACCURACY) / (levels - 1))
        losses = 1 - np.eye(levels)
    else:
        grid = np.linspace(0, 1, 401)
        prior = np.exp(-0.5 * ((grid - 0.5) / TRUTH_SPREAD) ** 2)
        prior /= prior.sum()
        readings = np.tensordot(CLASS_PRIOR, reading_chances(grid, np.linspace(0, 1, levels)), 1)
        losses = np.abs(grid - grid[:, None])
    chances = readings @ channel
    generator = np.random.default_rng(0)
    truths = generator.choice(len(grid), TRIALS, p=prior)
    logs = generator.poisson(reports_per_task * chances[truths]) @ np.log(chances).T + np.log(prior)
    posteriors = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60))
    risks = (posteriors @ losses).min(axis=1) / posteriors.sum(axis=1)
    rounding = 0 if categorical else grid[1] / 4
    return Forecast(reports_per_task, math.hypot(risks.mean(), rounding), float((prior @ losses).min()))
