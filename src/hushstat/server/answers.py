"""Answering analysts: the library's own path, on the copies, so that a reply shows figures and nothing else.

Before the charge no private row is opened, so any refusal may go back. After it, nothing is said until the
deadline, and no failure is reported. docs/server.md has the argument.
"""

import importlib
import logging
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.rows import refuse_many_to_many
from hushstat.errors import BudgetExhausted, InputError
from hushstat.ledger.ledger import Analyst, Ledger
from hushstat.privacy.spender import Spender
from hushstat.query.model import Query, Statistic
from hushstat.releases.answering import answer
from hushstat.releases.computing import Opened, on_tables
from hushstat.releases.estimating import estimated
from hushstat.releases.job import Job
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result
from hushstat.server.config import ServerConfig
from hushstat.server.deadlines import Deadline, Deadlines
from hushstat.server.engine import ServerSession, require_linear
from hushstat.server.jobs import Asked, job_for
from hushstat.server.labels import without_aliases
from hushstat.server.metering import MeteredSession, MeteredSpender
from hushstat.server.replies import Refusal
from hushstat.server.tables import Served
from hushstat.server.turns import Turns
from hushstat.server.work import Work, work_for
from hushstat.sources.resources import memory_cap

log = logging.getLogger(__name__)


class Answerer:
    """One query at a time: its caller must have the turn."""

    def __init__(
        self, tables: Mapping[str, Served], ledger: Ledger, config: ServerConfig, turns: Turns
    ) -> None:
        self._tables, self._ledger = tables, ledger
        self.turns = turns
        self._paused: set[str] = set()
        if tables:
            _import_the_mechanism()
        with ServerSession() as session:
            ((cores,),) = session.connection.database.execute("SELECT current_setting('threads')").fetchall()
            self._deadlines = Deadlines(config, cores, int(memory_cap()))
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
        try:
            release = answer(job, self._ledger, analyst=analyst.name, opener=partial(self._opened, analyst))
        except BudgetExhausted as error:
            raise Refusal(403, str(error)) from None
        except InputError as error:  # the ledger's messages name paths
            log.warning("A query was refused: %s", error)
            raise Refusal(403, "This token cannot use this table now. Ask the owner of the data.") from None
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
        with ServerSession() as session, _refusing():
            work = work_for(job.query, tables, session)
            self._deadlines.require_affordable(
                Deadline.expected(work, len(job.groups[0]) if job.groups else 1)
            )
            opened = _on(session, job, tables, private_rows=False)
            require_linear(session, opened.rows.select, work.single_row_joins)
        self.turns.require_running()
        yield cast(Opened, _Charged(partial(self._compute, analyst, job, tables, work)))

    def _compute(
        self, analyst: Analyst, job: Job, tables: Mapping[str, Served], work: Work, spender: Spender
    ) -> Result:
        """The wait comes before the result is stored, so not even the ledger shows when the work ended.

        Estimates read only noisy measurements, so their time needs no bound.
        """
        deadline, plain = Deadline(work), without_aliases(job)
        try:
            with self.turns.silence(), self._deadlines.kept(deadline):
                result = measured(job, tables, spender, deadline)
            return estimated(plain, result)
        except Exception:
            log.exception(
                "A query by %s failed after its charge, and is answered with unknown figures. Their "
                "token can ask nothing new until the server is restarted.",
                analyst.name,
            )
            self._paused.add(analyst.name)
            return _unknown(job, tables, spender, work)


@dataclass(frozen=True)
class _Charged:
    """Stands in for the open sources, which are opened only once the charge is made."""

    compute: "partial[Result]"


def _on(session: DuckDBSession, job: Job, tables: Mapping[str, Served], *, private_rows: bool) -> Opened:
    opened = {
        name: served.with_rows() if private_rows or served.table.public else served.without_rows(session)
        for name, served in tables.items()
    }
    if not private_rows:
        one_row_each = [name for name, served in tables.items() if served.config.one_row_per_person]
        refuse_many_to_many(session, job.query, opened, one_row_each)
    return on_tables(job, session, opened, check=False)


def measured(
    job: Job, tables: Mapping[str, Served], spender: Spender, deadline: Deadline, *, private_rows: bool = True
) -> Result:
    """Moves the deadline by each step that the mechanism takes."""
    with MeteredSession() as session:
        opened = _on(session, job, tables, private_rows=private_rows)
        # Stored, so that the analyst's expressions are computed once however often the mechanism reads them.
        rows = replace(opened.rows, select=session.keep_rows(opened.rows.select, deadline))
        return replace(opened, job=without_aliases(job), rows=rows).measure(MeteredSpender(spender, deadline))


def _unknown(job: Job, tables: Mapping[str, Served], spender: Spender, work: Work) -> Result:
    """An answer of the usual shape, made from no private row, in which every figure is empty."""
    of_nobody = measured(job, tables, spender, Deadline(work), private_rows=False)
    result = estimated(without_aliases(job), of_nobody)
    empty = [np.full(len(value), np.nan) for value, _, _ in result.figures]
    return replace(result, figures=[(column, column, column) for column in empty], measurements=None)


def _import_the_mechanism() -> None:
    """Parts of it are imported when they are first used, which no deadline allows for."""
    for package in map(importlib.import_module, ("hushstat.measure", "hushstat.estimate")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refusal(400, str(error)) from None
