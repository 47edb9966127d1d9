"""What else a paid release gives: other estimates, its measurements, and the method on its receipt."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.releases.estimating import estimated
from hushstat.releases.job import Job, Options
from hushstat.releases.result import from_bytes
from hushstat.releases.stored_measurements import measurement_table
from tests.measure.publishing import exact, shoppers
from tests.statistics.repeating import each_a_person, misses, most_misses, repeated

FORMAT_2 = Path(__file__).parent / "fixtures" / "result-format-2.bin"
ASKED = hs.count(), hs.sum("value").alias("sum"), hs.mean("value").alias("mean")
DEVIATIONS = 5.5  # a mean of many independent errors lies farther out with a chance under 1e-7


@pytest.fixture(autouse=True)
def budget(ledger_path):
    with Ledger() as ledger:
        ledger.create_budget("one", Cost(Fraction(1), Fraction(0)))  # so a second charge would be refused


def by_group(table, *statistics):
    return hs.protect(table, person="person", budget="one").group_by("group").agg(*statistics)


def test_other_estimates_of_a_paid_release_are_free():
    asked = by_group(shoppers(5000, 20), *ASKED, hs.median("value").alias("median"))
    ways = {}, {"direct": True}, {"confidence": 0.8}, {}
    first, direct, narrow, again = (asked.publish(groups=range(20), **way) for way in ways)
    assert again.rows() == first.rows()
    for other in (direct, narrow):
        np.testing.assert_equal(other.measurements(), first.measurements())
    assert (direct.receipt["estimator"], narrow.receipt["confidence"]) == ("direct", 0.8)
    assert (direct.columns["sum"] != first.columns["sum"]).any()
    for name in ("count", "sum", "mean", "median"):
        wide, less = (one.columns[f"{name}_high"] - one.columns[f"{name}_low"] for one in (first, narrow))
        assert np.nanmedian(less) < np.nanmedian(wide), name


@pytest.mark.parametrize("rows", [1, 3])
def test_direct_figures_are_unbiased_for_low_and_high_groups(rows):
    """Borrowing would pull both kinds of group toward the middle."""
    group = np.arange(30_000 * rows) // rows % 300
    value = np.random.default_rng(0).uniform(20, 60, 30_000).repeat(rows) + 30 * (group % 2)
    table = pd.DataFrame({"person": np.arange(group.size) // rows, "group": group, "value": value})
    found, truth = repeated(by_group(table, *ASKED), runs=5, groups=range(300), direct=True), exact(table)
    for name in ("count", "sum", "mean"):
        for kind in (0, 1):
            errors = (found[name] - truth[name].to_numpy())[:, kind::2]
            assert abs(errors.mean()) < DEVIATIONS * errors.std() / np.sqrt(errors.size), (name, kind)


@pytest.mark.parametrize("many_rows", [False, True])
def test_measurements_give_unbiased_totals_with_the_stated_variances(many_rows):
    """The mean square of 2,000 standardised errors has a standard deviation of at most 0.05."""
    table = shoppers(20_000, 2000)
    table = table if many_rows else table.drop_duplicates("person")
    rows = pd.DataFrame(by_group(table, *ASKED).publish(groups=range(2000)).measurements())
    truth = exact(table).reindex(range(2000), fill_value=0)
    # The outer entries are empty, and their noise would hide a bias in the others.
    entry = rows.groupby(["level", "slot"])["noisy"].transform("mean")
    is_near = (rows["level"] <= 100) & (rows["sum_weight"].abs() / rows["level"] <= 20 * table["value"].max())
    assert entry[~is_near].abs().max() < 7 * np.sqrt(rows["variance"].max() / 2000)
    for some in (rows, rows[is_near]):
        for name in ("count", "sum"):
            weight = some[f"{name}_weight"]
            total = (weight * some["noisy"]).groupby(some["group"]).sum()
            variance = (weight**2 * some["variance"]).groupby(some["group"]).sum()
            errors = (total - truth[name]) / np.sqrt(variance)
            assert abs(errors.mean()) < DEVIATIONS / np.sqrt(2000), name
            assert np.mean(errors**2) == pytest.approx(1, abs=0.3), name


def test_the_command_writes_the_same_measurements(tmp_path):
    release = by_group(shoppers(2000), *ASKED, hs.median("value")).publish(groups=range(4))
    file = tmp_path / "measurements.csv"
    done = CliRunner().invoke(
        app, ["release", "show", str(release.receipt["id"]), "--measurements", str(file)]
    )
    assert done.exit_code == 0, done.output
    pd.testing.assert_frame_equal(
        pd.read_csv(file), pd.DataFrame(release.measurements()), check_dtype=False, rtol=1e-9, atol=0
    )


def test_the_receipt_states_the_method():
    people = hs.protect(shoppers(5000), person="person", budget="one").where("value > 5")
    asked = people.group_by("group").agg(hs.mean("value"))
    options = {"groups": range(4), "bounds": {"value": (5, 150)}, "max_rows": 7}
    release = asked.publish(**options)
    said = dict(release.receipt.lines())
    assert "value > 5" in said["Filter"]
    assert "value clamped to 5..150" in said["Limits"]
    assert "7 rows a person" in said["Limits"]
    assert "discrete Laplace" in said["Noise"]
    assert "empirical Bayes" in said["Estimate"]
    assert "95%" in said["Estimate"]
    (measured,) = release.receipt["measurements"]
    assert max(measured["levels"]) >= 7
    assert min(measured["knots"]) <= 5 < 150 <= max(measured["knots"])
    assert measured["noise_deviation"] ** 2 == pytest.approx(release.measurements()["variance"][0])
    assert "standard deviation" in said["Measured"]
    direct = dict(asked.publish(direct=True, confidence=0.8, **options).receipt.lines())
    assert "its own group's measurements alone; each 80%" in direct["Estimate"]


@pytest.mark.parametrize("many_rows", [False, True])
def test_missing_values_count_as_rows_and_stay_out_of_a_mean(many_rows):
    """Groups lack from none to nine in ten of their values. False alarms are under 1e-7."""
    table = shoppers(40_000, 100)
    table = table if many_rows else table.drop_duplicates("person")
    is_missing = np.random.default_rng(1).random(len(table)) < table["group"] % 10 / 10
    table = table.assign(value=table["value"].mask(is_missing))
    found = repeated(by_group(table, *ASKED, hs.count("value").alias("known")), runs=5, groups=range(100))
    truth = exact(table).assign(known=table.groupby("group")["value"].count())
    for name in ("count", "known", "sum", "mean"):
        assert misses(found, name, truth[name].to_numpy()).sum() <= most_misses(500), name
        assert np.median(np.abs(found[name] / truth[name].to_numpy() - 1)) < 0.1, name


def test_a_group_without_values_has_rows_and_no_confident_mean():
    group = np.arange(20_000) % 40
    people = each_a_person(group=group, value=np.where(group < 20, np.nan, 50 + np.arange(20_000) % 7))
    found = repeated(people.group_by("group").agg(*ASKED), runs=5, groups=range(40))
    assert misses(found, "count", 500).sum() <= most_misses(200)
    is_confident = ~np.isnan(found["mean"]) & (np.char.find(found["too_noisy"], "mean") < 0)
    assert is_confident[:, :20].sum() <= most_misses(100)


def stored_job(**options):
    """The question that the stored result answers, at epsilon 20."""
    asked = by_group(shoppers(3000, 2), *ASKED, hs.people(), hs.std("value").alias("std"), hs.median("value"))
    return Job(asked.question(), Options(20, groups=range(2), **options))


@pytest.mark.parametrize("way", [{}, {"direct": True}, {"confidence": 0.8}])
def test_a_result_of_format_2_opens_and_is_estimated_again(way):
    """The file is never written again: it stands for what users have in their ledgers."""
    result, table = from_bytes(FORMAT_2.read_bytes())
    truth = exact(shoppers(3000, 2))
    for name in ("count", "people", "sum", "mean", "std"):
        assert table.columns[name] == pytest.approx(truth[name].to_numpy(), rel=0.1)
    for (value, low, high), (stored, *_) in zip(
        estimated(stored_job(**way), result).figures, result.figures, strict=True
    ):
        assert value == pytest.approx(stored, rel=0.1)
        assert ((low <= value) & (value <= high)).all()
    subjects = [one["of"] for one in result.facts["measurements"]]
    assert set(measurement_table(result.measurements, {}, subjects)["measurement"]) == set(subjects)
