"""Noise for figures that were computed elsewhere, charged like any other release."""

import math
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hushstat.errors import InputError
from hushstat.ledger.interruptions import telling_charges
from hushstat.ledger.ledger import Ledger, Request
from hushstat.measure.settings import LARGEST_BOUND
from hushstat.privacy.cost import Amount, Cost, parse_epsilon
from hushstat.privacy.spender import Spender
from hushstat.releases.local_sensitivity import LocalSensitivity
from hushstat.releases.result import Result, from_bytes, to_bytes
from hushstat.result_table import Field, ResultTable, Role

_STEPS_IN_A_SCALE = 40  # as a power of two; noise then stays far below 2^53 steps, and exact as a float


@telling_charges()
def laplace(values: ArrayLike, sensitivity: float, epsilon: Amount = 1, *, budget: str | None = None) -> Any:
    """The values with exact Laplace noise: a float for one number, and otherwise an array.

    `sensitivity` is the most that adding or removing one person can change all the values together (L1),
    on any data. Every call is charged, and draws fresh noise.
    """
    cost, figures = Cost(parse_epsilon(epsilon)), _figures(values)
    if isinstance(sensitivity, LocalSensitivity):
        raise InputError(
            "A local sensitivity depends on the people in the data, so noise scaled to it gives them away. "
            "Use the most that anyone could change the figures, or let hs.protect limit people for you."
        )
    if not (isinstance(sensitivity, Real) and 1 / LARGEST_BOUND <= float(sensitivity) <= LARGEST_BOUND):
        raise InputError(f"sensitivity must be a number from 1e-150 to 1e150; got {sensitivity!r:.40}.")
    if figures.size / cost.epsilon > 2**_STEPS_IN_A_SCALE:
        raise InputError("epsilon is too small for this many values. Raise it, or pass fewer.")
    step = 2.0 ** (math.floor(math.log2(float(sensitivity) / cost.epsilon)) - _STEPS_IN_A_SCALE)
    # Rounding to the grid can widen a difference by one step for each value.
    steps = math.ceil(Fraction(float(sensitivity)) / Fraction(step)) + figures.size

    def compute(_: None, cost: Cost) -> bytes:
        noise = Spender(cost).noise_alone(figures.size, steps)
        # Both terms are exact, so their rounded sum depends on the exact noisy integer alone.
        noisy = (np.rint(figures.ravel().clip(-step * 1e300, step * 1e300) / step) + noise) * step
        facts = {"sensitivity": float(sensitivity), "noise": "laplace", "steps": [], "notes": []}
        table = ResultTable({"value": noisy}, (Field("value", Role.FIGURE, "Value"),))
        return to_bytes(Result([], [], facts), table)

    with Ledger() as ledger:
        request = Request(cost, f"{figures.size:,} figures computed elsewhere", budget)
        noisy = from_bytes(ledger.answer(request, lambda: None, compute).payload)[1].columns["value"]
    return noisy.reshape(figures.shape) if figures.ndim else float(noisy[0])


def _figures(values: ArrayLike) -> NDArray[np.float64]:
    given = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    try:
        figures = given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError("values must be numbers, in an array or a list of even shape.") from None
    if figures.size == 0 or not (np.abs(figures) <= LARGEST_BOUND).all():
        raise InputError("values must be one or more numbers between -1e150 and 1e150, with none missing.")
    # Rounding to a float can widen the gap that one person makes.
    if given.dtype.kind != "f" or given.dtype.itemsize > 8:
        doubtful = np.abs(figures) >= 2**53 if given.dtype.kind in "iub" else np.full(figures.shape, True)
        if (given[doubtful].astype(object) != figures[doubtful].astype(object)).any():
            raise InputError(
                "values must be exact as floats, which decimals, fractions and whole numbers beyond 2^53 "
                "may not be. Pass whole units such as cents, less a constant if they are that large."
            )
    return figures
