"""`hushstat risk` and `hushstat plan`, as their owner runs them."""

import io
import json
import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from hushstat.owner import rows as exact
from hushstat.owner.planning import in_words
from hushstat.pages.protection import belief
from tests.backends.watching import watched
from tests.measure.publishing import shoppers


@pytest.fixture
def run(tmp_path, ledger_path):
    def command(name, table, *options):
        pd.DataFrame(table).to_csv(path := tmp_path / "data.csv", index=False)
        done = CliRunner().invoke(app, [name, str(path), *map(str, options)], catch_exceptions=False)
        assert done.exit_code == 0
        assert done.stderr.startswith("NOT PRIVATE")
        assert not ledger_path.exists()
        found = pd.read_csv(io.StringIO(done.stdout)) if done.stdout else None
        assert found is None or (found.iloc[:, -1] == "NOT PRIVATE").all()
        return found

    return command


def town():
    """100 customers spend 10,000 in each year, and a newcomer doubles the mean."""
    rows = [(f"c{i}", year, 10_000) for year in (2023, 2024) for i in range(100)]
    return pd.DataFrame([*rows, ("newcomer", 2024, 1_020_000)], columns=["customer", "year", "amount"])


def test_risk_of_the_mean_of_one_to_five(run):
    found = run("risk", {"x": [1, 2, 3, 4, 5]}, "--one-row-per-person", "--mean=x", "--bounds=x=0:100").iloc[
        0
    ]
    assert (found["exact"], found["leaving"], found["joining"]) == (3, 0.5, pytest.approx(97 / 6, rel=1e-5))


def test_risk_names_who_moves_each_figure_and_puts_the_worst_first(run):
    table = pd.concat([town(), pd.DataFrame({"customer": ["hermit"], "year": [2022], "amount": [5]})])
    found = run("risk", table, "--person=customer", "--by=year", "--mean=amount", "--median=amount")
    assert found["year"].tolist()[:3] == [2022, 2022, 2024]
    assert found["person"].tolist()[:3] == ["hermit", "hermit", "newcomer"]
    assert found.iloc[2][["people", "exact", "leaving", "leaving_pct"]].tolist() == [101, 20_000, 10_000, 50]
    assert found["leaving"].tolist()[3:] == [0, 0, 0]
    assert found["joining"].isna().all()


def test_a_newcomer_brings_max_rows(run):
    found = run(
        "risk", town(), "--person=customer", "--count", "--sum=amount", "--bounds=amount=0:7", "--max-rows=3"
    )
    assert dict(zip(found["statistic"], found["joining"], strict=True)) == {"count": 3, "sum_amount": 21}


def test_subtraction_finds_the_newcomers_spending(run):
    found = run("risk", town(), "--person=customer", "--period=year", "--mean-per-person=amount")
    assert found.iloc[:, :-1].to_numpy().tolist() == [
        [2023, 2024, "newcomer", "joined", "amount", 1_020_000, 1_020_000, 0]
    ]


def test_subtraction_agrees_with_a_search_of_every_pair_of_periods(run):
    random = np.random.default_rng(3)
    table = pd.DataFrame(
        [
            (g, p, t, 10 * p + (random.random() < 0.2))
            for g in range(60)
            for p in range(1, 5)
            for t in (8, 9, 10)
        ],
        columns=["group", "person", "time", "value"],
    ).sample(frac=0.85, random_state=1)
    expected = set()
    for group, rows in table.groupby("group"):
        for start, end in pairwise((8, 9, 10)):
            a, b = (dict(rows.query(f"time == {t}")[["person", "value"]].to_numpy()) for t in (start, end))
            changed = {p for p in a.keys() & b.keys() if a[p] != b[p]}
            if len(alone := (a.keys() ^ b.keys()) or changed) == 1:
                (p,) = alone
                event, sign = ("changed", 1) if p in changed else ("joined", 1) if p in b else ("left", -1)
                guess, truth = sum(b.values()) - sum(a.values()), b.get(p, 0) - a.get(p, 0)
                expected.add(
                    (group, start, end, p, event, "value", sign * guess, sign * truth, len(changed - alone))
                )
    found = run("risk", table, "--person=person", "--by=group", "--period=time", "--sum=value")
    assert {row[4] for row in expected} == {"joined", "left", "changed"}
    assert set(map(tuple, found.iloc[:, :-1].to_numpy())) == expected


