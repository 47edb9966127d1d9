"""The three things to do with a publication: check it, rehearse it and publish it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, overload

from hushstat.errors import InputError
from hushstat.ledger.interruptions import telling_charges
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender
from hushstat.publications.file import read_publication
from hushstat.publications.report import Report, check_folder
from hushstat.releases.joint_answering import (
    Answered,
    check_stored,
    computed,
    joint_jobs,
    publish_jointly,
    purchase_of,
    shown_report,
    shown_tables,
)
from hushstat.releases.joint_job import JointJob
from hushstat.releases.receipt import REHEARSAL, Receipt
from hushstat.releases.result import from_bytes
from hushstat.releases.series import check_periods, stacked
from hushstat.releases.shown_report import ShownReport, ShownTable
from hushstat.sources.identity import likenesses
from hushstat.sources.paths import PathName

Given = PathName | Mapping[str, Any]


@dataclass(frozen=True)
class Quote:
    """What running a publication now would cost."""

    tables: int
    cost: Cost
    budget: str
    left: str | None  # in the budget afterwards; None if it is all stored and so free

    @property
    def epsilon(self) -> float:
        return float(self.cost.epsilon)

    @property
    def delta(self) -> float:
        return float(self.cost.delta)

    def __str__(self) -> str:
        tables = f"All {self.tables} tables are" if self.tables > 1 else "The table is"
        if self.left is None:
            return f"{tables} stored already, so running the publication costs nothing."
        if not self.cost.epsilon:
            return f"{tables} paid for already, so finishing the publication costs nothing."
        return (
            f"{tables} in order. Running the publication would cost {self.cost} in all, and leave the budget "
            f"{self.budget} with {self.left}. Nothing was spent."
        )


@overload
def run(
    publication: Given, out: PathName | None = None, *, period: object = None, check: Literal[True]
) -> Quote: ...
@overload
def run(
    publication: Given, out: PathName | None = None, *, period: object = None, rehearse: bool = False
) -> Report: ...
@telling_charges()
def run(
    publication: Given,
    out: PathName | None = None,
    *,
    period: object = None,
    check: bool = False,
    rehearse: bool = False,
) -> Report | Quote:
    """Publish every table of a TOML file, or of a dictionary like it, for one charge.

    `check` only gives the cost. `rehearse` gives figures that are not for publication, and charges nothing.
    """
    if check and rehearse:
        raise InputError("Ask for a check or for a rehearsal, not both.")
    read = read_publication(publication, period)
    jobs = joint_jobs(read.entries, read.options)
    if out is not None:
        check_folder(out, [str(entry.name) for entry in read.entries], read.inputs, is_rehearsal=rehearse)
    if check:
        return _quote(jobs)
    found = _rehearsed(jobs) if rehearse else publish_jointly(jobs, read.title)
    made = Report(
        shown_report(read.title, read.entries, found.tables), found.receipt, found.result, read.inputs
    )
    if out is not None:
        made.write(out)
    return made


def report(number: int) -> Report:
    """A stored report as it was first shown, at no cost and whatever has become of its source."""
    with Ledger() as ledger:
        stored = ledger.release(number)
        inputs = [name for name in ledger.sources(stored.budget) if likenesses(name)]  # whose files are there
    result, table = from_bytes(stored.payload)
    receipt = Receipt.of(stored, result.facts)
    if "selections" not in receipt:
        raise InputError(f"Release {number} is one table. Get it with: hushstat release show {number}")
    # A report of one table may have been paid for as a query with totals.
    shown = result.report or ShownReport(
        stored.description, [ShownTable("result", None, receipt["filter"], table)]
    )
    return Report(shown, receipt, result, inputs)


def _quote(jobs: Sequence[JointJob]) -> Quote:
    from hushstat.releases.joint_computing import opened_jointly

    with Ledger() as ledger:
        purchases = [purchase_of(job, ledger) for job in jobs]
        check_periods(purchases)
        check_stored(purchases, jobs[0])
        newest = max((one.id for one in ledger.releases(limit=1)), default=0)
        charges = ledger.try_out([purchase.request for purchase in purchases])
    new = {job: charge for job, charge in zip(jobs, charges, strict=True) if charge}
    cost, left = Cost(Fraction(0)), None
    for charge in new.values():
        left = charge.balance_after.describe_left()
        if charge.id > newest:  # or else it was interrupted, and is finished under its charge
            cost += charge.cost
    if new:
        first, *later = new
        with opened_jointly(first, later=later) as opened:  # every period reads the same columns
            purchases[0].checked_layouts(opened)
    return Quote(len(jobs[0].entries), cost, purchases[0].budget.name, left)


def _rehearsed(jobs: Sequence[JointJob]) -> Answered:
    """With real noise that no budget has paid for. Nothing is stored, and every run gives other figures."""
    from hushstat.releases.joint_computing import opened_jointly

    with Ledger() as ledger:
        concentrated = purchase_of(jobs[0], ledger).concentrated
    tables = []
    for job in jobs:
        cost = job.cost(concentrated=concentrated)
        with opened_jointly(job) as source:
            result = computed(source, Spender(cost, concentrated=concentrated))
        tables.append(shown_tables(job, result))
    facts = {
        "rehearsal": REHEARSAL,
        "question": job.description,
        "epsilon": float(cost.epsilon),
        "delta": float(cost.delta),
    }
    return Answered([stacked(same) for same in zip(*tables, strict=True)], Receipt(facts | result.facts))
