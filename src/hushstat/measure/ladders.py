"""Fitting a design's clipping levels to the sizes of people."""

import math
from dataclasses import replace

from hushstat.measure.choosing import Histogram, Outlook
from hushstat.measure.designs import Design
from hushstat.privacy.bounding import Ladder
from hushstat.records import record

LEVEL_RATIO = 4
_FARTHEST = 1e4  # times the first level
_FARTHEST_UNSEEN = 1e6
_BEYOND_SEEN = 64  # times the largest size that a look saw
_FEW = 4  # a limit so low that lower levels could gain little


@record
class Sizes:
    """What is known of people's sizes, in the units of a design."""

    most: float
    seen: Histogram | None
    are_whole: bool = False


def on_ladder(design: Design, sizes: Sizes, outlook: Outlook, *, is_limited: bool) -> Design:
    """`is_limited` if `most` is the user's own word."""
    most, seen = sizes.most, sizes.seen
    if seen is None:
        base = most if math.isfinite(most) and (is_limited or most <= _FEW) else 1
        design, farthest = replace(design, is_tuned=design.is_tuned and base == most), base * _FARTHEST_UNSEEN
    else:
        base = min(_first_level(seen, sizes.are_whole), most)
        # The last level then shows which groups hold the people whom the limits scale down.
        base = min(base, most / 2) if design.lost > 0.005 else base
        farthest = max(base * _FARTHEST, _BEYOND_SEEN * seen.held[-1])
    steps = max(math.ceil(math.log(min(farthest, most) / base, LEVEL_RATIO) - 1e-9), 0)
    steps = min(steps, outlook.room(len(design.slots.labels)) - 1)
    # A known limit is the last level, since one above it would add noise for nothing.
    ends_at_most = most <= base * LEVEL_RATIO**steps
    ratio = (most / base) ** (1 / steps) if steps and ends_at_most else LEVEL_RATIO
    ladder = Ladder(most) if ratio < 1.5 else Ladder(base, steps + 1, ratio)
    return replace(design, ladder=ladder, clips=not ends_at_most)


def _first_level(seen: Histogram, are_whole: bool) -> float:
    usual = seen.usual_size
    base = max(round(usual), 1) if usual and are_whole else usual or seen.middle_size
    # Large people may all be in a few groups. A level for the others costs little, and spares the rest.
    while base > 3 * seen.quantile(0.9):
        base /= LEVEL_RATIO
    return base
