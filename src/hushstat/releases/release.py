"""A published table with its receipt."""

import io
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from hushstat.errors import InputError
from hushstat.ledger.interruptions import how_to_show
from hushstat.output import tables as output
from hushstat.releases.receipt import Receipt
from hushstat.releases.result import Result
from hushstat.releases.standing import require_no_source
from hushstat.releases.stored_measurements import (
    MOST_ENTRIES_KEPT,
    joint_measurement_table,
    measurement_table,
)
from hushstat.result_table import ResultTable
from hushstat.sources.paths import PathName

_ROWS_SHOWN = 20
Given = ParamSpec("Given")
Made = TypeVar("Made")


def naming_the_release(method: Callable[Given, Made]) -> Callable[Given, Made]:
    """In publish().write(path), a failure loses the object, and asking again may be a new charge."""

    @wraps(method)
    def noting(*given: Given.args, **named: Given.kwargs) -> Made:
        try:
            return method(*given, **named)
        except Exception as error:
            shown: Any = given[0]
            if shown._result and "id" in shown.receipt and not getattr(error, "__notes__", None):
                how = how_to_show(shown.receipt["id"], is_report=bool(shown._result.report))
                error.add_note(f"Release {shown.receipt['id']} is paid for and stored. {how}")
            raise

    return noting


class Release:
    def __init__(self, table: ResultTable, receipt: Receipt, result: Result | None = None) -> None:
        self.table, self.receipt, self._result = table, receipt, result

    @property
    def columns(self) -> dict[str, Any]:
        return self.table.columns

    def __len__(self) -> int:
        return len(self.table)

    def rows(self) -> list[dict[str, Any]]:
        """Plain Python values, with None where a figure is unknown."""
        return output.plain_rows(self.columns)

    @naming_the_release
    def to_pandas(self) -> Any:
        return output.to_pandas(self.columns)

    @naming_the_release
    def to_polars(self) -> Any:
        return output.to_polars(self.columns)

    @naming_the_release
    def to_arrow(self) -> Any:
        return output.to_arrow(self.columns)

    @naming_the_release
    def write(self, path: PathName) -> None:
        """As .csv, .xlsx, .parquet or .json. Parquet and JSON files carry the receipt."""
        require_no_source(Path(path))
        output.write_table(self.columns, path, {"receipt": self.receipt.to_json()})

    @naming_the_release
    def measurements(self) -> dict[str, Any]:
        """The noisy measurements behind the figures, with their variances. They are as safe to share."""
        if self._result and self._result.measured_tables:
            return joint_measurement_table(self._result.measured_tables)
        if self._result is None or self._result.measurements is None:
            raise InputError(
                "No measurements are stored with this answer. For periods, ask for one at a time. "
                f"Tables that were measured together keep theirs up to {MOST_ENTRIES_KEPT:,} entries."
            )
        keys = dict(zip(self.receipt["keys"], self._result.keys, strict=True))
        return measurement_table(
            self._result.measurements, keys, [one["of"] for one in self.receipt["measurements"]]
        )

    @naming_the_release
    def write_measurements(self, path: PathName) -> None:
        require_no_source(Path(path))
        output.write_table(self.measurements(), path, {"receipt": self.receipt.to_json()})

    @naming_the_release
    def report(self, path: PathName, title: str | None = None) -> None:
        """Write one self-contained .html page with charts, the table and the receipt."""
        from hushstat.pages.release import release_page

        release_page(self.table, self.receipt, self.receipt.lines(), title).write(path)

    def _repr_html_(self) -> str:
        from hushstat.pages.release import release_summary

        return release_summary(self.table, self.receipt.lines()).markup

    def __repr__(self) -> str:
        text = io.StringIO()
        output.print_aligned(self.columns, text, self.table.fields, _ROWS_SHOWN, "rows() gives them all.")
        return f"{text.getvalue()}{self.receipt}"
