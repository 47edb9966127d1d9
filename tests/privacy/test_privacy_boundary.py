"""Exact totals stay inside privacy/. Python cannot enforce that, so these tests read the source."""

import ast
from pathlib import Path

import pytest

import hushstat

ROOT = Path(hushstat.__file__).parent
TRUSTED = ("privacy", "owner", "audit")
AFTER_OPENING = ("measure", "joint", "estimate", "statistics", "releases", "publications", "pages", "api")

SEALED = {"_exact", "_keys", "_weights", "_pay", "_whole"}
SEALING = {"Totals", "GroupWeights"}
SEAM = {"noisy", "passing"}  # they draw noise without paying for it
PROMISES = {"one_each", "is_kept", "reduced"}  # about rows; contribution bounding relies on them

# The only functions after opening that read rows. None of them runs on private rows once a charge is made.
READERS = {
    "releases/key_functions.py": "_values",  # keys that have been released
    "releases/lookups.py": "read",  # a public table
    "releases/series.py": "require_rows",  # a check for the owner, before anything is spent
    "releases/trial.py": "keys_of_rows",  # likewise
}


def called(node):
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


def breaches(code, *, may_read=True, reader=None):
    tree = ast.parse(code)
    exempt = {n for f in ast.walk(tree) if getattr(f, "name", "") == reader for n in ast.walk(f)}
    # An override that hands on to the method it overrides is reached only as that method is: after payment.
    handing_on = {
        n
        for f in ast.walk(tree)
        if isinstance(f, ast.FunctionDef) and f.name in SEAM
        for n in ast.walk(f)
        if isinstance(n, ast.Call) and ast.unparse(n.func) == f"super().{f.name}"
    }
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(owner, name) if name in SEALED and ast.unparse(owner) != "self":
                yield f"line {node.lineno} reads {name}"
            case ast.Attribute(_, "fetch" | "connection") if not may_read and node not in exempt:
                yield f"line {node.lineno} reads rows"
            case ast.alias(name, str()) if name in SEALING:
                yield f"line {node.lineno} renames {name}"
            case ast.Call() if called(node) in SEALING | SEAM and node not in handing_on:
                yield f"line {node.lineno} calls {called(node)}"
            case ast.Call() if called(node) in ("getattr", "attrgetter"):
                names = {arg.value for arg in node.args if isinstance(arg, ast.Constant)}
                yield from (f"line {node.lineno} reads {name}" for name in names & SEALED)
            case ast.Call() if called(node) == "replace" and not may_read:
                for keyword in node.keywords:
                    promises = keyword.arg in PROMISES and ast.unparse(keyword.value) != "False"
                    if promises or keyword.arg in {"sensitivity", "norm", *SEALED}:
                        yield f"line {node.lineno} sets {keyword.arg}"


def test_only_the_private_core_sees_exact_totals():
    paths = [path.relative_to(ROOT) for path in sorted(ROOT.rglob("*.py"))]
    assert {*TRUSTED, *AFTER_OPENING} <= {path.parts[0] for path in paths}
    assert all(f"def {name}(" in (ROOT / file).read_text(encoding="utf-8") for file, name in READERS.items())
    found = [
        f"{path}: {breach}"
        for path in paths
        if path.parts[0] not in TRUSTED
        for breach in breaches(
            (ROOT / path).read_text(encoding="utf-8"),
            may_read=path.parts[0] not in AFTER_OPENING,
            reader=READERS.get(path.as_posix()),
        )
    ]
    assert found == []


@pytest.mark.parametrize(
    "code",
    [
        "size = totals._exact.sum()",
        "size = getattr(totals, '_exact')",
        "keys = weights._keys",
        "Totals(counts, 1)",
        "totals.Totals(counts, 1)",
        "from hushstat.privacy.totals import Totals as Sums",
        "replace(totals, sensitivity=1)",
        "replace(cells, one_each=True)",
        "replace(cells, reduced=len(keys) == 1)",
        "spender.noisy(step, counts)",
        "def other(): super().noisy(step, counts)",
        "cells.fetch({'n': 'COUNT(*)'})",
        "def other(): read = rows.session.fetch",
    ],
)
def test_a_breach_is_noticed(code):
    assert len(list(breaches(code, may_read=False, reader="allowed"))) == 1
