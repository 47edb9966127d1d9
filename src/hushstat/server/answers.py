"""Answering analysts: the library's own path, on the copies, with padded time and guarded messages."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.rows import refuse_many_to_many
from hushstat.errors import BudgetExhausted, InputError
from hushstat.ledger.ledger import Analyst, Ledger
from hushstat.privacy.spender import Spender
from hushstat.releases.answering import answer
from hushstat.releases.computing import Opened, on_tables
from hushstat.releases.job import Job
from hushstat.releases.receipt import Receipt
from hushstat.releases.release import Release
from hushstat.releases.result import Result
from hushstat.server.config import ServerConfig
from hushstat.server.jobs import Asked, job_for
from hushstat.server.labels import without_aliases
from hushstat.server.replies import Refusal
from hushstat.server.tables import Served

log = logging.getLogger(__name__)


def doubling_step(seconds: float, step: float) -> float:
    """The first of step, 2 step, 4 step ... that is at least `seconds`."""
    return step * 2.0 ** math.ceil(math.log2(max(seconds / step, 1)))


@dataclass(frozen=True)
class _Padded(Opened):
    step: float

    def compute(self, spender: Spender) -> Result:
        """The wait comes before the result is stored, or a replay sent meanwhile would time the work."""
        start = time.monotonic()
        try:
            return super().compute(spender)
        except Exception:
            log.exception("A query failed after it was charged.")
            raise Refusal(503, "The query was charged but could not be finished. Tell the owner.") from None
        finally:
            taken = time.monotonic() - start
            time.sleep(max(doubling_step(taken, self.step) - taken, 0))


class Answerer:
    def __init__(self, tables: Mapping[str, Served], ledger: Ledger, config: ServerConfig) -> None:
        self._tables, self._ledger, self._step = tables, ledger, config.time_step
        self._engines = threading.Semaphore(config.queries_at_once)

    def tables_for(self, analyst: Analyst) -> dict[str, Served]:
        return {name: served for name, served in self._tables.items() if served.is_offered_to(analyst.budget)}

    def answer(self, analyst: Analyst, asked: Asked) -> Release:
        with _refusing():
            job = job_for(asked, self.tables_for(analyst), analyst.budget)
            job.cost(concentrated=analyst.balance.accounting == "zcdp")
        try:
            release = answer(job, self._ledger, analyst=analyst.name, opener=self._opened)
        except BudgetExhausted as error:
            raise Refusal(403, str(error)) from None
        except InputError as error:  # the ledger's messages name paths
            log.warning("A query was refused: %s", error)
            raise Refusal(403, "This token cannot use this table now. Ask the owner of the data.") from None
        # A stored description has the aliases of whoever asked first.
        release.receipt = Receipt({**release.receipt, "question": job.description})
        return release

    @contextmanager
    def _opened(self, job: Job) -> Iterator[Opened]:
        with self._engines, DuckDBSession() as session:
            try:
                tables = {name: self._tables[name].open(session) for name in job.tables}
            except InputError as error:
                log.error("The copy of a table cannot be read. Restart the server. %s", error)
                raise Refusal(503, "The table cannot be read. Nothing was spent. Tell the owner.") from None
            one_row_each = [name for name in tables if self._tables[name].config.one_row_per_person]
            with _refusing():  # these read the kinds of columns and public tables, and no private row
                refuse_many_to_many(session, job.query, tables, one_row_each)
                opened = on_tables(job, session, tables, check=False)
            yield _Padded(without_aliases(job), session, opened.rows, opened.groups, self._step)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refusal(400, str(error)) from None
