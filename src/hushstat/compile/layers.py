"""Terms as SQL that grows in proportion to the query.

Guards and parsers name their operand several times, so nesting them would multiply the text. A term that is
named more than once becomes a column of a SELECT underneath, and is computed once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from hushstat.compile.terms import Node, Term, all_of, column, in_order, integer, operator, surely
from hushstat.dialects import Dialect, Select
from hushstat.errors import InputError
from hushstat.records import record

MAX_COLUMNS = 1_500  # PostgreSQL allows 1,600
MAX_CHARACTERS = 2_000_000
_DEEPEST = 40  # operations inside each other, in one column
# To filter early, DuckDB and Spark put a column's definition in the place of each use. A column that would
# grow past this many characters is hidden from them.
_LONGEST_EXPANSION = 30_000


@record
class _Sql:
    sql: str
    needs: frozenset[str]  # the columns that it names
    layer: int  # the lowest that has them all underneath
    depth: int
    expansion: int  # its length with every column replaced by its definition


class _Shape(NamedTuple):
    length: int  # of a node's own SQL
    times: list[int]  # how often it names each operand


class Stage(NamedTuple):
    """One SELECT, by which the server prices its width."""

    columns: frozenset[str]  # that it reads or gives
    holds: int  # how many windows, groupings and joins in it keep their rows in memory
    joined: Sequence[str]  # the columns on its join's hashed side, which are kept before they are repeated


class Joining(NamedTuple):
    how: str
    condition: Term
    keys: Sequence[tuple[Term, Term]] = ()  # pairs that the condition holds equal
    looks_up_left: bool = False  # a row finds one match at most on the left, and not on the right
    looks_up_public: bool = False  # whether the side that is looked up is public


# From a public side and the columns that its join matches, the rows to join in its place.
Lookup = Callable[[Select, Sequence[str]], Select]


class _JoinSide(NamedTuple):
    rows: Select
    keys: Sequence[str] = ()  # the columns that hold its coded keys


class Layers:
    """Writes the SELECTs of one query, and remembers what they compute."""

    def __init__(self, dialect: Dialect, lookup: Lookup = lambda rows, _: rows) -> None:
        """`lookup` serves only where the dialect `joins_as_written`."""
        self.dialect, self._lookup = dialect, lookup
        self.computed: list[list[Node]] = []  # for each call, the nodes that it evaluates for every row
        self.definitions: dict[str, Term] = {}  # of the columns that pass between SELECTs
        self.stages: list[Stage] = []  # every SELECT
        self.nodes: dict[str, Node] = {}  # what each of their columns holds, unless a table gives it
        self.joins = 0
        self._numbers = count()
        self._expansions: dict[str, int] = {}

    def new_name(self) -> str:
        return f"c{next(self._numbers)}"

    def select(
        self, rows: Select, outputs: Mapping[str, Term], *, keep: Sequence[str] = (), hidden: bool = False
    ) -> Select:
        """The `outputs` for each row, beside the columns in `keep`. No filter moves below `hidden` ones."""
        roots = [term.node for term in outputs.values()]
        written, layers = self._laid_out(roots, hidden)
        needed = set(keep).union(*(written[root].needs for root in roots))
        passed_on = []
        for layer in reversed(layers):
            passed_on.append(needed)
            needed = needed.union(*(one.needs for one in layer.values()))
        for layer, needed in zip(layers, reversed(passed_on), strict=True):
            columns = {name: one.sql for name, one in layer.items()}
            kept = [name for name in rows.columns if name in needed]
            windows = sum(self.nodes[name].reads_rows for name in layer)
            rows = self._noted(rows.select(*kept, columns), rows.columns, windows)
        last = {}
        for name, root in zip(outputs, roots, strict=True):
            one = written[root]
            last[name] = self.dialect.guarded(one.sql) if one.depth > 1 else one.sql
            self._expansions[name], self.nodes[name] = one.expansion, root
        return self._noted(rows.select(*keep, last), rows.columns)

    def _laid_out(self, roots: list[Node], hidden: bool) -> tuple[dict[Node, _Sql], list[dict[str, _Sql]]]:
        """Each node's SQL, and the columns of each layer, from the lowest."""
        order, wanted = in_order(roots), set(roots)
        self.computed.append(order)
        shapes = {node: _shape(node, self.dialect) for node in order}
        uses = Counter(roots)
        for node in order:
            for operand, times in zip(node.operands, shapes[node].times, strict=True):
                uses[operand] += 2 if node.reads_rows else times  # a window reads columns

        written: dict[Node, _Sql] = {}
        layers: dict[int, dict[str, _Sql]] = defaultdict(dict)
        for node in order:
            one = written[node] = self._written(node, [written[o] for o in node.operands], shapes[node])
            is_long = bool(node.operands) and one.expansion > _LONGEST_EXPANSION
            is_shared = bool(node.operands) and (uses[node] > 1 or one.depth > _DEEPEST)
            hides = (is_long and is_shared) or (node in wanted and (is_long or hidden))
            if node.reads_rows or is_shared or hides:
                name = self.new_name()
                sql = one.sql if node.reads_rows else self.dialect.guarded(one.sql)
                sql = self.dialect.opaque(sql) if hides and not node.reads_rows else sql
                layers[one.layer][name], self.nodes[name] = replace(one, sql=sql), node
                expansion = len(name) if hides or node.reads_rows else one.expansion
                written[node] = _Sql(name, frozenset([name]), one.layer + 1, 1, expansion)
        return written, [layers[number] for number in range(len(layers))]

    def _written(self, node: Node, operands: Sequence[_Sql], shape: _Shape) -> _Sql:
        sql = node.write(self.dialect, *(operand.sql for operand in operands))
        if node.operation == "column":
            name = str(node.value)
            return _Sql(sql, frozenset([name]), 0, 1, self._expansions.get(name, len(sql)))
        return _Sql(
            sql,
            frozenset().union(*(operand.needs for operand in operands)),
            max((operand.layer for operand in operands), default=0),
            1 + max((operand.depth for operand in operands), default=0),
            shape.length + sum(n * o.expansion for o, n in zip(operands, shape.times, strict=True)),
        )

    def filtered(self, rows: Select, condition: Term) -> Select:
        name = self.new_name()
        return self.select(
            rows, {name: condition}, keep=rows.columns, hidden=self.dialect.filters_in_place
        ).select(*rows.columns, where=name)

    def grouped(self, rows: Select, keys: Sequence[str], aggregates: Mapping[str, Term]) -> Select:
        """Each aggregate is over columns of `rows`."""
        outputs = {name: self._inline(term.node, {}) for name, term in aggregates.items()}
        self.nodes |= {name: term.node for name, term in aggregates.items()}
        groups = rows.select(*keys, outputs or {self.new_name(): "COUNT(*)"}, group_by=keys)
        # Each count of different values groups by all the keys once more.
        distinct = sum(term.node.operation == "COUNT DISTINCT" for term in aggregates.values())
        return self._noted(groups, rows.columns, holds=1 + distinct)

    def joined(self, left: Select, right: Select, joining: Joining) -> Select:
        """Whatever the condition computes from one side alone is computed before the join."""
        self.joins += 1
        how, condition, columns = joining.how, joining.condition, (*left.columns, *right.columns)
        sides = [_JoinSide(left), _JoinSide(right)]
        if self.dialect.codes_keys:
            sides, condition = self._with_keys(sides, joining)
        sides, names = self._with_own_parts(sides, condition)
        if self.dialect.joins_as_written and joining.looks_up_left:
            # Privacy: the right side is hashed. Rows there that shared a key would be matched one at a time,
            # which is many times slower, so the time would show a person with many rows.
            sides, how = sides[::-1], "right" if how == "left" else how
        (probing, _), (hashed, keys) = sides
        if self.dialect.joins_as_written and joining.looks_up_public:
            hashed = self._lookup(hashed, keys)
        on = self._inline(condition.node, names)
        both = f"{probing.aliased('side0')} {how.upper()} JOIN {hashed.aliased('side1')} ON {on}"
        read = [*probing.columns, *hashed.columns]
        return self._noted(self.dialect.select(both, *columns), read, holds=1, joined=hashed.columns)

    def _with_keys(self, sides: list[_JoinSide], joining: Joining) -> tuple[list[_JoinSide], Term]:
        """With the keys as columns, and a condition by which the engine matches on them and on no more."""
        # Privacy: without a key the engine would choose its method by the number of rows.
        pairs = joining.keys or [(integer(1), integer(1))]
        keyed = []
        for (rows, _), terms in zip(sides, zip(*pairs, strict=True), strict=True):
            keys = {self.new_name(): term for term in terms}
            self.definitions |= keys
            # Hidden, so that a constant is a key too, and not a test of each pair that the other keys match.
            keyed.append(_JoinSide(self.select(rows, keys, keep=rows.columns, hidden=True), list(keys)))
        equal = [operator("=", column(a), column(b)) for a, b in zip(*(s.keys for s in keyed), strict=True)]
        return keyed, all_of([*equal, surely(joining.condition)])

    def _with_own_parts(
        self, sides: list[_JoinSide], condition: Term
    ) -> tuple[list[_JoinSide], dict[Node, str]]:
        """With a column for each part of the condition that reads one side alone, and the parts' names."""
        reads: dict[Node, set[int]] = {}
        for node in in_order([condition.node]):
            reads[node] = set().union(*(reads[operand] for operand in node.operands))
            if node.operation == "column":
                reads[node] = {int(node.value in sides[1].rows.columns)}
        in_place = self.dialect.filters_in_place
        one_sided = {node for node in reads if len(reads[node]) == 1 and (node.operands or in_place)}
        names = {node: self.new_name() for node in in_order([condition.node], one_sided) if node in one_sided}
        wider = []
        for number, (rows, keys) in enumerate(sides):
            own = {name: Term(node) for node, name in names.items() if number in reads[node]}
            wider.append(
                _JoinSide(self.select(rows, own, keep=rows.columns, hidden=in_place) if own else rows, keys)
            )
        return wider, names

    def stacked(self, first: Select, second: Select) -> Select:
        """The rows of both, each with nulls in the columns of the other."""
        self.joins += 1
        columns = (*first.columns, *second.columns)
        halves = (
            rows.select({name: name if name in rows.columns else "NULL" for name in columns}).text
            for rows in (first, second)
        )
        return self._noted(self.dialect.select(f"({' UNION ALL '.join(halves)}) AS stack", *columns), columns)

    def _inline(self, root: Node, names: Mapping[Node, str]) -> str:
        """For the few places that have no layer underneath."""
        sql, evaluated = dict(names), {node: list[Node]() for node in names}
        for node in in_order([root], names):
            if node not in names:
                sql[node] = node.write(self.dialect, *(sql[operand] for operand in node.operands))
                if len(sql[node]) > MAX_CHARACTERS // 10:
                    raise InputError("This join's condition is too long. Move part of it to WHERE.")
                times = zip(node.operands, _shape(node, self.dialect).times, strict=True)
                evaluated[node] = [*(n for operand, t in times for n in evaluated[operand] * t), node]
        self.computed.append(evaluated[root])
        return sql[root]

    def _noted(self, rows: Select, read: Sequence[str], holds: int = 0, joined: Sequence[str] = ()) -> Select:
        self.stages.append(Stage(frozenset([*read, *rows.columns]), holds, joined))
        if len(self.stages) > self.dialect.most_layers:
            raise InputError("This query nests too many functions, joins or subqueries. Write a simpler one.")
        if len(rows.text) > MAX_CHARACTERS or len(rows.columns) > MAX_COLUMNS:
            raise InputError("This query has too many large expressions. Split it.")
        return rows


def _shape(node: Node, dialect: Dialect) -> _Shape:
    sql = node.write(dialect, *(f"\0{i}\0" for i in range(len(node.operands))))
    found = Counter(re.findall("\0([0-9]+)\0", sql))
    return _Shape(len(sql), [found[str(i)] for i in range(len(node.operands))])
