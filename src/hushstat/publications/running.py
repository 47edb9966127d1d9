"""The three things to do with a publication: check it, rehearse it and publish it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, overload

from hushstat.errors import InputError, already_paid
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender
from hushstat.publications.file import read_publication
from hushstat.publications.report import Report, check_folder
from hushstat.releases.joint_answering import (
    Answered,
    computed,
    joint_jobs,
    publish_jointly,
    purchase_of,
    shown_tables,
)
from hushstat.releases.joint_job import JointJob
from hushstat.releases.receipt import REHEARSAL, Receipt
from hushstat.releases.series import check_periods, stacked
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
def run(
    publication: Given,
    out: PathName | None = None,
    *,
    period: object = None,
    check: bool = False,
    rehearse: bool = False,
) -> Report | Quote:
    """Publish every table of a TOML file, or of a dictionary like it, for one charge. A rerun is free.

    `check` only gives the cost. `rehearse` gives figures that are not for publication, and charges nothing.
    """
    if check and rehearse:
        raise InputError("Ask for a check or for a rehearsal, not both.")
    read = read_publication(publication, period)
    jobs = joint_jobs(read.entries, read.options)
    if out is not None:
        check_folder(out, read, is_rehearsal=rehearse)
    if check:
        return _quote(jobs)
    report = Report(read, _rehearsed(jobs) if rehearse else publish_jointly(jobs))
    if out is not None:
        with writing(report):
            report.write(out)
    return report


def _quote(jobs: Sequence[JointJob]) -> Quote:
    from hushstat.releases.joint_computing import opened_jointly

    with Ledger() as ledger:
        purchases = [purchase_of(job, ledger) for job in jobs]
        check_periods(purchases)
        charges = ledger.try_out([purchase.request for purchase in purchases])
    new = {job: charge for job, charge in zip(jobs, charges, strict=True) if charge}
    cost, left = Cost(Fraction(0)), None
    for charge in new.values():
        cost, left = cost + charge.cost, charge.balance_after.describe_left()
    if new:
        with opened_jointly(next(iter(new))) as opened:  # every period reads the same columns
            purchases[0].new_layouts(opened)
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


def writing(report: Report) -> AbstractContextManager[None]:
    outcome = "The publication is paid for and stored. Run it again to write it at no cost."
    return nullcontext() if report.is_rehearsal else already_paid(outcome)
