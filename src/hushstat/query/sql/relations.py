"""FROM: tables, joins, subqueries and CTEs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from sqlglot import exp

from hushstat.errors import InputError
from hushstat.query.expressions import AGGREGATES, Column, Expression, describe, is_call, walk
from hushstat.query.names import Names
from hushstat.query.relations import Filter, Join, Relation, Source, Subquery, Table, sources
from hushstat.query.sql.aggregates import Aggregate
from hushstat.query.sql.clauses import Allowance, Clauses
from hushstat.query.sql.expressions import Reader
from hushstat.query.sql.syntax import only, refuse, shown

MAX_CTES = 32


def plain_select(node: exp.Expr) -> exp.Select:
    while isinstance(node, exp.Subquery):
        only(node, "this")
        node = node.this
    if isinstance(node, exp.SetOperation):
        raise InputError(
            f"{node.key.upper()} is not available. Ask each SELECT separately, or use CASE in one."
        )
    if not isinstance(node, exp.Select):
        refuse(node, "a SELECT is needed here. Join tables one at a time, without brackets")
    return node


@dataclass(frozen=True)
class Catalogue:
    """The tables and CTEs that a SELECT can name, in lower case."""

    known: Mapping[str, Source]
    names: Names
    allowance: Allowance = field(default_factory=Allowance)

    def clauses(self, select: exp.Select, items: list[exp.Expr]) -> Clauses:
        inner = self._with(select.args.get("with_"))
        if not select.args.get("from_"):
            raise InputError(f"A SELECT needs FROM. The tables are: {', '.join(self.known)}.")
        relation: Relation = inner._source(select.args["from_"].this)
        for join in select.args.get("joins") or ():
            relation = inner._joined(relation, join)
        return Clauses(select, items, relation, self.names, self.allowance)

    def _with(self, clause: exp.With | None) -> "Catalogue":
        if clause is None:
            return self
        if clause.args.get("recursive") or len(clause.expressions) > MAX_CTES:
            raise InputError(f"WITH may name {MAX_CTES} subqueries, and cannot be RECURSIVE. Use joins.")
        only(clause, "expressions")
        catalogue = self
        for cte in clause.expressions:
            only(cte, "this", "alias", "materialized")
            subquery = catalogue._subquery(plain_select(cte.this), cte.args.get("alias"))
            catalogue = replace(catalogue, known={**catalogue.known, cte.alias.casefold(): subquery})
        return catalogue

    def _source(self, node: exp.Expr) -> Source:
        alias = node.args.get("alias")
        if isinstance(node, exp.Subquery):
            only(node, "this", "alias")
            return self._subquery(plain_select(node.this), alias)
        if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
            refuse(
                node, "FROM reads only the tables it was given. Give the data as a private or public table"
            )
        if node.db or node.name.casefold() not in self.known:
            name = ".".join(map(shown, node.parts))
            raise InputError(f"There is no table {name}. The tables are: {', '.join(self.known)}.")
        only(node, "this", "alias")
        if node.alias_column_names:
            refuse(node, "rename columns with AS in a subquery")
        source, label = self.known[node.name.casefold()], node.alias_or_name
        if label.casefold() == source.label.casefold():
            return source
        return replace(source, alias=label) if isinstance(source, Table) else replace(source, label=label)

    def _joined(self, left: Relation, join: exp.Join) -> Join:
        if join.side in ("RIGHT", "FULL"):
            refuse(join, "write an inner join, or a LEFT JOIN with the private table first")
        if join.method or join.kind not in (("", "OUTER") if join.side else ("", "INNER")):
            refuse(join, "write JOIN or LEFT JOIN, with ON or USING")
        only(join, "this", "on", "using", "side", "kind")
        on, using = join.args.get("on"), join.args.get("using") or ()
        if not all(isinstance(name, exp.Identifier) for name in using):
            refuse(join, "USING takes the names of columns")
        return Join(
            left,
            self._source(join.this),
            None if on is None else self.allowance.spend(Reader().read(on)),
            "left" if join.side else "inner",
            tuple(name.name for name in using),
        )

    def _subquery(self, select: exp.Select, alias: exp.TableAlias | None) -> Subquery:
        if cut := select.args.get("limit") or select.args.get("offset"):
            refuse(
                cut, "in a subquery it lets one person's rows push out another's. Put it in the outer query"
            )
        stars = [item for item in select.expressions if _is_star(item)]
        clauses = self.clauses(select, [item for item in select.expressions if not _is_star(item)])
        rows = clauses.read(Aggregate.within_person)
        for star in stars:
            only(star.this if isinstance(star, exp.Column) else star)
            labels = [source.label.casefold() for source in sources(rows)]
            if isinstance(star, exp.Column) and labels != [star.table.casefold()]:
                refuse(star, "select * or name the columns")
        headers = [name or describe(expression) for name, expression in clauses.outputs]
        if alias is not None and alias.columns:
            if stars or len(alias.columns) != len(headers):
                refuse(alias, "give one name for each column of the subquery")
            headers = [column.name for column in alias.columns]
        outputs = tuple(zip(headers, (expression for _, expression in clauses.outputs), strict=True))
        grouped = any(select.args.get(clause) for clause in ("group", "distinct", "having"))
        keys = tuple(clauses.keys.values()) if grouped else None
        subquery = Subquery(rows, outputs, keys, (alias and alias.name) or "subquery", bool(stars))
        having = select.args.get("having")
        return _having(subquery, clauses.of_groups(having.this), clauses) if having else subquery


def _is_star(item: exp.Expr) -> bool:
    return isinstance(item.this if isinstance(item, exp.Column) else item, exp.Star)


def _having(groups: Subquery, condition: Expression, clauses: Clauses) -> Subquery:
    """A filter on the groups' columns, with hidden ones for whatever else the condition reads."""
    known = {clauses.identity(expression): Column(name) for name, expression in groups.outputs}
    hidden = []
    for part in (*clauses.keys.values(), *(node for node in walk(condition) if is_call(node, *AGGREGATES))):
        if (identity := clauses.identity(part)) not in known:
            known[identity] = Column(f"{describe(part)} in HAVING {len(known)}")
            hidden.append((known[identity].name, part))
    kept = Filter(replace(groups, outputs=(*groups.outputs, *hidden)), clauses.substituted(condition, known))
    return Subquery(kept, tuple((name, Column(name)) for name, _ in groups.outputs), label=groups.label)
