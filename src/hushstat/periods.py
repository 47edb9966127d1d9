"""Calendar periods: the day 2024-03-05, the ISO week 2024-W10, the month 2024-03 and the year 2024."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, get_args

from hushstat.errors import InputError

Unit = Literal["day", "week", "month", "year"]
UNITS: tuple[Unit, ...] = get_args(Unit)
MAX_PERIODS = 10_000

_LABELS: dict[Unit, str] = {
    "day": r"\d{4}-\d\d-\d\d",
    "week": r"\d{4}-W\d\d",
    "month": r"\d{4}-\d\d",
    "year": r"\d{4}",
}
_REST_OF_FIRST_DAY = {"day": "", "week": "-1", "month": "-01", "year": "-01-01"}


@dataclass(frozen=True, order=True)
class Period:
    """The days from `start` up to, but not including, `end`. It prints as its label."""

    start: date
    unit: Unit

    @classmethod
    def containing(cls, day: date, unit: Unit) -> "Period":
        days_in = {"day": 1, "week": day.isoweekday(), "month": day.day, "year": day.timetuple().tm_yday}
        return cls(date.fromordinal(day.toordinal() - days_in[unit] + 1), unit)

    @classmethod
    def parse(cls, label: str) -> "Period":
        text = label.strip().upper()
        for unit, pattern in _LABELS.items():
            if re.fullmatch(pattern, text) and "1000" <= text < "9000":
                with suppress(ValueError):
                    return cls(date.fromisoformat(text + _REST_OF_FIRST_DAY[unit]), unit)
        raise InputError(
            f"{label!r:.40} is not a period. Write a year as 2024, a month as 2024-03, a week as 2024-W10 "
            "or a day as 2024-03-05."
        )

    @property
    def end(self) -> date:
        longest = {"day": 1, "week": 7, "month": 31, "year": 366}[self.unit]
        return Period.containing(self.start + timedelta(longest), self.unit).start

    def next(self) -> "Period":
        return Period(self.end, self.unit)

    def __str__(self) -> str:
        if self.unit == "week":
            year, week, _ = self.start.isocalendar()
            return f"{year}-W{week:02}"
        return self.start.isoformat().removesuffix(_REST_OF_FIRST_DAY[self.unit])


def checked_unit(unit: object) -> Unit:
    for known in UNITS:
        if unit == known:
            return known
    raise InputError(f"A period is a day, week, month or year; got {unit!r:.40}.")


def touched(start: date, end: date, unit: Unit) -> list[Period]:
    """Every period with a day from `start` up to, but not including, `end`."""
    found: list[Period] = []
    period = Period.containing(start, unit)
    while period.start < end:
        if len(found) == MAX_PERIODS:
            raise InputError(f"That is over {MAX_PERIODS:,} {unit}s. Ask for a shorter range.")
        found.append(period)
        period = period.next()
    return found


def parse_range(text: str) -> list[Period]:
    """One period, or the first and the last with a colon between: 2024-01:2024-12."""
    first_label, colon, last_label = text.partition(":")
    first, last = Period.parse(first_label), Period.parse(last_label if colon else first_label)
    if first.unit != last.unit or last < first:
        raise InputError(
            f"Write a range from its first period to its last, both of one kind, such as 2024-01:2024-12; "
            f"got {text!r:.40}."
        )
    return touched(first.start, last.end, first.unit)
