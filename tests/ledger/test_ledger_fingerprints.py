"""Questions that share a stored answer measure the same, and no part of a question is lost on its way."""

from contextlib import suppress
from dataclasses import fields, replace
from functools import cache

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hushstat as hs
from hushstat.api.protected import sql_question
from hushstat.query.canonical import canonical, normalise, resolved
from hushstat.query.expressions import Column
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.releases.answering import _purchase
from hushstat.releases.job import Job, Options
from hushstat.releases.joint_answering import purchase_of
from hushstat.releases.joint_computing import _settings
from hushstat.releases.joint_job import Entry, JointJob
from hushstat.statistics.kinds import plan_for
from tests.ledger.ledger_helpers import cost
from tests.query.language import fetch_rows, opened

ROWS = pa.table(
    {
        "id": range(600),
        "city": ["a", "b", "c"] * 200,
        "pay": [10, 20, 30, 40] * 150,
        "light": [1, 2] * 300,
        "heavy": [50] * 600,
        "day": ["2024-01-05"] * 300 + ["2024-02-05"] * 300,
    }
)
PEOPLE = hs.protect(ROWS, "id", name="t", budget="b")
OPTIONS = {
    "bounds": [{}, {"x": (0, 25)}, {"x": (0, 15)}, {"pay": (0, 25)}, {"w": (0, 5)}],
    "max_total": [{}, {"x": 20}],
    "max_rows": [None, 2],
    "max_groups": [None, 2],
    "weight": ["w", None, "heavy"],
    "noise": ["auto", "laplace"],
    "groups": [None, {"city": ["a", "b"]}, {"city": ["a", "c"]}],
    "period": [None, "day=2024-01", "day=2024-02"],
    "totals": [False, True],
    "delta": [None, 1e-9],
    "epsilon": [1, 2],
    "budget": ["b", "default"],
}
ONLY_ABOUT_SHOWING_OR_RUNNING = {"top", "direct", "confidence", "engine"}
WORDS = {
    "w": ["light", "heavy", "LEAST(heavy, 10)", "2"],
    "x": ["pay", "heavy", "pay + light", "light + pay"],
    "k": ["BIN(pay, 0, 15, 99)", "pay > 15", "light"],
    "keys": ["k, city", "BIN(pay, 0, 15, 99), city", "city, pay > 15", "city, k", "city"],
    "figures": [
        "COUNT(*), SUM(x)",
        "SUM(x), COUNT(*)",
        "COUNT(*), SUM(pay)",
        "MEDIAN(x)",
        "QUANTILE(x, 0.9)",
    ],
    "where": ["", "WHERE x > 15", "WHERE 15 < x", "WHERE pay > 15"],
}
CHOICES = OPTIONS | WORDS | {"report": [False, True]}
OTHER = "SELECT city, SUM(pay) FROM (SELECT *, heavy AS w FROM t) GROUP BY city"
SQL = "SELECT {keys}, {figures} FROM (SELECT *, {w} AS w, {x} AS x, {k} AS k FROM t) {where} GROUP BY {keys}"


@pytest.fixture(autouse=True)
def budget(ledger):
    ledger.create_budget("b", cost(10**9, "1/1000"))


@cache
def tables():
    return opened({"t": ROWS})


@cache
def rows_of(query):
    return sorted(zip(*fetch_rows(query, tables()).values(), strict=True), key=repr)


def measured(job):
    plan = plan_for(job.query, job.settings, one_row_each=False)
    limits = [
        getattr(job.settings, name) for name in ("bounds", "max_total", "max_rows", "max_groups", "noise")
    ]
    limits += [plan.range(position) for position in range(len(job.query.values))]
    return rows_of(job.query), plan.targets, plan.quantiles, plan.distinct, job.listed, limits


def measured_together(joint):
    """Each table is also measured on the rows, and under the limits, that it has alone."""
    for shared in joint.populations:
        limits = _settings(shared, [joint.jobs[member.number] for member in shared.members])
        for member in shared.members:
            job, keys = joint.jobs[member.number], tuple(shared.keys[i] for i in member.keys)
            own = replace(shared.query, keys=keys, statistics=member.statistics)
            assert rows_of(own) == rows_of(job.query)
            read = [i for i, value in enumerate(own.values) if value != own.weight]
            found = [limits.bounds.get(shared.query.values.index(own.values[i])) for i in read]
            assert found == [job.settings.bounds.get(i) for i in read]
    return [*map(measured, joint.jobs)], joint.listed, joint.shares


def entry_and_work(chosen, ledger):
    question = sql_question(SQL.format(**chosen), [PEOPLE])
    options = Options(**{name: chosen[name] for name in OPTIONS})
    if chosen["report"] or options.totals:
        entries = [Entry(question, totals=options.totals, name="a" if chosen["report"] else None)]
        entries += [Entry(sql_question(OTHER, [PEOPLE]), name="b")] * chosen["report"]
        job = JointJob(entries, options)
        request, work = purchase_of(job, ledger).request, measured_together(job)
    else:
        job = Job(question, options)
        request, work = _purchase(job, ledger).request, measured(job)
    return request.key(request.budget, request.fingerprint), (work, request.cost, request.budget)


