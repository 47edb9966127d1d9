"""What a look costs. A look is a cheap noisy histogram over all groups together, which guides later choices.

Its *strength* is all people together, in scales of its noise.
"""

CHEAP, DEAR = 0.03, 0.08  # parts of epsilon, for one look
_LEAST = 0.002


def part_for_look(people: float, epsilon: float, *, enough: float, ample: float, most: float = DEAR) -> float:
    """The part of `epsilon` that gives a look `enough` strength, or up to `ample` while that is cheap."""
    whole = people * epsilon
    return min(max(enough / whole, min(ample / whole, CHEAP), _LEAST), most)
