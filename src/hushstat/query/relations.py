"""Where rows come from. Every private row belongs to one person, and depends on no one else's rows."""

from collections.abc import Collection
from typing import Literal, TypeAlias, TypeGuard

from hushstat.errors import InputError
from hushstat.query.expressions import Expression, has_aggregate
from hushstat.query.expressions import Literal as Constant
from hushstat.query.windows import has_window
from hushstat.records import record

MAX_TABLES = 16
MAX_NESTING = 48


@record
class Table:
    """`person` is None where each row is one person, and in a public table, which is about nobody."""

    name: str
    person: str | None = None
    public: bool = False
    alias: str | None = None

    def __post_init__(self) -> None:
        if self.public and self.person is not None:
            raise InputError(f"The public table {self.name} cannot have a person column.")

    @property
    def label(self) -> str:
        return self.alias or self.name


@record
class Filter:
    source: "Relation"
    condition: Expression

    def __post_init__(self) -> None:
        _check_size(self)
        require_single_row(self.condition, "WHERE")


@record
class Join:
    """Rows match where the `using` columns are equal on both sides and `condition` holds.

    Two private sides must be matched on their person columns. In a "stack", which only `stacked` makes,
    no rows match and those of both sides stay.
    """

    left: "Relation"
    right: "Relation"
    condition: Expression | None = None
    how: Literal["inner", "left", "stack"] = "inner"
    using: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_size(self)
        if self.how not in ("inner", "left", "stack"):
            raise InputError(f"A join is 'inner' or 'left', not {self.how!r}.")
        if self.how == "left" and is_public(self.left) and not is_public(self.right):
            raise InputError(
                "A left join from a public table makes rows that say nobody matched. Put the private table "
                "first, and give the public keys as groups to get every one of them back."
            )
        if self.condition is None and not self.using:
            raise InputError("A join needs columns to match on: write JOIN b ON a.x = b.x, or USING (x).")
        if self.condition is not None:
            require_single_row(self.condition, "ON")
        if len(sources(self.right)) > 1:
            raise InputError("Join one table at a time: a JOIN b ON ... JOIN c ON ...")
        labels = [source.label.casefold() for source in sources(self)]
        if labels[-1] in labels[:-1]:
            raise InputError(f"Two joined tables are called {labels[-1]}. Give one of them an alias.")


@record
class Subquery:
    """Named columns computed from each row, or from each group when `group_by` is given.

    Over private rows `group_by` must include the person column, so that no group spans two people.
    """

    source: "Relation"
    outputs: tuple[tuple[str, Expression], ...]
    group_by: tuple[Expression, ...] | None = None
    label: str = "subquery"
    keeps_columns: bool = False  # as SELECT *: the columns of the source stay, unless an output hides them
    kept_from: str | None = None  # as SELECT t.*: only that table's columns stay
    is_lookup: bool = False  # it stands for EXISTS, IN or a value, so no row may match two of its groups

    def __post_init__(self) -> None:
        _check_size(self)
        names = [name.casefold() for name, _ in self.outputs]
        if len(set(names)) < len(names):
            raise InputError("Two columns of a subquery have the same name. Rename one with AS.")
        for key in self.group_by or ():
            require_single_row(key, "GROUP BY")
        if self.group_by is None and any(has_aggregate(e) for _, e in self.outputs):
            raise InputError(
                "A subquery cannot aggregate across people. Add GROUP BY with the person column."
            )
        if self.group_by is not None and any(has_window(e) for _, e in self.outputs):
            raise InputError("A window cannot stand among a person's aggregates. Add it in a later step.")
        if self.group_by is not None and self.keeps_columns:
            raise InputError("A grouped subquery cannot select *. Name its keys and aggregates.")

    @property
    def kept_sources(self) -> list["Source"]:
        """Those whose columns stay."""
        found = sources(self.source) if self.keeps_columns else []
        return [s for s in found if self.kept_from is None or s.label.casefold() == self.kept_from.casefold()]

    def output(self, name: str) -> Expression | None:
        return next((e for n, e in self.outputs if n.casefold() == name.casefold()), None)


Relation: TypeAlias = Table | Filter | Join | Subquery
Source: TypeAlias = Table | Subquery


def stacked(first: Relation, second: Relation, label: str) -> Subquery:
    """UNION ALL of rows. Columns are matched by name."""
    tables = [table for table in (*tables_in(first), *tables_in(second)) if not table.public]
    if is_public(first) != is_public(second) or any(table.person is None for table in tables):
        raise InputError(
            "Rows can be stacked only if each table names its person column, or all are public. Or give the "
            "files as one source, such as 'sales_*.csv'."
        )
    halves = (Subquery(rows, (), None, name, True) for name, rows in (("first", first), ("second", second)))
    return Subquery(Join(next(halves), next(halves), Constant(False), "stack"), (), None, label, True)


def is_stack(relation: Relation) -> TypeGuard[Join]:
    return isinstance(relation, Join) and relation.how == "stack"


def require_single_row(expression: Expression, place: str) -> None:
    if has_aggregate(expression):
        raise InputError(f"{place} cannot hold an aggregate. Compute it in a subquery grouped by the person.")
    if has_window(expression):
        raise InputError(f"{place} cannot hold a window. Compute it in a subquery, or test it in QUALIFY.")


def _inputs(relation: Relation) -> tuple[Relation, ...]:
    if isinstance(relation, Table):
        return ()
    return (relation.left, relation.right) if isinstance(relation, Join) else (relation.source,)


def _nesting(relation: Relation) -> int:
    return 1 + max(map(_nesting, _inputs(relation)), default=0)


def _check_size(relation: Relation) -> None:
    if _nesting(relation) > MAX_NESTING or len(tables_in(relation)) > MAX_TABLES:
        raise InputError(
            f"A query may read {MAX_TABLES} tables through {MAX_NESTING} steps. Write a simpler one."
        )


def tables_in(relation: Relation) -> list[Table]:
    """Every use of a table, from left to right, inside subqueries too."""
    if isinstance(relation, Table):
        return [relation]
    return [table for inner in _inputs(relation) for table in tables_in(inner)]


def sources(relation: Relation) -> list[Source]:
    """The tables and subqueries whose columns an expression over this relation can name."""
    if isinstance(relation, Table | Subquery):
        return [relation]
    return [source for inner in _inputs(relation) for source in sources(inner)]


def has_subquery(relation: Relation) -> bool:
    return any(isinstance(source, Subquery) for source in sources(relation))


def given_name(written: str, given: Collection[str]) -> str | None:
    """Which of these names, in lower case, a table has with or without its schema."""
    parts = written.casefold().split(".")
    return next((name for i in range(len(parts)) if (name := ".".join(parts[i:])) in given), None)


def is_public(relation: Relation) -> bool:
    return all(table.public for table in tables_in(relation))
