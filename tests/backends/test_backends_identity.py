"""One name can mean many tables, and one table has many names."""

from datetime import date

import pyarrow as pa
import pytest

import hushstat as hs
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.sources.identity import footprint
from tests.ledger.ledger_helpers import cost

PATIENTS = pa.table({"id": range(50), "ward": ["a", "b"] * 25})


def count(source, *keys, version=None, budget=None, **options):
    table = hs.protect(source, "id", version=version, budget=budget)
    return table.group_by(*keys).agg(hs.count()).publish(**options).receipt


def test_another_role_or_search_path_is_another_table(postgres):
    source = postgres.place(PATIENTS)
    name = source.rpartition("=")[2]
    postgres.execute(f"CREATE SCHEMA of_{name}; GRANT USAGE ON SCHEMA of_{name} TO reader")
    postgres.execute(f"CREATE TABLE of_{name}.{name} AS TABLE {name}")
    others = [postgres.source(name, "visitor"), f"{source}&options=-c%20search_path%3Dof_{name}"]
    assert [count(one, version="1")["id"] for one in [source, *others, source, *others]] == [1, 2, 3] * 2


def test_a_version_holds_a_postgres_table_to_the_columns_that_are_read(postgres):
    source = postgres.place(PATIENTS)
    name = source.rpartition("=")[2]
    count(source, version="1")
    postgres.execute(f"UPDATE {name} SET ward = 'c' WHERE id < 9")  # which also moves those rows
    assert count(source, version="1")["replayed"]
    postgres.execute(f"INSERT INTO {name} VALUES (50, 'a')")
    with pytest.raises(hs.InputError, match="new version"):
        count(source, version="1")
    assert count(source, version="2")["id"] == 2


@pytest.mark.parametrize("spelling", ["public.{}", "{upper}", "%22{}%22", "{}_view"])
def test_a_postgres_table_is_known_by_any_spelling(postgres, spelling):
    source = postgres.place(PATIENTS)
    name = source.rpartition("=")[2]
    postgres.execute(f"CREATE VIEW {name}_view AS TABLE {name}")
    other = postgres.source(spelling.format(name, upper=name.upper()))
    with pytest.raises(hs.InputError, match="cannot come from the private table"):
        count(source, "ward", groups=other)
    with Ledger() as ledger:
        ledger.create_budget("small", Cost(1))
    count(source, "ward", budget="small", groups=postgres.place(pa.table({"ward": ["a"]})))
    with pytest.raises(hs.BudgetExhausted, match="'small'"):
        count(other)


def test_spark_tables_go_by_their_database_and_frames_by_their_rows(spark):
    frame = spark.createDataFrame(PATIENTS)
    try:
        for database in ("north", "south"):
            spark.sql(f"CREATE DATABASE {database}")
            spark.catalog.setCurrentDatabase(database)
            frame.write.saveAsTable("patients")
            assert [count("spark:patients", version="1")["replayed"] for _ in range(2)] == [False, True]
        spark.sql("INSERT INTO patients VALUES (50, 'a')")
        with pytest.raises(hs.InputError, match="new version"):
            count("spark:patients", version="1")
        with pytest.raises(hs.InputError, match="cannot come from the private table"):
            count("spark:patients", "ward", groups="spark:South.Patients")
    finally:
        spark.catalog.setCurrentDatabase("default")
    assert [count(one, version="1")["replayed"] for one in (frame, frame.repartition(3))] == [False, True]
    with pytest.raises(hs.InputError, match="new version"):
        count(frame.limit(10), version="1")


def test_a_period_on_every_engine(place):
    days = [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 29), date(2024, 3, 1)] * 25
    with Ledger() as ledger:
        ledger.create_budget("b", Cost(10**6), per="month")
    table = hs.protect(place({"day": days}), one_row_per_person=True, name="t", budget="b")
    assert table.agg(hs.count()).publish(10**6, period="day=2024-02").rows()[0]["count"] == 50


def test_a_later_partition_and_a_view_that_joins_belong_to_the_charged_table(postgres):
    postgres.execute(
        "CREATE TABLE stays (id int, ward text) PARTITION BY LIST (ward);"
        "CREATE TABLE stays_a PARTITION OF stays FOR VALUES IN ('a'); INSERT INTO stays VALUES (1, 'a');"
        "CREATE TABLE stay_wards AS SELECT 'a' AS ward;"
        "CREATE VIEW stays_joined AS SELECT * FROM stays JOIN stay_wards USING (ward);"
        "GRANT SELECT ON stays, stay_wards, stays_joined TO reader"
    )
    with Ledger() as ledger:
        ledger.create_budget("own", Cost(9))
    count(postgres.source("stays"), budget="own")
    postgres.execute(
        "CREATE TABLE stays_b PARTITION OF stays FOR VALUES IN ('b'); INSERT INTO stays VALUES (2, 'b');"
        "GRANT SELECT ON stays_b TO reader"
    )
    for other in map(postgres.source, ("stays_b", "stays_joined")):
        with pytest.raises(hs.InputError, match="which the ledger has charged"):
            count(PATIENTS, "ward", groups=other, budget="default")
        assert count(other)["budget"] == "own"
    assert count(PATIENTS, "ward", groups=postgres.source("stay_wards"), budget="default")["groups"] == 1


