"""SQL, and joins and expressions in Python, through to a release at a huge epsilon."""

import csv
import io
from functools import cache

import duckdb
import pyarrow.csv
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from hushstat.ledger.ledger import Ledger
from tests.query.examples import CITIES, OVER_RESULTS, PLAIN
from tests.query.language import shop

EPSILON = 10**5
col = hs.col


@cache
def crowded():
    """Eight people in the place of each, so that every group is selected."""
    tables = dict(shop())
    for name in ("sales", "members"):
        table, ids = tables[name], tables[name]["id"].to_numpy()
        copies = (table.set_column(0, "id", [ids + 100 * i]) for i in range(8))
        tables[name] = pyarrow.concat_tables(copies)
    return tables


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, ledger_path):
    monkeypatch.chdir(tmp_path)
    for name, table in crowded().items():
        pyarrow.csv.write_csv(table, f"{name}.csv")
    command("budget", "create", "big", "--epsilon=1e6", "--delta=1e-3")


def command(*arguments):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return list(csv.reader(io.StringIO(done.stdout)))


def charges():
    with Ledger() as ledger:
        return ledger.budget("big").releases


def tables():
    sales, members = (hs.protect(f"{name}.csv", "id", budget="big") for name in ("sales", "members"))
    return sales, members, hs.public("cities.csv")


def by_sql(text, **choices):
    sales, members, cities = tables()
    return sales.sql(text, EPSILON, tables={"members": members, "cities": cities}, **choices)


def assert_plain_answer(release, text):
    with duckdb.connect() as connection:
        for name, table in crowded().items():
            connection.register(name, table)
        expected = connection.execute(text).fetchall()
    shown = [name for name in release.columns if not name.endswith(("_low", "_high", "too_noisy"))]
    found = [[row[name] for name in shown] for row in release.rows()]
    # A key in a text file is text, and a listed group comes back even if it is empty.
    found = [[float(v) if str(v).isdigit() else v for v in row] for row in found[: len(expected)]]
    assert found == [
        [pytest.approx(v, rel=0.03) if type(v) in (int, float) else v for v in row] for row in expected
    ]


# A listed month comes back even if it is empty, which moves the windows over months.
@pytest.mark.parametrize("text", [*PLAIN, *(q for q in OVER_RESULTS if "GROUP BY m " not in q)])
def test_sql_gives_the_plain_answer(text):
    assert_plain_answer(by_sql(text), text)


@pytest.mark.parametrize(
    "text",
    [
        f"SELECT region, SUM(n) / MAX(LENGTH(city)) FROM {CITIES} JOIN cities USING (city) GROUP BY 1 "
        f"ORDER BY 1",
        "SELECT * FROM cities LEFT JOIN (SELECT city, COUNT(*) n FROM sales WHERE city < 'M' GROUP BY 1) t "
        "USING (city) ORDER BY 1",
    ],
)
def test_a_public_table_can_be_joined_to_a_result(text):
    assert_plain_answer(by_sql(text), text)


def test_a_private_file_cannot_be_shown_by_joining_it_to_a_result():
    text = "SELECT * FROM again, (SELECT COUNT(*) FROM sales)"
    with pytest.raises(hs.InputError, match="The public table again"):
        tables()[0].sql(text, tables={"again": hs.public("sales.csv")})
    assert charges() == 0


def test_what_is_computed_from_a_result_is_free():
    by_sql("SELECT city, COUNT(*) n, SUM(amount) s FROM sales GROUP BY city")
    release = by_sql(f"SELECT LOWER(city), n / SUM(n) OVER () AS share FROM {CITIES} WHERE s > 0")
    assert (charges(), sum(release.columns["share"])) == (1, pytest.approx(1))


