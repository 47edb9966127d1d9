"""What the tables say. At epsilon 10^6 noise moves a count by 1 with a chance far below 1e-9."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import hushstat as hs

EXACT = 10**6
LISTED = {"region": ["north", "south", "east"], "sex": ["f", "m"], "grade": [1, 2, 3, 4]}
PEOPLE = [{"one_row_per_person": True}, {"person": "id"}]


def published(rows, queries, epsilon, who=PEOPLE[0], **settings):
    tables = {f"t{i}": {"sql": sql} for i, sql in enumerate(queries)}
    given = {"source": rows, "name": "t", "budget": "ample", "epsilon": epsilon, "tables": tables}
    return [release.to_pandas() for release in hs.run(given | who | settings).values()]


def assert_as_in_sql(found, sql, rows):
    with duckdb.connect() as database:
        database.register("t", rows)
        truth = database.sql(sql).df()
    keys = [name for name in truth if f"{name}_low" not in found]
    found, truth = (
        table.astype({k: "string" for k in keys if truth[k].dtype == "boolean"}) for table in (found, truth)
    )
    found, truth = (
        t.sort_values(keys, ignore_index=True) if keys else t for t in (found[list(truth)], truth)
    )
    pd.testing.assert_frame_equal(found, truth, check_dtype=False, rtol=2e-3, atol=0.05)


@pytest.mark.parametrize("who", PEOPLE)
def test_with_ample_epsilon_every_table_is_that_of_plain_sql(survey, who):
    queries = [
        "SELECT region, sex, COUNT(*) n, AVG(pay) m, SUM(pay) s FROM t GROUP BY CUBE (region, sex)",
        "SELECT region, town, GROUPING(town) g, COUNT(gain) k, SUM(gain) s FROM t GROUP BY ROLLUP (1, 2)",
        "SELECT x.grade, STDDEV_POP(x.pay) sd, COUNT(*) FILTER (WHERE pay > 900) rich FROM t AS x GROUP BY 1",
        "SELECT pay > 900 AS rich, COUNT(*) n FROM t GROUP BY GROUPING SETS (pay > 900) HAVING COUNT(*) > 0",
        "SELECT grade > 2 AS high, COUNT(*) n FROM t GROUP BY ROLLUP (grade > 2) HAVING COUNT(*) > 0",
        "SELECT region, COUNT(*) n, AVG(gain) m FROM t WHERE sex = 'f' GROUP BY region",
        "SELECT 'a' k, COUNT(*) n FROM t WHERE pay > 900 UNION ALL SELECT 'b', COUNT(*) FROM t WHERE id < 9",
        "SELECT sex, 100.0 * COUNT(*) / (SELECT COUNT(*) FROM t) AS share FROM t GROUP BY sex",
    ]
    for sql, found in zip(
        queries, published(survey, queries, EXACT, who, groups={"sex": ["f", "m"]}), strict=True
    ):
        assert_as_in_sql(found, sql, survey)


@pytest.mark.parametrize("who", PEOPLE)
@pytest.mark.parametrize("epsilon", [0.2, 3])
def test_tables_agree_exactly_whatever_the_noise(survey, who, epsilon):
    pairs = [
        ("region", "sex"),
        ("region", "grade"),
        ("sex", "grade"),
        ("region", "sex", "grade"),
        ("job", "sex"),
    ]
    what = "COUNT(*) n, SUM(pay) s, AVG(pay) m"
    queries = [f"SELECT {', '.join(keys)}, {what} FROM t GROUP BY ALL" for keys in pairs]
    queries += [f"SELECT region, {what} FROM t AS other WHERE other.sex = 'f' GROUP BY 1"]
    limits = {"bounds": {"pay": [0, 8000]}, "max_rows": 10}
    *tables, women = published(survey, queries, epsilon, who, groups=LISTED, **limits)
    for key in LISTED:
        first, *others = (t.groupby(t[key].astype(str))[["n", "s"]].sum() for t in tables if key in t)
        for other in others:
            assert first.sub(other, fill_value=0).abs().max(axis=None) < 1e-6
    assert women.n.tolist() == tables[0][tables[0].sex == "f"].n.tolist()
    for table in tables:
        assert (table[["n", "s"]] >= 0).all(axis=None)
        assert ((table.n_low <= table.n) & (table.n <= table.n_high)).all()
        assert table.m[table.n == 0].isna().all()


def test_a_mean_is_its_sum_over_its_count(survey):
    sql = "SELECT region, grade, COUNT(gain) k, SUM(gain) s, AVG(gain) m FROM t GROUP BY ROLLUP (1, 2)"
    (table,) = published(survey, [sql], 2, groups={key: LISTED[key] for key in ("region", "grade")})
    assert (table.k * table.m).to_numpy() == pytest.approx(table.s.to_numpy(), rel=2e-5)


def test_groups_that_are_not_selected_or_listed_stand_together(survey):
    queries = [
        "SELECT job, COUNT(*) n FROM t GROUP BY 1",
        "SELECT grade, COUNT(*) n FROM t GROUP BY ROLLUP (1)",
    ]
    jobs, grades = published(survey, queries, EXACT, groups={"grade": [1, 2]})
    assert jobs.job.tolist() == ["cook", "nurse", "(other)"]
    assert jobs.n.tolist() == [1800, 3600, 600]
    assert grades.grade.tolist()[:3] == ["1", "2", "(other)"]
    assert grades.n.tolist()[2:] == [(survey.grade > 2).sum(), 6000]


def test_people_add_up_only_where_nobody_is_in_two_groups(survey):
    queries = [
        f"SELECT {key}, COUNT(DISTINCT id) p FROM t GROUP BY ROLLUP ({key})" for key in ("sex", "region")
    ]
    sexes, regions = published(survey, queries, EXACT, PEOPLE[1])
    assert_as_in_sql(sexes, queries[0], survey)
    assert_as_in_sql(regions, queries[1], survey)
    assert regions.p[:-1].sum() > regions.p.iloc[-1]


def test_weights_apply_to_every_table(survey):
    (found,) = published(
        survey, ["SELECT sex, COUNT(*) n, AVG(pay) m FROM t GROUP BY CUBE (sex)"], EXACT, weight="grade"
    )
    assert_as_in_sql(
        found, "SELECT sex, SUM(grade) n, SUM(grade * pay) / SUM(grade) m FROM t GROUP BY CUBE (sex)", survey
    )


def test_the_option_totals_labels_every_margin(survey):
    table = hs.protect(survey, one_row_per_person=True, budget="ample")
    found = table.group_by("sex", "job").agg(hs.count()).publish(EXACT, totals=True).to_pandas()
    assert found.sex.tolist() == [sex for sex in ("f", "m", "(all)") for _ in range(4)]
    assert found.job.tolist() == ["cook", "nurse", "(other)", "(all)"] * 3
    assert found["count"].tolist()[-4:] == [1800, 3600, 600, 6000]
    with pytest.raises(hs.InputError, match="plain table"):
        table.group_by("sex").agg(hs.count()).publish(1, totals=True, top=1)


def test_groups_that_are_listed_together_are_not_crossed(survey):
    towns = survey[["region", "town"]].drop_duplicates().query("town != 'east2'")
    sql = "SELECT region, town, COUNT(*) n FROM t GROUP BY ROLLUP (region, town)"
    found = hs.protect(survey, "id", budget="ample").sql(sql, EXACT, groups=towns)
    assert_as_in_sql(found.to_pandas().replace("(other)", "east2"), sql, survey)
    assert found.receipt["delta"] == 0


def test_keys_whose_cross_product_has_a_billion_cells():
    common = np.arange(3000) % 6
    rows = pd.DataFrame({"a": common, "b": common * 7, "c": common * 100})
    queries = [
        "SELECT a, b, c, COUNT(*) n FROM t GROUP BY ALL",
        *(f"SELECT {k}, COUNT(*) n FROM t GROUP BY 1" for k in "ab"),
    ]
    whole, by_a, by_b = published(rows, queries, EXACT, groups=dict.fromkeys("abc", range(1000)))
    assert_as_in_sql(whole, queries[0], rows)
    assert len(by_a) == len(by_b) == 1000
    assert by_a.n.sum() == by_b.n.sum() == 3000


def test_more_keys_than_one_query_may_have():
    rows = pd.DataFrame({f"q{i}": np.arange(100) < i for i in range(40)})
    queries = [f"SELECT {key}, COUNT(*) n FROM t GROUP BY 1" for key in rows]
    tables = published(rows, queries, EXACT, groups={key: [False, True] for key in rows})
    assert [table.n.tolist() for table in tables] == [[100 - i, i] for i in range(40)]


@pytest.mark.parametrize("who", PEOPLE)
@pytest.mark.parametrize("size", [0, 3])
def test_next_to_nobody_gives_tables_all_the_same(survey, who, size):
    what = "COUNT(*) n, COUNT(DISTINCT id) p, AVG(pay) m, MEDIAN(pay) q"
    queries = [
        f"SELECT region, town, {what} FROM t GROUP BY ROLLUP (1, 2)",
        f"SELECT sex, {what} FROM t GROUP BY 1",
    ]
    rows = survey.assign(pay=np.where(survey.index < size, survey.pay, -1))
    towns, sexes = published(
        rows,
        [q.replace(" GROUP", " WHERE pay > 0 GROUP") for q in queries],
        1,
        who,
        groups={"sex": ["f", "m"]},
    )
    assert not set(towns.town) & set(survey.town)
    assert sexes.sex.tolist()[:2] == ["f", "m"]


def test_intervals_hold_and_sharing_beats_an_even_split():
    """Alone, a cell's mean squared error would be 2 * 6^2.

    Both limits lie over 10 standard deviations from what 1,600 cells give, so a false alarm is under 1e-6.
    """
    random, keys = np.random.default_rng(1), "abcd"
    rows = pd.DataFrame(
        {key: random.integers(0, 2, 40_000) for key in keys} | {"z": random.integers(0, 400, 40_000)}
    )
    pairs = [(a, b) for a in keys for b in keys if a < b]
    queries = [f"SELECT z, {a}, {b}, COUNT(*) n FROM t GROUP BY ALL" for a, b in pairs]
    tables = published(rows, queries, 1, groups=dict.fromkeys(keys, (0, 1)) | {"z": range(400)})
    for pair, table in zip(pairs, tables, strict=True):
        table = table[(table[["z", *pair]].astype(str) != "(other)").all(axis=1)]
        truth = rows.groupby(["z", *pair]).size().to_numpy()
        assert ((table.n - truth) ** 2).mean() < 2 * 6**2 / 4
        assert ((table.n_low <= truth) & (truth <= table.n_high)).mean() > 0.8


@pytest.mark.parametrize(
    ("spellings", "constant", "listed"),
    [
        (["2024-01-31 00:00:00", "2024/01/31"], "'2024-01-31'", False),
        (["2024-01-31", "2024/01/31"], "DATE '2024-01-31'", False),
        (["7", "07"], "7", True),
        (["true", "yes"], "TRUE", True),
    ],
)
def test_a_condition_finds_every_spelling_beside_a_table_of_that_key(spellings, constant, listed):
    queries = [f"SELECT COUNT(*) n FROM t WHERE k = {constant}", "SELECT k, COUNT(*) FROM t GROUP BY k"]
    found, _ = published(
        {"k": spellings * 100}, queries, EXACT, **{"groups": {"k": spellings}} if listed else {}
    )
    assert found["n"].tolist() == [200]
