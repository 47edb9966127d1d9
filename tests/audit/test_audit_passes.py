"""The audit finds no fault in hushstat. Together these raise a false alarm under once in a million runs."""

import csv
import io
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import hushstat as hs
from hushstat.audit.cases import CASES
from hushstat.audit.distinguishing import epsilon_at_least
from hushstat.audit.replay import replay
from hushstat.audit.running import checks
from hushstat.audit.tables import CITIES, joined, newcomer, newcomers, population, purchases
from hushstat.audit.watching import watched_run
from hushstat.cli import app
from hushstat.errors import InputError
from hushstat.noise import laplace
from hushstat.privacy.zcdp import rho_for
from hushstat.statistics.kinds import KINDS

BY_NAME = {case.name: case for case in CASES}


@pytest.mark.parametrize("check", checks(), ids=lambda check: check.name)
def test_no_fault_is_found(check, ledger_path):
    verdict = check.run()
    assert verdict.faults == ()
    if verdict.method == "replay":
        assert verdict.found > 0.999, "the newcomers are too mild to test the sensitivity"
    assert not ledger_path.parent.exists()


def test_gaussian_selection_and_measurement_share_an_order(reseed):
    reseed()
    run = watched_run(BY_NAME["gaussian selection and noise"], population(1500))
    selection, measurement = (event.step for event in run.steps if event.step.noise == "gaussian")
    assert measurement.rho > rho_for(run.cost.epsilon - selection.epsilon, run.cost.delta)


def test_every_statistic_has_a_case():
    jobs = [case.job(population(1)) for case in CASES if not isinstance(case.question, tuple)]
    asked = {statistic.kind for job in jobs for statistic in job.query.statistics}
    assert asked == set(KINDS)


def test_the_sample_holds_the_newcomer():
    case, table = BY_NAME["tuning on a sample"], population(1500)
    before = watched_run(case, table)
    after = watched_run(case, joined(newcomers()["one ordinary row"], table), before)
    assert before.steps[0].totals < 1500 / 4
    assert all((a.totals != b.totals).any() for a, b in zip(before.steps, after.steps, strict=True))


AMOUNTS = st.one_of(st.floats(), st.floats(-100, 100), st.integers(-(2**63), 2**63).map(float))
ROWS = st.lists(st.tuples(st.sampled_from([*CITIES, "Atlantis"]), AMOUNTS), min_size=1, max_size=8)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(CASES), st.lists(ROWS, min_size=1, max_size=4), ROWS, st.sampled_from([1, 3, 500]))
def test_any_one_person_moves_the_totals_by_the_sensitivity_at_most(reseed, case, people, added, repeats):
    """At this epsilon a handful of people are enough for self-tuning and selection to run."""
    reseed()
    rows = [(number, city, amount) for number, person in enumerate(people * 3) for city, amount in person]
    case = replace(case, options=case.options | {"epsilon": 10_000})
    person = newcomer(*zip(*added * repeats, strict=True))
    assert replay(case, purchases(*zip(*rows, strict=True)), {"one more": person}).faults == ()


@pytest.mark.parametrize("name", ["gaussian noise", "quantiles, given limits"])
def test_replay_on_postgres(postgres, name):
    extreme = dict([next(iter(newcomers().items()))])
    verdict = replay(
        BY_NAME[name], population(600), extreme, place=lambda rows: postgres.place(pa.table(rows))
    )
    assert verdict.faults == ()


def test_laplace_for_figures_from_elsewhere_keeps_its_epsilon():
    without, with_one = hs.laplace(np.tile([0.1, 0.4], 50_000), sensitivity=0.3).reshape(-1, 2).T
    assert 0.75 < epsilon_at_least(without, with_one) <= 1


@pytest.mark.parametrize(
    ("first", "second", "delta", "truth"),
    [
        ([0.5, 0.5], [0.5, 0.5], 0, 0),
        ([0.75, 0.25], [0.25, 0.75], 0, math.log(3)),
        ([0.9, 0.1], [0.6, 0.4], 0, math.log(4)),
        ([0.9, 0.1], [0.6, 0.4], 0.2, math.log(2)),
        ([0.1, 0.8, 0.1], [0.2, 0.6, 0.2], 0, math.log(2)),
    ],
)
def test_the_bound_is_just_under_a_known_epsilon(first, second, delta, truth):
    random = np.random.default_rng(0)
    outputs = [random.choice([1.5, 2, np.nan][: len(first)], 200_000, p=p) for p in (first, second)]
    assert truth - 0.1 < epsilon_at_least(*outputs, delta) <= truth


def test_the_command_lists_its_checks():
    done = CliRunner().invoke(app, ["audit", "--only", "LABELS", "--samples", "2000"])
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert done.exit_code == 0
    assert [(row["case"], row["trials"], row["result"]) for row in rows] == [
        ("two labels", "2000", "passed"),
        ("five labels", "2000", "passed"),
        ("many labels", "2000", "passed"),
    ]
    assert isinstance(CliRunner().invoke(app, ["audit", "--only", "nothing"]).exception, InputError)


def test_the_command_fails_and_says_why(monkeypatch):
    monkeypatch.setattr(laplace, "sample", lambda scale, size: np.zeros(size, np.int64))
    done = CliRunner().invoke(app, ["audit", "--long", "--only", "replay: bins in"])
    assert done.exit_code == 1
    assert "FAILED" in done.stdout
    assert "among 1,500 people, the noise is too small" in done.stderr


def test_the_guarantee_points_at_code_and_tests_that_exist():
    root = Path(__file__).parents[2]
    page = (root / "docs" / "guarantee.md").read_text(encoding="utf-8")
    tests = "".join(path.read_text(encoding="utf-8") for path in (root / "tests").rglob("test_*.py"))
    names, files = re.findall(r"`(test_\w+)`", page), re.findall(r"`(\w+/\w+\.py)`", page)
    assert names and files
    assert [name for name in names if f"def {name}(" not in tests] == []
    assert [file for file in files if not (root / "src" / "hushstat" / file).exists()] == []
