"""The `hushstat` command. Its modules import heavy libraries inside their functions, to start fast."""

import gc
import os
import sys

import typer

from hushstat.cli import audit, budget, crowd, owner, publish, serve, token
from hushstat.errors import HushstatError

app = typer.Typer(
    help="Publish private statistics, and find the truth in privately randomised crowd reports.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, which hold private values
    rich_markup_mode=None,
)
app.command()(publish.publish)
app.command()(publish.sql)
app.command()(publish.example)
app.command()(owner.risk)
app.command()(owner.plan)
app.command()(audit.audit)
app.command()(serve.serve)
app.command()(serve.invite)
app.add_typer(publish.release_app, name="release")
app.add_typer(budget.app, name="budget")
app.add_typer(crowd.app, name="crowd")
app.add_typer(token.app, name="token")


@app.callback()
def _root() -> None:
    pass


def run() -> None:
    """As a process of its own. Collecting garbage amid imports and at exit would slow a small job."""
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the engine's cores
    try:
        main()
    finally:
        gc.freeze()


def main() -> None:
    try:
        app(prog_name="hushstat")
    except HushstatError as error:
        print(f"hushstat: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
