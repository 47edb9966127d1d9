"""One spelling for each question, so that asking again is recognised however it is written."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from hashlib import sha256

from hushstat.kinds import Kind
from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    call,
    constant_text,
    is_call,
    joined,
    replace_columns,
    terms,
    walk,
)
from hushstat.query.model import WRAPPERS, Query
from hushstat.query.names import Columns, Names
from hushstat.query.ranges import range_of
from hushstat.query.relations import Filter, Join, Relation, Subquery, Table, has_subquery, sources, tables_in
from hushstat.query.windows import has_window

VERSION = 1
_MIRRORED = {
    "lt": "gt",
    "le": "ge",
    "gt": "lt",
    "ge": "le",
    "eq": "eq",
    "ne": "ne",
    "add": "add",
    "mul": "mul",
}


def canonical(
    query: Query, columns: Columns | None = None, identities: Mapping[str, str] | None = None
) -> str:
    """Text that two queries share only if they ask the same of the same tables.

    The name of a lone table is left out, so the caller must say which source it is. Where there are
    several, each appears by its entry in `identities`, or else by its name. `columns` lets a column of a
    join be recognised with or without its table.
    """
    spelling = _Spelling(query, columns, identities)
    keys, statistics = sorted(set(spelling.keys)), sorted(set(spelling.statistics))
    relation = spelling.relation(spelling.query.relation)
    weight = f" weighted by {spelling.weight}" if spelling.weight else ""
    return f"v{VERSION} from {relation} by [{','.join(keys)}] ask [{','.join(statistics)}]{weight}"


def normalise(query: Query, columns: Columns | None = None) -> Query:
    """The same query with each key and statistic once, in canonical order, and each value in one spelling.

    Measurements are stored by the positions of values, so those must follow from the canonical form.
    """
    spelling = _Spelling(query, columns)
    keys = dict(zip(spelling.keys, query.keys, strict=True))
    shared: dict[str, Expression] = {}

    def in_one_spelling(own: Expression, plain: Expression) -> Expression:
        if isinstance(own, Call) and isinstance(plain, Call) and own.function in WRAPPERS:
            return call(own.function, *map(in_one_spelling, own.arguments, plain.arguments))
        return shared.setdefault(spelling.expression(plain, spelling.query.relation), own)

    asked = zip(spelling.statistics, query.statistics, spelling.query.statistics, strict=True)
    statistics = {
        text: replace(own, value=own.value and plain.value and in_one_spelling(own.value, plain.value))
        # A value that is read by itself keeps its spelling, by which limits name it.
        for text, own, plain in sorted(asked, key=lambda one: is_call(one[1].value or Literal(0), *WRAPPERS))
    }
    return replace(
        query,
        keys=tuple(keys[text] for text in sorted(keys)),
        statistics=tuple(statistics[text] for text in sorted(statistics)),
    )


def resolved(query: Query, columns: Columns | None = None) -> Query:
    """The same query with each column's table named, and without subqueries that only name columns."""
    return _Spelling(query, columns).query


def hidden_ranges(query: Query, columns: Columns | None = None) -> list[tuple[int, float, float, bool]]:
    """Of a normalised query's values whose range a subquery hides, so that they are measured otherwise."""
    if not has_subquery(query.relation):
        return []
    pairs = zip(map(range_of, query.values), map(range_of, resolved(query, columns).values), strict=False)
    return [(i, own.low, own.high, own.only_ends) for i, (own, plain) in enumerate(pairs) if own != plain]


def positions(query: Query, columns: Columns | None = None) -> tuple[list[int], list[int]]:
    """Where each of the query's keys, and each of its statistics, stands in `normalise(query)`."""
    spelling = _Spelling(query, columns)
    keys, statistics = sorted(set(spelling.keys)), sorted(set(spelling.statistics))
    return [keys.index(k) for k in spelling.keys], [statistics.index(s) for s in spelling.statistics]


def spelled(expression: Expression) -> str:
    """Text that two expressions over one relation share only if they mean the same."""
    if isinstance(expression, Column):
        return json.dumps([expression.table and expression.table.casefold(), expression.name.casefold()])
    if isinstance(expression, Literal):
        return f"{expression.kind}:{json.dumps(constant_text(expression.value))}"
    function, arguments = expression.function, list(expression.arguments)
    if function == "not" and isinstance(inner := arguments[0], Call) and is_call(inner, "eq", "ne"):
        function, arguments = "ne" if inner.function == "eq" else "eq", list(inner.arguments)
    if function in ("and", "or"):
        parts = sorted({spelled(term) for term in terms(expression, function)})
    else:
        parts = [spelled(argument) for argument in arguments]
    if function == "in":
        parts[1:] = sorted(set(parts[1:]))
        function = "eq" if len(parts) == 2 else function
    if function in _MIRRORED and parts[0] > parts[1]:
        function, parts = _MIRRORED[function], parts[::-1]
    return f"{function}({','.join(parts)})"


