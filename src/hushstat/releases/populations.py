"""Which of several tables read the same rows, and so can be measured together and made to agree."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from hushstat.kinds import Kind
from hushstat.query.canonical import canonical, filters_of, resolved, spelled
from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    Value,
    constant_text,
    joined,
    replace_columns,
)
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Filter, Relation, Subquery, sources, tables_in
from hushstat.query.roles import is_moment
from hushstat.query.spelled import kind_of, read_constant
from hushstat.records import record
from hushstat.releases.job import Job
from hushstat.releases.public_groups import Texts


@record
class Member:
    """A job in the words of the rows that it shares. Keys and statistics stand in the job's own order."""

    number: int
    keys: tuple[int, ...]
    statistics: tuple[Statistic, ...]
    where: tuple[tuple[int, str], ...]  # keys that its WHERE holds at one value


@dataclass
class SharedRows:
    source: Relation
    conditions: dict[str, Expression]  # by their canonical spelling
    weight: Expression | None = None
    keys: list[Expression] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    listed: dict[int, Texts] = field(default_factory=dict)  # the public values of keys
    given: dict[Hashable, object] = field(default_factory=dict)  # as `_given` has it, for all members
    _spellings: dict[str, Expression] = field(default_factory=dict)

    @property
    def query(self) -> Query:
        relation = (
            Filter(self.source, joined("and", *self.conditions.values())) if self.conditions else self.source
        )
        statistics = dict.fromkeys(asked for member in self.members for asked in member.statistics)
        return Query(relation, tuple(self.keys), tuple(statistics), is_shared=True, weight=self.weight)

    def reworded(self, expression: Expression, source: Relation) -> Expression:
        """Of another job's `source`, which is this one under other aliases. Equal expressions become one."""
        own = sources(self.source)
        labels = {
            theirs.label.casefold(): mine.label for theirs, mine in zip(sources(source), own, strict=True)
        }

        def column(one: Column) -> Column:
            return Column(one.name, labels[one.table.casefold()] if one.table and len(own) > 1 else None)

        expression = replace_columns(expression, column)
        return self._spellings.setdefault(spelled(expression), expression)

    def held_keys(self, conditions: Mapping[str, Expression]) -> list[tuple[int, str]] | None:
        """If the further conditions only pick values of keys, as sex = 'f' does: those keys and values."""
        if not self.conditions.keys() <= conditions.keys():
            return None
        held = [self._held(conditions[text]) for text in sorted(conditions.keys() - self.conditions.keys())]
        return None if None in held else [one for one in held if one]

    def _held(self, condition: Expression) -> tuple[int, str] | None:
        match condition:
            case Call("eq", (Column() as column, Literal(value)) | (Literal(value), Column() as column)):
                tested, text = self._spellings.get(spelled(column), column), constant_text(value)
                if tested in self.keys and text and text == text.strip():
                    key = self.keys.index(tested)
                    if _is_spelled_once(value, text, self.listed.get(key)):
                        return key, text
        return None


def _is_spelled_once(value: Value, text: str, listed: Texts | None) -> bool:
    """A number or a date may have several spellings in the data, unless the user lists it in just one."""
    if isinstance(value, str) and not is_moment(value):
        return listed is None or text in listed
    kind = Kind.TIMESTAMP if isinstance(value, str) else kind_of([value])
    wanted = read_constant(text, kind)
    return [one for one in dict.fromkeys(listed or ()) if read_constant(one, kind) == wanted] == [text]


def shared_rows(jobs: Sequence[Job], listed: Sequence[Mapping[int, Texts]]) -> list[SharedRows]:
    """`listed` has the public values of each job's keys."""
    queries = [resolved(job.query, job.question.columns) for job in jobs]
    found: dict[Hashable, list[SharedRows]] = {}
    for number in sorted(range(len(jobs)), key=lambda i: len(filters_of(queries[i].relation)[0])):
        query = queries[number]
        filters, source = filters_of(query.relation)
        alike = found.setdefault(_identity(source), [])
        first = alike[0] if alike else SharedRows(source, {})
        conditions = {spelled(one): one for one in (first.reworded(term, source) for term in filters)}
        own = query.over(first.source, partial(first.reworded, source=source))
        given = _given(jobs[number], own, listed[number])
        agreeing = [rows for rows in reversed(alike) if given | rows.given == rows.given | given]
        hosts = ((rows, held) for rows in agreeing if (held := rows.held_keys(conditions)) is not None)
        rows, held = next(hosts, (SharedRows(first.source, conditions, own.weight), []))
        rows.given |= given
        if not rows.members:
            alike.append(rows)
        own = query.over(rows.source, partial(rows.reworded, source=source))
        rows.keys += [key for key in dict.fromkeys(own.keys) if key not in rows.keys]
        positions = tuple(map(rows.keys.index, own.keys))
        rows.listed |= {positions[i]: texts for i, texts in listed[number].items()}
        rows.members.append(Member(number, positions, own.statistics, tuple(held)))
    return [rows for alike in found.values() for rows in alike]


def _identity(source: Relation) -> Hashable:
    """The canonical form leaves out a lone table's name, and the names that a subquery gives its columns."""
    subqueries = tuple(replace(one, label="") for one in sources(source) if isinstance(one, Subquery))
    tables = tuple(table.name for table in tables_in(source))
    return canonical(Query(source, (), (Statistic("count"),))), tables, subqueries


def _given(job: Job, query: Query, listed: Mapping[int, Texts]) -> dict[Hashable, object]:
    """What the options say of each expression. They go by names, which each table may give to other columns.

    `query` is the job's own, reworded.
    """
    bounds, totals = job.settings.bounds, job.settings.max_total
    given: dict[Hashable, object] = {("key", spelled(query.keys[i])): texts for i, texts in listed.items()}
    for asked, reworded in zip(job.query.statistics, query.statistics, strict=True):
        for position, value in zip(map(job.query.values.index, asked.values), reworded.values, strict=True):
            given["value", spelled(value)] = bounds.get(position), totals.get(position)
    return given | {"weight": query.weight and (spelled(query.weight), bounds.get(len(job.query.values) - 1))}
