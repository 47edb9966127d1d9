"""Random expressions over the extremes of every type and constant. No engine may fail on any of them.

They are drawn from the table of functions, so a new function is tried as soon as it is listed. For a longer
search, set HUSHSTAT_FUZZ to a number of rounds.
"""

import os
import random
from datetime import date, datetime
from decimal import Decimal
from itertools import cycle, islice
from math import inf, nan

import pyarrow as pa
import pytest

from hushstat.backends.opening import open_session
from hushstat.compile.rows import open_rows
from hushstat.errors import InputError
from hushstat.query.expressions import Column, Literal, call, describe
from hushstat.query.functions import FUNCTIONS, Constant, Family, names_of
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Filter, Table
from hushstat.query.sql.reader import read_expression
from tests.backends.asking import evaluated

ROUNDS = int(os.environ.get("HUSHSTAT_FUZZ", "2"))
NINES = 10**38 - 1
DOUBLES = [0.0, -0.0, 0.5, -3.0, 5e-324, 1e-200, 1e200, -1.7e308, 2.0**63, 2.0**31, inf, -inf, nan]
WORDS = ["", " ", "7", "-1e999", "1e-999", "NaN", "2024-02-30", "0001-01-01", "9999-12-31 11:59:59 pm"]
WORDS += ["true", "ß\u0301😀", "İ", "%\\", "_", "${x}", "'", str(2**63), str(-NINES), str(2**127), "9" * 399]
COLUMNS = {
    "x": pa.array([*DOUBLES, None]),
    "single": pa.array([3.4e38, -1e-45, nan, inf, None], pa.float32()),
    "n": pa.array([0, -1, 2**63 - 1, -(2**63), 12, 31, None]),
    "small": pa.array([2**31 - 1, -(2**31), 0], pa.int32()),
    "long": pa.array([Decimal(NINES), Decimal(-NINES), Decimal(1), None], pa.decimal128(38, 0)),
    "price": pa.array([Decimal("9999999999.99"), Decimal("-0.01")], pa.decimal128(12, 2)),
    "word": pa.array([*WORDS, "x" * 3000, None, "2024-01-31"]),
    "day": pa.array([date.min, date.max, date(2024, 2, 29), date(1582, 10, 10), None]),
    "moment": pa.array([datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59), None]),
    "flag": pa.array([True, False, None]),
}
# Types that the other engines lack.
ON_DUCKDB = {
    "tiny": pa.array([-128, 127, 0], pa.int8()),
    "unsigned": pa.array([2**64 - 1, 0], pa.uint64()),
    "few": pa.array([Decimal(9), Decimal(-9)], pa.decimal128(1, 0)),
    "fine": pa.array([Decimal("0." + "9" * 38), Decimal("-1e-38")], pa.decimal128(38, 38)),
    "far": pa.array([2**31 - 1, -(2**31) + 1, -719163, 2932897, 0], pa.date32()),
    "late": pa.array([2**63 - 1, -(2**63) + 1, 2**62, -(2**62), 0], pa.timestamp("us")),
    "nanos": pa.array([2**63 - 1, -(2**63) + 2, 0], pa.timestamp("ns")),
}
CONSTANTS = [None, True, 0, -1, 2, 0.5, 1e307, 5e-324, 2**31, 2**63 - 1, 1 - 2**63, 2**63, *WORDS]
CONSTANTS += [date.min, date.max, datetime.min, datetime.max]
ROW_FUNCTIONS = [FUNCTIONS[name] for name in names_of(*(set(Family) - {Family.AGGREGATE, Family.WINDOW}))]
ROWS = 322


def table_of(columns):
    repeated = {name: c.take(list(islice(cycle(range(len(c))), ROWS))) for name, c in columns.items()}
    return pa.table({"id": range(ROWS), **repeated})


def drawn(rng, columns, depth):
    if depth == 0 or rng.random() < 0.2:
        return Column(rng.choice(columns)) if rng.random() < 0.6 else Literal(rng.choice(CONSTANTS))
    return applied(rng, rng.choice(ROW_FUNCTIONS), columns, depth)


def applied(rng, function, columns, depth):
    fewest, most = function.arity
    arguments = []
    for position in range(rng.randint(fewest, min(most, fewest + 2))):
        parameter = function.parameter(position)
        if isinstance(parameter, Constant):
            kind, low, high = parameter
            fixed = [low, high] if kind is int else [w for w in (*WORDS, "_%x") if low <= len(w) <= high]
            arguments.append(Literal(rng.choice(fixed)))
        else:
            arguments.append(drawn(rng, columns, 0 if position and most > 100 else depth - 1))
    return call(function.name, *arguments)


def query_of(*keys):
    return Query(Table("t", "id"), keys, (Statistic("count"),))


def accepted(rng, session, tables, function):
    """An expression with this function on top that hushstat does not refuse."""
    for _ in range(2_000):
        try:
            expression = applied(rng, function, list(tables["t"].columns), rng.randint(1, 3))
            open_rows(session, query_of(expression), tables, check=False)
        except InputError:
            continue
        return expression
    raise AssertionError(f"No use of {function.name} is accepted.")


def failure(source, *expressions):
    with open_session([source]) as session:
        rows = open_rows(session, query_of(*expressions), {"t": session.open(source)}, check=False)
        try:
            session.fetch(rows.select)
        except Exception as error:
            return error
    return None


def test_no_value_or_constant_makes_an_expression_fail(place, request):
    engine = request.node.callspec.params["place"]
    source = place(table_of(COLUMNS | (ON_DUCKDB if engine == "duckdb" else {})))
    rng = random.Random(engine)
    with open_session([source]) as session:
        tables = {"t": session.open(source)}
        expressions = [accepted(rng, session, tables, f) for f in ROW_FUNCTIONS * ROUNDS]
    batches = (expressions[i : i + 16] for i in range(0, len(expressions), 16))
    suspects = [e for batch in batches if failure(source, *batch) for e in batch]
    assert [(describe(e), error) for e in suspects if (error := failure(source, e))] == []
    assert not suspects


def test_integers_of_every_type_meet_each_other_and_long_constants(place):
    source = place(table_of(COLUMNS))
    found = evaluated(
        source,
        [
            f"LENGTH(word) = '{NINES}'",
            f"long = '{NINES}'",
            f"small IN ('{-NINES}', 0)",
            "GREATEST(long, n, small)",
        ],
    )
    length, long, small, greatest = found.values()
    assert True not in length
    assert long[:4] == [True, False, False, None]
    assert small[:3] == [False, False, True]
    assert greatest[:2] == [NINES, -1]
    with pytest.raises(InputError, match="38 digits"):
        evaluated(source, [f"CASE WHEN word = '7' THEN LENGTH(word) = '{2**127}' END"])


def test_sql_grows_in_proportion_to_the_query(place):
    source = place({"id": [1, 2], **{f"a{i}": [str(i + 1), "0"] for i in range(9)}})
    with open_session([source]) as session:
        tables = {"t": session.open(source)}

        def rows(divisions):
            chain = read_expression("/".join(f"a{i % 9}" for i in range(divisions + 1)))
            filtered = Filter(Table("t", "id"), call("gt", chain, Literal(0)))
            query = Query(filtered, (), (Statistic("sum", chain),))
            return open_rows(session, query, tables, check=False).select

        assert len(rows(18).text) < 4 * len(rows(6).text)
        assert session.fetch(rows(18))["v0"].tolist() == [pytest.approx(362880.0**-2, rel=1e-12, abs=0)]
