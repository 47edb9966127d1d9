"""`infer` and `simulate` on odd crowds and bad input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hushstat.crowd import Campaign, infer, randomize, simulate
from hushstat.crowd.methods.solve import FOR_LABELS, FOR_NUMBERS
from hushstat.crowd.simulation.errors import collect
from hushstat.crowd.simulation.generate import generate
from hushstat.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
CAMPAIGN = Campaign(range=(0, 100), epsilon_per_report=2, max_reports=3, tasks=["a", "b", "c", "unread"])
REPORT = CAMPAIGN.reports[5]
ODD_CROWDS = {
    "one report": [(1, "a", 7)],
    "one worker": [(1, "a", 7), (1, "b", 9), (1, "c", -2)],
    "one task": [(1, "a", 7), (2, "a", 9), (3, "a", 8)],
    "unanimous": [(worker, task, 7) for worker in range(5) for task in "abc"],
    "agreed": [(worker, task, ord(task)) for worker in range(5) for task in "abc"],
    "strangers": [(1, "a", 7), (2, "b", 9)],
    "wild": [(w, t, [7, 8, 9, 1e300, -1e300][w]) for w in range(5) for t in "abc"],
    "tiny": [(w, t, w * 1e-300) for w in range(5) for t in "abc"],
}


def frame(rows, last="value"):
    return pd.DataFrame(rows, columns=["worker", "task", last])


def generated(workers, tasks, readings, **shape):
    crowd = generate(workers, tasks, readings, **shape)
    values = crowd.values.astype(int) if shape.get("labels") else 100 * crowd.values
    return pd.DataFrame({"worker": crowd.graph.worker, "task": crowd.graph.task, "value": values})


def assert_sound(found):
    for table in (found.to_pandas(), found.workers_to_pandas()):
        assert np.isfinite(table.select_dtypes("number").to_numpy(float)).all()
    assert found.workers_to_pandas()["quality"].between(0, 1).all()
    if "truth_low" in (truths := found.to_pandas()):
        assert truths["truth"].between(truths["truth_low"], truths["truth_high"]).all()


@pytest.mark.parametrize("rows", ODD_CROWDS.values(), ids=ODD_CROWDS)
def test_odd_crowds_give_finite_answers(rows):
    reports = randomize(CAMPAIGN, frame(rows))
    for method in FOR_NUMBERS:
        assert_sound(infer(frame(rows), method=method))
        assert_sound(infer(reports, CAMPAIGN, method=method))
    for method in FOR_LABELS:
        assert_sound(infer(frame(rows), method=method, categorical=True))


@pytest.mark.parametrize("epsilon", ["0.001", "1000"])
@pytest.mark.parametrize("subject", [{"range": (1, 1e9), "log": True}, {"labels": [97, 98, 99]}])
def test_the_smallest_and_largest_epsilon_give_finite_answers(epsilon, subject):
    campaign = Campaign(**subject, epsilon_per_report=epsilon, max_reports=3)
    reports = randomize(campaign, frame(ODD_CROWDS["agreed"]), max_epsilon=3_000)
    for method in FOR_LABELS if campaign.labels else FOR_NUMBERS:
        assert_sound(infer(reports, campaign, method=method))


@pytest.mark.parametrize("method", FOR_NUMBERS)
def test_unanimous_workers_keep_finite_weights_for_2000_rounds(method, monkeypatch):
    def never_settle(step, truths):
        for _ in range(2_000):
            truths = step(truths)
        return truths

    monkeypatch.setattr("hushstat.crowd.methods.baselines.settle", never_settle)
    found = infer(frame(ODD_CROWDS["agreed"]), method=method)
    assert_sound(found)
    assert found.truths["truth"] == pytest.approx([97, 98, 99])


@pytest.mark.parametrize("method", ["bayes", "nwie", "nature", "median"])
def test_wild_values_do_not_move_the_robust_methods(method):
    assert infer(frame(ODD_CROWDS["wild"]), method=method).truths["truth"] == pytest.approx([8] * 3, abs=1.5)


@pytest.mark.parametrize("method", FOR_LABELS)
def test_integer_ids_and_labels_give_the_same_answer_as_text(method):
    table = frame([(1, 1, 0), (2, 1, 0), (3, 1, 1), (1, 2, 1), (2, 2, 1), (3, 2, 1)])
    numbers, text = (
        infer(t, method=method, categorical=True).to_pandas() for t in (table, table.astype(str))
    )
    assert numbers.equals(text)
    assert numbers["truth"].tolist() == ["0", "1"]


@pytest.mark.parametrize("method", FOR_LABELS)
@pytest.mark.parametrize("rows", [[(1, "t", "a"), (2, "t", "b")], [(1, "t", "b"), (2, "t", "a")]])
def test_a_tie_goes_to_the_first_label(method, rows):
    for ordered in (rows, rows[::-1]):
        truths = infer(frame(ordered), method=method, categorical=True).truths
        assert (truths["truth"].tolist(), truths["probability"].tolist()) == (["a"], [0.5])


def test_row_order_and_the_kind_of_table_do_not_matter():
    campaign = Campaign(range=(0, 100), epsilon=8)
    reports = randomize(campaign, generated(200, 20, 5))
    expected, table = infer(reports, campaign).to_pandas(), reports.to_pandas().sample(frac=1, random_state=0)
    for source in (table, pl.from_pandas(table), table.to_numpy().tolist()):
        assert infer(source, campaign).to_pandas().equals(expected)


@pytest.mark.parametrize("method", FOR_NUMBERS)
def test_a_change_of_unit_changes_only_the_unit(method):
    table = generated(30, 20, 10)
    before, after = (infer(t, method=method).truths for t in (table, table.eval("value = 1e9 + value * 1e3")))
    assert (after["truth"] - 1e9) / 1e3 == pytest.approx(before["truth"], abs=1e-3)


def test_rounds_are_estimated_apart():
    """False alarms: far below 1e-6, since over half of each round's 60 reports are expected within 3."""
    table = frame([(w, "a", 10 + 80 * r) for r in (0, 1) for w in range(60)]).assign(
        round=[1] * 60 + [2] * 60
    )
    campaign = Campaign(range=(0, 100), epsilon_per_report=5, max_reports=2)
    truths = infer(randomize(campaign, table), campaign).truths
    assert truths["round"].tolist() == ["1", "2"]
    assert truths["truth"] == pytest.approx([10, 90], abs=5)