def test_tables_are_not_read_as_another_role_or_on_another_search_path(postgres):
    source = postgres.place(PATIENTS)
    table, sql = hs.protect(source, "id", name="a"), "SELECT COUNT(*) FROM a JOIN b USING (id)"
    for other in (
        postgres.source(source.rpartition("=")[2], "visitor"),
        f"{source}&options=-csearch_path%3Dx",
    ):
        with pytest.raises(hs.InputError, match="through one connection"):
            table.sql(sql, tables={"b": hs.protect(other, "id")})
    assert table.sql(sql, tables={"b": hs.protect(f"{source}&connect_timeout=9", "id")}).receipt["id"] == 1


def test_a_raised_limit_does_not_make_another_table(postgres):
    source = postgres.place(PATIENTS)
    limits = ("", "&options=-c%20statement_timeout%3D9s", "&options=-cwork_mem%3D9MB%20--lock_timeout%3D9s")
    limits += ("&options=--work-mem%3D9MB%20-chash_mem_multiplier%3D4", "&application_name=run7")
    assert {count(source + one, version="1")["id"] for one in limits} == {1}


def test_a_policy_can_pick_rows_by_the_application_s_name(postgres):
    source = postgres.place(PATIENTS)
    name = source.rpartition("=")[2]
    postgres.execute(
        f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY;"
        f"CREATE POLICY own ON {name} USING (ward = current_setting('application_name'))"
    )
    assert [count(f"{source}&application_name={ward}", version="1")["id"] for ward in "aba"] == [1, 2, 1]


def test_a_spark_catalog_goes_by_where_it_leads_and_not_by_its_password(spark):
    def counted(database, password):
        session, url = spark.newSession(), f"jdbc:derby:memory:{database};create=true;password={password}"
        catalog = "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
        for key, value in {"": catalog, ".url": url, ".password": password}.items():
            session.conf.set(f"spark.sql.catalog.shop{key}", value)
        session.createDataFrame([(1,)], "ID int").write.jdbc(url, "VISITS", mode="ignore")
        return count("spark:shop.APP.VISITS", version="1")["id"]

    spark._jvm.System.setProperty("derby.stream.error.field", "java.lang.System.err")  # or it leaves a log
    try:
        assert [counted(*one) for one in (("north", "x"), ("south", "x"), ("north", "y"))] == [1, 2, 1]
    finally:
        spark.createDataFrame([], "id int")  # which makes it the active session again


@pytest.mark.parametrize("is_cached", [False, True])
def test_what_spark_derives_from_private_files_is_no_list_of_groups(spark, tmp_path, is_cached):
    spark.createDataFrame(PATIENTS).write.parquet(folder := str(tmp_path / "patients"))
    spark.createDataFrame(PATIENTS).write.parquet(folder, mode="append")
    (frame := spark.read.parquet(folder)).createTempView("seen")
    first = frame.inputFiles()[0]
    spark.sql("CREATE TEMP VIEW wards AS SELECT explode((SELECT collect_set(ward) FROM seen)) AS ward")
    try:
        for private in (
            frame.cache() if is_cached else frame,
            "spark:seen",
            f"spark:parquet.`file://{folder}`",
        ):
            for groups in ("spark:wards", frame.select("ward").distinct(), spark.read.parquet(first)):
                with pytest.raises(hs.InputError, match="cannot come from the private table"):
                    count(private, "ward", groups=groups)
    finally:
        frame.unpersist()
        for name in ("wards", "seen"):
            spark.catalog.dropTempView(name)


def test_a_joined_spark_frame_s_own_keys_are_no_list_of_groups_but_its_lookup_is(spark, tmp_path):
    spark.createDataFrame([("a",), ("b",)], "ward string").write.parquet(folder := str(tmp_path / "wards"))
    joined = spark.createDataFrame(PATIENTS).join(wards := spark.read.parquet(folder), "ward", "left")
    with pytest.raises(hs.InputError, match="cannot come from the private table"):
        count(joined, "ward", groups=joined.select("ward").distinct())
    assert count(joined, "ward", groups=wards)["groups"] == 2


def test_a_spark_view_of_one_table_claims_it_unless_it_is_temporary(spark, tmp_path):
    for kind in ("TEMP VIEW", "VIEW"):
        spark.createDataFrame(PATIENTS).write.parquet(folder := str(tmp_path / kind))
        spark.sql(f"CREATE {kind} claiming AS WITH c AS (SELECT * FROM parquet.`{folder}`) SELECT * FROM c")
        try:
            count("spark:claiming")
            with Ledger() as ledger:
                assert bool(ledger.sharing(folder, footprint(folder))) == (kind == "VIEW")
        finally:
            spark.sql("DROP VIEW claiming")


