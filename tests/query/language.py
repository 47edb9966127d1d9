"""Small tables, and a query's rows on DuckDB before any limit or noise."""

from functools import cache

import numpy as np
import pyarrow as pa

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.rows import open_rows
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.query.sql.reader import read_expression, read_select

TABLES = {
    "sales": Table("sales", "id"),
    "members": Table("members", "id"),
    "cities": Table("cities", public=True),
}
COLUMNS = {
    "sales": ["id", "city", "amount", "units", "day"],
    "members": ["id", "age"],
    "cities": ["city", "region"],
}


@cache
def shop():
    rng = np.random.default_rng(6)
    size = 300
    sales = {
        "id": rng.integers(0, 40, size),
        "city": pa.array(rng.choice(["Oslo", "Bergen", "Lyon", "Lima"], size), mask=rng.random(size) < 0.1),
        "amount": pa.array(rng.integers(-40, 800, size) / 4, mask=rng.random(size) < 0.1),
        "units": rng.integers(1, 6, size),
        "day": np.datetime64("2022-12-20") + rng.integers(0, 500, size),
    }
    members = {"id": np.arange(5, 45), "age": rng.integers(18, 80, 40)}
    cities = {"city": ["Oslo", "Bergen", "Lyon"], "region": ["north", "north", "south"]}
    return {"sales": pa.table(sales), "members": pa.table(members), "cities": pa.table(cities)}


@cache
def session():
    return DuckDBSession()


def opened(data):
    return {name: session().open(table) for name, table in data.items()}


def fetch_rows(query, tables, *, check=False):
    found = session().fetch(open_rows(session(), query, tables, check=check).select)
    return {name: values.tolist() for name, values in found.items()}


def values_of(expression, table):
    """For each row of an open table, in the order of its column `id`."""
    expression = read_expression(expression) if isinstance(expression, str) else expression
    found = fetch_rows(Query(Table("t", "id"), (expression,), (Statistic("count"),)), {"t": table})
    return [value for _, value in sorted(zip(found["person"], found["k0"], strict=True))]


def statement(text, columns=COLUMNS):
    return read_select(text, TABLES, columns)
