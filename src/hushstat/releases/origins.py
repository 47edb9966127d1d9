"""Which rows a source stands for, as the ledger must know it to replay answers and to keep budgets.

A stored answer is given only for the same rows. Whether it is given follows from the owner's acts alone:
a file written again, another frame, a named version or a period.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from hushstat.errors import InputError
from hushstat.ledger.request import Pin
from hushstat.sources.identity import (
    Files,
    drawn_from,
    footprint,
    given_path,
    is_lazy,
    likenesses,
    source_name,
    source_version,
)
from hushstat.sources.options import ReadOptions
from hushstat.sources.paths import is_path
from hushstat.sources.remote import home_engine

if TYPE_CHECKING:
    from hushstat.backends.locating import Location


@dataclass(frozen=True, eq=False)
class Source:
    data: object = field(repr=False)
    options: ReadOptions = field(default_factory=ReadOptions)
    version: str | None = None  # named by the owner, in place of the one that the data shows
    name: str | None = None  # of the original, where `data` is a server's copy whose version it has pinned
    label: str | None = None  # the owner's name for a frame
    declared: str = ""  # what a server's owner says of its columns, which changes what a query means
    places: frozenset[str] = frozenset()  # where the original of such a copy is kept
    given_as: str | None = None  # and the path by which its owner named it
    viewpoint: str | None = None  # and, in a database, what else decided its rows
    is_public: bool = False  # its owner has declared it to be about nobody
    person: str | None = None  # or named this column for whose rows they are
    budget: str | None = None  # that its owner has named for it alone

    def __post_init__(self) -> None:
        if self.version is not None and not self.version.strip():  # as from a variable that was not set
            raise InputError("The version is empty. Give it a name, or leave it out.")

    @property
    def ledger_name(self) -> str | None:
        """As it is now: a link can be pointed elsewhere, and the working folder can change."""
        return self.name or source_name(self.data)


def full_footprint(data: object) -> frozenset[str]:
    """With what only a table's own engine can tell."""
    return footprint(data) | (_located(data).places if home_engine(data) else frozenset())


def private_places(data: object, public: Collection[str]) -> frozenset[str]:
    """Where a table that has these `public` places must not meet a private source.

    A Spark view or frame may join a public table, but not all that it reads can be public.
    """
    if not home_engine(data):
        return footprint(data) | likenesses(data)
    found = _located(data)
    is_private = found.behind.are_all_among(drawn_from(public))
    return footprint(data) | found.places | (found.behind.places if is_private else frozenset())


def viewpoint_of(data: object) -> str | None:
    return _located(data).viewpoint if home_engine(data) else None


