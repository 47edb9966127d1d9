"""A group's key in words, and its place on an axis where keys have an order: times, numbers and bins."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import Enum, auto

from hushstat.cell_text import cell_text
from hushstat.pages.axes import MOST_TICKS, Axis
from hushstat.pages.numbers import number
from hushstat.records import record

_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"
_BIN = re.compile(rf"\[({_NUMBER}), ({_NUMBER})\)|< ({_NUMBER})|>= ({_NUMBER})")
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}(-[0-9]{2}.*)?")
_YEARS = range(1800, 2200)
_MOST_UNPLACED = 3  # a missing key, a remainder and a total
_FEWEST_PLACES = 3
_LETTERS_OF_EDGES = 70  # that fit under a histogram


class Scale(Enum):
    BINS = auto()
    TIME = auto()
    NUMBERS = auto()


@record
class Order:
    scale: Scale
    places: dict[object, float]  # by key. Those that have none, such as a missing one, are left out.
    axis: Axis


def key_text(key: object) -> str:
    """In full, since two keys must never look the same."""
    text = cell_text(key)
    return "(missing)" if text is None else text if text.strip() else f'"{text}"'


def key_words(keys: Sequence[object]) -> list[str]:
    """A column of keys, with bins spelled out."""
    edges = {key: _edges(key) for key in set(keys)}
    known = [pair for pair in edges.values() if pair]
    if len(edges) - len(known) > _MOST_UNPLACED or not any(math.isfinite(a - b) for a, b in known):
        return list(map(key_text, keys))
    return [_bin_words(*pair) if (pair := edges[key]) else key_text(key) for key in keys]


def order_of(keys: Sequence[object]) -> Order | None:
    """None for keys that are only names."""
    distinct = set(keys)
    for scale, read in ((Scale.BINS, _edges), (Scale.TIME, _moment), (Scale.NUMBERS, _number)):
        found = {key: place for key in distinct if (place := read(key)) is not None}
        if len(found) >= max(len(distinct) - _MOST_UNPLACED, _FEWEST_PLACES):
            return _bins(found) if scale is Scale.BINS else _points(scale, found)  # type: ignore[arg-type]
    return None


def _points(scale: Scale, places: dict[object, float]) -> Order:
    if scale is Scale.NUMBERS and not all(place in _YEARS for place in places.values()):
        return Order(scale, places, Axis.around(places.values()))
    texts = list(map(key_text, places))
    for needless in (":00", "-01"):  # seconds, and the day of a month
        if all(text.endswith(needless) and len(text) in (10, 19) for text in texts):
            texts = [text.removesuffix(needless) for text in texts]
    named = sorted(zip(places.values(), texts, strict=True))
    return Order(Scale.TIME, places, Axis.through(named))


def _bins(edges: dict[object, tuple[float, float]]) -> Order:
    """Side by side and equally wide, with a gap wherever bins are absent. Ticks name the edges."""
    ticks: dict[float, str] = {}
    places, slot, last = {}, 0, None
    for key, (low, high) in sorted(edges.items(), key=lambda item: item[1]):
        slot += last is not None and last != low
        places[key] = slot + 0.5
        ticks |= {
            float(at): number(edge, 12) for at, edge in ((slot, low), (slot + 1, high)) if math.isfinite(edge)
        }
        slot, last = slot + 1, high
    named = sorted(ticks.items())
    most = max(MOST_TICKS, _LETTERS_OF_EDGES // max(len(name) + 2 for _, name in named))
    every = next(step for step in (1, 2, 5, 10, 20, 50, 100, 200, len(named)) if len(named) <= step * most)
    return Order(Scale.BINS, places, Axis(0, slot, named[::every]))


def _edges(key: object) -> tuple[float, float] | None:
    if not (isinstance(key, str) and (match := _BIN.fullmatch(key))):
        return None
    return float(match[1] or match[4] or "-inf"), float(match[2] or match[3] or "inf")


def _bin_words(low: float, high: float) -> str:
    start, end = number(low, 15), number(high, 15)
    return (
        f"under {end}"
        if math.isinf(low)
        else f"{start} or more"
        if math.isinf(high)
        else f"{start} to under {end}"
    )


def _moment(key: object) -> float | None:
    """Of a time, a day or a month."""
    if not (match := _DAY.fullmatch(str(key))):
        return None
    try:
        moment = datetime.fromisoformat(match[0] if match[1] else f"{match[0]}-01")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _number(key: object) -> float | None:
    return float(str(key)) if re.fullmatch(_NUMBER, str(key)) and abs(float(str(key))) < 1e300 else None
