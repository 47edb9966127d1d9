"""Nothing private reaches an analyst as a column's name, a public list or another analyst's label."""

import json
import os

import pandas as pd
import pytest

import hushstat as hs
from tests.server.serving import PURCHASES, bearer, make_budget, make_token, spent
from tests.server.test_server_startup import command

PATIENTS = "".join(f"Person{i},{30 + i},flu\n" for i in range(20))
RECORDS = '{"id": 1, "rare": 1, "city": "a", "age": 3}\n{"id": 2, "age": 4, "city": "b"}\n'
EACH, BY_ID, PUBLIC = "one_row_per_person = true", 'person = "id"', "public = true"


def table(source, *settings, name="t"):
    return "\n".join([f"[tables.{name}]", f'source = "{source}"', *settings, ""])


@pytest.mark.parametrize(
    ("file", "text", "settings", "words"),
    [
        ("t.csv", PATIENTS, [EACH], "List the columns"),
        ("t.csv", "age,illness\n" + PATIENTS, [EACH], "List the columns"),
        ("t.csv", "age,illness\n" + PATIENTS, [EACH, 'columns = ["age"]'], "more cells than the header"),
        ("t.csv", "id,illness\n" + PATIENTS, [BY_ID], "more cells than the header"),
        ("t.csv", PATIENTS, [EACH, 'columns = ["age"]'], "no column 'age'"),
        ("t.jsonl", RECORDS, [BY_ID], "List the columns"),
        ("t.jsonl", RECORDS, [BY_ID, 'columns = ["age"]', "bounds = {rare = [0, 1]}"], "not among"),
    ],
)
def test_names_that_may_come_from_a_row_are_refused(serve, folder, file, text, settings, words):
    (folder / file).write_text(text)
    with pytest.raises(hs.InputError, match=words):
        serve(table(file, *settings))


@pytest.mark.parametrize(
    ("file", "text", "settings", "names"),
    [
        ("t.jsonl", RECORDS, [BY_ID, 'columns = ["age", "city"]'], ["age", "city", "id"]),
        ("t.csv", "id,age,illness\n" + PATIENTS, [EACH, 'columns = ["AGE"]'], ["age"]),
        ("t.csv", "Ward,of,Person9\nid,age,illness\n" + PATIENTS, [BY_ID], ["id", "age", "illness"]),
        ("t.parquet", None, [EACH], ["id", "age"]),
    ],
)
def test_analysts_see_only_confirmed_names(serve, folder, file, text, settings, names):
    if text is None:
        pd.DataFrame({"id": [1], "age": [2]}).to_parquet(folder / file)
    else:
        (folder / file).write_text(text)
    client = hs.connect(serve(table(file, *settings)).url, make_token(5, budget="default"))
    assert [column["name"] for column in client.tables()[0]["columns"]] == names
    assert len(client.sql("SELECT COUNT(age) FROM t")) == 1
    with pytest.raises(hs.InputError, match="no column"):
        client.sql("SELECT COUNT(rare) FROM t")


@pytest.fixture
def parts(folder):
    """A folder with one file, which has two more names outside it."""
    (folder / "parts").mkdir()
    (file := folder / "parts/1.csv").write_text("id,city\n1,Leeds\n2,York\n")
    (folder / "soft.csv").symlink_to(file)
    os.link(file, folder / "hard.csv")
    return folder / "parts"


@pytest.mark.parametrize("path", ["parts/1.csv", "parts/*.csv", "soft.csv", "hard.csv"])
@pytest.mark.parametrize("known_from", ["configuration", "ledger"])
def test_a_private_file_has_no_other_standing(serve, parts, path, known_from):
    private, groups = table("parts", BY_ID, name="first"), f'groups = {{city = "{path}"}}'
    if known_from == "ledger":
        hs.protect(parts, "id").agg(hs.count()).publish()
        private = ""
    for sections, words in [
        (table("parts", BY_ID, groups), "groups of city cannot come from the private"),
        (PURCHASES + groups, "groups of city cannot come from the private"),
        (table("purchases.csv", PUBLIC, groups), "groups of city cannot come from the private"),
        (table(path, PUBLIC), "public table cannot come from the private"),
        (table(path, BY_ID, 'budget = "shoppers"'), "another budget|belongs to the budget 'default'"),
    ]:
        with pytest.raises(hs.InputError, match=words):
            serve(private + sections)
    serve(private + table(path, BY_ID))


