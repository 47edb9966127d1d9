"""Arrow tables and the files that are read into them: Feather, ORC and Delta Lake."""

from pathlib import Path
from typing import Any

from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.formats import Format, format_of
from hushstat.sources.ids import unfit_id
from hushstat.sources.parquet import refuse_periods, saved_periods
from hushstat.sources.parts import Part, Reading, combined, stored_part
from hushstat.sources.table import Choice, OpenTable, shown

_PER_SECOND = {"s": 1, "ms": 1000}
_SECONDS_TO_YEAR_10000 = 253_402_300_800


def arrow_part(reading: Reading, label: str, choice: Choice, columns: list[Any]) -> Part:
    """`columns` are those at `choice.positions`."""
    if (person := reading.person_in(choice)) and person in choice.chosen:
        ids = columns[choice.positions.index(choice.chosen[person])].type
        if getattr(own := getattr(ids, "value_type", ids), "scale", 0) and not _fits_duckdb(own):
            raise unfit_id(person, label, str(own))
    table = require("pyarrow", "frames").table({f"c{i}": _scannable(c) for i, c in enumerate(columns)})
    widened = [f"c{i}" for i, column in enumerate(columns) if "halffloat" in str(column.type)]
    return stored_part(reading, label, choice, reading.connection.register(table), widened)


def open_arrow_files(reading: Reading, files: list[Path]) -> OpenTable:
    arrow, parts = require("pyarrow", "frames"), []
    for path in files:
        label = reading.label_of(path, files)
        try:
            parts.append(_file_part(reading, label, path))
        except arrow.ArrowException as error:
            raise InputError(f"Cannot read {label}: {shown(str(error), 200)}") from None
    return combined(reading, parts)


def _file_part(reading: Reading, label: str, path: Path) -> Part:
    arrow = require("pyarrow", "frames")
    with arrow.OSFile(str(path)) as file:
        if format_of(path) is Format.ORC:
            orc = require("pyarrow.orc", "frames").ORCFile(file)
            choice = reading.choose(orc.schema.names, label)
            names = [orc.schema.names[p] for p in choice.positions]
            return arrow_part(reading, label, choice, orc.read(names).select(names).columns)
        read = arrow.ipc.open_file if file.read(6) == b"ARROW1" else arrow.ipc.open_stream
        file.seek(0)
        choice = reading.choose(read(file).schema.names, label)
        file.seek(0)
        table = read(file, options=arrow.ipc.IpcReadOptions(included_fields=choice.positions)).read_all()
        if read is arrow.ipc.open_stream and file.tell() < file.size():
            raise InputError(f"{label} goes on after its table. Keep each stream as a file of its own.")
        refuse_periods((table.schema.metadata or {}).get(b"pandas", b"{}"), choice, label)
        return arrow_part(reading, label, choice, table.columns)


def open_delta(reading: Reading, files: list[Path]) -> OpenTable:
    """The table's latest version, as its log defines it."""
    delta, arrow = require("deltalake", "delta"), require("pyarrow", "delta")
    try:
        table = delta.DeltaTable(files[0])
        if any("://" in uri and not uri.startswith("file://") for uri in table.file_uris()):
            raise InputError(f"{reading.label} has files on another machine. Read it into a Spark DataFrame.")
        fields = table.schema().fields
        choice = reading.choose(names := [field.name for field in fields], reading.label)
        for name, position in choice.chosen.items():
            if fields[position].metadata.get("ARROW:extension:name") == "pandas.period":
                raise saved_periods(name, reading.label)
        batches = arrow.RecordBatchReader.from_stream(table.scan([names[p] for p in choice.positions]))
        rows = reading.connection.register(batches.schema.empty_table() if reading.names_only else batches)
        # The batches can be read only once. Stored, they can also spill to disk.
        stored = reading.connection.store(f"SELECT * FROM {rows}", retry=False)
    except (delta.exceptions.DeltaError, arrow.ArrowException) as error:
        raise InputError(f"Cannot read {reading.label} as Delta Lake: {shown(str(error), 200)}") from None
    return combined(reading, [stored_part(reading, reading.label, choice, stored)])


def _fits_duckdb(decimal: Any) -> bool:
    return bool(0 <= decimal.scale <= decimal.precision <= 38)


def _scannable(column: Any) -> Any:
    """The same values, in a type that DuckDB takes and on which no value can make it fail."""
    arrow = require("pyarrow", "frames")
    types, own = arrow.types, column.type
    if types.is_dictionary(own) and str(own.value_type) not in ("string", "large_string", "string_view"):
        return _scannable(column.cast(own.value_type))
    if types.is_float16(own):
        return column.cast(arrow.float32())
    if types.is_decimal(own):
        if _fits_duckdb(own):
            return column.cast(arrow.decimal128(own.precision, own.scale))
        # As text a long id keeps every digit, and a number reaches the nearest double.
        digits = column.cast(arrow.large_string())
        return digits.cast(arrow.float64()) if own.scale else digits
    if types.is_timestamp(own) and own.unit in _PER_SECOND:
        compute = require("pyarrow.compute", "frames")
        ticks, most = column.cast(arrow.int64()), _SECONDS_TO_YEAR_10000 * _PER_SECOND[own.unit]
        in_range = compute.and_(compute.greater(ticks, -most), compute.less(ticks, most))
        return compute.if_else(in_range, ticks, None).cast(arrow.timestamp(own.unit))
    return column.cast(arrow.timestamp(own.unit)) if types.is_timestamp(own) and own.tz else column
