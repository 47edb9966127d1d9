"""The default method off the easy path: opinions, colluders, faulty workers and gold.

Every draw is seeded, so no test here can raise a false alarm by chance.
"""

import numpy as np
import pytest

from hushstat.crowd import Campaign
from hushstat.crowd.methods.forgery import find_forgery
from hushstat.crowd.methods.model import Graph
from hushstat.crowd.methods.shrinkage import shrink
from hushstat.crowd.methods.solve import solve_labels, solve_numbers, solve_private
from hushstat.crowd.simulation.errors import collect
from hushstat.crowd.simulation.generate import Crowd, generate, with_colluders, with_raid

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sent(crowd, epsilon, mechanism="auto", **subject):
    subject = subject or {"range": (0, 1)}
    campaign = Campaign(**subject, epsilon_per_report=epsilon, max_reports=10_000, mechanism=mechanism)
    return *collect(crowd, campaign, np.random.default_rng(1)), campaign


def error(estimate, truths):
    return np.nanmean(np.abs(estimate.tasks["truth"] - truths))


def coverage(estimate, truths):
    inside = (estimate.tasks["truth_low"] <= truths) & (truths <= estimate.tasks["truth_high"])
    return inside[~np.isnan(truths)].mean()


def everybody_reads(table):
    return Graph(*np.indices(table.shape).reshape(2, -1), *table.shape), table.ravel()


ANSWERS = {
    "stars": lambda means, draw: draw.binomial(4, draw.beta(4 * means, 4 * (1 - means))) / 4,
    "skewed": lambda means, draw: (means / 4 * draw.lognormal(0, 0.8, len(means))).clip(0, 1),
    "mostly zero": lambda means, draw: (draw.random(len(means)) < means) * draw.random(len(means)),
}


@pytest.mark.parametrize("epsilon", [2, 8])
@pytest.mark.parametrize("shape", ANSWERS)
def test_the_private_default_estimates_what_the_clear_one_does(shape, epsilon):
    graph, draw = generate(6_000, 30, 1).graph, np.random.default_rng(0)
    values = ANSWERS[shape](np.linspace(0.25, 0.75, 30)[graph.task], draw)
    clear = solve_numbers("bayes", graph, values).tasks["truth"]
    reports = sent(Crowd(graph, values, clear), epsilon)
    found = solve_private("bayes", *reports)
    assert error(found, clear) < 1.1 * error(solve_private("mean", *reports), clear)
    assert coverage(found, clear) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_ratings_of_a_few_things_are_not_taken_for_sensors_under_raids(seed):
    shares = np.array([[0.5, 0.05, 0.05, 0.1, 0.3], [0.02, 0.08, 0.2, 0.4, 0.3], [0.1, 0.5, 0.3, 0.1, 0]])
    graph, draw = generate(1_200, 3, 1).graph, np.random.default_rng(seed)
    values = (draw.random((1_200, 1)) > shares.cumsum(axis=1)[graph.task]).sum(axis=1) / 4
    clear = solve_numbers("bayes", graph, values).tasks["truth"]
    assert error(solve_private("bayes", *sent(Crowd(graph, values, clear), 2)), clear) < 0.08


@pytest.mark.parametrize("forged", [True, False])
def test_forty_percent_of_a_tasks_reports_do_not_capture_it(forged):
    crowd, cheats = with_raid(generate(2_000, 20, 1), share=0.4, lie=0.875, forged=forged)
    found = solve_private("bayes", *sent(crowd, 4))
    assert found.tasks["truth"][0] == pytest.approx(crowd.truths[0], abs=0.02)
    assert np.flatnonzero(found.tasks["contested"]).tolist() == [0]
    assert found.workers["quality"][cheats].mean() < found.workers["quality"][~cheats].mean() / 3


def test_a_raid_on_clear_values_is_marked_too():
    crowd, _ = with_raid(generate(2_000, 20, 1), share=0.4, lie=0.875, forged=False)
    found = solve_numbers("bayes", crowd.graph, crowd.values)
    assert found.tasks["truth"][0] == pytest.approx(crowd.truths[0], abs=0.02)
    assert np.flatnonzero(found.tasks["contested"]).tolist() == [0]


