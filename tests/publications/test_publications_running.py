"""The file, the charge and the folder."""

import json
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat.cli import app
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost
from hushstat.privacy.spender import Spender, Stage
from hushstat.privacy.totals import Totals

HEAD = 'source = "people.parquet"\none_row_per_person = true\nbudget = "ample"\nepsilon = 2\n'
GROUPS = '[groups]\nsex = ["f", "m"]\n'
BY_SEX = '[tables.by_sex]\nsql = "SELECT sex, COUNT(*) n, AVG(pay) pay FROM people GROUP BY CUBE (sex)"\n'
BY_JOB = '[tables.by_job]\nsql = "SELECT job, COUNT(*) n FROM people GROUP BY job"\ntitle = "<b>Jobs</b>"\n'
WHOLE = HEAD + GROUPS + BY_SEX + BY_JOB
FILES = ["by_job.csv", "by_sex.csv", "methods.md", "receipt.json", "report.html", "report.xlsx"]


@pytest.fixture
def saved(survey, tmp_path):
    survey.to_parquet(tmp_path / "people.parquet")

    def save(text=WHOLE):
        (path := tmp_path / "report.toml").write_text(text, encoding="utf-8-sig")
        return path

    return save


def charges():
    with Ledger() as ledger:
        return [float(charge.cost.epsilon) for charge in ledger.releases(None, 100)]


def test_the_command_charges_once_and_writes_every_file(saved, tmp_path):
    out = tmp_path / "new" / "folder"
    done = CliRunner().invoke(app, ["run", str(saved()), "--out", str(out)], catch_exceptions=False)
    assert done.exit_code == 0
    assert charges() == [2]
    assert sorted(path.name for path in out.iterdir()) == FILES
    sexes, jobs = (pd.read_csv(out / f"by_{key}.csv") for key in ("sex", "job"))
    assert sexes.n.iloc[-1] == jobs.n.sum()
    assert openpyxl.load_workbook(out / "report.xlsx")["by_job"]["B2"].value == jobs.n[0]
    page, methods = ((out / name).read_text("utf-8") for name in ("report.html", "methods.md"))
    assert "&lt;b&gt;Jobs" in page
    assert "(all)" in page
    assert "(missing)" not in page
    assert "<b>" not in methods
    steps = json.loads((out / "receipt.json").read_text("utf-8"))["receipt"]["steps"]
    assert sum(step["epsilon"] for step in steps) == pytest.approx(2)
    assert hs.release(1).to_pandas().query("table == 'by_job'").n.tolist() == jobs.n.tolist()


def test_a_rerun_is_free_under_other_names_and_in_another_order(saved):
    first = hs.run(saved())
    assert hs.run(saved(), check=True).epsilon == 0
    again = hs.run(saved(HEAD + GROUPS + BY_JOB.replace("by_job", "jobs") + BY_SEX))
    assert (again["jobs"].rows(), again["by_sex"].rows()) == (first["by_job"].rows(), first["by_sex"].rows())
    assert charges() == [2]


@pytest.mark.parametrize(
    "changed", [WHOLE.replace('"f", "m"', '"f"'), WHOLE + "importance = 3", HEAD + GROUPS + BY_SEX]
)
def test_another_publication_is_another_charge(saved, changed):
    hs.run(saved())
    assert hs.run(saved(changed), check=True).epsilon == 2


