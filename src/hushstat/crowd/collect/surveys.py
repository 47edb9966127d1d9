"""The tables of `infer --survey`: a row for each task and label, or for each task and statistic."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.campaign import Campaign
from hushstat.crowd.device.readings import Item
from hushstat.crowd.methods.many_labels import LabelSets
from hushstat.crowd.methods.model import Graph
from hushstat.crowd.methods.survey import QUANTILES, Figures, survey_clear, survey_labels, survey_private
from hushstat.crowd.rows import item_columns
from hushstat.crowd.scale import Scale
from hushstat.errors import InputError

BINS = 10
MOST_POINTS = 21  # a scale with up to this many whole numbers gets a bin for each
MAX_ROWS = 20_000_000
STATISTICS = ("mean", *("median" if q == 0.5 else f"p{100 * q:g}" for q in QUANTILES))


def label_table(items: Sequence[Item], data: LabelSets, labels: Sequence[str]) -> dict[str, Any]:
    if len(items) * len(labels) > MAX_ROWS:
        raise InputError(
            f"The survey would have over {MAX_ROWS:,} rows of task and label. Split the tasks up."
        )
    figures = Figures(*(each[:, : len(labels)] for each in survey_labels(data)))
    return _table(items, data.graph, {"label": np.array(labels, dtype=object)}, "share", figures)


def clear_table(items: Sequence[Item], graph: Graph, values: Floats, scale: Scale | None) -> dict[str, Any]:
    if scale is None:
        edges = _round_edges(float(values.min()), float(values.max()), whole=not (values % 1).any())
    else:
        values, edges = values.clip(scale.low, scale.high), _edges(scale)
    return _number_table(items, graph, edges, survey_clear(graph, values, edges))


def private_table(
    items: Sequence[Item], graph: Graph, columns: Any, campaign: Campaign, scale: Scale
) -> dict[str, Any]:
    channel, edges = campaign.channel.probabilities, _edges(scale)
    values = scale.rounded_from_unit(np.linspace(0, 1, len(channel)))
    usual = []
    if (points := _whole_numbers(scale)) is not None:
        usual.append(campaign.levels(points))
        values[usual[0]] = points  # a level is a little off the whole number that it stands for
    return _number_table(items, graph, edges, survey_private(graph, columns, channel, values, edges, usual))


def _whole_numbers(scale: Scale) -> Floats | None:
    """The points of a scale such as 1 to 5 stars."""
    whole = not scale.log and scale.low % 1 == scale.high % 1 == 0
    return np.arange(scale.low, scale.high + 1) if whole and scale.span < MOST_POINTS else None


def _edges(scale: Scale) -> Floats:
    points = _whole_numbers(scale)
    if points is None or len(points) < 3:
        return scale.rounded_from_unit(np.linspace(0, 1, BINS + 1))
    return np.concatenate([[scale.low], points[1:] - 0.5, [scale.high]])


def _round_edges(low: float, high: float, whole: bool) -> Floats:
    """For clear values without a range: about ten bins of a round width."""
    if whole and 1 < high - low < MOST_POINTS:
        return _edges(Scale(low, high))
    width = max((high - low) / BINS, 1e-6 * abs(high)) or 1
    step = min(size for size in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(width)) if size >= width)
    first = np.floor(low / step)
    return _rounded(np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step)


def _number_table(items: Sequence[Item], graph: Graph, edges: Floats, figures: Figures) -> dict[str, Any]:
    blank = np.full(len(STATISTICS), np.nan)
    keys = {
        "statistic": np.array([*STATISTICS, *["share"] * (len(edges) - 1)], dtype=object),
        "from": np.append(blank, edges[:-1]),
        "to": np.append(blank, edges[1:]),
    }
    return _table(items, graph, keys, "estimate", figures)


def _table(
    items: Sequence[Item], graph: Graph, keys: dict[str, Any], name: str, figures: Figures
) -> dict[str, Any]:
    task = np.repeat(np.arange(graph.tasks), figures.estimate.shape[1])
    names = (name, f"{name}_low", f"{name}_high")
    return (
        item_columns(items, task)
        | {key: np.tile(column, graph.tasks) for key, column in keys.items()}
        | {each: _rounded(column.ravel()) for each, column in zip(names, figures, strict=True)}
        | {"reports": graph.per_task[task]}
    )


def _rounded(values: Floats) -> Floats:
    """To nine significant digits, and at most twelve decimals."""
    scale = 10.0 ** np.minimum(8 - np.floor(np.log10(np.abs(values) + 1e-300)), 12)
    rounded: Floats = np.round(values * scale) / scale
    return rounded
