"""Medians and other quantiles: exact without noise, honest with it, and limited for each person."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import hushstat as hs
from hushstat.privacy.spender import Spender
from hushstat.privacy.totals import WEIGHT
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options
from hushstat.releases.result import from_bytes, to_bytes
from tests.backends.watching import watched
from tests.measure.publishing import HUGE, release, run, shoppers

LEVELS = (0.1, 0.5, 0.9)
GROUPS = {"group": range(4)}
VALUES = {
    "cents": lambda v: v,
    "signed": lambda v: np.log(v) - 3,
    "tiny": lambda v: -1e-40 * np.sqrt(v),
    "huge": lambda v: 1e200 * np.sqrt(v),
    "offset": lambda v: 1.7e9 + 100 * v,
    "small integers": lambda v: np.floor(np.log(v)),
    "mostly zero": lambda v: np.where(v < 30, 0, np.sqrt(v)),
    "thirds": lambda v: np.floor(np.log(v)) / 3,
    "constant": lambda v: v * 0 + 7.25,
}


def quantiles(table, epsilon, levels=LEVELS, **options):
    """Arrays by group and level: the figures, and the ends of their intervals."""
    found = release(table, [hs.quantile("value", q).alias(str(q)) for q in levels], epsilon, **options)
    return [found[[f"{q}{end}" for q in levels]].to_numpy() for end in ("", "_low", "_high")]


def exact(table, levels=LEVELS):
    quantile = partial(np.quantile, q=levels, method="inverted_cdf")
    return np.array([quantile(values) for _, values in table.dropna().groupby("group")["value"]])


@pytest.mark.parametrize("kind", VALUES)
def test_quantiles_converge_to_the_exact_ones(kind):
    table = shoppers(200)
    table["value"] = VALUES[kind](table["value"])
    with watched():
        value, _, _ = quantiles(table, HUGE, groups=GROUPS)
    assert value == pytest.approx(exact(table), rel=1e-5, abs=0)


def test_the_median_of_a_few_rows_is_the_lower_middle_one():
    table = pd.DataFrame({"value": [1.5, 2.25, 40.0, 700.0, None]})
    question = hs.protect(table, one_row_per_person=True).agg(hs.median("value"))
    with watched():
        assert run(question, HUGE)[0]["median_value"].tolist() == [2.25]


def test_rows_count_and_not_people():
    """In the last group, 30 people with 200 rows each outweigh 300 with one."""
    table = shoppers(1000)
    heavy = pd.DataFrame({"person": -1 - np.arange(6000) // 200, "group": 3, "value": 500.0})
    with watched():
        value, _, _ = quantiles(pd.concat([table, heavy]), 50, [0.5], groups=GROUPS)
    assert value[3, 0] == pytest.approx(500, rel=0.05)
    assert value[:3] == pytest.approx(exact(table, [0.5])[:3], rel=0.05)


@pytest.mark.parametrize(("limit", "median"), [({}, 90), ({"max_rows": 1}, 10), ({"max_groups": 1}, 10)])
def test_the_users_limits_scale_people_down(limit, median):
    light = pd.DataFrame({"person": range(100), "group": 0, "value": 10.0})
    heavy = pd.DataFrame({"person": -1 - np.arange(800) // 16, "group": np.arange(800) % 4, "value": 90.0})
    with watched():
        value, _, _ = quantiles(pd.concat([light, heavy]), HUGE, [0.5], groups=GROUPS, **limit)
    assert value[0, 0] == median


def test_intervals_allow_for_what_the_users_limits_take():
    table = shoppers(2000)
    table["value"] *= table.groupby("person")["value"].transform("size") ** 0.5
    with watched():
        value, low, high = quantiles(table, 100, [0.5], groups=GROUPS, max_rows=1)
    truth = exact(table, [0.5])
    assert (value < 0.95 * truth).all()
    assert ((low <= truth) & (truth <= high)).all()


def test_bounds_clamp_the_values():
    table = shoppers(200)
    with watched():
        value, low, high = quantiles(table, HUGE, groups=GROUPS, bounds={"value": (10, 40)})
    assert value == pytest.approx(exact(table).clip(10, 40))
    assert (low.min(), high.max()) == (10, 40)


@pytest.mark.parametrize("limits", [{}, {"max_rows": 3, "max_groups": 2}])
@pytest.mark.parametrize("rows", [1, 3, 4, 700])
def test_one_person_moves_each_step_by_its_sensitivity_at_most(rows, limits):
    table = shoppers(1500)
    values = np.resize([20.0, np.inf, -1e308, 5e-324, 0.0, np.nan, 21.5], rows)
    newcomer = pd.DataFrame({"person": -1, "group": np.arange(rows) % 4, "value": values})
    with watched() as without:
        quantiles(table, 2, groups=GROUPS, **limits)
    with watched(without) as joined:
        quantiles(pd.concat([table, newcomer]), 2, groups=GROUPS, **limits)
    assert [step for step, _ in without] == [step for step, _ in joined]
    moves = [np.abs(a - b).sum() for (_, a), (_, b) in zip(without, joined, strict=True)]
    assert WEIGHT / 2 < max(moves) <= WEIGHT
    assert {step.sensitivity for step, _ in without} == {WEIGHT}


def pay(sizes, factors, rows=1, seed=0):
    """Groups of people around 40,000, times each group's factor."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    value = np.random.default_rng(seed).lognormal(np.log(40_000), 0.35, group.size) * np.array(factors)[group]
    table = pd.DataFrame({"person": np.arange(group.size), "group": group, "value": value})
    return table.loc[table.index.repeat(rows)]


