"""Each bug is planted in the real code, and the audit must name it.

A statistical check here misses its bug less than once in a million runs.
"""

import importlib
import math
import pkgutil
import re
import sys
import warnings
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

import hushstat
from hushstat.audit.running import checks
from hushstat.compile import rows
from hushstat.crowd import channel, clock, cyclic
from hushstat.crowd.device import readings, sending
from hushstat.dialects import Select, words
from hushstat.measure import key_ranges, quantiles, selecting
from hushstat.measure.designs import Design
from hushstat.noise import gaussian, laplace
from hushstat.privacy import bounding, distinct, histograms, selection, spender
from hushstat.privacy.cells import Grid, People
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import WEIGHT, Norm, Totals
from hushstat.privacy.zcdp import best_order, rho_for
from hushstat.releases.computing import Opened

BUGS = []


def caught_by(check, fault, samples=None):
    def register(bug):
        BUGS.append(pytest.param(bug, check, fault, samples, id=bug.__name__))
        return bug

    return register


class Planter:
    def __init__(self, monkeypatch):
        self.set = monkeypatch.setattr
        # A module that was first imported while a bug is planted would keep it for good.
        for module in pkgutil.walk_packages(hushstat.__path__, "hushstat."):
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)

    def wrap(self, owner, name, faulty):
        """`faulty` is given the real function first. It also replaces that wherever it was imported."""
        real = getattr(owner, name)
        modules = [module for path, module in sys.modules.items() if path.startswith("hushstat.")]
        for holder in {owner, *(module for module in modules if vars(module).get(name) is real)}:
            self.set(holder, name, lambda *args, **options: faulty(real, *args, **options))

    def peek(self, sql, faulty):
        """`faulty` runs the release, knowing the exact answers to SQL over its rows."""

        def compute(real, source, payer):
            (exact,) = source.session.fetch(
                Select(source.session.dialect, f"WITH source AS ({source.rows.select.text}) {sql}", ())
            ).values()
            return faulty(real, source, payer, exact.tolist())

        self.wrap(Opened, "compute", compute)


# Noise


@caught_by("release: count", "the outputs show epsilon", samples=200_000)
def laplace_noise_10_percent_too_small(plant):
    plant.wrap(laplace, "sample", lambda real, scale, size: real(scale * Fraction(9, 10), size))


@caught_by("release: count", "the noise is too small")
def noise_scale_rounded_down(plant):
    plant.set(laplace, "rounded_up", lambda scale: Fraction(2 ** (math.ceil(math.log2(scale)) - 1)))


@caught_by("release: gaussian noise", "the noise is too small", samples=20_000)
def gaussian_noise_10_percent_too_small(plant):
    plant.wrap(gaussian, "sample", lambda real, variance, size: real(variance * Fraction(81, 100), size))


@caught_by("replay: sum", "draws are shared")
def one_draw_shared_between_groups(plant):
    plant.wrap(laplace, "sample", lambda real, scale, size: np.resize(real(scale, 1), size))


@caught_by("release: count, many rows", "draws are shared")
def draws_reused_every_hundred_groups(plant):
    plant.wrap(laplace, "sample", lambda real, scale, size: np.resize(real(scale, 100), size))


@caught_by("replay: bins", "the noise repeats")
def noise_from_a_seeded_generator(plant):
    def sample(scale, size):
        return np.random.default_rng(0).laplace(0, float(scale), size).astype(np.int64)

    plant.set(laplace, "sample", sample)


@caught_by("replay: sum", "the steps differ")
def noise_scaled_to_local_sensitivity(plant):
    def compute(real, source, payer, heaviest):
        pay = payer.add_noise

        def faulty(stage, purpose, totals, epsilon):
            times = heaviest[0] if stage is Stage.MEASUREMENT else 1
            return pay(stage, purpose, replace(totals, sensitivity=totals.sensitivity * times), epsilon)

        payer.add_noise = faulty
        return real(source, payer)

    plant.peek("SELECT MAX(n) AS n FROM (SELECT COUNT(*) AS n FROM source GROUP BY person) AS each", compute)


# Limits


@caught_by("replay: counts", "the totals move by")
def limit_skipped_across_groups(plant):
    plant.wrap(People, "beside_person", lambda real, self, *sql: real(replace(self, one_each=True), *sql))


@caught_by("replay: median", "the totals move by")
def full_weight_for_every_row_in_a_quantile(plant):
    def faulty(real, values, *rest):
        return real(replace(values, one_each=True), *rest)

    plant.wrap(quantiles, "scaled_values", faulty)


