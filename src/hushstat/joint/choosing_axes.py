"""The groups of every table, with each key's values listed or selected once for all of them.

A table is the cross product of its keys' values, so that it can agree with every other on all shared margins.
Where that product would be too large, or mostly empty, its groups are listed or selected whole instead, on an
axis nested in one coarser table.
"""

import math
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from hushstat.joint.layout import REMAINDER, UNUSED, Axis, Layout
from hushstat.joint.marginals import Axes, is_within, shared, union
from hushstat.joint.wanted import MOST_CELLS, Keys, Population, is_too_large
from hushstat.measure.selecting import Selection, select_groups
from hushstat.privacy.cells import People
from hushstat.privacy.selection import Key
from hushstat.privacy.spender import Spender
from hushstat.query.keys import key_order
from hushstat.records import record

_LEAST_FILLED = 0.6  # of a cross product
_WHOLE_GROUPS = 3  # their claim on epsilon, where the values of one key have 1: they hold fewer people


@record
class Chosen:
    layout: Layout
    axes: list[Axes]  # of each table
    selections: dict[Keys, Selection]


def choose_axes(population: Population, rows: People, spender: Spender) -> Chosen:
    chooser = _Chooser(population, rows, spender)
    axes = chooser.choose()
    return Chosen(chooser.layout, axes, chooser.selections)