@pytest.mark.parametrize(
    "text",
    [
        "SELECT COUNT(*) FROM sales a WHERE amount = (SELECT MAX(amount) FROM sales b WHERE b.id = a.id)",
        "SELECT COUNT(*) FROM sales JOIN (SELECT id, MIN(day) d FROM sales GROUP BY 1) f USING (id) WHERE "
        "day > d",
        "SELECT COUNT(*) FROM (SELECT *, MIN(amount) OVER (PARTITION BY id, city) m FROM sales) WHERE m = "
        "amount",
        "SELECT c, COUNT(*) FROM (SELECT MAX(city) c FROM sales GROUP BY id, units) GROUP BY 1 ORDER BY 1",
        "SELECT SUM(amount) FROM (SELECT * FROM sales QUALIFY RANK() OVER (PARTITION BY id ORDER BY "
        "amount) = 1)",
        "SELECT units + 1 AS u, SUM(COUNT(*)) OVER (ORDER BY u) FROM sales GROUP BY u ORDER BY u",
    ],
)
def test_a_text_file_is_in_the_order_of_its_numbers_dates_or_words(text):
    assert_plain_answer(by_sql(text), text)


IN_PYTHON = {
    "SELECT MONTH(day), SUM(amount * units), COUNT(city) FROM sales WHERE units > 1 GROUP BY 1 ORDER BY 1": (
        lambda sales, members, cities: (
            sales.where(col("units") > 1)
            .with_columns(paid=col("amount") * col("units"))
            .group_by(col("day").month())
            .agg(hs.sum("paid"), hs.count("city"))
        )
    ),
    "SELECT region, AVG(amount) FROM sales LEFT JOIN cities USING (city) GROUP BY 1 ORDER BY 1": (
        lambda sales, members, cities: (
            sales.join(cities, "city", "left").group_by("region").agg(hs.mean("amount"))
        )
    ),
    "SELECT AVG(units) FROM members m JOIN sales s ON s.id = m.id WHERE age > 40": (
        lambda sales, members, cities: (
            members.join(sales, "sales.id = members.id").where("age > 40").agg(hs.mean("units"))
        )
    ),
    "SELECT STDDEV_POP(n) FROM (SELECT COUNT(*) n FROM sales GROUP BY id, city)": (
        lambda sales, members, cities: sales.per_person("city", visits=hs.row_count()).agg(hs.std("visits"))
    ),
}


@pytest.mark.parametrize("text", IN_PYTHON)
def test_python_asks_what_sql_asks(text):
    assert_plain_answer(IN_PYTHON[text](*tables()).publish(EPSILON), text)
    by_sql(text)
    assert charges() == 1


def test_flags_python_and_sql_are_one_entry_in_the_ledger():
    options = ["--person=id", "--budget=big", f"--epsilon={EPSILON}"]
    asked = ["--by=city", "--where=units > 1", "--people", "--mean-per-person=amount"]
    totals = "SELECT city, COALESCE(SUM(amount), 0) AS total FROM sales WHERE 1 < units GROUP BY id, city"
    text = f"WITH totals AS ({totals}) SELECT city, COUNT(*), AVG(total) FROM totals GROUP BY city"
    by_flags = command("publish", "sales.csv", *asked, *options)
    assert command("sql", text, "--table=sales=sales.csv", *options)[1:] == by_flags[1:]
    question = tables()[0].where(col("units") > 1).group_by("city")
    for release in (by_sql(text), question.agg(hs.mean_per_person("amount"), hs.people()).publish(EPSILON)):
        assert release.receipt["id"] == 1
    assert charges() == 1


def test_bounds_on_a_persons_total_clamp_the_total():
    text = "SELECT AVG({}) FROM (SELECT SUM(amount) AS total FROM sales GROUP BY id)"
    release = by_sql(text.format("total"), bounds={"total": (0, 500)})
    assert_plain_answer(release, text.format("LEAST(total, 500)"))


def test_a_column_is_found_without_its_spaces(tmp_path):
    (tmp_path / "regions.csv").write_text("City,Sales Region\nOslo,north\nBergen,north\nLyon,south\n")
    text = "SELECT sales_region, COUNT(*) FROM sales JOIN regions USING (city) GROUP BY 1 ORDER BY 2 DESC"
    sources = ["--table=sales=sales.csv", "--public=regions=regions.csv", "--person=id"]
    rows = command("sql", text, *sources, "--budget=big", f"--epsilon={EPSILON}")
    assert [row[0] for row in rows] == ["sales_region", "north", "south"]