def test_a_listed_task_without_reports_gets_a_guess_and_a_note():
    found = infer([("w", "a", REPORT)], CAMPAIGN)
    assert found.truths["reports"].tolist() == [1, 0, 0, 0]
    assert "3 tasks had no report" in found.notes[-1]


@pytest.mark.parametrize("labels", [None, 3])
@pytest.mark.parametrize(("epsilon", "informative"), [(0.02, False), (4, True)])
def test_it_says_when_the_reports_tell_little(labels, epsilon, informative):
    subject = {"labels": range(labels)} if labels else {"range": (0, 100)}
    campaign = Campaign(**subject, epsilon_per_report=epsilon, max_reports=2)
    graph, columns = collect(generate(1_000, 200, 2, labels=labels), campaign, np.random.default_rng(0))
    reports = [campaign.reports[column] for column in columns]
    found = infer(list(zip(graph.worker, graph.task, reports, strict=True)), campaign)
    assert found.informative == informative
    assert any("little more" in note for note in found.notes) != informative


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("v", "b", f"{CAMPAIGN.id}:9999"), "row 2 .* not a report that the campaign's channel can produce"),
        (("v", "b", "41.5"), "row 2 .* not a report"),
        (("v", "b", Campaign(range=(0, 1), epsilon=1).reports[0]), "row 2 .* is from campaign"),
        (("w ", "a", REPORT), "row 2 .* again, after row 1"),
        (("v", "z", REPORT), "row 2 .* not one of the campaign's tasks"),
        (("v", None, REPORT), "row 2 .* has no value"),
    ],
)
def test_a_bad_report_is_named_by_its_row(row, cause):
    with pytest.raises(InputError, match=cause):
        infer(frame([("w", "a", REPORT), row], "report"), CAMPAIGN)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (frame([("w", "a", "1"), ("v", "a", "loud")]), {}, "row 2 .*loud"),
        (frame([("w", "a", np.inf)]), {}, "row 1"),
        (frame([]), {}, "no rows"),
        (frame([("w", "a", REPORT)], "report"), {}, "Give their campaign"),
        (frame([("w", "a", 1)]), {"campaign": CAMPAIGN}, "clear values"),
        (frame([("w", t, REPORT) for t in CAMPAIGN.tasks], "report"), {"campaign": CAMPAIGN}, "allows 3"),
        (frame([("w", "a", REPORT)], "report"), {"campaign": CAMPAIGN, "method": "majority"}, "for numbers"),
        (frame([("w", "a", 1)]), {"method": "best"}, "Choose from"),
        (frame([("w", "a", 1)]), {"value": "task"}, "different columns"),
        (frame([("w", "a", 1)]), {"log": True}, "needs a range"),
    ],
)
def test_bad_input_gets_a_message(table, options, cause):
    with pytest.raises(InputError, match=cause):
        infer(table, **options)


def test_simulated_error_falls_with_epsilon_and_crowd_size_and_nothing_is_stored(ledger_path):
    table = simulate(epsilon=[1, 4], workers=[300, 3_000], tasks=30, methods=["bayes", "crh"], repeats=1)
    errors = np.reshape(table.columns["bayes"], (2, 2))
    assert (np.diff(errors, axis=0) < 0).all() and (np.diff(errors, axis=1) < 0).all()
    assert (errors.ravel() < table.columns["crh"]).all()
    assert not ledger_path.parent.exists()


def test_the_forecast_is_close_to_the_simulation():
    simulated = simulate(epsilon=4, workers=2_000, tasks=100, methods="bayes").columns["bayes"][0]
    forecast = Campaign(range=(0, 100), epsilon=4).forecast(100, 2_000)
    assert 100 * forecast.error == pytest.approx(simulated, rel=0.35)


def test_simulating_on_own_readings_says_that_it_is_not_private():
    truth = pd.DataFrame({"task": range(20), "truth": generate(200, 20, 5, labels=2).truths.astype(int)})
    found = simulate(generated(200, 20, 5, labels=2), truth, labels=[0, 1], epsilon=6, repeats=1)
    assert found.columns["bayes"][0] < 0.1 < found.columns["constant"][0]
    assert "Not private" in found.notes[-1]
