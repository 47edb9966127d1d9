"""Intervals of what is computed across the rows of a noisy result."""

import numpy as np
import pytest
from scipy.stats import binom

from hushstat.query.presentation import Answer
from tests.query.language import engine, statement

GROUPS, RUNS, SCALE = 40, 100, 10
COUNTS = "(SELECT units, COUNT(*) AS n FROM sales GROUP BY units)"
ACROSS_ROWS = [
    *(f"SELECT {name}(n) AS x FROM {COUNTS}" for name in ("SUM", "AVG", "MAX", "MIN", "MEDIAN", "STDDEV")),
    f"SELECT COUNT(*) AS x FROM {COUNTS} WHERE n > 1000",
    f"SELECT SUM(n) AS x FROM {COUNTS} WHERE n > 1000",
    f"SELECT SUM(n) AS x FROM (SELECT n FROM {COUNTS} ORDER BY n DESC LIMIT 5)",
    f"SELECT n / SUM(n) OVER () AS x FROM {COUNTS}",
    f"SELECT n - MAX(n) OVER () AS x FROM {COUNTS}",
    f"SELECT RANK() OVER (ORDER BY n DESC) AS x FROM {COUNTS}",
    f"SELECT NTILE(4) OVER (ORDER BY n) AS x FROM {COUNTS}",
    f"SELECT SUM(n) OVER (ORDER BY units) - LAG(n, 1, 0) OVER (ORDER BY units) AS x FROM {COUNTS}",
]
TRUTHS = {"alike": np.full(GROUPS, 1000.0), "spread": 1000.0 + 25 * (np.arange(GROUPS) * 7 % GROUPS - 20)}


def shown(text, counts, reach=0.0, *, complete=True):
    answer = Answer([list(range(len(counts)))], [(counts, counts - reach, counts + reach)], complete)
    return statement(text).presentation.apply([answer], engine())[0]


@pytest.mark.parametrize("text", ACROSS_ROWS, ids=range(len(ACROSS_ROWS)))
@pytest.mark.parametrize("truths", TRUTHS.values(), ids=list(TRUTHS))
def test_an_interval_holds_95_times_in_100(text, truths):
    """If all of them do, this file fails less than once in a million runs."""
    rng, truth = np.random.default_rng(3), shown(text, truths)["x"]
    misses = np.zeros(len(truth))
    for _ in range(RUNS):
        table = shown(text, truths + rng.laplace(0, SCALE, GROUPS), SCALE * np.log(20))
        misses += (truth < table["x_low"]) | (truth > table["x_high"])
        assert np.isfinite(table["x_low"] + table["x_high"])[~np.isnan(table["x"] * 1.0)].all()
    assert misses.max() <= binom.isf(1e-9, RUNS, 0.05)


def test_rows_that_are_far_apart_keep_their_places():
    text = f"SELECT RANK() OVER w AS x, SUM(n) OVER w AS s FROM {COUNTS} WINDOW w AS (ORDER BY n DESC)"
    table = shown(text, np.array([900, 505, 500, 100]), 10)
    assert (table["x_low"].tolist(), table["x_high"].tolist()) == ([1, 2, 2, 4], [1, 3, 3, 4])
    assert np.array_equal(table["s_low"], [890, np.nan, np.nan, 1965], equal_nan=True)


def test_groups_that_were_not_selected_leave_an_interval_open():
    text = f"SELECT COUNT(*) AS groups, SUM(n) AS s, MIN(n) AS least, AVG(n) AS mean FROM {COUNTS}"
    table = shown(text, np.array([900, 500]), 10, complete=False)
    unknown = {name for name, cells in table.items() if np.isnan(cells[0])}
    assert unknown == {"groups_high", "s_high", "least_low", "mean_low", "mean_high"}
    assert (table["groups_low"][0], table["s_low"][0]) == (2, 1380)


@pytest.mark.parametrize(
    "share", ["100 * n / SUM(n) OVER ()", "n * 100.0 / NULLIF(SUM(n) OVER (), 0)", "n / SUM(n) OVER () * 100"]
)
def test_a_share_of_a_total_has_the_range_that_its_counts_allow(share):
    table = shown(f"SELECT {share} AS x FROM {COUNTS}", np.array([900, 100]), 20)
    assert table["x"] == pytest.approx([90, 10])
    assert table["x_low"] == pytest.approx([88, 8]) and table["x_high"] == pytest.approx([92, 12])


def test_a_share_of_another_columns_total_is_not_narrowed():
    table = shown(f"SELECT n / SUM(n + 100) OVER () AS x FROM {COUNTS}", np.array([700, 100]), 20)
    assert table["x_low"][0] == pytest.approx(680 / 1040)
