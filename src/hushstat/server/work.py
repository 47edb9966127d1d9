"""A bound on the time of a query and an estimate of its memory, from the query and the configuration alone.

Every step handles a bounded number of rows, and takes time in proportion to them and to their text. So the
work is greatest when every table is as full as it may be, however the rows are shared among people.
The bound covers the making of the rows. The mechanism's steps are only foretold here: `metering` bounds them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.rows import compiled, looked_up
from hushstat.compile.scopes import Context
from hushstat.compile.terms import Node, Term, in_order
from hushstat.errors import InputError
from hushstat.query.model import Query
from hushstat.server.prices import Size, price_of
from hushstat.server.tables import Served

_NANOSECOND = 1e-9
_START = 0.06  # seconds to open the tables and to close them
_FOR_A_CHARACTER = 6e-6  # seconds to plan the query's SQL
# Seconds to set up a window, a join or a grouping. A few rows are enough to fill all its partitions.
_SETTING_UP, _SETTING_UP_A_COLUMN = 0.004, 6e-4
_FOR_A_MEASUREMENT = 0.02  # seconds to design it from noisy looks
_AIMING, _AIMING_A_GROUP = 0.01, 2e-4  # seconds to place the edges of one quantile's next round
_FOR_A_KEY = 2e-6  # seconds for each group, to list it
_ROW_BYTES = 150  # of memory, for a row of a hash table and what is kept of it
_SET_UP_BYTES = 4e6  # of memory, for whatever is dear to set up
_KEPT_BYTES = 24  # of memory, for a row of each further table that the mechanism keeps


class Step(NamedTuple):
    """Nanoseconds for each row, and for each byte of text in it."""

    row: float
    byte: float


_READ = Step(15, 1)  # a column of a table
_HASH = Step(500, 5)  # grouping, or one side of a join
_CARRY = Step(20, 1)  # a column through a join, or into the stored rows
_PASS, _SELECTION = 430, 650  # nanoseconds of the mechanism for each row, where people have ids
_PASS_WITHOUT_IDS = 0.5  # of that

# For each statistic: the passes that it usually takes, and the seconds for each group.
STATISTICS = {
    "count": (2.5, 5e-5),
    "people": (2.5, 5e-5),
    "sum": (5, 1e-4),
    "mean": (6, 1e-4),
    "mean_per_person": (6, 1e-4),
    "std": (12, 2e-4),
    "variance": (12, 2e-4),
    "quantile": (4, 3e-4),
    "distinct": (10, 1e-4),
    "covariance": (16, 3e-4),
    "correlation": (26, 5e-4),
    "slope": (21, 4e-4),
    "intercept": (21, 4e-4),
}


@dataclass(frozen=True)
class Work:
    shared: float  # seconds of one core, which several can share
    alone: float  # seconds that they cannot
    memory: float  # bytes
    rows: int
    sampled_rows: int = 0
    quantiles: int = 0
    usual_passes: float = 0  # shared seconds that the mechanism is expected to add
    for_a_group: float = 0  # seconds that are expected for each group, with its estimates
    single_row_joins: int = 0  # with a public side and no key, which are refused if that side has more rows

    def for_aiming(self, groups: int) -> float:
        return self.quantiles * (_AIMING + groups * _AIMING_A_GROUP)


def work_for(query: Query, tables: Mapping[str, Served], session: DuckDBSession) -> Work:
    """`tables` are those that the query names."""
    one_row_each = [name for name, served in tables.items() if served.config.one_row_per_person]
    empty = {name: served.without_rows(session) for name, served in tables.items()}
    context, outputs, select = compiled(session.dialect, query, empty, one_row_each)
    if context.layers.joins > len(context.matches):
        raise InputError("The server has no bound on the time of a UNION of rows. Ask about each part apart.")
    sizes = _Sizes(context, tables)

    def over(step: Step, terms: Iterable[Term]) -> float:
        return step.row + step.byte * sum(sizes.of(term.node).usual for term in terms)

    cost = sum(_READ.row + _READ.byte * sizes.stored(name).usual for name in context.stored)
    computed = [node for nodes in context.layers.computed for node in nodes if node.operands]
    # A few long values can hold all of a column's text, and then one core does all the work on it.
    prices = [(price_of(node), [sizes.of(operand) for operand in node.operands]) for node in computed]
    spread = sum(price.of([size.evenly_spread() for size in own]) for price, own in prices)
    lopsided = sum(price.of(own) for price, own in prices) - spread
    cost += spread
    cost += sum(over(_HASH, own) for own in context.groupings)
    windows = sum(node.operation.startswith("OVER") for node in computed)
    cost += windows * sum(over(_CARRY, [term]) for term in context.layers.definitions.values())
    held = [*outputs.values(), *outputs.values(), *(key for own in context.groupings for key in own)]
    rows = most = max(served.copy.capacity.rows for served in tables.values())
    for joined in context.matches:
        # A join gives a row for each on its left, and at most one more for each on its right.
        is_lookup = [id(side) for side in looked_up(joined, context.names)][:1] == [id(joined.right)]
        rows += 0 if is_lookup and joined.left.scope.private else most
        for side in (joined.left, joined.right):
            carried = [t for source in side.scope.sources.values() for t in source.layer.outputs.values()]
            cost += over(_HASH, carried) + _CARRY.row * len(carried)
            held += carried

    passes, for_a_group = _mechanism(query)
    each_pass = _PASS * (1 if "person" in outputs else _PASS_WITHOUT_IDS)
    cost += sum(over(_CARRY, [term]) for term in outputs.values())
    selection = _SELECTION if query.keys else 0
    # Each join has its public side computed once more, to see that it has no repeats.
    public = sum(served.copy.capacity.rows for served in tables.values() if served.table.public)
    width = sum(16 + sizes.of(term.node).usual for term in held)
    width += sum(sizes.of(node).usual for node in computed if price_of(node).copies)
    if windows:  # which sort a copy of all that they read
        width += _ROW_BYTES + sum(16 + sizes.of(t.node).usual for t in context.layers.definitions.values())
    width += _KEPT_BYTES * max(passes / 2 - 3, 0)
    sampled = max(served.copy.capacity.sampled_rows for served in tables.values() if not served.table.public)
    planning = _START + _FOR_A_CHARACTER * len(select.text) + _FOR_A_MEASUREMENT * len(query.statistics)
    planning += sum(price.start for price, _ in prices)
    steps = windows + len(context.matches) + len(context.groupings)
    planning += steps * (_SETTING_UP + _SETTING_UP_A_COLUMN * context.layers.widest)
    made = rows + public * len(context.matches)
    return Work(
        made * cost * _NANOSECOND,
        planning + made * lopsided * _NANOSECOND,
        rows * (_ROW_BYTES + width) + _SET_UP_BYTES * (steps + sum(price.start > 0 for price, _ in prices)),
        rows,
        rows // max(most, 1) * sampled,
        sum(statistic.kind == "quantile" for statistic in query.statistics),
        rows * (passes * each_pass + selection) * _NANOSECOND,
        for_a_group,
        sum(any(not (s.keys or s.scope.private) for s in (m.left, m.right)) for m in context.matches),
    )


def _mechanism(query: Query) -> tuple[float, float]:
    """Statistics of one value share their passes, and so do all its quantiles."""
    passes: dict[object, float] = {}
    for_a_group = _FOR_A_KEY * len(query.keys)
    for statistic in query.statistics:
        if statistic.kind not in STATISTICS:
            raise InputError(f"The server has no bound on the time of {statistic.kind}, so it cannot use it.")
        own, seconds = STATISTICS[statistic.kind]
        sharing = (statistic.value, statistic.kind == "quantile")
        # The first pass, which makes the cells, serves all.
        passes[sharing] = max(passes.get(sharing, 0), own - 1) + (0.3 if sharing in passes else 0)
        for_a_group += seconds
    return 1 + sum(passes.values()), for_a_group


class _Sizes:
    """How long the text of each node can be."""

    def __init__(self, context: Context, tables: Mapping[str, Served]) -> None:
        self._context, self._tables = context, tables
        self._found: dict[Node, Size] = {}
        # A person's id is repeated only beside an equal one, so it takes no more room than that.
        self._repeated = {
            name
            for joined in context.matches
            for side in looked_up(joined, context.names)
            for source in side.scope.sources.values()
            for name in source.layer.outputs
            if source.person is None or name != source.person.node.value
        }

    def stored(self, name: str) -> Size:
        table, column = self._context.stored[name]
        return self._tables[table].copy.capacity.sizes.get(column, Size())

    def of(self, root: Node) -> Size:
        for node in in_order([root], self._found):
            if node not in self._found:
                self._found[node] = self._size(node)
        return self._found[root]

    def _size(self, node: Node) -> Size:
        if node.operation == "constant":
            return Size(len(node.value.encode()) if isinstance(node.value, str) else 0)
        if node.operation != "column":
            return price_of(node).gives(node, [self._found[operand] for operand in node.operands])
        name = str(node.value)
        if name in self._context.stored:
            return self.stored(name)
        size = self.of(self._context.layers.definitions[name].node)
        return size.repeated() if name in self._repeated else size
