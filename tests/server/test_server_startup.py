import pickle
import shutil
import socket
import sqlite3
import ssl
import stat
import subprocess
import sys
from contextlib import closing, contextmanager
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import httpx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushstat as hs
from hushstat.ledger import membership
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.server.app import open_service
from hushstat.server.config import TableConfig, load_config
from hushstat.server.copying import copy_table
from hushstat.server.free_work import checked_job
from hushstat.server.running import check
from hushstat.server.state import owner_token_path
from hushstat.server.worker import WORKER
from tests.backends.conftest import need
from tests.backends.servers import PASSWORD, postgres_programs, postgres_url, running_postgres
from tests.server.serving import NOISE, PURCHASES, as_command, make_budget, make_token, write_config

FIXTURES = Path(__file__).with_name("fixtures")
TABLE = '[tables.t]\nsource = "t.csv"\n'
PEOPLE = TABLE + 'person = "id"\n'


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "hushstat", *map(str, arguments)], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ("", "nothing to serve"),
        ("[tables", "not a TOML file"),
        (TABLE, "say who is protected"),
        (PEOPLE + "public = true", "say who is protected"),
        (PEOPLE + 'hiden = ["x"]', "tables.t.hiden: there is no such field"),
        (PEOPLE + 'hidden = ["nope"]', "no column 'nope'"),
        (PEOPLE + 'hidden = ["ID"]', "cannot be declared or be the person"),
        (PEOPLE + "version = 2024.10", "version: input should be a valid string"),
        (PEOPLE + 'budget = "nope"', "no budget 'nope'"),
        (PEOPLE + "one_row_per_person = true", "several rows"),
        (TABLE + 'person = "gap"', "missing ids"),
        (PEOPLE + 'types = {id = "integer"}', "could merge people"),
        (PEOPLE + 'types = {x = "money"}', "should be 'text', 'integer'"),
        (PEOPLE + 'types = {x = "integer"}', "'1.5', which is not a whole number"),
        (PEOPLE + 'types = {x = "boolean"}', "not true or false"),
        (PEOPLE + 'types = {day = "date"}', "the setting date_format %d/%m/%Y"),
        (PEOPLE + "bounds = {gap = [0, 1]}", "column 'gap' holds 'a'"),
        (PEOPLE + "bounds = {x = [1, 0]}", "from low to high"),
        (PEOPLE + "groups = {x = []}", "needs 1 to 100,000"),
        (PEOPLE + "groups = {x = 3}", "list of values"),
        (PEOPLE + 'groups = {x = "t.csv"}', "cannot come from the private table"),
        (PEOPLE + '[tables.u]\nsource = "t.csv"\npublic = true', "a public table cannot come from"),
        (PEOPLE + 'groups = {x = "later.csv"}', "groups of x has the columns of the private table"),
        (PEOPLE + 'columns = ["x"]\ngroups = {x = "later.csv"}', "rename its column 'id'"),
        (PEOPLE + '[tables.u]\nsource = "later.csv"\npublic = true', "u: it has the columns of the private"),
        (PEOPLE.replace("t.csv", "gone.csv"), "no file at"),
        (NOISE.replace("noise.json", "t.csv"), "not a campaign"),
        (NOISE + NOISE.replace("s.noise", "s.twin"), "same terms"),
        (NOISE.replace("s.noise", 's."a/b"'), "1 to 64 letters"),
    ],
)
def test_a_faulty_configuration_is_refused_and_leaves_no_copy(folder, ledger_path, sections, words):
    (folder / "t.csv").write_text("id,x,day,gap\n1,1.5,01/02/2024,\n1,1,,a\n")
    (folder / "later.csv").write_text("id,x,day,gap\n2,1,,\n")
    with pytest.raises(hs.InputError) as refusal, open_service(load_config(write_config(folder, sections))):
        pass
    assert words in str(refusal.value)
    assert not list(ledger_path.parent.glob("served/*"))


