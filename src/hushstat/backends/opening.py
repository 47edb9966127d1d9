"""Choosing the engine for a release's sources, and opening it. Only the chosen engine is imported."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from hushstat.errors import InputError
from hushstat.sources.remote import home_engine, postgres_table

if TYPE_CHECKING:
    from hushstat.compile.session import Session

ENGINES = ("duckdb", "spark", "postgres")
_TITLES = {"spark": "Spark", "postgres": "PostgreSQL"}


def engine_for(sources: Iterable[object], engine: str | None = None) -> str:
    """The work goes to the data. Files and frames go to DuckDB unless another engine is named or needed."""
    if engine not in (None, *ENGINES):
        raise InputError(f"There is no engine {engine!r}. Choose one of: {', '.join(ENGINES)}.")
    sources = list(sources)
    homes = {home for home in map(home_engine, sources) if home}
    if len(homes) > 1:
        raise InputError("One release cannot read both Spark and PostgreSQL. Copy the smaller table over.")
    home = next(iter(homes), None)
    if home and engine not in (None, home):
        raise InputError(f"A {_TITLES[home]} table is computed on where it is. Leave out --engine {engine}.")
    if engine == "postgres" and not home:
        raise InputError("The postgres engine needs a source such as postgresql://host/database?table=name.")
    if len({postgres_table(url).database for url in _postgres_urls(sources)}) > 1:
        raise InputError(
            "The PostgreSQL tables of one release must be in one database. Copy the smaller over."
        )
    return home or engine or "duckdb"


@contextmanager
def open_session(
    sources: Iterable[object], engine: str | None = None, *, private: Iterable[object] = ()
) -> Iterator["Session"]:
    """A session on which each of these sources can be opened. `private` are those that hold people."""
    sources = list(sources)
    engine = engine_for(sources, engine)
    if engine == "postgres" and not all(map(home_engine, private)):
        raise InputError(
            "This would send a private file or frame to PostgreSQL, whose log could keep it. Store the "
            "private table there, or save the PostgreSQL table to a file."
        )
    with closing(_connect(engine, sources)) as session:
        yield session


def _postgres_urls(sources: list[object]) -> list[str]:
    return [str(source) for source in sources if home_engine(source) == "postgres"]


def _connect(engine: str, sources: list[object]) -> "Session":
    if engine == "postgres":
        from hushstat.backends.postgres import PostgresSession

        return PostgresSession(postgres_table(_postgres_urls(sources)[0]))
    if engine == "spark":
        from hushstat.backends.spark import SparkSession

        return SparkSession(sources)
    from hushstat.backends.duckdb import DuckDBSession

    return DuckDBSession()
