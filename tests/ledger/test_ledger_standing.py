"""Private rows leave their budget only when the owner says so."""

import hashlib
import shutil
import sqlite3
import sys
from contextlib import closing
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat import cli
from hushstat.ledger.layouts import Layout, Paid
from hushstat.ledger.request import Request
from hushstat.releases.exports import require_no_export
from hushstat.releases.origins import Origin, Source
from hushstat.sources.identity import likenesses, within
from tests.ledger.ledger_helpers import cost, people, spent, write_people


def count(source, person="id", **protecting):
    table = hs.protect(source, person, one_row_per_person=not person, **protecting)
    return table.agg(hs.count()).publish(1).receipt


def saved(frame, path):
    frame.to_parquet(path)
    return path


@pytest.fixture
def small(table, ledger):
    ledger.create_budget("small", cost(1))
    count(table, budget="small")


LATER = {
    "another name and other rows": lambda path: write_people(path.with_suffix(".csv"), 201),
    "another format": lambda path: saved(pd.DataFrame(people()), path),
    "other spellings and a column more": lambda path: saved(
        pd.DataFrame({"Team": "a", "PAY": [5], "Id": [1]}), path
    ),
    "one of its columns": lambda _: {"id": [1]},
    "a frame": lambda _: pd.DataFrame(people()),
}


@pytest.mark.parametrize("person", ["id", None])
@pytest.mark.parametrize("later", LATER.values(), ids=LATER)
def test_a_later_export_does_not_slip_to_the_default(small, ledger, tmp_path, later, person):
    source = later(tmp_path / "later.parquet")
    with pytest.raises(hs.InputError, match="give --budget small"):
        count(source, person)
    assert spent(ledger) == 0
    assert count(source, person, budget="default")["budget"] == "default"


def test_another_person_column_hides_no_likeness(ledger):
    ledger.create_budget("small", cost(1))
    rest = dict.fromkeys(["home", "day", "shop", "amount"], (1,))
    count({"customer": [1], **rest}, "customer", budget="small")
    for later, person in (
        ({"client": [1], **rest}, "client"),
        ({"customer": [1], "new": [1], **rest}, "home"),
    ):
        with pytest.raises(hs.InputError, match="give --budget small"):
            count(later, person)
    assert count({"patient": [1], "day": [1], "amount": [1]}, "patient")["budget"] == "default"


def test_a_file_that_was_given_to_the_default_stays_there(small, tmp_path):
    count(later := write_people(tmp_path / "later.csv", 201), budget="default")
    assert count(write_people(later, 202))["budget"] == "default"


def test_tables_of_other_columns_or_of_the_default_need_no_budget(small, tmp_path):
    for rows in (1, 2):
        other = saved(pd.DataFrame({"id": range(rows), "team": "a"}), tmp_path / f"{rows}.parquet")
        assert count(other)["budget"] == "default"


def test_a_frame_s_budget_is_not_forgotten(ledger):
    ledger.create_budget("small", cost(1))
    count(frame := people(), budget="small")
    with pytest.raises(hs.InputError, match="give --budget small"):
        count(frame)


def test_columns_follow_a_source_that_is_moved(table, ledger, tmp_path):
    count(table)
    ledger.create_budget("small", cost(1))
    ledger.move_source(str(table), "small")
    with pytest.raises(hs.InputError, match="give --budget small"):
        count(people())
    ledger.move_source(str(table), "default")
    assert count(people())["budget"] == "default"