@pytest.mark.parametrize(
    "kind", [{}, {"totals": True}, {"report": True}, {"report": True, "weight": None}], ids=str
)
@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changes=st.lists(st.sampled_from([(n, v) for n in CHOICES for v in CHOICES[n]]), max_size=4))
def test_one_entry_stands_for_one_measurement(ledger, kind, changes):
    """A question, paired with each that differs from it in one choice, and those with each other."""
    first, found = {name: values[0] for name, values in CHOICES.items()} | kind | dict(changes), {}
    for name, values in CHOICES.items():
        for value in values:
            with suppress(hs.InputError):
                entry, work = entry_and_work(first | {name: value}, ledger)
                assert found.setdefault(entry, work) == work, (name, value)
    assert changes or len(found) > 15


def test_every_option_is_varied_above_or_known_not_to_matter():
    assert {one.name for one in fields(Options)} == OPTIONS.keys() | ONLY_ABOUT_SHOWING_OR_RUNNING


def test_every_field_of_a_query_is_in_its_form_and_survives_rewriting():
    asked = Statistic("quantile", Column("x"), 0.5)
    query = Query(Table("t", "id"), (Column("k"),), (asked,), is_shared=True, weight=Column("w"))
    of_statistic = {"kind": "mean", "value": Column("y"), "quantile": 0.9}
    of_query = {
        "relation": Table("t", "who"),
        "keys": (),
        "statistics": (Statistic("count"),),
        "weight": None,
    }
    assert {one.name for one in fields(Statistic)} == of_statistic.keys()
    assert {one.name for one in fields(Query)} == of_query.keys() | {"is_shared"}  # which only lifts a limit
    others = [replace(query, **{name: value}) for name, value in of_query.items()]
    others += [replace(query, statistics=(replace(asked, **{n: v}),)) for n, v in of_statistic.items()]
    assert canonical(query) not in map(canonical, others)
    assert normalise(query) == query
    assert canonical(resolved(query)) == canonical(query)


@pytest.mark.parametrize("where", ["", "WHERE pay > 15"])
def test_weights_and_filters_hold_alone_with_totals_and_in_a_report(where):
    """At this epsilon, noise passes a thousandth of a figure with a chance far below 1e-6."""
    asked = "SELECT city, COUNT(*) n, SUM(pay) s FROM (SELECT *, {} AS w FROM t) {} GROUP BY city"
    queries = {weight: asked.format(weight, where) for weight in ("light", "heavy")}
    tables = {name: {"sql": sql} for name, sql in queries.items()}
    common = {"epsilon": 10**6, "weight": "w", "groups": {"city": ["a", "b", "c"]}}
    report = hs.run({"source": ROWS, "name": "t", "person": "id", "budget": "b", "tables": tables} | common)
    for weight, sql in queries.items():
        rows = [row for row in ROWS.to_pylist() if row["city"] == "a" and (not where or row["pay"] > 15)]
        exact = sum(row[weight] for row in rows), sum(row[weight] * row["pay"] for row in rows)
        for release in (PEOPLE.sql(sql, **common), PEOPLE.sql(sql, totals=True, **common), report[weight]):
            assert (release.rows()[0]["n"], release.rows()[0]["s"]) == pytest.approx(exact, rel=1e-3)


def test_a_limit_on_a_second_name_for_a_column_does_not_reach_the_first():
    asked = PEOPLE.with_columns(capped="pay").agg(hs.sum("capped"), hs.sum("pay"))
    with pytest.raises(hs.InputError, match="only one of capped and pay"):
        asked.publish(bounds={"capped": (0, 15)})


def test_bins_that_are_listed_are_another_question_but_format_1_listed_none():
    def job(sql):
        return Job(sql_question(f"SELECT {sql} GROUP BY 1, 2", [PEOPLE]), Options())

    chosen = job("k, city, COUNT(*) FROM (SELECT *, BIN(pay, 0, 15) k FROM t)").fingerprint({"t": ""})
    listed = job("BIN(pay, 0, 15), city, COUNT(*) FROM t")
    assert listed.fingerprint({"t": ""}) != chosen == listed.fingerprint({"t": ""}, in_format_1=True)


def test_a_limit_on_an_expression_of_a_second_name_does_not_reach_the_first():
    text = "SELECT AVG(pay + 1), SUM(b + 1) FROM (SELECT id, pay, pay AS b FROM t)"
    with pytest.raises(hs.InputError, match="only one of"):
        PEOPLE.sql(text, bounds={"pay + 1": (0, 15)})


SPELLINGS = {"x": ["pay + 1", "1 + pay", "t.PAY + 1"], "y": ["light", "t.light", "LIGHT"]}
OF_X_AND_Y = ["CORR({x}, {y})", "REGR_SLOPE({y}, {x})", "COUNT({x})", "SUM({x})", "SUM({y})", "AVG(heavy)"]


@given(figures=st.lists(st.sampled_from(OF_X_AND_Y), min_size=2, unique=True), data=st.data())
def test_spellings_of_one_question_have_their_values_at_the_same_positions(figures, data):
    def job():
        words = st.fixed_dictionaries({name: st.sampled_from(ways) for name, ways in SPELLINGS.items()})
        asked = [one.format(**data.draw(words)) for one in data.draw(st.permutations(figures))]
        return Job(sql_question(f"SELECT {', '.join(asked)} FROM t", [PEOPLE]), Options())

    one, other = job(), job()
    assert one.fingerprint({"t": ""}) == other.fingerprint({"t": ""})
    assert measured(one) == measured(other)


def test_a_share_does_not_get_the_answer_of_a_question_that_hid_its_range():
    asked = ("SELECT AVG(x) FROM (SELECT id, pay > 15 AS x FROM t)", "SELECT AVG(pay > 15) FROM t")
    assert [PEOPLE.sql(text).receipt["id"] for text in asked * 2] == [1, 2, 1, 2]
