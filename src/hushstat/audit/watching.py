"""One release, run without a ledger, with everything that passes the seam written down."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from hushstat.audit.cases import Case
from hushstat.compile.session import Session
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Integers, Spender, Step
from hushstat.releases.computing import opened
from hushstat.releases.job import Job
from hushstat.releases.joint_computing import opened_jointly
from hushstat.releases.result import Result

Key = tuple[Any, ...]


@dataclass(frozen=True)
class Noising:
    step: Step
    totals: Integers
    noisy: Integers


@dataclass(frozen=True)
class Selecting:
    step: Step
    threshold: int
    weights: dict[Key, int]
    named: dict[Key, int]  # with their noisy weights


Event = Noising | Selecting


class Diverged(Exception):
    """A replay took another step than the recording did."""


class WatchedSession:
    """Remembers the keys that the engine last gave, which the seam itself never sees.

    With `shuffled`, rows come in another order, as they may on any engine.
    """

    def __init__(self, session: Session, *, shuffled: bool) -> None:
        self._session, self._shuffled = session, shuffled
        self.key_columns: list[NDArray[Any]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def fetch(self, query: Any) -> dict[str, NDArray[Any]]:
        found = self._session.fetch(query)
        if self._shuffled:
            order = np.random.default_rng(0).permutation(len(next(iter(found.values()))))
            found = {name: column[order] for name, column in found.items()}
        self.key_columns = [c for name, c in found.items() if re.fullmatch(r"k\d+", name)] or self.key_columns
        return found


class Watcher(Spender):
    """Records the real noise or, given an `earlier` run, hands out that run's noisy figures instead."""

    def __init__(
        self, case: Case, cost: Cost, session: WatchedSession, earlier: Sequence[Event] | None
    ) -> None:
        super().__init__(cost, concentrated=case.concentrated)
        self.events: list[Event] = []
        self._phantoms, self._session, self._earlier = case.phantoms, session, earlier

    def noisy(self, step: Step, totals: Integers) -> Integers:
        if self._earlier is None:
            noisy = super().noisy(step, totals)
        else:
            before = self._follow(step)
            if not isinstance(before, Noising) or before.totals.shape != totals.shape:
                raise Diverged(f"{step.purpose} has another shape")
            noisy = before.noisy
        self.events.append(Noising(step, totals.copy(), noisy.copy()))
        return noisy + (self._phantoms if step.sensitivity == noisy.size == 1 else 0)

    def passing(self, step: Step, weights: Integers, threshold: int) -> tuple[Integers, Integers]:
        keys = list(zip(*(column.tolist() for column in self._session.key_columns), strict=True))
        by_key = dict(zip(keys, weights.tolist(), strict=True))
        if self._earlier is None:
            chosen, noisy = super().passing(step, weights, threshold)
        else:
            before = self._follow(step)
            if not isinstance(before, Selecting) or before.threshold != threshold:
                raise Diverged(f"{step.purpose} has another threshold")
            chosen = np.array([i for i, key in enumerate(keys) if key in before.named], np.int64)
            noisy = np.array([before.named[keys[i]] for i in chosen], np.int64)
        named = {keys[i]: weight for i, weight in zip(chosen.tolist(), noisy.tolist(), strict=True)}
        self.events.append(Selecting(step, threshold, by_key, named))
        return chosen, noisy

    def _follow(self, step: Step) -> Event:
        assert self._earlier is not None
        before = next(iter(self._earlier[len(self.steps) :]), None)
        if before is None or before.step != step:
            raise Diverged(f"step {len(self.steps) + 1} became {step}, from {before and before.step}")
        self.steps.append(step)
        return before


@dataclass(frozen=True)
class Run:
    cost: Cost
    concentrated: bool
    events: list[Event]
    result: Result
    warnings: list[str]

    @property
    def steps(self) -> list[Event]:
        """One event for each step: a selection stands for the noise that was drawn inside it."""
        inner = {id(event.step) for event in self.events if isinstance(event, Selecting)}
        return [e for e in self.events if isinstance(e, Selecting) or id(e.step) not in inner]


def watched_run(case: Case, table: object, earlier: Run | None = None) -> Run:
    job = case.job(table)
    cost = job.cost(concentrated=case.concentrated)
    opener = opened(job, check=False) if isinstance(job, Job) else opened_jointly(job, check=False)
    with _heard() as heard, opener as source:  # as for an analyst
        session = WatchedSession(source.session, shuffled=earlier is not None)
        watcher = Watcher(case, cost, session, earlier.steps if earlier else None)
        result = replace(source, session=cast(Session, session)).compute(watcher)
    return Run(cost, case.concentrated, watcher.events, result, heard)


@contextmanager
def _heard() -> Iterator[list[str]]:
    heard: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        warnings.simplefilter("always", UserWarning)
        yield heard
    heard += [str(w.message) for w in caught if issubclass(w.category, RuntimeWarning | UserWarning)]
