"""Analysts ask by period, and their allowances follow a budget by period."""

import os
from contextlib import nullcontext
from datetime import datetime
from fractions import Fraction

import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.server.config import load_config
from hushstat.server.running import check
from tests.server.serving import PURCHASES, make_token, write_config, write_purchases

EPSILON = 10**4
UNTYPED = PURCHASES.replace("shoppers", "monthly") + 'periods = "day=2024-01:2024-02"\n'
BY_MONTH = UNTYPED + 'types = {day = "date"}\n'
COUNT = "SELECT COUNT(*) AS n FROM purchases"


@pytest.fixture
def token(folder):
    with Ledger() as ledger:
        ledger.create_budget("monthly", Cost(Fraction(3 * EPSILON)), per="month")
    return make_token(EPSILON, budget="monthly")


def test_each_month_has_its_own_allowance_and_outlasts_the_version(serve, folder, token):
    client = hs.connect(serve(BY_MONTH).url, token)
    assert client.tables()[0]["periods"] == ["2024-01", "2024-02"]
    for month in ("2024-01", "2024-02"):
        (row,) = client.sql(COUNT, EPSILON, period=month, max_rows=2).rows()
        assert (row["period"], row["n"]) == (month, 600)  # off by a half with a chance far below 1e-6
    for period in ("2024-02-15", None):
        with pytest.raises(hs.BudgetExhausted, match="left for 2024-0"):
            client.sql(COUNT, period=period)
    with pytest.raises(hs.InputError, match="offered from 2024-01 to 2024-02"):
        client.sql(COUNT, period="2024-03")
    allowance = client.allowance()
    assert (allowance["per"], allowance["periods"]["2024-01"]["epsilon_left"]) == ("month", 0)
    assert allowance["budget"]["periods"]["2024-01"]["epsilon_left"] == 2 * EPSILON

    write_purchases(folder, "7,York,5,2024-03-15,p@x.test\n")
    client = hs.connect(serve(BY_MONTH.replace("2024-12", "later").replace("2024-02", "2024-03")).url, token)
    again, new = (client.sql(COUNT, EPSILON, period=month, max_rows=2) for month in ("2024-01", "2024-03"))
    assert (again.receipt["replayed"], new.receipt["replayed"]) == (True, False)


def test_a_month_outlasts_the_file_that_a_link_points_to(serve, folder, token):
    replayed = []
    for version in ("first", "second"):
        write_purchases(folder)
        (link := folder / "latest.csv").unlink(missing_ok=True)
        link.symlink_to((folder / "purchases.csv").rename(folder / f"{version}.csv"))
        server = serve(BY_MONTH.replace("purchases.csv", "latest.csv").replace("2024-12", version))
        replayed.append(hs.connect(server.url, token).sql(COUNT, period="2024-01").receipt["replayed"])
    assert replayed == [False, True]


@pytest.mark.parametrize(
    ("sections", "words"),
    [(UNTYPED, "need dates"), (BY_MONTH.replace("2024-02", "2024-06"), "no rows for 2024-03")],
)
def test_periods_that_cannot_be_right_are_not_served(serve, token, sections, words):
    with pytest.raises(hs.InputError, match=words):
        serve(sections)


def test_hiding_a_column_does_not_let_a_copy_be_dated_by_another(serve, folder, token):
    for name in ("first", "second"):
        (folder / f"{name}.csv").write_text("id,name,day,sent\n1,a,2024-01-05,2024-02-05\n")
    hs.protect(folder / "first.csv", "id", budget="monthly").agg(hs.count()).publish(period="day=2024-01")
    sections = (
        '[tables.t]\nsource = "second.csv"\nperson = "id"\nbudget = "monthly"\nhidden = ["name"]\n'
        'periods = "sent=2024-02"\ntypes = {sent = "date"}'
    )
    with pytest.raises(hs.InputError, match="by the column day, not by the column sent"):
        serve(sections)


def served_as_json(folder, name, column, extra=""):
    (folder / f"{name}.jsonl").write_text(f'{{"id": 1, "day": "2024-01-05", "sent": "2024-01-06"{extra}}}')
    return (
        f'[tables.{name}]\nsource = "{name}.jsonl"\nperson = "id"\nbudget = "monthly"\n'
        f'columns = ["day", "sent"]\nperiods = "{column}=2024-01"\ntypes = {{{column} = "date"}}\n'
    )


def test_two_tables_that_are_dated_apart_are_refused_at_start_up(serve, folder, token):
    sections = served_as_json(folder, "a", "day") + served_as_json(folder, "b", "sent", ', "complaint": 1')
    with pytest.raises(hs.InputError, match="by the column day, not by the column sent"):
        serve(sections)


@pytest.mark.parametrize("extra", ["", ', "complaint": 1'])
def test_one_person_s_json_key_does_not_decide_an_analyst_s_refusal(serve, folder, token, extra):
    client = hs.connect(serve(served_as_json(folder, "a", "day")).url, token)
    served_as_json(folder, "b", "sent", extra)
    other = hs.protect(folder / "b.jsonl", "id", budget="monthly").agg(hs.count())
    with nullcontext() if extra else pytest.raises(hs.InputError, match="dates the rows"):
        other.publish(period="sent=2024-01")
    assert len(client.sql("SELECT COUNT(*) FROM a", period="2024-01")) == 1


def test_a_check_neither_fixes_the_date_column_nor_frees_it(serve, folder, token):
    draft = load_config(write_config(folder, served_as_json(folder, "a", "sent")))
    check(draft)
    client = hs.connect(serve(served_as_json(folder, "a", "day")).url, token)
    with pytest.raises(hs.InputError, match="by the column day, not by the column sent"):
        check(draft)
    assert len(client.sql("SELECT COUNT(*) FROM a", period="2024-01")) == 1


def test_an_export_from_before_the_last_period_s_end_is_not_served(serve, folder, token):
    sections = served_as_json(folder, "a", "day")
    os.utime(folder / "a.jsonl", (0, datetime(2024, 1, 10).timestamp()))
    with pytest.raises(hs.InputError, match="before the end of 2024-01"):
        serve(sections)
