"""At a huge epsilon the figures are the exact ones. Tolerances are over 30 noise scales: chance < 1e-9."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hushstat as hs
from tests.measure.publishing import HUGE, all_statistics, exact, release, run, shoppers

LOOSE = {"bounds": {"value": (0, 1000)}, "max_rows": 50, "max_groups": 10}


def assert_close(found, expected, rel=1e-3):
    for name in expected.columns.intersection(found.columns):
        assert found[name].to_numpy() == pytest.approx(expected[name].to_numpy(), rel=rel), name


@pytest.mark.parametrize(
    "options",
    [LOOSE, {}, {"groups": range(4)}, {"groups": range(4), **LOOSE}, {"max_total": {"value": 1e4}}],
    ids=["limits", "nothing", "public groups", "both", "max total"],
)
def test_every_statistic_converges(options):
    table = shoppers()
    assert_close(release(table, all_statistics(), HUGE, **options), exact(table))


@pytest.mark.parametrize("alone", all_statistics(), ids=lambda asked: asked.name)
def test_each_statistic_converges_alone(alone):
    table = shoppers()
    assert_close(release(table, [alone], HUGE), exact(table))


def test_gaussian_noise_converges():
    table = shoppers()
    # Gaussian noise shrinks only with the square root of a large epsilon.
    assert_close(release(table, all_statistics(), HUGE, noise="gaussian"), exact(table), rel=5e-2)


@pytest.mark.parametrize(
    ("factor", "offset"),
    [(1e-12, 0), (1e-4, 0), (1e9, 0), (1e40, 0), (-1, 0), (1, -30), (1, 2000), (1, 1.7e9)],
)
def test_values_of_any_sign_and_magnitude(factor, offset):
    table = shoppers()
    table["value"] = table["value"] * factor + offset
    found, expected = release(table, all_statistics(), HUGE), exact(table)
    for name in expected:
        assert (found[name] / expected[name]).to_numpy() == pytest.approx(1, rel=3e-3), name


@pytest.mark.parametrize("asked", [all_statistics(), [hs.count()], [hs.people()]], ids=len)
@pytest.mark.parametrize("options", [{}, {"max_rows": 50, "max_groups": 10}], ids=len)
def test_tuning_on_a_sample_still_measures_everyone(monkeypatch, asked, options):
    monkeypatch.setattr("hushstat.measure.tuning._SAMPLE_SUFFICES", 100)
    table = shoppers(3000)
    assert_close(release(table, asked, HUGE, **options), exact(table))


@pytest.mark.parametrize("size", [1e-300, 1e200])
def test_values_at_the_ends_of_floats_do_not_fail(size):
    table = shoppers().assign(value=lambda t: t["value"] * size)
    assert_close(release(table, all_statistics(), HUGE), exact(shoppers())[["count", "people"]])


def test_no_keys():
    table = shoppers(groups=1)
    assert_close(release(table, all_statistics(), HUGE, keys=()), exact(table))


def test_one_row_per_person():
    table = shoppers().assign(person=lambda t: np.arange(len(t)))
    asked = hs.protect(table, one_row_per_person=True).group_by("group").agg(*all_statistics())
    assert_close(run(asked, HUGE)[0], exact(table))


def test_missing_values_are_left_out_as_in_sql():
    table = shoppers()
    table.loc[::3, "value"] = np.nan
    found = release(table, [*all_statistics(), hs.count("value").alias("present")], HUGE)
    assert_close(found, exact(table).assign(present=table.groupby("group")["value"].count()))


def test_bounds_clamp_each_value():
    table = shoppers()
    found = release(table, all_statistics(), HUGE, bounds={"value": (10, 30)})
    assert_close(found, exact(table.assign(value=table["value"].clip(10, 30))))


def test_a_row_limit_scales_a_person_in_all_their_groups():
    table = shoppers()
    weight = np.minimum(1, 2 / table.groupby("person")["value"].transform("size"))
    found = release(table, [hs.count(), hs.sum("value").alias("sum")], HUGE, max_rows=2)
    expected = pd.DataFrame({"count": weight, "sum": weight * table["value"]}).groupby(table["group"]).sum()
    assert_close(found, expected, rel=3e-3)
    truth = exact(table)["count"]
    assert ((found["count_low"] <= truth) & (truth <= found["count_high"])).all()


@pytest.mark.parametrize("limit", [{"max_rows": 30}, {"max_total": {"value": 1000}}], ids=["rows", "total"])
def test_intervals_allow_for_a_limit_that_falls_on_one_group(limit):
    regulars = (
        shoppers(20).loc[lambda t: t.index.repeat(30)].assign(group=0, person=lambda t: -1 - t["person"])
    )
    table = pd.concat([shoppers(3000, 20), regulars])
    found = release(table, [hs.count(), hs.sum("value").alias("sum")], HUGE, **limit)
    assert 1.5 * found["sum"][0] < exact(table)["sum"][0] < found["sum_high"][0]


def test_a_histogram_has_every_bin_for_each_selected_group():
    table = shoppers()
    bins = hs.col("value").bin([0, 20, 50, 10_000, 20_000]).alias("bin")
    found = run(hs.protect(table, person="person").group_by("group", bins).agg(hs.count()), HUGE)[0]
    expected = [np.histogram(v, [0, 20, 50, 10_000])[0] for _, v in table.groupby("group")["value"]]
    for group, counts in enumerate(expected):
        assert [n for n in found[found["group"] == group]["count"] if n] == counts.tolist()
    assert found.groupby("group").size().nunique() == 1


def test_public_groups_come_back_exactly_empty_or_not():
    found = release(shoppers(), [hs.count()], HUGE, groups=[1, 99])
    assert found["count"].to_dict() == {1: exact(shoppers())["count"][1], 99: 0}


def test_two_keys_that_form_families():
    table = shoppers(people=3000, groups=12).assign(year=lambda t: t.index % 3)
    keys = ("group", "year")
    assert_close(release(table, all_statistics(), HUGE, keys=keys), exact(table, keys), rel=3e-3)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2), st.integers(-900, 900)), min_size=1))
def test_sums_with_limits_given_match_on_any_small_table(rows):
    table = pd.DataFrame(rows, columns=["person", "group", "value"])
    options = {"bounds": {"value": (-900, 900)}, "max_rows": 100, "groups": range(3)}
    found = release(table, [hs.sum("value").alias("sum")], HUGE, **options)
    expected = table.groupby("group")["value"].sum().reindex(range(3), fill_value=0)
    assert found["sum"].to_numpy() == pytest.approx(expected.to_numpy(), abs=15)
