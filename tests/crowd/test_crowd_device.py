"""A device randomises each reading once, within its budget, and its choices never depend on a value."""

import copy
import multiprocessing
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

from hushstat.crowd import Campaign, Device, randomize
from hushstat.crowd.device import subset
from hushstat.errors import BudgetExhausted, InputError


def campaign(reports=3, each=1, name="noise", **terms):
    return Campaign(range=(0, 100), epsilon_per_report=each, max_reports=reports, name=name, **terms)


def readings(workers, values):
    rows = [(f"w{worker}", f"t{task}", v) for worker in range(workers) for task, v in enumerate(values)]
    return pd.DataFrame(rows, columns=["worker", "task", "value"])


def test_a_restarted_device_resends_at_no_cost():
    sent = Device(campaign(), "ann").randomize({"a": 1, "b": 2})
    again = Device(campaign(), " ann ")
    assert again.randomize({"b": 2.0, "a": 1}) == sent
    assert again.report("a", 1) == sent["a"]
    assert again.spent == 2


def test_a_changed_reading_is_refused_and_nothing_else_is_sent():
    device = Device(campaign())
    device.report("a", 1)
    with pytest.raises(InputError, match="has changed"):
        device.randomize({"a": 2, "b": 2})
    assert device.spent == 1


def test_each_round_is_charged():
    device = Device(campaign())
    for turn in range(3):
        device.report("a", turn, round=turn)
    with pytest.raises(BudgetExhausted, match="3 report"):
        device.report("a", 3, round=3)
    assert device.spent == 3


def test_a_task_and_its_round_are_not_mistaken_for_another_task():
    device = Device(campaign())
    device.report("a b", 1), device.report("a", 2, round="b")
    assert device.spent == 2


def test_the_subset_is_kept_however_the_readings_are_offered_again():
    values = dict.fromkeys(range(50), 7)
    sent = Device(campaign()).randomize(values)
    assert len(sent) == 3
    assert Device(campaign()).randomize(values | {"new": 1}) == sent
    assert Device(campaign()).randomize({task: 7 for task in values if str(task) not in sent}) == {}


def test_the_cap_adds_up_over_campaigns_and_is_per_worker():
    values = {"a": 1, "b": 2}
    first = Device(campaign(2, 3), "ann").randomize(values)
    second = Device(campaign(2, 3, "other"), "ann")
    with pytest.raises(BudgetExhausted, match="would reach epsilon 12"):
        second.randomize(values)
    assert second.spent == 6
    assert len(Device(second.campaign, "bob").randomize(values)) == 2
    second.report("a", 1)
    assert Device(campaign(2, 3), "ann", max_epsilon=6).randomize(values) == first


def test_a_campaign_above_the_cap_is_refused_before_any_reading_is_opened():
    with pytest.raises(BudgetExhausted, match="epsilon 11 in all"):
        Device(campaign(11))
    with pytest.raises(BudgetExhausted):
        randomize(campaign(11), "absent.csv")


def test_one_worker_over_the_cap_stops_the_whole_table():
    Device(campaign(1, 9, "other"), "w1").report("a", 1)
    with pytest.raises(BudgetExhausted, match="'w1'"):
        randomize(campaign(), readings(3, [1, 2]))
    assert Device(campaign(), "w0").spent == 0


@pytest.mark.parametrize("spelling", ["Jose\u0301", " Jos\u00e9\t", "Jos\u00e9\u00a0", "Jos\u00e9\u3000"])
def test_another_spelling_of_a_name_gets_no_second_budget(spelling):
    sent = Device(campaign(), "Jos\u00e9").report("Jos\u00e9", 1)
    again = randomize(campaign(), pd.DataFrame({"worker": [spelling], "task": spelling, "value": 1}))
    assert again.columns["report"].tolist() == [sent] == [Device(campaign(), spelling).report(spelling, 1)]
    assert again.fresh == 0


def test_a_growing_table_keeps_every_workers_earlier_reports():
    first = randomize(campaign(), readings(12, [5, 6])).to_pandas()
    grown = randomize(campaign(), readings(15, [5, 6, 7]))
    assert (grown.fresh, grown.resent) == (21, 24)
    assert len(first.merge(grown.to_pandas())) == 24
    assert randomize(campaign(), readings(15, [5, 6, 7])).to_pandas().equals(grown.to_pandas())


