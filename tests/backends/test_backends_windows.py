"""Windows, subqueries and date arithmetic give the same rows on every engine, however the rows lie."""

import numpy as np
import pytest

from tests.backends.asking import evaluated, selected
from tests.query.examples import EXPRESSIONS, PERSONAL, WINDOWS
from tests.query.language import shop

TIED = [
    *("ROW_NUMBER() OVER (PARTITION BY id)", "LAG(city) OVER (PARTITION BY id ORDER BY units)"),
    *("LAST_VALUE(day) OVER (PARTITION BY id ORDER BY city)", "RANK() OVER (PARTITION BY id)"),
    "SUM(amount / 7) OVER (PARTITION BY id ORDER BY units ROWS 1 PRECEDING)",
]
LATER = "EXISTS (SELECT 1 FROM sales b WHERE b.id = a.id AND b.day > a.day AND b.city <> a.city)"
STACKED = (
    "SELECT SUM(x) FROM (SELECT id, day, units x FROM sales UNION ALL SELECT id, NULL, amount FROM sales) "
    "GROUP BY day"
)


def columns_of(expressions, rest=""):
    named = ", ".join(f"{expression} AS c{i}" for i, expression in enumerate(expressions))
    keys = ", ".join(f"c{i}" for i in range(len(expressions)))
    return f"SELECT COUNT(*) FROM (SELECT {named} FROM sales a {rest}) GROUP BY {keys}"


def close(rows):
    return [[pytest.approx(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]


def rounded(rows):
    cells = (
        [round(float(c), 9) if isinstance(c, int | float | np.number) else c for c in row] for row in rows
    )
    return sorted(cells, key=str)


@pytest.mark.parametrize(
    "text",
    [
        columns_of([*WINDOWS, *TIED]),
        columns_of(PERSONAL, "GROUP BY id, city"),
        columns_of(["day", LATER]),
        STACKED,
    ],
    ids=["windows", "aggregates", "exists", "union"],
)
def test_a_persons_rows_depend_on_neither_the_engine_nor_their_order(place, text):
    sales = shop()["sales"]
    shuffled = sales.take(np.random.default_rng(1).permutation(len(sales)))
    assert rounded(selected(text, {"sales": place(shuffled)})) == rounded(selected(text, {"sales": sales}))


def test_dates_and_times_are_computed_alike(place):
    sales = shop()["sales"].set_column(0, "id", [range(300)]).slice(0, 60)
    chosen = [
        text for text in EXPRESSIONS if any(word in text for word in ("MONTH", "MAKE_", "TRIM", "SIN("))
    ]
    chosen += [text for text in EXPRESSIONS if "::TIME " in text or "'hour'" in text]
    assert list(evaluated(place(sales), chosen).values()) == close(evaluated(sales, chosen).values())
