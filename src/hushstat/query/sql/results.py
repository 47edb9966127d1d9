"""The results that one statement reads and the tables that it must measure for them."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import cast

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Value,
    columns_in,
    joined,
    replace_columns,
    terms,
)
from hushstat.query.names import Columns, Names
from hushstat.query.presentation import Part
from hushstat.query.relations import Join, Relation, Table, sources, tables_in
from hushstat.query.released import is_noisy, key
from hushstat.query.sql.stand_ins import is_reference
from hushstat.query.sql.syntax import is_star, only, refuse
from hushstat.query.steps import Listed, Measured, Named, Pairing, Selection, Step
from hushstat.records import record

MAX_PARTS = 64
MAX_USES = 256  # of measured tables, each counted as often as it is read

Unique = (
    frozenset[Expression] | None
)  # columns in which no two rows agree; with none, there is one row at most

# From a public table and the names that the SQL uses, or None for all: those of its columns.
ReadPublic = Callable[[str, Collection[str] | None], Mapping[str, list[Value]]]


@record
class Finished:
    selection: Selection
    names: tuple[str, ...]
    unique: Unique
    uses: int

    def __post_init__(self) -> None:
        if self.uses > MAX_USES:
            raise InputError(f"A query may read results {MAX_USES} times. Write a simpler one.")

    def renamed(self, alias: exp.TableAlias | None) -> "Finished":
        if alias is None or not alias.columns:
            return self
        if len(alias.columns) != len(self.names):
            refuse(alias, "give one name for each column of the subquery")
        return replace(self, names=distinct_names(column.name for column in alias.columns))


def distinct_names(names: Iterable[str]) -> tuple[str, ...]:
    """A name that comes again gets a number: n, n_2, n_3."""
    found: dict[str, str] = {}
    for name in names:
        tries = (name if number == 1 else f"{name}_{number}" for number in count(1))
        free = next(one for one in tries if one.casefold() not in found)
        found[free.casefold()] = free
    return tuple(found.values())


class Results:
    """In FROM a result passes for a public table, so that names are resolved in one way for both."""

    def __init__(self, columns: Columns | None, read_public: ReadPublic | None = None):
        self.read_public = read_public
        self._listed: dict[Expression, list[Value]] = {}  # the columns of public tables
        self._columns = dict(columns or {})
        self.names = Names(self._columns)
        self.parts: list[Part] = []
        self.scalars: dict[Expression, Finished] = {}
        self._tables: dict[str, Finished | None] = {}
        self._numbers = count()

    def numbered(self, expressions: Iterable[Expression]) -> Named:
        """Under names that no other column of the statement has."""
        return tuple((f"column {next(self._numbers)}", expression) for expression in expressions)

    def finished(self, selection: Selection, names: tuple[str, ...], unique: Unique, uses: int) -> Finished:
        """`unique` is in terms of the selection's source."""
        given = dict(zip((e for _, e in selection.outputs), selection.references, strict=True))
        if selection.limit == 1:
            unique = frozenset()
        kept = (
            None
            if unique is None or not unique <= given.keys()
            else frozenset(map(given.__getitem__, unique))
        )
        return Finished(selection, names, kept, uses)

    def copied(self, result: Finished) -> Finished:
        """With columns of its own, so that it can be joined to itself."""
        selection = Selection(self.numbered(result.selection.references), source=result.selection)
        return self.finished(selection, result.names, result.unique, result.uses)

    def as_table(self, result: Finished | None, label: str) -> Table:
        """None is what a SELECT without FROM reads."""
        name = f"\0{next(self._numbers)}"
        self._tables[name] = result and self.copied(result)
        self._columns[name] = result.names if result else ()
        return Table(name, public=True, alias=label)

    def listed(self, table: Relation, statement: exp.Expr) -> Table:
        """A public table that is joined to results."""
        if self.read_public is None or not isinstance(table, Table):
            raise InputError(
                "This public table cannot be joined to a result. Join it inside the SELECT that aggregates, "
                "and add the columns that you need to its GROUP BY."
            )
        has_star = any(
            is_star(item) for select in statement.find_all(exp.Select) for item in select.expressions
        )
        named = {identifier.name for identifier in statement.find_all(exp.Identifier)}
        columns = self.read_public(table.name, None if has_star else named)
        if not columns:
            raise InputError(f"The query names no column of {table.label}. Check their spelling.")
        listed = Listed(tuple(columns.values()), table.name, tuple(columns))
        rows = Selection(self.numbered(map(key, range(len(columns)))), source=listed)
        found = self.as_table(Finished(rows, tuple(columns), None, 1), table.label)
        references = cast(Finished, self._tables[found.name]).selection.references
        self._listed |= dict(zip(references, columns.values(), strict=True))
        return found

    def _are_unique(self, keys: set[Expression], unique: Unique) -> bool:
        """Whether no two rows agree in these keys."""
        if unique is not None:
            return unique <= keys
        rows = list(zip(*(self._listed[key] for key in keys if key in self._listed), strict=True))
        known = [row for row in rows if None not in row]
        return bool(rows) and len(set(known)) == len(known)

    def holds(self, relation: Relation) -> bool:
        return any(table.name in self._tables for table in tables_in(relation))

    def uses(self, relation: Relation) -> int:
        return sum(result.uses for table in tables_in(relation) if (result := self._tables[table.name]))

    def bound(self, expression: Expression, relation: Relation) -> Expression:
        """With each column of a resolved relation as the step that `rows` gives names it."""

        def reference(column: Column) -> Expression:
            if is_reference(column):
                return column
            found = self.names.expression(column, relation)
            assert isinstance(found, Column)
            (result,) = (self._tables[t.name] for t in tables_in(relation) if t.label == found.table)
            assert result is not None
            return result.selection.references[
                [n.casefold() for n in result.names].index(found.name.casefold())
            ]

        return replace_columns(expression, reference)

    def rows(self, relation: Relation) -> tuple[Step | None, Unique]:
        """A resolved FROM clause of results."""
        if isinstance(relation, Table):
            result = self._tables[relation.name]
            return (result.selection, result.unique) if result else (None, frozenset())
        assert isinstance(relation, Join) and relation.condition is not None
        (left, left_unique), (right, right_unique) = self.rows(relation.left), self.rows(relation.right)
        assert left is not None and isinstance(right, Selection)
        matched, others = [], []
        for condition in terms(self.bound(relation.condition, relation)):
            if pair := _matched(condition, set(right.references)):
                matched.append(pair)
            else:
                others.append(condition)
        pairing = Pairing(
            left, right, tuple(matched), joined("and", *others) if others else None, relation.how == "left"
        )
        if self._are_unique({theirs for _, theirs in matched}, right_unique):
            return pairing, left_unique
        can_tell = left_unique is not None or isinstance(relation.left, Table)
        if can_tell and self._are_unique({mine for mine, _ in matched}, left_unique):
            return pairing, None if pairing.outer else right_unique
        raise InputError(
            "This join of results could match each row with many. Match all the keys of one side with =, or "
            "use a window such as SUM(n) OVER (PARTITION BY city)."
        )

    def without_stars(self, items: list[exp.Expr], source: Relation) -> list[exp.Expr]:
        """Over results, * stands for their columns."""
        if not self.holds(source):
            return items
        return [one for item in items for one in (self._starred(item, source) if is_star(item) else [item])]

    def _starred(self, item: exp.Expr, source: Relation) -> list[exp.Expr]:
        star, label = (item.this, item.table.casefold()) if isinstance(item, exp.Column) else (item, "")
        only(star, "except_")
        left_out = {column.name.casefold() for column in star.args.get("except_") or ()}
        tables = [table for table in sources(source) if label in ("", table.label.casefold())]
        if not tables:
            refuse(item, "there is no such table here")
        shared = set()
        while isinstance(source, Join) and not label:  # a column of USING comes once
            shared |= {(sources(source.right)[0].label, name.casefold()) for name in source.using}
            source = source.left
        return [
            exp.column(name, table.label, quoted=True)
            for table in tables
            for name in self.names.known(table)
            if name.casefold() not in left_out and (table.label, name.casefold()) not in shared
        ]

    def measured(self, part: Part) -> tuple[Measured, list[int]]:
        """With the position of each statistic. Questions on the same rows and keys are measured as one."""
        alike = [replace(p.query, statistics=part.query.statistics) == part.query for p in self.parts]
        if True not in alike:
            self.parts.append(part)
        if len(self.parts) > MAX_PARTS:
            raise InputError(f"A query may ask for {MAX_PARTS} sets of keys. Split it.")
        number = [*alike, True].index(True)
        query, key_names, has_totals = self.parts[number]
        statistics = tuple(dict.fromkeys((*query.statistics, *part.query.statistics)))
        self.parts[number] = Part(
            replace(query, statistics=statistics), key_names, has_totals or part.has_totals
        )
        return Measured(number), [statistics.index(asked) for asked in part.query.statistics]


def _matched(condition: Expression, right: set[Column]) -> tuple[Expression, Expression] | None:
    """The left and the right side of an equality between keys."""
    if isinstance(condition, Call) and condition.function == "eq" and not is_noisy(condition):
        for mine, theirs in (condition.arguments, condition.arguments[::-1]):
            if right.isdisjoint(columns_in(mine)) and right.issuperset(columns_in(theirs)):
                return mine, theirs
    return None
