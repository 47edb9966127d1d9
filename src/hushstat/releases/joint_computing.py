"""A joint job on its engine: open the sources, which spends nothing, and then measure each population."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

from hushstat.backends.listed_keys import read_keys, refuse_respelled
from hushstat.backends.opening import open_session
from hushstat.compile.rows import Rows, columns_used, open_rows
from hushstat.compile.session import Session
from hushstat.errors import InputError
from hushstat.joint.finishing import FinishedTable, finished_tables
from hushstat.joint.mechanism import run_jointly
from hushstat.joint.wanted import Listing, Population, WantedTable
from hushstat.kinds import Kind
from hushstat.measure.settings import Settings
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import public_values
from hushstat.records import record
from hushstat.releases.estimating import triple_of
from hushstat.releases.job import Job
from hushstat.releases.joint_facts import joint_facts
from hushstat.releases.joint_job import JointJob, named
from hushstat.releases.joint_measurements import measured_tables
from hushstat.releases.populations import SharedRows
from hushstat.releases.result import Result
from hushstat.releases.trial import TriedKey, keys_of_rows, try_presenting
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable
from hushstat.statistics.kinds import estimand


@record
class JointOpened:
    job: JointJob
    session: Session
    populations: Sequence[Population]
    tables: Mapping[str, OpenTable]

    def compute(self, spender: Spender) -> Result:
        """The keys and figures of every piece, one after another.

        Only for a spender whose cost is on the ledger, or for the owner's own eyes.
        """
        claims = [
            Fraction(round(2**40 * sum(table.share for table in one.tables))) for one in self.populations
        ]
        outcomes, tables, kinds = [], dict[int, FinishedTable](), dict[int, list[Kind]]()
        for population, rows, claim in zip(self.populations, self.job.populations, claims, strict=True):
            part = claim / sum(claims)
            own = spender.part(spender.cost.epsilon * part, spender.cost.delta * part)
            outcomes.append(run_jointly(self.session, population, own))
            numbers = (member.number for member in rows.members)
            tables |= dict(zip(numbers, finished_tables(population, outcomes[-1]), strict=True))
            kinds |= {one.number: [population.rows.key_kinds[k] for k in one.keys] for one in rows.members}
        finished = [tables[number] for number in range(len(tables))]
        figures = [
            triple_of(figure, estimand(asked, job.query).counts)
            for job, table in zip(self.job.jobs, finished, strict=True)
            for asked, figure in zip(job.query.statistics, table.figures, strict=True)
        ]
        facts = joint_facts(self.job, self.populations, outcomes, finished, spender.steps)
        spans = [span if math.isfinite(span) else None for table in finished for span in table.spans]
        keys = [column for table in finished for column in table.keys]
        key_kinds = [kind for number in sorted(kinds) for kind in kinds[number]]
        measured = measured_tables(self.populations, outcomes)
        return Result(keys, figures, facts, spans, measured_tables=measured, key_kinds=key_kinds)


@contextmanager
def opened_jointly(
    job: JointJob, *, check: bool = True, later: Sequence[JointJob] = ()
) -> Iterator[JointOpened]:
    """With `check`, as the owner, who is told of any value that cannot be read.

    `later` are its other periods. Their keys are checked now, so that a range is not refused halfway.
    """
    wanted: dict[str, dict[str, None]] = {}
    for one in job.jobs:
        for name, columns in columns_used(one.query, one.question.columns).items():
            wanted.setdefault(name, {}).update(dict.fromkeys(columns))
    sources = {name: (one.sources[name], table) for one in job.jobs for name, table in one.tables.items()}
    private = [source.data for source, table in sources.values() if not table.public]
    everything = [source.data for source, _ in sources.values()]
    with open_session(everything, job.options.engine, private=private) as session:
        tables = {
            name: session.open(source.data, source.options, list(wanted[name]), table.person)
            for name, (source, table) in sources.items()
        }
        rows = [_rows(job, shared, session, tables, check=check) for shared in job.populations]
        populations = _tried_populations(job, session, rows, check=check)
        for period in later:
            rows = [_rows(period, shared, session, tables, check=False) for shared in period.populations]
            _tried_populations(period, session, rows, check=check)
        yield JointOpened(job, session, populations, tables)


def _rows(
    job: JointJob, shared: SharedRows, session: Session, tables: Mapping[str, OpenTable], *, check: bool
) -> Rows:
    try:
        return open_rows(session, shared.query, tables, check=check)
    except InputError:
        for member in shared.members if check else ():  # to say which table is at fault
            with named(job.entries[job.pieces[member.number].entry].name):
                open_rows(session, job.jobs[member.number].query, tables)
        raise


def _tried_populations(
    job: JointJob, session: Session, rows: Sequence[Rows], *, check: bool
) -> list[Population]:
    pairs = zip(job.populations, rows, strict=True)
    populations = [_population(job, shared, session, own, check=check) for shared, own in pairs]
    _try_presenting(job, session, populations, check=check)
    return populations


def _population(
    job: JointJob, shared: SharedRows, session: Session, rows: Rows, *, check: bool
) -> Population:
    query, jobs = shared.query, [job.jobs[member.number] for member in shared.members]
    reading = jobs[0].reading
    listings = _listings(shared, rows, reading, together=job.listed_together)
    if check and shared.listed:
        refuse_respelled(
            session, rows, {key: [v for (v,) in listings[key].of((key,))] for key in shared.listed}
        )
    wanted = []
    for member in shared.members:
        piece, share = job.pieces[member.number], job.shares[member.number]
        where = tuple((key, read_keys([text], rows.key_kinds[key], reading)[0]) for key, text in member.where)
        # Among a table and its totals, the finer parts have more cells and so count for more.
        siblings = job.presentations[piece.entry].parts
        weight = (
            (share * len(siblings)) ** 3
            * 2 ** len(member.keys)
            / sum(2 ** len(p.key_names) for p in siblings)
        )
        wanted.append(
            WantedTable(member.keys, member.statistics, share, weight, piece.shows_remainder, where)
        )
    return Population(query, _settings(shared, jobs), rows, wanted, listings)


def _listings(shared: SharedRows, rows: Rows, reading: ReadOptions, *, together: bool) -> dict[int, Listing]:
    def listing(columns: Mapping[int, Sequence[str | None]], *, is_complete: bool = False) -> Listing:
        try:
            values = [read_keys(columns[key], rows.key_kinds[key], reading) for key in sorted(columns)]
        except InputError as error:
            raise InputError(f"In the public groups, {error}") from None
        return Listing(tuple(sorted(columns)), list(dict.fromkeys(zip(*values, strict=True))), is_complete)

    spelled = {i: values for i, key in enumerate(shared.keys) if (values := public_values(key))}
    found = {key: listing({key: values}, is_complete=True) for key, values in spelled.items()}
    if together:
        return found | dict.fromkeys(shared.listed, listing(shared.listed))
    return found | {key: listing({key: texts}) for key, texts in shared.listed.items()}


def _settings(shared: SharedRows, jobs: Sequence[Job]) -> Settings:
    """The jobs' limits, by the positions that their values have among those of all of them."""
    values, limits = shared.query.values, dict[str, Any](bounds={}, max_total={})
    for member, job in zip(shared.members, jobs, strict=True):
        for own, common in zip(job.query.statistics, member.statistics, strict=True):
            for before, after in zip(own.values, common.values, strict=True):
                for option, merged in limits.items():
                    if limit := getattr(job.settings, option).get(job.query.values.index(before)):
                        merged[values.index(after)] = limit
    if jobs[0].query.weight and (bounds := jobs[0].settings.bounds.get(len(jobs[0].query.values) - 1)):
        limits["bounds"][len(values) - 1] = bounds
    return replace(jobs[0].settings, **limits)


def _try_presenting(
    job: JointJob, session: Session, populations: Sequence[Population], *, check: bool
) -> None:
    keys: dict[tuple[int, int], list[TriedKey]] = {}
    jobs = {(piece.entry, piece.part): piece.job for piece in job.pieces}
    for shared, population in zip(job.populations, populations, strict=True):
        listed = {key: [v for (v,) in one.of((key,))] for key, one in population.listings.items()}
        tried = keys_of_rows(session, population.rows, listed, check=check)
        for member in shared.members:
            piece = job.pieces[member.number]
            keys[piece.entry, piece.part] = [tried[member.keys[i]] for i in piece.job.key_positions]
    for number, (entry, shown) in enumerate(zip(job.entries, job.presentations, strict=True)):
        with named(entry.name):
            parts = [(number, part) for part in range(len(shown.parts))]
            try_presenting(shown, [jobs[part] for part in parts], [keys[part] for part in parts])
