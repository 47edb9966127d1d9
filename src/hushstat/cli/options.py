"""Options that every command which reads or writes a table spells the same way. Each defaults to None."""

from pathlib import Path
from typing import Annotated

from typer import Option

Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="Encoding of text files, such as gbk. UTF-8 if left out."),
]
DecimalMark = Annotated[
    str | None, Option("--decimal", metavar="MARK", help="The decimal mark in text: '.' or ','.")
]
DateFormat = Annotated[
    str | None, Option("--date-format", metavar="FMT", help="How dates are written, such as %d/%m/%Y.")
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet to read from a workbook.")]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Write the result to a .csv, .parquet or .json file.")
]
