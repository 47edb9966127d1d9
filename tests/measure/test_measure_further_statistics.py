"""Shares, distinct counts, covariance, correlation, regression and survey weights."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from tests.backends.watching import watched
from tests.measure.publishing import HUGE, run


def survey(groups, each, rows=1):
    """The last tenth of the groups have other values, the opposite slope and heavier weights."""
    random = np.random.default_rng(0)
    person = np.arange(groups * each).repeat(random.integers(1, rows + 1, groups * each))
    group, size = person % groups, person.size
    unlike, x = group >= 0.9 * groups, random.normal(40, 10, size)
    y = np.where(unlike, 300 - 2 * x, 3 * x) + random.normal(0, 20, size)
    return pd.DataFrame(
        {
            "person": person,
            "group": group,
            "x": np.where(random.random(size) < 0.1, np.nan, x),
            "y": np.where(random.random(size) < 0.1, np.nan, y),
            "w": random.lognormal(0, 0.5, size) * np.where(x > 40, 300, 100) * np.where(unlike, 3, 1),
            "order": np.char.add("no. ", np.arange(size).astype(str)),
            "product": random.zipf(1.5, size) % 500,
        }
    )


def of_pairs(function, rows):
    both = rows.dropna()
    return function(both["y"], both["x"])


def weighted_mean(rows):
    return np.average(rows["y"].dropna(), weights=rows["w"][rows["y"].notna()])


def weighted_median(rows):
    known = rows[rows["y"].notna()].sort_values("y")
    return known["y"][known["w"].cumsum() >= known["w"].sum() / 2].iloc[0]


WEIGHTED = {"weight": "w"}
CASES = {
    "share": (hs.share("x > 50"), {}, lambda rows: (rows["x"].dropna() > 50).mean()),
    "unique values": (hs.distinct("order"), {}, lambda rows: rows["order"].nunique()),
    "shared values": (hs.distinct("product"), {}, lambda rows: rows["product"].nunique()),
    "covariance": (hs.covariance("y", "x"), {}, partial(of_pairs, lambda y, x: np.cov(y, x, ddof=0)[0, 1])),
    "correlation": (hs.correlation("y", "x"), {}, partial(of_pairs, lambda y, x: y.corr(x))),
    "slope": (hs.regression("y", "x")[0], {}, partial(of_pairs, lambda y, x: np.polyfit(x, y, 1)[0])),
    "intercept": (hs.regression("y", "x")[1], {}, partial(of_pairs, lambda y, x: np.polyfit(x, y, 1)[1])),
    "weighted count": (hs.count(), WEIGHTED, lambda rows: rows["w"].sum()),
    "weighted sum": (hs.sum("y"), WEIGHTED, lambda rows: (rows["w"] * rows["y"]).sum()),
    "weighted mean": (hs.mean("y"), WEIGHTED, weighted_mean),
    "weighted median": (hs.median("y"), WEIGHTED, weighted_median),
}


def released(kind, table, epsilon):
    """The figures, the ends of their intervals, and the truth."""
    statistic, options, exact = CASES[kind]
    unit = {"one_row_per_person": True} if table["person"].is_unique else {"person": "person"}
    question = hs.protect(table, **unit).group_by("group").agg(it=statistic)
    found = run(question, epsilon, groups=range(table["group"].max() + 1), **options)[0]
    truth = np.array([exact(rows) for _, rows in table.groupby("group")])
    return *found[["it", "it_low", "it_high"]].to_numpy(float).T, truth


@pytest.mark.parametrize("rows", [1, 6])
@pytest.mark.parametrize("kind", CASES)
def test_figures_converge_to_the_exact_ones(kind, rows):
    with watched():
        value, _, _, truth = released(kind, survey(10, 60, rows), HUGE)
    assert value == pytest.approx(truth, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("rows", [1, 6])
@pytest.mark.parametrize("kind", CASES)
def test_intervals_hold_and_say_something(kind, rows):
    """If each of 200 intervals holds with chance 0.95, under 172 do less than once in a million runs."""
    value, low, high, truth = released(kind, survey(200, 400, rows), 4)
    # No private method sees a group's few heaviest people, who hold this much of a weighted total.
    unseen = 0.02 * np.abs(truth) * (kind in ("weighted count", "weighted sum"))
    holds = (low <= truth + unseen) & (truth - unseen <= high)
    assert holds.sum() >= 172
    assert holds[180:].sum() >= 11  # the unlike groups, with a false alarm in under 1e-7 of runs
    scale = 120 if kind == "intercept" else np.abs(truth)
    assert np.nanmedian(np.abs(value - truth) / scale) < 0.3
    assert np.nanmedian((high - low) / 2 / scale) < (20 if len(CASES[kind][0].statistic.values) == 2 else 1)


def test_values_that_many_people_share_are_counted_with_little_noise():
    person, aisle = np.nonzero(np.random.default_rng(0).random((3000, 200)) < 0.4)
    question = hs.protect(pd.DataFrame({"person": person, "aisle": aisle}), "person").agg(
        n=hs.distinct("aisle")
    )
    with watched():
        found = run(question, 1)[0].iloc[0]
    assert (found["n"], found["n_low"] > 185, found["n_high"] > 200) == (200, True, True)


def test_flags_python_and_sql_ask_the_same_question(tmp_path):
    survey(2, 500).to_parquet(path := tmp_path / "survey.parquet")
    flags = "--person person --distinct order --covariance y,x --correlation y,x --regression y,x"
    done = CliRunner().invoke(app, ["publish", str(path), *flags.split(), "--share", "x > 50"])
    assert done.exit_code == 0, done.exception
    table = hs.protect(path, "person")
    asked = hs.distinct("order"), hs.covariance("y", "x"), hs.correlation("y", "x"), hs.regression("y", "x")
    in_python = table.agg(*asked, hs.share("x > 50")).publish()
    in_sql = table.sql(
        'SELECT COUNT(DISTINCT "order"), COVAR_POP(y, x), CORR(y, x), REGR_SLOPE(y, x), '
        "REGR_INTERCEPT(y, x), AVG(x > 50) FROM survey"
    )
    assert in_python.receipt["replayed"] and in_sql.receipt["replayed"]
    assert "share_x > 50" in in_python.receipt["question"]
    assert {"distinct_order", "slope_y_x", "share_x > 50"} <= set(in_python.table.columns)


def test_weights_make_another_question_and_bounds_clamp_before_them(tmp_path):
    table = survey(1, 300)
    table.to_parquet(path := tmp_path / "survey.parquet")
    question = hs.protect(path, "person").agg(hs.mean("y"))
    assert not [question.publish(**options) for options in ({}, WEIGHTED)][1].receipt["replayed"]
    with watched():
        found = run(question, HUGE, bounds={"y": (0, 150)}, **WEIGHTED)[0]
    assert found["mean_y"][0] == pytest.approx(
        weighted_mean(table.assign(y=table["y"].clip(0, 150))), rel=1e-4
    )


@pytest.mark.parametrize(
    ("statistic", "options", "message"),
    [
        (hs.people(), {}, "cannot apply to people"),
        (hs.count(), {"max_rows": 3}, "Leave out max-rows"),
        (hs.count(), {"weight": "wait"}, "wait"),
    ],
)
def test_what_weights_cannot_do_is_refused(statistic, options, message):
    with pytest.raises(hs.InputError, match=message):
        hs.protect(survey(2, 10), "person").group_by("group").agg(statistic).publish(**WEIGHTED | options)


@pytest.mark.parametrize("scale", [1e-3, 1e4])
def test_a_weighted_sum_of_large_values_is_exact(scale):
    table = survey(10, 60).assign(y=lambda t: t["y"] * 3e4, w=lambda t: t["w"] * scale)
    with watched():
        value, _, _, truth = released("weighted sum", table, HUGE)
    assert value == pytest.approx(truth, rel=1e-4)
