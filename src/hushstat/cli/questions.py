"""From a command's options to the library's own question and options."""

import re
from dataclasses import asdict
from typing import Any

import hushstat as hs
from hushstat.api.protected import Aggregation, Protected, default_name, protect
from hushstat.api.statistics import Asked, asked, of_two
from hushstat.cli.asking import Asking, Reading
from hushstat.errors import InputError
from hushstat.measure.options import Options

_COMMAS_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


def protected(source: str, reading: Reading, name: str | None = None) -> Protected:
    return protect(source, name=name, **asdict(reading))


def aggregation(asking: Asking, reading: Reading) -> Aggregation:
    table = protected(asking.source, reading)
    for condition in asking.where or ():
        table = table.where(condition)
    keys = [key.strip() for text in asking.by or () for key in _COMMAS_OUTSIDE_BRACKETS.split(text)]
    bins = [
        hs.col(column).bin([_number(edge, "--bin") for edge in edges.split(",")]).alias(f"{column}_bin")
        for column, edges in pairs(asking.bin, "--bin", "COL=0,50,100")
    ]
    return table.group_by(*keys, *bins).agg(*_statistics(asking))


def _statistics(asking: Asking) -> list[Asked]:
    found = [asked(kind) for kind in ("count", "people") if getattr(asking, kind)]
    for kind in ("sum", "mean", "mean_per_person", "std", "variance", "distinct"):
        found += [asked(kind, column) for column in getattr(asking, kind) or ()]
    found += [asked("quantile", column, 0.5) for column in asking.median or ()]
    for column, level in pairs(asking.quantile, "--quantile", "COL=0.9"):
        found += [asked("quantile", column, _number(one, "--quantile")) for one in level.split(",")]
    found += map(hs.share, asking.share or ())
    for flag in ("covariance", "correlation", "regression"):
        for text in getattr(asking, flag) or ():
            columns = [column.strip() for column in _COMMAS_OUTSIDE_BRACKETS.split(text)]
            if len(columns) != 2 or not all(columns):
                raise InputError(f"Write --{flag} as Y,X: two columns with a comma between them.")
            found += [
                of_two(kind, *columns)
                for kind in (("slope", "intercept") if flag == "regression" else (flag,))
            ]
    if not found:
        raise InputError("Ask for at least one statistic, such as --count, --people or --mean COL.")
    return found


def options(**flags: Any) -> Options[str]:
    """Most flags are taken as they are. Those that name a column are text to be parsed."""
    bounds = {}
    for column, text in pairs(flags.get("bounds"), "--bounds", "COL=LO:HI"):
        low, colon, high = text.partition(":")
        if not colon:
            raise InputError(f"Write --bounds as COL=LO:HI, such as {column}=0:500.")
        bounds[column] = (_number(low, "--bounds"), _number(high, "--bounds"))
    totals = {
        c: _number(total, "--max-total") for c, total in pairs(flags.get("max_total"), "--max-total", "COL=T")
    }
    flags.update(bounds=bounds, max_total=totals)
    return Options(**flags)


def pairs(
    texts: list[str] | None, flag: str, form: str, *, name_first: bool = False
) -> list[tuple[str, str]]:
    """A column's name may hold an equals sign, and so may a source's."""
    parts = [text.partition("=") if name_first else text.rpartition("=") for text in texts or ()]
    # A URL without a name before it would be shown as one, password and all.
    if any(not (name.strip() and value.strip()) or "://" in name for name, _, value in parts):
        raise InputError(f"Write {flag} as {form}.")
    return [(name.strip(), value.strip()) for name, _, value in parts]


def tables(texts: list[str] | None, flag: str) -> list[tuple[str, str]]:
    """Names with their sources. A file that is given without a name is called after itself, as in Python."""
    named = [
        text if "=" in text or "://" in text else f"{default_name(text, '')}={text}" for text in texts or ()
    ]
    return pairs(named, flag, "NAME=SOURCE", name_first=True)


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag} needs a number such as 12.5 where it has {text!r:.40}.") from None
