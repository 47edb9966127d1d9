"""The files of Stata, SPSS and SAS. A labelled value is read as its code."""

from pathlib import Path

from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.frames import lists_part
from hushstat.sources.parts import Part, Reading, combined
from hushstat.sources.table import OpenTable, shown


def open_statistical(reading: Reading, files: list[Path]) -> OpenTable:
    return combined(reading, [_part(reading, path, reading.label_of(path, files)) for path in files])


def _part(reading: Reading, path: Path, label: str) -> Part:
    library, suffix = require("pyreadstat", "statistical"), path.suffix.lower()[1:]
    read = getattr(library, f"read_{ {'zsav': 'sav', 'xpt': 'xport'}.get(suffix, suffix) }")
    # As lists, because in a frame one missing value would turn a column's integers into floats.
    how = {"output_format": "dict"}
    if reading.options.encoding and suffix != "por":
        how["encoding"] = reading.options.encoding
    try:
        names = read(str(path), metadataonly=True, **how)[1].column_names
        choice = reading.choose(names, label)
        used = [names[p] for p in choice.positions]
        columns = read(str(path), usecols=used, row_limit=int(reading.names_only), **how)[0]
    except (library.ReadstatError, library.PyreadstatError, OverflowError) as error:
        raise InputError(
            f"Cannot read {label}: {shown(str(error), 200)}. Save it again, or as CSV."
        ) from None
    return lists_part(reading, label, choice, [list(columns[name]) for name in used])
