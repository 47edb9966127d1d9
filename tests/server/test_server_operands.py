"""The engine computes an operand no more often than our SQL names it, which is how the server prices it.

A macro or a rewrite that copied an operand would double the work with each call inside another.
"""

import re
from contextlib import suppress
from functools import cache

from hushstat.compile.layers import Layers
from hushstat.compile.rows import compiled
from hushstat.errors import InputError
from hushstat.server.engine import ServerSession
from hushstat.server.prices import PRICES
from tests.query import examples
from tests.query.language import shop, statement
from tests.server.serving import served_tables

_COLUMNS = ("city", "amount", "units", "day", "units > 1", "CAST(day AS TIMESTAMP)", "UPPER(city)")
_FORMS = (
    *(f"CAST({{}} AS {kind})" for kind in ("TEXT", "DOUBLE", "INTEGER", "BOOLEAN", "DATE", "TIMESTAMP")),
    *(f"{name}({{}})" for name in ("SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN", "TRUNC", "LOWER", "RTRIM")),
    *("{0} <= {0}", "LEAST({0}, {0})", "POSITION('a' IN {})", "MAKE_DATE({}, 1, 1)", "{} + INTERVAL 1 MONTH"),
    *("BIN({}, 0, 1, 2)", "{} LIKE 'a_%'", "{} LIKE 'a%b'", "strftime({}, '%Y %b')", "HOUR({})"),
)
_OVER = "SELECT COUNT(*) FROM (SELECT {} OVER (PARTITION BY id ORDER BY day) AS w FROM sales) GROUP BY w"
_WINDOWS = ("DENSE_RANK()", "PERCENT_RANK()", "CUME_DIST()", "NTILE(2)", "LEAD(city)", "LAST_VALUE(city)")
_WINDOWS += ("BOOL_AND(units > 1)",)


def texts():
    keys = [*examples.EXPRESSIONS, *(form.format(f"({c})") for form in _FORMS for c in _COLUMNS)]
    yield from (f"SELECT COUNT(*) FROM sales GROUP BY ({key})" for key in keys)
    yield from (*examples.QUERIES, *map(_OVER.format, _WINDOWS))


def operations(session, served):
    """Each operation, in each way in which it is written, with a mark of the right type for each operand."""
    tables = {name: one.without_rows(session) for name, one in served.items()}

    @cache
    def type_of(sql):
        return session.connection.database.execute(f"DESCRIBE SELECT {sql} FROM marks").fetchall()[0][1]

    def marked(node, context):
        operands = (
            one.write(session.dialect)
            if one.operation == "constant"
            else f"CAST(concat(mark, '<{i}>') AS {type_of_node(one, context)})"
            for i, one in enumerate(node.operands)
        )
        return node.write(session.dialect, *operands)

    def type_of_node(node, context):
        if node.operation == "column" and node.value in context.stored:
            table, column = context.stored[node.value]
            return served[table].copy.types[column]
        if node.operation == "column":
            return type_of_node(context.layers.nodes[node.value], context)
        if node not in types:
            types[node] = type_of(marked(node, context))
        return types[node]

    found, types = {}, {}
    for text in texts():
        with suppress(InputError):
            for part in statement(text).presentation.parts:
                one = compiled(Layers(session.dialect), part.query, tables)
                one.scope.select(one.with_person)
                nodes = [node for nodes in one.context.layers.computed for node in nodes if node.operands]
                found |= {marked(node, one.context): node.operation for node in nodes}
    return found


def test_no_operand_is_computed_more_often_than_it_is_named(tmp_path):
    with ServerSession() as session:
        database = session.connection.database
        database.execute("CREATE TABLE marks AS SELECT 'a' AS mark")
        written, copying = operations(session, served_tables(shop(), tmp_path)), {}
        for sql, operation in written.items():
            for optimised in ("false", "true"):
                planning = f"SELECT json_serialize_plan(?, optimize := {optimised})"
                ((plan,),) = database.execute(planning, [f"SELECT {sql} AS x FROM marks"]).fetchall()
                assert plan.startswith('{"error":false'), plan
                for mark in set(re.findall("<[0-9]+>", sql)):
                    if (times := plan.count(f'"{mark}"')) > sql.count(mark):
                        copying[operation] = f"{times} for {sql.count(mark)}"
    assert copying == {}
    assert {name for name in PRICES if " as " not in name} - set(written.values()) == set()
