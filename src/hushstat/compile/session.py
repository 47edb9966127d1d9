"""What a release needs from an engine. The SQL itself is written once, for all of them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from hushstat.dialects import Dialect, Select
from hushstat.kinds import Kind
from hushstat.sources.options import ReadOptions
from hushstat.sources.table import OpenTable


class Session(Protocol):
    """One release's connection to an engine. Closing it drops whatever it kept."""

    dialect: Dialect

    def open(
        self,
        source: object,
        options: ReadOptions | None = None,
        wanted: Collection[str] | None = None,
        person: str | None = None,
    ) -> OpenTable:
        """Only the `wanted` columns can be read, and only their kinds are sure. None wants all.

        The `person` column must have a type in which each person has one id.
        """

    def fetch(self, query: Select) -> dict[str, NDArray[Any]]:
        """Run a query. BIGINT without nulls comes as int64; other columns as objects, null as None."""

    def keep(self, query: Select) -> Select:
        """A query with the same rows that is cheap to read again, where the engine can store them."""

    def upload(self, columns: Mapping[str, tuple[Kind, Sequence[Any] | NDArray[Any]]]) -> Select:
        """A query over public values, which are bound as data and never written into SQL unescaped."""

    def close(self) -> None: ...
