"""A job on its engine: open the sources, which spends nothing, and then run the mechanism."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from hushstat.backends.listed_keys import read_keys, refuse_respelled
from hushstat.backends.opening import open_session
from hushstat.compile.rows import Rows, columns_used, open_rows
from hushstat.compile.session import Session
from hushstat.errors import InputError
from hushstat.measure.mechanism import run
from hushstat.measure.plan import Plan
from hushstat.measure.selecting import Room
from hushstat.privacy.selection import Key
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import Value
from hushstat.query.ordering import distinct_sorted
from hushstat.records import record
from hushstat.releases.chosen_groups import selection_facts
from hushstat.releases.estimating import estimated
from hushstat.releases.facts import method_facts
from hushstat.releases.job import Job
from hushstat.releases.result import Result
from hushstat.releases.trial import keys_of_rows, try_presenting
from hushstat.sources.table import OpenTable
from hushstat.statistics.kinds import plan_for


@record
class Opened:
    job: Job
    session: Session
    rows: Rows
    plan: Plan
    groups: list[Key] | None
    listed: Mapping[int, list[Value]]  # the keys that are public, where others are selected
    tables: Mapping[str, OpenTable]
    room: Room = Room()  # for groups that are selected

    def compute(self, spender: Spender) -> Result:
        """Only for a spender whose cost is on the ledger, or for the owner's own eyes."""
        return estimated(self.job, self.measure(spender))

    def measure(self, spender: Spender) -> Result:
        """The part that reads private rows. It has no figures yet."""
        plan = self.plan
        outcome = run(self.session, self.rows, plan, self.groups, spender, self.listed, self.room)
        keys = [[group[i] for group in outcome.groups] for i in range(len(plan.key_names))]
        facts = {
            "person": next(table.person for table in self.job.tables.values() if not table.public),
            "groups": len(outcome.groups),
            **selection_facts(outcome.selection, plan.key_names),
            **method_facts(plan, outcome.measurements, spender.steps),
        }
        return Result(keys, [], facts, measurements=outcome.measurements, key_kinds=self.rows.key_kinds)


@contextmanager
def opened(job: Job, *, check: bool = True, later: Sequence[Job] = ()) -> Iterator[Opened]:
    """With `check`, as the owner, who is told of any value that cannot be read.

    `later` are its other periods. Their keys are checked now, so that a range is not refused halfway.
    """
    wanted = columns_used(job.query, job.question.columns)
    sources = [source.data for source in job.sources.values()]
    private = [source.data for name, source in job.sources.items() if not job.tables[name].public]
    with open_session(sources, job.options.engine, private=private) as session:
        tables = {
            name: session.open(s.data, s.options, wanted[name], job.tables[name].person)
            for name, s in job.sources.items()
        }
        first = on_tables(job, session, tables, check=check)
        for one in later:
            _tried_keys(one, session, open_rows(session, one.query, tables, check=False), check=check)
        yield first


def on_tables(job: Job, session: Session, tables: Mapping[str, OpenTable], *, check: bool) -> Opened:
    rows = open_rows(session, job.query, tables, check=check)
    listed = _tried_keys(job, session, rows, check=check)
    keys = distinct_sorted(list(listed.values()))
    plan = plan_for(job.query, job.settings, one_row_each=rows.one_row_each)
    if job.groups is None:
        return Opened(job, session, rows, plan, None, dict(zip(listed, keys, strict=True)), tables)
    return Opened(job, session, rows, plan, list(zip(*keys, strict=True)) or [()], {}, tables)


def _tried_keys(job: Job, session: Session, rows: Rows, *, check: bool) -> dict[int, list[Value]]:
    """Refuses keys that would be misread or not matched. Gives the listed values of each key."""
    listed = _listed(job, rows)
    tried = keys_of_rows(session, rows, listed, check=check)
    try_presenting(job.question.presentation, [job], [[tried[i] for i in job.key_positions]])
    if check and job.options.groups is not None:
        refuse_respelled(session, rows, listed)
    return listed


def _listed(job: Job, rows: Rows) -> dict[int, list[Value]]:
    try:
        return {i: read_keys(texts, rows.key_kinds[i], job.reading) for i, texts in job.listed.items()}
    except InputError as error:
        raise InputError(f"In the public groups, {error}") from None
