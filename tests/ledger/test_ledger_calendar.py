from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.errors import InputError
from hushstat.periods import UNITS, Period, parse_range


@given(st.dates(date(1001, 1, 1), date(8998, 1, 1)), st.sampled_from(UNITS))
def test_periods_divide_the_calendar_and_read_their_own_labels(day, unit):
    period = Period.containing(day, unit)
    assert period.start <= day < period.end
    assert Period.containing(period.end - timedelta(1), unit) == period != period.next()
    assert Period.parse(str(period)) == period


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("2023-12:2024-02", ["2023-12", "2024-01", "2024-02"]),
        ("2020-w53:2021-W01", ["2020-W53", "2021-W01"]),
        ("2024-02-28:2024-03-01", ["2024-02-28", "2024-02-29", "2024-03-01"]),
        ("2024", ["2024"]),
    ],
)
def test_a_range_includes_both_ends(text, labels):
    assert [str(period) for period in parse_range(text)] == labels


@pytest.mark.parametrize(
    "text", ["", "2024-13", "2024-3", "2023-02-29", "2021-W53", "2024:", "2025:2024", "2024:2024-06", "9999"]
)
def test_what_is_no_period_is_refused(text):
    with pytest.raises(InputError, match="2024-"):
        parse_range(text)
