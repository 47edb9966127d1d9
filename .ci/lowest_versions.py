"""Prints constraints that hold each requirement in pyproject.toml to its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = (
    requirement
    for extra, requirements in project["optional-dependencies"].items()
    if extra not in ("test", "lint")
    for requirement in requirements
)
bounds = (re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", each) for each in (*project["dependencies"], *extras))
print(*sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound}), sep="\n")
