import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from hushstat.noise import coins, entropy


def every_pair_of_bytes(monkeypatch):
    """The first draw meets each byte 256 times and the second each byte once; later ones are real."""

    def feed(size):
        scripted = next(script, None)
        return entropy.random_bytes(size) if scripted is None else scripted.astype(np.uint8)

    script = iter([np.arange(65536) // 256, np.arange(256)])
    monkeypatch.setattr(coins, "random_bytes", feed)


@pytest.mark.parametrize("denominator", [2**16, 2**55])
@pytest.mark.parametrize("chance", ["0", "1/8", "3/8", "255/256", "1/65536", "12345/65536", "65535/65536"])
def test_share_of_heads_over_all_bytes_is_exact(monkeypatch, chance, denominator):
    every_pair_of_bytes(monkeypatch)
    heads = coins.ratio_coins(np.full(65536, int(Fraction(chance) * denominator)), denominator)
    assert Fraction(int(heads.sum()), 65536) == Fraction(chance)


@pytest.mark.parametrize(("numerator", "denominator"), [(1, 3), (6, 7), (1, 10**9), (2**55 - 2, 2**55 - 1)])
def test_two_bytes_settle_all_but_one_case_of_any_ratio(monkeypatch, numerator, denominator):
    every_pair_of_bytes(monkeypatch)
    heads = coins.ratio_coins(np.full(65536, numerator), denominator).sum()
    assert heads - 65536 * numerator // denominator in (0, 1)


@pytest.mark.parametrize("bound", [1, 2, 3, 100, 128, 255, 256, 257, 40_000])
def test_each_uniform_value_owns_as_many_words(monkeypatch, bound):
    words = np.arange(256, dtype=np.uint8) if bound < 256 else np.arange(65536, dtype=np.uint16)
    script = iter([words.view(np.uint8)])
    monkeypatch.setattr(entropy, "random_bytes", lambda size: next(script, np.zeros(size, np.uint8)))
    counts = np.bincount(entropy.uniform_below(bound, words.size))
    each = (words.size - 1) // bound
    assert counts.tolist() == [words.size - each * (bound - 1)] + [each] * (bound - 1)  # redraws gave 0


@pytest.mark.parametrize("bound", [2**31 + 1, 2**32 - 1, 2**32, 3 * 2**61, 2**63])
def test_large_bounds_are_uniform(bound):
    """False alarms: 1e-9 a case."""
    values = entropy.uniform_below(bound, 50_000)
    assert 0 <= int(values.min()) <= int(values.max()) < bound
    assert stats.kstest(values / float(bound), "uniform").pvalue > 1e-9


@pytest.mark.parametrize(
    ("ratios", "divisor"), [((), 1), ((), 2), ((0,), 1), ((3,), 1), ((6,), 1), ((5, 5), 2)]
)
def test_exp_coins(ratios, divisor):
    """False alarms: 1e-9 a case."""
    size = 400_000
    heads = coins.exp_coins(size, *(np.full(size, r) for r in ratios), denominator=7, divisor=divisor)
    chance = math.exp(-math.prod(r / 7 for r in ratios) / divisor)
    low, high = stats.binom.interval(1 - 1e-9, size, chance)
    assert low <= heads.sum() <= high


def test_a_run_may_span_batches_of_tosses(monkeypatch):
    batches = iter([[0, 1, 1], [1, 1], [1, 0, 1, 0, 1]])
    monkeypatch.setattr(coins, "exp_coins", lambda size: np.array(next(batches), dtype=bool))
    assert coins.exp_runs(3).tolist() == [0, 5, 1]
