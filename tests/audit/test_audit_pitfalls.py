"""Faults that other privacy software has had, each as its smallest case. docs/guarantee.md lists the rest."""

import json
import random
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import permutations, product
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.audit.cases import Case
from hushstat.audit.replay import replay
from hushstat.audit.tables import population
from hushstat.audit.watching import watched_run
from hushstat.errors import InputError
from hushstat.noise import laplace
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender, Step
from hushstat.privacy.totals import WEIGHT, Totals
from hushstat.releases.result import to_bytes
from hushstat.sources.connection import Connection

EXACT = 10**7  # an epsilon at which the noise is lost in rounding


def case(sql, **options):
    return Case("pitfall", sql, options)


def people(x, customers=None, **columns):
    x = np.asarray(x)
    customers = np.arange(len(x)) if customers is None else np.resize(customers, len(x))
    return {"customer": customers, "x": x, **{name: np.resize(v, len(x)) for name, v in columns.items()}}


def figures(sql, table, **options):
    result = watched_run(case(sql, epsilon=EXACT, **options), table).result
    return [value.tolist() for value, _, _ in result.figures]


def totals(run):
    return [event.totals.tolist() for event in run.steps]


def assert_private(sql, table, *added, **options):
    """With each of these people added, the steps and the result are the same and the totals stay near."""
    verdict = replay(case(sql, **options), table, {f"person {i}": rows for i, rows in enumerate(added)})
    assert verdict.faults == ()
    assert verdict.found > 0


def one(x, **columns):
    return people(x, [-1], **columns)


def test_noisy_figures_lie_on_one_public_grid():
    steps = hs.laplace(np.tile([0, 1, 0.1], 10_000), sensitivity=1) * 2**40
    assert (steps == steps.round()).all()
    with pytest.raises(TypeError):
        Totals(np.array([0.1]), 1)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("customers", [np.arange(96), np.arange(96) // 4], ids=["four people", "one person"])
def test_sums_do_not_depend_on_order_or_threads(threads, customers, monkeypatch):
    def connect(self, real=Connection.__init__):
        real(self)
        self.database.execute(f"SET threads = {threads}")

    monkeypatch.setattr(Connection, "__init__", connect)
    table = people(np.ravel([*permutations([2.0**53, 1, 1, -(2.0**53)])]), customers, k=np.arange(96) // 4)
    limits = {"groups": range(24), "bounds": {"x": (-(2**53), 2**53)}, "max_rows": 4}
    run = watched_run(case("SELECT k, SUM(x) FROM t GROUP BY k", epsilon=EXACT, **limits), table)
    by_group = run.steps[-1].totals
    assert len(by_group) == 24
    assert (by_group == by_group[0]).all()


def test_a_variance_far_from_zero_keeps_its_sensitivity():
    table, bounds = people(np.full(300, 2.0**48 + 0.5)), {"x": (2**48, 2**48 + 2)}
    assert_private("SELECT VAR_POP(x) FROM t", table, one([2.0**48 + 2]), bounds=bounds, epsilon=50)


@pytest.mark.parametrize(("low", "high"), [(0, 3), (0, 1), (0, 7), (-7, 2), (-2, 7)])
def test_both_ends_of_any_bounds_are_within_the_sensitivity(low, high):
    sql = "SELECT SUM(x), VAR_POP(x) FROM t" if high - low > 3 else "SELECT AVG(x) FROM t"
    table = people(np.resize([low, high], 50))
    assert_private(sql, table, one([low]), one([high]), bounds={"x": (low, high)}, max_rows=1, epsilon=100)


def test_narrow_types_neither_wrap_nor_overflow():
    assert figures("SELECT SUM(x) FROM t", people(np.full(3, 10**9, np.int32))) == [
        [pytest.approx(3e9, 1e-4)]
    ]
    narrow, total = (
        np.full(2, 3e38, np.float32),
        case("SELECT SUM(x) FROM t", bounds={"x": (0, 3e38)}, max_rows=1),
    )
    run = watched_run(total, people(narrow))
    assert totals(run) == totals(watched_run(total, people(narrow.astype(np.float64)), run))
    assert np.isfinite(run.result.figures[0][0]).all()
    days = "SELECT SUM(DAYS_BETWEEN(DATE '1970-01-01', x)) AS d FROM t"
    assert figures(days, pa.table({"customer": [1], "x": [date(1965, 5, 5)]})) == [
        [pytest.approx(-1702, 1e-4)]
    ]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"bounds": {"x": (0, 1e308)}, "max_groups": 8}, "bounds"),
        *(({"bounds": {"x": bounds}}, "bounds") for bounds in [(nan, 1), (0, inf), (5, 2)]),
        *(({"epsilon": epsilon}, "epsilon") for epsilon in [nan, 0, -1]),
    ],
)
def test_impossible_parameters_are_named_before_reading(options, named, ledger_path):
    with pytest.raises(InputError, match=named):
        hs.protect("missing.csv", "customer").agg(hs.sum("x")).publish(**options)
    assert not ledger_path.exists()


