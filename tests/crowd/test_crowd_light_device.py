"""A device needs only what device/pyproject.toml installs."""

import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
FULL, LIGHT = (
    tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"] for folder in (".", "device")
)
PROGRAM = """
import os, sys
del os.environ["HUSHSTAT_LEDGER"]
before = set(sys.modules)
import hushstat as hs
from hushstat.crowd.device.state import state_path
state_path()
hs.crowd.Campaign(
    measures={"a": (0, 1), "b": (1, 9, "log")}, epsilon=8, area=((0, 1), (0, 1)), cell=9000, per="day"
).save("map.json")
assert hs.crowd.Device("map.json", state="state.sqlite").report_at(0.5, 0.5, {"a": 1, "b": 2})
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""


def test_a_device_imports_only_its_own_dependencies(tmp_path):
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    needed = {Requirement(each).name for each in LIGHT["dependencies"]}
    assert set(run.stdout.split()) == {"hushstat", *needed}, run.stderr


def test_both_packages_agree_on_versions():
    assert set(LIGHT["dependencies"]) <= set(FULL["dependencies"])
    assert all(LIGHT[field] == FULL[field] for field in ("version", "requires-python", "license"))