def test_a_check_and_a_rehearsal_spend_nothing(saved, tmp_path):
    assert "epsilon 2" in str(hs.run(saved(), tmp_path / "out", check=True))
    assert not (tmp_path / "out").exists()
    hs.run(saved(), tmp_path / "out", rehearse=True)
    assert charges() == []
    for name in FILES[:-1]:
        assert "not for publication" in (tmp_path / "out" / name).read_text("utf-8").lower()
    for sheet in openpyxl.load_workbook(tmp_path / "out" / FILES[-1]):
        assert "not for publication" in str(list(sheet.values)[:4]).lower()


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WHOLE + '[tables.last]\nsql = "SELECT SUM(wage) FROM people"', "table last.*wage"),
        (WHOLE + '[tables.last]\nsql = "SELECT SUM(job) FROM people"', "table last.*job"),
        (WHOLE + '[tables.last]\nsql = "SELECT * FROM people"', "table last.*raw rows"),
        (WHOLE + '[tables."../x"]\nsql = "SELECT COUNT(*) FROM people"', "cannot name a file"),
        (WHOLE + BY_JOB.replace("by_job", "BY_JOB"), "letter case"),
        (WHOLE + "[tables.last]", "query is missing"),
        (WHOLE + "importance = nan", "importance must"),
        (WHOLE + "delta = 0", "above the first"),
        ("delta = 0\n" + WHOLE, "needs a delta"),
        ("bugdet = 1\n" + WHOLE, "Did you mean budget"),
        ("bounds = {wage = [0, 1]}\n" + WHOLE, "no statistic reads"),
        (WHOLE.replace('sex = ["f"', 'gender = ["f"'), "gender, which no table groups by"),
        (WHOLE.replace('["f", "m"]', '["F", "M"]'), "spells it"),
        (WHOLE.replace('["f", "m"]', '"f"'), "list of values"),
        (WHOLE.replace("= true", '= "false"'), "true or false"),
        (WHOLE.replace("= true", "= false"), "who is protected"),
        (WHOLE.replace("epsilon = 2", ""), "needs an epsilon"),
        (WHOLE.replace('"ample"', "ample"), "not valid TOML.*line 3"),
        (HEAD, "needs 1 to 500 tables"),
    ],
)
def test_a_fault_anywhere_stops_everything_before_the_charge(saved, tmp_path, text, message, check):
    with pytest.raises(hs.InputError, match=message):
        hs.run(saved(text), tmp_path / "out", check=check)
    assert charges() == []
    assert not (tmp_path / "out").exists()


def test_a_small_budget_or_a_bad_folder_is_refused(saved, survey, tmp_path):
    with pytest.raises(hs.BudgetExhausted):
        hs.run(saved(WHOLE.replace("epsilon = 2", "epsilon = 1e9")), check=True)
    with pytest.raises(hs.InputError, match="is a file"):
        hs.run(saved(), tmp_path / "people.parquet" / "out")
    survey.to_csv(tmp_path / "people.csv")
    with pytest.raises(hs.InputError, match="one of the inputs"):
        hs.run(saved(WHOLE.replace("parquet", "csv").replace("by_job", "people")), tmp_path)
    assert charges() == []


