"""What a SELECT reads: tables, CTEs and subqueries. Each SELECT gives either rows or a finished result."""

from collections.abc import Callable, Mapping
from dataclasses import field, replace
from functools import cache, partial

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query.expressions import Expression
from hushstat.query.names import Names
from hushstat.query.relations import Relation, Source, Subquery, Table, given_name, is_public
from hushstat.query.sql import nested
from hushstat.query.sql.clauses import Allowance, Clauses
from hushstat.query.sql.finished import finished, scalar, union
from hushstat.query.sql.joins import joined_tables
from hushstat.query.sql.results import Finished, Results
from hushstat.query.sql.syntax import only, refuse, unbracketed
from hushstat.query.sql.within import subquery, union_of_rows
from hushstat.records import record

MAX_CTES = 32

Read = Subquery | Finished


@record
class Catalogue:
    """The tables and CTEs that a SELECT can name, in lower case. A CTE is read when it is first used."""

    tables: Mapping[str, Table]
    results: Results
    ctes: Mapping[str, Callable[[], Read]] = field(default_factory=dict)
    allowance: Allowance = field(default_factory=Allowance)
    schemas: dict[str, str] = field(default_factory=dict)  # the one that each table was first read from

    @property
    def names(self) -> Names:
        return self.results.names

    def result(self, node: exp.Expr) -> Finished:
        """A SELECT that is to be shown, and so must aggregate across people."""
        node = unbracketed(node)
        if isinstance(node, exp.Select):
            return finished(self.clauses(node), self.results)
        if not isinstance(node, exp.Union):
            refuse(node, _NO_SELECT.get(node.key, "a SELECT is needed here"))
        inner = self._with(node)
        return union(node, [inner.result(branch) for branch in _branches(node)], self.results)

    def read(self, node: exp.Expr, alias: exp.TableAlias | None) -> Read:
        node = unbracketed(node)
        if isinstance(node, exp.Union):
            inner = self._with(node)
            branches = [inner.read(branch, None) for branch in _branches(node)]
            match branches:
                case [Finished() as first, Finished() as second]:
                    return union(node, [first, second], self.results).renamed(alias)
                case [Subquery() as upper, Subquery() as lower]:
                    return union_of_rows(node, upper, lower, alias)
            refuse(node, "rows cannot be stacked on a result. Aggregate both SELECTs, or neither")
        if not isinstance(node, exp.Select):
            return self.result(node)
        clauses = self.clauses(node)
        return (
            finished(clauses, self.results).renamed(alias)
            if self.is_result(clauses)
            else subquery(clauses, alias)
        )

    def is_result(self, clauses: Clauses) -> bool:
        """Whether a SELECT aggregates across people, or reads what others have."""
        if self.results.holds(clauses.source):
            return True
        by_person = any(map(clauses.is_person, clauses.keys.values()))
        return clauses.is_grouped and not by_person and not is_public(clauses.source)

    def clauses(self, select: exp.Select, outer: Clauses | None = None) -> Clauses:
        inner = self._with(select)
        where = select.args.get("where")
        conditions = _conjuncts(where.this) if where else []
        if first := select.args.get("from_"):
            source, conditions = inner._joined(first.this, select.args.get("joins") or [], conditions)
        elif any(item.find(exp.Select) for item in select.expressions):
            source = self.results.as_table(None, "nothing")
        else:
            raise InputError(f"A SELECT needs FROM. The tables are: {', '.join(self.tables)}.")
        items = self.results.without_stars(select.expressions, source)
        return Clauses(select, items, source, conditions, self.names, self.allowance, inner._nested, outer)

    def _nested(self, outer: Clauses, node: exp.Expr, tested: Expression | None) -> Expression:
        select = nested.select_in(node)
        inner = self.clauses(select, outer)
        if not inner.correlated and self.is_result(inner):
            if isinstance(node, exp.Subquery):
                return scalar(inner, outer, self.results)
            if not self.results.holds(outer.source):
                refuse(node, "it tests a result that other people's rows decide. " + nested.REMEDY)
        if self.results.holds(outer.source) or self.results.holds(inner.source):
            refuse(node, "over results, a subquery can only give one figure. To match rows, JOIN the two")
        return nested.Lookup(node, inner, outer).value(tested)

    def _with(self, query: exp.Expr) -> "Catalogue":
        if (clause := query.args.get("with_")) is None:
            return self
        if clause.args.get("recursive") or len(clause.expressions) > MAX_CTES:
            raise InputError(f"WITH may name {MAX_CTES} subqueries, and cannot be RECURSIVE. Use joins.")
        only(clause, "expressions")
        catalogue = self
        for cte in clause.expressions:
            only(cte, "this", "alias", "materialized")
            read = cache(partial(catalogue.read, cte.this, cte.args.get("alias")))
            catalogue = replace(catalogue, ctes={**catalogue.ctes, cte.alias.casefold(): read})
        return catalogue

    def _joined(
        self, first: exp.Expr, joins: list[exp.Join], conditions: list[exp.Expr]
    ) -> tuple[Relation, list[exp.Expr]]:
        tables = [self._relation(node) for node in (first, *(join.this for join in joins))]
        if any(map(self.results.holds, tables)):
            if not all(map(is_public, tables)):
                raise InputError(
                    "This join brings a figure from many people back to the rows of each. Add the person "
                    "column to the subquery's GROUP BY, or publish the figure first and write it in."
                )
            tables = [t if self.results.holds(t) else self.results.listed(t, first.root()) for t in tables]
        return joined_tables(tables, joins, conditions, self.names, self.allowance)

    def _relation(self, node: exp.Expr) -> Relation:
        alias = node.args.get("alias")
        if not isinstance(node, exp.Subquery):
            return self._table(node)
        only(node, "this", "alias", *_joins_if_first(node))
        if isinstance(node.this.unnest(), exp.Select | exp.SetOperation) and not _is_join(node.this):
            return self._labelled(self.read(node.this, alias), (alias and alias.name) or "subquery")
        relation, _ = self._joined(node.this, node.this.args.get("joins") or [], [])
        if alias is None:
            return relation
        only(alias, "this")
        if isinstance(relation, Table | Subquery):
            return self._labelled(relation, alias.name)
        if self.results.holds(relation):
            refuse(alias, "leave out the name after these brackets, and use the tables' own")
        return Subquery(relation, (), label=alias.name, keeps_columns=True)

    def _table(self, node: exp.Expr) -> Source:
        if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
            refuse(
                node, "FROM reads only the tables it was given. Give the data as a private or public table"
            )
        only(node, "this", "alias", "db", "catalog", *_joins_if_first(node))
        if node.alias_column_names:
            refuse(node, "rename columns with AS in a subquery")
        label = node.alias or node.name.rpartition(".")[2]
        if not node.db and node.name.casefold() in self.ctes:
            return self._labelled(self.ctes[node.name.casefold()](), label)
        if (name := given_name(written := ".".join(part.name for part in node.parts), self.tables)) is None:
            known = ", ".join([*self.tables, *self.ctes])
            raise InputError(f"There is no table {written!r:.80}. The tables are: {known}.")
        if node.db and self.schemas.setdefault(name, node.db.casefold()) != node.db.casefold():
            refuse(node, f"{name} is given once but read from two schemas. Give each under its full name")
        return self._labelled(self.tables[name], label)

    def _labelled(self, source: Source | Finished, label: str) -> Source:
        if isinstance(source, Finished):
            return self.results.as_table(source, label)
        if label.casefold() == source.label.casefold():
            return source
        return replace(source, alias=label) if isinstance(source, Table) else replace(source, label=label)


_NO_SELECT = {
    "intersect": "write IN (SELECT ...) on the person, or JOIN two results",
    "except": "write NOT IN (SELECT ...) on the person, or LEFT JOIN two results",
}


def _joins_if_first(node: exp.Expr) -> list[str]:
    """The first table within brackets carries the joins that follow it."""
    return ["joins"] if isinstance(node.parent, exp.Subquery) else []


def _is_join(node: exp.Expr) -> bool:
    """Whether these brackets hold a table with an alias or joins, rather than just a SELECT."""
    return isinstance(node, exp.Subquery) and bool(
        node.alias or node.args.get("joins") or _is_join(node.this)
    )


def _conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    return list(condition.flatten(unnest=False)) if isinstance(condition, exp.And) else [condition]


def _branches(union: exp.Union) -> list[exp.Expr]:
    only(union, "this", "expression", "distinct", "with_", "order", "limit", "offset")
    return [union.this, union.expression]
