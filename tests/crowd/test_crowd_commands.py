"""The commands from end to end, on files as people save them."""

import csv
import gzip
import io
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from hushstat.cli import main

ROWS = [
    (worker, task, f"{value + shift}.5")
    for shift, worker in enumerate(["007", "7", "12345678901234567890", "李"])
    for task, value in (("北京", 10), ("=1+1", 1_000), ('<b>"a", b</b>', 50))
]


def as_csv(rows=ROWS, header=("worker", "task", "value"), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return text.getvalue()


@pytest.fixture
def crowd(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder with c.json and readings.csv, and gives its output and its messages."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        monkeypatch.setattr(sys, "argv", ["hushstat", "crowd", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    Path("readings.csv").write_text(as_csv(), encoding="utf-8")
    run("new c.json --range=-20:2000 --epsilon-per-report 3 --max-reports 3")
    return run


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json"])
def test_from_readings_to_truths(crowd, suffix):
    assert "epsilon 9 in all" in crowd(f"randomize c.json readings.csv --out reports.{suffix}").err
    crowd(f"infer reports.{suffix} --campaign c.json --out truths.json --workers workers.json")
    truths, workers = (json.loads(Path(name).read_text())["rows"] for name in ("truths.json", "workers.json"))
    assert list(truths[0]) == ["task", "truth", "truth_low", "truth_high", "reports", "contested"]
    assert {row["task"] for row in truths} == {row[1] for row in ROWS}
    assert {row["worker"] for row in workers} == {row[0] for row in ROWS}


def test_the_example_readings_lead_to_their_truths(crowd):
    crowd("example noise.csv --truth levels.csv")
    printed = crowd("simulate noise.csv --truth levels.csv --range=30:110 --epsilon 4 --method bayes")
    (errors,) = csv.DictReader(io.StringIO(printed.out))
    assert float(errors["bayes"]) < 1 < 5 < float(errors["constant"])


def test_simulate_never_shows_less_epsilon_than_a_worker_would_pay(crowd):
    printed = crowd("simulate --epsilon-per-report 4 --max-reports 4556 --workers 5 --tasks 5 --method mean")
    assert printed.out.splitlines()[1].startswith("5,18224.0,")


def test_clear_values_that_nobody_repeats_get_a_note(crowd):
    Path("a.csv").write_text(as_csv([("a", "pier", 1), ("b", "quay", 2)]))
    assert "errors cannot be judged" in crowd("infer a.csv").err
    assert "errors cannot be judged" not in crowd("infer readings.csv").err


def test_a_rerun_repeats_the_reports_and_a_changed_reading_is_refused(crowd):
    first, second = (crowd("randomize c.json readings.csv") for _ in range(2))
    assert first.out == second.out
    assert "0 new, 12 repeated" in second.err
    assert "'=1+1" in first.out
    Path("readings.csv").write_text(as_csv([("7", "北京", "3")]), encoding="utf-8")
    assert crowd("randomize c.json readings.csv", 2).out == ""


def test_the_file_holds_what_a_pipe_gets(crowd, monkeypatch):
    monkeypatch.setattr("hushstat.output.csv_text._CELLS_AT_ONCE", 20)
    rows = [(*row, "first\nround") for row in ROWS]
    Path("a.csv").write_text(as_csv(rows, ("worker", "task", "value", "round")), encoding="utf-8")
    crowd("randomize c.json a.csv --out reports.csv")
    assert Path("reports.csv").read_text(encoding="utf-8") == crowd("randomize c.json a.csv").out


def test_the_cap_adds_up_over_campaigns(crowd):
    crowd("randomize c.json readings.csv")
    crowd("new d.json --range=0:100 --epsilon 2")
    assert "--max-epsilon" in crowd("randomize d.json readings.csv --out reports.csv", 3).err
    assert not Path("reports.csv").exists()
    crowd("randomize d.json readings.csv --max-epsilon 11")


@pytest.mark.parametrize("out", ["absent/reports.csv", "readings.csv", "c.json", "reports.txt"])
def test_a_bad_output_path_spends_nothing(crowd, ledger_path, out):
    assert "Cannot write" in crowd(f"randomize c.json readings.csv --out {out}", 2).err
    assert not ledger_path.parent.exists()


COMMAS = [(worker, task, value.replace(".", ",")) for worker, task, value in ROWS]
JSON_LINES = "\n".join(json.dumps({"worker": w, "task": t, "value": float(v)}) for w, t, v in ROWS)
SAVED = {
    "semicolons": ("a.csv", as_csv(COMMAS, delimiter=";").encode(), "--decimal ,"),
    "tabs": ("a.tsv", as_csv(delimiter="\t").encode(), ""),
    "mark and CRLF": ("a.csv", as_csv(lineterminator="\r\n").encode("utf-8-sig"), ""),
    "title and empty rows": ("a.csv", f"Noise survey\n\n{as_csv()}\n,,\n".encode(), ""),
    "other headers": ("a.csv", as_csv(header=("Worker ", " TASK", "dB")).encode(), "--value-column db"),
    "stray spaces": ("a.csv", as_csv([(f" {w}", f"{t} ", f" {v}") for w, t, v in ROWS]).encode(), ""),
    "gbk": ("a.csv", as_csv().encode("gbk"), "--encoding gbk"),
    "gzip": ("a.csv.gz", gzip.compress(as_csv().encode()), ""),
    "JSON Lines": ("a.jsonl", JSON_LINES.encode(), ""),
}


@pytest.mark.parametrize(("name", "content", "options"), SAVED.values(), ids=SAVED)
def test_a_saved_file_gives_the_same_reports_and_truths(crowd, name, content, options):
    Path(name).write_bytes(content)
    for command in ("randomize c.json", "infer"):
        assert crowd(f"{command} {name} {options}").out == crowd(f"{command} readings.csv").out


@pytest.mark.parametrize(("kind", "option"), [("semicolons", "--decimal"), ("gbk", "--encoding")])
def test_a_file_that_needs_an_option_names_it(crowd, kind, option):
    Path("a.csv").write_bytes(SAVED[kind][1])
    assert option in crowd("randomize c.json a.csv", 2).err


def test_new_forecasts_the_error_and_says_when_it_replaces_a_campaign(crowd):
    said = crowd("new c.json --range=0:100 --epsilon 4 --tasks readings.csv --workers 300").err
    assert "100.0 reports a task" in said
    assert "replaces campaign" in said


def test_nature_lists_weights_importances_and_what_it_dropped(crowd):
    rows = [(w, t, 1e6 if (w, t) == (0, 0) else t + (w * 7 + t * 3) % 5) for w in range(6) for t in range(10)]
    Path("a.csv").write_text(as_csv(rows))
    assert "importance" in crowd("infer a.csv --method nature --workers w.csv --dropped d.csv").out
    assert "weight" in Path("w.csv").read_text()
    assert Path("d.csv").read_text().startswith("worker,task\n0,0\n")


@pytest.mark.parametrize("options", ["reports.csv --campaign c.json", "readings.csv --categorical"])
def test_the_report_is_one_page_in_which_names_stay_text(crowd, options):
    crowd("randomize c.json readings.csv --out reports.csv")
    crowd(f"infer {options} --report page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("<figure") == 2
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert ("epsilon 9 in all" in page) == ("--campaign" in options) == ("Not private" not in page)


def test_simulate_draws_a_curve_for_each_method(crowd):
    printed = crowd("simulate --epsilon 1,4 --workers 100 --tasks 10 --method bayes,crh --plot plot.svg")
    assert printed.out.splitlines()[0].endswith("bayes,crh,constant")
    assert len(ElementTree.parse("plot.svg").findall(".//{*}polyline")) == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("new d.json --range=5 --epsilon 1", "0:100"),
        ("new d.json --labels a,,b --epsilon 1", "not empty"),
        ("randomize readings.csv c.json", "not a campaign"),
        ("randomize absent.json readings.csv", "Cannot read"),
        ("randomize c.json readings.csv --max-epsilon nan", "psilon"),
        ("infer readings.csv --out a.csv --workers a.csv", "different files"),
        ("infer readings.csv --dropped d.csv", "--method nature"),
        ("example readings.csv", "exists already"),
        ("example a.csv --truth a.csv", "different files"),
        ("infer readings.csv --report page.txt", ".html"),
        ("simulate readings.csv", "--truth"),
        ("simulate --workers 9999999", "at most"),
        ("simulate --careless nan", "share"),
    ],
)
def test_bad_options_get_a_message(crowd, line, cause):
    assert cause in crowd(line, 2).err
