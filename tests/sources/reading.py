"""A source as a release would see it, and one small table to compare with."""

from datetime import date

from hushstat.backends.opening import open_session
from hushstat.compile.checks import check_columns
from hushstat.compile.parsing import as_date, as_number, as_text
from hushstat.sources.options import ReadOptions

CLEAN = """customer,city,day,amount
007,Zürich,2024-01-13,1234.5
7,"Paris, TX",2024-02-01,12.25
12345678901234567891,Oslo,2023-12-31,-3
13,Oslo,2023-03-04,
"""
ROWS = [
    ("007", "Zürich", date(2024, 1, 13), 1234.5),
    ("7", "Paris, TX", date(2024, 2, 1), 12.25),
    ("12345678901234567891", "Oslo", date(2023, 12, 31), -3.0),
    ("13", "Oslo", date(2023, 3, 4), None),
]
ROLES = {"customer": as_text, "city": as_text, "day": as_date, "amount": as_number}


def read(source, roles=ROLES, *, check=True, **options):
    with open_session([source]) as session:
        table = session.open(source, ReadOptions(**options), list(roles), "customer")
        real = [table.find(name) for name in roles]
        if check:
            check_columns(
                session,
                table,
                numbers=[name for name, role in roles.items() if role is as_number],
                dates=[name for name, role in roles.items() if role is as_date],
                required=["customer"] if "customer" in roles else [],
            )
        outputs = {
            f"c{i}": role(session.dialect.quoted(name), table.columns[name], table.options, session.dialect)
            for i, (name, role) in enumerate(zip(real, roles.values(), strict=True))
        }
        columns = session.fetch(table.query.select(outputs))
    return list(zip(*columns.values(), strict=True))
