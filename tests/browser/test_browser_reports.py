"""Written pages, with long names, many groups and two keys, at both widths."""

from datetime import date, timedelta
from itertools import product

import numpy as np
import pytest

from hushstat.pages.release import release_page
from hushstat.result_table import Field, ResultTable, Role
from tests.browser.browsing import DESKTOP, PHONE

NAMES = ["Hull", "新疆维吾尔自治区克孜勒苏柯尔克孜自治州阿合奇县哈拉布拉克乡" * 2, "Llanfairpwllgwyngyll" * 4]
SECOND_KEYS = {
    "names": [f"branch number {i}" for i in range(25)],
    "days": [date(2024, 1, 1) + timedelta(i) for i in range(40)],
    "bins": [f"[{i * 10**5}, {(i + 1) * 10**5})" for i in range(40)],
}


@pytest.mark.parametrize("second", SECOND_KEYS)
def test_nothing_is_cut_off_small_or_written_over(browser, tmp_path, second):
    first, other = zip(*product(NAMES, SECOND_KEYS[second]), strict=True)
    columns = {"first": list(first), "second": list(other)}
    fields = [Field(name, Role.KEY, name) for name in columns]
    for power, name in enumerate("abcde"):
        values = np.arange(1, len(first) + 1) * 1234.0 * 30**power
        columns |= {name: values, f"{name}0": values * 0.9, f"{name}1": values * 1.1}
        fields.append(
            Field(name, Role.FIGURE, f"Total of {name} over the year", f"{name}0", f"{name}1", power < 2)
        )
    table = ResultTable(columns, tuple(fields), {"a": np.arange(3)})
    release_page(table, {"epsilon": 1}, []).write(tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    for width in (PHONE, 700, DESKTOP):  # 700 is a printed page
        assert browser.fits(width)