def test_a_column_of_zeros_is_noised_like_any_other():
    assert_private("SELECT COUNT(*), AVG(x) FROM t", people(np.zeros(500)), one([9.0]))


def test_a_whole_person_is_the_unit_and_the_receipt_says_so():
    limits = {"bounds": {"x": (-4, 4)}, "max_rows": 2}
    assert figures("SELECT SUM(x) FROM t", one([4, 4, 4]), **limits) == [[pytest.approx(8, 1e-4)]]
    assert_private("SELECT SUM(x) FROM t", people([1]), one([4, 4, 4]), **limits)
    receipt = hs.protect(people([1]), "customer").agg(hs.sum("x")).publish(**limits).receipt
    assert "customer" in str(receipt)
    assert receipt["person"] == "customer"


@pytest.mark.parametrize("others", [2, 3000])
def test_missing_bounds_are_bought_and_never_read(others):
    table = people([*np.resize([1, 2], others), 987654])
    run = watched_run(case("SELECT SUM(x) FROM t"), table)
    assert all((event.noisy != event.totals).any() for event in run.steps if event.step.sensitivity > 1)
    assert "987654" not in json.dumps(run.result.facts)
    assert run.result.figures[0][0] != table["x"].sum()


def test_an_expression_cannot_amplify_one_person():
    sql = "SELECT SUM(CASE WHEN x = 0.25 THEN 1e9 ELSE x END) FROM t"
    assert_private(sql, people(np.full(1000, 0.5)), one([0.25]))
    with pytest.raises(InputError, match="no statistic reads"):
        case(sql, bounds={"x": (0, 1)}).job(one([0.25]))


def test_a_cap_applies_to_each_person_and_not_to_the_group():
    assert figures("SELECT SUM(x) FROM t", people([3] * 10), max_total={"x": 5}) == [
        [pytest.approx(30, 1e-4)]
    ]


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_nan_is_missing_and_infinity_is_clamped(frame):
    table = frame({"customer": [1, 2, 3, 4, 5], "x": [2.0, None, nan, inf, -inf]})
    found = figures("SELECT COUNT(*), COUNT(x), SUM(x) FROM t", table, bounds={"x": (0, 5)})
    assert sorted(value for (value,) in found) == pytest.approx([3, 5, 7], 1e-4)


def test_nan_is_no_value_to_fill_with():
    with pytest.raises(InputError):
        hs.protect(people([1.0]), "customer").agg(hs.sum(hs.col("x").coalesce(nan))).publish()


def test_a_count_of_binned_values_has_the_same_noise_with_nan():
    counted = case("SELECT COUNT(BIN(x, 2)) FROM t", max_rows=1)
    with_nan, without = (watched_run(counted, people([1, 2, last])) for last in (nan, 3))
    assert with_nan.steps[-1].step.spread >= WEIGHT / 4
    assert watched_run(counted, people([1, 2, 3.0]), with_nan).steps[-1].step == with_nan.steps[-1].step
    assert without.steps[-1].totals.sum() > with_nan.steps[-1].totals.sum()


def test_a_time_out_of_range_is_missing():
    table = pa.table({"customer": [1, 2], "x": pa.array([0, 2**62], pa.timestamp("us"))})
    sql = "SELECT YEAR(x), COUNT(*) FROM t GROUP BY 1"
    assert figures(sql, table, groups=[1970, None, 2000]) == [[1, 0, 1]]