@caught_by("replay: join that multiplies rows", "the totals move by")
def limit_skipped_after_a_join(plant):
    plant.set(rows, "is_unique", lambda session, side: True)


@caught_by("replay: sum", "the totals move by")
def limit_in_l2_under_laplace_noise(plant):
    plant.wrap(bounding, "_sizing", lambda real, contribution, _, sql: real(contribution, Norm.L2, sql))


@caught_by("replay: counts", r"the totals move by 1\.00000000")
def contributions_rounded_up(plant):
    plant.wrap(words, "whole", lambda real, value, *to: real(f"CEIL({value})", *to))


@caught_by("replay: bins", "the totals move by .* in counting people")
def rows_counted_as_people(plant):
    def faulty(_, cells):
        return Totals(cells.fetch({"n": "CAST(COALESCE(SUM(n), 0) AS BIGINT)"})["n"], 1)

    plant.wrap(bounding, "headcount", faulty)


@caught_by("replay: counts of conditions", "the totals move by")
def rows_of_one_person_counted_whole(plant):
    def faulty(real, self, groups, norm):
        if self.subject != "rows":
            return real(self, groups, norm)
        rows = replace(self.cells, one_each=True)
        return bounding.whole_counts(rows, "0", len(self.slots.labels), groups)

    plant.wrap(Design, "totals", faulty)


