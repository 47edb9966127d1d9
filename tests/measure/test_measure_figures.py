"""Figures at an everyday epsilon are fit to print, and honest about their noise."""

from fractions import Fraction

import numpy as np
import pytest

import hushstat as hs
from hushstat.privacy.spender import Spender
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options
from tests.measure.publishing import HUGE, all_statistics, release, run, shoppers


@pytest.mark.parametrize("epsilon", [0.01, 0.3, 3])
@pytest.mark.parametrize("people", [1, 40, 600])
def test_figures_are_possible_ones(people, epsilon):
    options = {"groups": range(30), "bounds": {"value": (5, 100)}, "max_rows": 5}
    found = release(shoppers(people), all_statistics(), epsilon, **options)
    for asked in all_statistics():
        low, value, high = (found[asked.name + end] for end in ("_low", "", "_high"))
        assert not ((low > value) | (value > high) | (low < 0)).any(), asked.name
    assert found["count"].dtype == np.int64
    assert found["mean"].dropna().between(5, 100).all()


def test_too_few_people_give_no_confident_figure():
    """Noise alone passes for people with a chance under 1 in 700, so 4 of 5 runs fail with under 1e-10."""
    asked = hs.protect(shoppers(5), person="person").group_by("group").agg(hs.mean("value"))
    runs = [run(asked, 1, groups=range(4)) for _ in range(5)]
    empty = [facts for table, facts, _ in runs if table["mean_value"].isna().all()]
    assert len(empty) >= 2
    assert "Too few people" in empty[0]["notes"][-1]


def test_a_mean_that_only_its_bounds_hold_in_is_marked():
    """An empty group's interval is several times as wide as the bounds, before it is cut to them."""
    options = {"groups": range(100, 300), "bounds": {"value": (1900, 2000)}, "max_rows": 5}
    found = release(shoppers(3), [hs.mean("value")], 1, **options)
    spans_bounds = found["mean_value_high"] - found["mean_value_low"] == 100
    assert set(found["too_noisy"][spans_bounds]) == {"mean_value"}


def test_groups_of_one_person_are_never_named():
    """Each of 600 is named with a chance under 1e-12. Whole keys could also come as a public range."""
    table = shoppers().assign(group=lambda t: t["person"] + 0.5)
    found, facts, _ = run(
        hs.protect(table, person="person").group_by("group").agg(hs.count()), 1, delta=1e-12
    )
    assert found.empty
    assert "No group had enough people" in facts["notes"][0]


@pytest.mark.parametrize("noise", ["laplace", "gaussian"])
@pytest.mark.parametrize("groups", [None, range(4)])
def test_the_steps_cost_exactly_what_was_charged(noise, groups):
    asked = hs.protect(shoppers(20_000), person="person").group_by("group").agg(*all_statistics())
    _, facts, spender = run(asked, 1, noise=noise, groups=groups)
    assert facts["noise"] == noise
    assert (spender.epsilon_left, spender.rho_left) == (0, 0)
    assert sum((step.delta for step in spender.steps), Fraction()) <= spender.cost.delta


def test_gaussian_noise_is_chosen_when_people_touch_many_groups():
    """The choice follows from a survey that stands over 40 noise scales clear."""
    random = np.random.default_rng(0)
    table = shoppers(4000).loc[lambda t: t.index.repeat(40)]
    table["group"] = random.integers(0, 500, len(table))
    asked = hs.protect(table, person="person").group_by("group").agg(hs.people())
    assert run(asked, 3, groups=range(500), delta=1e-6)[1]["noise"] == "gaussian"
    assert run(asked, 3, groups=range(500))[1]["noise"] == "laplace"


def test_keys_that_only_the_engine_finds_equal_count_a_row_once(monkeypatch):
    monkeypatch.setattr("hushstat.releases.public_groups._text", str)
    table = shoppers(50).assign(group="😀")
    found = hs.protect(table, person="person").group_by("group").agg(hs.count())
    job = Job(found.question(), Options(HUGE, groups=["😀", "\ud83d\ude00"]))
    with opened(job) as source:
        ((counts, _, _),) = source.compute(Spender(job.cost(concentrated=False))).figures
    assert sorted(counts) == [0, len(table)]
