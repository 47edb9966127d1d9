"""A bound on the time of a query and an estimate of its memory, from the query and the configuration alone.

Every step handles a bounded number of rows, and takes time in proportion to them and to their text. So the
work is greatest when every table is as full as it may be, however the rows are shared among people.
The bound covers the making of the rows. The mechanism's steps are only foretold here: `metering` bounds them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.layers import Layers, Stage
from hushstat.compile.matches import looked_up, looks_up_left
from hushstat.compile.rows import compiled
from hushstat.compile.scopes import Context
from hushstat.compile.terms import Node, Term, in_order
from hushstat.errors import InputError
from hushstat.measure.choosing import MOST_ENTRIES
from hushstat.query.model import Query
from hushstat.server.engine import MOST_THREADS, ROW_GROUP
from hushstat.server.prices import SPELLED_BYTES, Size, one_of, price_of
from hushstat.server.served import Served

NANOSECOND = 1e-9
_START = 0.06  # seconds to open the tables and to close them
_FOR_A_CHARACTER = 6e-6  # seconds to plan the query's SQL
# Seconds to set up a window, a join or a grouping. A few rows are enough to fill all its partitions.
_SETTING_UP, _SETTING_UP_A_COLUMN = 0.004, 6e-4
_FOR_A_MEASUREMENT = 0.02  # seconds to design it from noisy looks
_FOR_A_KEY = 2e-6  # seconds for each group, to list it
_ROW_BYTES = 150  # of memory, for a row of a hash table and what is kept of it
_STEP_BYTES = 80  # of memory, for a row in a window, a grouping or a join, besides its columns
_START_BYTES = 2e7  # of memory, however few the rows are
_SET_UP_BYTES = 4e6  # of memory, for whatever is dear to set up
_KEPT_BYTES = 24  # of memory, for a row of each further table that the mechanism keeps
_VALUE_BYTES = 16  # of memory, for any value, besides its text
_IN_HAND = 2048 * MOST_THREADS  # rows for which each operation and each column of a SELECT has a buffer
_BEING_READ = ROW_GROUP * MOST_THREADS  # rows whose text the reader of a table holds
_SORTED_COPIES = 2  # of the text in rows that are sorted or grouped, and again of what a window reads
_ENTRY_BYTES, _DRAWING_BYTES = 8, 32  # of memory, to keep a noisy entry, and more while its noise is drawn
_STORING_BYTES = 24  # of memory, for the copies of an entry on its way to the ledger, once the rows are gone
_KEY_BYTES = 300  # of memory, for each key of a group


class Step(NamedTuple):
    """Nanoseconds for each row, and for each byte of text in it."""

    row: float
    byte: float


_READ = Step(15, 2)  # a column of a table
_HASH = Step(500, 5)  # grouping, or one side of a join
_HOLD = Step(45, 4)  # a column through a window, a grouping or a join
_CARRY = Step(20, 1)  # a column into the stored rows
_THROUGH, _THROUGH_BYTES = 2, 4  # nanoseconds and memory for a column through any SELECT
_PASS, _SELECTION = 430, 650  # nanoseconds of the mechanism for each row, where people have ids
_PASS_WITHOUT_IDS = 0.5  # of that
_PLANNING_A_PASS = 0.015  # seconds, for all its statements


class Demand(NamedTuple):
    """What the mechanism needs for a statistic."""

    passes: float  # that it usually takes
    seconds: float  # for each group
    measurements: int = 1
    entries: int = 1_000  # of one of those, for each group


STATISTICS = {
    "count": Demand(2.5, 5e-5, entries=40),
    "people": Demand(2.5, 5e-5, entries=40),
    "sum": Demand(5, 1e-4),
    "mean": Demand(6, 1e-4),
    "mean_per_person": Demand(6, 1e-4),
    "std": Demand(12, 2e-4, 2),
    "variance": Demand(12, 2e-4, 2),
    "quantile": Demand(5, 7e-4, 12, entries=80),
    "distinct": Demand(10, 1e-4, entries=40),
    "covariance": Demand(16, 3e-4, 3),
    "correlation": Demand(26, 5e-4, 5),
    "slope": Demand(21, 4e-4, 4),
    "intercept": Demand(21, 4e-4, 4),
}


@dataclass(frozen=True)
class Work:
    shared: float  # seconds of one core, which several can share
    alone: float  # seconds that they cannot
    memory: float  # bytes that the mechanism needs for the rows
    rows: int
    sampled_rows: int = 0
    usual_passes: float = 0  # shared seconds that the mechanism is expected to add
    usual_planning: float = 0  # and seconds alone
    for_a_group: float = 0  # seconds that are expected for each group, with its estimates
    memory_to_make: float = 0  # bytes for the making of the rows, which is over before the mechanism starts
    keys: int = 0
    entries: tuple[int, ...] = ()  # of each measurement, for a group

    def memory_for(self, groups: int) -> float:
        """With the noisy measurements of so many groups."""
        sizes = [min(groups * entries, MOST_ENTRIES) for entries in self.entries]
        measured = _ENTRY_BYTES * sum(sizes) + _DRAWING_BYTES * max(sizes, default=0)
        measured += _KEY_BYTES * groups * self.keys
        return max(self.memory_to_make, self.memory + measured, _STORING_BYTES * sum(sizes))


def work_for(query: Query, tables: Mapping[str, Served], session: DuckDBSession) -> Work:
    """`tables` are those that the query names."""
    empty = {name: served.without_rows(session) for name, served in tables.items()}
    found = compiled(Layers(session.dialect), query, empty)
    context, outputs = found.context, found.with_person
    select = found.scope.select(outputs)
    _refuse_more_rows(context)
    sizes = _Sizes(context, tables)

    def over(step: Step, terms: Iterable[Term]) -> float:
        return step.row + step.byte * sum(sizes.of(term.node).usual for term in terms)

    cost = sum(_READ.row + _READ.byte * sizes.stored(name).usual for name in context.stored)
    computed = [node for nodes in context.layers.computed for node in nodes if node.operands]
    # A few long values can hold all of a column's text, and then one core does all the work on it.
    prices = [(price_of(node), [*map(sizes.of, node.operands)], sizes.of(node)) for node in computed]
    spread = sum(
        price.of([s.evenly_spread() for s in own], given.evenly_spread()) for price, own, given in prices
    )
    lopsided = sum(price.of(own, given) for price, own, given in prices) - spread
    cost += spread
    cost += sum(over(_HASH, own) for own in context.groupings)
    stages = [(stage.holds, sizes.of_stage(stage)) for stage in context.layers.stages]
    held = [size for holds, columns in stages for size in holds * columns]
    cost += _THROUGH * sum(len(columns) for _, columns in stages)
    cost += sum(_HOLD.row + _HOLD.byte * size.usual for size in held)
    rows = most = max(served.copy.capacity.rows for served in tables.values())
    for joined in context.matches:
        # One side is looked up, so a join gives at most a row for each on the other. A left join that
        # looks up its left side also keeps the rows there that nothing matched.
        is_lookup = not looks_up_left(joined, context.names)
        rows += most if joined.how == "left" and not (is_lookup and joined.left.scope.private) else 0
        for side in (joined.left, joined.right):
            carried = [t for source in side.scope.sources.values() for t in source.layer.outputs.values()]
            cost += over(_HASH, carried)

    private = [served.copy.capacity for served in tables.values() if not served.table.public]
    times = rows // max(most, 1)  # that joins can multiply anyone's rows by
    cost += times * max(one.rows_per_person for one in private) * sum(price.reach for price, _, _ in prices)

    passes, for_a_group = _mechanism(query)
    each_pass = _PASS * (1 if "person" in outputs else _PASS_WITHOUT_IDS)
    cost += sum(over(_CARRY, [term]) for term in outputs.values())
    selection = _SELECTION if query.keys else 0
    steps = sum(holds for holds, _ in stages)
    stored = sum(_VALUE_BYTES + sizes.of(term.node).usual for term in outputs.values())
    # A quantile's further rounds are allowed for as they come.
    designs = sum(1 if s.kind == "quantile" else STATISTICS[s.kind].measurements for s in query.statistics)
    planning = _START + _FOR_A_CHARACTER * len(select.text) + _FOR_A_MEASUREMENT * designs
    planning += sum(price.start for price, _, _ in prices)
    planning += steps * (_SETTING_UP + _SETTING_UP_A_COLUMN * max(len(columns) for _, columns in stages))
    kept_tables = max(passes / 2 - 3, 0) + 3 * len(query.keys)
    demands = [STATISTICS[statistic.kind] for statistic in query.statistics]
    kept = _START_BYTES + _public_sides(context, sizes, tables)
    return Work(
        rows * cost * NANOSECOND,
        planning + rows * lopsided * NANOSECOND,
        kept + rows * (2 * stored + _ROW_BYTES + _KEPT_BYTES * kept_tables),
        rows,
        times * max(one.sampled_rows for one in private),
        rows * (passes * each_pass + selection) * NANOSECOND,
        passes * _PLANNING_A_PASS,
        for_a_group,
        kept + rows * stored + _memory_to_make(context, sizes, computed, rows),
        len(query.keys),
        tuple(one.entries for one in demands for _ in range(one.measurements)),
    )


def _refuse_more_rows(context: Context) -> None:
    """Whether a public side repeats a key is seen when it is stored."""
    if context.layers.joins > len(context.matches):
        raise InputError("The server has no bound on the time of a UNION of rows. Ask about each part apart.")
    if not all(looked_up(joined, context.names) for joined in context.matches):
        raise InputError(
            "This join can match many rows of a person with many others. Group one side by the person "
            "in a subquery first. If a key of text is compared as a number or a date, CAST it there."
        )


def _public_sides(context: Context, sizes: "_Sizes", tables: Mapping[str, Served]) -> float:
    """Bytes for the sides of joins that are stored first, and stay. One may be stored again to be checked."""
    rows = max((served.copy.capacity.rows for served in tables.values() if served.table.public), default=0)
    return 2 * rows * sum(sizes.of_hashed_side(stage) for stage in context.layers.stages)


def _memory_to_make(context: Context, sizes: "_Sizes", computed: list[Node], rows: int) -> float:
    """What windows, groupings and joins keep of all the rows, and what every step has of those in hand."""
    stages = context.layers.stages
    steps = sum(stage.holds for stage in stages)
    sorted_by = [key for node in computed if node.operation.startswith("OVER") for key in node.operands]
    kept = _STEP_BYTES * steps + sum(map(sizes.held_by, stages))
    kept += _SORTED_COPIES * sum(sizes.of(key).usual for key in sorted_by)
    buffers = _VALUE_BYTES * len(computed) + _THROUGH_BYTES * sum(len(stage.columns) for stage in stages)
    text = sum(sizes.stored(name).in_some(_BEING_READ, of=rows) for name in context.stored)
    text += sum(sizes.of(node).in_some(_IN_HAND, of=rows) for node in computed)
    for node in computed:
        text += price_of(node).copies * sum(sizes.of(one).in_some(_IN_HAND, of=rows) for one in node.operands)
    set_up = _SET_UP_BYTES * (steps + sum(price_of(node).start > 0 for node in computed))
    return rows * kept + _IN_HAND * buffers + text + set_up


def _mechanism(query: Query) -> tuple[float, float]:
    """Statistics of one value share their passes, and so do all its quantiles."""
    passes: dict[object, float] = {}
    for_a_group = _FOR_A_KEY * len(query.keys)
    for statistic in query.statistics:
        if statistic.kind not in STATISTICS:
            raise InputError(f"The server has no bound on the time of {statistic.kind}, so it cannot use it.")
        own, seconds, *_ = STATISTICS[statistic.kind]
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
        self._repeated: set[str] = set()
        # Text that a join holds equal is repeated only beside an equal value, whose room bounds its own.
        self._beside: dict[str, list[Node]] = defaultdict(list)
        for joined in context.matches:
            for order, side in enumerate(looked_up(joined, context.names)):
                pairs = [] if order else joined.equal_texts
                equal = [pair if side is joined.left else pair[::-1] for pair in pairs]
                for source in side.scope.sources.values():
                    for name in source.layer.outputs.keys() - {source.person and source.person.node.value}:
                        other = [
                            b.node for a, b in equal if (a.node.operation, a.node.value) == ("column", name)
                        ]
                        self._beside[name] += other
                        self._repeated |= set() if other else {name}
        people = (
            one.copy.capacity.sizes.get(str(one.table.person)) for one in tables.values() if one.table.person
        )
        self._ids = [size or Size(SPELLED_BYTES) for size in people]

    def stored(self, name: str) -> Size:
        table, column = self._context.stored[name]
        return self._tables[table].copy.capacity.sizes.get(column, Size())

    def of_stage(self, stage: Stage) -> list[Size]:
        return [(self._as_made if name in stage.joined else self._named)(name) for name in stage.columns]

    def of_hashed_side(self, stage: Stage) -> float:
        return sum(_VALUE_BYTES + self._as_made(name).usual for name in stage.joined)

    def held_by(self, stage: Stage) -> float:
        """Bytes for each row. A join keeps one of its sides, and the wider is allowed for."""
        widths, copies = [0.0, 0.0], 1 if stage.joined else _SORTED_COPIES
        for name, size in zip(stage.columns, self.of_stage(stage), strict=True):
            widths[name in stage.joined] += _VALUE_BYTES + copies * size.usual
        return stage.holds * max(widths)

    def _named(self, column: str) -> Size:
        size = self._as_made(column)
        if column in self._repeated:
            return one_of([size, *self._ids]) if column in self._context.id_texts else size.repeated()
        return one_of([size, *map(self.of, self._beside.get(column, ()))])

    def _as_made(self, column: str) -> Size:
        if column in self._context.stored:
            return self.stored(column)
        node = self._context.layers.nodes.get(column)  # none for a column that only stands for a row
        return self.of(node) if node else Size()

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
        return self._named(str(node.value))