def with_heavy_people(table, every):
    """Some people of the later groups have 40 rows and ten times the pay."""
    heavy = table[(table["group"] >= 100) & (table["person"] % every == 0)]
    return pd.concat([table, *[heavy.assign(value=heavy["value"] * 10)] * 40])


def at_one_price(table):
    return table.assign(value=table["value"].where(table["group"] < 100, table["group"] * 333.3 + 1 / 3))


# In each table, groups 100 to 399 are small and unlike the first hundred.
UNLIKE = {
    "rich": lambda: pay([400] * 100 + [30] * 300, [1] * 100 + [3] * 300),
    "far off": lambda: pay([400] * 100 + [40] * 300, [1] * 100 + [*np.geomspace(1e-9, 1e9, 300)]),
    "negative": lambda: pay([400] * 100 + [60] * 300, [1] * 100 + [-1] * 300, rows=3),
    "one price each": lambda: at_one_price(pay([400] * 100 + [80] * 300, [1] * 400)),
    "two values": lambda: pay([100] * 400, [1] * 400).assign(
        value=lambda t: (t["value"] > 40_000) * 990.0 + 10
    ),
    "a few heavy people": lambda: with_heavy_people(pay([200] * 400, [1] * 400), 50),
    "heavy people": lambda: with_heavy_people(pay([200] * 400, [1] * 400), 8),
}


@pytest.mark.parametrize("level", [0.01, 0.5, 0.99])
@pytest.mark.parametrize("kind", UNLIKE)
def test_intervals_hold_for_groups_unlike_the_others(kind, level):
    """If each of 300 intervals holds with chance 0.95, under 262 do less than once in a million runs."""
    table = UNLIKE[kind]()
    value, low, high = (one[100:] for one in quantiles(table, 1, [level], groups={"group": range(400)}))
    truth = exact(table, [level])[100:]
    assert ((low <= truth) & (truth <= high) | np.isnan(value)).sum() >= 262


def test_of_very_many_groups_the_unusual_ones_are_still_aimed_at():
    table = pay([60] * 5000 + [400] * 20, [1] * 5000 + [1.8] * 20)
    with watched():
        value, low, high = quantiles(table, 1, [0.5], groups={"group": range(5020)})
    assert value[5000:] == pytest.approx(exact(table[table["group"] >= 5000], [0.5]), rel=0.04)
    assert np.median(high / low) < 1.6


def test_very_many_groups_of_very_unequal_sizes_are_stored_small_and_read_back_whole():
    """Only the few large groups have many edges, and they need several rounds."""
    factors = np.random.default_rng(0).lognormal(size=5020)
    table = pay([4] * 5000 + [5000] * 20, factors)
    job = Job(
        hs.protect(table, one_row_per_person=True).group_by("group").agg(hs.median("value")).question(),
        Options(4, groups=range(5020)),
    )
    with opened(job) as source, watched():
        result = source.compute(Spender(job.cost(concentrated=False)))
    assert result.figures[0][0][5000:] == pytest.approx(exact(table.tail(100_000), [0.5])[:, 0], rel=0.005)
    (measured,) = result.measurements.quantiles.values()
    (stored,) = from_bytes(payload := to_bytes(result))[0].measurements.quantiles.values()
    assert len(measured.rounds) > 2
    assert len(payload) < sum(one.edges.nbytes + one.counts.nbytes for one in measured.rounds)
    for one, again in zip(measured.rounds, stored.rounds, strict=True):
        np.testing.assert_equal((one.edges, one.counts), (again.edges, again.counts))


