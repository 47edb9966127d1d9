"""Answering analysts: the library's own path, on the copies, so that a reply shows figures and nothing else.

Before the charge no private row is opened, so any refusal may go back. After it, nothing is said until the
deadline, and no failure's cause is told. docs/server.md has the argument.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from hushstat.errors import BudgetExhausted, InputError
from hushstat.kinds import Kind
from hushstat.ledger.ledger import Analyst, Ledger, StoredRelease
from hushstat.measure.selecting import Room
from hushstat.privacy.spender import Spender
from hushstat.query.model import Query, Statistic
from hushstat.releases.answering import answer
from hushstat.releases.computing import Opened
from hushstat.releases.job import Job
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result
from hushstat.result_table import ResultTable
from hushstat.server.config import ServerConfig
from hushstat.server.deadlines import Deadline, Deadlines
from hushstat.server.engine import ServerSession, query_memory
from hushstat.server.free_work import checked_job, checked_work, plainly_shown, prepared, shown
from hushstat.server.jobs import MAX_FIGURES, MAX_KEY_CHARACTERS
from hushstat.server.metering import MeteredSession, MeteredSpender
from hushstat.server.replies import Refusal
from hushstat.server.served import Served
from hushstat.server.stored_answers import Spelling
from hushstat.server.turns import Turns
from hushstat.server.work import Work, work_for
from hushstat.server.worker import WORKER, import_all

log = logging.getLogger(__name__)
PAID_FOR = "The figures are paid for, and free to ask for in another form."
_NO_FIGURES = (
    "The server could not measure this, so no rows are shown. The charge stays spent. Ask the owner."
)


class _Failed(Exception):
    """After the charge. It passes through the ledger, which then stores nothing that could be replayed."""


class Answerer:
    """One query at a time: its caller must have the turn."""

    def __init__(
        self, tables: Mapping[str, Served], ledger: Ledger, config: ServerConfig, turns: Turns
    ) -> None:
        self._tables = {name: served.without_findings() for name, served in tables.items()}
        self._ledger, self._longest = ledger, config.longest_query
        self.turns = turns
        self._paused: set[str] = set()
        if tables:
            import_all()
            WORKER.run(self._longest, import_all)  # which starts it
        with ServerSession() as session:
            self._deadlines = Deadlines(config, session.threads, query_memory())
            for name, served in tables.items():
                if not served.table.public:
                    count = Query(served.table, (), (Statistic("count"),))
                    self._deadlines.require_usable(name, work_for(count, {name: served}, session))

    def tables_for(self, analyst: Analyst) -> dict[str, Served]:
        return {name: served for name, served in self._tables.items() if served.is_offered_to(analyst.budget)}

    def checked(self, analyst: Analyst, body: bytes) -> tuple[Job, Spelling]:
        tables, concentrated = self.tables_for(analyst), analyst.balance.accounting == "zcdp"
        with refusing():
            return WORKER.run(self._longest, checked_job, body, tables, analyst.budget, concentrated)

    def answer(self, analyst: Analyst, job: Job) -> Release:
        is_new, unshown = False, list[Exception]()

        def show(job: Job, result: Result) -> tuple[Result, ResultTable]:
            try:
                return WORKER.run(self._longest, shown, job, result)
            except (InputError, RuntimeError) as error:
                if not is_new:
                    raise _told(error, "Nothing was spent.") from None
                unshown.append(error)
            # What was paid for must be stored all the same: plainly, or else as measurements alone.
            with suppress(InputError, RuntimeError):
                return WORKER.run(self._longest, shown, plainly_shown(job), result)
            return result, ResultTable({})

        def opener(job: Job) -> AbstractContextManager[Opened]:
            nonlocal is_new
            is_new = True
            return self._opened(analyst, job)

        try:
            release = answer(job, self._ledger, analyst=analyst.name, opener=opener, show=show)
        except _Failed as failed:
            release = self._without_figures(analyst, *show(job, _unknown(job, *failed.args)))
            unshown.clear()
        except BudgetExhausted as error:
            raise Refusal(403, str(error)) from None
        except InputError as error:  # the ledger's messages name paths
            log.warning("A query was refused: %s", error)
            raise Refusal(403, "This token cannot use this table now. Ask the owner of the data.") from None
        if unshown:
            raise _told(unshown[0], PAID_FOR)
        # A stored description has the aliases of whoever asked first.
        return Release(release.table, Receipt({**release.receipt, "question": job.description}))

    def _without_figures(self, analyst: Analyst, result: Result, table: ResultTable) -> Release:
        """It has no rows, since an analyst's own SQL could make a figure out of an unknown one."""
        charge = StoredRelease(
            **vars(self._ledger.history(analyst.name, 1)[0].release), payload=b"", replayed=False
        )
        facts = {name: fact for name, fact in result.facts.items() if name != "estimator"}
        columns = {name: cells[:0] for name, cells in table.columns.items()}
        return Release(ResultTable(columns, table.fields), Receipt.of(charge, facts))

    @contextmanager
    def _opened(self, analyst: Analyst, job: Job) -> Iterator[Opened]:
        tables = {name: self._tables[name] for name in job.tables}
        if analyst.name in self._paused:
            raise Refusal(403, "This token cannot use this table now. Ask the owner of the data.")
        if not all(served.path.is_file() for served in tables.values()):
            log.error("The copy of a table is gone. Restart the server.")
            raise Refusal(503, "The table cannot be read. Nothing was spent. Tell the owner.")
        with refusing():
            work = WORKER.run(self._longest, checked_work, job, tables, self._deadlines)
        groups = min(self._deadlines.most_groups(work), MAX_FIGURES // len(job.query.statistics))
        with MeteredSession() as session:
            # Before the clock starts, or an analyst could use up a deadline's slack with this work.
            opened = replace(prepared(session, job, tables), room=Room(groups, MAX_KEY_CHARACTERS))
            self.turns.require_running()
            yield cast(Opened, _Charged(partial(self._compute, analyst, opened, work)))

    def _compute(self, analyst: Analyst, opened: Opened, work: Work, spender: Spender) -> Result:
        """The wait comes before the result is stored, so not even the ledger shows when the work ended.

        It has no figures yet: estimates read only noisy measurements, so they need no deadline.
        """
        deadline = Deadline(work)
        try:
            with self.turns.silence(), self._deadlines.kept(deadline):
                return measured(opened, spender, deadline)
        except Exception:
            log.exception(
                "A query by %s failed after its charge, and is answered with no figures. Their "
                "token can ask nothing new until the server is restarted.",
                analyst.name,
            )
            self._paused.add(analyst.name)
            raise _Failed(opened.rows.key_kinds) from None


@dataclass(frozen=True)
class _Charged:
    """Stands in for the open sources, which are opened only once the charge is made."""

    compute: "partial[Result]"


def measured(opened: Opened, spender: Spender, deadline: Deadline) -> Result:
    """Moves the deadline by each step that the mechanism takes. Closing the session is one."""
    with cast(MeteredSession, opened.session) as session:
        # Stored, so that the analyst's expressions are computed once however often the mechanism reads them.
        rows = replace(opened.rows, select=session.keep_rows(opened.rows.select, deadline))
        return replace(opened, rows=rows).measure(MeteredSpender(spender, deadline))


def _unknown(job: Job, key_kinds: Sequence[Kind]) -> Result:
    """Gives an answer its usual columns. It follows from the query alone, and names no cause."""
    empty = np.full(0 if job.query.keys else 1, np.nan)
    facts = {
        "person": next(table.person for table in job.tables.values() if not table.public),
        "groups": 0,
        "steps": [],
        "notes": [_NO_FIGURES],
        # As asked, so that nothing is estimated.
        "estimator": "direct" if job.settings.direct else "shrinkage",
        "confidence": job.settings.confidence,
    }
    figures = [(empty, empty, empty)] * len(job.query.statistics)
    return Result([[] for _ in job.query.keys], figures, facts, key_kinds=key_kinds)


def _told(error: Exception, outcome: str) -> Exception:
    """A fault of our own stays one, and its text goes only to the log."""
    return Refusal(400, f"{error} {outcome}") if isinstance(error, InputError) else error


@contextmanager
def refusing(outcome: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refusal(400, f"{error} {outcome}".rstrip()) from None