@pytest.mark.parametrize("forged", [True, False])
@pytest.mark.parametrize(("epsilon", "mechanism"), [(1, "auto"), (1, "piecewise"), (4, "laplace")])
def test_a_fifth_of_the_workers_do_not_capture_the_map(forged, epsilon, mechanism):
    honest = generate(300, 40, 20)
    crowd, cheats = with_colluders(honest, share=0.2, lies=np.full(40, 0.9), forged=forged)
    reports = sent(crowd, epsilon, mechanism)
    found = solve_private("bayes", *reports)
    assert error(found, crowd.truths) < error(solve_private("mean", *reports), crowd.truths) / 2
    assert coverage(found, crowd.truths) >= 0.85
    assert found.workers["quality"][cheats].mean() < found.workers["quality"][~cheats].mean() / 3


def test_forged_labels_do_not_outvote_the_honest():
    honest = generate(500, 20, 20, labels=4)
    crowd, cheats = with_colluders(honest, share=0.2, lies=(honest.truths + 1) % 4, forged=True)
    reports = sent(crowd, 1, labels=range(4))
    assert (solve_private("majority", *reports).tasks["truth"] != crowd.truths).all()
    found = solve_private("bayes", *reports)
    assert (found.tasks["truth"] == crowd.truths).all()
    assert found.workers["quality_high"][cheats].max() < 0.05


@pytest.mark.parametrize("epsilon", [0.5, 4, 12])
def test_perfect_workers_who_randomise_are_never_taken_for_forgers(epsilon):
    crowd = generate(200, 30, 20)
    graph, columns, campaign = sent(Crowd(crowd.graph, crowd.truths[crowd.graph.task], crowd.truths), epsilon)
    assert not find_forgery(graph, columns, campaign.channel.probabilities.max(axis=0)).workers.any()


def test_steady_offsets_are_found_and_corrected():
    crowd, draw = generate(500, 100, 10), np.random.default_rng(0)
    graph, offsets = crowd.graph, draw.normal(0, 0.06, 500)
    values = crowd.truths[graph.task] + offsets[graph.worker] + draw.normal(0, 0.02, 5_000)
    clear = solve_numbers("bayes", graph, values)
    private = solve_private("bayes", *sent(Crowd(graph, values, crowd.truths), 4))
    for found in (clear, private):
        assert error(found, crowd.truths) < 0.8 * error(solve_numbers("mean", graph, values), crowd.truths)
        assert found.workers["offset"] @ offsets / (offsets @ offsets) == pytest.approx(1, abs=0.15)


def test_a_logger_that_is_far_off_now_and_then_is_caught_under_privacy():
    draw = np.random.default_rng(0)
    truths = draw.uniform(0.2, 0.6, 700)
    table = truths + draw.normal(0, 0.005, (8, 700))
    table[0, ::7] += 0.3
    graph, values = everybody_reads(table)
    clear = solve_numbers("bayes", graph, values).workers
    private = solve_private("bayes", *sent(Crowd(graph, values, truths), 4)).workers
    assert private["quality_low"][0] < clear["quality"][0] < private["quality_high"][0]
    for workers in (clear, private):
        assert workers["quality_high"][0] < workers["quality_low"][1:].min()


def test_one_randomised_report_leaves_a_workers_quality_wide_open():
    workers = solve_private("bayes", *sent(generate(2_000, 20, 1), 1)).workers
    assert (workers["quality_high"] - workers["quality_low"]).min() > 0.7


@pytest.mark.parametrize("epsilon", [None, 6])
def test_gold_takes_out_a_shared_gain_and_widens_intervals_over_what_is_left(epsilon):
    draw = np.random.default_rng(0)
    truths, gains = draw.uniform(0.1, 0.9, 600), np.linspace(0.4, 0.8, 8)
    graph, values = everybody_reads(np.c_[gains] * (truths + draw.normal(0, 0.03, 600)))
    gold, rest = (np.where((np.arange(600) % 10 == 0) == known, truths, np.nan) for known in (True, False))
    reports = epsilon and sent(Crowd(graph, values, truths), epsilon)
    before, after = (
        solve_private("bayes", *reports, gold=each)
        if epsilon
        else solve_numbers("bayes", graph, values, each)
        for each in (None, gold)
    )
    assert error(after, rest) < error(before, rest) / 3
    assert coverage(before, rest) < 0.5 and coverage(after, rest) > 0.9
    assert after.workers["gain"] == pytest.approx(gains, abs=0.12 if epsilon else 0.05)


