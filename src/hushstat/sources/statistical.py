"""The files of Stata, SPSS and SAS. A labelled value is read as its code."""

import mmap
import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import time
from pathlib import Path

import numpy as np

from hushstat.errors import InputError
from hushstat.extras import require
from hushstat.sources.codes import Codes
from hushstat.sources.frames import lists_part
from hushstat.sources.ids import EXACT_IN_A_DOUBLE, rounded_id
from hushstat.sources.parts import Part, Reading, combined
from hushstat.sources.table import OpenTable, shown

_DAY = 24 * 60 * 60
_MEMBER = b"HEADER RECORD*******MEMB"  # begins each data set in a SAS transport file
_SAS_SPARE_BITS = {"sas7bdat": 11, "xpt": 8}  # of a number, which hold none of its digits
_CARD_BYTES = 80  # such a file is filled out to a multiple


def open_statistical(reading: Reading, files: list[Path]) -> OpenTable:
    codes = Codes()
    table = combined(reading, [_part(reading, path, reading.label_of(path, files), codes) for path in files])
    return replace(table, has_coded_ids=codes.are_ids)


def _part(reading: Reading, path: Path, label: str, codes: Codes) -> Part:
    library, suffix = require("pyreadstat", "statistical"), path.suffix.lower()[1:]
    read = getattr(library, f"read_{ {'zsav': 'sav', 'xpt': 'xport'}.get(suffix, suffix) }")
    # As lists, because in a frame one missing value would turn a column's integers into floats.
    how = {"output_format": "dict"}
    if reading.options.encoding and suffix != "por":
        how["encoding"] = reading.options.encoding
    try:
        about = read(str(path), metadataonly=True, **how)[1]
        if suffix == "xpt":
            _require_one_whole_member(path, label)
        names = about.column_names
        choice = reading.choose(names, label)
        used = [names[p] for p in choice.positions]
        columns = read(str(path), usecols=used, row_limit=int(reading.names_only), **how)[0]
        _refuse_periods(about.original_variable_types, used, label)
        if clocks := [name for name in used if suffix != "dta" and time in set(map(type, columns[name]))]:
            _refuse_durations(
                read(str(path), usecols=clocks, disable_datetime_conversion=True, **how)[0], label
            )
    except (library.ReadstatError, library.PyreadstatError, OverflowError) as error:
        raise InputError(
            f"Cannot read {label}: {shown(str(error), 200)}. Save it again, or as CSV."
        ) from None
    person = (own := reading.person_in(choice)) and names[choice.named[own]]
    if person in columns and about.readstat_variable_types[person] == "float":  # of 32 bits
        columns[person] = [value and np.float32(value) for value in columns[person]]
    if person and person in columns and suffix in _SAS_SPARE_BITS:
        exact_bits = 8 * about.variable_storage_width[person] - _SAS_SPARE_BITS[suffix]
        if 2**exact_bits < EXACT_IN_A_DOUBLE and any(_is_cut(value, exact_bits) for value in columns[person]):
            raise rounded_id(person, label)
    for name in used:
        codes.add(name, columns[name], about.variable_value_labels.get(name, {}), label, is_id=name == person)
    return lists_part(reading, label, choice, [list(columns[name]) for name in used])


def _is_cut(value: object, exact_bits: int) -> bool:
    """SAS drops a number's last bytes to fit its LENGTH."""
    return isinstance(value, float) and (abs(value) >= 2**exact_bits or value % 1 > 0)


def _require_one_whole_member(path: Path, label: str) -> None:
    """The library would read on into the next data set, as if its bytes were rows of the first."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if len(content) % _CARD_BYTES:
            raise InputError(f"{label} seems cut off. Copy or export it again.")
        if content.find(_MEMBER) != content.rfind(_MEMBER):
            raise InputError(
                f"{label} holds several data sets. Save the one that you need as a file of its own."
            )


def _refuse_periods(formats: Mapping[str, str | None], used: list[str], label: str) -> None:
    """Stata saves June 2023 as the number 761."""
    for name in (name for name in used if re.match("%-?t[wmqh]", formats.get(name) or "")):
        raise InputError(
            f"In {label}, column {name!r} holds weeks, months or the like, which are saved as numbers. Save "
            "them as dates or text."
        )


def _refuse_durations(seconds: Mapping[str, list[float | None]], label: str) -> None:
    """As a time of day, 25 hours would be read as one o'clock."""
    for name in (name for name, own in seconds.items() if any(s and not 0 <= s < _DAY for s in own)):
        raise InputError(
            f"In {label}, column {name!r} holds durations that are no time of day. Save them as numbers."
        )
