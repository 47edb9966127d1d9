"""How many people a group may have in the next entry out, if it leans toward that side more than others.

These numbers only widen intervals. `last` and `before` are the groups' people in the two entries before it.
"""

import numpy as np

from hushstat.estimate.figures import Floats

_LEANING = 1.5
_AT_THE_EDGE = 12  # so that a group with a fifth of its people before the last entry is hardly suspected


def leaning(usual: Floats, last: Floats, before: Floats, deviation: Floats) -> Floats:
    """A tail grows much faster than the bulk shifts: here as a power of the group's odds of `last`."""
    odds = last / (before + deviation) * (before.sum() + deviation) / (last.sum() + 1e-9)
    people: Floats = np.minimum(usual * odds.clip(0, 1e3) ** _LEANING, last / 4)
    return people


def beyond_the_edge(last: Floats, before: Floats, deviation: Floats) -> Floats:
    """A group that may have everyone on the last expected knot may well have many beyond it.

    That says nothing where most people of all groups stand there, as they often do at zero.
    """
    part = last / (last + (before - deviation).clip(0) + 1e-9)
    people: Floats = last / 2 * part**_AT_THE_EDGE * (last.sum() < 2 * before.sum())
    return people