def test_tuning_holds_for_people_with_many_rows_in_many_groups():
    table = people(np.arange(12_000) % 50, np.arange(12_000) // 12, k=[0, 1, 2])
    assert_private("SELECT k, AVG(x) FROM t GROUP BY k", table, one([49] * 12, k=[0, 1, 2]), groups=range(3))


def test_a_limit_holds_after_the_key_is_rewritten():
    table = one([f"2024-01-0{day}" for day in range(1, 10)])
    assert figures("SELECT MONTH(x), COUNT(*) FROM t GROUP BY 1", table, groups=[1], max_rows=1) == [[1]]


def test_a_new_category_changes_no_other_row_and_is_not_shown():
    def frame(rows):
        categories = pd.Categorical(rows["x"], pd.unique(rows["x"]))
        return pd.DataFrame({"customer": rows["customer"], "x": categories})

    table, counts = people(["b", "a"] * 500), case("SELECT x, COUNT(*) FROM t GROUP BY x")
    assert replay(counts, table, {"a new category": one(["secret"])}, place=frame).faults == ()
    shown = hs.protect(frame(people(["secret", *table["x"]])), "customer").group_by("x").agg(hs.count())
    column = shown.publish().to_arrow()["x"]
    assert column.to_pylist() == ["a", "b"]
    assert not pa.types.is_dictionary(column.type)


def test_a_person_alone_in_5000_groups_is_named_within_delta():
    """1,000 such people at once. Named with chance 0.05 each, over 100 show less than once in 10^9."""
    weights = np.full((1000, 5000), WEIGHT // 5000).ravel()
    cost = Cost(Fraction(1, 100), Fraction(1, 20))
    named, *_ = Spender(cost).select("groups", Totals(weights, WEIGHT), cost.epsilon, cost.delta)
    assert 10 < len(named) <= 100


def test_a_threshold_is_a_whole_number_that_must_be_reached(monkeypatch):
    monkeypatch.setattr(laplace, "sample", lambda scale, size: np.zeros(size, np.int64))
    step = Step("groups", "laplace", 1, Fraction(1))
    assert Spender(Cost(Fraction(1))).passing(step, np.array([12, 13, 14]), 13)[0].tolist() == [1, 2]


def test_public_keys_are_made_distinct_and_each_is_noised():
    counts = case("SELECT x, COUNT(*) FROM t GROUP BY x", groups=["a", "a", " a", "b"], max_rows=1)
    run = watched_run(counts, people(["a", "z"]))
    assert run.result.keys == [["a", "b"]]
    assert (run.steps[-1].noisy != run.steps[-1].totals).all()


@pytest.mark.parametrize("groups", [None, [-0.0, 0.0]])
def test_negative_zero_is_zero(groups):
    run = watched_run(
        case("SELECT x, COUNT(*) FROM t GROUP BY x", groups=groups), people([-0.0] * 500 + [0.0])
    )
    assert repr(run.result.keys) == "[[0.0]]"


def test_the_order_of_rows_does_not_show():
    table, means = population(800), case("SELECT city, AVG(amount) FROM t GROUP BY city")
    run = watched_run(means, table)
    backward = watched_run(means, {name: column[::-1] for name, column in table.items()}, run)
    assert len(run.result.keys[0]) > 1
    assert to_bytes(backward.result) == to_bytes(run.result)


def test_seeding_python_and_numpy_does_not_repeat_a_release():
    def release():
        random.seed(0)
        np.random.seed(0)
        counts = case("SELECT x, COUNT(*) FROM t GROUP BY x", groups=range(64), max_rows=1, epsilon=0.1)
        return watched_run(counts, people([0])).result.figures[0][0].tolist()

    assert release() != release()


def test_no_column_name_collides_with_ours():
    ours = ["PERSON", "K0", "V0", "G", "N", "T", "S0", "N0", "Q0", "C0", "C1", "T0", "SOURCE", "TIER0", "V"]
    table = {name: np.arange(40) % (i + 2) for i, name in enumerate(ours)} | {"customer": np.arange(40) // 2}
    plain = {f"{name}_" if name in ours else name: column for name, column in table.items()}
    total = " + ".join(f"{name}{{0}}" for name in ours)
    sql = f"SELECT PERSON{{0}}, SUM({total}) FROM t GROUP BY 1"
    assert figures(sql.format(""), table, groups=range(2))[0] == pytest.approx(
        figures(sql.format("_"), plain, groups=range(2))[0], 1e-4
    )


def test_a_filter_drops_missing_values_as_in_sql():
    found = figures("SELECT SUM(COALESCE(x, 5)) FROM t WHERE x <> 9", people([1, nan, 9]))
    assert found == [[pytest.approx(1, 1e-4)]]


def test_no_row_matches_two_spellings_of_a_public_group():
    spellings = ["".join(parts) for parts in product(["😀", "\ud83d\ude00"], repeat=3)]
    question = hs.protect({"k": ["😀" * 3]}, one_row_per_person=True).group_by("k").agg(hs.count())
    with pytest.raises(InputError, match="half of a character"):
        question.publish(groups=spellings)


@pytest.mark.parametrize("value", [Decimal("1000000000000000.06"), Fraction(10**17 + 6, 100), 2**53 + 1])
def test_figures_that_a_float_would_round_are_refused(value):
    with pytest.raises(InputError):
        hs.laplace([value], sensitivity=0.01)


def test_one_heavy_person_cannot_make_postgres_underflow(postgres):
    limited = case("SELECT SUM(x) FROM t", max_total={"x": 1e-150})
    table, heavy = people(np.full(1000, 2e140)), {"a heavy person": one([1e208])}
    assert replay(limited, table, heavy, place=lambda rows: postgres.place(pa.table(rows))).faults == ()


def test_private_rows_are_not_sent_to_postgres(postgres):
    shops = hs.public(postgres.place(pa.table({"x": ["a"]})), name="shops")
    with pytest.raises(InputError, match="private file or frame"):
        hs.protect(people(["a"]), "customer").join(shops, "x").agg(hs.count()).publish()
