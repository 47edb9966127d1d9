"""Extreme options: no row may make the mechanism's SQL fail, and no noisy outcome may raise an error."""

import math

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hushstat.audit.cases import Case
from hushstat.audit.replay import replay
from hushstat.audit.spending import spending_faults
from hushstat.audit.tables import CITIES, population, purchases
from hushstat.audit.watching import watched_run

SMALLEST = math.ulp(0)
BALANCE = {"balance": (-7, 200)}


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("balance", {"weight": "amount", "bounds": {"amount": (-1, SMALLEST), **BALANCE}}),
        ("balance", {"weight": "amount", "bounds": {"amount": (0, 1e-150), **BALANCE}}),
        ("zero", {"bounds": {"zero": (SMALLEST, 2.0**52)}, "epsilon": 1000}),
        (f"CASE WHEN amount > 20 THEN {SMALLEST} ELSE 0 END", {}),
    ],
)
def test_nothing_underflows_on_postgres(postgres, value, options):
    """An error that only some rows cause would tell an analyst that such a row exists."""
    case = Case("tiny", f"SELECT AVG({value}) FROM t WHERE customer < 0 OR {value} = 0", options, None)
    added = {"one more": purchases(-1, ["Oslo"], [25])}
    verdict = replay(case, population(60), added, place=lambda rows: postgres.place(pa.table(rows)))
    assert verdict.faults == ()


VALUES = ["amount", "balance", "tiny", "huge", "zero", "amount * 1e200", "amount * 1e-200"]
VALUES += [f"CASE WHEN amount > 20 THEN {end} ELSE 0 END" for end in (SMALLEST, 1, 1e300)]
STATISTICS = ["SUM({})", "AVG({})", "VAR_POP({})", "MEDIAN({})", "COUNT(DISTINCT {})", "CORR({}, shop)"]
OPTIONS = st.fixed_dictionaries(
    {"epsilon": st.sampled_from([0.001, 0.3, 10, 1e6, 1e15])},
    optional={
        "delta": st.sampled_from([1e-100, 0.9]),
        "groups": st.sampled_from([CITIES, [*CITIES, *map(str, range(300))]]),
        "max_rows": st.sampled_from([1, 10**12]),
        "noise": st.just("gaussian"),
    },
)


@pytest.mark.parametrize("end", [SMALLEST, 1e300])
def test_a_variance_of_extreme_constants_is_answered(end):
    case = Case("extreme", f"SELECT VAR_POP(CASE WHEN amount > 20 THEN {end} ELSE 0 END) FROM t")
    assert spending_faults(watched_run(case, population(5))) == []


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(STATISTICS), st.sampled_from(VALUES), OPTIONS, st.integers(0, 50), st.booleans())
def test_a_paid_release_is_always_answered(reseed, statistic, value, options, people, concentrated):
    reseed()
    sql = f"SELECT city, {statistic.format(value)} FROM t GROUP BY city"
    run = watched_run(Case("extreme", sql, options, concentrated=concentrated), population(people))
    assert spending_faults(run) == []
    assert run.warnings == []
