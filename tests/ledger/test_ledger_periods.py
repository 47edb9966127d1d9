"""Releases by period, and budgets that give each period its own epsilon."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.periods import Period, touched
from hushstat.releases.job import Job, Options
from hushstat.releases.purchase import Purchase
from tests.ledger.ledger_helpers import ask, cost, spent

EXACT = 10**6  # an epsilon at which these counts are off by a half with a chance far below 1e-6


def visits(months):
    """In month m of 2024, 100 m people come at its first moment and again in its last second."""
    rows = []
    for month in range(1, months + 1):
        first = pd.Timestamp(2024, month, 1)
        last = first + pd.DateOffset(months=1) - pd.Timedelta(seconds=1)
        rows += [(person, at, first) for person in range(100 * month) for at in (first, last)]
    return pd.DataFrame(rows, columns=["id", "seen", "billed"])


@pytest.fixture
def export(tmp_path):
    def write(months):
        visits(months).to_csv(tmp_path / "visits.csv", index=False)
        return tmp_path / "visits.csv"

    return write


def count(source, period, epsilon=1, budget=None, **protecting):
    asked = hs.protect(source, "id", budget=budget, **protecting).agg(hs.count())
    return asked.publish(epsilon, period=period, max_rows=30)


def test_each_period_is_released_once_as_the_source_grows(export, ledger):
    ledger.create_budget("b", cost(3 * EXACT))
    first = count(export(2), "seen=2024-01:2024-02", EXACT, "b")
    path = export(3)
    path.write_text(path.read_text() + "9999,2024-01-15 00:00:00,2024-01-01\n" * 5)
    so_far = count(path, {"seen": "2024-01:2024-03"}, EXACT)
    assert [(row["period"], row["count"]) for row in so_far.rows()] == [
        ("2024-01", 200),
        ("2024-02", 400),
        ("2024-03", 600),
    ]
    assert so_far.rows()[:2] == first.rows()
    assert [one["replayed"] for one in so_far.receipt["periods"]] == [True, True, False]
    assert so_far.receipt["epsilon"] == 3 * EXACT
    assert "2024-03 paid for now, and 2 stored" in str(so_far.receipt)
    assert hs.release(2).rows() == count(path, "seen=2024-02", EXACT).rows() == [first.rows()[1]]


def test_a_version_revises_a_period_and_a_frame_goes_by_its_name(ledger):
    with pytest.raises(hs.InputError, match="needs a name"):
        count(visits(1), "seen=2024-01")
    asked = [(1, {}), (2, {}), (2, {"version": "corrected"}), (2, {"name": "other"})]
    found = [count(visits(n), "seen=2024-01", **{"name": "visits"} | how).receipt["id"] for n, how in asked]
    assert found == [1, 1, 2, 3]


def test_years_and_months_can_stand_for_dates(ledger):
    ledger.create_budget("b", cost(3 * EXACT))
    rows = {"id": [1, 2, 3], "year": [2023, 2024, 2024], "month": ["2023-05", "2024-05", "2024-06"]}
    by_year = count(rows, "make_date(year, 1, 1)=2023:2024", EXACT, "b", name="t")
    by_month = count(rows, "month=2024-06", EXACT, "b", name="t", date_format="%Y-%m")
    assert [row["count"] for row in by_year.rows() + by_month.rows()] == [1, 2, 1]


def test_a_subquery_and_a_join_see_the_period_alone(export, ledger):
    ledger.create_budget("b", cost(3 * EXACT), per="month")
    table = hs.protect(export(3), "id", budget="b")
    members = hs.protect({"id": list(range(150))}, "id", name="members", budget="b")
    twice = "SELECT COUNT(*) AS n FROM (SELECT id, COUNT(*) AS c FROM visits GROUP BY id) WHERE c = 2"
    assert table.sql(twice, EXACT, period="seen=2024-02").rows()[0]["n"] == 200
    joined = table.join(members, "id").agg(hs.people()).publish(EXACT, period="visits.seen=2024-02")
    assert joined.rows()[0]["people"] == 150
    # The members' rows have no period, and so are read in every one.
    assert (spent(ledger, "b"), ledger.periods("b")["2024-02"].used) == (EXACT, 2 * EXACT)


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ("2024-01", "COL=2024-03"),
        ("seen=March", "not a period"),
        ("when=2024-01", "no column 'when'"),
        ("id=2024", "date"),
        (f"seen={date.today():%Y}", "not over yet"),
        ("seen=2024-01:2024-04", "no rows for 2024-04"),
        ("seen=2024-01:", "does not fit"),
        ("seen=2023-12:2024-01", "no rows for 2023-12"),
    ],
)
def test_a_period_that_cannot_be_right_costs_nothing(export, ledger, period, message):
    with pytest.raises(hs.HushstatError, match=message):
        count(export(3), period)
    assert ledger.releases() == []


@pytest.mark.parametrize("written", ["soon", "13/01/2024"])
def test_a_date_that_cannot_be_read_is_not_left_out_silently(export, written):
    path = export(1)
    path.write_text(path.read_text() + f"1,{written},2024-01-01\n")
    with pytest.raises(hs.InputError, match=written):
        count(path, "seen=2024-01")


def test_a_budget_by_month_lasts_and_says_what_that_means(export, ledger):
    ledger.create_budget("b", cost(1), per="month")
    path = export(6)
    receipt = count(path, "seen=2024-01:2024-06", budget="b").receipt
    assert "in all 6 months so far is protected at epsilon 6 in all" in str(receipt)
    for period in ("seen=2024-03-01", "seen=2024-W05", "seen=2024", None):
        with pytest.raises(hs.BudgetExhausted, match="left for 2024-0"):
            count(path, period, 0.5)


def test_a_source_keeps_one_way_of_dating_its_rows(export, ledger):
    ledger.create_budget("b", cost(1), per="month")
    path = export(2)
    count(path, "Seen=2024-01", budget="b")
    for source in (path, path.with_name("visits*.csv")):
        with pytest.raises(hs.InputError, match="by the column seen, not by the column billed"):
            count(source, "billed=2024-02")
    assert count(path, "seen=2024-02").receipt["id"] == 2


def test_renaming_the_columns_does_not_date_the_rows_anew(ledger, tmp_path):
    ledger.create_budget("b", cost(1), per="month")
    (path := tmp_path / "visits.csv").write_text("1,2024-01-05,2024-02-05\n")
    count(path, "seen=2024-01", budget="b", column_names="id,seen,billed")
    with pytest.raises(hs.InputError, match="must stay in one period"):
        count(path, "seen=2024-02", column_names="id,billed,seen")


def test_an_allowance_follows_its_budget(ledger):
    ledger.create_budget("b", cost(2), per="month")
    ledger.create_token("ann", "b", Fraction(1))
    for month in ("2024-01", "2024-02"):
        ask(ledger, budget="b", analyst="ann", period=Period.parse(month))
    with pytest.raises(
        hs.BudgetExhausted, match="allowance of 'ann' has epsilon 0, delta 0 left for 2024-02"
    ):
        ask(ledger, budget="b", analyst="ann", period=Period.parse("2024-02-10"))


SPANS = st.sampled_from([None, "2024", "2024-01", "2024-02", "2024-W05", "2024-01-31", "2025-01"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(SPANS, max_size=8))
def test_a_release_is_allowed_exactly_if_every_month_that_it_touches_has_room(tmp_path_factory, spans):
    used = dict.fromkeys(touched(date(2024, 1, 1), date(2025, 3, 1), "month"), 0)
    with Ledger(tmp_path_factory.mktemp("state") / "ledger") as ledger:
        ledger.create_budget("b", cost(3), per="month")
        for span in (label and Period.parse(label) for label in spans):
            months = [m for m in used if span is None or (m.start < span.end and span.start < m.end)]
            if all(used[month] < 3 for month in months):
                used |= {month: used[month] + 1 for month in months}
                assert ask(ledger, budget="b", period=span).balance_after.used == max(map(used.get, months))
            else:
                with pytest.raises(hs.BudgetExhausted):
                    ask(ledger, budget="b", period=span)


def test_a_file_from_before_the_period_s_end_is_refused_though_it_was_moved_since(export):
    os.utime(path := export(1), (datetime(2024, 1, 20, tzinfo=UTC).timestamp(),) * 2)
    with pytest.raises(hs.InputError, match="written on 2024-01-20, before the end of 2024-01"):
        count(path, "seen=2024-01")


def test_each_table_of_a_database_file_has_a_date_of_its_own(tmp_path, ledger):
    ledger.create_budget("b", cost(9), per="month")
    with closing(sqlite3.connect(path := tmp_path / "t.db")) as database:
        visits(1).to_sql("visits", database, index=False)
        visits(1).rename(columns={"seen": "sent"}).to_sql("bills", database, index=False)
    count(path, "seen=2024-01", budget="b", sheet="visits")
    count(path, "sent=2024-01", budget="b", sheet="bills")
    with pytest.raises(hs.InputError, match="date them as before"):
        count(path, "billed=2024-01", budget="b", sheet="Vi sits")
    with pytest.raises(hs.InputError, match="date them as before"):
        count(path, "seen=2024-01", budget="b", date_format="%Y-%d-%m")


def test_a_link_that_was_charged_by_period_is_no_list_of_groups(export, tmp_path):
    (link := tmp_path / "latest.csv").symlink_to(export(1))
    count(link, "seen=2024-01")
    (later := tmp_path / "later.csv").write_text("id\n5\n")
    link.unlink()
    link.symlink_to(later)
    with pytest.raises(hs.InputError, match="cannot come from the private table"):
        hs.protect({"id": [1]}, "id").group_by("id").agg(hs.count()).publish(groups=link)


def test_a_period_s_fingerprint_never_changes(ledger):
    """If it did, an upgrade would revise every stored period and charge for it again."""
    question = hs.protect(visits(1), "id", name="visits").group_by("billed").agg(hs.people()).question()
    purchase = Purchase(ledger, [Job(question, Options(period="seen=2024-01"))], lambda _: cost(1), "")
    assert purchase.request.fingerprint == "0e0806b6879c8630e451f3c22e0f1cd04e23fc99caf69f59a892deb00f983b10"


def test_a_range_is_not_described_by_the_dates_of_its_last_period(export, tmp_path):
    visits = hs.protect(export(2), "id").where("id > 5")
    release = visits.agg(hs.count()).publish(period="seen=2024-01:2024-02")
    release.report(tmp_path / "page.html")
    assert release.receipt["filter"] == "id > 5"
    assert (
        "the period 2024-01 to 2024-02, and in it the rows where id &gt; 5."
        in (tmp_path / "page.html").read_text()
    )


def test_a_link_keeps_its_periods_and_its_budget_when_it_is_pointed_at_the_next_export(ledger, tmp_path):
    ledger.create_budget("b", cost(1), per="month")
    for months, budget in ((2, "b"), (3, None)):
        visits(months).to_csv(export := tmp_path / f"export{months}.csv", index=False)
        (link := tmp_path / "latest.csv").unlink(missing_ok=True)
        link.symlink_to(export)
        table = hs.protect(link, "id", budget=budget)
        receipt = table.sql("SELECT COUNT(*) FROM latest", period=f"seen=2024-01:2024-0{months}").receipt
    assert [one["replayed"] for one in receipt["periods"]] == [True, True, False]


def test_another_name_does_not_date_the_same_columns_anew(export, ledger):
    ledger.create_budget("b", cost(1), per="month")
    count(visits(2), "seen=2024-01", budget="b", name="visits")
    for source in (visits(2), export(2)):
        with pytest.raises(hs.InputError, match="must stay in one period"):
            count(source, "billed=2024-02", budget="b", name="bills")
    assert "rows are changed" in str(count(visits(2), "seen=2024-02", budget="b", name="bills").receipt)


def test_a_frame_of_other_columns_does_not_get_the_periods_of_its_namesake():
    count(visits(1), "seen=2024-01", name="t")
    assert count(visits(2).assign(more=1), "seen=2024-01", name="t").receipt["replayed"]
    with pytest.raises(hs.InputError, match="a name of its own"):
        count(visits(1).rename(columns={"billed": "ward"}), "seen=2024-01", name="t")


def test_a_report_s_table_may_read_only_some_of_the_dated_sources(ledger):
    ledger.create_budget("b", cost(EXACT), per="month")
    sources = {"v": {"source": visits(2)}, "bills": {"source": {"id": [1], "sent": ["2024-02-03"]}}}
    tables = {name: {"sql": f"SELECT COUNT(*) n FROM {name}"} for name in sources}
    whole = {"sources": sources, "tables": tables, "person": "id", "epsilon": EXACT, "budget": "b"}
    with pytest.raises(hs.InputError, match="In the table bills: The period dates no table"):
        hs.run(whole, period="v.seen=2024-02")
    report = hs.run(whole, period="v.seen,bills.sent=2024-02")
    assert [report[name].rows()[0]["n"] for name in sources] == [400, 1]
    assert report.receipt["by_period"]["charged"] == ["2024-02"]


def test_a_series_under_zcdp_gives_each_period_s_own_epsilon(export, ledger):
    ledger.create_budget("z", cost(20, "1/1000000"), "zcdp")
    asked = hs.protect(export(2), "id", budget="z").agg(hs.count())
    receipt = asked.publish(1, noise="gaussian", period="seen=2024-01:2024-02").receipt
    assert (each := receipt["periods"][0]["alone"]["epsilon"]) > 3
    assert f"at epsilon {each:g} for each" in str(receipt)


@pytest.mark.parametrize("person", ["id", None])
def test_a_filter_may_leave_rows_out_of_a_period_too(tmp_path, person):
    (path := tmp_path / "t.csv").write_text("id,seen\n1,2024-01-15\nTotal,\n")
    table = hs.protect(path, person, one_row_per_person=not person)
    with pytest.raises(hs.InputError, match="row of totals"):
        table.agg(hs.count()).publish(period="seen=2024-01")
    assert table.where("id <> 'Total'").agg(hs.count()).publish(period="seen=2024-01").receipt["id"] == 1


@pytest.mark.parametrize("totals", [False, True])
@pytest.mark.parametrize(
    ("late", "then", "groups", "cause"),
    [
        ("oslo", "", {"k": ["Oslo"]}, "spells it like 'oslo'"),
        ("1,5", "HAVING k > 1", None, "decimal comma"),
    ],
)
def test_a_key_of_a_later_period_is_refused_before_any_charge(ledger, totals, late, then, groups, cause):
    keys = ["Oslo" if groups else "2", late]
    rows = {"id": range(40), "seen": ["2024-01-05", "2024-02-29"] * 20, "k": keys * 20}
    table = hs.protect({name: list(column) for name, column in rows.items()}, "id", name="t")
    sql = f"SELECT k, COUNT(*) FROM t GROUP BY {'ROLLUP' * totals}(k) {then}"
    with pytest.raises(hs.InputError, match=cause):
        table.sql(sql, period="seen=2024-01:2024-02", groups=groups)
    assert not ledger.releases()


@pytest.mark.parametrize("totals", [False, True])
def test_the_rows_of_a_stored_period_do_not_hold_up_a_range(totals):
    def released(late, period):
        rows = {"id": [1, 2], "seen": ["2024-01-05", "2024-02-29"], "k": ["Oslo", late]}
        asked = hs.protect(rows, "id", name="t").group_by("k").agg(hs.count())
        return asked.publish(period=period, groups={"k": ["Oslo"]}, totals=totals).rows()

    stored = released("Oslo", "seen=2024-02")
    assert released("OSLO", "seen=2024-01:2024-02")[-len(stored) :] == stored
