"""Tables that are measured together come out alike on every engine."""

import pytest

import hushstat as hs

ROWS = range(1200)
TABLE = {
    "id": [i // 2 for i in ROWS],
    "city": [["Oslo", "Lima", None, f"hamlet {i}"][i // 2 % 4] for i in ROWS],
    "grade": [i % 3 for i in ROWS],
    "pay": [10.0 + i % 3 for i in ROWS],
}


def test_a_publication_on_each_engine(place):
    queries = {
        "cube": "SELECT city, grade, COUNT(*) n, AVG(pay) pay FROM t GROUP BY CUBE (city, grade)",
        "people": "SELECT COUNT(DISTINCT id) n FROM t WHERE city = 'Oslo'",
    }
    settings = {
        "source": place(TABLE),
        "name": "t",
        "person": "id",
        "epsilon": 10**6,
        "groups": {"grade": [0, 1]},
    }
    report = hs.run(
        settings | {"tables": {name: {"sql": sql} for name, sql in queries.items()}}, rehearse=True
    )
    rows = report["cube"].rows()
    assert [row["n"] for row in rows] == [100, 100, 100, 300] * 4 + [400, 400, 400, 1200]
    assert [row["city"] for row in rows[::4]] == ["Lima", "Oslo", "(other)", None, None]
    assert [row["pay"] for row in rows[-4:]] == pytest.approx([10, 11, 12, 11], abs=0.01)
    assert report["people"].rows()[0]["n"] == 150
