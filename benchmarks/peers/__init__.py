"""Other libraries, each in an environment of its own because their pins conflict."""

import os
import subprocess
import venv
from pathlib import Path

SCRIPTS = Path(__file__).parent
REQUIREMENTS = {
    "opendp": ["opendp[polars]==0.16.0"],
    "pydp": ["python-dp==1.1.5", "pandas", "pyarrow"],
    "pipelinedp": ["pipeline-dp==0.3.1", "pandas", "pyarrow"],
    "tumult": ["tmlt.analytics==0.21.0"],
    "smartnoise": ["smartnoise-sql==1.0.10", "psycopg2-binary"],
    "crowdkit": ["crowd-kit==1.4.2"],
    # No peer, but its tables come with a package called tests, which would hide ours.
    "panel": ["--editable", f"{SCRIPTS.parents[1]}[benchmark]"],
}


def python_of(peer: str) -> str:
    """Installs the peer on first use, under HUSHSTAT_PEERS or else .venv/peers."""
    folder = Path(os.environ.get("HUSHSTAT_PEERS", ".venv/peers"), peer).absolute()
    python, ready = str(folder / "bin" / "python"), folder / "ready"
    if not ready.exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS[peer]], check=True)
        ready.touch()
    return python


def job_of(peer: str, *arguments: object) -> list[str]:
    return [python_of(peer), str(SCRIPTS / f"{peer}_job.py"), *map(str, arguments)]
