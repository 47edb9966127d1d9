"""What the reader refuses, in which words, and that it never fails in any other way."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushstat.compile.rows import open_rows
from hushstat.errors import InputError
from hushstat.query.presentation import Answer
from hushstat.query.sql.reader import read_expression, tables_named
from tests.query.examples import EXPRESSIONS, QUERIES
from tests.query.language import COLUMNS, engine, opened, session, shop, statement

COUNT = "SELECT COUNT(*) FROM"
REFUSED = {
    "": "empty",
    "-- nothing": "empty",
    "DROP TABLE sales": "starts with SELECT",
    f"{COUNT} sales; {COUNT} sales": "several statements",
    f"{COUNT} sales WHERE city = 'Oslo": "never closed",
    f"{COUNT} sales WHERE": "Cannot read the SQL near WHERE",
    f"{COUNT} sales WHERE city = '\0'": "NUL",
    f"{COUNT} sales WHERE city = '\udc80'": "Unicode",
    "SELECT * FROM sales": "raw rows",
    "SELECT s.* FROM sales s": "raw rows",
    "SELECT amount FROM sales": "raw rows",
    "SELECT city, amount FROM sales GROUP BY city": "amount must be in GROUP BY",
    "SELECT 1 FROM sales": "asks nothing",
    "SELECT COUNT(*)": "needs FROM",
    "SELECT id, SUM(amount) FROM sales GROUP BY id": "single people",
    "SELECT MAX(amount) FROM sales": "QUANTILE(x, 0.99)",
    "SELECT MEDIAN(DISTINCT amount) FROM sales": "DISTINCT goes only with",
    "SELECT SUM(RANDOM()) FROM sales": "that row alone",
    f"{COUNT} (SELECT RANDOM() FROM sales)": "that row alone",
    "SELECT SUM(AVG(amount)) FROM sales": "aggregate cannot stand here",
    "SELECT QUANTILE(amount, 90) FROM sales": "between 0 and 1",
    "SELECT SUM(amount) OVER () FROM sales": "raw rows",
    "SELECT AVG(r) FROM (SELECT RANK() OVER (ORDER BY amount) r FROM sales)": "Add the person column to "
    "its PARTITION",
    f"{COUNT} sales WHERE RANK() OVER (PARTITION BY id) = 1": "QUALIFY",
    "SELECT RANK() FROM sales GROUP BY city": "needs a window",
    "SELECT SUM(COUNT(*)) OVER (ORDER BY day RANGE 3 PRECEDING) FROM sales GROUP BY day": "counted in rows",
    "SELECT BOOL_OR(units = 1) FROM sales": "COUNT_IF",
    f"{COUNT} sales WHERE city ~ 'O.*'": "regular expression",
    f"{COUNT} sales JOIN (SELECT city, COUNT(*) FROM sales GROUP BY 1) c USING (city)": "publish the "
    "figure first",
    "SELECT * FROM (SELECT city FROM sales GROUP BY 1) c JOIN cities USING (city)": "Join it inside",
    "WITH c AS (SELECT city FROM sales GROUP BY 1) SELECT * FROM c a, c b": "each row with many",
    f"{COUNT} (SELECT id FROM sales UNION ALL SELECT city FROM cities)": "names its person column",
    f"{COUNT} (SELECT id FROM sales UNION SELECT age FROM members)": "across people",
    f"{COUNT} a.sales x JOIN b.sales y USING (id)": "two schemas",
    "SELECT SUM(amuont) FROM sales": "Did you mean 'amount'",
    "SELECT SUMM(amount) FROM sales": "meant SUM",
    "SELECT SUM(LOG(amount)) FROM sales": "LOG10",
    "SELECT SUM(ROUND(amount, units)) FROM sales": "whole number",
    "SELECT COUNT(*) n, SUM(amount) n_low FROM sales": "would be called n_low",
    "SELECT FLOOR(amount) amount FROM sales GROUP BY amount": "both a column and an alias",
    f"{COUNT} sales GROUP BY 1": "is an aggregate",
    f"{COUNT} sales GROUP BY 2": "from 1 to 1",
    f"{COUNT} sales GROUP BY CUBE (a, b, c, d, e, f, g)": "64 sets",
    f"{COUNT} sales ORDER BY amount": "amount must be in GROUP BY",
    f"{COUNT} sales LIMIT -1": "whole number",
    f"{COUNT} sales LIMIT 5 PERCENT": "whole number",
    f"{COUNT} sales WHERE COUNT(*) > 1": "HAVING",
    f"{COUNT} sales WHERE city = NULL": "IS NULL",
    f"{COUNT} sales WHERE RANDOM() < 0.5": "that row alone",
    f"{COUNT} sales WHERE day < CURRENT_DATE": "the date itself",
    f"{COUNT} sales WHERE day + INTERVAL '1.5' MONTH > day": "whole number of months",
    f"{COUNT} sales WHERE amount > (SELECT AVG(amount) FROM sales)": "other people's rows",
    f"{COUNT} sales WHERE units IN (SELECT age FROM members)": "Match the subquery on the person",
    f"{COUNT} sales WHERE EXISTS (SELECT 1 FROM members)": "Match the subquery on the person",
    f"{COUNT} sales TABLESAMPLE (5 PERCENT)": "TABLESAMPLE",
    f"{COUNT} sales EXCEPT {COUNT} members": "NOT IN",
    f"{COUNT} other": "The tables are: sales, members, cities",
    f"{COUNT} main.other": "no table 'main.other'",
    f"{COUNT} read_csv('x.csv')": "only the tables it was given",
    f"{COUNT} cities": "only public tables",
    f"{COUNT} sales, members": "person columns",
    f"{COUNT} sales FULL JOIN members USING (id)": "LEFT JOIN",
    f"{COUNT} cities LEFT JOIN sales USING (city)": "private table first",
    f"{COUNT} sales s JOIN members m ON s.units = m.age": "person columns",
    f"{COUNT} sales s JOIN members m ON s.id = m.id OR units = 1": "person columns",
    f"{COUNT} (SELECT id + 1 AS id FROM sales) s JOIN members USING (id)": "person columns",
    f"{COUNT} (SELECT * FROM sales ORDER BY amount LIMIT 1)": "push out",
    f"WITH RECURSIVE t AS (SELECT * FROM t) {COUNT} t": "RECURSIVE",
}
DOUBLING = ", ".join(f"a{i} + a{i} AS a{i + 1}" for i in range(40))
SELF_JOINS = ", ".join(f"t{i + 1} AS (SELECT id FROM t{i} a JOIN t{i} b USING (id))" for i in range(30))
TOO_LARGE = {
    "length": f"{COUNT} sales" + " " * 200_000,
    "words": f"{COUNT} sales WHERE units IN ({'1,' * 16_000}1)",
    "brackets": f"{COUNT} sales WHERE {'(' * 500}true{')' * 500}",
    "signs": f"{COUNT} sales WHERE {'NOT ' * 5000}true",
    "chain": f"SELECT SUM({'units + ' * 5000}1) FROM sales",
    "aliases": f"SELECT COUNT(*) AS a0, {DOUBLING} FROM sales",
    "tables": f"WITH t0 AS (SELECT id FROM sales), {SELF_JOINS} {COUNT} t30",
    "backtracking": f"{COUNT} sales {'JOIN sales ' * 60}",
}


@pytest.mark.parametrize(("text", "words"), REFUSED.items(), ids=range(len(REFUSED)))
def test_refusals_say_why_and_what_to_write(text, words):
    with pytest.raises(InputError, match=re.escape(words)):
        statement(text)


@pytest.mark.parametrize("name", TOO_LARGE)
def test_text_past_a_limit_is_refused(name):
    with pytest.raises(InputError, match=r"at most|may|too deeply"):
        statement(TOO_LARGE[name])


def test_long_but_reasonable_conditions_are_read():
    assert len(read_expression(f"x IN ({', '.join(map(str, range(10_000)))})").arguments) == 10_001
    assert len(read_expression(" OR ".join(f"x = {i}" for i in range(1_000))).arguments) == 1_000
    assert read_expression("(" * 24 + "1" + ")" * 24).value == 1


def test_a_saved_file_is_read_like_a_clean_line():
    saved = "\ufeff-- by city\r\nselect City, count(*) /* all; rows */\r\nfrom SALES group by `city`;\r\n"
    assert statement(saved).presentation.names == ["City", "count", "count_low", "count_high"]


def test_keys_have_names_even_when_not_selected():
    assert statement("SELECT YEAR(day) AS y, COUNT(*) FROM sales GROUP BY city, y").key_names == ["city", "y"]


def test_tables_are_told_from_ctes():
    text = "WITH sales AS (SELECT * FROM sales), t AS (SELECT * FROM sales) "
    text += "SELECT 1 FROM t JOIN Cities USING (x)"
    assert sorted(tables_named(text)) == ["Cities", "sales"]


SEEDS = [re.findall(r"'[^']*'|\w+|\S", text) for text in (*QUERIES, *REFUSED) if text]
SEEDS += [
    re.findall(r"'[^']*'|\w+|\S", f"SELECT {text}, COUNT(*) FROM sales GROUP BY 1") for text in EXPRESSIONS
]
WORDS = sorted({word for seed in SEEDS for word in seed} | {*"[]{}?:@$^&|~", '""', "''", "1e999", "LATERAL"})
EDITS = st.tuples(st.integers(0, 60), st.integers(0, 2), st.lists(st.sampled_from(WORDS), max_size=2))


def mutated(seed, edits):
    words = list(seed)
    for place, dropped, added in edits:
        start = place % (len(words) + 1)
        words[start : start + dropped] = added
    return " ".join(words)


@pytest.fixture(scope="module")
def tables():
    return opened(shop())


@settings(max_examples=600)
@given(st.builds(mutated, st.sampled_from(SEEDS), st.lists(EDITS, max_size=2)) | st.text(), st.booleans())
def test_any_text_is_refused_cleanly_or_runs(tables, text, knows_columns):
    for read in (read_expression, tables_named):
        with suppress(InputError):
            read(text)
    with suppress(InputError):
        query, presentation = statement(text, COLUMNS if knows_columns else None)
        answers = [
            Answer([["1", None]] * len(q.keys), [(np.ones(1 + bool(q.keys)),) * 3] * len(q.statistics))
            for q, *_ in presentation.parts
        ]
        assert list(presentation.apply(answers, engine())[0]) == presentation.names
        rows = open_rows(session(), query, tables, check=False)
        assert ("person" in session().fetch(rows.select)) != rows.one_row_each
