"""Groups that nobody lists: people in many groups, ranges of dates and integers, and the true threshold."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import hushstat as hs
from hushstat.audit.cases import CASES
from hushstat.audit.running import ENOUGH_TO_TUNE
from hushstat.audit.tables import population
from hushstat.measure import selecting
from hushstat.privacy.spender import Spender
from hushstat.releases.chosen_groups import lacked_room
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options
from tests.backends.watching import watched
from tests.measure.publishing import run

FIRST = date(2024, 1, 1)


def visits(keys, people=2400, each=30, chances=None):
    """Each person has about `each` of the keys."""
    chances = np.full(len(keys), each / len(keys)) if chances is None else chances
    person, key = np.nonzero(np.random.default_rng(0).random((people, len(keys))) < chances)
    return pd.DataFrame({"person": person, "key": np.array(keys, object)[key]})


def counted(table, *keys, epsilon=1, **options):
    return run(hs.protect(table, "person").group_by(*keys or ["key"]).agg(hs.people()), epsilon, **options)[
        :2
    ]


def days(count, step=1):
    return [FIRST + timedelta(step * i) for i in range(count)]


RANGES = {
    "dates": days(212),
    "dates as text": [str(day) for day in days(212)],
    "weeks": days(150, 7),
    "months as text": [f"{2010 + i // 12}-{1 + i % 12:02}" for i in range(150)],
    "integers": list(range(-20, 180)),
}


@pytest.mark.parametrize("kind", RANGES)
def test_a_key_too_thin_for_the_threshold_is_filled_in_by_its_range(kind):
    with watched():
        found, facts = counted(visits(RANGES[kind]))
    assert found["key"].tolist() == list(map(str, RANGES[kind]))
    assert facts["key_range"] == {"key": "key", "first": str(RANGES[kind][0]), "last": str(RANGES[kind][-1])}


def test_a_range_follows_growth_and_bridges_weekends():
    keys = days(200)
    chances = np.linspace(0.03, 0.25, 200) * [day.weekday() < 5 for day in keys]
    with watched():
        found, _ = counted(visits(keys, 4000, chances=chances))
    assert found["key"].tolist() == list(map(str, keys))


def test_a_range_is_crossed_with_other_keys_and_a_large_group_outside_it_is_kept():
    table = visits(days(120), 8000)
    table["platform"] = np.where(table["person"] % 2, "web", "app")
    undated = pd.DataFrame({"person": -1 - np.arange(3000), "key": None, "platform": "post"})
    with watched():
        found, _ = counted(pd.concat([table, undated.assign(platform="web")]), "platform", "key")
    assert found.groupby("platform").size().to_dict() == {"app": 120, "web": 121}


def test_a_range_whose_keys_lack_room_is_not_sent_to_the_engine(monkeypatch):
    monkeypatch.setattr(selecting, "is_filled", lambda *_: pytest.fail("The range was checked."))
    asked = hs.protect(visits(days(120), 8000).assign(note="é" * 50), "person").group_by("note", "key")
    job = Job(asked.agg(hs.people()).question(), Options())
    with watched(), opened(job, check=False) as source:
        cramped = replace(source, room=selecting.Room(characters=120 * 100))
        facts = cramped.compute(Spender(job.cost(concentrated=False))).facts
    assert "key_range" not in facts
    assert lacked_room(facts)


def test_scattered_integers_get_no_range():
    with watched():
        found, facts = counted(visits(list(range(0, 3000, 10))))
    assert "key_range" not in facts
    assert all(key % 10 == 0 for key in found["key"])


def test_a_range_that_nobody_is_in_is_not_filled_for_the_sake_of_groups_outside_it(monkeypatch):
    """Its check would need noise of 40 scales."""
    monkeypatch.setattr(selecting, "key_range", lambda *_, **__: [5000, 5001, 5002])
    _, facts = counted(pd.DataFrame({"person": range(10_000), "key": np.arange(10_000) // 4}))
    assert "key_range" not in facts


def test_people_in_many_groups_are_weighed_in_l2():
    """Each group has 1,500 people but an L1 weight of 24, far under that threshold."""
    with watched() as seen:
        found, _ = counted(visits([f"aisle {i}" for i in range(100)], each=62))
    assert len(found) == 100
    assert [step.noise for step, _ in seen if step.delta] == ["gaussian"]


@pytest.mark.parametrize("each", [1, 3, 20])
def test_the_receipt_states_how_many_people_a_group_needed(each):
    sizes = np.geomspace(10, 2000, 40).astype(int)
    size = np.repeat(np.arange(40), sizes)
    person = np.arange(size.size).repeat(each)
    table = pd.DataFrame({"person": person, "key": [f"{s} {i % each}" for i, s in enumerate(size[person])]})
    with watched():
        found, facts = counted(table)
    smallest = sizes[min(int(key.split()[0]) for key in found["key"])]
    assert facts["selection_threshold"] == pytest.approx(smallest, rel=0.2)


@pytest.mark.parametrize(
    ("name", "purpose", "noise"),
    [
        ("selected by a range of days", "checking the range of a key", "laplace"),
        ("selected by days and cities", "finding the ends of a range", "laplace"),
        ("selected, people in many groups", "choosing the groups", "gaussian"),
    ],
)
def test_the_audit_reaches_each_way_of_choosing(name, purpose, noise):
    case = next(case for case in CASES if case.name == name)
    with watched() as seen, opened(job := case.job(dict(population(ENOUGH_TO_TUNE))), check=False) as source:
        source.compute(Spender(job.cost(concentrated=False)))
    assert (purpose, noise) in [(step.purpose, step.noise) for step, _ in seen]


def shops():
    person = np.arange(6000)
    return pd.DataFrame(
        {"person": person, "city": np.array(["Oslo", "Lima"])[person % 2], "year": 2020 + person % 3}
    )


def test_a_dictionary_stands_for_all_combinations():
    groups = {"Year": np.array([2020, 2021, 2030]), "city": ["Lima", "Atlantis"]}
    found, facts = counted(shops(), "city", "year", groups=groups)
    assert found[["city", "year"]].to_numpy().tolist() == [
        [city, year] for city in ("Atlantis", "Lima") for year in (2020, 2021, 2030)
    ]
    assert facts["selection_threshold"] is None


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_keys_that_are_not_listed_are_selected(form):
    with watched():
        found, facts = counted(shops(), "city", "year", epsilon=1000, groups=form({"year": [2021, 2030]}))
    assert found[["city", "year", "people"]].to_numpy().tolist() == [
        ["Lima", 2021, 1000],
        ["Lima", 2030, 0],
        ["Oslo", 2021, 1000],
        ["Oslo", 2030, 0],
    ]
    assert facts["selection_threshold"]


def test_other_listed_values_make_another_question():
    question = hs.protect(shops(), "person").group_by("city", "year").agg(hs.count()).question()
    lists = None, {"year": [2020]}, {"year": [2021]}, {"city": ["2020"]}
    tables = dict.fromkeys(question.sources, "the same")
    assert len({Job(question, Options(groups=groups)).fingerprint(tables) for groups in lists}) == len(lists)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"cty": ["Oslo"], "year": [2020]}, "no column city, but cty"),
        (pd.DataFrame({"cty": ["Oslo"], "year": [2020]}), "no column city, but cty"),
        ({"city": "Oslo", "year": [2020]}, "a list of values for city"),
        ({"city": range(2000), "year": range(2000)}, "this one has 4,000,000"),
        ({}, "no column city"),
    ],
)
def test_a_misspelled_key_is_not_left_to_selection(groups, message):
    with pytest.raises(hs.InputError, match=message):
        counted(shops(), "city", "year", groups=groups)


def test_the_top_groups_of_people_who_are_in_many():
    keys = [f"aisle {i}" for i in range(300)]
    table = visits(keys, chances=np.append(np.linspace(0.95, 0.6, 10), np.linspace(0.4, 0.05, 290)))
    with watched():
        found, _ = counted(table, top=10)
    assert set(found["key"]) == set(keys[:10])
    assert found["people"].is_monotonic_decreasing


def test_top_needs_groups_and_a_query_without_an_order():
    table = hs.protect(shops(), "person")
    with pytest.raises(hs.InputError, match="top needs groups"):
        table.agg(hs.count()).publish(top=3)
    with pytest.raises(hs.InputError, match="its own ORDER BY"):
        table.sql("SELECT city, COUNT(*) FROM t GROUP BY 1 ORDER BY 1", top=3)


@pytest.mark.parametrize("keys", [[2022, 2023, 2024], days(3)])
def test_a_short_range_does_not_take_the_place_of_the_threshold(keys):
    person = np.arange(20_000)
    table = pd.DataFrame(
        {"person": person, "city": [f"city {i % 100}" for i in person], "key": np.resize(keys, 20_000)}
    )
    with watched():
        found, facts = counted(table, "city", "key")
    assert (len(found), "key_range" in facts) == (300, False)