def with_a_cover_sheet(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Pay"]}).to_excel(book, sheet_name="Cover", index=False)
        frame.to_excel(book, sheet_name="Rows", index=False)


@pytest.mark.parametrize(
    ("suffix", "save", "options"),
    [
        (".csv", lambda frame, path: frame.to_csv(path, index=False), {}),
        (".csv", lambda frame, path: frame.to_csv(path, encoding="utf-16"), {"encoding": "utf-16"}),
        (".jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True), {}),
        (".xlsx", with_a_cover_sheet, {}),
    ],
)
def test_a_budget_that_was_spent_before_columns_were_kept(ledger, tmp_path, suffix, save, options):
    ledger.create_budget("small", cost(1))
    save(frame := pd.DataFrame(people()), first := tmp_path / f"first{suffix}")
    save(frame[1:], later := tmp_path / f"later{suffix}")
    count(first, budget="small", **options)
    with closing(sqlite3.connect(ledger.path)) as database, database:
        database.execute("DELETE FROM layouts")
    for source, reading in ((later, options), *[(frame, {})] * (not options)):
        with pytest.raises(hs.InputError, match="give --budget small"):
            count(source, **reading)
    assert count({"patient": [1]}, "patient")["budget"] == "default"


@pytest.mark.parametrize("check", [True, False])
def test_a_publication_and_its_check_refuse_alike(small, check):
    tables = {"all": {"sql": "SELECT COUNT(*) FROM t"}}
    with pytest.raises(hs.InputError, match="give --budget small"):
        hs.run({"source": people(), "name": "t", "person": "id", "epsilon": 1, "tables": tables}, check=check)


AS_PUBLIC = {
    "groups": lambda t, other: t.group_by("pay").agg(hs.count()).publish(groups=other),
    "groups with totals": lambda t, other: (
        t.group_by("pay").agg(hs.count()).publish(groups=other, totals=True)
    ),
    "joined to the rows": lambda t, other: (
        t.join(hs.public(other, name="o"), "pay").agg(hs.count()).publish()
    ),
    "joined to the result": lambda t, other: t.sql(
        "SELECT o.id, n FROM (SELECT pay, COUNT(*) AS n FROM t GROUP BY pay) r JOIN o ON r.pay = o.pay",
        tables={"o": hs.public(other)},
    ),
}


@pytest.mark.parametrize("use", AS_PUBLIC.values(), ids=AS_PUBLIC)
def test_neither_a_copy_nor_another_charged_table_is_public(table, tmp_path, use):
    with pytest.raises(hs.InputError, match="cannot come from the private table t:"):
        use(hs.protect(table, "id", name="t"), shutil.copy(table, tmp_path))
    count(table)
    with pytest.raises(hs.InputError, match="which the ledger has charged"):
        use(hs.protect(people(), "id", name="t"), table)


@pytest.mark.parametrize("use", AS_PUBLIC.values(), ids=AS_PUBLIC)
def test_a_charged_file_is_not_public_when_copied_or_grown_and_renamed(table, tmp_path, use):
    count(table)
    copy = shutil.copy(table, tmp_path)
    table.write_text(table.read_text() + "999,5\n")
    for other in (copy, table.rename(tmp_path / "rotated.csv")):
        with pytest.raises(hs.InputError, match="which the ledger has charged"):
            use(hs.protect(people(), "id", name="t"), other)
    (tmp_path / "list.csv").write_text("id,pay\n0,0\n7,1\n")
    assert use(hs.protect(people(), "id", name="t"), tmp_path / "list.csv").receipt["id"] == 2


@pytest.mark.parametrize("use", ["JOIN o USING (pay)", "GROUP BY pay"])
def test_what_is_declared_private_is_not_public_in_a_query_that_leaves_it_out(table, tmp_path, ledger, use):
    sql, copy = f"SELECT COUNT(*) FROM t {use}", shutil.copy(table, tmp_path)
    declared = {"unread": hs.protect(table, "id"), "o": hs.public(copy)}
    with pytest.raises(hs.InputError, match="private table unread"):
        hs.protect(people(), "id", name="t").sql(sql, tables=declared, groups=copy if "BY" in use else None)
    sources = {"t": {"source": people()}, "o": {"source": copy, "public": True}}
    tables = {
        "a": {"sql": "SELECT COUNT(*) FROM people"},
        "b": {"sql": "SELECT COUNT(*) FROM t JOIN o USING (pay)"},
    }
    with pytest.raises(hs.InputError, match="private table people"):
        hs.run({"source": table, "person": "id", "epsilon": 1, "sources": sources, "tables": tables})
    assert ledger.releases() == []


@pytest.mark.parametrize("first", ["small", "default"])
@pytest.mark.parametrize("rows", [200, 201], ids=["a copy", "a later export"])
def test_a_join_does_not_take_a_new_source_to_its_budget_unasked(table, ledger, tmp_path, first, rows):
    for name in ("small", "other"):
        ledger.create_budget(name, cost(5))
    count(table, budget=first)
    count(other := saved(pd.DataFrame({"id": [1], "team": "a"}), tmp_path / "other.parquet"), budget="other")
    joined = hs.protect(write_people(tmp_path / "new.csv", rows), "id").join(hs.protect(other, "id"), "id")
    with pytest.raises(hs.InputError, match=f"--budget {first}"):
        joined.agg(hs.count()).publish()
    assert joined.agg(hs.count()).publish(budget="other").receipt["budget"] == "other"


@pytest.mark.parametrize("earlier", ["id,town,age,job\n1,a,2,b\n", "id,pay,job\n1,2,b\n"])
def test_a_known_path_does_not_hide_another_budget_s_rows(table, ledger, tmp_path, earlier):
    (scratch := tmp_path / "scratch.csv").write_text(earlier)
    count(scratch)
    ledger.create_budget("small", cost(1))
    count(table, budget="small")
    for rows, cause in ((200, "looks like a copy"), (201, "are like those")):
        with pytest.raises(hs.InputError, match=cause):
            count(write_people(scratch, rows))
    assert count(scratch, budget="default")["budget"] == "default"


def test_a_link_that_has_come_into_a_charged_folder_is_in_its_budget(table, ledger, tmp_path):
    ledger.create_budget("folder", cost(9))
    count(table.parent, budget="folder")
    (link := table.with_name("new.csv")).symlink_to(write_people(tmp_path / "elsewhere.csv", 7))
    assert count(link)["budget"] == "folder"


def test_a_broken_link_does_not_hide_a_charged_folder_s_new_file(table, ledger):
    ledger.create_budget("folder", cost(9))
    count(table.parent, budget="folder")
    table.with_name("latest.csv").symlink_to("gone.csv")
    assert count(write_people(table.with_name("new.csv"), 7))["budget"] == "folder"


def test_copies_of_a_folder_s_small_file_and_of_one_that_has_grown_are_not_public(table, tmp_path):
    for size in range(1, 30):
        write_people(table.with_name(f"{size}.csv"), size)
    table.with_name("open.csv").write_text("id,pay\n999,1")
    count(table.parent)
    (grown := tmp_path / "grown.csv").write_text("id,pay\n999,1\n998,2")
    asked = hs.protect({"who": [1], "pay": [1]}, "who", budget="default").group_by("pay").agg(hs.count())
    for copy in (write_people(tmp_path / "copy.csv", 2), grown):
        with pytest.raises(hs.InputError, match="cannot come from the private table"):
            asked.publish(groups=copy)


@pytest.mark.parametrize("option", ["--out", "--measurements"])
def test_a_stored_release_is_not_written_over_a_source(small, table, option):
    before = table.read_bytes()
    refusal = CliRunner().invoke(cli.app, ["release", "show", "1", option, str(table)]).exception
    assert "a source that the ledger has charged" in str(refusal)
    assert table.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_in_another_encoding_is_named_as_the_cause(tmp_path):
    with pytest.raises(hs.InputError, match="not valid UTF-8"):
        count(write_people(tmp_path / "caf\udce9.csv"))


def test_a_file_that_was_written_again_is_still_known_by_its_copies_and_links(small, table, ledger, tmp_path):
    (link := tmp_path / "link.csv").hardlink_to(table)
    write_people(table, 150)
    asked = hs.protect({"who": [1], "pay": [1]}, "who", budget="default").group_by("pay").agg(hs.count())
    with pytest.raises(hs.InputError, match="cannot come from the private table"):
        asked.publish(groups=write_people(tmp_path / "copy.csv", 150))
    for source in (link, tmp_path / "lin*.csv"):
        with pytest.raises(hs.InputError, match="belongs to the budget 'small'"):
            count(source, budget="default")


def test_python_does_not_write_over_a_source_either(small, table):
    with pytest.raises(hs.InputError, match="a source that the ledger has charged"):
        hs.release(1).write(table)


def test_an_empty_budget_or_period_is_not_taken_for_none(table):
    with pytest.raises(hs.InputError, match="name of a budget"):
        hs.protect(table, "id").agg(hs.count()).publish(budget="")
    tables = {"all": {"sql": "SELECT COUNT(*) FROM people"}}
    with pytest.raises(hs.InputError, match="period"):
        hs.run({"source": table, "person": "id", "epsilon": 1, "tables": tables}, period="")


def test_a_utf_16_file_that_has_grown_begins_like_the_earlier_one(tmp_path):
    (path := tmp_path / "t.csv").write_text("id\n1\n", "utf-16")
    before = likenesses(path)
    path.write_text("id\n1\n2\n", "utf-16")
    assert before <= likenesses(path, earlier=True)


def test_a_link_keeps_its_budget_wherever_it_is_pointed(table, ledger, tmp_path):
    ledger.create_budget("linked", cost(9))
    (link := tmp_path / "latest.csv").symlink_to(table)
    count(link, budget="linked")
    link.unlink()
    link.symlink_to(write_people(tmp_path / "later.csv", 7))
    with pytest.raises(hs.InputError, match="belongs to the budget 'linked'"):
        count(link, budget="default")


def test_an_answer_of_format_1_about_a_folder_s_version_is_not_trusted(table):
    def earlier(source):
        return Origin(Source(source, version="1"), (), by_period=False, is_public=False).earlier_state

    assert (earlier(table), earlier(table.parent)) == ("named 1", None)


def exported(path, rows=200):
    pd.DataFrame(people(rows)).assign(team="a").to_csv(path, index=False)
    return path


@pytest.mark.parametrize("use", AS_PUBLIC.values(), ids=AS_PUBLIC)
def test_a_later_export_or_a_converted_copy_is_not_public(tmp_path, ledger, use):
    count(january := exported(tmp_path / "january.csv"))
    february = pd.DataFrame({"Pay": [1], "ID": [900], "team": "b", "new": 0})
    for other in (february, saved(pd.read_csv(january), tmp_path / "january.parquet")):
        with pytest.raises(hs.InputError, match=r"has the columns of the private table .*january"):
            use(hs.protect(people(), "id", name="t"), other)
    assert len(ledger.releases()) == 1
    use(hs.protect(people(), "id", name="t"), february.drop(columns="team"))
    assert len(ledger.releases()) == 2


@pytest.mark.parametrize("is_read", [True, False])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT team, COUNT(*) FROM t JOIN o USING (team) GROUP BY team",
        "SELECT o.id, n FROM (SELECT team, COUNT(*) AS n FROM t GROUP BY team) r JOIN o ON r.team = o.team",
        "SELECT team, COUNT(*) FROM t GROUP BY team -- listed",
        "SELECT team, COUNT(*) FROM t GROUP BY ROLLUP (team) -- listed",
        "SELECT team, pay, pay > 5, pay > 9, COUNT(*) FROM t GROUP BY 1, 2, 3, 4 -- listed",
    ],
)
def test_an_export_is_not_public_even_before_any_charge(tmp_path, ledger, sql, is_read):
    january, february = exported(tmp_path / "january.csv"), tmp_path / "february.csv"
    february.write_text("from,1 Feb,to,29 Feb\nid,pay,team,new\n900,1,b,0\n")
    source, person = (january, "id") if is_read else ({"who": [1], "team": ["a"], "pay": [1]}, "who")
    read = hs.protect(source, person, name="t")
    tables = {"u": hs.protect(january, "id")} | ({} if "listed" in sql else {"o": hs.public(february)})
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        read.sql(sql, tables=tables, groups=february if "listed" in sql else None)
    assert ledger.releases() == []


