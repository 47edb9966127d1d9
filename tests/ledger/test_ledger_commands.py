import csv
import json
import sys

import pytest

from hushstat.cli import main
from tests.ledger.ledger_helpers import ask


@pytest.fixture
def run(monkeypatch, capsys, ledger):
    def run_command(line, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["hushstat", *line.split()])
        with pytest.raises(SystemExit) as exit_:
            main()
        assert exit_.value.code == status
        return capsys.readouterr()

    return run_command


def test_create_show_and_list(run, ledger):
    run("budget create shoppers --epsilon 2")
    ask(ledger, "0.5", "1e-8", budget="shoppers", sources=("a.csv",))
    shown = json.loads(run("budget show shoppers --json").out)
    expected = {"epsilon_total": 2, "epsilon_spent": 0.5, "delta_total": 1e-6, "delta_spent": 1e-8}
    assert shown == shown | expected | {"releases": 1, "sources": ["a.csv"]}
    assert "epsilon 1.5, delta 9.9e-7" in run("budget show shoppers").out
    listed = csv.DictReader(run("budget list").out.splitlines())
    assert [(row["name"], row["epsilon_left"]) for row in listed] == [("default", "5"), ("shoppers", "1.5")]


def test_a_terminal_gets_a_table(run, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("budget list").out.splitlines()[-1].split() == [
        "default",
        "sum",
        "5",
        "0",
        "5",
        "1e-6",
        "0",
        "0",
    ]


def test_a_zcdp_budget_says_what_one_release_may_cost(run):
    assert "at most epsilon 0.9399" in run("budget create z --epsilon 5 --accounting zcdp").err
    assert "rho 0 of 0.4417" in run("budget show z").out


def test_move_takes_a_relative_path(run, ledger, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = str((tmp_path / "a.csv").resolve())
    ask(ledger, sources=(source,))
    run("budget create other --epsilon 1")
    run("budget move a.csv other")
    assert ledger.sources("other") == [source]


def test_a_token_is_the_only_output_and_can_be_revoked(run, ledger):
    token = run("token create reports --budget default --epsilon 1").out.strip()
    assert ledger.authenticate(token).name == "reports"
    run("token revoke reports")
    assert ledger.authenticate(token) is None
    assert run("token list").out.splitlines()[1] == "reports,default,1,0,1,2e-7,0,revoked"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("budget create b --epsilon nan", "epsilon"),
        ("budget create b --epsilon 1 --delta 1", "delta"),
        ("budget create b --epsilon 1 --delta 0 --accounting zcdp", "positive delta"),
        ("budget show missing", "no budget"),
        ("budget move missing.csv default", "not been charged"),
        ("token create t --budget missing --epsilon 1", "no budget"),
        ("token create t --budget default --epsilon 0", "epsilon"),
        ("token revoke missing", "no token"),
    ],
)
def test_bad_input_gets_one_line(run, line, cause):
    output = run(line, status=2)
    assert (output.out, output.err.count("\n"), cause in output.err) == ("", 1, True)
