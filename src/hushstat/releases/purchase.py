"""One charge for one or more jobs: replay it, or open the sources, charge, compute and store."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from hushstat.errors import EngineError, interruption_behind
from hushstat.ledger.interruptions import FailedOnNoise
from hushstat.ledger.layouts import Layout, Paid
from hushstat.ledger.ledger import Ledger, Request, StoredRelease
from hushstat.ledger.request import EarlierFingerprint
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import Column
from hushstat.query.usage import columns_used
from hushstat.releases.dating import dating_of, dating_of_alike
from hushstat.releases.exports import header_of_groups, layouts_of, require_no_export
from hushstat.releases.job import Job
from hushstat.releases.origins import Origin, Source
from hushstat.releases.result import is_format_1
from hushstat.releases.standing import require_unlike_others
from hushstat.sources.options import sheet_unsaid

if TYPE_CHECKING:
    from hushstat.sources.table import OpenTable


class HasTables(Protocol):
    @property
    def tables(self) -> Mapping[str, "OpenTable"]: ...


Opened = TypeVar("Opened", bound=HasTables)


class Purchase:
    """The jobs share their budget, delta and period.

    `cost` is told whether the budget uses zCDP. `extra` is whatever else makes this a different question.
    `groups` are the public groups of all the jobs, as the user gave them.
    """

    def __init__(
        self,
        ledger: Ledger,
        jobs: Sequence[Job],
        cost: Callable[[bool], Cost],
        description: str,
        *,
        groups: object = None,
        analyst: str | None = None,
        extra: str = "",
        is_report: bool = False,
    ) -> None:
        self.ledger, self.jobs, self._extra, self._groups = ledger, jobs, extra, groups
        self.origins = _origins(jobs)
        private = dict.fromkeys(source for job in jobs for source in job.private_sources.values())
        places = {name: self.origins[s].places for s in private if (name := self.origins[s].ledger_name)}
        self.budget = ledger.budget_for(jobs[0].budget, list(places), places)
        self.concentrated = self.budget.accounting == "zcdp"
        datings = [
            dating_of(self.origins[s].title, job.dated.columns[name], s.options)
            for job in jobs
            for name, s in job.sources.items()
            if job.dated and name in job.dated.columns
        ]
        is_all_dated = all(
            job.dated and job.dated.columns.keys() == job.private_sources.keys() for job in jobs
        )
        self.request = Request(
            cost(self.concentrated),
            description,
            self.budget.name,
            self._fingerprint(lambda origin: origin.identity(origin.state)),
            tuple(places),
            analyst,
            questions=self._questions() if analyst is None else (),
            earlier=self._earlier(),
            places=places,
            pins=tuple(
                # Frames have no path to tell them apart, but those of another budget are of other people.
                pin
                if origin.ledger_name
                else pin._replace(table=f"{pin.table} under the budget {self.budget.name}")
                for origin in self.origins.values()
                if (pin := origin.pin)
            ),
            delta_is_default=jobs[0].delta is None,
            period=jobs[0].dated.period if jobs[0].dated and is_all_dated else None,
            dated_by=tuple(dict.fromkeys(datings)),
            is_report=is_report,
        )
        dated, known = jobs[0].dated, jobs[0].question.columns
        if dated and known:  # columns that are not known yet are read before the charge
            for name, column in dated.columns.items():
                if known[name]:
                    self.dates_alike(Layout.of(known[name], None), column)

    def complete(
        self,
        opener: Callable[[], AbstractContextManager[Opened]],
        compute: Callable[[Opened, Spender], bytes],
        suits_others: Callable[[], bool] = lambda: True,
    ) -> StoredRelease:
        def prepare() -> Opened:
            opened = stack.enter_context(opener())
            self._require_unchanged(is_computed=False)
            if self.request.analyst is None:  # a server has noted its tables' layouts at start-up
                for one in self.checked_layouts(opened):
                    self.ledger.add_layout(one)
            return opened

        def paid(opened: Opened, cost: Cost) -> bytes:
            spender = Spender(cost, concentrated=self.concentrated)
            try:
                payload = compute(opened, spender)
            except Exception as error:
                if _is_from_outside(error) or not spender.steps or self.request.analyst is not None:
                    raise
                raise FailedOnNoise from error
            self._require_unchanged(is_computed=True)
            return payload

        with ExitStack() as stack:
            return self.ledger.answer(self.request, prepare, paid, suits_others)

    def checked_layouts(self, opened: HasTables) -> list[Paid]:
        """Of the private tables that the ledger does not know yet.

        Refuses one that would slip to another budget unasked, a public one with a private one's columns, and
        one whose sheet must be named.
        """
        for name, origin in self._of_untold_sheets():
            if opened.tables[name].is_one_of_several:
                raise sheet_unsaid(origin.title)
        paid, budget, layouts = self.ledger.paid_for(), self.budget.name, []
        private = {name: job for job in self.jobs for name in job.private_sources}
        for name, job in private.items():
            origin = self.origins[job.sources[name]]
            layout = Layout.of(opened.tables[name].columns, job.tables[name].person)
            known = self.ledger.sharing(origin.title, self.request.places.get(origin.title, ()))
            if job.options.budget is None and job.sources[name].budget is None:
                self.ledger.refuse_copy(origin.title, self.request.places.get(origin.title, ()), budget)
                own = () if origin.is_temporary_view else known
                earlier = [one.layout or layout for one in paid if one.source in own]
                require_unlike_others(origin.title, opened.tables[name], layout, budget, paid, earlier)
            layouts.append(Paid(origin.title, budget, layout))
        self._require_no_export(opened, [*layouts, *paid])
        return [one for one in layouts if one not in paid]

    def _require_no_export(self, opened: HasTables, private: list[Paid]) -> None:
        declared = {name: one for job in self.jobs for name, one in job.question.private.items()}
        headers: dict[str, Collection[str]] = {n: table.columns for n, table in opened.tables.items()}
        for lookups in filter(None, (job.question.lookups for job in self.jobs)):
            headers |= lookups.headers
        public = {f"The public table {n}": header for n, header in headers.items() if n not in declared}
        aliases = {name for job in self.jobs for name in job.question.key_names}
        keys = {key.name for job in self.jobs for key in job.question.query.keys if isinstance(key, Column)}
        reading = self.jobs[0].reading.for_other_tables()
        if listed := header_of_groups(self._groups, reading, aliases, keys):
            public["The list of groups"] = listed
        if public:
            private += layouts_of({name: one for name, one in declared.items() if name not in opened.tables})
        for what, columns in public.items():
            require_no_export(what, columns, private)

    def dates_alike(self, layout: Layout, column: str) -> None:
        dating = dating_of_alike(layout, column)
        self.request = replace(self.request, dated_by=(*self.request.dated_by, dating))

    def _of_untold_sheets(self) -> Iterator[tuple[str, Origin]]:
        """The tables for which the fingerprint does not tell which columns would choose a sheet.

        It leaves out a subquery's unused columns, and cannot tell two sources at one path apart.
        """
        choosing = {source: one for source, one in self.origins.items() if one.may_choose_sheet}
        times = Counter(origin.identity("any") for origin in choosing.values())
        for job in self.jobs:
            for name, source in job.sources.items():
                if (one := choosing.get(source)) and (times[one.identity("any")] > 1 or job.may_read_unused):
                    yield name, one

    def _require_unchanged(self, *, is_computed: bool) -> None:
        for origin in self.origins.values():
            origin.require_unchanged(is_computed=is_computed)

    def _fingerprint(
        self, identity_of: Callable[[Origin], str | None], *, in_format_1: bool = False
    ) -> str | None:
        identities = {source: identity_of(origin) for source, origin in self.origins.items()}
        known: Mapping[Source, str] = {source: text for source, text in identities.items() if text}
        if len(known) < len(identities):
            return None
        each = [
            job.fingerprint({name: known[s] for name, s in job.sources.items()}, in_format_1=in_format_1)
            for job in self.jobs
        ]
        if len(each) == 1 and not self._extra:
            return each[0]
        return hashlib.sha256(json.dumps([each, self._extra]).encode()).hexdigest()

    def _questions(self) -> tuple[str, ...]:
        """By the sources' real paths and, where a link makes those differ, by the paths as given."""
        real, given = (partial(Origin.whatever_it_holds, as_given=as_given) for as_given in (False, True))
        has_link = any(real(origin) != given(origin) for origin in self.origins.values())
        return tuple(filter(None, map(self._fingerprint, (real, given) if has_link else (real,))))

    def _earlier(self) -> EarlierFingerprint | None:
        if self.jobs[0].dated or self._extra or any(self._of_untold_sheets()):
            return None
        fingerprint = self._fingerprint(
            lambda origin: origin.identity(origin.earlier_state), in_format_1=True
        )
        files = [origin.files for origin in self.origins.values() if origin.files]

        def holds(paid: datetime, payload: bytes) -> bool:
            """Format 1 did not record when its files were written, so they must be older than the charge."""
            return all(paid >= one.written for one in files) and is_format_1(payload)

        return EarlierFingerprint(fingerprint, holds) if fingerprint else None


def _is_from_outside(error: Exception) -> bool:
    """Whether the machine or an engine gave out. Any other failure may be in arithmetic on noisy values.

    That includes SciPy's RuntimeError when it does not converge, and DuckDB's DataError when a noisy limit
    overflows. The other engines' errors arrive as `EngineError`.
    """
    if isinstance(error, EngineError | MemoryError | OSError) or interruption_behind(error):
        return True
    is_about_a_value = any(kind.__name__ == "DataError" for kind in type(error).__mro__)
    return "duckdb" in type(error).__module__ and not is_about_a_value


def _origins(jobs: Sequence[Job]) -> dict[Source, Origin]:
    wanted: dict[Source, set[str]] = {}
    for job in jobs:
        for name, columns in columns_used(job.query, job.question.columns).items():
            wanted.setdefault(job.sources[name], set()).update(columns)
    private = {source for job in jobs for source in job.private_sources.values()}
    by_period = jobs[0].dated is not None
    return {
        source: Origin(source, columns, by_period=by_period, is_public=source not in private)
        for source, columns in wanted.items()
    }