def test_a_public_table_may_have_the_keys_of_one_without_ids_beside_another_column():
    keys = pd.DataFrame({"region": ["n"], "sex": "f", "age": 30})
    table, census = hs.protect(keys, one_row_per_person=True, name="t"), keys.assign(population=9)
    assert len(table.join(hs.public(census), list(keys)).agg(hs.count()).publish().rows()) == 1
    assert len(table.group_by(*keys).agg(hs.count()).publish(groups=census).rows()) == 1
    with pytest.raises(hs.InputError, match="add or remove a column"):
        table.group_by(*keys).agg(hs.count()).publish(0.5, groups=keys.reset_index())


def test_a_dictionary_of_all_the_columns_is_no_list_of_groups(tmp_path):
    frame = pd.read_csv(exported(tmp_path / "january.csv"))
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        hs.protect(frame, "id").group_by("team").agg(hs.count()).publish(groups=frame.to_dict("list"))


def test_a_version_ties_values_to_their_columns_however_those_are_spelled():
    def sums(**columns):
        table = hs.protect({"id": [1], **columns}, "id", version="1")
        return table.agg(hs.sum("cost"), hs.sum("pay")).publish().receipt["id"]

    assert sums(cost=[10], pay=[90]) == sums(cost=[10], Pay=[90])
    with pytest.raises(hs.InputError, match="has changed"):
        sums(cost=[90], Pay=[10])


