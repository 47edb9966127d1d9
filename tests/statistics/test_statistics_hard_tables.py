"""Rare events, far minorities and groups unlike the rest, at epsilon 1 with no other option.

Each tolerance is one that a single run exceeds less than once in 100, so the median of ten runs exceeds it
with a chance under 3e-8. With `most_misses`, that keeps each test's false alarms under 1e-6.
"""

import numpy as np
import pandas as pd
import pytest

import hushstat as hs
from hushstat.api.protected import sql_question
from hushstat.releases.job import Job, Options
from tests.statistics.repeating import each_a_person, misses, most_misses, repeated, results, stacked

EVERY_HUNDREDTH = np.arange(100_000) % 100 == 0
UNITS = pytest.mark.parametrize("unit", [{"one_row_per_person": True}, {"person": "id"}], ids=["rows", "ids"])


def protected(unit, **columns):
    return hs.protect(pd.DataFrame(columns).reset_index(names="id"), name="people", **unit)


def assert_right(found, name, truth, within, groups=slice(None)):
    """The figures of these groups are near the truth, and so are their intervals, which hold it."""
    errors = np.abs(found[name] / truth - 1)[:, groups]
    half_widths = ((found[f"{name}_high"] - found[f"{name}_low"]) / 2 / truth)[:, groups]
    missed = misses(found, name, truth)[:, groups]
    assert np.median(errors) < within, name
    assert np.median(half_widths) < 3 * within, name
    assert missed.sum() <= most_misses(missed.size), name


def departments(sizes, factors):
    department = np.repeat(range(len(sizes)), sizes)
    pay = np.random.default_rng(0).lognormal(np.log(40_000), 0.35, department.size)
    table = pd.DataFrame({"department": department, "pay": pay * np.take(factors, department)})
    asked = each_a_person(**table).group_by("department").agg(hs.count(), hs.mean("pay"), hs.median("pay"))
    pay = table.groupby("department")["pay"]
    return asked, pay.mean().to_numpy(), pay.quantile(0.5, interpolation="lower").to_numpy()


@UNITS
def test_a_rare_event_is_not_rounded_to_nothing(unit):
    found = repeated(protected(unit, x=EVERY_HUNDREDTH * 1).agg(hs.mean("x"), hs.sum("x")))
    assert_right(found, "mean_x", 0.01, within=0.03)
    assert_right(found, "sum_x", 1000, within=0.03)


def test_a_rare_event_shows_in_groups_of_very_different_rates():
    """As deaths do in crash records, by the speed of impact."""
    sizes, deaths = np.array([700, 13_000, 8000, 3000, 1500]), np.array([4, 110, 300, 340, 420])
    speed = np.repeat(range(5), sizes)
    died = np.concatenate([np.arange(size) < dead for size, dead in zip(sizes, deaths, strict=True)]) * 1
    found = repeated(
        each_a_person(speed=speed, died=died).group_by("speed").agg(hs.mean("died")), groups=range(5)
    )
    assert_right(found, "mean_died", deaths / sizes, within=0.1, groups=slice(1, None))


@UNITS
@pytest.mark.parametrize(
    ("figure", "truth"), [("AVG(CASE WHEN x = 1 THEN 1 ELSE 0 END)", 0.005), ("COUNT_IF(x = 1)", 1000)]
)
def test_a_rare_condition_is_counted_in_sql(unit, figure, truth):
    people = protected(unit, x=(np.arange(200_000) % 200 == 0) * 1)
    job = Job(sql_question(f"SELECT {figure} AS rare FROM people", [people]), Options())
    assert_right(stacked(job, results(job, 10)), "rare", truth, within=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"bounds": {"x": (0, 1000)}}, {"max_rows": 1}, {"epsilon": 5}], ids=lambda o: "".join(o)
)
def test_a_far_minority_counts_in_full(options):
    x = np.where(EVERY_HUNDREDTH, 1000, 10)
    found = repeated(protected({"person": "id"}, x=x).agg(hs.mean("x"), hs.std("x")), **options)
    assert_right(found, "mean_x", x.mean(), within=0.05)
    assert_right(found, "std_x", x.std(), within=0.05)


def test_a_rare_second_price_gets_a_knot_of_its_own():
    """Between knots, it would have several times the noise."""
    x = np.where(np.arange(60_000) % 50 == 0, 300, 10)
    job = Job(each_a_person(x=x).agg(hs.mean("x")).question(), Options())
    on_a_knot = [300 in np.round(one.facts["measurements"][0]["knots"]) for one in results(job, 20)]
    assert sum(on_a_knot) >= 8  # nine runs in ten do


def test_a_thinly_spread_column_is_not_taken_for_one_value():
    """A third of 800 firms have no patent, and the others any number up to hundreds."""
    random = np.random.default_rng(0)
    patents = np.floor(random.lognormal(1.5, 1.6, 800)) * (random.random(800) < 0.75)
    job = Job(each_a_person(x=patents).agg(hs.mean("x")).question(), Options())
    assert sum("values from" in one.facts["measurements"][0]["words"] for one in results(job, 20)) >= 10


def test_a_few_hundred_people_with_values_on_both_sides_of_zero_are_all_counted():
    """Looks see only some of them. Each run misses with a chance under 0.1, so 11 of 20 do under 1e-6."""
    random = np.random.default_rng(0)
    plane = np.repeat(range(400), random.integers(20, 140, 400))
    delay = random.standard_t(3, 400)[plane] * 15 + random.normal(0, 10, plane.size)
    asked = hs.protect(pd.DataFrame({"plane": plane, "delay": delay}), "plane").agg(
        hs.count(), hs.mean("delay")
    )
    found = repeated(asked, runs=20)
    assert misses(found, "count", plane.size).sum() <= 10
    assert misses(found, "mean_delay", delay.mean()).sum() <= 10
    assert np.nanmin(found["mean_delay_high"] - found["mean_delay_low"]) > 0


