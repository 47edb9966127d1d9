"""Small tables, and a query's rows on DuckDB before any limit or noise."""

from collections import defaultdict
from functools import cache

import numpy as np
import pyarrow as pa

from hushstat.backends.duckdb import DuckDBSession
from hushstat.compile.rows import open_rows
from hushstat.query.model import Query, Statistic
from hushstat.query.presentation import Answer
from hushstat.query.relations import Table
from hushstat.query.sql.reader import read_expression, read_select
from hushstat.releases.key_functions import KeyFunctions
from hushstat.sources.options import ReadOptions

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
    return read_select(text, TABLES, columns, several=True)


@cache
def engine():
    return KeyFunctions(ReadOptions())


def exact_figure(statistic, people, values):
    known = [(person, value) for person, value in zip(people, values, strict=True) if value is not None]
    numbers, persons = [value for _, value in known], len({person for person, _ in known})
    if statistic.kind in ("count", "people"):
        return len(known) if statistic.kind == "count" else persons
    if statistic.kind == "quantile":
        return np.quantile(numbers, statistic.quantile)
    if statistic.kind == "mean_per_person":
        return sum(numbers) / len(set(people))
    return {"sum": np.sum, "mean": np.mean, "std": np.std, "variance": np.var}[statistic.kind](numbers)


def exact_part(query, tables):
    found = fetch_rows(query, tables)
    size = len(next(iter(found.values())))
    people, groups = found.get("person", range(size)), defaultdict(list)
    for row in range(size):
        groups[tuple(found[f"k{i}"][row] for i in range(len(query.keys)))].append(row)
    figures = []
    for statistic in query.statistics:
        values = found[f"v{query.values.index(statistic.value)}"] if statistic.value else people
        column = [
            exact_figure(statistic, [people[row] for row in rows], [values[row] for row in rows])
            for rows in groups.values()
        ]
        figures.append((np.array(column),) * 3)
    return Answer([list(keys) for keys in zip(*groups, strict=True)], figures)


def exact_answer(presentation, tables, first=None):
    """The rows that would be shown without noise. `first` stands in for the first part's query."""
    queries = [first or presentation.parts[0].query, *(part.query for part in presentation.parts[1:])]
    table, _ = presentation.apply([exact_part(query, tables) for query in queries], engine())
    columns = (table[name] for name, _ in presentation.outputs)
    return [tuple(None if cell != cell else cell for cell in row) for row in zip(*columns, strict=True)]
