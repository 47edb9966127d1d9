"""Choosing the groups of a release when the user lists none, or lists only some of the keys.

Groups are named if their noisy weight reaches a threshold. Where many are too light for that, a key of dates
or small integers may be filled in by its range instead.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, takewhile
from typing import NamedTuple

import numpy as np

from hushstat.compile.rows import Rows
from hushstat.kinds import Kind
from hushstat.measure.key_ranges import RANGED_KINDS, is_filled, key_range
from hushstat.measure.settings import MAX_GROUPS
from hushstat.privacy.cells import Cells, Grid, People, cells_of
from hushstat.privacy.selection import MOST_DOUBLINGS, GroupWeights, Key, group_weights
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import Norm, Totals
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys
from hushstat.query.ordering import distinct_sorted, sorting_order
from hushstat.records import record

_LEAST, _MOST = 0.1, 0.45  # of epsilon, for the threshold
_FEW, _MANY = 60, 200  # people in light groups, times epsilon, at which it gets the least and the most
_GAUSSIAN_SELECTS, _GAUSSIAN_MEASURES = 4, 16  # groups a person, from which it beats Laplace noise
_LEAST_IN_A_RANGE = 5  # people in an average group, times epsilon, under which its figures would be noise
_LEAST_CROSSED = 9  # values; beside other keys, a shorter range names fewer groups than the threshold does


class KeyRange(NamedTuple):
    position: int  # of the key that was filled in
    first: Value
    last: Value
    threshold: int | None  # for the other keys, if there are any


class Room(NamedTuple):
    """The most groups that a release may have, and the most characters in all their keys."""

    groups: int = MAX_GROUPS
    characters: float = math.inf


@record
class Selection:
    """All of it is noisy or public."""

    groups: list[Key]
    threshold: int  # the typical people that a group needed
    groups_per_person: float  # their geometric mean
    key_range: KeyRange | None = None
    is_cut: bool = False  # so that the lightest are left out, for lack of room
    is_range_cut: bool = False  # a key's range might have been filled, given room


def select_groups(
    spender: Spender,
    people: People,
    rows: Rows,
    grids: Mapping[int, Grid],
    listed: Mapping[int, Sequence[Value]],
    noise: str,
    *,
    totals_follow: bool,
    room: Room = Room(),  # noqa: B008
) -> tuple[Selection, Cells | None]:
    """Chooses among the keys that are not `listed`, and gives each choice all the listed rows.

    Those rows are distinct. Where none is listed, the cells that it read serve the totals too. If those may
    get Gaussian noise, some delta is left for them.
    """
    hidden = [i for i in range(len(people.keys)) if i not in listed]
    keys, kinds = tuple(people.keys[i] for i in hidden), [rows.key_kinds[i] for i in hidden]
    cells = cells_of(replace(people, keys=keys), {} if listed else grids, ungrouped=False)
    each = max(map(len, listed.values()), default=1)
    own = Room(room.groups // each, room.characters / each)
    beside = sum(map(characters_of, listed.values())) / each
    gaussian = totals_follow and (noise == "gaussian" or (noise == "auto" and not people.one_each))
    chooser = _Chooser(spender, cells.table, kinds, own, beside, noise == "laplace", gaussian)
    found = chooser.choose(spender.delta_left * (Fraction(9, 10) if gaussian else 1))
    if not listed and found.groups and totals_follow:
        return found, Cells(cells.table.within(rows, found.groups).kept(), cells.values)
    public = list(zip(*listed.values(), strict=True)) if listed and found.groups else [()]
    order = np.argsort([*hidden, *listed]).tolist()
    groups = [tuple((*key, *row)[i] for i in order) for key in found.groups for row in public]
    ranged = found.key_range and found.key_range._replace(position=hidden[found.key_range.position])
    return replace(found, groups=groups, key_range=ranged), None


def characters_of(keys: Sequence[Value]) -> int:
    """Keys go to the engine and the ledger as JSON, in which an accented letter takes six."""
    return sum(len(json.dumps(key)) - len('""') for key in keys if isinstance(key, str))


@dataclass
class _Chooser:
    spender: Spender
    cells: People
    kinds: Sequence[Kind]
    room: Room
    beside: float  # characters that listed keys add to a group
    laplace_only: bool
    gaussian_may_follow: bool
    people: float = 0
    spread: float = 1  # groups a person
    is_range_cut: bool = False

    @property
    def epsilon(self) -> float:
        return float(self.spender.cost.epsilon)

    def choose(self, delta: Fraction) -> Selection:
        weights = group_weights(self.cells)
        peak = 2 + 11 / (_LEAST * self.epsilon)
        light = self._look("looking for small groups", weights.light(peak))[0] * self.epsilon
        part = float(np.interp(light, [_FEW, _MANY], [_LEAST, _MOST]))
        if light > _FEW or not self.cells.one_each:
            cost = 0.02 if light > _FEW else 0.005
            alone, spread = self._look("counting people's groups", weights.headcount(), cost)
            self.people = max(alone + spread, light / self.epsilon, 1)
            # Shrunk toward one group each, by the noise of this look.
            self.spread = 2 ** (
                MOST_DOUBLINGS * min(max(spread, 0) / (self.people + 2 / cost / self.epsilon), 1)
            )
            self.spread = 1 if self.cells.one_each else self.spread
        filled: list[Key] = []
        ends = None
        if light > max(_MANY, self.people * self.epsilon / 10) and (found := self._range()):
            position, values = found
            others, needed, delta = self._others(position, delta)
            made = self._crossed(position, values, others)
            if made and is_filled(self.spender, self.cells, self.kinds, made, self.people):
                filled, part, ends = made, _LEAST / 2, KeyRange(position, values[0], values[-1], needed)
            if len(self.kinds) > 1:  # an audit takes the keys of a selection from the last that were read
                weights = group_weights(self.cells)
        named, threshold = self._named(weights, self.kinds, part, delta)
        fitting = self._fitting(chosen := [*filled, *named])
        groups = list(zip(*distinct_sorted(list(zip(*fitting, strict=True))), strict=True))
        return Selection(groups, threshold, self.spread, ends, len(fitting) < len(chosen), self.is_range_cut)

    def _fitting(self, groups: list[Key]) -> list[Key]:
        groups = groups[: self.room.groups]
        if math.isinf(self.room.characters):
            return groups
        lengths = accumulate(characters_of(key) + self.beside for key in groups)
        return groups[: len([*takewhile(lambda length: length <= self.room.characters, lengths)])]

    def _range(self) -> tuple[int, list[Value]] | None:
        """The first key that has one, with dates tried before integers, and those before text.

        Beside other keys only dates are tried: an integer often follows from the others, as a region does.
        """
        crossed = len(self.kinds) > 1
        ranged = [i for kind in RANGED_KINDS for i, own in enumerate(self.kinds) if own is kind]
        for position in ranged[:3]:
            cells = replace(self.cells, keys=(self.cells.keys[position],), reduced=False)
            values = key_range(self.spender, cells, self.kinds[position], self.people, dates_only=crossed)
            if values:
                return None if crossed and len(values) < _LEAST_CROSSED else (position, values)
            if self.spender.epsilon_left < self.spender.share(0.85):
                break
        return None

    def _others(self, position: int, delta: Fraction) -> tuple[list[Key], int | None, Fraction]:
        """The groups of the other keys alone, their threshold, and the delta that is left."""
        if len(self.kinds) == 1:
            return [()], None, delta
        others = [i for i in range(len(self.kinds)) if i != position]
        keys, kinds = [self.cells.keys[i] for i in others], [self.kinds[i] for i in others]
        weights = group_weights(replace(self.cells, keys=tuple(keys), reduced=False))
        return *self._named(weights, kinds, _LEAST, delta / 2, Norm.L1), delta / 2

    def _crossed(self, position: int, values: list[Value], others: list[Key]) -> list[Key]:
        """The groups that a range makes, if they all fit and would have enough people to tell of."""
        count = len(values) * len(others)
        if count > self.people * self.spread * self.epsilon / _LEAST_IN_A_RANGE:
            return []
        made = ((*key[:position], value, *key[position:]) for key in others for value in values)
        fitting = self._fitting([*made]) if count <= self.room.groups else []
        self.is_range_cut = len(fitting) < count
        return [] if self.is_range_cut else fitting

    def _named(
        self,
        weights: GroupWeights,
        kinds: Sequence[Kind],
        part: float,
        delta: Fraction,
        norm: Norm | None = None,
    ) -> tuple[list[Key], int]:
        """The heaviest first, and how many typical people the threshold comes to."""
        norm = norm or (Norm.L2 if self.spread > _GAUSSIAN_SELECTS and not self.laplace_only else Norm.L1)
        epsilon = min(self.spender.share(part), self.spender.epsilon_left * Fraction(3, 5))
        more_gaussian = self.gaussian_may_follow and self.spread > _GAUSSIAN_MEASURES
        columns, noisy, threshold = weights.named(self.spender, norm, epsilon, delta, more_gaussian)
        keys = [canonical_keys(column, kind) for column, kind in zip(columns, kinds, strict=True)]
        # The engine's order says something about the data, so ties go by the keys.
        order = sorting_order(keys)
        groups = list(zip(*keys, strict=True))
        heaviest = order[np.argsort(-noisy[order], kind="stable")].tolist()
        return [groups[i] for i in heaviest], math.ceil(threshold * self.spread ** (1 / norm.value))

    def _look(self, purpose: str, totals: Totals, part: float = 0.02) -> list[float]:
        found = self.spender.add_noise(Stage.SELECTION, purpose, totals, self.spender.share(part))
        return [float(value) for value in found.values]