@pytest.mark.parametrize("options", [{}, {"bounds": {"x": (0, 5000)}}], ids=["open", "bounded"])
def test_a_column_that_shows_only_zeros_is_not_said_to_be_zero(options):
    found = repeated(
        each_a_person(x=(np.arange(20_000) < 3) * 4000.0).agg(hs.mean("x"), hs.sum("x")), **options
    )
    assert np.median(found["mean_x_high"]) >= 0.6
    assert np.median(found["sum_x_high"]) >= 12_000


def test_a_rich_group_does_not_lift_the_others():
    asked, means, medians = departments([1000] * 41, [1] * 40 + [10])
    found = repeated(asked, groups=range(41))
    for name, truth in (("mean_pay", means), ("median_pay", medians)):
        assert abs(np.median(np.mean(found[name] / truth - 1, axis=1, where=np.arange(41) < 40))) < 0.01
        assert_right(found, name, truth, within=0.05, groups=slice(40))
        assert_right(found, name, truth, within=0.15, groups=40)


def test_a_small_rich_group_is_not_pulled_down():
    asked, means, medians = departments([1000] * 40 + [500], [1] * 40 + [3])
    found = repeated(asked, runs=20, groups=range(41))
    assert_right(found, "mean_pay", means, within=0.1, groups=40)
    assert_right(found, "median_pay", medians, within=0.1, groups=40)


def test_a_pay_gap_is_not_shrunk():
    """In 30 regions of 400 women and 400 men with skewed pay, men earn half as much again."""
    group = np.arange(24_000) % 60
    pay = np.random.default_rng(1).lognormal(np.log(35_000), 0.7, group.size) * (1 + group % 2 / 2)
    asked = (
        each_a_person(region=group // 2, man=group % 2, pay=pay).group_by("region", "man").agg(hs.mean("pay"))
    )
    found = repeated(asked, groups=pd.DataFrame({"region": group[:60] // 2, "man": group[:60] % 2}))
    gaps = np.mean(found["mean_pay"][:, 1::2] - found["mean_pay"][:, ::2], axis=1)
    assert np.median(gaps) == pytest.approx(pay[1::2].mean() - pay[::2].mean(), rel=0.1)


def test_an_empty_group_gets_no_confident_figure():
    """Noise may pass for people as often as an interval may miss."""
    found = repeated(departments([1000] * 20, [1] * 20)[0], groups=range(30))
    for name in ("mean_pay", "median_pay"):
        is_confident = ~np.isnan(found[name]) & (np.char.find(found["too_noisy"], name) < 0)
        assert is_confident[:, 20:].sum() <= most_misses(100), name


def test_a_tiny_rich_group_is_right_or_marked():
    asked, means, medians = departments([1000] * 40 + [30], [1] * 40 + [3])
    found = repeated(asked, runs=20, groups=range(41))
    for name, truth in (("mean_pay", means), ("median_pay", medians)):
        is_confident = ~np.isnan(found[name]) & (np.char.find(found["too_noisy"], name) < 0)
        assert (is_confident & misses(found, name, truth))[:, 40].sum() <= most_misses(20), name


@pytest.fixture
def small_groups():
    random = np.random.default_rng(2)
    group = np.repeat(range(300), random.integers(1, 100, 300))
    is_man = random.random(group.size) < random.choice([0, 0.7, 1], 300)[group]
    return each_a_person(g=group, sex=np.where(is_man, "m", "f"))


@pytest.mark.parametrize(
    "share", ["AVG(CASE WHEN sex = 'm' THEN 1 ELSE 0 END)", "COUNT_IF(sex = 'm') / COUNT(*)"]
)
def test_a_share_is_from_zero_to_one(small_groups, share):
    question = sql_question(f"SELECT g, {share} AS men FROM data GROUP BY g", [small_groups])
    job = Job(question, Options(groups=range(320)))
    shares = stacked(job, results(job, 3))["men"]
    assert np.nanmin(shares) >= 0
    assert np.nanmax(shares) <= 1


def test_the_parts_of_a_row_add_up_to_no_more_than_its_total(small_groups):
    text = "SELECT g, COUNT(*) total, COUNT_IF(sex = 'm') men, COUNT_IF(sex = 'f') women FROM data GROUP BY g"
    job = Job(sql_question(text, [small_groups]), Options(groups=range(320)))
    found = stacked(job, results(job, 3))
    assert np.max(found["men"] + found["women"] - found["total"]) <= 1  # each is rounded


@pytest.mark.parametrize("people", [3, 30, 300])
def test_advice_never_asks_for_bounds_that_were_given(people):
    asked = protected({"person": "id"}, x=np.arange(people) % 10).agg(hs.std("x"))
    for result in results(Job(asked.question(), Options(bounds={"x": (0, 10)})), 5):
        assert "bounds" not in " ".join(result.facts["advice"])


@UNITS
def test_a_count_of_no_rows_is_zero_at_a_huge_epsilon(unit):
    found = repeated(protected(unit, x=range(100)).where("x < 0").agg(hs.count()), runs=2, epsilon=10**6)
    assert found["count"].tolist() == [[0], [0]]
