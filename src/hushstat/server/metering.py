"""The most time that the mechanism's steps can take, added up as it takes them.

Privacy: a step is priced on tables that are as full as they may be, by its SQL and by the size of its noise.
Both follow from the query and from earlier noisy results, and never from what a statement finds.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hushstat.dialects import Select
from hushstat.kinds import Kind
from hushstat.privacy.cells import in_sample
from hushstat.privacy.spender import SPREAD, Spender, Step
from hushstat.privacy.totals import Integers
from hushstat.query.roles import MOMENTS
from hushstat.server.deadlines import Deadline
from hushstat.server.engine import ServerSession
from hushstat.server.statements import CODE, FOR_A_CODE, Extent, priced
from hushstat.sources.binding import packed

# Nanoseconds of one core for each row.
_STORED = 6  # a column
_SPELLING, _SPELLING_A_KEY = 80, 40  # to find the keys behind selected codes

# Nanoseconds that cores cannot share.
_PLANNING, _FOR_A_CHARACTER, _FOR_A_PART = 4e6, 1_000, 6e5  # a part is a SELECT or a SUM
_UPLOADED, _UPLOADED_BYTE = 1_500, 40  # a value, with its part in the joins that follow
_FETCHED = 25  # a number, where each row may have a key of its own
_NOISE = {"laplace": 200, "gaussian": 500}  # an entry
_ENTRY = 200  # to add it up and fetch it
_AIMING, _AIMING_A_GROUP = 1e7, 2e5  # to place the edges of one quantile's next round

_HEADCOUNT = "counting people's groups"  # a look at everyone, whose entries add up to their number
_DOUBT = 60  # scales of noise, which its two entries together pass with a chance under 1e-24


@dataclass(frozen=True)
class _CodedKeys:
    name: str
    look_up: Callable[[tuple[int, ...]], Mapping[str, NDArray[Any]]]

    def __getitem__(self, positions: Integers) -> NDArray[Any]:
        return self.look_up(tuple(positions.tolist()))[self.name]


class MeteredSession(ServerSession):
    """From `keep_rows` on, each statement moves the deadline."""

    def __init__(self) -> None:
        super().__init__()
        self._deadline: Deadline | None = None
        self._extents: dict[str, Extent] = {}

    def keep_rows(self, rows: Select, deadline: Deadline) -> Select:
        """The work of making these is in the deadline already."""
        self._rows, self._deadline = super().keep(rows), deadline
        return self._rows.select(*(name for name in rows.columns if not name.startswith("spelled")))

    def keep(self, query: Select) -> Select:
        extent = self._price(query, stored=query.columns)
        return self._noted(super().keep(query), extent)

    def fetch(self, query: Select) -> dict[str, NDArray[Any]]:
        """Keys stay in the engine as codes. Only those that are picked out of their column are looked up."""
        keys = [name for name in query.columns if re.fullmatch(r"k\d+", name)]
        if not (self._deadline and keys):
            self._price(query)
            return super().fetch(query)
        self._price(query, stored=keys)
        table, others = self.connection.store(query.text), [n for n in query.columns if n not in keys]
        self._deadline.add(alone=self._deadline.work.rows * _FETCHED * len(others))
        found = super().fetch(self.dialect.select(table, *others))
        look_up = cache(lambda positions: self._spelled(table, keys, positions))
        return found | {key: cast(NDArray[Any], _CodedKeys(key, look_up)) for key in keys}

    def _spelled(self, table: str, keys: list[str], positions: tuple[int, ...]) -> dict[str, NDArray[Any]]:
        """The keys in these rows of a table of codes."""
        assert self._deadline
        self._deadline.add(
            shared=self._deadline.work.rows * (_SPELLING + _SPELLING_A_KEY * len(keys)),
            alone=2 * _PLANNING + _UPLOADED * len(positions) * len(keys),
        )
        wanted = self.upload({"i": (Kind.INTEGER, range(len(positions))), "at": (Kind.INTEGER, positions)})
        picked = f'{table} JOIN {wanted.aliased("wanted")} ON {table}.rowid = wanted."at"'
        codes = super().keep(self.dialect.select(picked, "i", *keys))
        both = f"{self._rows.aliased('r')} JOIN {codes.aliased('c')} ON " + " AND ".join(
            f"r.{key} IS NOT DISTINCT FROM c.{key}" for key in keys
        )
        spellings = {key: f"ANY_VALUE(spelled_{key})" for key in keys}
        found = super().fetch(self.dialect.select(both, "i", spellings, group_by=["i"]))
        return {key: found[key][np.argsort(found["i"])] for key in keys}

    def upload(self, columns: Mapping[str, tuple[Kind, Sequence[Any] | NDArray[Any]]]) -> Select:
        if self._deadline:
            lists = [values for _, values in columns.values()]
            text = sum(len(packed(values)) for kind, values in columns.values() if kind is Kind.TEXT)
            moments = sum(len(values) for kind, values in columns.values() if kind in MOMENTS)
            cost = _PLANNING + _UPLOADED * (sum(map(len, lists)) + 2 * moments) + _UPLOADED_BYTE * text
            self._deadline.add(alone=cost)
            if "k0" in columns:
                self._deadline.groups = len(lists[0])
        return self._noted(super().upload(columns), Extent.LISTED)

    def _noted(self, table: Select, extent: Extent) -> Select:
        self._extents[table.text.split()[-1]] = extent
        return table

    def _price(self, query: Select, stored: Sequence[str] = ()) -> Extent:
        if (deadline := self._deadline) is None:
            return Extent.ROW
        prices, extent = priced(query.text, self._extents, in_sample(self.dialect))
        prices[extent] += _STORED * len(stored) + FOR_A_CODE * len(re.findall(CODE, " ".join(stored)))
        shared = deadline.work.rows * prices[Extent.ROW] + deadline.work.sampled_rows * prices[Extent.SAMPLED]
        parts = query.text.count("SELECT ") + query.text.count("SUM(")
        planning = _PLANNING + _FOR_A_CHARACTER * len(query.text) + _FOR_A_PART * parts
        deadline.add(shared=shared, alone=planning, for_a_person=prices[Extent.PERSON])
        return extent


class MeteredSpender(Spender):
    """Takes the place of a spender that has spent nothing. Each draw of noise moves the deadline."""

    def __init__(self, unspent: Spender, deadline: Deadline) -> None:
        super().__init__(unspent.cost, concentrated=unspent.concentrated)
        self._deadline = deadline

    def before_aiming(self, levels: int, groups: int) -> None:
        self._deadline.add(alone=levels * (_AIMING + groups * _AIMING_A_GROUP))

    def noisy(self, step: Step, totals: Integers) -> Integers:
        deadline = self._deadline
        if step.delta:
            # Privacy: the number of candidate groups is exact, so a bound stands in for it. A person makes
            # one on average with Laplace noise, and twice the mean and 200 more is out of reach.
            most = 2 * deadline.people * (1 if step.noise == "laplace" else SPREAD) + 200
            deadline.add(alone=min(most, deadline.work.rows) * _NOISE[step.noise])
        else:
            deadline.add(alone=totals.size * (_NOISE[step.noise] + _ENTRY))
        noisy = super().noisy(step, totals)
        if step.purpose == _HEADCOUNT:
            deadline.people = max(float(int(noisy.sum()) + _DOUBT * step.spread) / step.sensitivity, 0)
        return noisy