def test_declared_types_read_a_file_as_it_was_saved(serve, folder):
    rows = "".join(f"{i};1.234,5;{i % 2};ja;yes;02/01/2024\r\n" for i in range(300))
    (folder / "t.csv").write_bytes(f"id;Größe;n;word;flag;day\r\n{rows}x;n/a;-;;NA;\r\n".encode("cp1252"))
    types = 'types = {"größe" = "number", n = "integer", flag = "boolean", day = "date"}'
    site = serve(f'{PEOPLE}encoding = "cp1252"\ndecimal = ","\ndate_format = "%d/%m/%Y"\n{types}')
    client = hs.connect(site.url, make_token(5, budget="default"))
    kinds = [column["type"] for column in client.tables()[0]["columns"]]
    assert kinds == ["text", "number", "integer", "text", "boolean", "date"]
    release = client.sql('SELECT n, flag, day, AVG("Größe") AS m FROM t GROUP BY 1, 2, 3', 5)
    assert [(row["n"], row["flag"], str(row["day"])) for row in release.rows()] == [
        (n, True, "2024-01-02") for n in (0, 1)
    ]
    assert release.columns["m"].tolist() == pytest.approx([1234.5] * 2, rel=0.5)


def test_a_source_keeps_the_budget_it_has_outside_the_server(serve, folder):
    make_budget("earlier")
    hs.protect(folder / "purchases.csv", "customer", budget="earlier").agg(hs.count()).publish()
    with pytest.raises(hs.InputError, match="belongs to the budget 'earlier'"):
        serve()


@contextmanager
def own_postgres():
    need(postgres_programs(), "PostgreSQL")
    import psycopg

    with running_postgres() as port, psycopg.connect(url := postgres_url(port), autocommit=True) as database:
        yield url, database


def test_a_postgresql_table_is_copied_and_pinned(serve):
    with own_postgres() as (url, database):
        database.execute(
            "CREATE TABLE t AS SELECT i AS id, 2.5::numeric(9, 2) AS x, DATE '2024-01-02' AS day, "
            "TIMESTAMP '2024-01-02 03:04' AS at, true AS flag, 'a' AS word FROM generate_series(1, 500) i"
        )
        sections = f'[tables.t]\nsource = "{url}?table=t"\nperson = "id"\nbudget = "shoppers"'
        client = hs.connect(serve(sections).url, make_token())
        database.execute("DELETE FROM t WHERE id > 1")
        (row,) = client.sql("SELECT day, at, flag, word, SUM(x) AS s FROM t GROUP BY 1, 2, 3, 4", 1000).rows()
        assert (str(row["at"]), row["flag"], row["s"]) == (
            "2024-01-02 03:04:00",
            True,
            pytest.approx(1250, abs=60),
        )
        with pytest.raises(hs.InputError, match="has changed") as refusal:
            serve(sections)
    assert PASSWORD not in str(refusal.value)


def test_a_version_ties_a_database_s_values_to_their_columns(serve):
    with own_postgres() as (url, database):
        database.execute("CREATE TABLE t AS SELECT 1 AS id, 10 AS net, 90 AS gross")
        serve(sections := f'[tables.t]\nsource = "{url}?table=t"\nperson = "id"')
        for old, new in (("net", "x"), ("gross", "net"), ("x", "gross")):
            database.execute(f"ALTER TABLE t RENAME {old} TO {new}")
        with pytest.raises(hs.InputError, match="has changed"):
            serve(sections)


@pytest.mark.parametrize(("rows", "cause"), [("1,2\n", "looks like a copy"), ("3,4\n", "are like those")])
def test_another_export_is_not_served_on_the_default_unasked(serve, folder, rows, cause):
    (folder / "first.csv").write_text("id,pay\n1,2\n")
    hs.protect(folder / "first.csv", "id", budget="shoppers").agg(hs.count()).publish()
    (folder / "t.csv").write_text(f"id,pay\n{rows}")
    with pytest.raises(hs.InputError, match=f"{cause}.*the setting budget shoppers"):
        serve(PEOPLE)
    serve(PEOPLE + 'budget = "default"')


def test_a_version_holds_a_folder_that_all_the_files_share(serve, folder):
    (year := folder / "d" / "year=2023").mkdir(parents=True)
    pq.write_table(pa.table({"id": [1, 2]}), year / "a.parquet")
    for _ in range(2):
        serve(sections := '[tables.t]\nsource = "d"\nperson = "id"')
    year.rename(year.with_name("year=2024"))
    with pytest.raises(hs.InputError, match="has changed"):
        serve(sections)


