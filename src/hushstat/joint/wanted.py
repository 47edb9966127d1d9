"""What is wanted of one population: the rows that several tables have in common."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from hushstat.measure.settings import MAX_GROUPS, Settings
from hushstat.query.expressions import Value
from hushstat.query.model import Query, Statistic
from hushstat.records import record

if TYPE_CHECKING:  # a stored answer is shown without them
    from hushstat.compile.rows import Rows
    from hushstat.privacy.selection import Key

Keys = tuple[int, ...]  # positions among the population's keys

MOST_CELLS = 2 * MAX_GROUPS  # with remainders


@record
class WantedTable:
    keys: Keys
    statistics: tuple[Statistic, ...]
    share: float  # of epsilon, that it would get as a release of its own
    weight: float  # of its cells' variance, in what the plan makes small
    shows_remainder: bool
    where: tuple[tuple[int, Value], ...] = ()  # further keys, each held at one value

    @property
    def all_keys(self) -> Keys:
        return tuple(sorted({*self.keys, *(key for key, _ in self.where)}))


@record
class Listing:
    """Public groups of one key, or of several that are listed together."""

    keys: Keys
    groups: Sequence["Key"]
    is_complete: bool = False  # the query itself allows no others

    def of(self, keys: Keys) -> list["Key"]:
        places = [self.keys.index(key) for key in keys]
        return list(dict.fromkeys(tuple(group[i] for i in places) for group in self.groups))


@record
class Population:
    """`query` has the keys and statistics of all the tables."""

    query: Query
    settings: Settings
    rows: "Rows"
    tables: Sequence[WantedTable]
    listings: Mapping[int, Listing]  # by key; the values of other keys are selected


def is_too_large(sizes: list[int]) -> bool:
    """For a table with every combination of so many values of each key."""
    return math.prod(sizes) > MAX_GROUPS or math.prod(size + 1 for size in sizes) > MOST_CELLS