def test_a_copy_is_not_joined_to_a_result_of_a_table_whose_header_is_hard_to_find(tmp_path, ledger):
    plain = exported(tmp_path / "plain.csv")
    (titled := tmp_path / "titled.csv").write_text("Staff survey,2024,exported\n" + plain.read_text())
    table, copy = hs.protect(titled, one_row_per_person=True, name="t"), hs.public(pd.read_csv(plain))
    sql = "SELECT o.id FROM (SELECT team, COUNT(pay) FROM t GROUP BY team) r JOIN o ON r.team = o.team"
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        table.sql(sql, tables={"o": copy})
    assert ledger.releases() == []


def test_a_source_whose_columns_the_ledger_lacks_is_read_for_them(tmp_path):
    charged = [Paid(str(exported(tmp_path / "january.csv")), "default", None)]
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        require_no_export("February", ["id", "pay", "team"], charged)


def test_every_combination_of_all_the_columns_is_a_list_of_groups():
    values = {"region": ["n", "s"], "sex": ["f", "m"], "age": ["old", "young"]}
    grid = pd.DataFrame(product(*values.values()), columns=list(values))
    table = hs.protect(pd.concat([grid, grid]), one_row_per_person=True, name="t")
    assert len(table.group_by(*values).agg(hs.count()).publish(groups=grid).rows()) == 8
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        table.group_by(*values).agg(hs.count()).publish(0.5, groups=grid[:7])
    assert len(table.group_by(*values).agg(hs.count()).publish(groups=grid[:4]).rows()) == 4
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        table.group_by(*values).agg(hs.count()).publish(groups=grid[:2])
    sql = "SELECT region, sex AS gender, age, COUNT(*) FROM t GROUP BY ROLLUP (region), sex, age"
    assert len(table.sql(sql, groups=values).rows()) >= 12


