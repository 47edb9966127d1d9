"""A campaign's public time: its rounds, and the periods in which a worker's epsilon renews. All is in UTC.

A time is in seconds since 1970, and a day is in days since 1970.
"""

import re
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np

from hushstat.crowd.arrays import Floats, Ints
from hushstat.crowd.names import whole_number
from hushstat.errors import InputError
from hushstat.periods import Period, checked_unit
from hushstat.records import record

DAY = 86_400
PERIODS_IN_A_YEAR = {"day": 365, "week": 52, "month": 12}
_UNITS = {"week": 7 * DAY, "day": DAY, "hour": 3_600, "minute": 60}
_FIRST_MONDAY = 4
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNIX_TIMES = (1e8, 1e10)  # 1973 to 2286: other numbers are more likely years, hours or milliseconds
_YEARS = (1900, 2999)
_DATED = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])")


@record
class Clock:
    every: int | None = None  # the seconds in a round
    per: str | None = None

    @classmethod
    def of(cls, every: Any, per: Any) -> "Clock":
        if per is not None and (per := str(per).strip().lower()) not in PERIODS_IN_A_YEAR:
            raise InputError(f"--per must be day, week or month; got {per!r:.40}.")
        if every is not None and (every := whole_number(every, "A round's seconds", 366 * DAY)) % 60:
            raise InputError("A round must last a whole number of minutes.")
        if per and every and every > 365 // PERIODS_IN_A_YEAR[per] * DAY:
            raise InputError(
                f"A round cannot be longer than the {per} in which epsilon renews. Lower --every."
            )
        return cls(every, per)

    def __bool__(self) -> bool:
        return bool(self.every or self.per)

    @property
    def step(self) -> int:
        """Without a clock, the rounds of a lasting campaign are days."""
        return self.every or DAY

    @property
    def step_in_words(self) -> str:
        unit, seconds = next(each for each in _UNITS.items() if self.step % each[1] == 0)
        return unit if self.step == seconds else f"{self.step // seconds} {unit}s"

    def round_starts(self, times: Floats | Ints) -> Ints:
        origin = _FIRST_MONDAY * DAY
        return ((times - origin) // self.step).astype(np.int64) * self.step + origin

    def round_names(self, starts: Ints) -> list[str]:
        moments = starts.astype("datetime64[s]")
        names: list[str] = np.datetime_as_string(moments, "m" if self.every else "D", "UTC").tolist()
        return names

    def is_round(self, name: str) -> bool:
        try:
            return self.round_names(self.round_starts(np.array([as_time(name)]))) == [name]
        except InputError:
            return False

    def refuse_future(self, round_name: str | None) -> None:
        """A day ahead is allowed, for time zones and for clocks that run fast."""
        if self and round_name and (day_of_round(round_name) or 0) > now() // DAY + 1:
            raise InputError(f"The round {round_name!r:.60} lies in the future. Check the device's clock.")

    def periods(self, days: Ints) -> tuple[Ints, Ints]:
        """The first day of each day's period, and that of the next period."""
        distinct, positions = np.unique(days, return_inverse=True)
        found = [Period.containing(as_date(day), checked_unit(self.per)) for day in distinct.tolist()]
        edges = np.array([(period.start, period.end) for period in found], "datetime64[D]").reshape(-1, 2)
        first, after = edges.astype(np.int64)[positions].T
        return first, after


def as_date(day: int) -> date:
    return _EPOCH.date() + timedelta(day)


def now() -> float:
    return datetime.now(UTC).timestamp()


def as_time(value: Any) -> float:
    """From a datetime, a date, ISO 8601 text or Unix seconds. A time without an offset is in UTC."""
    try:
        if isinstance(value, Real) or (isinstance(value, str) and value[:9].isdecimal() and len(value) > 8):
            if _UNIX_TIMES[0] <= (seconds := float(value)) < _UNIX_TIMES[1]:
                return seconds
        else:
            moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
            if _YEARS[0] <= moment.year <= _YEARS[1]:
                return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        pass
    raise InputError(
        f"{value!r:.40} is not a time. Write it as 2024-03-01 08:30 (in UTC), as 2024-03-01T09:30+01:00, or "
        "in seconds since 1970."
    )


def day_of_round(name: str) -> int | None:
    """The day of a round that is a date or a time."""
    try:
        return int(as_time(name[:10]) // DAY) if _DATED.match(name) else None
    except InputError:
        return None


def parse_every(every: str | timedelta) -> int:
    if isinstance(every, timedelta):
        return round(every.total_seconds())
    if found := re.fullmatch(r"([0-9]{0,6}) ?([a-z]+)", str(every).strip().lower()):
        for unit, seconds in _UNITS.items():
            if f"{unit}s".startswith(found[2]):
                return int(found[1] or 1) * seconds
    raise InputError(f"--every must look like 15min, 1h, 1d or 1w; got {every!r:.40}.")