def test_the_command_serves_invites_and_cleans_up(folder, ledger_path):
    config = write_config(folder, PURCHASES + NOISE)
    with as_command(config) as (process, url):
        assert url.startswith("http://127.0.0.1:")
        first = hs.connect(url, token := make_token()).sql("SELECT COUNT(*) FROM purchases").rows()
        process.kill()
    (left,) = ledger_path.parent.glob("served/*")
    with as_command(config) as (process, url):
        assert not left.exists()
        assert hs.connect(url, token).sql("SELECT COUNT(*) FROM purchases").rows() == first
        worker, link = command("invite", config, "noise", "--url", url).stdout.splitlines()[1].split(",")
        assert worker == "w1" and hs.crowd.Device(link).report("a", 50)
        for private in (*ledger_path.parent.glob("se*"), owner_token_path()):
            assert stat.S_IMODE(private.stat().st_mode) & 0o077 == 0
    assert process.returncode == 0 and not list(ledger_path.parent.glob("served/*"))
    with Ledger() as ledger:
        assert len(ledger.releases()) == 1


def test_a_port_in_use_is_reported(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = command("serve", write_config(folder, NOISE), "--port", taken.getsockname()[1])
    assert done.returncode == 2 and "Choose another host or port" in done.stderr


def test_it_serves_over_tls(folder):
    need(shutil.which("openssl"), "OpenSSL")
    making = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    naming = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"openssl {making} {naming}".split(), cwd=folder, check=True, capture_output=True)
    with as_command(write_config(folder, NOISE, certificate="cert.pem", private_key="key.pem")) as (_, url):
        trusting = ssl.create_default_context(cafile=folder / "cert.pem")
        assert httpx.get(f"{url}/v1/campaigns/noise", verify=trusting, trust_env=False).status_code == 200
        with pytest.raises(hs.HushstatError, match="certificate verify failed"):
            hs.connect(url, "token")


def test_the_first_stored_formats_still_open(serve, folder, ledger_path):
    shutil.copy(FIXTURES / "campaign.json", folder / "noise.json")
    shutil.copy(FIXTURES / "server-format-1.db", ledger_path.with_name("server.sqlite"))
    shutil.copy(FIXTURES / "device-key-format-1.db", folder / "device.key")
    site = serve(NOISE)
    hs.crowd.Device(f"{site.url}/join/noise", state=folder / "device").report("b", "yes")
    assert [row[:2] for row in site.exported()] == [["w1", "a"], ["w1", "b"]]


def test_the_owner_is_told_of_numbers_that_would_count_as_missing(folder):
    rows = "".join(f"{i};{i},5;{i};town {i};{'n.k.' if i == 3 else i}\n" for i in range(10))
    (folder / "t.csv").write_text("id;pay;age;town;visits\n" + rows)
    done = command("serve", write_config(folder, PEOPLE), "--check")
    pay, visits = (line for line in (done.stdout + done.stderr).splitlines() if "Warning" in line)
    assert done.returncode == 0 and "'pay'" in pay and "the setting decimal" in pay and "'n.k.'" in visits


def test_a_later_export_of_a_served_table_does_not_fall_to_the_default_budget(folder):
    with open_service(load_config(write_config(folder, PURCHASES))):
        pass
    later = folder / "later.csv"
    later.write_text("customer,city,amount,day\n1,York,5,2025-01-01\n")
    (folder / "purchases.csv").unlink()
    with pytest.raises(hs.InputError, match="give --budget shoppers"):
        hs.protect(later, person="customer").agg(hs.count()).publish()


def test_served_tables_of_one_budget_must_spell_their_ids_alike(folder):
    (folder / "t.csv").write_text("id\n7.0\n")
    config = load_config(write_config(folder, PURCHASES + PEOPLE + 'budget = "shoppers"'))
    with pytest.raises(hs.InputError, match="two spellings"), open_service(config):
        pass


def test_two_served_views_of_one_name_do_not_share_a_period(serve):
    with own_postgres() as (url, database):
        sections = ""
        for schema, people in (("north", 30), ("south", 300)):
            database.execute(
                f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.visits AS "
                f"SELECT id, DATE '2024-03-15' AS day FROM generate_series(1, {people}) AS id"
            )
            sections += (
                f'[tables.{schema}]\nsource = "{url}?table=visits&options=-c%20search_path%3D{schema}"\n'
                f'person = "id"\nbudget = "shoppers"\nversion = "{schema}"\ncapacity = 500\n'
                'periods = "day=2024-03"\n'
            )
        client = hs.connect(serve(sections).url, make_token())
    asked = (f"SELECT COUNT(*) FROM {schema}" for schema in ("north", "south"))
    assert [client.sql(text, period="2024-03").receipt["replayed"] for text in asked] == [False, False]


SHOPS = '\n[tables.u]\nsource = "u.csv"\npublic = true\n'