def test_public_frames_that_swap_their_columns_are_other_tables():
    def groups(first, second):
        tables = {"a": hs.public({"k": ["k"], first: ["1"]}), "b": hs.public({"k": ["k"], second: ["7"]})}
        sql = "SELECT x, COUNT(*) FROM t JOIN a USING (k) JOIN b USING (k) GROUP BY x"
        return [row["x"] for row in table.sql(sql, tables=tables).rows()]

    table = hs.protect({"id": range(500), "k": ["k"] * 500}, "id", name="t", version="1")
    assert (groups("x", "y"), groups("y", "x")) == (["1"], ["7"])


def test_a_table_s_budget_does_not_take_in_another_budget_s_next_export(ledger, tmp_path):
    for name in ("clinics", "shop"):
        ledger.create_budget(name, cost(5))
    visits = {"patient": [1], "clinic": ["a"], "minutes": [5]}
    hs.protect(visits, "patient", budget="clinics").agg(hs.count()).publish()
    sales = {"sales": hs.protect({"customer": [1]}, "customer", budget="shop")}
    later = hs.protect(visits | {"minutes": [6]}, "patient", name="later")
    with pytest.raises(hs.InputError, match="which the budget 'clinics' pays for"):
        later.sql("SELECT COUNT(*) FROM later", tables=sales)
    assert later.sql("SELECT COUNT(*) FROM later", tables=sales, budget="shop").receipt["budget"] == "shop"


def test_a_copy_does_not_follow_the_table_that_it_is_joined_to(ledger, tmp_path):
    for name in ("clinics", "shop"):
        ledger.create_budget(name, cost(5))
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.executescript(
            "CREATE TABLE a AS SELECT 1 id, 2 b, 3 c; CREATE TABLE x AS SELECT 1 id, 2 y, 3 z"
        )
    hs.protect(tmp_path / "a.db", "id", sheet="a", budget="clinics").agg(hs.count()).publish()
    copy = hs.protect(shutil.copy(tmp_path / "a.db", tmp_path / "b.db"), "id", sheet="x")
    with pytest.raises(hs.InputError, match="looks like a copy"):
        hs.protect({"id": [1]}, "id", budget="shop").join(copy, "id").agg(hs.count()).publish()


def test_an_export_among_other_tables_is_no_list_of_groups_under_an_alias(tmp_path):
    january = exported(tmp_path / "january.csv")
    with closing(sqlite3.connect(path := tmp_path / "export.db")) as database:
        pd.read_csv(january).to_sql("people", database, index=False)
        database.execute("CREATE TABLE notes (note)")
    count(january)
    table = hs.protect({"who": [1], "unit": ["a"]}, "who", name="t")
    with pytest.raises(hs.InputError, match="has the columns of the private table"):
        table.sql("SELECT unit AS team, COUNT(*) FROM t GROUP BY 1", groups=path)


