"""Tables whose rows can only leave as noisy statistics, and the questions that can be built on them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from hushstat.api.statistics import Asked
from hushstat.api.terms import Written, formula, named
from hushstat.errors import InputError
from hushstat.measure.options import Options, from_keywords
from hushstat.privacy.cost import Amount
from hushstat.query.expressions import Column, Expression
from hushstat.query.model import Query
from hushstat.query.presentation import Presentation
from hushstat.query.relations import Filter, Join, Relation, Subquery, Table, tables_in
from hushstat.releases.job import Question, Source
from hushstat.sources.identity import source_name
from hushstat.sources.options import ReadOptions

if TYPE_CHECKING:
    from hushstat.releases.release import Release


@dataclass(frozen=True, repr=False)
class Protected:
    """Made by `protect` or `public`. Every method gives a new table, and nothing is read until a release."""

    relation: Relation
    sources: Mapping[str, Source]
    budget: str | None = None
    engine: str | None = None

    def __repr__(self) -> str:
        return f"<Protected {', '.join(self.sources)}>"

    def where(self, condition: Written) -> "Protected":
        """Keep the rows that meet a condition: SQL text, or an expression made with `col`."""
        return replace(self, relation=Filter(self.relation, formula(condition)))

    def with_columns(self, **columns: Written) -> "Protected":
        """Add columns computed from each row."""
        outputs = tuple((name, formula(term)) for name, term in columns.items())
        return replace(self, relation=Subquery(self.relation, outputs, label=self._label, keeps_columns=True))

    def per_person(self, *keys: Written, **aggregates: Written) -> "Protected":
        """One row for each person and keys, with aggregates such as `total=col("amount").sum()`."""
        person = next((t.person for t in tables_in(self.relation) if t.person), None)
        if person is None:
            raise InputError("per_person needs a table with a person column.")
        grouping = (*dict([(person, Column(person)), *map(named, keys)]).items(),)
        outputs = (*grouping, *((name, formula(term)) for name, term in aggregates.items()))
        by = tuple(expression for _, expression in grouping)
        return replace(self, relation=Subquery(self.relation, outputs, by, label=self._label))

    def join(
        self, other: "Protected", on: "Written | Sequence[str]", how: Literal["inner", "left"] = "inner"
    ) -> "Protected":
        """To a public table, or to a private one on the person. `on` is shared columns or a condition."""
        if not isinstance(other, Protected):
            raise InputError("Wrap the other table in hs.public(...) or hs.protect(...) before joining it.")
        if not isinstance(on, Sequence) or (isinstance(on, str) and "=" in on):
            relation = Join(self.relation, other.relation, formula(on), how)
        else:
            relation = Join(
                self.relation, other.relation, None, how, (on,) if isinstance(on, str) else (*on,)
            )
        return replace(_together([self, other]), relation=relation)

    def group_by(self, *keys: Written) -> "Grouped":
        return Grouped(self, tuple(map(named, keys)))

    def agg(self, *statistics: Asked, **renamed: Asked) -> "Aggregation":
        """Over all rows, as one group."""
        return self.group_by().agg(*statistics, **renamed)

    def sql(
        self,
        text: str,
        epsilon: Amount = 1,
        *,
        tables: Mapping[str, "Protected"] | None = None,
        **options: Any,
    ) -> "Release":
        """Publish the answer to a SELECT. `tables` names others to join; the one name left over is this."""
        from hushstat.query.sql.reader import tables_named

        others = [table.renamed(name) for name, table in (tables or {}).items()]
        known = {name.casefold() for name in tables or ()}
        left = [name for name in tables_named(text) if name.casefold() not in known]
        everything = [self.renamed(left[0]) if len(left) == 1 else self, *others]
        return _together(everything).publish(sql_question(text, everything), epsilon, options)

    def renamed(self, name: str) -> "Protected":
        if not isinstance(self.relation, Table):
            raise InputError("SQL reads whole tables. Write the filter or the join in the SQL itself.")
        source = self.sources[self.relation.name]
        return replace(self, relation=replace(self.relation, name=name), sources={name: source})

    def options(self, epsilon: Amount, keywords: Mapping[str, Any]) -> Options[str]:
        options = from_keywords({"epsilon": epsilon, **keywords})
        return replace(options, budget=options.budget or self.budget, engine=options.engine or self.engine)

    def publish(self, question: Question, epsilon: Amount, options: Mapping[str, Any]) -> "Release":
        from hushstat.releases.answering import publish_question

        return publish_question(question, self.options(epsilon, options))

    @property
    def _label(self) -> str:
        return tables_in(self.relation)[0].label


@dataclass(frozen=True)
class Grouped:
    table: Protected
    keys: tuple[tuple[str, Expression], ...]

    def agg(self, *statistics: Asked, **renamed: Asked) -> "Aggregation":
        if not all(isinstance(one, Asked) for one in (*statistics, *renamed.values())):
            raise InputError("agg takes statistics such as hs.count() or hs.mean('amount').")
        return Aggregation(self, (*statistics, *(one.alias(name) for name, one in renamed.items())))


@dataclass(frozen=True)
class Aggregation:
    grouped: Grouped
    statistics: tuple[Asked, ...]

    def question(self) -> Question:
        table, keys = self.grouped.table, self.grouped.keys
        query = Query(
            table.relation, tuple(e for _, e in keys), tuple(one.statistic for one in self.statistics)
        )
        names = tuple(name for name, _ in keys)
        presentation = Presentation.plain(query, names, [one.name for one in self.statistics])
        return Question(query, presentation, names, table.sources)

    def publish(self, epsilon: Amount = 1, **options: Any) -> "Release":
        """Charge the budget and release the figures. Asking the same again is free.

        The options are the fields of `hushstat.measure.options.Options`, and docs/python.md explains them.
        """
        return self.grouped.table.publish(self.question(), epsilon, options)


def protect(
    source: object,
    person: str | None = None,
    *,
    one_row_per_person: bool = False,
    budget: str | None = None,
    version: str | None = None,
    engine: str | None = None,
    name: str | None = None,
    **reading: Any,
) -> Protected:
    """A table about people: a path, a glob, a pandas, Polars, Arrow or Spark frame, or a PostgreSQL URL.

    `reading` is `encoding`, `decimal`, `date_format`, `sheet`, `header_rows` and `column_names`.
    """
    if (person is None) == (not one_row_per_person):
        raise InputError(
            "Say who is protected, in one of two ways: name the person column (--person COL), or say that "
            "each row is a different person (--one-row-per-person)."
        )
    label, name = name, name or _name_of(source, "data")
    return Protected(Table(name, person), {name: _source(source, label, version, reading)}, budget, engine)


def public(
    source: object, *, name: str | None = None, version: str | None = None, **reading: Any
) -> Protected:
    """A table about nobody, such as a list of shops, to join to a protected one."""
    label, name = name, name or _name_of(source, "lookup")
    return Protected(Table(name, public=True), {name: _source(source, label, version, reading)})


def sql_question(text: str, tables: Sequence[Protected]) -> Question:
    from hushstat.query.sql.reader import read_select

    sources = _together(tables).sources
    statement = read_select(text, {t.name: t for table in tables for t in tables_in(table.relation)})
    return Question(statement.query, statement.presentation, tuple(statement.key_names), sources)


def _source(data: object, label: str | None, version: str | None, reading: Mapping[str, Any]) -> Source:
    if unknown := reading.keys() - ReadOptions.__annotations__.keys():
        raise InputError(f"There is no option {min(unknown)}. See docs/python.md for those that exist.")
    return Source(data, ReadOptions(**reading), None if version is None else str(version), label=label)


def _name_of(source: object, otherwise: str) -> str:
    last = os.path.basename(source_name(source) or "").rpartition("table=")[2].removeprefix("spark:")
    return re.sub(r"\W+", "_", last.partition(".")[0]).strip("_") or otherwise


def _together(tables: Sequence[Protected]) -> Protected:
    sources: dict[str, Source] = {}
    for name, source in (item for table in tables for item in table.sources.items()):
        if any(name.casefold() == other.casefold() and source is not s for other, s in sources.items()):
            raise InputError(f"Two tables are called {name}. Give one of them another name.")
        sources[name] = source
    budgets = {table.budget for table in tables if table.budget}
    if len(budgets) > 1:
        raise InputError("These tables have different budgets. Tables about the same people must share one.")
    engine = next((table.engine for table in tables if table.engine), None)
    return Protected(tables[0].relation, sources, next(iter(budgets), None), engine)
