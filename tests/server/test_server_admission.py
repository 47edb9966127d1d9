"""Ordinary queries are admitted under the default settings, and what is admitted does not grow far."""

import random
from dataclasses import replace

import duckdb
import pytest

from hushstat.errors import InputError
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.spender import Spender
from hushstat.query.expressions import Call, Column
from hushstat.server import engine
from hushstat.server.answers import measured
from hushstat.server.capacity import Capacity
from hushstat.server.config import ServerConfig, TableConfig
from hushstat.server.deadlines import MOST_GROWTH, Deadline, Deadlines
from hushstat.server.free_work import checked_work, prepared
from hushstat.server.jobs import Asked, job_for
from hushstat.server.metering import MeteredSession
from hushstat.server.tables import serve_tables
from tests.server.many_figures import FIGURES, many_figures

TABLES = {
    "t": (
        "'p' || i % 500 AS id, 'c' || i % 3 AS city, 'n' || i % 2 AS note, exp(hash(i) % 20000 / 1000) AS x, "
        "(hash(i, 2) % 30000)::INT AS small, DATE '2024-01-01' + (i % 99)::INT AS day FROM range(1000)",
        {"person": "id"},
    ),
    "p": (
        "'p' || i AS id, 'r' || i % 2 AS region FROM range(500)",
        {"person": "id", "one_row_per_person": True},
    ),
    "cities": ("'c' || i AS city, 'k' || i % 2 AS country FROM range(3)", {"public": True}),
}
ORDINARY = (
    "SELECT region, AVG(x) FROM t JOIN p USING (id) GROUP BY 1",
    "SELECT region, AVG(x) FROM p JOIN t USING (id) GROUP BY 1",
    "SELECT region, COUNT(*) FROM p LEFT JOIN t USING (id) GROUP BY 1",
    "SELECT region, city, AVG(x) FROM t JOIN p USING (id) GROUP BY 1, 2",
    "SELECT country, AVG(x) FROM t JOIN cities USING (city) GROUP BY 1",
    "SELECT country, AVG(x) FROM cities JOIN t USING (city) GROUP BY 1",
    "SELECT city, note, MEDIAN(x), AVG(x), STDDEV(x) FROM t GROUP BY 1, 2",
    "SELECT AVG(x - y) FROM (SELECT x, LAG(x) OVER (PARTITION BY id ORDER BY day) AS y FROM t)",
    "SELECT city, AVG(s) FROM (SELECT id, city, SUM(x) AS s FROM t GROUP BY 1, 2) GROUP BY 1",
    "SELECT COUNT(*) FROM t WHERE id IN (SELECT id FROM p WHERE region = 'r1')",
    "SELECT region, COUNT(*) FROM p WHERE EXISTS (SELECT 1 FROM t WHERE t.id = p.id) GROUP BY 1",
    "SELECT COUNT(*) FROM p m LEFT JOIN (SELECT id FROM t GROUP BY 1) a USING (id) WHERE a.id IS NULL",
    "SELECT COUNT(*) FROM t JOIN (SELECT id, city FROM t GROUP BY 1, 2 HAVING COUNT(*) > 1) a "
    "USING (id, city)",
    "SELECT SPLIT_PART(city, ',', 2), COUNT(*) FROM t GROUP BY 1",
    "SELECT strftime(day, '%Y-%m'), SUM(x) FROM t WHERE note ILIKE '%a_b%' GROUP BY 1",
)


@pytest.fixture
def served(tmp_path):
    configs = {}
    for name, (rows, settings) in TABLES.items():
        duckdb.execute(f"COPY (SELECT {rows} AS numbers(i)) TO '{tmp_path}/{name}-source.parquet'")
        configs[name] = TableConfig(source=f"{tmp_path}/{name}-source.parquet", **settings)
    with Ledger() as ledger:
        return serve_tables(configs, ledger, tmp_path)


def admitted(served, deadlines, **asked):
    job = job_for(Asked(**asked), served, "default")
    return job, checked_work(job, {name: served[name] for name in job.tables}, deadlines)


def test_ordinary_queries_are_admitted_at_the_default_capacity_on_a_machine_of_8_gb(served, monkeypatch):
    monkeypatch.delenv("HUSHSTAT_MEMORY", raising=False)
    monkeypatch.setattr(engine, "machine_memory", lambda: 8e9)
    assert engine.query_memory() == 2e9
    deadlines = Deadlines(ServerConfig(), cores=2, memory=engine.query_memory())
    rows = [admitted(served, deadlines, sql=sql)[1].rows / 2**20 for sql in ORDINARY]
    # Only a left join from the side with one row for each person can give more rows than a table has.
    assert rows == [2 if "p LEFT JOIN" in sql else 1 for sql in ORDINARY]