class WithoutAliases:
    """Spells resolved expressions alike, whatever their tables and their subqueries' columns are called."""

    def __init__(self, names: Names):
        self.names = names
        self.definitions: dict[tuple[int, str], str] = {}

    def expression(self, expression: Expression, relation: Relation) -> str:
        """Tables go by their position, and a subquery's columns by what they compute."""
        places = {source.label.casefold(): (i, source) for i, source in enumerate(sources(relation))}

        def anonymous(column: Column) -> Column:
            if column.table is None:
                return Column(column.name, "any of " + self._named_outputs(column.name, relation))
            position, source = places[column.table.casefold()]
            if isinstance(source, Table):
                return Column(column.name, str(position))
            return Column(self._definition(source, column.name), f"{position} computes")

        return spelled(replace_columns(expression, anonymous))

    def _definition(self, subquery: Subquery, name: str) -> str:
        key = (id(subquery), name.casefold())
        if key not in self.definitions:
            text = self.expression(self.names.definition(subquery, name), subquery.source)
            self.definitions[key] = sha256(text.encode()).hexdigest()
        return self.definitions[key]

    def _named_outputs(self, name: str, relation: Relation) -> str:
        """What a column of unknown table would be in each subquery that may hold it."""
        return ",".join(
            f"{i}:{self._definition(source, name)}"
            for i, source in enumerate(sources(relation))
            if isinstance(source, Subquery) and self.names.offers(source, name) is not False
        )


class _Spelling(WithoutAliases):
    def __init__(self, query: Query, columns: Columns | None, identities: Mapping[str, str] | None = None):
        super().__init__(Names(columns))
        self.query = self._without_projections(self.names.query(query))
        used = {table.name for table in tables_in(query.relation)}
        self.identities = {name: (identities or {}).get(name, name) if len(used) > 1 else "" for name in used}
        relation = self.query.relation
        self.keys = [self.expression(key, relation) for key in self.query.keys]
        self.weight = self.query.weight and self.expression(self.query.weight, relation)
        values = [self.expression(s.value, relation) if s.value else "" for s in self.query.statistics]
        self.statistics = [
            f"{s.kind}({value};{'' if s.quantile is None else float(s.quantile)})"
            for s, value in zip(self.query.statistics, values, strict=True)
        ]

    def _without_projections(self, query: Query) -> Query:
        """Where naming columns in a subquery changes nothing, put their definitions in their place."""
        conditions, source = filters_of(query.relation)
        if not isinstance(source, Subquery) or source.group_by is not None:
            return query
        if any(has_window(e) for _, e in source.outputs):  # it sees the rows before the outer conditions do
            return query

        def definition(column: Column) -> Expression:
            return self.names.definition(source, column.name)

        def inline(expression: Expression) -> Expression:
            return replace_columns(expression, definition)

        if not all(can_inline(e, definition) for e in (*conditions, *query.keys, *query.values)):
            return query

        relation = Filter(source.source, inline(joined("and", *conditions))) if conditions else source.source
        return self._without_projections(query.over(relation, inline))

    def relation(self, relation: Relation) -> str:
        if isinstance(relation, Table):
            person = relation.person and relation.person.casefold()
            return f"table{json.dumps([self.identities[relation.name], person, relation.public])}"
        if isinstance(relation, Filter):
            conditions, source = filters_of(relation)
            return f"filter({self.relation(source)};{self._conditions(conditions, source)})"
        if isinstance(relation, Join):
            condition = self._conditions(terms(relation.condition), relation)
            left, right = self.relation(relation.left), self.relation(relation.right)
            return f"{relation.how}_join({left};{right};{condition})"
        if relation.group_by is None:
            return f"select({self.relation(relation.source)})"
        keys = sorted({self.expression(key, relation.source) for key in relation.group_by})
        how = "lookup" if relation.is_lookup else "group"
        return f"{how}({self.relation(relation.source)};{','.join(keys)})"

    def _conditions(self, conditions: list[Expression], relation: Relation) -> str:
        return ",".join(sorted({self.expression(c, relation) for c in conditions}))


def can_inline(expression: Expression, definition: Callable[[Column], Expression]) -> bool:
    """Whether it means the same with each column replaced by its definition.

    The rules of types look at how an operand is written: a constant takes its type from what it meets, while
    a column of constants keeps its own, and two columns are matched as ids, while formulas are not.
    """
    for node in walk(expression):
        if not isinstance(node, Call):
            continue
        defined = [definition(argument) for argument in node.arguments if isinstance(argument, Column)]
        if any(isinstance(one, Literal) for one in defined):
            return False
        matches_columns = node.function in ("eq", "ne", "nullif") and len(defined) == 2
        if matches_columns and not all(isinstance(one, Column) for one in defined):
            return False
    whole = definition(expression) if isinstance(expression, Column) else None
    return not isinstance(whole, Literal) or whole.kind is Kind.INTEGER


def filters_of(relation: Relation) -> tuple[list[Expression], Relation]:
    """The outermost conditions, and what they filter."""
    conditions: list[Expression] = []
    while isinstance(relation, Filter):
        conditions += terms(relation.condition)
        relation = relation.source
    return conditions, relation
