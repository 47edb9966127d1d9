"""The files of Stata, SPSS and SAS. A labelled value is read as its code."""

from pathlib import Path

import numpy as np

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
        about = read(str(path), metadataonly=True, **how)[1]
        names = about.column_names
        choice = reading.choose(names, label)
        used = [names[p] for p in choice.positions]
        columns = read(str(path), usecols=used, row_limit=int(reading.names_only), **how)[0]
    except (library.ReadstatError, library.PyreadstatError, OverflowError) as error:
        raise InputError(
            f"Cannot read {label}: {shown(str(error), 200)}. Save it again, or as CSV."
        ) from None
    person = (own := reading.person_in(choice)) and names[choice.named[own]]
    if person in columns and about.readstat_variable_types[person] == "float":  # of 32 bits
        columns[person] = [value and np.float32(value) for value in columns[person]]
    return lists_part(reading, label, choice, [list(columns[name]) for name in used])
