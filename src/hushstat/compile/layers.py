"""Terms as SQL that grows in proportion to the query.

Guards and parsers name their operand several times, so nesting them would multiply the text. A term that is
named more than once becomes a column of a SELECT underneath, and is computed once.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from hushstat.compile.terms import Node, Term, in_order
from hushstat.dialects import Dialect, Select
from hushstat.errors import InputError

MAX_COLUMNS = 1_500  # PostgreSQL allows 1,600
MAX_CHARACTERS = 2_000_000
_DEEPEST = 40  # operations inside each other, in one column
# To filter early, DuckDB and Spark put a column's definition in the place of each use. A column that would
# grow past this many characters is hidden from them.
_LONGEST_EXPANSION = 30_000


class Layers:
    """Writes the SELECTs of one query, and remembers what they compute."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.computed: list[list[Node]] = []  # for each call, the nodes that it evaluates for every row
        self._numbers = count()
        self._expansions: dict[str, int] = {}
        self._layers = 0

    def new_name(self) -> str:
        return f"c{next(self._numbers)}"

    def select(self, rows: Select, outputs: Mapping[str, Term], *, keep: Iterable[str] = ()) -> Select:
        """The `outputs` for each row, beside the columns in `keep`."""
        order = in_order(term.node for term in outputs.values())
        self.computed.append(order)
        wanted = {term.node for term in outputs.values()}
        shapes = {node: _shape(node, self.dialect) for node in order}
        uses = Counter(term.node for term in outputs.values())
        for node in order:
            for operand, named in zip(node.operands, shapes[node][1], strict=True):
                uses[operand] += 2 if node.reads_rows else named

        # Layer n computes its columns from those of layer n - 1. `ready` is the first that can use a node.
        layers: dict[int, dict[str, str]] = defaultdict(dict)
        reads: dict[int, set[str]] = defaultdict(set)
        sql: dict[Node, str] = {}
        needs: dict[Node, set[str]] = {}
        ready, depth, expansion = Counter[Node](), Counter[Node](), Counter[Node]()
        for node in order:
            own, times = shapes[node]
            sql[node] = node.write(self.dialect, *(sql[operand] for operand in node.operands))
            needs[node] = set().union(*(needs[operand] for operand in node.operands))
            ready[node] = max((ready[operand] for operand in node.operands), default=0)
            depth[node] = 1 + max((depth[operand] for operand in node.operands), default=0)
            expansion[node] = own + sum(n * expansion[o] for o, n in zip(node.operands, times, strict=True))
            if node.operation == "column":
                needs[node] = {str(node.value)}
                expansion[node] = self._expansions.get(str(node.value), own)
            is_long = expansion[node] > _LONGEST_EXPANSION and (uses[node] > 1 or node in wanted)
            is_shared = uses[node] > 1 or depth[node] > _DEEPEST
            if node.reads_rows or (node.operands and (is_shared or is_long)):
                name, value = self.new_name(), sql[node]
                if not node.reads_rows:
                    value = self.dialect.guarded(value)
                    value = self.dialect.opaque(value) if is_long else value
                layers[ready[node]][name] = value
                reads[ready[node]] |= needs[node]
                sql[node], needs[node], ready[node], depth[node] = name, {name}, ready[node] + 1, 1
                expansion[node] = len(name) if is_long or node.reads_rows else expansion[node]

        keep = list(keep)
        needed = set(keep).union(*(needs[node] for node in wanted))
        later = []
        for level in reversed(range(len(layers))):
            later.append(needed)
            needed = needed | reads[level]
        for level, needed in enumerate(reversed(later)):
            rows = self.checked(rows.select(*(n for n in rows.columns if n in needed), layers[level]))
        last = {}
        for name, term in outputs.items():
            node = term.node
            last[name] = self.dialect.guarded(sql[node]) if depth[node] > 1 else sql[node]
            self._expansions[name] = expansion[node]
        return self.checked(rows.select(*keep, last))

    def filtered(self, rows: Select, condition: Term) -> Select:
        name = self.new_name()
        return self.select(rows, {name: condition}, keep=rows.columns).select(*rows.columns, where=name)

    def grouped(self, rows: Select, keys: Sequence[str], aggregates: Mapping[str, Term]) -> Select:
        """Each aggregate is over columns of `rows`."""
        outputs = {name: self._inline(term.node, {}) for name, term in aggregates.items()}
        return self.checked(rows.select(*keys, outputs or {self.new_name(): "COUNT(*)"}, group_by=keys))

    def joined(self, left: Select, right: Select, how: str, condition: Term) -> Select:
        """Whatever the condition computes from one side alone is computed before the join."""
        sides: dict[Node, set[int]] = {}
        for node in in_order([condition.node]):
            sides[node] = set().union(*(sides[operand] for operand in node.operands))
            if node.operation == "column":
                sides[node] = {int(node.value in right.columns)}
        one_sided = {node for node in sides if len(sides[node]) == 1 and node.operands}
        names = {node: self.new_name() for node in in_order([condition.node], one_sided) if node in one_sided}
        parts = []
        for side, rows in enumerate((left, right)):
            own = {name: Term(node) for node, name in names.items() if side in sides[node]}
            parts.append((self.select(rows, own, keep=rows.columns) if own else rows).aliased(f"side{side}"))
        both = f"{parts[0]} {how.upper()} JOIN {parts[1]} ON {self._inline(condition.node, names)}"
        return self.checked(self.dialect.select(both, *left.columns, *right.columns))

    def _inline(self, root: Node, names: Mapping[Node, str]) -> str:
        """For the few places that have no layer underneath."""
        sql, evaluated = dict(names), {node: list[Node]() for node in names}
        for node in in_order([root], names):
            if node not in names:
                sql[node] = node.write(self.dialect, *(sql[operand] for operand in node.operands))
                if len(sql[node]) > MAX_CHARACTERS // 10:
                    raise InputError("This join's condition is too long. Move part of it to WHERE.")
                times = zip(node.operands, _shape(node, self.dialect)[1], strict=True)
                evaluated[node] = [*(n for operand, t in times for n in evaluated[operand] * t), node]
        self.computed.append(evaluated[root])
        return sql[root]

    def checked(self, rows: Select) -> Select:
        self._layers += 1
        if self._layers > self.dialect.most_layers:
            raise InputError("This query nests too many functions inside each other. Write a simpler one.")
        if len(rows.text) > MAX_CHARACTERS or len(rows.columns) > MAX_COLUMNS:
            raise InputError("This query has too many large expressions. Split it.")
        return rows


def _shape(node: Node, dialect: Dialect) -> tuple[int, list[int]]:
    """The length of a node's own SQL, and how often it names each operand."""
    sql = node.write(dialect, *(f"\0{i}\0" for i in range(len(node.operands))))
    found = Counter(re.findall("\0([0-9]+)\0", sql))
    return len(sql), [found[str(i)] for i in range(len(node.operands))]
