"""Every method behind one interface: `solve` takes reports on a graph and gives an estimate."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.methods import baselines, labels
from hushstat.crowd.methods.bayes_clear import bayes_clear
from hushstat.crowd.methods.bayes_private import bayes_private
from hushstat.crowd.methods.model import Estimate, Graph, Labels, Numbers, TruthPrior
from hushstat.crowd.methods.nature import nature
from hushstat.crowd.methods.nwie import nwie
from hushstat.errors import InputError

FARTHEST = (
    1e30  # in typical distances; a clear value farther out than this is pulled in, so that sums stay finite
)


def _bayes(data: Numbers) -> Estimate:
    if data.columns is None or data.channel is None:
        return bayes_clear(data.graph, data.values)
    # The products are many and small. On a busy machine, threads would mostly wait for each other.
    with threadpool_limits(1, "blas"):
        return bayes_private(data.graph, data.columns, data.channel, data.prior)


FOR_NUMBERS: dict[str, Callable[[Numbers], Estimate]] = {
    "bayes": _bayes,
    "nwie": nwie,
    "nature": nature,
    "crh": baselines.crh,
    "catd": baselines.catd,
    "gtm": baselines.gtm,
    "mean": baselines.mean,
    "median": baselines.median,
}
FOR_LABELS: dict[str, Callable[[Labels], Estimate]] = {
    "bayes": labels.bayes_labels,
    "dawid-skene": labels.dawid_skene,
    "majority": labels.majority,
}
_OTHER_NAMES = {"ds": "dawid-skene", "majority-vote": "majority", "vote": "majority"}


def method_name(method: str, categorical: bool | None = None) -> str:
    """The method's own name, if there is one for that kind of value."""
    name = str(method).strip().lower().replace("_", "-")
    name = _OTHER_NAMES.get(name, name)
    choices = [*(() if categorical else FOR_NUMBERS), *(() if categorical is False else FOR_LABELS)]
    if name not in choices:
        kind = {None: "", True: " for labels", False: " for numbers"}[categorical]
        raise InputError(
            f"There is no method {method!r:.40}{kind}. Choose from {', '.join(dict.fromkeys(choices))}."
        )
    return name


def solve_private(
    method: str, graph: Graph, columns: Ints, campaign: Campaign, prior: TruthPrior | None = None
) -> Estimate:
    """Numbers come back on the campaign's scale from 0 to 1."""
    channel = campaign.channel.probabilities
    if campaign.report_values is None:
        return FOR_LABELS[method](Labels(graph, columns, channel))
    laplace_scale = float(1 / campaign.epsilon_per_report) if campaign.mechanism == "laplace" else None
    data = Numbers(
        graph, campaign.report_values[columns], columns, channel, laplace_scale, prior, campaign.report_values
    )
    estimate = FOR_NUMBERS[method](data)
    if method != "bayes":
        _fill_unreported(estimate, graph)
    return estimate


def solve_labels(method: str, graph: Graph, positions: Ints, count: int) -> Estimate:
    return FOR_LABELS[method](Labels(graph, positions, np.eye(max(count, 2))))


def solve_numbers(method: str, graph: Graph, values: Floats) -> Estimate:
    """Methods see standardised values, so that their floors and tolerances suit any unit."""
    centre = float(np.median(values))
    distances = np.abs(values - centre)
    unit = float(np.median(distances[distances > 0])) if distances.any() else 0.0
    standard = np.clip(values - centre, -FARTHEST * unit, FARTHEST * unit) / (unit or 1)
    estimate = FOR_NUMBERS[method](Numbers(graph, standard))
    estimate.convert(lambda truths: centre + unit * truths, unit)
    return estimate


def _fill_unreported(estimate: Estimate, graph: Graph) -> None:
    """A task without reports gets the constant guess, and the whole range as its interval."""
    tasks, unreported = estimate.tasks, graph.per_task == 0
    constant = np.clip(np.median(tasks["truth"][~unreported]), 0, 1)
    for name, filler in (("truth", constant), ("truth_low", 0), ("truth_high", 1)):
        tasks[name] = np.where(unreported, filler, tasks[name])
