"""Another export of a private table, or a converted copy, must not pass as public.

It shares no path and no bytes with the original, so it is known by its columns.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from hushstat.errors import InputError
from hushstat.ledger.layouts import FEWEST_TELLING, Layout, Paid
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.store import ledger_path
from hushstat.releases.origins import Source
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine
from hushstat.sources.table import match

REHEARSAL_MARK = "not_for_publication"  # the first column of a rehearsal's tables


def require_no_export(what: str, columns: Collection[str], private: Iterable[Paid]) -> None:
    """`what` has these `columns`, and is said to be public."""
    if any(name.startswith(REHEARSAL_MARK) for name in columns):
        raise InputError(
            f"{what} comes from a rehearsal, which nobody has paid for, so it is not public. Use a list that "
            "was not made from private data, or one that has been published."
        )
    public = Layout.of(columns, None)
    for one in private:
        if (layout := layout_of(one)) and layout.is_repeated_in(public):
            person = layout.person_among(columns)
            remedy = f"rename its column {person!r}" if person else "add or remove a column"
            raise InputError(
                f"{what} has the columns of the private table {one.source}, so it may be about people, whose "
                f"values would get out with no noise. If it is about nobody, {remedy}."
            )


def layout_of(paid: Paid, *readings: tuple[ReadOptions, Collection[str]]) -> Layout | None:
    """Where the ledger has none, that of a file that is still there. A database is never opened unasked.

    The ledger does not know the file's encoding or sheet, so `readings` are tried first.
    """
    if paid.layout or home_engine(paid.source):
        return paid.layout
    headers = (header_of(paid.source, *reading) for reading in (*readings, (ReadOptions(), ())))
    columns = next(filter(None, headers), None)
    return Layout.of(columns, None) if columns else None


def header_of(data: object, options: ReadOptions, wanted: Collection[str] = ()) -> list[str]:
    """Empty for what cannot be read: that is reported where it is used. `wanted` help to find the header."""
    with suppress(InputError):
        return _header(data, options, wanted)
    return []


def _header(data: object, options: ReadOptions, wanted: Collection[str]) -> list[str]:
    from hushstat.backends.columns import column_names
    from hushstat.backends.opening import open_session

    if not home_engine(data):
        return column_names(data, options, wanted)
    with open_session([data]) as session:
        return list(session.open(data, options, wanted).columns)


def header_of_groups(
    groups: object, options: ReadOptions, aliases: Collection[str], columns: Collection[str] = ()
) -> list[str]:
    """Empty where they are only the values of the keys, which have these aliases and read these columns.

    The aliases choose a sheet, as they did when the groups were read.
    """
    keys = {*aliases, *columns}
    if isinstance(groups, Mapping):
        names = list(map(str, groups))
        return [] if all(match(name, keys) for name in names) else names
    is_table = not (groups is None or isinstance(groups, list | tuple | range | set))
    header = _header(groups, options, aliases) if is_table else []
    return [] if _is_full_grid(groups, options, header, keys) else header


def _is_full_grid(groups: object, options: ReadOptions, header: list[str], keys: Collection[str]) -> bool:
    """Each combination of the keys' values once, which tells no more than a list for each key."""
    from hushstat.backends.columns import read_columns

    if len(header) < FEWEST_TELLING or home_engine(groups) or not all(match(n, keys) for n in header):
        return False
    read = read_columns(groups, text=header, options=options, allow_missing=True)
    codes = [column.codes.tolist() for column in read.values()]
    sizes = [len(set(own)) for own in codes]
    # Any list of different people is a grid, if only one of its columns varies.
    return sorted(sizes)[-2] > 1 and len(codes[0]) == len(set(zip(*codes, strict=True))) == math.prod(sizes)


def layouts_of(private: Mapping[str, Source]) -> list[Paid]:
    """Of sources that are declared private, and which the ledger may not know yet."""
    headers = {n: header_of(s.data, s.options, [s.person] if s.person else []) for n, s in private.items()}
    return [Paid(name, "", Layout.of(header, private[name].person)) for name, header in headers.items()]


def paid_so_far() -> list[Paid]:
    """Without making a ledger where there is none."""
    if not ledger_path().exists():
        return []
    with Ledger() as ledger:
        return ledger.paid_for()
