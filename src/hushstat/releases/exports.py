"""Another export of a private table, or a converted copy, must not pass as public.

It shares no path and no bytes with the original, so it is known by its columns.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from hushstat.errors import InputError
from hushstat.ledger.layouts import Layout, Paid
from hushstat.ledger.ledger import Ledger
from hushstat.ledger.store import ledger_path
from hushstat.releases.origins import Source
from hushstat.sources.options import ReadOptions
from hushstat.sources.remote import home_engine
from hushstat.sources.table import match


def require_no_export(what: str, columns: Collection[str], private: Iterable[Paid]) -> None:
    """`what` has these `columns`, and is said to be public."""
    public = Layout.of(columns, None)
    for one in private:
        if one.layout and one.layout.is_repeated_in(public):
            person = one.layout.person_among(columns)
            remedy = f"rename its column {person!r}" if person else "add or remove a column"
            raise InputError(
                f"{what} has the columns of the private table {one.source}, so it may be about people, whose "
                f"values would get out with no noise. If it is about nobody, {remedy}."
            )


def header_of(data: object, options: ReadOptions, wanted: Collection[str] = ()) -> list[str]:
    """Empty for what cannot be read: that is reported where it is used. `wanted` help to find the header."""
    from hushstat.backends.columns import column_names
    from hushstat.backends.opening import open_session

    with suppress(InputError):
        if not home_engine(data):
            return column_names(data, options, wanted)
        with open_session([data]) as session:
            return list(session.open(data, options, wanted).columns)
    return []


def header_of_groups(groups: object, options: ReadOptions, keys: Collection[str]) -> list[str]:
    """Empty where they are only the values of the keys."""
    if isinstance(groups, Mapping):
        names = list(map(str, groups))
        return [] if all(match(name, keys) for name in names) else names
    is_table = not (groups is None or isinstance(groups, list | tuple | range | set))
    return header_of(groups, options, keys) if is_table else []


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
