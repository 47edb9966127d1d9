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
Sheet = Annotated[
    str | None,
    Option("--sheet", metavar="NAME", help="The sheet of a workbook, or the table of a database file."),
]
HeaderRows = Annotated[
    int | None,
    Option("--header-rows", metavar="N", help="How many rows the header has. The first names the columns."),
]
ColumnNames = Annotated[
    str | None, Option("--column-names", metavar="A,B,C", help="The columns of a file that has no header.")
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="Write the result to a .csv, .xlsx, .parquet or .json file."),
]