@pytest.mark.parametrize(
    ("column", "rest", "words"),
    [
        ("year", "", "both '2023' and '2023.0'"),
        ("shop", SHOPS, "would not match"),
        ("city", 'groups = {city = ["Leeds"]}', "list 'Leeds', but the data spells it like 'leeds'"),
    ],
)
def test_a_key_in_two_spellings_is_found_at_start_up(folder, column, rest, words):
    def doubts(settings=""):
        sections = f'{PEOPLE}columns = ["{column}"]\n{settings}\n{rest}'
        with open_service(load_config(write_config(folder, sections))) as service:
            return service.tables["t"].doubts

    (folder / "t.csv").write_text("id,year,shop,city\n1,2023,7,leeds\n2,2023.0,7,Leeds\n")
    (folder / "u.csv").write_text("shop,size\n007,1\n")
    with pytest.raises(hs.InputError, match=words) as refusal:
        doubts()
    assert "CAST" not in str(refusal.value)  # the owner writes no query
    if column != "city":
        (warning,) = doubts(f'types = {{{column} = "text"}}')
        assert words in warning
    if column == "year":
        assert doubts('types = {year = "integer"}') == ()


def test_a_file_s_table_is_not_chosen_by_the_columns_that_are_served(folder):
    with closing(sqlite3.connect(folder / "shop.sqlite")) as shop:
        shop.executescript("CREATE TABLE a AS SELECT 1 id, 2 paid; CREATE TABLE b AS SELECT 1 id, 2 refund")
    table = '[tables.t]\nsource = "shop.sqlite"\nperson = "id"\ncolumns = ["paid"]\n'
    config = load_config(write_config(folder, table))
    with pytest.raises(hs.InputError, match="Say which with the setting sheet"), open_service(config):
        pass
    with open_service(load_config(write_config(folder, table + 'sheet = "a"'))) as service:
        assert set(service.tables["t"].columns) == {"id", "paid"}


def test_a_row_of_totals_is_not_served_as_a_person(folder):
    (folder / "staff.csv").write_text("name,pay\nann,1\nbob,2\nTotal,3\n")
    table = '[tables.t]\nsource = "staff.csv"\none_row_per_person = true\ncolumns = ["name", "pay"]\n'
    config = load_config(write_config(folder, table))
    with pytest.raises(hs.InputError, match="row of totals"), open_service(config):
        pass


def test_a_check_finds_a_missing_certificate(folder):
    with pytest.raises(hs.InputError, match="Cannot use the certificate"):
        check(load_config(write_config(folder, NOISE, certificate="cert.pem", private_key="key.pem")))


def test_a_database_s_numbers_that_the_copy_would_round_or_lose_are_refused(serve):
    with own_postgres() as (url, database):
        database.execute(
            "CREATE TABLE a AS SELECT 90071992547409 + i / 100.0 AS id FROM generate_series(1, 9) i; "
            "CREATE TABLE d AS SELECT 123456789012345678::numeric AS id; "
            "CREATE TABLE b AS SELECT 1 AS id, 1e19::numeric(20, 0) AS code; "
            "CREATE TABLE c AS SELECT 7::numeric AS id, 'NaN'::numeric(20, 0) AS code"
        )
        sections = f'[tables.t]\nperson = "id"\nsource = "{url}?table={{}}"'
        for name, cause in (("a", "would merge|more decimals"), ("d", "would merge"), ("b", "over 64 bits")):
            with pytest.raises(hs.InputError, match=cause):
                serve(sections.format(name))
        serve(sections.format("c"))


def test_a_table_can_be_corrected_after_a_check(folder):
    for value in ("oops", "2"):
        (folder / "t.csv").write_text(f"id,x\n1,{value}\n")
        check(config := load_config(write_config(folder, PEOPLE)))
    with open_service(config):
        (folder / "t.csv").write_text("id,x\n1,3\n")
    with pytest.raises(hs.InputError, match="has changed"):
        check(config)


def test_one_file_s_doubled_name_does_not_take_a_column_from_analysts(folder):
    (folder / "people").mkdir()
    (folder / "people/a.csv").write_text("id,city,n\n1,Oslo,1\n")
    (folder / "people/b.csv").write_text("id,city,n,city\n2,Rome,1,Rome\n")
    table = PEOPLE.replace("t.csv", "people")
    with pytest.raises(hs.InputError, match="two columns called 'city'"):
        check(load_config(write_config(folder, table)))
    check(load_config(write_config(folder, table + 'columns = ["n"]')))


