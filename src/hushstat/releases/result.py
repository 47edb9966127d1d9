"""What a release consists of, and the bytes that the ledger keeps of it.

Format 2: a line of JSON, then the columns that it lists, each as little-endian numbers or as a JSON list.
Format 1 was the same without `layout`, which says what each column of the shown table is for, `spans`,
`measurements`, `measured_tables`, `report` and `key_kinds`.
"""

import json
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import numpy as np

from hushstat.errors import LedgerError
from hushstat.kinds import Kind
from hushstat.measure.measured import Measurements
from hushstat.query.expressions import Value
from hushstat.query.released import Triple
from hushstat.query.spelled import kind_of
from hushstat.records import record
from hushstat.releases.migrations import facts_of_format_1, table_of_format_1
from hushstat.releases.shown_report import ShownReport, ShownTable
from hushstat.releases.stored_measurements import MeasuredTable, packed, unpacked
from hushstat.result_table import ResultTable

FORMAT_VERSION = 2
_MOMENTS = {"datetime": datetime, "date": date}


@record
class Result:
    """In the query's canonical order, so that it can be shown again to any spelling of the question."""

    keys: list[list[Value]]
    figures: list[Triple]
    facts: dict[str, Any]  # for the receipt
    spans: Sequence[float | None] = ()  # how far apart each statistic's figures could be, where that is known
    measurements: Measurements | None = None
    measured_tables: Sequence[MeasuredTable] = ()  # in their place, where several were measured together
    report: ShownReport | None = None
    key_kinds: Sequence[
        Kind
    ] = ()  # which the keys do not show, if there are none or a remainder is among them

    def kind_of_key(self, position: int) -> Kind:
        return self.key_kinds[position] if self.key_kinds else kind_of(self.keys[position])


def to_bytes(result: Result, table: ResultTable | None = None) -> bytes:
    """`table` is the result as it was first shown. Equal columns are stored once."""
    table = table if table is not None else ResultTable({})
    stored: dict[tuple[str, bytes], int] = {}

    def place(column: Any) -> int:
        return stored.setdefault(_encoded(column), len(stored))

    def placed(shown: ResultTable) -> dict[str, Any]:
        return {"table": {name: place(one) for name, one in shown.columns.items()}, "layout": shown.layout()}

    header = {
        "format_version": FORMAT_VERSION,
        "keys": [place(column) for column in result.keys],
        "figures": [[place(column) for column in triple] for triple in result.figures],
        **placed(table),
        "facts": result.facts,
        "spans": result.spans,
        "key_kinds": result.key_kinds,
        "measurements": packed(result.measurements, place),
        "measured_tables": packed(result.measured_tables, place),
    }
    if report := result.report:
        tables = [vars(one) | {"table": placed(one.table)} for one in report.tables]
        header["report"] = vars(report) | {"tables": tables}
    header["columns"] = [(form, len(data)) for form, data in stored]
    return b"".join([json.dumps(header).encode(), b"\n", *(data for _, data in stored)])


def from_bytes(payload: bytes) -> tuple[Result, ResultTable]:
    start = payload.index(b"\n") + 1
    header = json.loads(payload[:start])
    if header["format_version"] > FORMAT_VERSION:
        raise LedgerError("This release was stored by a newer hushstat. Upgrade hushstat to read it.")
    columns = []
    for form, size in header["columns"]:
        columns.append(_decoded(form, memoryview(payload)[start : start + size]))
        start += size
    figures = [(columns[value], columns[low], columns[high]) for value, low, high in header["figures"]]
    keys = [columns[i] for i in header["keys"]]
    if header["format_version"] == 1:
        shown = {name: columns[i] for name, i in header["table"].items()}
        return Result(keys, figures, facts_of_format_1(header["facts"])), table_of_format_1(shown)

    def table_at(placed: dict[str, Any]) -> ResultTable:
        return ResultTable.with_layout({n: columns[i] for n, i in placed["table"].items()}, placed["layout"])

    if report := header.get("report"):
        tables = [ShownTable(**one | {"table": table_at(one["table"])}) for one in report["tables"]]
        report = ShownReport(**report | {"tables": tables})
    measurements, measured = unpacked([header["measurements"], header.get("measured_tables", [])], columns)
    kinds = [*map(Kind, header.get("key_kinds", ()))]
    result = Result(keys, figures, header["facts"], header["spans"], measurements, measured, report, kinds)
    return result, table_at(header)


def is_format_1(payload: bytes) -> bool:
    return bool(json.loads(payload[: payload.index(b"\n")])["format_version"] == 1)


def _encoded(column: Any) -> tuple[str, bytes]:
    if isinstance(column, np.ndarray):
        form = "<i8" if column.dtype.kind == "i" else "<f8"
        return form, column.astype(form, copy=False).tobytes()
    first = next((value for value in column if value is not None), None)
    form = next((name for name, kind in _MOMENTS.items() if isinstance(first, kind)), "json")
    return form, json.dumps(column, default=str).encode()


def _decoded(form: str, data: memoryview) -> Any:
    if form.startswith("<"):
        return np.frombuffer(data, form).copy()
    values = json.loads(bytes(data))
    return values if form == "json" else [value and _MOMENTS[form].fromisoformat(value) for value in values]