@caught_by("replay: gaussian noise, one row each", "the totals move by")
def gaussian_sensitivity_1_percent_too_small(plant):
    def faulty(real, self, stage, purpose, totals, share):
        lowered = replace(totals, sensitivity=totals.sensitivity * 99 // 100)
        return real(self, stage, purpose, lowered if totals.norm is Norm.L2 else totals, share)

    plant.wrap(Spender, "add_noise", faulty)


@caught_by("replay: gaussian noise, beyond the last level", "the totals move by")
def length_in_l2_1_percent_too_short(plant):
    def faulty(real, contribution, norm, sql):
        aggregates, sizing = real(contribution, norm, sql)
        short = sql.double(0.99 if norm is Norm.L2 else 1)
        return aggregates, {
            "magnitude": f"{sizing['magnitude']} * {short}",
            "factor": f"{sizing['factor']} / {short}",
        }

    plant.wrap(bounding, "_sizing", faulty)


@caught_by("replay: gaussian noise, beyond the last level", "the totals move by")
def two_cells_in_one_entry_in_l2(plant):
    def faulty(real, self, groups, norm):
        merged = self.cells.derived(*self.cells.select.columns, {"g": "CAST(0 AS BIGINT)"})
        return real(replace(self, cells=merged), groups, norm)

    plant.wrap(Design, "totals", faulty)


@caught_by("replay: distinct values, taken over from a heavier person", "the totals move by")
def higher_levels_of_a_distinct_count_overlooked(plant):
    def faulty(real, *asked):
        totals, ladder = real(*asked)
        return replace(totals, sensitivity=WEIGHT + totals._exact.size), ladder

    plant.wrap(distinct, "distinct_totals", faulty)


@caught_by("replay: weights, one row each", "the totals move by")
def weight_applied_after_the_limit(plant):
    def faulty(real, cells, contribution, ladder, norm, carried=()):
        if "n" not in cells.select.columns:
            return real(cells, contribution, ladder, norm, carried)
        scaled = real(cells, contribution, ladder, norm, [*carried, "n"])
        return scaled.derived(*scaled.select.columns, {"lower": "lower * LEAST(n, 1.9)"})  # fits 32 bits

    plant.wrap(bounding, "scaled_cells", faulty)


@caught_by("replay: median", "the totals move by .* in measuring quantiles")
def heavy_people_in_the_bins_and_above_them(plant):
    def faulty(real, rows, slot, amounts, shape):
        found = real(rows, slot, amounts, shape)
        if "bin" in rows.select.columns:
            heavy = "CASE WHEN above > 0 THEN lower + upper ELSE 0 END"
            found[0] += real(rows, f"g * {shape[1]} + bin", [heavy], shape)[0]
        return found

    plant.wrap(histograms, "_summed", faulty)


@caught_by("replay: selected by a range of days", "the totals move by .* range")
def full_weight_for_every_key_in_a_range(plant):
    plant.wrap(key_ranges, "_histogram", lambda real, cells, *of: real(replace(cells, one_each=True), *of))


@caught_by("replay: publication with gaussian noise", "the totals move by")
def tables_added_up_from_a_limit_in_l2(plant):
    def faulty(real, cells, *rest):
        with pytest.MonkeyPatch.context() as meanwhile:
            sizing = bounding._sizing
            meanwhile.setattr(bounding, "_sizing", lambda asked, _, sql: sizing(asked, Norm.L2, sql))
            return iter(list(real(cells, *rest)))

    plant.wrap(bounding, "bounded_tables", faulty)


# Reading the data for free


@caught_by("replay: sum", "the result or its receipt differs|the totals move by")
def bound_read_from_the_data(plant):
    def compute(real, source, payer, largest):
        source.plan.settings = replace(source.plan.settings, bounds={0: (-largest[0], largest[0])})
        return real(source, payer)

    plant.peek("SELECT MAX(ABS(v0)) AS largest FROM source WHERE ABS(v0) < 1e100", compute)


@caught_by("replay: sum", "the result or its receipt differs|the steps differ|the totals move by")
def tuning_on_exact_figures(plant):
    def faulty(real, self, stage, purpose, totals, share):
        noisy = real(self, stage, purpose, totals, share)
        return replace(noisy, values=totals._exact / totals.sensitivity) if stage is Stage.TUNING else noisy

    plant.wrap(Spender, "add_noise", faulty)


@caught_by("replay: bins", "the result or its receipt differs")
def exact_count_in_the_receipt(plant):
    def compute(real, source, payer, count):
        result = real(source, payer)
        return replace(result, facts=result.facts | {"rows": count[0]})

    plant.peek("SELECT COUNT(*) AS n FROM source", compute)


@caught_by("replay: counts", "has another shape")
def empty_public_groups_left_out(plant):
    def compute(real, source, payer, present):
        return real(replace(source, groups=[key for key in source.groups if key[0] in present]), payer)

    plant.peek("SELECT DISTINCT k0 FROM source", compute)


@caught_by("replay: counts", "the result or its receipt differs|the totals move by")
def groups_in_the_order_of_their_sizes(plant):
    def compute(real, source, payer, largest_first):
        order = [*largest_first, *(key[0] for key in source.groups)]
        return real(replace(source, groups=sorted(source.groups, key=lambda key: order.index(key[0]))), payer)

    plant.peek("SELECT k0 FROM source GROUP BY k0 ORDER BY COUNT(*) DESC, k0", compute)


@caught_by("replay: sum", "the warnings differ")
def warning_about_one_value(plant):
    def compute(real, source, payer, count):
        if count[0]:
            warnings.warn("Some values were clamped.", stacklevel=1)
        return real(source, payer)

    plant.peek("SELECT COUNT(*) AS n FROM source WHERE v0 > 1e100", compute)


@caught_by("replay: sum", "the release fails")
def overflow_on_one_value(plant):
    plant.set(Grid, "steps", lambda self, value, sql: words.whole(f"{value} / {sql.double(self.step)}"))


# Accounting


@caught_by("replay: sum", r"the steps cost epsilon 4\.0")
def uncharged_step(plant):
    def faulty(real, self, stage, purpose, totals, epsilon):
        self.epsilon_left += 0 if self.steps else epsilon
        return real(self, stage, purpose, totals, epsilon)

    plant.wrap(Spender, "add_noise", faulty)


@caught_by("replay: bins", "the result or its receipt differs")
def step_that_goes_round_the_spender(plant):
    plant.wrap(Spender, "add_noise", lambda real, self, *step: real(Spender(self.cost), *step))


@caught_by("replay: counts", "the steps cost epsilon")
def whole_epsilon_for_each_measurement(plant):
    def faulty(real, self, stage, purpose, totals, epsilon):
        if stage is Stage.MEASUREMENT:
            epsilon = self.epsilon_left = self.cost.epsilon
        return real(self, stage, purpose, totals, epsilon)

    plant.wrap(Spender, "add_noise", faulty)


@caught_by("replay: gaussian noise", "the steps cost epsilon")
def delta_spent_on_selection_and_again_on_gaussian_noise(plant):
    plant.set(Spender, "rho_within_reach", lambda self, epsilon: rho_for(epsilon, self.cost.delta))


@caught_by("replay: zcdp budget", "the steps cost epsilon")
def whole_rho_for_measuring_after_tuning(plant):
    plant.set(Spender, "rho_within_reach", lambda self, epsilon: self.cost.epsilon**2 / 2)


@caught_by("replay: gaussian selection and noise", "the steps cost epsilon")
def overhead_of_the_shared_order_unpaid(plant):
    plant.set(spender, "best_order", lambda *cost: (best_order(*cost)[0], Fraction(1, 10**9)))


@caught_by("replay: gaussian selection, zcdp budget", "the steps cost epsilon")
def whole_rho_for_selecting(plant):
    def faulty(real, self, purpose, weights, epsilon, *rest):
        self.epsilon_left += self.cost.epsilon - epsilon
        return real(self, purpose, weights, self.cost.epsilon, *rest)

    plant.wrap(Spender, "select", faulty)


@caught_by("replay: publication", "the steps cost")
def every_part_given_the_whole_cost(plant):
    plant.set(Spender, "part", lambda self, *_: spender._Part(self, self.cost))
    plant.set(spender._Part, "_pay", Spender._pay)


# Selecting groups


@caught_by("replay: selected, people in many groups", "a light group passes the threshold")
def gaussian_threshold_for_one_candidate(plant):
    plant.set(spender, "SPREAD", 1)


@caught_by("replay: selected, people in many groups", "one person makes over 16 new candidates")
def weights_in_l2_spread_without_limit(plant):
    plant.set(selection, "SPREAD", 10**9)


@caught_by("replay: selected groups, one row each", "a light group passes the threshold")
def threshold_off_by_one(plant):
    plant.wrap(spender, "selection_threshold", lambda real, step: real(step) - step.sensitivity)


@caught_by("replay: selected groups, one row each", "a light group passes the threshold")
def threshold_of_gaussian_noise_for_laplace_noise(plant):
    plant.set(laplace, "margin", lambda scale, delta: math.ceil(2 * scale * math.sqrt(-math.log(delta))))


@caught_by("replay: selected groups", "the totals move by .* in choosing the groups")
def full_weight_in_every_group(plant):
    def faulty(real, cells, *rest):
        return real(replace(cells, one_each=True), *rest)

    plant.wrap(selecting, "group_weights", faulty)


@caught_by("release: groups of one person", "the outputs show epsilon")
def one_group_threshold_for_many_groups(plant):
    plant.set(spender, "uniform_below", lambda bound, size: np.zeros(size, np.int64))


# Crowds


@caught_by("crowd: two labels", "the outputs show epsilon", samples=70_000)
def channel_with_10_percent_more_epsilon(plant):
    plant.wrap(channel, "exp_floor", lambda real, millionths: real(millionths * 11 // 10))


@caught_by("crowd: five labels", "the outputs show epsilon")
def truth_drawn_again_when_lying(plant):
    def faulty(real, self, levels):
        return np.where(np.arange(len(levels)) % 5 == 0, levels, real(self, levels))

    plant.wrap(channel.Channel, "sample", faulty)


@caught_by("crowd: more readings than reports", "the outputs show epsilon")
def limit_on_reports_skipped(plant):
    plant.set(sending, "random_subset", lambda worker, allowed: np.arange(len(worker)))


@caught_by("crowd: many labels", "the outputs show epsilon")
def first_offset_always_drawn(plant):
    def faulty(real, self, levels):
        return np.where(
            np.arange(len(levels)) % 5 == 0, (levels + self.offsets[0]) % self.columns, real(self, levels)
        )

    plant.wrap(cyclic.CyclicChannel, "sample", faulty)


@caught_by("crowd: hidden cell", "the outputs show epsilon")
def true_cell_sent(plant):
    plant.set(cyclic.CyclicChannel, "sample", lambda self, levels: levels)


@caught_by("crowd: hidden worker who moves", "the outputs show epsilon")
def a_report_for_every_cell(plant):
    def faulty(real, campaign, *rest):
        return real(SimpleNamespace(grid=None), *rest)

    plant.wrap(readings, "one_of_each", faulty)


@caught_by("crowd: hidden tasks in another order", "the outputs show epsilon")
def serial_numbers_in_the_order_of_the_tasks(plant):
    plant.set(sending, "shuffled", lambda worker: np.arange(len(worker)))


@caught_by("crowd: two measures", "the outputs show epsilon")
def every_measure_sent(plant):
    def faulty(real, campaign, *rest):
        plant.set(campaign, "measures_per_report", 2)
        return real(campaign, *rest)

    plant.wrap(sending, "_draw", faulty)


@caught_by("crowd: a week of readings", "the outputs show epsilon")
def epsilon_renewed_every_day(plant):
    plant.set(clock.Clock, "periods", lambda self, days: (days, days + 1))


@pytest.mark.parametrize(("bug", "name", "fault", "samples"), BUGS)
def test_the_audit_catches(bug, name, fault, samples, monkeypatch):
    (check,) = (check for check in checks(samples=samples) if check.name == name)
    bug(Planter(monkeypatch))
    faults = check.run().faults
    assert any(re.search(fault, found) for found in faults), faults
