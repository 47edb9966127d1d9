"""What the crowd commands spell, read and say the same way."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hushstat.cli.options import ColumnNames, DecimalMark, Encoding, HeaderRows, Sheet
from hushstat.errors import InputError

CampaignFile = Annotated[Path, Argument(metavar="CAMPAIGN.json", help="The campaign's file.")]
Range = Annotated[
    str | None, Option("--range", metavar="LO:HI", help="The public range of numbers; others are clamped.")
]
Log = Annotated[bool, Option("--log", help="Treat the range on a log scale.")]
LabelList = Annotated[str | None, Option("--labels", metavar="A,B,C", help="The labels to choose from.")]
MaxReports = Annotated[int | None, Option(metavar="K", help="The most reports that one worker sends.")]
Mechanism = Annotated[
    str,
    Option(
        metavar="NAME",
        help="auto, tuned-wave, square-wave, piecewise, laplace, randomised-response or projective.",
    ),
]


@dataclass(frozen=True)
class TableOptions:
    """How a table of readings or reports is laid out and saved."""

    worker_column: Annotated[str, Option(metavar="COL", help="The column that names the worker.")] = "worker"
    task_column: Annotated[str, Option(metavar="COL", help="The column that names the task.")] = "task"
    value_column: Annotated[
        str | None, Option(metavar="COL", help="The column of values, or of reports.")
    ] = None
    round_column: Annotated[
        str | None, Option(metavar="COL", help="The column of rounds, if not `round`.")
    ] = None
    encoding: Encoding = None
    decimal: DecimalMark = None
    sheet: Sheet = None
    header_rows: HeaderRows = None
    column_names: ColumnNames = None

    def arguments(self) -> dict[str, Any]:
        """As the functions of `hs.crowd` take them."""
        from hushstat.sources.options import ReadOptions

        return {
            "worker": self.worker_column,
            "task": self.task_column,
            "value": self.value_column,
            "round": self.round_column,
            "options": ReadOptions(
                self.encoding,
                self.decimal,
                sheet=self.sheet,
                header_rows=self.header_rows,
                column_names=self.column_names,
            ),
        }


def parse_range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--range must look like 0:100 or -20:120; got {text!r:.40}.") from None
    return low, high


def split_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


def say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