def test_the_table_and_the_device_share_their_state():
    sent = randomize(campaign(), readings(2, [5, 6])).to_pandas()
    assert Device(campaign(), "w1").report("t1", 6) == sent["report"].iloc[-1]


@pytest.mark.parametrize("value", [None, float("nan"), "12", [1], pd.NA])
def test_a_missing_reading_sends_nothing(value):
    device = Device(campaign())
    with pytest.raises(InputError, match="must be a number"):
        device.randomize({"a": 1, "b": value})
    assert device.spent == 0


def test_unknown_tasks_and_labels_are_refused():
    device = Device(Campaign(labels=["Cat", "Dog"], epsilon=1, tasks=["a"]))
    with pytest.raises(InputError, match="does not list"):
        device.report("b", "cat")
    with pytest.raises(InputError, match="labels"):
        device.report("a", "bird")
    assert device.report("a", "cat") in device.campaign.reports


def test_every_number_gives_a_report_of_one_length_and_type():
    values = [0, 50.5, 100, -1, 1e308, -(10**400), float("inf"), np.float32(3), 5e-324]
    device = Device(campaign(len(values)))
    sent = device.randomize(dict(enumerate(values)))
    assert len(sent) == len(values)
    assert set(sent.values()) <= set(device.campaign.reports)
    assert len({len(report) for report in device.campaign.reports}) == 1


def test_reports_are_sorted_and_hold_nothing_else_of_the_input():
    table = readings(3, [1, 2, 3]).assign(address="1 High Street").sample(frac=1, random_state=0)
    sent = randomize(campaign(), table).to_pandas()
    assert list(sent) == ["worker", "task", "report"]
    assert sent[["worker", "task"]].equals(readings(3, [1, 2, 3])[["worker", "task"]])


def test_every_subset_is_equally_likely():
    """False alarms: 1e-8."""
    sent = randomize(campaign(2), readings(6_000, [0, 0, 50, 100])).to_pandas()
    subsets = Counter(zip(sent["task"][::2], sent["task"][1::2], strict=True))
    assert len(subsets) == 6
    assert chisquare(list(subsets.values())).pvalue > 1e-8


def test_with_the_same_entropy_other_values_give_the_same_subset(monkeypatch, tmp_path):
    subsets = []
    for values in ([1, 2, 3, 4, 5], [1e9, -4, 0, 0, 77]):
        stream = np.random.default_rng(0)
        monkeypatch.setattr(subset, "random_bytes", lambda n, s=stream: np.frombuffer(s.bytes(n), np.uint8))
        sent = randomize(campaign(2), readings(40, values), state=tmp_path / f"{len(subsets)}.sqlite")
        subsets.append(sent.columns["task"].tolist())
    assert subsets[0] == subsets[1]


def test_tied_tickets_are_drawn_again(monkeypatch):
    draws, fresh = [np.zeros(8 * 200, np.uint8)], subset.random_bytes
    monkeypatch.setattr(subset, "random_bytes", lambda size: draws.pop() if draws else fresh(size))
    assert set(randomize(campaign(1), readings(100, [1, 2])).columns["task"]) == {"t0", "t1"}


def test_reports_from_a_table_follow_the_row_of_their_own_value():
    """False alarms: 2e-8. Each worker's draw must be their own, or the counts would be lumpy."""
    terms = campaign(2)
    sent = randomize(terms, readings(20_000, [-5, 70])).to_pandas()
    for task, value in (("t0", 0.0), ("t1", 70.0)):
        counts = sent["report"][sent["task"] == task].value_counts().reindex(terms.reports, fill_value=0)
        chances = terms.channel.probabilities[terms.levels(np.array([value]))[0]]
        assert chisquare(counts, 20_000 * chances).pvalue > 1e-8


def test_copies_of_a_device_share_its_budget():
    device = Device(campaign(1))
    twins = copy.deepcopy(device), pickle.loads(pickle.dumps(device))
    sent = device.report("a", 1)
    for twin in twins:
        assert twin.report("a", 1) == sent
        with pytest.raises(BudgetExhausted):
            twin.report("b", 1)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_devices_in_other_processes_draw_independently(start):
    values, terms = dict.fromkeys(range(64), 1), campaign(64, "0.1")
    Device(terms).randomize(values)
    with multiprocessing.get_context(start).Pool(2) as pool:
        results = [pool.apply_async(Device(terms, worker).randomize, (values,)) for worker in range(4)]
        assert len({tuple(result.get().values()) for result in results}) == 4
