"""Tables whose rows can only leave as noisy statistics, and the questions that can be built on them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, cast

from hushstat.api.aggregation import Aggregation as Aggregation
from hushstat.api.aggregation import Grouped
from hushstat.api.terms import Written, formula, listed, named
from hushstat.errors import InputError
from hushstat.measure.options import Options, from_keywords
from hushstat.privacy.cost import Amount
from hushstat.query.builder import Term
from hushstat.query.expressions import Call, Column, call, joined
from hushstat.query.expressions import Literal as Constant
from hushstat.query.personal import grouped
from hushstat.query.relations import Filter, Join, Relation, Subquery, Table, given_name, stacked, tables_in
from hushstat.query.windows import Window, replace_windows
from hushstat.releases.job import Question, Source
from hushstat.sources.identity import given_path
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine

if TYPE_CHECKING:
    from hushstat.releases.release import Release


@dataclass(frozen=True, repr=False)
class Protected:
    """Made by `protect` or `public`. Every method gives a new table, and nothing is read until a release."""

    relation: Relation
    sources: Mapping[str, Source]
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

    def per_person(self, *keys: Written | Sequence[Written], **aggregates: Written) -> "Protected":
        """One row for each person and keys, with aggregates such as `total=col("amount").sum()`."""
        person = next((t.person for t in tables_in(self.relation) if t.person), None)
        if person is None:
            raise InputError("per_person needs a table with a person column.")
        grouping = (*dict([(person, Column(person)), *map(named, listed(keys))]).items(),)
        by = tuple(expression for _, expression in grouping)

        def within_group(expression: Call) -> Call:
            window = Window.of(expression)
            return replace(window, partition=(*by, *window.partition)).expression()

        outputs = ((name, replace_windows(formula(term), within_group)) for name, term in aggregates.items())
        return replace(
            self, relation=replace(grouped(self.relation, (*grouping, *outputs), by), label=self._label)
        )

    def join(
        self,
        other: "Protected",
        on: Written | Sequence[str],
        how: Literal["inner", "left", "semi", "anti"] = "inner",
    ) -> "Protected":
        """To a public table, or to a private one on the person. `on` is shared columns or a condition.

        "semi" keeps the rows that have a match and "anti" those that have none, as EXISTS and NOT EXISTS do.
        """
        if not isinstance(other, Protected):
            raise InputError("Wrap the other table in hs.public(...) or hs.protect(...) before joining it.")
        is_condition = not isinstance(on, Sequence) or (isinstance(on, str) and "=" in on)
        shared = () if is_condition else tuple(listed([on]))
        relation: Relation
        if how not in ("inner", "left", "semi", "anti"):
            raise InputError(f"A join is 'inner', 'left', 'semi' or 'anti', not {how!r:.40}.")
        if how == "semi" or how == "anti":
            relation = _matching(self.relation, other.relation, shared, keep=how == "semi")
        else:
            condition = formula(cast(Written, on)) if is_condition else None
            relation = Join(self.relation, other.relation, condition, how, shared)
        return replace(_together([self, other]), relation=relation)

    def union(self, other: "Protected") -> "Protected":
        """The rows of both tables, as UNION ALL gives them. Columns are matched by name."""
        if not isinstance(other, Protected):
            raise InputError("Wrap the other table in hs.protect(...) before stacking it.")
        return replace(_together([self, other]), relation=stacked(self.relation, other.relation, self._label))

    def group_by(self, *keys: Written | Sequence[Written]) -> Grouped:
        return Grouped(self, tuple(map(named, listed(keys))))

    def agg(self, *statistics: Term | Sequence[Term], **renamed: Term) -> Aggregation:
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
        """Publish the answer to a SELECT. `tables` names others to join.

        The SQL calls this table by its name. One that has none, as a frame, takes the one name left over.
        """
        from hushstat.query.sql.reader import tables_named

        others = [table.renamed(name) for name, table in (tables or {}).items()]
        name, source = next(iter(self.sources.items()))
        known = {one.casefold() for one in tables or ()}
        left = [one for one in tables_named(text) if given_name(one, known) is None]
        if left and source.label is None and not default_name(source.data, ""):
            name = left[0].rpartition(".")[2]
        elif left and not any(given_name(one, [name.casefold()]) for one in left):
            raise InputError(
                f"There is no table {left[0]!r:.80}. This one is called {name!r}: write that, or give it "
                "another name with hs.protect(..., name=...)."
            )
        everything = [self.renamed(name), *others]
        return _together(everything).publish(sql_question(text, everything), epsilon, options)

    def renamed(self, name: str) -> "Protected":
        if not isinstance(self.relation, Table):
            raise InputError("SQL reads whole tables. Write the filter or the join in the SQL itself.")
        source = self.sources[self.relation.name]
        return replace(self, relation=replace(self.relation, name=name), sources={name: source})

    def options(self, epsilon: Amount, keywords: Mapping[str, Any]) -> Options[str]:
        options = from_keywords({"epsilon": epsilon, **keywords})
        return replace(options, engine=options.engine or self.engine)

    def publish(self, question: Question, epsilon: Amount, options: Mapping[str, Any]) -> "Release":
        from hushstat.releases.answering import publish_question

        return publish_question(question, self.options(epsilon, options))

    @property
    def _label(self) -> str:
        return tables_in(self.relation)[0].label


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
            "Say who is protected, in one of two ways: name the person column (--person COL, or person=), "
            "or say that each row is a different person (--one-row-per-person, or one_row_per_person=)."
        )
    label, name = name, name or default_name(source, "data")
    declared = replace(_source(source, label, version, reading), person=person, budget=budget)
    return Protected(Table(name, person), {name: declared}, engine)


def public(
    source: object, *, name: str | None = None, version: str | None = None, **reading: Any
) -> Protected:
    """A table about nobody, such as a list of shops, to join to a protected one."""
    label, name = name, name or default_name(source, "lookup")
    declared = replace(_source(source, label, version, reading), is_public=True)
    return Protected(Table(name, public=True), {name: declared})


def sql_question(text: str, tables: Sequence[Protected]) -> Question:
    from hushstat.query.sql.reader import read_select
    from hushstat.releases.lookups import Lookups

    sources = _together(tables).sources
    known = {t.name: t for table in tables for t in tables_in(table.relation)}

    lookups = Lookups(sources)
    query, shown = statement = read_select(text, known, read_public=lookups.read, several=True)
    return Question(
        query, shown, tuple(statement.key_names), sources, lookups=lookups if lookups.headers else None
    )


def _source(data: object, label: str | None, version: str | None, reading: Mapping[str, Any]) -> Source:
    if unknown := reading.keys() - ReadOptions.__annotations__.keys():
        raise InputError(f"There is no option {min(unknown)}. See docs/reference.md for those that exist.")
    return Source(data, ReadOptions(**reading), None if version is None else str(version), label=label)


def default_name(source: object, otherwise: str) -> str:
    last = os.path.basename(given_path(source) or "").rpartition("table=")[2].removeprefix("spark:")
    name = last.rpartition(".")[2] if home_engine(source) else last.partition(".")[0]  # less schema or suffix
    return re.sub(r"\W+", "_", name).strip("_") or otherwise


def _matching(rows: Relation, others: Relation, shared: tuple[str, ...], *, keep: bool) -> Relation:
    if not shared:
        raise InputError(
            "A semi or anti join takes shared columns, such as on='customer'. Or write EXISTS in SQL."
        )
    label = f"matches {len(tables_in(rows))}"
    keys = tuple((f"{name} of {label}", Column(name)) for name in shared)
    count = (label, call("count", Constant(1)))
    found = Subquery(others, (*keys, count), tuple(key for _, key in keys), label, is_lookup=True)
    condition = joined("and", *(call("eq", key, Column(name, label)) for name, key in keys))
    is_alone = call("is_null", Column(label, label))
    return Filter(Join(rows, found, condition, "left"), call("not", is_alone) if keep else is_alone)


def _together(tables: Sequence[Protected]) -> Protected:
    sources: dict[str, Source] = {}
    for name, source in (item for table in tables for item in table.sources.items()):
        if any(name.casefold() == other.casefold() and source is not s for other, s in sources.items()):
            raise InputError(f"Two tables are called {name}. Give one of them another name.")
        sources[name] = source
    if len({source.budget for source in sources.values() if source.budget}) > 1:
        raise InputError("These tables have different budgets. Tables about the same people must share one.")
    engine = next((table.engine for table in tables if table.engine), None)
    return Protected(tables[0].relation, sources, engine)
