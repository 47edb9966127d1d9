"""What the ledger keeps of a publication, and what a repeat or an interruption makes of it."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import hushstat as hs
from hushstat import cli
from hushstat.ledger.ledger import Ledger
from hushstat.publications.report import Report
from hushstat.releases import joint_measurements
from hushstat.releases.joint_computing import JointOpened

BY_SEX = {"by_sex": "SELECT sex, COUNT(*) n FROM t GROUP BY sex"}


def publication(source, queries=BY_SEX, **settings):
    tables = {name: {"sql": sql} for name, sql in queries.items()}
    whole = {"source": source, "name": "t", "one_row_per_person": True, "budget": "ample", "epsilon": 2}
    return whole | settings | {"tables": tables}


def test_measurements_are_unbiased_for_the_cells_that_they_name(survey):
    queries = {
        "towns": "SELECT region, town, COUNT(*), SUM(grade) FROM t GROUP BY ROLLUP (region, town)",
        "jobs": "SELECT job, sex, COUNT(*), MEDIAN(pay) FROM t GROUP BY job, sex",
    }
    report = hs.run(publication(survey, queries, epsilon=50, bounds={"grade": [0, 4]}))
    np.testing.assert_equal(hs.release(1).measurements(), report["towns"].measurements())
    rows = pd.DataFrame(report["towns"].measurements()).query("round == 1")
    keys = ["region", "town", "job", "sex"]
    truth = survey.assign(job=survey.job.where(survey.job.isin(["cook", "nurse"]), "(other)"))
    assert set(rows.job) == {"cook", "nurse", "(other)", "(all)"}
    assert {"north0", "east2"} < set(rows.town)
    for (_, *cell), own in rows.groupby(["measurement", *keys]):
        wanted = {key: value for key, value in zip(keys, cell, strict=True) if value != "(all)"}
        people = truth[(truth[[*wanted]] == pd.Series(wanted)).all(axis=1)]
        for weights, exact in ((own.count_weight, len(people)), (own.sum_weight, people.grade.sum())):
            if weights.notna().all():
                # Laplace noise passes 16 deviations and 3 steps once in 10^10. There are under 1,000 cells.
                reach = 16 * math.sqrt(weights**2 @ own.variance) + 3 * weights.abs().max()
                assert weights @ own.noisy == pytest.approx(exact, abs=reach)


def test_a_query_with_totals_has_its_measurements_unless_they_are_too_many(survey, monkeypatch):
    asked = hs.protect(survey, "id", budget="ample").group_by("sex").agg(hs.count())
    assert {"f", "m"} <= set(asked.publish(2, totals=True).measurements()["sex"])
    monkeypatch.setattr(joint_measurements, "MOST_ENTRIES_KEPT", 1)
    with pytest.raises(hs.InputError, match="No measurements"):
        asked.publish(3, totals=True).measurements()


def test_a_table_that_was_dropped_after_the_rehearsal_does_not_go_out(survey, tmp_path):
    hs.run(publication(survey, BY_SEX | {"all": "SELECT COUNT(*) FROM t"}), tmp_path, rehearse=True)
    with pytest.raises(hs.InputError, match=r"all\.csv is left from a rehearsal"):
        hs.run(publication(survey), tmp_path)
    (tmp_path / "all.csv").write_text("the owner's own")
    assert hs.run(publication(survey), tmp_path).receipt["id"] == 1


def test_a_version_holds_a_publication_to_its_rows(survey, tmp_path):
    survey.to_parquet(path := tmp_path / "t.parquet")
    assert [hs.run(publication(path, version="1")).receipt["id"] for _ in range(2)] == [1, 1]
    survey[1:].to_parquet(path)
    for check in (True, False):
        with pytest.raises(hs.InputError, match="new version"):
            hs.run(publication(path, version="1"), check=check)


def test_an_interrupted_publication_is_finished_under_its_charge(survey, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="Release 1 was charged"):
        patch.setattr(JointOpened, "compute", interrupted)
        hs.run(publication(survey))
    quote = hs.run(publication(survey), check=True)
    assert quote.epsilon == 0 and "paid for already" in str(quote)
    assert hs.run(publication(survey)).receipt["id"] == 1
    with Ledger() as ledger:
        assert ledger.budget("ample").balance.spent.epsilon == 2


def test_a_stored_report_is_not_written_over_its_source(survey, tmp_path):
    survey.to_csv(path := tmp_path / "by_sex.csv")
    hs.run(publication(path))
    with pytest.raises(hs.InputError, match="one of the inputs"):
        hs.report(1).write(tmp_path)
    path.unlink()
    for _ in range(2):
        hs.report(1).write(tmp_path / "out")


def test_a_paid_report_is_written_from_the_ledger_alone(survey, tmp_path, monkeypatch):
    """A database file is never replayed, so running the report again would be a new charge."""
    with closing(sqlite3.connect(path := tmp_path / "t.db")) as database:
        survey.to_sql("t", database, index=False)
    days = "SELECT CAST(day AS DATE) d, AVG(pay) FROM t WHERE grade > 1 GROUP BY ROLLUP (1)"
    whole = publication(path, BY_SEX | {"days": days}, title="Pay", epsilon=20)
    whole["tables"]["days"]["title"] = "Day by day"
    shown = []
    with monkeypatch.context() as patch, pytest.raises(hs.Unfinished, match="release show 1 --folder FOLDER"):
        patch.setattr(Report, "write", lambda report, _: shown.append(report) or 1 / 0)
        hs.run(whole, tmp_path / "first")
    shown[0].write(tmp_path / "first")
    path.unlink()
    assert (
        CliRunner().invoke(cli.app, ["release", "show", "1", "--folder", str(tmp_path / "again")]).exit_code
        == 0
    )
    first, again = ({f.name: f.read_bytes() for f in (tmp_path / n).iterdir()} for n in ("first", "again"))
    assert again.keys() == first.keys()
    assert (again["days.csv"], again["by_sex.csv"]) == (first["days.csv"], first["by_sex.csv"])
    assert all(words in again["methods.md"] for words in (b"Methods: Pay", b"Day by day", b"grade"))
    assert len(hs.release(1)) == sum(map(len, hs.report(1).values()))


def test_a_range_that_cannot_be_shown_is_refused_before_any_period_is_charged(survey):
    hs.run(publication(survey), period="day=2023-02")
    for check in (True, False):
        with pytest.raises(hs.InputError, match="cannot be estimated in another way"):
            hs.run(publication(survey, confidence=0.9), period="day=2023-01:2023-02", check=check)
    whole = hs.run(publication(survey), period="day=2023-01:2023-02")
    assert str(whole.receipt).startswith("Release:  2, 1: ")


def test_a_report_that_was_paid_for_as_a_query_can_be_written_from_the_ledger(survey, tmp_path):
    text = "SELECT sex, COUNT(*) n FROM t GROUP BY ROLLUP (sex)"
    first = hs.protect(survey, one_row_per_person=True, name="t", budget="ample").sql(text, 2)
    assert hs.run(publication(survey, {"by_sex": text})).receipt["id"] == 1
    hs.report(1).write(tmp_path)
    assert pd.read_csv(tmp_path / "result.csv").n.tolist() == [row["n"] for row in first.rows()]


def test_tables_that_differ_only_in_their_listed_groups_can_change_places():
    tables = {n: {"sql": f"SELECT k AS {n}, COUNT(*) FROM t GROUP BY 1"} for n in "ab"}
    report = {"source": {"id": [1], "k": ["x"]}, "name": "t", "person": "id", "epsilon": 1}
    report["groups"] = {"a": ["x"], "b": ["x", "y"]}
    first, second = (hs.run(report | {"tables": {n: tables[n] for n in order}}) for order in ("ab", "ba"))
    assert second.receipt["replayed"]
    assert [first[n].rows() for n in "ab"] == [second[n].rows() for n in "ab"]


def test_a_rehearsal_s_table_is_no_list_of_groups(survey, tmp_path):
    hs.run(publication(survey, {"jobs": "SELECT job, COUNT(*) FROM t GROUP BY 1"}), tmp_path, rehearse=True)
    asked = hs.protect(survey, one_row_per_person=True).group_by("job").agg(hs.count())
    with pytest.raises(hs.InputError, match="comes from a rehearsal"):
        asked.publish(groups=tmp_path / "jobs.csv")