class _Chooser:
    def __init__(self, population: Population, rows: People, spender: Spender) -> None:
        self.population, self.rows, self.spender = population, rows, spender
        self.layout, self.selections, self.found = (
            Layout(),
            dict[Keys, Selection](),
            dict[Keys, Axes]({(): ()}),
        )
        self.sets = [self._in_sets(table.all_keys) for table in population.tables]
        self.everything = {keys for some in self.sets for keys in some}
        # Only a table that shares one chain of margins can be nested and still agree with all the others.
        self.chains = {keys for keys in self.everything if len(keys) > 1 and self._is_chain(keys)}
        crossed = (keys for keys in self.everything - self.chains if keys[0] not in population.listings)
        shared_alone = (own for keys in self.chains for own in self._margins(keys) if own not in self.chains)
        self.alone = union(*crossed, *shared_alone, tuple(population.listings))
        self.chains = {keys for keys in self.chains if self._listed(keys) or not is_within(keys, self.alone)}
        claims = sum(key not in population.listings for key in self.alone)
        self.claims = max(claims + _WHOLE_GROUPS * sum(not self._listed(keys) for keys in self.chains), 1)

    def choose(self) -> list[Axes]:
        whole = {keys: self._whole(keys) for keys in sorted(self.chains)}
        for key in self.alone:
            values = self._listed((key,))
            if not values:  # whatever is part of a selected group is selected too
                parts = [
                    (g[keys.index(key)],) for keys, groups in whole.items() if key in keys for g in groups
                ]
                values = [*self._selected((key,), Fraction(1, self.claims)), *parts]
            self._axis_for(key, values)
        for keys in sorted(self.everything, key=lambda keys: (len(keys), keys)):
            self._axes_of(keys)
        tables = []
        for table, some in zip(self.population.tables, self.sets, strict=True):
            axes = union(*map(self._axes_of, some))
            tables.append(self._nested(table.all_keys) if self._is_too_large(axes) else axes)
        return tables

    def _in_sets(self, keys: Keys) -> list[Keys]:
        """Every combination of the sets' groups is shown, but not every combination within a set."""
        sets = defaultdict(list)
        for key in keys:
            listing = self.population.listings.get(key)
            sets[listing.keys if listing else None].append(key)
        return [tuple(some) for some in sets.values()]

    def _margins(self, keys: Keys) -> list[Keys]:
        """Those that it shares with other tables, from the finest."""
        margins = {(), *(shared(keys, other) for other in self.everything)} - {keys}
        return sorted(margins, key=lambda margin: (-len(margin), margin))

    def _is_chain(self, keys: Keys) -> bool:
        return all(is_within(coarser, finer) for finer, coarser in pairwise(self._margins(keys)))

    def _is_too_large(self, axes: Axes) -> bool:
        own = (self.layout.axes[axis] for axis in axes)
        return len(axes) > 1 and is_too_large([axis.size - axis.has_remainder for axis in own])

    def _axes_of(self, keys: Keys) -> Axes:
        if keys not in self.found:
            inner = union(*map(self._axes_of, self._margins(keys)))
            is_nested = not is_within(inner, self._crossed(keys))
            groups = self._whole(keys) if keys in self.chains else None
            if groups is not None and not is_nested:
                values: list[list[Key]] = [
                    [*dict.fromkeys((group[i],) for group in groups)] for i in range(len(keys))
                ]
                enough = 1 if self._listed(keys) else _LEAST_FILLED
                is_nested = not groups or len(groups) < enough * math.prod(map(len, values))
                for key, own in zip(keys, values, strict=True):
                    if not is_nested and (key,) not in self.found:
                        self._axis_for(key, own)
            is_nested = is_nested or self._is_too_large(self._crossed(keys))
            self.found[keys] = self._nested(keys) if is_nested else self._crossed(keys)
        return self.found[keys]

    def _crossed(self, keys: Keys) -> Axes:
        return union(*(self.found.get((key,), ()) for key in keys))

    def _nested(self, keys: Keys) -> Axes:
        if keys not in self.found or self._is_too_large(self.found[keys]):
            inner = [
                margin for margin in self._margins(keys) if not self._is_too_large(self._axes_of(margin))
            ]
            nested = (margin for margin in inner if self.found[margin] != self._crossed(margin))
            parent = next(nested, inner[0])
            own = tuple(key for key in keys if key not in parent)
            self.found[keys] = self._added(own, self.found[parent], self._whole(keys), keys)
        return self.found[keys]

    def _axis_for(self, key: int, values: list[Key]) -> None:
        """A value that a table's WHERE names is public."""
        named = [(value,) for table in self.population.tables for held, value in table.where if held == key]
        self.found[(key,)] = self._added((key,), (), [*values, *named])

    def _listed(self, keys: Keys) -> list[Key]:
        listing = self.population.listings.get(keys[0])
        return listing.of(keys) if listing and is_within(keys, listing.keys) else []

    def _whole(self, keys: Keys) -> list[Key]:
        """A table that proves too large was not planned for, and gets a share of what is left."""
        planned = Fraction(_WHOLE_GROUPS, self.claims) if keys in self.chains else None
        return self._listed(keys) or self._selected(keys, planned)

    def _added(self, own: Keys, parents: Axes, groups: list[Key], keys: Keys | None = None) -> Axes:
        """A new axis, after its parents. `groups` have values of `keys`, and need a parent cell."""
        layout, keys = self.layout, keys or own
        inherited = tuple(
            key for axis in parents for key in layout.axes[axis].keys[: layout.axes[axis].own_keys]
        )
        order = [keys.index(key) for key in (*own, *inherited)]
        groups = sorted({tuple(group[i] for i in order) for group in groups}, key=key_order)
        children = defaultdict(list)
        for number, group in enumerate(groups):
            children[group[len(own) :]].append(number)
        columns = [(layout.axes[axis], layout.places(axis, parents).ravel().tolist()) for axis in parents]
        lines = []
        for cell in range(layout.cells(parents)):
            is_group = all(places[cell] >= 0 for _, places in columns)
            parts = (axis.groups[places[cell]][: axis.own_keys] for axis, places in columns)
            lines.append(children.get(sum(parts, ()), []) if is_group else [])
        listing = self.population.listings.get(own[0])
        has_remainder = not (listing and listing.is_complete and len(keys) == 1)
        width = min(max(map(len, lines)), MOST_CELLS // len(lines))
        places = np.full((len(lines), width + has_remainder), UNUSED, np.intp)
        for cell, line in enumerate(lines):
            places[cell, : min(len(line), width)] = line[:width]
        places[:, width:] = REMAINDER
        shaped = places.reshape(*layout.shape(parents), -1)
        is_selected = listing is None or keys in self.selections
        layout.axes.append(
            Axis((*own, *inherited), groups, shaped, parents, len(own), has_remainder, is_selected)
        )
        return (*parents, len(layout.axes) - 1)

    def _selected(self, keys: Keys, part: Fraction | None) -> list[Key]:
        """Selection uses about half of the epsilon that it is offered, at most. Half of delta is kept."""
        if keys not in self.selections:
            spender, kinds = self.spender, self.population.rows.key_kinds
            epsilon, delta = spender.cost.epsilon, spender.cost.delta / 2
            if part is None:
                epsilon = spender.epsilon_left
                part = Fraction(1, sum(len(table.all_keys) >= len(keys) for table in self.population.tables))
            own = spender.part(
                min(epsilon * part, spender.epsilon_left), min(delta * part, spender.delta_left / 2)
            )
            renamed = {f"k{i}": f"k{key}" for i, key in enumerate(keys)}
            people = replace(
                self.rows.derived(*["person"] * (not self.rows.one_each), renamed), keys=tuple(renamed)
            )
            rows = replace(self.population.rows, key_kinds=tuple(kinds[key] for key in keys))
            noise = self.population.settings.noise
            self.selections[keys], _ = select_groups(own, people, rows, {}, {}, noise, totals_follow=False)
        return self.selections[keys].groups
