"""Answering analysts: the library's own path, on the copies, so that a reply shows figures and nothing else.

Before the charge no private row is opened, so any refusal may go back. After it, nothing is said until the
deadline, and no failure is reported. docs/server.md has the argument.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from hushstat.compile.rows import refuse_many_to_many
from hushstat.errors import BudgetExhausted, InputError
from hushstat.ledger.ledger import Analyst, Ledger
from hushstat.privacy.spender import Spender
from hushstat.query.model import Query, Statistic
from hushstat.query.presentation import Presentation
from hushstat.releases.answering import answer, as_asked
from hushstat.releases.computing import Opened, on_tables
from hushstat.releases.estimating import estimated
from hushstat.releases.job import Job
from hushstat.releases.presenting import try_presenting
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result
from hushstat.result_table import ResultTable
from hushstat.server.config import ServerConfig
from hushstat.server.deadlines import Deadline, Deadlines
from hushstat.server.engine import ServerSession, machine_memory, require_linear
from hushstat.server.jobs import Asked, job_for
from hushstat.server.labels import without_aliases
from hushstat.server.metering import MeteredSession, MeteredSpender
from hushstat.server.replies import Refusal
from hushstat.server.showing import WORKER, import_all, shown_within_limit
from hushstat.server.tables import Served
from hushstat.server.turns import Turns
from hushstat.server.work import Work, work_for
from hushstat.sources.resources import memory_cap

log = logging.getLogger(__name__)
_HEADROOM = 3  # the memory of a query is an estimate, and running out would depend on the rows


class Answerer:
    """One query at a time: its caller must have the turn."""

    def __init__(
        self, tables: Mapping[str, Served], ledger: Ledger, config: ServerConfig, turns: Turns
    ) -> None:
        self._tables, self._ledger, self._longest = tables, ledger, config.longest_query
        self.turns = turns
        self._paused: set[str] = set()
        if tables:
            import_all()
            WORKER.run(self._longest, import_all)  # which starts it
        with ServerSession() as session:
            ((cores,),) = session.connection.database.execute("SELECT current_setting('threads')").fetchall()
            self._deadlines = Deadlines(config, cores, min(int(memory_cap()), machine_memory() // _HEADROOM))
            for name, served in tables.items():
                if not served.table.public:
                    count = Query(served.table, (), (Statistic("count"),))
                    self._deadlines.require_usable(name, work_for(count, {name: served}, session))

    def tables_for(self, analyst: Analyst) -> dict[str, Served]:
        return {name: served for name, served in self._tables.items() if served.is_offered_to(analyst.budget)}

    def answer(self, analyst: Analyst, asked: Asked) -> Release:
        with _refusing():
            job = job_for(asked, self.tables_for(analyst), analyst.budget)
            job.cost(concentrated=analyst.balance.accounting == "zcdp")
        is_new, unshown = False, list[InputError]()

        def show(job: Job, result: Result) -> tuple[Result, ResultTable]:
            try:
                return WORKER.run(self._longest, shown_within_limit, job, result)
            except InputError as error:
                if not is_new:
                    raise Refusal(400, f"{error} Nothing was spent.") from None
                unshown.append(error)  # what was paid for must be stored all the same
                return as_asked(_plainly_shown(job), result)

        def opener(job: Job) -> AbstractContextManager[Opened]:
            nonlocal is_new
            is_new = True
            return self._opened(analyst, job)

        try:
            release = answer(job, self._ledger, analyst=analyst.name, opener=opener, show=show)
        except BudgetExhausted as error:
            raise Refusal(403, str(error)) from None
        except InputError as error:  # the ledger's messages name paths
            log.warning("A query was refused: %s", error)
            raise Refusal(403, "This token cannot use this table now. Ask the owner of the data.") from None
        if unshown:
            raise Refusal(400, f"{unshown[0]} The figures are paid for, and free to ask for in another form.")
        # A stored description has the aliases of whoever asked first.
        release.receipt = Receipt({**release.receipt, "question": job.description})
        return release

    @contextmanager
    def _opened(self, analyst: Analyst, job: Job) -> Iterator[Opened]:
        tables = {name: self._tables[name] for name in job.tables}
        if analyst.name in self._paused:
            raise Refusal(403, "This token cannot use this table now. Ask the owner of the data.")
        if not all(served.path.is_file() for served in tables.values()):
            log.error("The copy of a table is gone. Restart the server.")
            raise Refusal(503, "The table cannot be read. Nothing was spent. Tell the owner.")
        with MeteredSession() as session:
            with _refusing():
                work = work_for(job.query, tables, session)
                groups = len(job.groups[0]) if job.groups else 1
                self._deadlines.require_affordable(Deadline.expected(work, groups))
                rows = prepared(session, job, tables, private_rows=False).rows
                require_linear(session, rows.select, work.single_row_joins)
                kinds = [rows.key_kinds[i] for i in job.key_positions]
                WORKER.run(self._longest, try_presenting, job.question.presentation, job, [kinds])
                # Before the clock starts, or an analyst could use up a deadline's slack with this work.
                opened = prepared(session, job, tables)
            self.turns.require_running()
            yield cast(Opened, _Charged(partial(self._compute, analyst, job, opened, work)))

    def _compute(self, analyst: Analyst, job: Job, opened: Opened, work: Work, spender: Spender) -> Result:
        """The wait comes before the result is stored, so not even the ledger shows when the work ended.

        Estimates read only noisy measurements, so they need no deadline.
        """
        deadline = Deadline(work)
        try:
            with self.turns.silence(), self._deadlines.kept(deadline):
                result = measured(opened, spender, deadline)
            return estimated(opened.job, result)
        except Exception:
            log.exception(
                "A query by %s failed after its charge, and is answered with unknown figures. Their "
                "token can ask nothing new until the server is restarted.",
                analyst.name,
            )
            self._paused.add(analyst.name)
            return _unknown(job, {name: self._tables[name] for name in job.tables}, spender, work)


@dataclass(frozen=True)
class _Charged:
    """Stands in for the open sources, which are opened only once the charge is made."""

    compute: "partial[Result]"


def prepared(
    session: MeteredSession, job: Job, tables: Mapping[str, Served], *, private_rows: bool = True
) -> Opened:
    """The SQL of the rows, and the list of groups. It reads no private row."""
    opened = {
        name: served.with_rows() if private_rows or served.table.public else served.without_rows(session)
        for name, served in tables.items()
    }
    if not private_rows:
        one_row_each = [name for name, served in tables.items() if served.config.one_row_per_person]
        refuse_many_to_many(session, job.query, opened, one_row_each)
    return replace(on_tables(_plainly_shown(job), session, opened, check=False), job=without_aliases(job))


def measured(opened: Opened, spender: Spender, deadline: Deadline) -> Result:
    """Moves the deadline by each step that the mechanism takes. Closing the session is one."""
    with cast(MeteredSession, opened.session) as session:
        # Stored, so that the analyst's expressions are computed once however often the mechanism reads them.
        rows = replace(opened.rows, select=session.keep_rows(opened.rows.select, deadline))
        return replace(opened, rows=rows).measure(MeteredSpender(spender, deadline))


def _plainly_shown(job: Job) -> Job:
    """With every group and figure, and none of the analyst's SQL over them."""
    query, plain = job.question.query, copy(job)
    keys = [f"key_{i + 1}" for i in range(len(query.keys))]
    figures = [f"figure_{i + 1}" for i in range(len(query.statistics))]
    plain.question = replace(job.question, presentation=Presentation.plain(query, keys, figures))
    return plain


def _unknown(job: Job, tables: Mapping[str, Served], spender: Spender, work: Work) -> Result:
    """An answer of the usual shape, made from no private row, in which every figure is empty."""
    opened = prepared(MeteredSession(), job, tables, private_rows=False)
    result = estimated(opened.job, measured(opened, spender, Deadline(work)))
    empty = [np.full(len(value), np.nan) for value, _, _ in result.figures]
    return replace(result, figures=[(column, column, column) for column in empty], measurements=None)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refusal(400, str(error)) from None
