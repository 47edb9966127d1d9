"""From posteriors to the columns of the result."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats
from hushstat.crowd.methods.messages import quantiles
from hushstat.crowd.methods.worker_classes import cell_edges
from hushstat.crowd.places.field import Field
from hushstat.crowd.places.label_field import LabelField

END = 0.005
Figures = dict[str, Any]


def number_figures(posteriors: Iterable[Floats]) -> Figures:
    found = [quantiles(block, cell_edges(np.linspace(0, 1, block.shape[1]), 0, 1)) for block in posteriors]
    return dict(zip(("truth", "truth_low", "truth_high"), np.hstack(found), strict=True))


def label_figures(posteriors: Iterable[Floats]) -> Figures:
    truths, chances = zip(*((block.argmax(axis=1), block.max(axis=1)) for block in posteriors), strict=True)
    return {
        "truth": np.concatenate(truths),
        "probability": np.concatenate(chances).astype(np.float64).round(4),
    }


def spread_over(
    count: int, own: Figures, field: Field | LabelField, figures: Callable[[Iterable[Floats]], Figures]
) -> Figures:
    """The sources' `own` figures, and for all the other tasks those of their priors."""
    others = np.setdiff1d(np.arange(count), field.sources, assume_unique=True)
    guessed = figures(field.elsewhere(others)) if len(others) else {}
    whole = {}
    for name, column in own.items():
        whole[name] = np.zeros(count, column.dtype)
        whole[name][field.sources], whole[name][others] = column, guessed.get(name, 0)
    if "truth_low" in whole:  # an interval that reaches into the last cell holds the end of the range
        whole["truth_low"][(whole["truth_low"] > 0) & (whole["truth_low"] < END)] = 0
        whole["truth_high"][(whole["truth_high"] < 1) & (whole["truth_high"] > 1 - END)] = 1
    return whole
