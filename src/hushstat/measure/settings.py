"""Checks of the limits that a user gives."""

from numbers import Real
from typing import cast

from hushstat.errors import InputError
from hushstat.measure.options import Options

MAX_GROUPS = 2_000_000
LARGEST_BOUND = 1e150  # so that a square still fits in a float

Settings = Options[int]  # once a job has checked them, and put each value's position in place of its name


def checked_bounds(name: str, bounds: object) -> tuple[float, float]:
    if not (isinstance(bounds, tuple | list) and len(bounds) == 2 and all(map(_is_modest, bounds))):
        raise InputError(
            f"The bounds of {name} must be two numbers between -1e150 and 1e150, such as 0 and 500; "
            f"got {bounds!r:.60}."
        )
    low, high = map(float, bounds)
    if low >= high:
        raise InputError(f"The bounds of {name} must run from low to high; got {low:g} and {high:g}.")
    if high - low < 1 / LARGEST_BOUND:
        raise InputError(f"The bounds of {name} are under 1e-150 apart. Multiply the column by a constant.")
    return low + 0.0, high + 0.0


def checked_total(name: str, total: object) -> float:
    if not (isinstance(total, Real) and _is_modest(total) and float(total) >= 1 / LARGEST_BOUND):
        raise InputError(f"max-total of {name} must be a number from 1e-150 to 1e150; got {total!r:.40}.")
    return float(total)


def _is_modest(number: object) -> bool:
    return isinstance(number, Real) and -LARGEST_BOUND <= cast(float, number) <= LARGEST_BOUND
