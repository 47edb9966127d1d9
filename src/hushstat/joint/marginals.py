"""Tables as arrays over numbered axes, and the margins that they share."""

from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import NDArray

Axes: TypeAlias = tuple[int, ...]  # in rising order; an array over them has one dimension for each
Array = TypeVar("Array", bound=NDArray[Any])


def shared(first: Axes, second: Axes) -> Axes:
    return tuple(axis for axis in first if axis in second)


def union(*several: Axes) -> Axes:
    return tuple(sorted({axis for axes in several for axis in axes}))


def is_within(inner: Axes, outer: Axes) -> bool:
    return all(axis in outer for axis in inner)


def margin(table: Array, axes: Axes, kept: Axes) -> Array:
    """Added up over the axes that are not kept. Dimensions after the axes stay."""
    dropped = tuple(i for i, axis in enumerate(axes) if axis not in kept)
    return cast(Array, table.sum(axis=dropped, keepdims=True).squeeze(dropped)) if dropped else table


def spread(table: Array, axes: Axes, wider: Axes) -> Array:
    """Shaped to be broadcast against a table over the wider axes."""
    return cast(Array, table[(*(slice(None) if axis in axes else None for axis in wider), ...)])


def largest(family: Iterable[Axes]) -> list[Axes]:
    """Those that lie within no other."""
    found: list[Axes] = []
    for axes in sorted(set(family), key=lambda axes: (-len(axes), axes)):
        if not any(is_within(axes, other) for other in found):
            found.append(axes)
    return found


def with_shared_margins(family: Iterable[Axes]) -> list[Axes]:
    """The tables, their total and every margin that two of them share, with the coarsest first."""
    tables = set(family)
    found, new = {(), *tables}, tables
    while new := {shared(a, b) for a in new for b in tables} - found:
        found |= new
    return sorted(found, key=lambda axes: (len(axes), axes))
