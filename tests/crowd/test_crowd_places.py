"""Neighbours in place and time: what they gain, and that intervals stay honest.

Readings and draws are seeded, so no test here can fail by chance.
"""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.crowd import Campaign, channel, cyclic, infer, randomize
from hushstat.crowd.device import subset
from hushstat.crowd.places.kernels import Kernels
from hushstat.errors import InputError

SIDE, HOURS = 8, 12
AREA = ((50, 50.072), (8, 8.112))
START = pd.Timestamp("2024-03-04")


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    generator = np.random.default_rng(0)
    for module in (channel, cyclic):
        monkeypatch.setattr(module, "uniform_below", lambda bound, size: generator.integers(bound, size=size))
    monkeypatch.setattr(subset, "random_bytes", lambda size: np.frombuffer(generator.bytes(size), np.uint8))


def field():
    hour, row, column = np.indices((HOURS, SIDE, SIDE)).reshape(3, -1)
    place = [f"r{r}c{c}" for r, c in zip(row, column, strict=True)]
    return pd.DataFrame(
        {
            "task": [f"{name} at {h}" for name, h in zip(place, hour, strict=True)],
            "place": place,
            "lat": 50 + (row + 0.5) * 0.009,
            "lon": 8 + (column + 0.5) * 0.014,
            "time": START + pd.to_timedelta(hour, "h"),
            "truth": 50 + 15 * np.sin(hour / 3) + 12 * np.sin(row / 3) * np.cos(column / 3),
        }
    )


def readings(truths, count, seed=0):
    generator = np.random.default_rng(seed)
    rows = truths.sample(count, replace=True, random_state=generator)
    return rows.assign(worker=range(count), value=generator.normal(rows["truth"], 3)).drop(columns="truth")


def judged(found, truths):
    """The mean error and the coverage, of results in the order of `truths`."""
    truth = truths["truth"].to_numpy()
    covered = (found["truth_low"].to_numpy() <= truth) & (truth <= found["truth_high"].to_numpy())
    return np.abs(found["truth"].to_numpy() - truth).mean(), covered.mean()


def by_task(found, truths):
    return found.to_pandas().set_index("task").loc[truths["task"]]


def private(truths, count):
    campaign = Campaign(range=(0, 100), epsilon=4, tasks=field()["task"])
    return randomize(campaign, readings(truths, count)), campaign


def city(**terms):
    return Campaign(**{"area": AREA, "cell": 1000, "every": "1h", "max_reports": 1} | terms)


@given(st.integers(0, 10**6), st.integers(1, 40), st.booleans())
@settings(max_examples=25)
def test_a_task_is_never_in_its_own_sum(seed, count, named):
    generator = np.random.default_rng(seed)
    positions = (
        generator.integers(5, size=(count, 1)) if named else generator.integers(5, size=(count, 2)) / 7
    )
    kernels, tasks = Kernels(positions, generator.integers(9, size=count) * 3.0, 4), np.arange(count)
    for weights in kernels.sums(np.eye(count), tasks, tasks, np.ones(kernels.shape, bool)):
        assert np.diag(weights) == pytest.approx(0, abs=1e-12)
        assert weights == pytest.approx(weights.T) and weights.min() > -1e-12 and weights.max() < 1 + 1e-12


def test_neighbours_cut_the_error_and_shuffled_ones_do_no_harm():
    truths = field()
    reports = private(truths, 1_500)
    shuffled = truths.assign(task=truths["task"].sample(frac=1, random_state=0).to_numpy())
    alone, near, wrong = (
        judged(by_task(infer(*reports, places=p), truths), truths) for p in (None, truths, shuffled)
    )
    assert near[0] < alone[0] / 3 and wrong[0] < 1.03 * alone[0]
    assert near[1] > 0.9 and wrong[1] > 0.9


def test_intervals_hold_where_and_when_nobody_reported():
    truths = field()
    silent = (truths["lon"] > 8.07) | truths["time"].dt.hour.between(4, 6)
    found = by_task(infer(*private(truths[~silent], 2_000), places=truths), truths)
    widths = (found["truth_high"] - found["truth_low"]).to_numpy()
    assert judged(found[silent.to_numpy()], truths[silent])[1] > 0.9
    assert widths[silent].mean() > 1.3 * widths[~silent].mean()


def test_a_sharp_peak_is_not_smoothed_away():
    truths = field()
    peak = (truths["place"] == "r5c2") | ((truths["place"] == "r1c6") & truths["time"].dt.hour.between(6, 10))
    truths.loc[peak, "truth"] -= 35
    error, coverage = judged(
        by_task(infer(*private(truths, 3_000), places=truths), truths[peak]), truths[peak]
    )
    assert error < 5 and coverage > 0.85


def test_gold_and_colluders_work_as_without_places():
    truths = field()
    table = readings(truths, 4_000)
    table["value"] = np.where(table["worker"] < 600, 95, table["value"] + 8)
    campaign = Campaign(range=(0, 100), epsilon=4)
    found = infer(randomize(campaign, table), campaign, places=truths, gold=truths[::10])
    error, coverage = judged(by_task(found, truths), truths)
    assert error < 2 and coverage > 0.9
    quality = (
        found.workers_to_pandas()
        .groupby(lambda row: int(found.workers["worker"][row]) < 600)["quality"]
        .mean()
    )
    assert quality[True] < quality[False] / 2


@pytest.mark.parametrize("columns", [["lat", "lon"], ["time"], ["lat", "lon", "time"]])
def test_clear_readings_take_places_or_times_alone(columns):
    truths = field()
    table = readings(truths, 1_500).assign(worker=lambda rows: rows["worker"] % 100)
    found = infer(table.drop_duplicates(["worker", "task"]), places=truths[["task", *columns]])
    error, coverage = judged(by_task(found, truths), truths)
    assert error < {1: 2.5, 2: 3.5, 3: 1.3}[len(columns)] and coverage > 0.88