@pytest.fixture
def views_dropped(spark):
    """Other tests share the session."""
    yield
    for row in spark.sql("SHOW VIEWS").collect():
        spark.sql(f"DROP VIEW {row.viewName}")


@pytest.mark.usefixtures("views_dropped")
def test_a_spark_view_keeps_its_claim_when_its_table_is_written_again(spark):
    spark.createDataFrame(PATIENTS).write.saveAsTable("reloaded")
    spark.sql("CREATE VIEW picked AS SELECT id FROM reloaded WHERE ward IN (SELECT * FROM VALUES 'a', 'b')")
    count("spark:picked")
    spark.sql("INSERT OVERWRITE reloaded VALUES (1, 'a')")
    for groups in ("spark:reloaded", spark.table("reloaded").select("ward")):
        with pytest.raises(hs.InputError, match="which the ledger has charged"):
            count(PATIENTS, "ward", groups=groups)


@pytest.mark.usefixtures("views_dropped")
def test_spark_views_do_not_share_a_budget_for_a_list_of_values(spark):
    for name in ("nurses", "pupils"):
        with Ledger() as ledger:
            ledger.create_budget(name, cost(9))
        spark.createDataFrame(PATIENTS).write.saveAsTable(name)
        spark.sql(f"CREATE VIEW some_{name} AS SELECT * FROM {name} WHERE ward IN (SELECT * FROM VALUES 'a')")
        assert count(f"spark:some_{name}", budget=name)["budget"] == name


def test_the_folder_above_a_spark_frame_s_parts_is_no_list_of_groups(spark, tmp_path):
    spark.createDataFrame(PATIENTS).selectExpr("*", "id % 2 AS m").write.parquet(
        folder := str(tmp_path / "visits"), partitionBy="m"
    )
    stacked = spark.read.parquet(f"{folder}/m=0").union(spark.read.parquet(f"{folder}/m=1"))
    with pytest.raises(hs.InputError, match="cannot come from the private table"):
        count(stacked, "ward", groups=spark.read.parquet(folder).select("ward"))


def test_a_frame_from_spark_s_newer_reader_is_known_by_its_files(spark, tmp_path):
    spark.createDataFrame(PATIENTS).write.parquet(folder := str(tmp_path / "patients"))
    spark.createDataFrame(PATIENTS).write.parquet(other := str(tmp_path / "others"))
    wards = spark.read.parquet(folder, other).select("ward")
    spark.conf.set("spark.sql.sources.useV1SourceList", "")
    try:
        for private in (one := spark.read.parquet(folder), one.union(spark.read.parquet(other))):
            with pytest.raises(hs.InputError, match="cannot come from the private table"):
                count(private, "ward", groups=wards)
    finally:
        spark.conf.unset("spark.sql.sources.useV1SourceList")


@pytest.mark.usefixtures("views_dropped")
def test_a_spark_table_keeps_its_budget_when_its_files_are_named(spark):
    spark.createDataFrame(PATIENTS).write.saveAsTable("filed")
    folder = spark.table("filed").inputFiles()[0].removeprefix("file://").rpartition("/")[0]
    with Ledger() as ledger:
        ledger.create_budget("own", Cost(9))
    count("spark:filed", budget="own")
    spark.sql("CREATE VIEW refiled AS SELECT id FROM filed")
    others = f"spark:parquet.`{folder}`", f"spark:`parquet`.`{folder}/*.parquet`", folder
    others += (f"spark:parquet.`{folder[:-1]}{{d,x}}`", "spark:refiled")
    assert {count(other)["budget"] for other in others} == {"own"}


@pytest.fixture
def view(spark):
    spark.createDataFrame(PATIENTS).createTempView("reused")
    yield "spark:reused"
    spark.catalog.dropTempView("reused")


def test_a_spark_table_is_not_read_in_another_session_than_it_was_looked_up_in(spark, view):
    other = spark.newSession()
    other.range(50).createTempView("reused")
    frame = hs.protect(other.range(50), "id")
    spark.sql("SELECT 1")  # which makes it the active one
    with pytest.raises(hs.InputError, match="one Spark session"):
        hs.protect(view, "id", name="a").sql("SELECT COUNT(*) FROM a JOIN b USING (id)", tables={"b": frame})


def test_a_temporary_view_s_name_does_not_choose_a_budget_for_other_rows(view):
    with Ledger() as ledger:
        for name in ("north", "south"):
            ledger.create_budget(name, Cost(9))
    count(view, budget="north")
    assert count(view)["budget"] == "north"
    count(PATIENTS, budget="south")
    with pytest.raises(hs.InputError, match="are like those of"):
        count(view)


def test_a_version_notices_a_microsecond_in_spark(spark):
    def counted(fraction):
        frame = spark.sql(f"SELECT id, TIMESTAMP_NTZ'2024-01-01 00:00:00.{fraction}' AS at FROM range(9)")
        return hs.protect(frame, "id", version="1").where("at > '2024-01-01'").agg(hs.count()).publish()

    counted("000001")
    with pytest.raises(hs.InputError, match="new version"):
        counted("000000")