def test_intervals_are_narrow_and_levels_rise():
    """Half-widths are about 4% with a deviation of 0.2% between runs, and errors a fifth of that."""
    table = pay([600] * 100, np.linspace(1, 2, 100))
    value, low, high = quantiles(table, 1, groups={"group": range(100)})
    assert np.median((high - low) / 2 / value) < 0.08
    assert np.median(np.abs(value / exact(table) - 1)) < 0.02
    assert ((low <= value) & (value <= high)).all()
    assert all((np.diff(column) >= 0).all() for column in (value, low, high))


@pytest.mark.parametrize("level", [0.01, 0.99])
def test_a_tail_of_too_few_people_still_gets_the_end_that_faces_the_others(level):
    """About 97% of these ends are closed, with a deviation of 1% between runs."""
    table = pay([40] * 400, np.geomspace(1, 3, 400))
    _, low, high = quantiles(table, 1, [level], groups={"group": range(400)})
    assert np.isfinite(low if level > 0.5 else high).mean() > 0.85


def test_an_empty_group_gets_no_median_and_a_small_rich_one_no_wrong_one():
    table = pay([1000] * 20 + [30], [1] * 20 + [3])
    with watched():
        found = release(table, [hs.median("value")], 1, groups={"group": range(22)})
    assert np.isnan(found["median_value"][21])
    assert found["median_value_low"][20] > 50_000
    assert found["median_value_high"][20] > exact(table, [0.5])[20, 0]


def test_a_group_of_heavy_people_gets_a_limit_of_its_own():
    light, heavy = pay([500] * 10, [1] * 10), pay([300], [5], rows=60)
    table = pd.concat([light, heavy.assign(person=-1 - heavy["person"], group=10)])
    with watched():
        value, low, high = quantiles(table, 1, [0.5], groups={"group": range(11)})
    assert (high[:10] / low[:10] < 1.2).all()
    assert value[10] == pytest.approx(exact(table, [0.5])[10], rel=0.15)
    assert 100_000 < low[10, 0] < high[10, 0] < 400_000


def test_a_column_of_zeros_and_ones_gives_whole_intervals():
    table = pay([2000] * 2, [1, 3]).assign(value=lambda t: (t["value"] > 80_000) * 1.0)
    with watched():
        assert np.array(quantiles(table, 1, [0.5], groups={"group": range(2)})).T.tolist() == [
            [[0] * 3, [1] * 3]
        ]


def test_ninety_nine_levels_rise():
    levels = [i / 100 for i in range(1, 100)]
    table = shoppers(5000, 1)
    with watched():
        value, _, _ = quantiles(table, 1, levels, groups={"group": [0]})
    assert (np.diff(value) >= 0).all()
    assert value[:, 5:-5] == pytest.approx(exact(table, levels)[:, 5:-5], rel=0.05)


@pytest.mark.parametrize("people", [0, 3])
def test_too_few_people_give_no_figure_or_one_as_wide_as_the_bounds(people):
    table = shoppers(600).query(f"person < {people}")
    question = hs.protect(table, "person").agg(hs.median("value"))
    with watched():
        found, facts, _ = run(question, 1)
        bounded = run(question, 1, bounds={"value": (0, 100)})[0].iloc[0]
    assert found["median_value"].isna().all()
    assert "Too few people" in facts["notes"][0]
    ends = bounded[["median_value_low", "median_value_high"]].tolist()
    assert np.isnan(bounded["median_value"]) or ends == [0, 100]


def test_all_of_epsilon_is_used_and_no_more():
    asked = hs.median("value"), hs.quantile("value", 0.9), hs.median(hs.col("value") * 2), hs.mean("value")
    _, _, spender = run(hs.protect(shoppers(5000), "person").agg(*asked), 3)
    assert sum(step.epsilon for step in spender.steps) == 3
