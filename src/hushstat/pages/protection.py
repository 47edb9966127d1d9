"""What an epsilon means for one person, in plain words."""

import math

_VERDICTS = ((0.2, "very strong"), (1, "strong"), (3, "moderate"), (6, "weak"), (math.inf, "very weak"))


def belief(before: float, epsilon: float) -> float:
    """The surest that a release can make anyone that one person is in the data: odds grow by e^epsilon."""
    return before / (before + (1 - before) * math.exp(-epsilon))


def belief_in_percent(before: float, epsilon: float) -> str:
    after = belief(before, epsilon)
    return "over 99.9%" if after > 0.999 else f"{after:.1%}" if not 0.1 < after < 0.99 else f"{after:.0%}"


def verdict(epsilon: float) -> str:
    return next(word for most, word in _VERDICTS if epsilon <= most)