def test_a_kept_table_goes_by_the_file_that_its_path_leads_to_now(tmp_path, ledger, monkeypatch):
    ledger.create_budget("own", cost(9))
    (tmp_path / "t.csv").write_text("id\n1\n")
    monkeypatch.chdir(tmp_path)
    asked = hs.protect("t.csv", "id").agg(hs.count())
    assert asked.publish(1).receipt["budget"] == "default"
    (other := tmp_path / "other").mkdir()
    count(write_people(other / "t.csv", 7), budget="own")
    monkeypatch.chdir(other)
    assert asked.publish(0.5).receipt["budget"] == "own"


def test_the_hashes_that_a_ledger_keeps_of_columns_never_change():
    stored = {hashlib.sha256(name).hexdigest()[:16] for name in (b"'id'", b"'netpay'")}
    assert Layout.of(["_id", " Net-Pay"], None).columns == stored


def test_a_version_tells_apart_columns_that_differ_only_in_their_gaps():
    def sums(columns):
        return (
            hs.protect({"id": [1], **columns}, "id", version="1").agg(*map(hs.sum, ("a-b", "a_b"))).publish()
        )

    sums({"a-b": [1], "a_b": [9]})
    with pytest.raises(hs.InputError, match="has changed"):
        sums({"a_b": [1], "a-b": [9]})


def test_an_empty_version_is_refused(table):
    with pytest.raises(hs.InputError, match="version is empty"):
        count(table, version=" ")


def test_a_view_that_joins_a_table_moves_with_it(ledger):
    for name in "ab":
        ledger.create_budget(name, cost(9))
    for source, place in (("spark:t", "files"), ("spark:v", within("files"))):
        request = Request(cost(1), "a count", "a", sources=(source,), places={source: [place]})
        ledger.answer(request, lambda: None, lambda *_: b"")
    assert ledger.move_source("spark:t", "b") == {"spark:t": "a", "spark:v": "a"}


@pytest.mark.parametrize(
    "listed",
    [
        lambda frame: frame.to_dict("records"),
        lambda frame: {"team": frame},
        lambda frame: {"team": frame.to_dict("records")},
        lambda frame: [frame.team.to_numpy()],
        lambda frame: [frame.team.unique],
        lambda frame: {"team": frame.team.value_counts()},
        lambda frame: {"team": frame.groupby("team")},
        lambda frame: {"team": frame.to_records()},
        lambda frame: pd.DataFrame({"team": frame.to_dict("records")}),
        lambda frame: pl.from_pandas(frame).select(pl.col("team").value_counts()),
        lambda frame: pl.from_pandas(frame).select(pl.col("team").value_counts()).to_arrow(),
    ],
)
def test_whole_rows_and_columns_are_not_taken_for_the_values_of_groups(ledger, listed):
    frame = pd.DataFrame(people(3)).assign(team="a")
    with pytest.raises(hs.InputError, match=r"in place of a value|not a whole table|Series' index"):
        hs.protect(frame, "id").group_by("team").agg(hs.count()).publish(groups=listed(frame))
    assert ledger.releases() == []


@pytest.mark.parametrize(("name", "save"), [("g.parquet", "write_parquet"), ("g.jsonl", "write_ndjson")])
def test_records_in_a_file_are_no_groups(tmp_path, name, save):
    frame = pl.DataFrame({"id": [1, 2], "team": ["a", "b"]})
    getattr(frame.select(pl.col("team").value_counts()), save)(tmp_path / name)
    with pytest.raises(hs.InputError, match="in place of a value"):
        hs.protect(frame, "id").group_by("team").agg(hs.count()).publish(groups=tmp_path / name)


@pytest.mark.parametrize(
    "groups",
    [
        ["a", pd.NA],
        {"team": np.ma.array(["a", "b"], mask=[0, 1], dtype=object)},
        pl.LazyFrame({"team": ["a", None], "unused": "x"}).with_columns(pl.col("unused").cast(int)),
    ],
)
def test_missing_values_and_unused_columns_are_no_records(groups):
    asked = hs.protect({"id": [1], "team": ["a"]}, "id").group_by("team").agg(hs.count())
    assert asked.publish(groups=groups).columns["team"] == ["a", None]
