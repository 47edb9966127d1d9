"""Labels for a stored receipt, which every analyst of the budget can replay. They hold nobody's aliases."""

from copy import copy
from dataclasses import replace

from hushstat.query.expressions import Column, Expression, describe, replace_columns
from hushstat.query.names import Names
from hushstat.query.relations import Relation, Table, sources
from hushstat.releases.job import Job
from hushstat.sources.table import match, shown

_LONGEST = 200  # subqueries that use a column twice double its text at each level


def without_aliases(job: Job) -> Job:
    """For the mechanism, which takes keys and values by position and only prints them. Not for an engine."""
    columns = job.question.columns or {}
    names = Names(columns)
    labels: dict[tuple[int, str], str] = {}

    def label(column: Column, relation: Relation) -> str:
        source = next(source for source in sources(relation) if source.label == column.table)
        if isinstance(source, Table):
            return match(column.name, columns[source.name]) or column.name
        if (key := (id(source), column.name.casefold())) not in labels:
            definition = names.definition(source, column.name)
            text = describe(replace_columns(definition, lambda c: Column(label(c, source.source))))
            is_compound = " " in text and not isinstance(definition, Column)
            labels[key] = shown(f"({text})" if is_compound else text, _LONGEST)
        return labels[key]

    relation = names.relation(job.query.relation)

    def relabelled(column: Column) -> Expression:
        resolved = names.expression(column, relation)
        assert isinstance(resolved, Column)
        # The table is never printed. It keeps two values apart whose labels are the same.
        return Column(label(resolved, relation), table=repr(column))

    statistics = (
        replace(s, value=s.value and replace_columns(s.value, relabelled)) for s in job.query.statistics
    )
    plain = copy(job)
    keys = (replace_columns(key, relabelled) for key in job.query.keys)
    plain.query = replace(job.query, keys=tuple(keys), statistics=tuple(statistics))
    return plain
