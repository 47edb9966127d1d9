"""Each method against its formulas, and the default against the others. All draws are seeded."""

import numpy as np
import pytest
from scipy.stats import chi2, laplace, norm

from hushstat.crowd import Campaign
from hushstat.crowd.methods import baselines, nwie
from hushstat.crowd.methods.messages import Network
from hushstat.crowd.methods.model import Graph, Numbers
from hushstat.crowd.methods.solve import solve_labels, solve_numbers, solve_private
from hushstat.crowd.simulation.errors import collect
from hushstat.crowd.simulation.generate import Crowd, generate

WORKERS, TASKS = 6, 25
_generator = np.random.default_rng(0)
TABLE = _generator.normal(size=TASKS) + _generator.normal(size=(WORKERS, TASKS)) * np.c_[1:2:6j]
DENSE = Numbers(Graph(*np.indices(TABLE.shape).reshape(2, -1), WORKERS, TASKS), TABLE.ravel())


def solved(method, crowd, epsilon, mechanism="auto", reports=1_000, **subject):
    subject = subject or {"range": (0, 1)}
    campaign = Campaign(**subject, epsilon_per_report=epsilon, max_reports=reports, mechanism=mechanism)
    return solve_private(method, *collect(crowd, campaign, np.random.default_rng(1)), campaign)


def error(estimate, crowd):
    return np.abs(estimate.tasks["truth"] - crowd.truths).mean()


def test_mean_and_median():
    assert baselines.mean(DENSE).tasks["truth"] == pytest.approx(TABLE.mean(axis=0))
    assert baselines.median(DENSE).tasks["truth"] == pytest.approx(np.median(TABLE, axis=0))


def test_crh_settles_on_its_formulas():
    truths = baselines.crh(DENSE).tasks["truth"]
    losses = ((TABLE - truths) ** 2 / TABLE.std(axis=0)).mean(axis=1)
    assert truths == pytest.approx(np.average(TABLE, 0, -np.log(losses / losses.sum())), abs=1e-4)


def test_catd_settles_on_its_formulas_when_workers_differ_in_activity():
    present = np.arange(TASKS) < np.c_[[25, 25, 25, 20, 15, 10]]
    data = Numbers(DENSE.graph.select(present.ravel()), TABLE[present])
    found = baselines.catd(data)
    truths = found.tasks["truth"]
    squares = np.maximum(((TABLE - truths) ** 2 * present).sum(axis=1), 1e-12)
    weights = chi2.ppf(0.025, present.sum(axis=1)) / squares
    assert found.workers["weight"] == pytest.approx(weights)
    assert truths == pytest.approx(np.average(TABLE, 0, weights[:, None] * present), abs=1e-4)


def test_gtm_settles_on_its_formulas():
    scores = (TABLE - TABLE.mean(axis=0)) / TABLE.std(axis=0)
    truths = (baselines.gtm(DENSE).tasks["truth"] - TABLE.mean(axis=0)) / TABLE.std(axis=0)
    variances = (2 * 10 + ((scores - truths) ** 2).sum(axis=1)) / (2 * (10 + 1) + TASKS)
    assert truths == pytest.approx((1 / variances) @ scores / (1 + (1 / variances).sum()), abs=1e-4)


def test_the_nwie_loss_is_the_mixtures_negative_logarithm_and_its_pull_is_its_slope(monkeypatch):
    residuals = np.linspace(-6, 6, 240)
    slopes = (nwie.mixture(residuals + 1e-6, 0.3)[0] - nwie.mixture(residuals - 1e-6, 0.3)[0]) / 2e-6
    assert nwie.mixture(residuals, 0.3)[1] * residuals == pytest.approx(slopes, abs=1e-5)
    monkeypatch.setattr(nwie, "CORNER", 1e-9)
    density = 0.3 * norm.pdf([0, *residuals]) + 0.7 * laplace.pdf([0, *residuals])
    assert nwie.mixture(residuals, 0.3)[0] == pytest.approx(np.log(density[0] / density[1:]), abs=1e-6)


def test_nwie_meets_both_constraints_with_the_lagrange_weights():
    found = nwie.fit(DENSE)
    losses = nwie.mixture((TABLE - found.truths) / found.width, found.gaussian_share)[0]
    by_worker, by_task = losses @ found.importances, found.weights @ losses
    assert np.exp(-found.weights).sum() == pytest.approx(1) == np.exp(-found.importances).sum()
    assert np.exp(-found.weights) == pytest.approx(by_worker / by_worker.sum(), rel=0.02)
    assert np.exp(-found.importances) == pytest.approx(by_task / by_task.sum(), rel=0.02)


def test_nwie_beats_crh_on_laplace_reports_and_nature_prunes_nothing_from_a_good_crowd():
    crowd = generate(60, 200, 100, careless=0)
    found = {method: solved(method, crowd, 2, "laplace") for method in ("crh", "nwie", "nature")}
    assert error(found["nwie"], crowd) < 0.9 * error(found["crh"], crowd)
    assert not found["nature"].dropped.any()


def test_nature_drops_the_stuck_workers_and_gains_by_it():
    crowd = generate(60, 200, 100, careless=0)
    stuck = crowd.graph.worker < 12
    crowd = Crowd(crowd.graph, np.where(stuck, 1, crowd.values), crowd.truths)
    pruned, whole = (solved(method, crowd, 4, "laplace") for method in ("nature", "nwie"))
    assert pruned.dropped[stuck].mean() > 0.9
    assert pruned.dropped[~stuck].mean() < 0.01
    assert error(pruned, crowd) < 0.8 * error(whole, crowd)