class Origin:
    """A source as it is now. `wanted` are the columns that are read."""

    def __init__(self, source: Source, wanted: Collection[str], *, by_period: bool, is_public: bool) -> None:
        self.source, self.wanted, data = source, wanted, source.data
        self.ledger_name = source.ledger_name
        self.is_copy, self._by_period = source.name is not None, by_period
        self.files = Files(data) if is_path(data) and not home_engine(data) and not self.is_copy else None
        self._location = _located(data) if home_engine(data) else None
        self._is_database = bool(self.files and self.files.is_database)
        self.pin: Pin | None = None
        # A frame or a database table has no bytes to compare, so its rows stand for its content.
        needs_content = (is_public or source.version is not None) and not (by_period or self.is_copy)
        self._digest = _rows_digest(source, wanted) if needs_content and not self.files else ""
        kind = "dated frame" if by_period else "frame"
        self.title = self.ledger_name or f"the {kind} {source.label or 'with no name'}"
        # A period's answer must outlast the file that a link such as latest.csv points to.
        self.name = (
            (source.given_as or given_path(data))
            if by_period and (self.files or source.given_as)
            else self.ledger_name
        )
        self.state = (self._state_by_period if by_period else self._state)(is_public)

    @property
    def places(self) -> frozenset[str]:
        if self.is_copy:
            return self.source.places
        remote = self._location.places if self._location else frozenset()
        return footprint(self.source.data) | likenesses(self.source.data) | remote

    @property
    def is_temporary_view(self) -> bool:
        """Like a frame's, its name says nothing about its rows."""
        return self._location is not None and self._location.viewpoint is None

    @property
    def may_choose_sheet(self) -> bool:
        """Whether it is left to the wanted columns which of a file's tables is read."""
        return self.files is not None and self.files.can_hold_tables and not self.source.options.sheet

    def identity(self, state: str | None) -> str | None:
        """None if a change could pass unnoticed, so that nothing may be replayed."""
        return state and self._identity(self.name, state)

    def whatever_it_holds(self, *, as_given: bool) -> str:
        """Finds an interrupted release. `as_given` keeps a link's name, wherever it is pointed."""
        name = given_path(self.source.data) if self.files and as_given else self.name
        return self._identity(name, name or self.title)

    def _identity(self, name: str | None, state: str) -> str:
        return json.dumps([name, state, self.source.options.identity()])

    @property
    def earlier_state(self) -> str | None:
        """As a ledger of format 1 had it, where the time of a charge can show that it read these rows."""
        if self.is_copy:
            return self.state
        if self.files is None or self._is_database:  # format 1 counted a Delta table's deleted rows
            return None
        if self.source.version is None:
            return self._quick_digest
        # No time shows that a file has left a folder.
        return f"named {self.source.version}" if self.files.is_single else None

    def require_unchanged(self, *, is_computed: bool) -> None:
        """Once when the source has been opened, and once when the result has been computed."""
        if self._digest and (self._location or is_lazy(self.source.data)):
            # Spark reads to the end. The others hold the rows still from the moment that they are opened.
            is_due = is_computed == (home_engine(self.source.data) == "spark")
            if is_due and _rows_digest(self.source, self.wanted) != self._digest:
                raise InputError(
                    f"The rows of {self.title} changed while they were read, so no version can stand for "
                    "them. Release from a copy that stays as it is, or from private rows without a version."
                )
        if self._is_database and (is_computed or self.state is None or self._by_period):
            return  # it is read whole on opening, from a snapshot, while others may go on writing
        try:
            is_same = self.files is None or Files(str(self.source.data)).stamp == self.files.stamp
        except InputError:
            is_same = False
        if not is_same:
            raise InputError(f"{self.title} changed while it was read. Wait until it is completely written.")

    @cached_property
    def _quick_digest(self) -> str | None:
        return self.files.quick_digest() if self.files else None

    def _state(self, is_public: bool) -> str | None:
        source, version = self.source, self.source.version
        if self.is_copy:
            return f"named {version}"
        if version is None and is_public:  # its content is no secret, so equal rows may share an answer
            return self.files.content() + self.files.partitions if self.files else self._digest
        if version is None and self._is_database:
            return None  # a replay would tell readers that nobody's rows had changed
        if version is None:
            return f"{self._quick_digest} {self.files.stamp}" if self.files else source_version(source.data)
        if self.files:
            self.pin = Pin(self.title, version, self.files.content())
            return json.dumps([version, self.pin.content]) + self.files.partitions
        # Only what is read is compared: frames of other columns may well share a version, and a database
        # may withhold a column.
        columns = ", ".join(sorted(map(str.casefold, self.wanted)))
        name = self.ledger_name or source.label or "given as a frame with no name"
        viewpoint = (self._location and self._location.viewpoint) or ""
        self.pin = Pin(f"{name} (columns: {columns or 'none'})", version, self._digest, viewpoint)
        # With the name, or two tables would share an answer exactly when their rows were equal.
        return json.dumps([version, self.pin.content, name, viewpoint])

    def _state_by_period(self, is_public: bool) -> str:
        """A period's answer stands however the source grows, so the source goes by its name alone."""
        source = self.source
        if self.is_copy:
            return json.dumps(["by period", source.declared, source.viewpoint])
        if self.ledger_name is None and source.label is None:
            raise InputError(
                "A frame needs a name to be released by period, so that it is recognised when it has grown. "
                f"Give one, as in hs.{'public' if is_public else 'protect'}(frame, name='purchases', ...)."
            )
        viewpoint = self._location and self._location.viewpoint
        return json.dumps(["by period", source.version, self.name or source.label, viewpoint])


def _located(data: object) -> "Location":
    from hushstat.backends.locating import locate  # a file's replay needs no engine

    return locate(data)


def _rows_digest(source: Source, wanted: Collection[str]) -> str:
    from hushstat.backends.locating import rows_digest

    return rows_digest(source.data, source.options, wanted)
