"""Whole releases: every engine hands the noise the same totals."""

import os
import subprocess
import sys
from datetime import date
from fractions import Fraction
from math import inf, nan

import numpy as np
import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from tests.backends.conftest import need_spark
from tests.backends.servers import PASSWORD
from tests.backends.watching import largest_difference, watched

PEOPLE = 400


def purchases(extremes):
    random = np.random.default_rng(5)
    customers = [*random.integers(0, PEOPLE, 2000).tolist(), *[7] * 300]
    amounts = random.lognormal(3, 1, len(customers)).round(2).tolist()
    amounts[::40] = np.resize([*extremes, nan, None, -0.0, 1e-320, -25.0], len(amounts[::40])).tolist()
    cities = random.choice(["Oslo", " Oslo", "北京", "it's", None], len(customers)).tolist()
    return pa.table({"customer": customers, "city": [*cities[:-1], "Alone"], "amount": amounts})


TABLE = purchases([2.0**53, -(2.0**53), 1.7e308, inf, -inf])


def with_nothing_given(source):
    asked = hs.people(), hs.mean("amount"), hs.mean_per_person("amount")
    return hs.protect(source, "customer").group_by("city").agg(*asked).publish(epsilon=20, budget="big")


def with_everything_given(source):
    asked = hs.count(), hs.sum("amount"), hs.variance("amount"), hs.median("amount")
    limits = {"bounds": {"amount": (-10, 500)}, "max_rows": 8, "max_groups": 2, "max_total": {"amount": 900}}
    groups = {"city": ["Oslo", "it's", "Nowhere", None]}
    question = hs.protect(source, "customer").group_by("city").agg(*asked)
    return question.publish(epsilon=2, groups=groups, noise="gaussian", **limits)


def with_a_row_each(source):
    return hs.protect(source, one_row_per_person=True).agg(hs.count(), hs.sum("amount")).publish(epsilon=2)


def with_distinct_values(source):
    question = hs.protect(source, "customer").agg(hs.distinct("amount"), hs.distinct("city"))
    return question.publish(epsilon=20, budget="big")


def with_weights(source):
    asked = hs.count(), hs.covariance("customer", hs.col("customer") % 7), hs.median("customer")
    return (
        hs.protect(source, "customer")
        .agg(*asked)
        .publish(epsilon=20, budget="big", weight="amount", bounds={"amount": (0, 100)})
    )


@pytest.mark.parametrize(
    "publish",
    [with_nothing_given, with_everything_given, with_a_row_each, with_distinct_values, with_weights],
)
def test_totals_before_noise_agree(place, publish):
    with Ledger() as ledger:
        ledger.create_budget("big", Cost(Fraction(40), Fraction(1, 10**6)))
    with watched() as expected:
        release = publish(TABLE.take(np.arange(len(TABLE))[::-1]))
    with watched(expected) as found:
        assert publish(place(TABLE)).to_arrow().equals(release.to_arrow())
    # Means are unknown where people with infinite values show, but counts never are.
    assert all(row[release.table.figures[0].name] is not None for row in release.rows())
    assert any(totals.any() for _, totals in found)
    assert largest_difference(expected, found) <= PEOPLE  # each may be rounded the other way


def test_public_groups_come_back_from_an_empty_table(place):
    question = hs.protect(place(TABLE.slice(0, 0)), "customer").group_by("city").agg(hs.mean("amount"))
    assert question.publish(groups={"city": ["a", "b"]}).to_arrow()["city"].to_pylist() == ["a", "b"]


def test_a_join_in_sql_with_groups_that_live_in_the_engine(place):
    """Noise is left out. Each half of the customers is in one public group."""
    halves = {"customer": range(PEOPLE), "since": [date(2020 + i % 2, 1, 1) for i in range(PEOPLE)]}
    tables = {"halves": hs.protect(place(pa.table(halves).slice(100)), "customer")}
    groups = place({"Since": [date(2021, 1, 1), date(1999, 1, 1)], "note": ["a", "b"]})
    text = "SELECT since, COUNT(DISTINCT customer) AS n FROM t JOIN halves USING (customer) GROUP BY 1"
    with watched():
        release = hs.protect(place(TABLE), "customer", name="t").sql(
            text, tables=tables, groups=groups, max_groups=1
        )
    expected = len({c for c in TABLE["customer"].to_pylist() if c >= 100 and c % 2})
    assert [(row["since"].year, row["n"]) for row in release.rows()] == [(1999, 0), (2021, expected)]


def hushstat(*arguments, **environment):
    command = [sys.executable, "-m", "hushstat", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_no_password_is_stored_or_shown(postgres, ledger_path, tmp_path):
    asked = "publish", postgres.place(TABLE), "--person=customer", "--count", "--version=1"
    first, again = hushstat(*asked, f"--out={tmp_path}/out.json"), hushstat(*asked)
    budget = hushstat("budget", "show", "--json")
    assert '"releases": 1' in budget.stdout
    shown = "".join(run.stdout + run.stderr for run in (first, again, budget)).encode()
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    with pytest.raises(subprocess.CalledProcessError) as unnamed:
        hushstat("sql", "SELECT COUNT(*) FROM t", f"--table={asked[1]}", "--person=customer")
    assert unnamed.value.stderr == "hushstat: Write --table as NAME=SOURCE.\n"
    assert b"postgresql://127.0.0.1" in stored
    assert PASSWORD.encode() not in shown + stored


def test_a_spark_of_our_own_is_quiet_and_leaves_nothing(tmp_path):
    need_spark()
    (source := tmp_path / "people.csv").write_text("id\n" + "\n".join(map(str, range(1000))))
    (scratch := tmp_path / "scratch").mkdir()
    done = hushstat(
        "publish", source, "--one-row-per-person", "--count", "--engine=spark", TMPDIR=str(scratch)
    )
    header, row = done.stdout.splitlines()
    assert header.startswith("count")
    assert abs(int(row.split(",")[0]) - 1000) < 100  # fails by chance less than once in 10^20
    assert "WARN " not in done.stderr
    assert "Warning" not in done.stderr
    assert list(scratch.iterdir()) == []
