"""Whatever the cost, the spender's steps fit in it, and it refuses a step that would not."""

from fractions import Fraction

import numpy as np
import pytest

from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import WEIGHT, Totals
from hushstat.privacy.zcdp import epsilon_for

IN_L1 = Totals(np.zeros(1, np.int64), WEIGHT)
IN_L2 = IN_L1.in_l2()


@pytest.mark.parametrize("epsilon", ["0.001", "0.1", "1", "100", "1e15"])
@pytest.mark.parametrize("delta", ["1e-100", "1e-8", "0.05", "0.9"])
def test_gaussian_selection_and_measurement_fit_in_any_cost(epsilon, delta):
    cost = Cost(Fraction(epsilon), Fraction(delta))
    spender = Spender(cost)
    spender.select("selecting", IN_L2, spender.share(0.45), cost.delta * Fraction(9, 10), more_gaussian=True)
    spender.add_noise(Stage.TUNING, "looking", IN_L1, spender.epsilon_left / 10)
    spender.add_noise(Stage.MEASUREMENT, "measuring", IN_L2, spender.buy_rho(spender.epsilon_left))
    selection, look, measurement = spender.steps
    gaussian = epsilon_for(selection.rho + measurement.rho, cost.delta - selection.delta)
    assert look.epsilon + gaussian <= cost.epsilon * (1 + Fraction(1, 10**9))


def test_parts_together_cannot_pass_the_whole():
    whole = Spender(Cost(Fraction(1), Fraction(1, 10**6)))
    first, second, third = (whole.part(Fraction(2, 3), whole.cost.delta) for _ in range(3))
    first.add_noise(Stage.MEASUREMENT, "first", IN_L2, first.buy_rho(Fraction(1, 2)))
    with pytest.raises(AssertionError):
        second.add_noise(Stage.MEASUREMENT, "too much epsilon", IN_L1, Fraction(2, 3))
    with pytest.raises(AssertionError):
        third.buy_rho(Fraction(1, 10))  # the delta is gone
    with pytest.raises(AssertionError):
        whole.add_noise(Stage.MEASUREMENT, "the same rho again", IN_L2, whole.steps[0].rho)
    assert [step.purpose for step in whole.steps] == ["first"]