def test_probabilities_allow_for_tasks_that_confuse_many_workers():
    draw = np.random.default_rng(0)
    leaning = np.where(draw.random(1_000) < 0.3, draw.random(1_000), draw.integers(2, size=1_000))
    truths = draw.random(1_000) < leaning
    graph, values = everybody_reads((draw.random((15, 1_000)) < leaning) ^ (draw.random((15, 1_000)) < 0.1))
    found, plain = (solve_labels(name, graph, values + 0, 2).tasks for name in ("bayes", "dawid-skene"))
    right = np.mean(found["truth"] == truths)
    assert plain["probability"].mean() > right + 0.05
    assert right - 0.08 < found["probability"].mean() < right + 0.01


def test_a_bloc_that_outvotes_the_rest_does_not_make_its_label_sure():
    """Four workers copy one answer. Their agreement passes for skill, though the other seven are as good."""
    draw = np.random.default_rng(0)
    truths = draw.integers(2, size=2_000)
    own = truths ^ (draw.random((8, 2_000)) < 0.25)
    graph, values = everybody_reads(own[[0, 0, 0, *range(8)]])
    found, vote = (solve_labels(name, graph, values, 2).tasks for name in ("bayes", "majority"))
    overruled = found["truth"] != vote["truth"]
    assert overruled.sum() > 100 and np.mean((found["truth"] == truths)[overruled]) < 0.5
    assert found["probability"][overruled].max() < 0.8


def test_gold_lowers_probabilities_that_the_whole_crowd_gets_wrong():
    crowd = generate(200, 2_000, 100, labels=2)
    truths = np.where(np.arange(2_000) % 7 < 2, 1 - crowd.truths, crowd.truths)
    gold = np.where(np.arange(2_000) % 10 == 0, truths, np.nan)
    found = solve_labels("bayes", crowd.graph, crowd.values.astype(int), 2, gold).tasks
    assert found["probability"].mean() == pytest.approx(np.mean(found["truth"] == truths), abs=0.03)


@pytest.mark.parametrize("epsilon", [None, 4])
def test_thousands_of_labels_are_weighed_by_skill(epsilon):
    crowd = generate(300, 200, 20 if epsilon else 4, labels=2_000, careless=0.4)
    reports = epsilon and sent(crowd, epsilon, labels=range(2_000))
    ours, vote = (
        solve_private(m, *reports)
        if epsilon
        else solve_labels(m, crowd.graph, crowd.values.astype(int), 2_000)
        for m in ("bayes", "majority")
    )
    right = np.mean(ours.tasks["truth"] == crowd.truths)
    assert right > max(np.mean(vote.tasks["truth"] == crowd.truths), 0.6)
    assert ours.tasks["probability"].mean() == pytest.approx(right, abs=0.08)


@pytest.mark.parametrize("method", ["nature", "nwie", "median"])
def test_robust_methods_do_not_lean_outwards_on_a_wave_channel(method):
    graph = generate(2_000, 10, 2).graph
    truths = np.linspace(0.05, 0.95, 10)
    assert error(solve_private(method, *sent(Crowd(graph, truths[graph.task], truths), 4)), truths) < 0.015


def test_intervals_stay_in_proportion_when_one_worker_gets_all_the_weight():
    draw = np.random.default_rng(0)
    truths = draw.uniform(0, 30, 500)
    found = solve_numbers(
        "catd", *everybody_reads(truths + draw.normal(0, 0.2, (4, 500)) * np.c_[[0.3, 1, 1, 1]])
    )
    assert found.workers["weight"][0] > 1e3 * found.workers["weight"][1]
    assert np.median(found.tasks["truth_high"] - found.tasks["truth_low"]) < 2
    assert coverage(found, truths) > 0.9


def test_shrinkage_removes_noise_and_keeps_what_stands_out():
    estimates = np.append(np.random.default_rng(0).normal(size=300), 20)
    found, _ = shrink(estimates, np.ones(301))
    assert np.abs(found[:-1]).mean() < 0.1
    assert found[-1] == pytest.approx(20, abs=0.3)


def test_a_crowd_of_nothing_but_forgers_has_no_quality():
    crowd, _ = with_colluders(generate(40, 30, 30), share=1, lies=np.zeros(30), forged=True)
    found = solve_private("bayes", *sent(crowd, 1))
    assert found.workers["quality"].max() < 0.01
    assert (found.tasks["truth_high"] - found.tasks["truth_low"]).min() > 0.5
