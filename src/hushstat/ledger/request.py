"""What a release asks of the ledger."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from datetime import datetime
from typing import NamedTuple

from hushstat.periods import Period
from hushstat.privacy.cost import Cost
from hushstat.records import record


class Pin(NamedTuple):
    """What a table held when its owner first called it by a version."""

    table: str
    version: str
    content: str
    scope: str = ""  # what else tells it from other tables of that name


class Dating(NamedTuple):
    """What gives a source's rows their period."""

    source: str
    by: str
    sheet: str | None = None  # where it is said which of a file's tables is read


class Claim(NamedTuple):
    """A table that a server offers."""

    budget: str
    places: Mapping[str, Collection[str]]  # by the name of its source
    datings: tuple[Dating, ...]


class EarlierFingerprint(NamedTuple):
    """A question's fingerprint in a ledger of format 1."""

    fingerprint: str
    holds: Callable[[datetime, bytes], bool]  # whether an answer of that time and payload is still right


@record
class Request:
    cost: Cost
    description: str
    budget: str | None = None
    fingerprint: str | None = None  # of the question and the data's version; None is never replayed
    sources: tuple[str, ...] = ()
    analyst: str | None = None  # a token's name; None is the owner
    questions: tuple[str, ...] = ()  # fingerprints without the data's version, by any of which it is resumed
    earlier: EarlierFingerprint | None = None
    places: Mapping[str, Collection[str]] = field(default_factory=dict)  # where each source keeps its rows
    pins: tuple[Pin, ...] = ()
    delta_is_default: bool = False  # then the cost's delta is the most, and the ledger may choose less
    period: Period | None = None  # which holds every private row that is read
    dated_by: tuple[Dating, ...] = ()
    is_report: bool = False  # then its result is a folder of files

    @property
    def own_fingerprint(self) -> str | None:
        """For an answer that is replayed to this analyst alone."""
        return self.fingerprint and self.analyst and f"{self.fingerprint} for {self.analyst}"

    def key(self, budget: str, fingerprint: str) -> str:
        identity = (budget, str(self.cost.epsilon), str(self.cost.delta), fingerprint)
        return hashlib.sha256(" ".join(identity).encode()).hexdigest()