def test_a_failure_while_writing_leaves_no_file_and_costs_no_second_charge(saved, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("hushstat.publications.methods.methods_note", fail)
        with pytest.raises(hs.Unfinished, match="at no cost"):
            hs.run(saved(), tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())
    assert hs.run(saved(), tmp_path / "out").receipt["replayed"]


def test_each_period_is_paid_for_once(saved, tmp_path):
    first = hs.run(saved(), period="day=2023-01:2023-02")["by_sex"].rows()
    assert hs.run(saved(), period="day=2023-01:2023-03", check=True).epsilon == 2
    later = hs.run(saved(), tmp_path / "out", period="day=2023-01:2023-03")["by_sex"].rows()
    assert later[: len(first)] == first
    assert later[-1]["period"] == "2023-03"
    assert charges() == [2, 2, 2]


def test_several_sources_and_a_public_one(saved, survey, tmp_path):
    survey.groupby("id").sex.first().reset_index().rename(columns={"id": "who"}).to_csv(
        tmp_path / "p.csv", index=False
    )
    (tmp_path / "zones.csv").write_text("region,zone\nnorth,cold\nsouth,warm\neast,warm\n")
    text = """
        budget = "ample"
        epsilon = 1e6
        person = "id"
        sources.jobs.source = "people.parquet"
        sources.persons = {source = "p.csv", person = "who"}
        sources.zones = {source = "zones.csv", public = true}
        tables.zones.sql = "SELECT zone, COUNT(*) n FROM jobs JOIN zones USING (region) GROUP BY 1"
        tables.sexes.sql = "SELECT p.sex, COUNT(*) n FROM jobs j JOIN persons p ON j.id = p.who GROUP BY 1"
    """
    report = hs.run(saved(text))
    assert report["zones"].rows()[0]["n"] == (survey.region == "north").sum()
    assert report["sexes"].rows()[0]["n"] == (survey.sex == "f").sum()


def test_parts_of_a_release_cannot_spend_more_than_the_whole():
    whole, totals = Spender(Cost(Fraction(1))), Totals(np.zeros(1, np.int64), 1)
    first, second = (whole.part(Fraction(3, 4), Fraction(0)) for _ in range(2))
    first.add_noise(Stage.MEASUREMENT, "first", totals, Fraction(3, 4))
    with pytest.raises(AssertionError, match="more than the release was charged"):
        second.add_noise(Stage.MEASUREMENT, "second", totals, Fraction(1, 2))
    assert [step.purpose for step in whole.steps] == ["first"]


def test_a_remainder_leaves_numbers_readable_under_a_decimal_comma():
    """At this epsilon a group of 300 is left out with a chance far below 1e-6."""
    rows = {"id": range(1000), "size": [f"{i % 2 if i < 600 else i},5" for i in range(1000)]}
    sizes = "SELECT CAST(size AS DOUBLE) AS z, COUNT(*) FROM t GROUP BY 1"
    sql = f"SELECT z, z * 2 AS twice FROM ({sizes}) WHERE z < 2"
    report = {
        "source": rows,
        "name": "t",
        "person": "id",
        "decimal": ",",
        "epsilon": 4,
        "tables": {"a": {"sql": sql}},
    }
    for is_repeat in (False, True):
        table = hs.run(report)["a"]
        assert (table.receipt["replayed"], [*table.columns["twice"]]) == (is_repeat, [1, 3])
        assert [(type(z), z) for z in table.columns["z"]] == [(str, "0.5"), (str, "1.5")]


def test_a_version_with_a_point_needs_quotes():
    report = {
        "source": {"id": [1]},
        "person": "id",
        "epsilon": 1,
        "tables": {"a": {"sql": "SELECT COUNT(*) FROM t"}},
    }
    with pytest.raises(hs.InputError, match="text in quotes for version"):
        hs.run(report | {"name": "t", "version": 1.10})


@pytest.mark.parametrize("mark", ",.")
def test_a_remainder_changes_neither_a_key_s_text_nor_its_join(mark):
    """At this epsilon a group of 300 is left out with a chance far below 1e-6."""
    rows = {"id": range(1000), "size": [f"{i % 2 if i < 600 else i}{mark}50" for i in range(1000)]}
    labels = {"source": {"size": [f"0{mark}50", f"1{mark}50", "(other)"], "label": [*"smr"]}, "public": True}
    sizes = "SELECT CAST(size AS DOUBLE) AS z, COUNT(*) FROM t GROUP BY 1"
    sql = f"SELECT label, CONCAT(z, ' m') AS long FROM ({sizes}) x JOIN p ON x.z = p.size"
    report = {"source": rows, "name": "t", "person": "id", "decimal": mark, "sources": {"p": labels}}
    table = hs.run(report | {"epsilon": 4, "tables": {"a": {"sql": sql}}})["a"]
    assert (table.columns["label"], table.columns["long"]) == ([*"smr"], ["0.5 m", "1.5 m", "(other) m"])


@pytest.mark.parametrize(
    ("test", "kept"),
    [("= '0.50'", ["0.5"]), ("<> '0.50'", ["1.5", "(other)"]), ("IN ('1.50', '2')", ["1.5"])],
)
def test_a_remainder_does_not_change_how_a_number_meets_a_quoted_one(test, kept):
    """At this epsilon a group of 300 is left out with a chance far below 1e-6."""
    rows = pd.DataFrame({"id": range(1000), "z": [(i % 2 if i < 600 else i) + 0.5 for i in range(1000)]})
    tables = {"a": {"sql": f"SELECT z, COUNT(*) FROM t GROUP BY z HAVING z {test}"}}
    table = hs.run({"source": rows, "name": "t", "person": "id", "epsilon": 4, "tables": tables})["a"]
    assert table.columns["z"] == kept


def test_a_typed_key_needs_no_reading_though_no_group_is_named():
    ids = list(range(300))
    sources = {"u": {"source": {"id": ids, "y": ["1,5"] * 300}, "decimal": ","}}
    sql = "SELECT x * y AS v FROM (SELECT x, y, COUNT(*) FROM t JOIN u USING (id) GROUP BY 1, 2)"
    report = {"source": pd.DataFrame({"id": ids, "x": ids}), "name": "t", "person": "id", "sources": sources}
    report |= {"epsilon": 1, "tables": {"a": {"sql": sql}}}
    assert [hs.run(report).receipt["replayed"] for _ in range(2)] == [False, True]
