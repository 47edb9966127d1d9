"""Singer's difference sets: the points of a projective space, numbered so that its hyperplanes are the turns
of a single one. Any two hyperplanes share the same number of points.
"""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from hushstat.crowd.arrays import Ints
from hushstat.records import record


@record
class Space:
    """The lines through the origin in `dimension` dimensions, over the field of prime^power elements."""

    prime: int
    power: int
    dimension: int

    @property
    def points(self) -> int:
        return int(self.on_a_plane * self.prime**self.power + 1)

    @property
    def on_a_plane(self) -> int:
        return sum(self.prime ** (self.power * step) for step in range(self.dimension - 1))

    def difference_set(self) -> Ints:
        """With g a generator of the large field, the i for which g^i has trace 0 in the small field.

        That trace is 0 exactly when g^i times each of a basis of the small field has trace 0 in the prime
        field. The powers of g^points are such a basis, and a maximal recurrence lists the traces in order.
        """
        traces = _maximal_recurrence(self.prime, self.power * self.dimension, self.power * self.points)
        return np.flatnonzero(~traces.reshape(self.power, self.points).any(axis=0))


def projective_spaces(fewest_points: int, most_points: int) -> Iterator[Space]:
    """For each field, the smallest space that has enough points."""
    for order in range(2, math.isqrt(most_points)):
        if len(primes := _prime_factors(order)) == 1:
            spaces = (Space(primes[0], round(math.log(order, primes[0])), size) for size in count(3))
            if (space := next(s for s in spaces if s.points >= fewest_points)).points <= most_points:
                yield space


def _maximal_recurrence(prime: int, degree: int, length: int) -> Ints:
    """The first terms of a linear recurrence modulo the prime that has the longest possible period."""
    period, identity = prime**degree - 1, np.eye(degree, dtype=np.int64)
    divisors = [period // factor for factor in _prime_factors(period)]
    step = np.roll(identity, 1, axis=1)
    for number in count(prime):
        step[-1] = [number // prime**place % prime for place in range(degree)]
        returns = (np.array_equal(_power(step, times, prime), identity) for times in (period, *divisors))
        if next(returns) and not any(returns):
            break
    states = identity[:, -1:]
    while states.shape[1] < length:
        states, step = np.hstack([states, step @ states % prime]), step @ step % prime
    return states[0, :length]


def _power(matrix: Ints, times: int, prime: int) -> Ints:
    if times == 1:
        return matrix
    half = _power(matrix @ matrix % prime, times // 2, prime)
    return half @ matrix % prime if times % 2 else half


def _prime_factors(number: int) -> list[int]:
    factors, trial = [], 2
    while trial * trial <= number:
        if number % trial == 0:
            factors.append(trial)
        while number % trial == 0:
            number //= trial
        trial += 1
    return [*factors, number] if number > 1 else factors
