"""Without noise, a query gives what plain SQL gives, and no person's rows depend on another's."""

from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from hushstat.compile.groups import with_group_numbers
from hushstat.compile.rows import columns_used, open_rows
from hushstat.errors import InputError
from hushstat.query.relations import Table
from hushstat.query.sql.reader import read_select
from hushstat.query.totals import without_person_totals
from tests.query.examples import EXPRESSIONS, QUERIES, RESPELLED, TOTALS
from tests.query.language import (
    COLUMNS,
    TABLES,
    exact_answer,
    fetch_rows,
    opened,
    session,
    shop,
    statement,
    values_of,
)


@pytest.fixture(scope="module")
def tables():
    return opened(shop())


@pytest.fixture(scope="module")
def plain():
    with duckdb.connect() as connection:
        for name, table in shop().items():
            connection.register(name, table)
        yield lambda text: connection.execute(text).fetchall()


@pytest.fixture(scope="module")
def numbered():
    typed = shop()["sales"].set_column(0, "id", pa.array(range(300)))
    as_text = typed.cast(pa.schema([(name, pa.string()) for name in typed.column_names]))
    return opened({"typed": typed, "text": as_text.set_column(0, "id", typed["id"])})


def close(rows):
    return [pytest.approx(row) if isinstance(row, float | tuple) else row for row in rows]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expressions_equal_plain_sql(text, numbered, plain):
    assert values_of(text, numbered["typed"]) == close(
        value for (value,) in plain(f"SELECT {text} FROM sales")
    )


@pytest.mark.parametrize("text", RESPELLED)
def test_other_engines_spellings_mean_what_they_do_there(text, numbered, plain):
    expected = plain(f"SELECT {RESPELLED[text]} FROM sales")
    assert values_of(text, numbered["typed"]) == close(value for (value,) in expected)


@pytest.mark.parametrize(
    "text",
    [
        *("day > day - INTERVAL 1 MONTH", "STRFTIME(day, '%d %b')", "DATE_DIFF('month', day, '2024-01-01')"),
        *("amount + units", "amount > 9", "amount > '9'", "units IN (1, 2)", "COALESCE(amount, 0) * 1"),
        *("day >= '2023-06-01'", "day = DATE '2023-06-01'", "YEAR(day)", "day - DATE '2023-01-01'"),
        *("day + INTERVAL 3 DAY", "BIN(amount, 0, 50)", "amount IS NULL", "amount > units"),
        *("amount BETWEEN units AND 99", "GREATEST(amount, 3)"),
    ],
)
def test_a_text_file_means_what_a_typed_one_does(text, numbered):
    assert values_of(text, numbered["text"]) == values_of(text, numbered["typed"])


def test_marks_for_missing_values_are_null_unless_the_column_is_said_to_be_text():
    (table,) = opened({"t": pa.table({"id": range(4), "x": ["1", "NA", " ", None]})}).values()
    assert values_of("x IS NULL", table) == [False, True, True, True]
    assert values_of("CAST(x AS TEXT) IS NULL", table) == [False, False, True, True]


@pytest.mark.parametrize("text", QUERIES)
@pytest.mark.parametrize("columns", [COLUMNS, None], ids=["columns known", "columns unknown"])
def test_queries_equal_plain_sql(text, columns, tables, plain):
    query, presentation = statement(text, columns)
    for asked in {query, without_person_totals(query, columns)}:
        assert exact_answer(presentation, tables, asked) == close(plain(text))


@pytest.mark.parametrize("text", [text for text in QUERIES if "JOIN" in text or "(SELECT" in text])
def test_the_rows_of_everyone_are_the_rows_of_each_part_alone(text, tables):
    query = statement(text).query

    def rows(tables):
        return Counter(zip(*fetch_rows(query, tables).values(), strict=True))

    def part(test):
        return opened({name: t if TABLES[name].public else t.filter(test) for name, t in shop().items()})

    chosen = pc.field("id").isin([7, 8, 20, 21, 33])
    assert rows(part(chosen)) + rows(part(~chosen)) == rows(tables)


def test_each_row_as_a_person_cannot_be_multiplied_by_a_join():
    data = shop() | {"cities": pa.concat_tables([shop()["cities"]] * 2)}
    query = read_select(
        "SELECT COUNT(*) FROM sales JOIN cities USING (city)", TABLES | {"sales": Table("sales")}
    ).query
    assert open_rows(session(), query, opened(shop())).one_row_each
    with pytest.raises(InputError, match="match a row several times"):
        open_rows(session(), query, opened(data))


def test_groups_are_numbered_and_others_dropped(tables, plain):
    rows = open_rows(session(), statement("SELECT COUNT(*) FROM sales GROUP BY city, units").query, tables)
    groups = [("Oslo", 1), ("Nowhere", 1), (None, 2)]
    found = session().fetch(with_group_numbers(session(), rows.select, rows.key_kinds, groups))
    counts = {
        (city, units): n for city, units, n in plain("SELECT city, units, COUNT(*) FROM sales GROUP BY ALL")
    }
    assert np.bincount(found["g"]).tolist() == [counts.get(group, 0) for group in groups]


def test_only_the_columns_that_are_needed_are_read():
    query = statement(f"SELECT region, AVG(total) FROM {TOTALS} JOIN cities USING (city) GROUP BY 1").query
    assert columns_used(query, COLUMNS) == {"sales": ["id", "city", "amount"], "cities": ["city", "region"]}


def test_unreadable_values_are_reported_to_the_owner_only():
    tables = opened({"sales": pa.table({"id": [1, 2], "amount": ["5", "five"]})})
    query = statement("SELECT SUM(amount) FROM sales").query
    assert fetch_rows(query, tables)["v0"] == [5, None]
    with pytest.raises(InputError, match="five"):
        fetch_rows(query, tables, check=True)
