"""The decimal mark and date format by which functions of a result read its text."""

from collections.abc import Sequence

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Expression, columns_in
from hushstat.query.names import Names
from hushstat.query.parsed_keys import Kinds, parsed_keys
from hushstat.query.presentation import Presentation
from hushstat.query.relations import Relation, Table, sources
from hushstat.query.roles import OPEN, Roles
from hushstat.query.steps import Listed
from hushstat.query.usage import columns_used
from hushstat.releases.exports import header_of
from hushstat.releases.job import Job
from hushstat.sources.options import ReadOptions


def key_reading(presentation: Presentation, jobs: Sequence[Job], kinds: Kinds) -> ReadOptions:
    """That of the tables which the parsed keys come from. There is a job for each part."""
    first = _of_values(jobs[0].reading)
    if all(_of_values(source.options) == first for job in jobs for source in job.sources.values()):
        return first
    found = set()
    for step, position in parsed_keys(presentation, kinds):
        # A table that is joined to the result has been found to read alike.
        found |= {first} if isinstance(step, Listed) else _of_key(jobs[step.part], position)
    if len(found) > 1:
        raise InputError(
            "This query computes with keys from tables with different decimal marks or date formats. Give "
            "each its type where it is grouped by, as in GROUP BY CAST(size AS DOUBLE)."
        )
    return found.pop() if found else first


def _of_values(options: ReadOptions) -> ReadOptions:
    return ReadOptions(decimal=options.decimal or ".", date_format=options.date_format)


def _of_key(job: Job, position: int) -> set[ReadOptions]:
    """No reading where the query itself has given the key another type than text."""
    query, columns = job.question.query, job.question.columns
    if Roles(lambda _: OPEN).settled(query.keys[position]) is not Kind.TEXT:
        return set()
    if columns is None:
        wanted = columns_used(query)
        columns = {n: header_of(s.data, s.options, wanted[n]) for n, s in job.sources.items()}
    names = Names(columns)
    query = names.query(query)
    tables = _tables_behind(query.keys[position], query.relation, names)
    return {_of_values(job.sources[name].options) for name in tables}


def _tables_behind(expression: Expression, relation: Relation, names: Names) -> set[str]:
    found = set()
    for column in columns_in(expression):
        for source in (one for one in sources(relation) if one.label == column.table):
            if isinstance(source, Table):
                found.add(source.name)
            else:
                found |= _tables_behind(names.definition(source, column.name), source.source, names)
    return found
