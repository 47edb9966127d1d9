"""What the worker does for a query: the checks before its charge, and all that follows its measurements."""

import json
from collections.abc import Mapping
from copy import copy
from dataclasses import replace

from hushstat.errors import InputError
from hushstat.query.presentation import Presentation
from hushstat.releases.answering import as_asked
from hushstat.releases.computing import Opened, on_tables
from hushstat.releases.estimating import estimated
from hushstat.releases.job import Job
from hushstat.releases.result import Result
from hushstat.releases.trial import TriedKey, keys_of_result, try_presenting
from hushstat.result_table import ResultTable
from hushstat.server.deadlines import Deadline, Deadlines
from hushstat.server.engine import ServerSession, require_linear
from hushstat.server.jobs import asked_in, job_for
from hushstat.server.labels import without_aliases
from hushstat.server.served import Served
from hushstat.server.stored_answers import Spelling
from hushstat.server.work import Work, work_for
from hushstat.statistics.kinds import plan_for

MAX_TABLE_BYTES = 64 << 20
_CELL_BYTES = 8


def checked_job(
    body: bytes, tables: Mapping[str, Served], budget: str, concentrated: bool
) -> tuple[Job, Spelling]:
    """It also tries what the server does to find a stored answer, which is then known not to take long."""
    job = job_for(asked := asked_in(body), tables, budget)
    job.cost(concentrated=concentrated)
    job.fingerprint({name: name for name in job.tables})
    return job, Spelling.of(asked.model_dump(exclude_unset=True))


def checked_work(job: Job, tables: Mapping[str, Served], deadlines: Deadlines) -> Work:
    """Refuses what cannot be answered in time. It tries on empty tables all that precedes the charge."""
    with ServerSession() as session:
        work = work_for(job.query, tables, session)
        listed = max(map(len, job.listed.values()), default=1)
        deadlines.require_affordable(Deadline.expected(work, listed))
        rows = prepared(session, job, tables, private_rows=False).rows
        require_linear(session, rows.select)
    try_presenting(
        job.question.presentation, [job], [[TriedKey(rows.key_kinds[i]) for i in job.key_positions]]
    )
    return work


def prepared(
    session: ServerSession, job: Job, tables: Mapping[str, Served], *, private_rows: bool = True
) -> Opened:
    """The SQL of the rows, the public sides of joins, the groups and the plan. It reads no private row."""
    opened = {
        name: served.with_rows() if private_rows or served.table.public else served.without_rows(session)
        for name, served in tables.items()
    }
    found, plain = on_tables(plainly_shown(job), session, opened, check=False), without_aliases(job)
    plan = plan_for(plain.query, plain.settings, one_row_each=found.rows.one_row_each)
    return replace(found, job=plain, plan=plan)


def shown(job: Job, result: Result) -> tuple[Result, ResultTable]:
    if any(result.keys):  # a stored result can be asked for in a form that has not been tried
        try_presenting(job.question.presentation, [job], [keys_of_result(job, result, check=False)])
    if not result.figures:  # the estimate's notes are stored for every analyst
        result = estimated(without_aliases(job), result)
    result, table = as_asked(job, result)
    lists = (cells for cells in table.columns.values() if isinstance(cells, list))
    # As it is sent: JSON takes up to 12 bytes for a character, and repeats the names in every row.
    text = sum(len(json.dumps(cell)) for cells in lists for cell in cells if isinstance(cell, str))
    names = len(table) * len(json.dumps([*table.columns]))
    if max(text + _CELL_BYTES * len(table) * len(table.columns), names) > MAX_TABLE_BYTES:
        raise InputError(
            f"The answer would have over {MAX_TABLE_BYTES >> 20} MiB. Add a LIMIT, or use shorter names."
        )
    return result, table


def plainly_shown(job: Job) -> Job:
    """With every group and figure, and none of the analyst's SQL over them."""
    query, plain = job.question.query, copy(job)
    keys = [f"key_{i + 1}" for i in range(len(query.keys))]
    figures = [f"figure_{i + 1}" for i in range(len(query.statistics))]
    plain.question = replace(job.question, presentation=Presentation.plain(query, keys, figures))
    return plain
