"""The `hushstat` command. Its modules import heavy libraries inside their functions, to start fast."""

import gc
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from hushstat.cli import audit, budget, crowd, owner, publish, serve, token
from hushstat.cli.run import run_publication
from hushstat.errors import HushstatError, in_words, interruption_behind

_INTERRUPTED = 130  # as a shell reports Ctrl-C


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer would end on Ctrl-C without a word, whatever had been charged."""
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, RuntimeError) as error:
            if not (interruption := interruption_behind(error)):
                raise
            print("hushstat: Interrupted.", *getattr(interruption, "__notes__", ()), file=sys.stderr)
            raise typer.Exit(_INTERRUPTED) from None


app = typer.Typer(
    cls=_Commands,
    help="Publish private statistics, and find the truth in privately randomised crowd reports.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, which hold private values
    rich_markup_mode=None,
)
app.command()(publish.publish)
app.command()(publish.sql)
app.command("run")(run_publication)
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
        try:
            app(prog_name="hushstat")
        except SystemExit:
            sys.stdout.flush()  # here, where a full disk can still be reported
            raise
    except (HushstatError, OSError, MemoryError) as error:
        _drop_unwritable_output()
        if not isinstance(error, BrokenPipeError):
            print(f"hushstat: {in_words(error)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))


def _drop_unwritable_output() -> None:
    """Python would try again as it exits, print a traceback and change the exit status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
