"""Every sh and python block of a page runs, in order, in a folder of its own with a new ledger."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hushstat.example import purchases
from hushstat.output.tables import write_table

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    path = tmp_path_factory.mktemp("docs") / "purchases.csv"
    write_table(purchases(20_000), path)
    return path


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda page: page.name)
def test_examples_run(page, example, tmp_path):
    if "hushstat example purchases.csv" not in "".join(blocks(page, "sh")):
        shutil.copy(example, tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path)}
    # The Python blocks of a page share their names, so they run as one script after the commands.
    for command, language in ((["sh", "-ec"], "sh"), ([sys.executable, "-c"], "python")):
        script = "\n".join(blocks(page, language))
        done = subprocess.run(
            [*command, script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_pages_that_the_code_names_exist():
    sources = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".py", ".js", ".mjs")]
    named = {page for path in sources for page in re.findall(r"docs/[\w-]+\.md", path.read_text("utf-8"))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []
