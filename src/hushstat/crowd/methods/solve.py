"""Every method behind one interface: `solve` takes reports on a graph and gives an estimate."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.cyclic import CyclicChannel
from hushstat.crowd.methods import baselines, labels
from hushstat.crowd.methods.bayes_clear import bayes_clear
from hushstat.crowd.methods.bayes_labels import bayes_labels
from hushstat.crowd.methods.bayes_private import bayes_private
from hushstat.crowd.methods.gold import calibrate_labels, calibrate_numbers
from hushstat.crowd.methods.many_labels import LabelSets, infer_label_sets
from hushstat.crowd.methods.model import Estimate, Graph, Labels, Numbers, TruthPrior
from hushstat.crowd.methods.nature import nature
from hushstat.crowd.methods.nwie import nwie
from hushstat.errors import InputError

FARTHEST = 1e30  # in typical distances; a clear value farther out is pulled in, so that sums stay finite
MOST_CONFUSED, MOST_CELLS = (
    256,
    50_000_000,
)  # labels, and entries, up to which workers get tables of confusions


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
    "bayes": bayes_labels,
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
    method: str,
    graph: Graph,
    columns: Ints,
    campaign: Campaign,
    prior: TruthPrior | None = None,
    gold: Floats | None = None,
) -> Estimate:
    """Numbers, and their `gold`, are on the campaign's scale from 0 to 1. Gold is NaN where unknown."""
    if campaign.report_values is None:
        return _solve_sets(method, label_sets(graph, columns, campaign), gold)
    channel, values = campaign.channel.probabilities, campaign.report_values
    laplace_scale = float(1 / campaign.value_epsilon) if campaign.mechanism == "laplace" else None
    estimate = FOR_NUMBERS[method](
        Numbers(graph, values[columns], columns, channel, laplace_scale, prior, values)
    )
    if method != "bayes":
        _fill_unreported(estimate, graph)
    if gold is not None:
        calibrate_numbers(estimate, graph, values[columns], gold)
        estimate.convert(lambda truths: truths.clip(0, 1), 1)
    return estimate


def solve_labels(
    method: str, graph: Graph, positions: Ints, count: int, gold: Floats | None = None
) -> Estimate:
    return _solve_sets(method, LabelSets(graph, positions, max(count, 2)), gold)


def label_sets(graph: Graph, columns: Ints, campaign: Campaign) -> LabelSets:
    channel = campaign.channel
    if not isinstance(channel, CyclicChannel):
        high, low = channel.weights[:2, 0].tolist()
        if (channel.weights != np.where(np.eye(channel.levels), high, low)).any():
            raise InputError("The campaign's channel for labels is not one that `hushstat crowd new` makes.")
        size = channel.levels
        channel = CyclicChannel(size, campaign.micro_epsilon, size=size, offsets=[0], high=high, low=low)
    return LabelSets(graph, columns, channel.levels, channel)


def _solve_sets(method: str, data: LabelSets, gold: Floats | None) -> Estimate:
    graph, labels = data.graph, data.labels
    cells = (min(len(data.columns), graph.workers * labels) + graph.tasks) * labels
    if data.favoured.sum() == 1 and labels <= MOST_CONFUSED and cells <= MOST_CELLS:
        channel = np.where(np.eye(labels), *data.chances).astype(np.float64)
        estimate = FOR_LABELS[method](Labels(graph, data.columns, channel, gold))
    else:
        estimate = infer_label_sets(data, method != "majority", gold)
        if method == "dawid-skene":
            estimate.notes.append(
                "With this many labels each worker has one skill, not a table of confusions."
            )
    if gold is not None and method != "majority":
        calibrate_labels(estimate, gold)
    return estimate


def solve_numbers(method: str, graph: Graph, values: Floats, gold: Floats | None = None) -> Estimate:
    """Methods see standardised values, so that their floors and tolerances suit any unit."""
    centre = float(np.median(values))
    distances = np.abs(values - centre)
    unit = float(np.median(distances[distances > 0])) if distances.any() else 0.0
    standard = np.clip(values - centre, -FARTHEST * unit, FARTHEST * unit) / (unit or 1)
    estimate = FOR_NUMBERS[method](Numbers(graph, standard))
    if gold is not None:
        calibrate_numbers(estimate, graph, standard, (gold - centre) / (unit or 1))
    scale = unit if gold is None else unit or 1
    estimate.convert(lambda truths: centre + scale * truths, scale)
    return estimate


def _fill_unreported(estimate: Estimate, graph: Graph) -> None:
    """A task without reports gets the constant guess, and the whole range as its interval."""
    tasks, unreported = estimate.tasks, graph.per_task == 0
    constant = np.clip(np.median(tasks["truth"][~unreported]), 0, 1)
    for name, filler in (("truth", constant), ("truth_low", 0), ("truth_high", 1)):
        tasks[name] = np.where(unreported, filler, tasks[name])
