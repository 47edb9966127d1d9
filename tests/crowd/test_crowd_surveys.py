"""`infer` with `survey` and `gold`, from tables to tables. Draws are seeded, so there are no false alarms."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.crowd import Campaign, infer, simulate
from hushstat.crowd.methods.label_shares import label_shares
from hushstat.crowd.methods.proportions import HitRates
from hushstat.crowd.pages import crowd_page
from hushstat.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def answers(values, task="q"):
    return pd.DataFrame({"worker": np.arange(len(values)), "task": task, "value": values})


def reports(campaign, values):
    draws = np.random.default_rng(1).integers(campaign.channel.total, size=len(values))
    columns = campaign.channel.column_at(campaign.levels(np.asarray(values, float)), draws)
    return answers(np.array(campaign.reports)[columns]).rename(columns={"value": "report"})


def test_a_divided_crowd_shows_how_many_agree_and_a_survey_gives_the_shares():
    campaign = Campaign(labels=["no", "yes"], epsilon=2)
    sent = reports(campaign, np.arange(10_000) < 4_500)
    found = infer(sent, campaign)
    assert found.truths["truth"].tolist() == ["no"]
    assert found.truths["agreement"][0] == pytest.approx(0.55, abs=0.015)
    assert any("--survey" in note for note in found.notes)
    yes = infer(sent, campaign, survey=True).to_pandas().set_index("label").loc["yes"]
    assert 0.42 < yes["share_low"] < 0.45 < yes["share_high"] < 0.48


def test_a_survey_of_thousands_of_labels_beats_unary_encoding_and_its_intervals_cover():
    labels, people, shares = 2_000, 20_000, 1 / np.arange(1, 2_001)
    shares /= shares.sum()
    campaign = Campaign(labels=range(labels), epsilon=3, max_reports=1)
    sent = reports(campaign, np.random.default_rng(0).choice(labels, people, p=shares))
    found = infer(sent, campaign, survey=True).truths
    unary_variance = 4 * np.exp(3) / np.expm1(3) ** 2 / people
    assert np.mean((found["share"] - shares) ** 2) < unary_variance / 10
    assert np.mean((found["share_low"] <= shares) & (shares <= found["share_high"])) > 0.93


@given(st.lists(st.integers(0, 50), min_size=2, max_size=30), st.floats(0.001, 0.49))
def test_shares_are_never_negative_and_add_up(hits, false):
    shares = label_shares(np.array(hits, float), 50, HitRates(0.5, false))
    assert shares.min() >= 0 and shares.sum() == pytest.approx(1)


def test_a_clear_survey_of_numbers_is_exact():
    found = infer(answers([1, 2, 2, 3, 5, 5, 5, 5]), survey=True).to_pandas()
    assert found["statistic"].tolist() == ["mean", "p10", "p25", "median", "p75", "p90", *["share"] * 5]
    assert found["estimate"].tolist() == [3.5, 1, 2, 3, 5, 5, 1 / 8, 2 / 8, 1 / 8, 0, 4 / 8]
    assert found["from"].tolist()[6:] == [1, 1.5, 2.5, 3.5, 4.5]


@pytest.mark.parametrize(
    ("scale", "draw"),
    [
        ({"range": (1, 5)}, lambda g: g.choice([1, 2, 3, 4, 5], 20_000, p=[0.3, 0.05, 0.08, 0.17, 0.4])),
        ({"range": (1, 1e4), "log": True}, lambda g: g.lognormal(4, 1, 20_000)),
    ],
)
def test_a_private_survey_of_numbers_holds_the_clear_one(scale, draw):
    campaign, values = Campaign(**scale, epsilon=3), draw(np.random.default_rng(0))
    clear = infer(answers(values), survey=True, **scale).truths
    found = infer(reports(campaign, values), campaign, survey=True)
    private, shares = found.truths, clear["statistic"] == "share"
    inside = (private["estimate_low"] <= clear["estimate"]) & (clear["estimate"] <= private["estimate_high"])
    assert inside.all()
    assert private["estimate"][shares] == pytest.approx(clear["estimate"][shares], abs=0.025)
    assert (private["estimate_high"] - private["estimate_low"])[shares].max() < 0.08
    assert "% of answers" in crowd_page(found).markup


@pytest.mark.parametrize("values", [[7], [7, 7], [0, 1e300]])
def test_tiny_surveys_have_an_answer(values):
    numbers, labels = Campaign(range=(0, 10), epsilon=1), Campaign(labels=["a", "b"], epsilon=1)
    for found in (
        infer(answers(values), survey=True),
        infer(answers(values), survey=True, categorical=True),
        infer(reports(numbers, values), numbers, survey=True),
        infer(reports(labels, [0] * len(values)), labels, survey=True),
    ):
        assert np.isfinite(found.truths.get("share", found.truths.get("estimate"))).all()
        assert "Survey" in crowd_page(found).markup


READINGS = pd.DataFrame([(w, t, 2 * t + 5 + w / 10) for w in (-1, 0, 1) for t in range(30)])
READINGS.columns = ["worker", "task", "value"]


def test_gold_corrects_the_other_tasks_and_says_which_rows_it_left_out():
    gold = pd.DataFrame({"task": [*range(0, 30, 3), 1, 99], "truth": [*range(0, 30, 3), None, 5]})
    found = infer(READINGS, gold=gold)
    assert found.truths["truth"] == pytest.approx(found.truths["task"].astype(int), abs=0.01)
    assert found.workers["gain"] == pytest.approx([2] * 3, abs=0.01)
    for cause in ("1 row of the table with an empty truth", "1 row of the table whose task has no"):
        assert any(cause in note for note in found.notes)
    assert "consensus" in " ".join(infer(READINGS).notes) and "consensus" not in " ".join(found.notes)


def test_one_gold_task_widens_intervals_but_moves_nothing():
    found = infer(READINGS, gold=pd.DataFrame({"task": [0], "truth": [0]})).to_pandas().set_index("task")
    assert found.loc["0"].tolist()[:3] == [0, 0, 0]
    assert found.loc["1", "truth_low"] < 1 and found.loc["1", "truth"] == pytest.approx(7)


def test_simulating_says_when_truths_are_empty():
    truth = pd.DataFrame({"task": [0, 1, 2], "truth": [5, None, 9]})
    notes = " ".join(simulate(READINGS, truth, range=(0, 70), epsilon=4, methods="mean", repeats=1).notes)
    assert "1 row of the table with an empty truth" in notes and "leave out 28 of 30 tasks" in notes


@pytest.mark.parametrize(
    ("gold", "options", "cause"),
    [
        ({"task": [0, 0], "truth": [1, 2]}, {}, "a task twice"),
        ({"task": ["x"], "truth": [1]}, {}, "spell the tasks alike"),
        ({"task": [0], "truth": ["loud"]}, {}, "row 1 .*loud"),
        ({"task": [0], "level": [1]}, {}, "truth"),
        ({"task": [0], "truth": ["Five"]}, {"categorical": True}, "spell the labels alike"),
        ({"task": [0], "truth": [1]}, {"survey": True}, "no one truth"),
    ],
)
def test_bad_gold_gets_a_message(gold, options, cause):
    with pytest.raises(InputError, match=cause):
        infer(READINGS, gold=pd.DataFrame(gold), **options)


def test_rounds_are_in_counting_order():
    rounds = ["1", "2", "10", "week 9", "week 10"]
    assert infer(answers([1] * 5).assign(round=rounds[::-1])).truths["round"].tolist() == rounds


@pytest.mark.parametrize("names", [[10, 9, -1], ["b", "B", "a b"], ["b ", "é", "NA"]])
def test_a_pandas_frame_reads_like_any_other_table(names):
    table = {
        "worker": names * 3,
        "task": [name for name in names for _ in range(3)],
        "value": names[::-1] * 3,
    }
    ours, theirs = (infer(kind(table), categorical=True) for kind in (pd.DataFrame, pl.DataFrame))
    assert ours.to_pandas().equals(theirs.to_pandas())
    assert ours.workers_to_pandas().equals(theirs.workers_to_pandas())
