"""How much a table may hold. Deadlines follow from it, so for a private table it is declared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.parsing import as_text
from hushstat.compile.session import Session
from hushstat.dialects import Select
from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.privacy.cells import in_sample
from hushstat.server.config import TableConfig
from hushstat.server.dialect import SERVER_DIALECT
from hushstat.server.prices import Size
from hushstat.sources.table import OpenTable

USUAL_BYTES = 40  # of a text column for each row of `capacity`, unless `text_bytes` names it
LONGEST_JOINED = 200  # in a table with one row for each person, whose values a join repeats


@dataclass(frozen=True)
class Capacity:
    rows: int
    sizes: Mapping[str, Size]  # of the text columns
    rows_per_person: int = 1

    @property
    def sampled_rows(self) -> int:
        """Of the one person in eight whom the mechanism's quick looks see."""
        return min(self.rows, self.rows // 5 + 10_000)


def capacity_of(session: Session, table: OpenTable, config: TableConfig) -> Capacity:
    """Refuses a private table that holds more than is declared. The messages are for the owner."""
    texts = [name for name, kind in table.columns.items() if kind is Kind.TEXT]
    outputs = {"n": "COUNT(*)"}
    for i, name in enumerate(texts):
        length = f"strlen({session.dialect.quoted(name)})"
        outputs |= {f"{how}{i}": f"CAST(COALESCE({how}({length}), 0) AS BIGINT)" for how in ("sum", "max")}
    found = {name: int(column[0]) for name, column in session.fetch(table.query.select(outputs)).items()}
    held = {name: (found[f"sum{i}"], found[f"max{i}"]) for i, name in enumerate(texts)}
    if config.public:
        return Capacity(found["n"], {name: Size(0, longest, longest) for name, (_, longest) in held.items()})

    if found["n"] > config.capacity:
        raise InputError(
            f"it has more rows than its capacity = {config.capacity:_}. Set that to a round number above its "
            "size, which analysts may learn."
        )
    declared = {table.find(name): most for name, most in config.text_bytes.items()}
    is_joined = config.one_row_per_person and config.person is not None
    usual = Size(0, USUAL_BYTES, LONGEST_JOINED if is_joined else USUAL_BYTES * config.capacity)
    sizes = {name: Size(0, declared[name], declared[name]) if name in declared else usual for name in texts}
    for name, (total, longest) in held.items():
        if total > sizes[name].mean * config.capacity or longest > sizes[name].longest:
            raise InputError(
                f"the column {name!r} holds long text. Hide it, or declare a round number of bytes that no "
                f'value exceeds, as in text_bytes = {{"{name}" = {10 ** len(str(longest))}}}.'
            )
    if config.person is None:
        return Capacity(config.capacity, sizes)
    most = 1 if config.one_row_per_person else min(config.rows_per_person, config.capacity)
    capacity = Capacity(config.capacity, sizes, most)
    _check_heaviest(session, table, table.find(config.person), capacity)
    _check_sample(session, table, table.find(config.person), capacity)
    return capacity


def _people(table: OpenTable, person: str) -> Select:
    identity = as_text(SERVER_DIALECT.quoted(person), table.columns[person], table.options, SERVER_DIALECT)
    return table.query.select(
        {"id": identity, "person": SERVER_DIALECT.quoted(table.prepared[person, "person"])}
    )


def _check_heaviest(session: Session, table: OpenTable, person: str, capacity: Capacity) -> None:
    each = _people(table, person).select({"n": "COUNT(*)"}, group_by=["person"])
    most = int(session.fetch(each.select({"n": "COALESCE(MAX(n), 0)"}))["n"][0])
    if most > capacity.rows_per_person:
        raise InputError(
            f"an id in {person!r} has over {capacity.rows_per_person:,} rows. Remove any id that stands for "
            f"many people, such as a guest's, or set rows_per_person = {10 ** len(str(most)):_}."
        )


def _check_sample(session: Session, table: OpenTable, person: str, capacity: Capacity) -> None:
    sample = _people(table, person).select({"n": "COUNT(*)"}, where=in_sample(SERVER_DIALECT))
    if (sampled := int(session.fetch(sample)["n"][0])) > capacity.sampled_rows:
        raise InputError(
            f"a few ids in {person!r} have a large part of its rows. Remove any id that stands for many "
            f"people, such as a guest's, or raise its capacity to a round number above {5 * sampled:_}."
        )


def require_numbers_apart(tables: Sequence[tuple[OpenTable, str]]) -> None:
    """Of tables with their person columns. Two ids that shared a number would count as one person."""
    if not tables:
        return
    everyone = " UNION ALL ".join(_people(table, person).text for table, person in tables)
    shared = SERVER_DIALECT.select(f"({everyone})", group_by=["person"], having="MIN(id) <> MAX(id)", limit=1)
    with DuckDBSession() as session:
        if len(session.fetch(shared)["one"]):
            raise InputError("By a rare chance, two ids drew the same number. Start the server again.")