def test_subtraction_fails_on_a_private_release():
    """Even before the noise, the limits leave 20,000 of the newcomer's million."""
    question = hs.protect(town(), "customer").group_by("year").agg(hs.sum("amount"))
    with watched():
        release = question.publish(groups=[2023, 2024], bounds={"amount": (0, 20_000)}, max_rows=2)
    before, after = release.columns["sum_amount"]
    assert 0 <= after - before <= 20_001


def test_files_carry_the_warning_and_keys_keep_their_names(run, tmp_path):
    table = town().rename(columns={"year": "person"})
    run("risk", table, "--person=customer", "--by=person", "--count", f"--out={tmp_path}/risk.json")
    saved = json.loads((tmp_path / "risk.json").read_text())
    assert saved["warning"].startswith("NOT PRIVATE")
    assert (saved["rows"][0]["person"], saved["rows"][0]["person_"]) == ("2023", "c0")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--person=customer", "--where=amount < 0"], "no rows"),
        (["--person=customer", "--where=year = 2023", "--period=year"], "one period"),
        (["--one-row-per-person", "--period=year"], "needs --person"),
        (["--person=customer", "--out=risk.txt"], "must end in"),
    ],
)
def test_risk_says_what_is_wrong(run, options, message):
    with pytest.raises(hs.InputError, match=message):
        run("risk", town(), "--count", *options)


def test_too_many_rows_are_refused_before_they_are_fetched(run, monkeypatch):
    monkeypatch.setattr(exact, "MAX_ROWS", 200)
    with pytest.raises(hs.InputError, match="there are 201"):
        run("risk", town(), "--person=customer", "--count")


def test_plan_shows_more_groups_and_less_error_as_epsilon_grows(run, tmp_path):
    """The gap between the errors is a hundredfold, which chance closes less than once in 10^9."""
    table = shoppers(3000)
    table["group"] = np.floor(np.log2(table["person"] + 1))
    asked = "--person=person", "--by=group", "--people", "--epsilon=300", "--trials=2"
    found = run("plan", table, *asked, f"--report={tmp_path}/plan.html").set_index("epsilon")
    assert found.index.tolist() == [0.1, 0.2, 0.5, 1, 2, 5, 10, 300]
    assert found["groups"][0.1] < 7 < found["groups"][300] <= 12
    assert found["error_pct"][300] < found["error_pct"][0.2]
    assert found["belief_pct"][1] == 73.1
    page = (tmp_path / "plan.html").read_text()
    assert page.count("<figure") == 3
    assert page.index("NOT PRIVATE") < page.index("<svg")


def test_plan_counts_what_the_users_limits_cost(run):
    table = {"person": np.arange(4000) // 2, "value": 10}
    with watched():
        found = run("plan", table, "--person=person", "--count", "--max-rows=1", "--trials=1")
    assert found["error_pct"].tolist()[-3:] == [50, 50, 50]


def test_plan_with_too_few_people_and_with_empty_public_groups(run, tmp_path):
    table = {"key": ["a", "a", "b"], "value": [1, 2, None]}
    (groups := tmp_path / "groups.csv").write_text("key\na\nb\nz\n")
    asked = "--one-row-per-person", "--by=key", "--median=value", "--trials=1", f"--report={tmp_path}/p.html"
    with watched():
        selected, listed = run("plan", table, *asked), run("plan", table, *asked, f"--groups={groups}")
    assert (selected["groups"][0], listed["groups"][0]) == (0, 2)
    assert math.isnan(selected["error_pct"][0])
    assert (listed["error_pct"][0], listed["usable_pct"][0]) == (100, 0)


def test_belief_multiplies_the_odds():
    assert belief(0.5, math.log(3)) == pytest.approx(0.75)
    assert belief(0.01, math.log(99)) == pytest.approx(0.5)
    assert "can become 73% sure; someone 1% sure, 2.7%" in in_words(1)
    assert in_words(10**6).count("over 99.9%") == 2
