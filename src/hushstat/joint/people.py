"""Numbers of people, made to agree between those tables where they can.

Someone can be in several groups, so a table's people need not add up to another's. Tables are made to agree
only if their own measurements already do, within noise, on the margin that they share.
"""

import math
from collections.abc import Mapping

import numpy as np

from hushstat.estimate.figures import Figure
from hushstat.joint.agreeing import Tables, agreeing
from hushstat.joint.layout import Layout
from hushstat.joint.least_squares import NoisyTable, least_squares
from hushstat.joint.marginals import Axes, margin, shared, with_shared_margins

_WIDTHS = 0.8  # of an interval, by which two estimates of one total may differ


def agreed_people(figures: Mapping[Axes, Figure], layout: Layout, rows: Tables) -> Tables:
    """`rows` are the agreed counts of rows, where there are any. No group has more people than rows."""
    agreed = {axes: np.asarray(figure.value) for axes, figure in figures.items()}
    families: list[list[Axes]] = []
    for axes in sorted(figures, key=lambda axes: (len(axes), axes)):
        if np.isfinite(figures[axes].high).all():
            fitting = (some for some in families if all(_agree(figures, axes, other) for other in some))
            if (family := next(fitting, None)) is None:
                families.append(family := [])
            family.append(axes)
    for family in families:
        tables = [NoisyTable(axes, agreed[axes], _squared_width(figures[axes]), 0) for axes in family]
        margins = with_shared_margins(family)
        values = {axes: least_squares(tables, axes, layout.sizes).values for axes in margins}
        evenly = {axes: Figure(value, value, value + 1) for axes, value in values.items()}
        found = agreeing(evenly, layout.is_used, lambda axes: (0, rows.get(axes, math.inf)), 1)
        agreed |= {axes: found[axes] for axes in family}
    return agreed


def _agree(figures: Mapping[Axes, Figure], first: Axes, second: Axes) -> bool:
    """People in several groups add to every cell, which shows most sharply in the total."""
    for common in (shared(first, second), ()):
        sides = [(figures[axes], axes) for axes in (first, second)]
        one, other = (margin(figure.value, axes, common) for figure, axes in sides)
        squares = sum(
            margin(np.asarray(figure.high - figure.low) ** 2, axes, common) for figure, axes in sides
        )
        if (np.abs(one - other) > (_WIDTHS + math.log(one.size) / 6) * np.sqrt(squares) + 1e-3).any():
            return False
    return True


def _squared_width(figure: Figure) -> float:
    return float(np.mean((figure.high - figure.low) ** 2)) + 1e-12
