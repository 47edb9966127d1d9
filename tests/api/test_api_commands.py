import csv
import json
import shlex
import sys
from importlib.metadata import version

import duckdb
import pytest

from hushstat.cli import main

ASK = "publish purchases.csv --person customer --by year"


@pytest.fixture
def run(shop, monkeypatch, capsys):
    def run_command(line, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["hushstat", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_:
            main()
        assert exit_.value.code == status
        return capsys.readouterr()

    return run_command


def spent(run):
    return json.loads(run("budget show default --json").out)["epsilon_spent"]


def test_a_release_has_its_columns_and_receipt(run):
    done = run(f"{ASK} --people --mean-per-person amount")
    rows = list(csv.DictReader(done.out.splitlines()))
    assert [row["year"] for row in rows] == ["2022", "2023", "2024"]
    assert list(rows[0])[:5] == ["year", "people", "people_low", "people_high", "mean_per_person_amount"]
    for words in ("each customer, with all their rows", "epsilon 1, delta 1e-08", "epsilon 4", "Laplace"):
        assert words in done.err


def test_any_spelling_of_a_question_is_one_charge(run):
    first = run(f"{ASK} --count --mean amount --where 'amount > 5'").out
    assert run(f"{ASK} --mean amount --count --where '5<amount' --epsilon 1.0").out == first
    text = "SELECT year, count(*) AS count, avg(amount) AS mean_amount FROM p WHERE amount > 5 GROUP BY 1"
    assert run(f"sql '{text}' --table p=purchases.csv --person customer").out == first
    assert run("release show 1").out == first
    assert spent(run) == 1
    assert len(run("release list").out.splitlines()) == 2


def test_a_changed_file_or_option_is_charged_again(run, shop):
    run(f"{ASK} --count")
    run(f"{ASK} --count --max-rows 5")
    shop.write_text(shop.read_text() + "1,city_000,2022,5\n")
    run(f"{ASK} --count")
    assert spent(run) == 3


def test_a_spent_budget_refuses_and_still_replays(run):
    first = run(f"{ASK} --count --epsilon 5").out
    assert "budget create" in run(f"{ASK} --people", status=3).err
    assert run(f"{ASK} --count --epsilon 5").out == first


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{ASK} --mean amout", "amount"),
        (f"{ASK} --mean city", "city"),
        (f"{ASK} --count --epsilon nan", "epsilon"),
        (f"{ASK} --count --epsilon 0", "epsilon"),
        (f"{ASK} --count --epsilon 1e-9", "at least"),
        (f"{ASK} --count --delta 0", "public groups"),
        (f"{ASK} --mean amount --bounds amount=9:1", "low to high"),
        (f"{ASK} --mean amount --bounds amount=0:inf", "two numbers"),
        (f"{ASK} --mean amount --bounds amount=5", "LO:HI"),
        (f"{ASK} --count --bounds amount=0:5", "no statistic reads"),
        (f"{ASK} --count --max-rows 0", "max-rows"),
        (f"{ASK} --quantile amount=90", "between 0 and 1"),
        (f"{ASK} --count --bin amount=5,1", "edges"),
        (f"{ASK} --count --where 'amount > (SELECT 1)'", "ubquer"),
        (f"{ASK} --count --groups none.csv", "none.csv"),
        (f"{ASK} --count --budget none", "none"),
        (f"{ASK} --count --out no/folder.csv", "folder"),
        (f"{ASK} --count --out purchases.csv", "purchases.csv"),
        (f"{ASK} --count --out table.txt", ".parquet"),
        (ASK, "at least one statistic"),
        ("publish purchases.csv --count", "--one-row-per-person"),
        ("publish none.csv --person customer --count", "none.csv"),
        ("publish gaps.csv --person customer --count", "customer"),
        ("release show 7", "7"),
        ("example purchases.csv", "exists"),
    ],
)
def test_bad_input_gets_one_line_and_spends_nothing(run, shop, line, cause):
    shop.with_name("gaps.csv").write_text("customer,amount\n1,5\n,6\n")
    refused = run(line, status=2)
    assert refused.out == ""
    assert cause in refused.err.splitlines()[-1]
    assert spent(run) == 0


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_a_stored_release_is_written_as_it_first_was(run, shop, suffix):
    run(f"{ASK} --count --out first.{suffix}")
    run(f"release show 1 --out again.{suffix}")

    def read(name):
        path = shop.with_name(f"{name}.{suffix}")
        return (
            json.loads(path.read_text())["rows"]
            if suffix == "json"
            else duckdb.sql(f"FROM '{path}'").fetchall()
        )

    assert len(read("first")) == 3
    assert read("first") == read("again")


def test_a_listing_keeps_formulas_as_text(run, shop):
    shop.write_text(shop.read_text().replace("amount", "x", 1))
    run("""sql 'SELECT count(*) AS "=1+1" FROM p' --table p=purchases.csv --person customer""")
    assert not any(
        cell.startswith("=") for row in csv.reader(run("release list").out.splitlines()) for cell in row
    )


def test_a_table_without_a_name_is_called_after_its_file(run):
    ask = "sql 'SELECT count(*) FROM purchases' --person customer --table"
    assert run(f"{ask} purchases.csv").out == run(f"{ask} purchases=purchases.csv").out
    assert spent(run) == 1


@pytest.mark.parametrize(
    ("slip", "advice"),
    [("--mean amount,year", "repeat the option"), ("--count --where city=Oslo", "single quotes")],
)
def test_a_beginners_slip_gets_its_remedy(run, slip, advice):
    assert advice in run(f"{ASK} {slip}", status=2).err


def test_the_version_is_shown(run):
    assert run("--version").out == f"hushstat {version('hushstat')}\n"


def test_a_terminal_shows_a_computed_figure_without_false_digits(run, monkeypatch):
    ask = "sql 'SELECT count(*) / 7 AS week FROM purchases' --table purchases.csv --person customer"
    (row,) = csv.DictReader(run(ask).out.splitlines())
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    value, low, _, high = run(ask).out.splitlines()[2].split()
    width = float(row["week_high"]) - float(row["week_low"])
    for shown, column in ((value, "week"), (low, "week_low"), (high, "week_high")):
        assert float(shown) == pytest.approx(float(row[column]), abs=max(width / 1000, 1e-3))
        assert len(shown.partition(".")[2]) <= 5
