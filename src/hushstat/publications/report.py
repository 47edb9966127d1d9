"""A publication's finished tables, and the folder that they are written to."""

import json
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hushstat.errors import InputError
from hushstat.output import tables as output
from hushstat.publications.file import FORMAT_VERSION
from hushstat.releases.exports import REHEARSAL_MARK
from hushstat.releases.receipt import REHEARSAL, Receipt
from hushstat.releases.release import Release, naming_the_release
from hushstat.releases.result import Result
from hushstat.releases.shown_report import ShownReport
from hushstat.releases.standing import require_no_source
from hushstat.result_table import Field, ResultTable, Role
from hushstat.sources.paths import PathName

WORKBOOK, PAGE, METHODS, RECEIPT = "report.xlsx", "report.html", "methods.md", "receipt.json"
_MOST_ROWS_ON_A_SHEET = 100_000


class Report(Mapping[str, Release]):
    """Each table by its name."""

    def __init__(
        self, shown: ShownReport, receipt: Receipt, result: Result | None, inputs: Sequence[object] = ()
    ) -> None:
        self.title, self.receipt, self._result, self._inputs = shown.title, receipt, result, inputs
        self.is_rehearsal = "rehearsal" in receipt
        self._titles = {one.name: one.title for one in shown.tables}
        self.results = {one.name: one.table for one in shown.tables}
        self.tables = {
            one.name: Release(
                _marked(one.table) if self.is_rehearsal else one.table,
                Receipt({**receipt, "filter": one.filter}),
                result,
            )
            for one in shown.tables
        }

    def __getitem__(self, name: str) -> Release:
        return self.tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __repr__(self) -> str:
        return f"<Report: {', '.join(self.tables)}>\n{self.receipt}"

    def title_of(self, name: str) -> str:
        from hushstat.pages.release import default_title

        return self._titles[name] or default_title(self.results[name])

    @naming_the_release
    def write(self, folder: PathName) -> None:
        """A CSV file for each table, a workbook, a page, a methods note and the receipt.

        No file in the folder is replaced until all the new ones are whole.
        """
        from hushstat.publications.methods import methods_note
        from hushstat.publications.page import report_page

        check_folder(folder, self.tables, self._inputs, is_rehearsal=self.is_rehearsal)
        target = Path(folder).expanduser()
        target.mkdir(parents=True, exist_ok=True)
        about = {"receipt": self.receipt.to_json()}
        with tempfile.TemporaryDirectory(prefix=".hushstat-", dir=target) as temporary:
            scratch = Path(temporary)
            for name, release in self.tables.items():
                release.write(scratch / f"{name}.csv")
            output.write_workbook(self._sheets(), scratch / WORKBOOK, about)
            report_page(self).write(scratch / PAGE)
            (scratch / METHODS).write_text(methods_note(self), encoding="utf-8")
            receipt = json.dumps({"format_version": FORMAT_VERSION} | about, indent=1, ensure_ascii=False)
            (scratch / RECEIPT).write_text(receipt + "\n", encoding="utf-8")
            for file in list(scratch.iterdir()):
                file.replace(target / file.name)

    def _sheets(self) -> dict[str, output.Columns]:
        """A table that is too long to read in a spreadsheet points to its CSV file."""
        warning = {REHEARSAL_MARK: [REHEARSAL]} if self.is_rehearsal else {}
        return {
            name: release.columns
            if len(release) <= _MOST_ROWS_ON_A_SHEET
            else warning | {"note": [f"This table has {len(release):,} rows. They are in {name}.csv."]}
            for name, release in self.tables.items()
        }


def check_folder(
    folder: PathName, tables: Collection[str], inputs: Sequence[object], *, is_rehearsal: bool
) -> None:
    """Call it before anything is spent. It creates nothing."""
    target = Path(folder).expanduser()
    existing = next(path for path in (target, *target.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"Cannot write to {folder}: {existing} is a file. Choose a folder.")
    replaced = [f"{name}.csv" for name in tables]
    for name in (*replaced, WORKBOOK, PAGE, METHODS, RECEIPT):
        output.check_writable(target / name, inputs, (Path(name).suffix,), within=existing)
        require_no_source(target / name)
    if not is_rehearsal:
        _refuse_rehearsed_tables(target, replaced)


def _refuse_rehearsed_tables(folder: Path, replaced: Collection[str]) -> None:
    """A table that was dropped or renamed after a rehearsal would go out with the report, unpaid for."""
    for path in sorted(folder.glob("*.csv")):
        if path.name not in replaced and path.is_file():
            with path.open("rb") as file:
                if REHEARSAL_MARK.encode() in file.readline(len(REHEARSAL_MARK) + 4):
                    raise InputError(
                        f"{path} is left from a rehearsal, and must not go out with the report. Delete it, "
                        "or choose another folder."
                    )


def _marked(table: ResultTable) -> ResultTable:
    """On every row, so that no copied part loses the warning."""
    name = REHEARSAL_MARK
    while name in table.columns:
        name += "_"
    columns = {name: ["REHEARSAL: not for publication"] * len(table), **table.columns}
    return replace(
        table, columns=columns, fields=(Field(name, Role.LABEL, "Not for publication"), *table.fields)
    )