@pytest.mark.parametrize("columns", [["lat", "lon"], ["lat", "lon", "time"]])
def test_rounds_are_times_however_they_are_spelled(columns):
    truths = field()
    table = readings(truths, 1_500).assign(task=lambda rows: rows["place"])
    campaign = Campaign(range=(0, 100), epsilon=4, every="1h")
    places = truths[["place", *columns]].drop_duplicates().rename(columns={"place": "task"})
    assert judged(infer(randomize(campaign, table), campaign, places=places).to_pandas(), truths)[0] < 2


@pytest.mark.parametrize(
    ("terms", "most"),
    [
        ({"epsilon": 4, "hide_location": False}, 1),
        ({"epsilon": 8}, 1.7),
        ({"epsilon": 6, "location_epsilon": 2}, 3.5),
    ],
)
def test_a_map_needs_no_places(terms, most):
    truths, campaign = field(), city(range=(0, 100), **terms)
    found = infer(randomize(campaign, readings(truths, 5_000)), campaign).to_pandas()
    assert found["task"].tolist() == truths["place"].tolist()
    assert found[["lat", "lon"]].to_numpy() == pytest.approx(truths[["lat", "lon"]].to_numpy())
    error, coverage = judged(found, truths)
    assert error < most and coverage > 0.9
    assert found["reports"].sum() == pytest.approx(5_000, rel=0.03)


def test_a_peak_inside_the_blur_is_held_by_its_interval():
    truths, campaign = field(), city(range=(0, 100), epsilon=6.5, location_epsilon=2.5)
    peak = (truths["place"] == "r5c2").to_numpy()
    truths.loc[peak, "truth"] -= 35
    found = infer(randomize(campaign, readings(truths, 8_000)), campaign)
    assert any("blurs the map" in note for note in found.notes)
    assert judged(found.to_pandas()[peak], truths[peak])[1] > 0.9


@pytest.mark.parametrize("location_epsilon", [1.5, 4])
def test_hidden_tasks_are_told_apart_without_places(location_epsilon):
    truths = pd.DataFrame({"task": [f"t{n:02}" for n in range(30)], "truth": np.arange(30) * 37 % 80 + 10.0})
    terms = {"epsilon": 4 + location_epsilon, "location_epsilon": location_epsilon, "max_reports": 1}
    campaign = Campaign(range=(0, 100), tasks=truths["task"], **terms)
    error, coverage = judged(
        infer(randomize(campaign, readings(truths, 30_000)), campaign).to_pandas(), truths
    )
    assert error < 1.5 and coverage > 0.85


@pytest.mark.parametrize("hidden", [False, True])
def test_labels_on_a_map(hidden):
    truths = field().assign(truth=lambda rows: np.where(rows["lon"] > 8.056, "wet", "dry"))
    table = truths.sample(2_000, replace=True, random_state=0).assign(worker=range(2_000))
    campaign = city(
        labels=["dry", "wet", "icy"],
        epsilon=2 + 4 * hidden,
        location_epsilon=4 if hidden else None,
        hide_location=hidden,
    )
    found = infer(randomize(campaign, table, value="truth"), campaign).truths
    right = found["truth"] == truths["truth"]
    assert right.mean() > 0.95 and found["probability"].mean() < right.mean() + 0.03


def test_each_measure_gets_its_own_map(tmp_path):
    truths, campaign = field(), city(measures={"noise": (0, 100), "dust": (1, 1e4, "log")}, epsilon=8)
    table = readings(truths, 6_000).assign(
        noise=lambda rows: rows["value"], dust=lambda rows: rows["lat"] * 0 + 300
    )
    found = infer(randomize(campaign, table), campaign, latest=HOURS - 2)
    results = dict(list(found.to_pandas().groupby("measure")))
    assert judged(results["noise"], truths[2 * SIDE**2 :])[0] < 2.5
    assert results["dust"]["truth"].quantile([0.02, 0.98]).to_numpy() == pytest.approx(300, rel=0.15)
    found.write(tmp_path / "map.geojson")
    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    assert len(features) == len(found.truths["task"])
    assert features[1]["properties"]["round"] == "2024-03-04T02:00Z"
    assert features[1]["geometry"]["coordinates"] == [
        [[8.014, 50], [8.028, 50], [8.028, 50.009], [8.014, 50.009], [8.014, 50]]
    ]


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("count", [1, 2, 9])
def test_a_handful_of_reports_leaves_the_map_plainly_unknown(hidden, count):
    truths, campaign = field(), city(range=(0, 100), epsilon=8, hide_location=hidden)
    found = infer(randomize(campaign, readings(truths, count)), campaign).to_pandas()
    assert (found["truth_high"] - found["truth_low"]).median() > 35


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[rows["place"] != "r0c0"], "do not list task 'r0c0"),
        (lambda rows: pd.concat([rows, rows[:1]]), "row 769 .* listed again"),
        (lambda rows: rows[["task", "lat"]], "lat and lon, or time"),
        (lambda rows: rows.assign(lat=116), "latitude"),
        (lambda rows: rows.assign(time="noon"), "not a time"),
    ],
)
def test_bad_places_get_a_message(change, cause):
    with pytest.raises(InputError, match=cause):
        infer(*private(field(), 500), places=change(field()))


def test_too_few_clear_tasks_say_nothing_of_the_rest():
    with pytest.raises(InputError, match="Give a --range"):
        infer(readings(field(), 3), places=field())
