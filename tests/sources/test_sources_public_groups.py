"""A file of public groups finds the data's keys, or says why it cannot."""

from datetime import date
from fractions import Fraction

import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost


def counts(keys, groups, **reading):
    """A count is wrong, at this epsilon, less than once in 10^9."""
    with Ledger() as ledger:
        ledger.create_budget("big", Cost(Fraction(100), Fraction(0)))
    table = hs.protect(pa.table({"key": keys}), one_row_per_person=True, budget="big", **reading)
    release = table.group_by("key").agg(hs.count()).publish(100, groups=groups)
    return {row["key"]: row["count"] for row in release.rows()}


@pytest.mark.parametrize(
    ("key", "written", "reading"),
    [
        (date(2024, 1, 15), "2024/1/15", {}),
        (date(2024, 1, 15), "15 Jan 2024", {}),
        (date(2024, 1, 15), "15.01.2024", {"date_format": "%d.%m.%Y"}),
        (1001, "1,001", {}),
        (1001, "1.001", {"decimal": ","}),
        (2.5, "2,5", {"decimal": ","}),
        (2**53 + 1, "9007199254740993", {}),
        (True, "TRUE", {}),
    ],
)
def test_keys_are_read_as_the_datas_type(saved, key, written, reading):
    assert counts([key] * 3, saved(f'key\n"{written}"\n'), **reading) == {key: 3}


@pytest.mark.parametrize(
    ("key", "written"), [(1, "1.5"), (1, "9,007,199,254,740,993"), (date.max, "1/2/2024")]
)
def test_a_key_that_the_data_cannot_have_is_refused(saved, key, written):
    with pytest.raises(hs.InputError, match="In the public groups"):
        counts([key], saved(f'key\n"{written}"\n'))


@pytest.mark.parametrize(
    ("key", "written"), [("Zürich", "Zu\u0308rich"), ("Oslo", "OSLO"), ("007", "7"), ("2024.0", "2024")]
)
def test_a_key_that_the_data_spells_otherwise_is_refused(saved, key, written):
    with pytest.raises(hs.InputError, match="the data spells it"):
        counts([key, "other"], saved(f"key\n{written}\nother\n"))


def test_dates_are_not_listed_in_another_form_than_the_data_has():
    with pytest.raises(hs.InputError, match="the data spells it like '31/01/2024'"):
        counts(["31/01/2024"], ["2024-01-31"])


def test_a_group_does_not_lose_its_rows_in_another_spelling():
    with pytest.raises(hs.InputError, match="the data spells it like 'oslo'"):
        counts(["oslo", "oslo", "Oslo"], ["Oslo"])


def test_spellings_that_the_list_holds_apart_stay_apart():
    keys = ["oslo", "oslo", "Oslo", "OSLO", "007"]
    assert counts(keys, ["Oslo", "oslo", "007", "7"]) == {"Oslo": 1, "oslo": 2, "007": 1, "7": 0}
