"""What Python builds answers as the same SQL does, and needs no SQL parser."""

import subprocess
import sys

import duckdb
import pytest

import hushstat as hs
from hushstat.query.canonical import canonical
from tests.query.examples import CELLS, CITIES, ORDERED
from tests.query.language import COLUMNS, exact_answer, opened, shop, statement

col = hs.col
sales, members = (hs.protect(shop()[name], "id", name=name) for name in ("sales", "members"))
cities = sales.group_by("city").agg(n=hs.count(), s=hs.sum("amount"))
cells = sales.group_by(["city", "units"]).agg(n=hs.count(), s=hs.sum("amount"))
order = {"order_by": ["day", "amount", "units"]}
BUILT = {
    "SELECT COUNT(DISTINCT id) FILTER (WHERE amount > 190) / COUNT(DISTINCT id) FROM sales": sales.agg(
        hs.people(where="amount > 190") / hs.people()
    ),
    "SELECT COUNT(DISTINCT id) FROM (SELECT id FROM sales UNION ALL SELECT id FROM members)": sales.union(
        members
    ).agg(hs.people()),
    "SELECT SUM(amount) / COUNT(*), 1 - AVG(units) FROM sales": sales.agg(
        [hs.sum("amount") / hs.count(), 1 - hs.mean("units")]
    ),
    f"SELECT *, n / SUM(n) OVER (), UPPER(city) FROM {CITIES} QUALIFY n > 40 ORDER BY s DESC LIMIT 2": (
        cities.with_columns(share=col("n") / col("n").sum().over(), name="UPPER(city)")
        .where("n > 40")
        .order_by("s", descending=True)
        .limit(2)
    ),
    "SELECT city FROM sales GROUP BY 1 HAVING AVG(units) > 3 ORDER BY COUNT(*) + SUM(amount)": (
        cities.having(hs.mean("units") > 3).order_by(hs.count() + col("s")).select("city")
    ),
    f"SELECT * FROM {CELLS} QUALIFY RANK() OVER (PARTITION BY city ORDER BY s DESC) = 1 ORDER BY 1": (
        cells.where(col("s").rank(descending=True).over("city") == 1).order_by("city")
    ),
    f"SELECT units, AVG(n), MAX(s) / COUNT(*) FROM (SELECT * FROM {CELLS} ORDER BY s LIMIT 9) GROUP BY 1 "
    "ORDER BY 1": (
        cells.order_by("s").limit(9).group_by("units").agg(hs.mean("n"), x=col("s").max() / hs.count())
    ),
    f"SELECT SUM(a * b) FROM (SELECT LAG(amount) OVER ({ORDERED}) a, "
    f"SUM(units) OVER ({ORDERED} ROWS 2 PRECEDING) b FROM sales)": sales.with_columns(
        a=col("amount").lag().over("id", **order), b=col("units").sum().over("id", **order, rows=(-2, 0))
    ).agg(hs.sum(col("a") * col("b"))),
    "SELECT SUM(m), SUM(big::INT) FROM (SELECT MEDIAN(amount) m, BOOL_OR(units = 5) big FROM sales "
    "GROUP BY id, city)": sales.per_person(
        "city", m=col("amount").median(), big=(col("units") == 5).any()
    ).agg(hs.sum("m"), hs.sum("big")),
    "SELECT COUNT(*) FROM sales WHERE id NOT IN (SELECT id FROM members WHERE age > 40)": sales.join(
        members.where(col("age") > 40), "id", how="anti"
    ).agg(hs.count()),
    "SELECT AVG(age) FROM members WHERE id IN (SELECT id FROM sales)": members.join(sales, "id", "semi").agg(
        hs.mean("age")
    ),
}


@pytest.mark.parametrize("text", BUILT, ids=range(len(BUILT)))
def test_python_gives_the_plain_answer(text):
    with duckdb.connect() as connection:
        for name, table in shop().items():
            connection.register(name, table)
        expected = connection.execute(text).fetchall()
    assert exact_answer(BUILT[text].question().presentation, opened(shop())) == list(
        map(pytest.approx, expected)
    )


def test_steps_after_the_noise_leave_the_question_as_it_is():
    plain = canonical(cities.question().query, COLUMNS)
    later = cities.with_columns(r=col("n").rank()).where("r < 3").agg(hs.sum("s"))
    written = statement(f"WITH c AS {CITIES} SELECT MAX(n) / (SELECT AVG(s) FROM c) FROM c")
    assert canonical(later.question().query, COLUMNS) == canonical(written.query, COLUMNS) == plain


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: sales.agg(col("amount").sum()), "agg takes statistics"),
        (lambda: sales.agg(hs.count() + col("amount")), "Raw rows are never released"),
        (lambda: cities.with_columns(x=col("n").sum()), "write a window"),
        (lambda: cities.limit(1).where(hs.mean("units") > 1), "first agg"),
        (lambda: sales.with_columns(a=col("amount").lag()).agg(hs.sum("a")).publish(), "PARTITION BY"),
        (lambda: sales.sql("SELECT COUNT(*) FROM refunds"), "This one is called 'sales'"),
        (lambda: sales.where("units > 1").sql("SELECT COUNT(*) FROM sales"), "whole tables"),
        (lambda: sales.sql("SELECT YEAR(units) FROM sales GROUP BY units"), "not a date"),
    ],
)
def test_slips_get_a_remedy_and_cost_nothing(mistake, words, ledger_path):
    with pytest.raises(hs.InputError, match=words):
        mistake()
    with pytest.raises(hs.HushstatError):
        hs.release(1)


def test_a_frame_without_a_name_takes_any_one(ledger_path):
    frame = hs.protect(shop()["sales"], "id")
    assert len(frame.sql("SELECT COUNT(*) FROM shop.anything")) == 1
    with pytest.raises(hs.InputError, match="no table"):
        frame.sql("SELECT COUNT(*) FROM a JOIN b USING (id)")


def test_flags_and_python_do_not_load_the_parser(tmp_path, ledger_path):
    (tmp_path / "t.csv").write_text("id,day,x\n1,2024-01-31,5\n")
    script = (
        "import sys, hushstat as hs; from hushstat.cli import app\n"
        "hs.protect('t.csv', 'id').where(hs.col('x') > 1).agg(hs.sum('x') / hs.count()).publish(0.5)\n"
        "flags = 'publish t.csv --person id --by month(day) --count --epsilon 0.5'\n"
        "app(flags.split(), standalone_mode=False)\n"
        "assert 'sqlglot' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("\n") > 12) == (0, True), done.stderr