def test_the_library_takes_nothing_public_from_the_protected_table(parts):
    make_budget("own")
    frame = pd.read_csv(file := parts / "1.csv")
    for private, public in [(file, file), (parts, parts.parent / "hard.csv"), (frame, frame)]:
        people = hs.protect(private, "id", budget="own", name="people")
        with pytest.raises(hs.InputError, match=r"groups cannot come from the private table.*separate list"):
            people.group_by("city").agg(hs.count()).publish(groups=public)
        with pytest.raises(hs.InputError, match="cannot come from the private table people"):
            people.join(hs.public(public), "city").agg(hs.count()).publish()
    done = command("publish", file, "--person=id", "--by=city", "--count", "--budget=own", "--groups", file)
    assert done.returncode == 2 and "cannot come from the private table" in done.stderr
    assert spent("own") == 0


@pytest.mark.parametrize(
    ("sql", "label"),
    [
        ("SELECT AVG({0}), MEDIAN({0}) FROM (SELECT amount {0} FROM purchases {0}s) {0}t", "amount"),
        ("SELECT STDDEV({0}s.{0}) FROM (SELECT amount * 2 {0} FROM purchases) {0}s", "amount * 2"),
        (
            "WITH {0}s AS (SELECT customer, MAX({0}x) {0} FROM (SELECT customer, amount {0}x FROM purchases) "
            "GROUP BY 1) SELECT AVG({0}) FROM {0}s",
            "max(amount)",
        ),
    ],
)
def test_a_replay_shows_no_alias_of_the_first_asker(serve, sql, label):
    site, first, second = serve(), make_token(), make_token()
    for limits in (lambda _: {}, lambda name: {"bounds": {name: [0, 99]}, "max_total": {name: 150}}):
        site.ask(first, sql.format("secret"), epsilon=5, **limits("secret")).raise_for_status()
        again = site.ask(second, sql.format("mine"), epsilon=5, **limits("mine"))
        assert again.json()["receipt"]["replayed"] and label in json.dumps(again.json()["receipt"]["steps"])
        assert "secret" not in again.text + site.http.get("/v1/history", headers=bearer(second)).text


def test_values_with_one_label_stay_apart(serve):
    sql = "SELECT AVG(a) a, AVG(b) b FROM (SELECT {0} + 1 a, {0} + 500 b FROM purchases)"
    long = f"CASE WHEN city = '{'x' * 300}' THEN 0 ELSE amount END"
    (row,) = hs.connect(serve().url, make_token()).sql(sql.format(long), 1000).rows()
    assert (row["a"], row["b"]) == pytest.approx((21, 520), abs=10)


def test_declared_groups_stay_with_a_repeated_key(serve):
    client = hs.connect(serve(PURCHASES + 'groups = {city = ["York", "Hull"]}').url, make_token())
    sql = "SELECT a, b, MONTH(day) m, COUNT(*) n FROM (SELECT city a, city b, day FROM purchases) "
    sql += "GROUP BY 1, 2, 3"
    with pytest.raises(hs.InputError, match="one key twice"):
        client.sql(sql, groups=[["York", "1"]])
    assert spent() == 0
    rows = client.sql(sql, 1000).rows()
    filled = {(row["a"], row["b"], row["m"]) for row in rows if row["n"] > 100}
    assert len(rows) == 26 and filled == {(c, c, m) for c in ("York", "Hull") for m in (1, 2)}