def test_nature_drops_a_single_wild_value_but_never_a_tasks_last():
    graph = Graph(np.append(DENSE.graph.worker, 0), np.append(DENSE.graph.task, TASKS), WORKERS, TASKS + 1)
    values = np.append(DENSE.values, 1e6)
    values[40] = 1e6
    assert np.flatnonzero(solve_numbers("nature", graph, values).dropped).tolist() == [40]


def test_messages_match_a_direct_computation_across_blocks(monkeypatch):
    monkeypatch.setattr("hushstat.crowd.methods.messages.BLOCK", 16)
    graph, generator = DENSE.graph, np.random.default_rng(0)
    columns, likelihood = generator.integers(5, size=len(graph.task)), generator.uniform(0.1, 1, (5, 3, 7))
    likelihood, other = likelihood.astype(np.float32), generator.random(len(columns))
    network = Network(graph, columns, other)
    beliefs = generator.dirichlet(np.ones(3), len(columns)).astype(np.float32)
    tasks, own = graph.task[network.order], likelihood[columns[network.order]]
    chances = np.einsum("rk,rkc->rc", beliefs, own) + other[network.order, None]
    expected = np.array([chances[tasks == task].prod(axis=0) for task in range(TASKS)])
    truths = network.task_evidence(likelihood, beliefs)
    assert truths == pytest.approx(expected / expected.max(axis=1, keepdims=True), rel=1e-4)
    others = np.einsum("rc,rkc->rk", truths[tasks] / chances, own + other[network.order, None, None])
    found = network.report_evidence(likelihood, beliefs, truths, likelihood)
    assert found == pytest.approx(np.log(others), abs=1e-4)


@pytest.mark.parametrize("epsilon", [0.5, 1, 2, 4])
def test_bayes_beats_laplace_with_crh_and_the_constant_and_its_intervals_cover(epsilon):
    crowd = generate(600, 500, 20)
    found = solved("bayes", crowd, epsilon)
    assert error(found, crowd) < error(solved("crh", crowd, epsilon, "laplace"), crowd) / 3
    assert error(found, crowd) < np.abs(crowd.truths - np.median(crowd.truths)).mean()
    assert (
        np.mean((found.tasks["truth_low"] <= crowd.truths) & (crowd.truths <= found.tasks["truth_high"]))
        > 0.9
    )


@pytest.mark.parametrize("truths", [[0, 1], [0.02], [0.1, 0.5, 0.9]])
def test_bayes_finds_truths_that_are_not_bell_shaped(truths):
    graph = generate(300, 120, 20).graph
    truths = np.resize(np.array(truths, float), 120)
    crowd = Crowd(graph, truths[graph.task], truths)
    assert error(solved("bayes", crowd, 2), crowd) < 0.02


def test_careless_workers_get_a_low_quality():
    crowd = generate(40, 100, 60, careless=0.25)
    careless = crowd.graph.worker_means(np.abs(crowd.values - crowd.truths[crowd.graph.task])) > 0.15
    for found in (solved("bayes", crowd, 4), solve_numbers("bayes", crowd.graph, crowd.values)):
        assert found.workers["quality"][careless].max() < found.workers["quality"][~careless].min()


def test_without_privacy_bayes_beats_the_baselines_and_its_intervals_cover():
    crowd = generate(300, 500, 20)
    found = solve_numbers("bayes", crowd.graph, crowd.values)
    for method in ("mean", "median", "crh", "catd", "gtm"):
        assert error(found, crowd) < error(solve_numbers(method, crowd.graph, crowd.values), crowd)
    assert (
        np.mean((found.tasks["truth_low"] <= crowd.truths) & (crowd.truths <= found.tasks["truth_high"]))
        > 0.9
    )


def test_without_privacy_two_who_disagree_are_settled_by_their_records():
    # All are nearly exact, but worker 0 is also far off on a tenth of the tasks. Only 0 and 1 see the last.
    generator = np.random.default_rng(0)
    table = np.arange(41.0) + generator.normal(size=(5, 41)) * np.c_[[0.001, 0.002, 0.002, 0.002, 0.002]]
    table[0, ::10] += 7
    worker, task = np.indices(table.shape).reshape(2, -1)
    seen = (task < 40) | (worker < 2)
    found = solve_numbers("bayes", Graph(worker[seen], task[seen], 5, 41), table.ravel()[seen])
    assert found.tasks["truth"][40] == pytest.approx(40, abs=0.1)


def test_dawid_skene_learns_from_a_worker_who_is_always_wrong():
    generator = np.random.default_rng(0)
    truths = generator.integers(2, size=400)
    table = truths ^ (generator.random((5, 400)) < np.c_[[0.2, 0.2, 0.2, 0.2, 1]])
    graph = Graph(*np.indices(table.shape).reshape(2, -1), 5, 400)
    right = {
        method: np.mean(solve_labels(method, graph, table.ravel(), 2).tasks["truth"] == truths)
        for method in ("dawid-skene", "bayes", "majority")
    }
    assert min(right["dawid-skene"], right["bayes"]) > 0.97 > 0.9 > right["majority"]


@pytest.mark.parametrize("epsilon", [0.5, 1, 2])
def test_on_private_labels_bayes_beats_dawid_skene(epsilon):
    crowd = generate(1_000, 2_000, 20, labels=3)
    ours, theirs = (solved(method, crowd, epsilon, labels=[0, 1, 2]) for method in ("bayes", "dawid-skene"))
    right = np.mean(ours.tasks["truth"] == crowd.truths)
    assert right > np.mean(theirs.tasks["truth"] == crowd.truths)
    assert ours.tasks["probability"].mean() == pytest.approx(right, abs=0.1)
