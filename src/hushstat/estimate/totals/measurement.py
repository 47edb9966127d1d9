"""Noisy totals by group, clipping level and slot, and how far their noise can reach."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hushstat.estimate.figures import Floats
from hushstat.records import record

Mask = NDArray[np.bool_]
Places = NDArray[np.intp]
Entry = tuple[int, int]  # its level and slot
Array = TypeVar("Array", Floats, Mask)


@record
class Measurement:
    """An entry is one level and slot. Each holds a weight of people, plus independent noise of mean zero.

    A group's total of anything that a slot is worth is the sum of level * worth * entry.
    """

    noisy: Floats  # by group, level and slot
    variance: Floats  # of each of a group's entries
    tail: float  # the scale of the Laplace noise in an entry; 0 for Gaussian noise
    levels: Floats
    expected: Mask  # the entries in which tuning expects most people
    has_slot_apart: bool = False  # the last slot is no neighbour of the one before it

    def surprise(self, excess: Floats, variance: Floats | float) -> Floats:
        return surprise(excess, variance, self.tail)

    @property
    def is_about_one_value(self) -> bool:
        return bool(self.expected.sum() == 1 < self.expected.shape[1])

    @property
    def entry_apart(self) -> Entry | None:
        return (0, self.expected.shape[1] - 1) if self.has_slot_apart else None

    def beside(self, entry: Entry) -> list[Entry]:
        """The entries one level or one slot away. They may lie outside the measurement."""
        (level, slot), apart = entry, self.entry_apart and self.entry_apart[1]
        slots = [] if slot == apart else [other for other in (slot - 1, slot + 1) if other != apart]
        return [(level - 1, slot), (level + 1, slot), *((level, other) for other in slots)]

    def largest_neighbour(self, entries: Array) -> Array:
        return largest_neighbour(entries, self.has_slot_apart)


def surprise(excess: Floats, variance: Floats | float, tail: float) -> Floats:
    """About -ln P(noise >= excess), for a sum of Laplace draws whose largest scale is `tail`."""
    exponent = chernoff(np.maximum(excess, 0), variance, tail)
    found: Floats = exponent + np.log(2 + 2.5 * np.sqrt(2 * exponent))
    return found


def chernoff(gap: Floats, variance: Floats | float, tail: float) -> Floats:
    """The exponent of Chernoff's bound for a sum of equal Laplace draws, or Gaussian noise if `tail` is 0."""
    scale = np.maximum(tail, 1e-3 * np.sqrt(variance))
    gap, draws = np.abs(gap) / scale, variance / (2 * scale**2)
    tilt = gap / (np.hypot(draws, gap) + draws)
    exponent: Floats = (tilt * gap + draws * np.log1p(-np.minimum(tilt**2, 1 - 1e-15))).clip(0)
    return exponent


def largest_neighbour(entries: Array, has_slot_apart: bool = False) -> Array:
    """For each entry, the largest of those one level or one slot away, or 0."""
    found = np.zeros_like(entries)
    found[..., 1:, :] = entries[..., :-1, :]
    np.maximum(found[..., :-1, :], entries[..., 1:, :], out=found[..., :-1, :])
    in_line, slots = (x[..., : x.shape[-1] - has_slot_apart] for x in (found, entries))
    np.maximum(in_line[..., 1:], slots[..., :-1], out=in_line[..., 1:])
    np.maximum(in_line[..., :-1], slots[..., 1:], out=in_line[..., :-1])
    return found


def grown(seeds: Mask, allowed: Mask, has_slot_apart: bool = False) -> Mask:
    """The seeds, and the allowed entries that are connected to them."""
    while (added := largest_neighbour(seeds, has_slot_apart) & allowed & ~seeds).any():
        seeds = seeds | added
    return seeds