def test_decimals_are_copied_as_the_doubles_that_deadlines_allow_for(folder):
    numbers = pa.array([Decimal("1.14")], pa.decimal128(38, 18))
    pq.write_table(pa.table({"id": numbers, "price": numbers}), folder / "t.parquet")
    copy = copy_table(TableConfig(source=str(folder / "t.parquet"), person="id"), folder / "copy.parquet")
    assert [copy.types["id"], copy.types["price"]] == ["DOUBLE"] * 2
    assert pq.read_table(folder / "copy.parquet")["price"].to_pylist() == [1.14]


@pytest.mark.parametrize("header", ["id,w,unit_price", "id,UnitPrice,w"])
def test_one_person_s_file_changes_neither_the_order_nor_the_spelling_of_columns(tmp_path, header):
    (source := tmp_path / "parts").mkdir()
    (source / "a.csv").write_text(f"{header}\n1,2,3\n")
    (source / "b.csv").write_text("id,unit_price,w\n2,2,3\n")
    with pytest.raises(hs.InputError, match="spell or order"):
        copy_table(TableConfig(source=str(source), person="id"), tmp_path / "copy.parquet")
    config = TableConfig(source=str(source), person="id", columns=["unit_price", "w"], hidden=["w"])
    assert [*copy_table(config, tmp_path / "copy.parquet").table.columns] == ["unit_price", "id"]


def test_a_date_whose_name_looks_like_a_call_gives_periods(serve, folder):
    (folder / "t.csv").write_text("id,Date(UTC)\n1,2024-02-01\n2,2024-03-01\n3,2024-04-01\n")
    site = serve(
        PEOPLE + 'budget = "shoppers"\ntypes = {"Date(UTC)" = "date"}\nperiods = "Date(UTC)=2024-03"'
    )
    assert site.ask(make_token(), "SELECT COUNT(*) FROM t", period="2024-03").status_code == 200


@pytest.mark.parametrize("order", [1, -1])
def test_a_table_and_its_view_that_are_dated_or_paid_for_apart_are_refused_at_start_up(serve, order):
    with Ledger() as ledger:
        ledger.create_budget("monthly", Cost(Fraction(1), Fraction(0)), per="month")
    with own_postgres() as (url, database):
        database.execute(
            "CREATE TABLE orders AS SELECT 1 AS id, date '2024-01-05' AS day, date '2024-01-06' AS paid; "
            "CREATE TABLE one AS SELECT 1 AS n; CREATE VIEW payments AS SELECT id, paid FROM orders, one"
        )
        sections = [
            f'[tables.{name}]\nperson = "id"\nsource = "{url}?table={name}"\nbudget = "monthly"\n'
            f'periods = "{column}=2024-01"\n'
            for name, column in (("orders", "day"), ("payments", "paid"))
        ]
        first, second = sections[::order]
        with pytest.raises(hs.InputError, match="shares rows with"):
            serve(first + second.replace("monthly", "shoppers"))
        with pytest.raises(hs.InputError, match="dates the rows"):
            serve(first + second)
        serve(first)
        with pytest.raises(hs.InputError, match="dates the rows"):
            serve(second)


def test_a_query_does_no_work_that_grows_with_a_folder_s_files(serve, folder, monkeypatch):
    sent, run = [], WORKER.run
    for files in (2, 9):
        for i in range(files):
            (part := folder / f"parts{files}" / f"day={i}").mkdir(parents=True)
            (part / "t.csv").write_text(f"id\n{i}\n")
        table = f'source = "parts{files}"\nperson = "id"\nbudget = "shoppers"\nversion = "{files}"'
        site, token = serve(f"[tables.t]\n{table}"), make_token()
        with monkeypatch.context() as patch:
            patch.setattr(membership, "sharing", lambda *_, **__: pytest.fail("The files were looked at."))
            patch.setattr(WORKER, "run", lambda *task: sent.append(task) or run(*task))
            assert site.ask(token, "SELECT COUNT(*) FROM t").status_code == 200
    few, many = (len(pickle.dumps(task[3])) for task in sent if task[1] is checked_job)
    assert few == many


def test_a_check_leaves_no_mark_on_a_table(folder):
    (folder / "t.csv").write_text("id,x,y\n1,2,3\n")
    for settings in (PEOPLE + 'budget = "shoppers"', TABLE + "public = true"):
        check(load_config(write_config(folder, settings)))
    with Ledger() as ledger:
        assert ledger.paid_for() == []