def test_only_text_that_a_join_holds_equal_is_priced_by_the_other_side(served):
    """Any other could be one long value, repeated in every row."""
    deadlines = Deadlines(ServerConfig(), cores=2, memory=10**10)
    inner = "SELECT id, city, MAX(note) AS note FROM t GROUP BY 1, 2"
    text = f"SELECT SUM(LENGTH(a.{{}})) FROM t JOIN ({inner}) a USING (id, city)"
    admitted(served, deadlines, sql=text.format("city"))
    with pytest.raises(InputError, match="could take"):
        admitted(served, deadlines, sql=text.format("note"))


def test_a_running_total_is_priced_by_the_rows_that_one_person_may_have(served):
    """Its time grows with their square: for a million it took over 7 s of one core."""
    deadlines = Deadlines(ServerConfig(longest_query=7), cores=1, memory=10**10)
    sql = "SELECT COUNT(w) FROM (SELECT COUNT(x) OVER (PARTITION BY id ORDER BY x) AS w FROM t)"
    admitted(served, deadlines, sql=sql)
    copy = replace(served["t"].copy, capacity=replace(served["t"].copy.capacity, rows_per_person=2**20))
    with pytest.raises(InputError, match="could take"):
        admitted({"t": replace(served["t"], copy=copy)}, deadlines, sql=sql)


@pytest.mark.parametrize("figure", FIGURES)
def test_the_steps_of_a_query_come_to_a_small_multiple_of_what_was_admitted(served, figure):
    """The noise chooses the steps. The dearest choice, all 12 rounds of a quantile, comes to 3.5 times."""
    deadlines = Deadlines(ServerConfig(longest_query=1000), cores=2, memory=10**10)
    choices = random.Random(figure)
    for rows in (1000, 2**20):
        tables = {"t": replace(served["t"], copy=replace(served["t"].copy, capacity=Capacity(rows, {})))}
        job, work = admitted(tables, deadlines, **many_figures(choices, figure, counts=(1, 2, 4)))
        deadline = Deadline(work)
        measured(prepared(MeteredSession(), job, tables), Spender(job.cost(concentrated=False)), deadline)
        expected = Deadline.expected(work, deadline.groups)
        assert deadlines.seconds(deadline) < MOST_GROWTH * deadlines.seconds(expected)


@pytest.mark.parametrize("beside", ["COUNT(x)", "COUNT(DISTINCT x)", "CORR(x, small)"])
def test_the_owner_s_bounds_hold_beside_other_statistics_of_the_column(served, beside):
    tables = {"t": replace(served["t"], bounds={"x": (10, 20)})}
    for figures in (f"AVG(x), {beside}", "CORR(small, x)"):
        assert job_for(Asked(sql=f"SELECT {figures} FROM t"), tables, "default").options.bounds == {
            "x": (10, 20)
        }


@pytest.mark.parametrize("beside", ["COUNT(b)", "SUM(b)", "CORR(b, small)"])
def test_the_owner_s_bounds_hold_under_two_aliases(served, beside):
    sql = f"SELECT AVG(a), {beside} FROM (SELECT x AS a, x AS b, small FROM t)"
    job = job_for(Asked(sql=sql), {"t": replace(served["t"], bounds={"x": (10, 20)})}, "default")
    assert job.settings.bounds[job.query.values.index(Column("a"))] == (10, 20)


def test_no_expression_is_walked_inside_the_deadline(served, monkeypatch):
    """Their size is the analyst's to choose, and the deadline does not allow for it."""
    deadlines = Deadlines(ServerConfig(), cores=2, memory=10**10)
    sql = "SELECT small % 2, COUNT(x + 1), AVG(x + 1), MEDIAN(x * 2), COUNT_IF(x > 2) FROM t GROUP BY 1"
    job, work = admitted(served, deadlines, sql=sql)
    opened = prepared(MeteredSession(), job, {"t": served["t"]})
    monkeypatch.setattr(Call, "arguments", property(lambda _: pytest.fail("walked")), raising=False)
    assert measured(opened, Spender(job.cost(concentrated=False)), Deadline(work)).measurements


def test_a_short_query_that_is_long_when_written_out_is_refused(served):
    nested = "DIV0(1, " * 11 + "x" + ")" * 11
    sql = f"SELECT {', '.join(f'COUNT_IF({nested} > {i})' for i in range(9))} FROM t"
    with pytest.raises(InputError, match="parts in all"):
        job_for(Asked(sql=sql), served, "default")
