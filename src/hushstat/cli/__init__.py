"""The `hushstat` command. Its modules import heavy libraries inside their functions, to start fast."""

import gc
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, TextIO

import typer
from typer.core import TyperGroup

from hushstat.errors import HushstatError, in_words, interruption_behind

_INTERRUPTED = 130  # as a shell reports Ctrl-C
# Each command's module, and its function or group of commands there. Only the one that is run is imported.
_COMMANDS = {
    "publish": ("publish", "publish"),
    "sql": ("publish", "sql"),
    "run": ("publication", "run_publication"),
    "example": ("publish", "example"),
    "risk": ("owner", "risk"),
    "plan": ("owner", "plan"),
    "audit": ("audit", "audit"),
    "serve": ("serve", "serve"),
    "invite": ("serve", "invite"),
    "release": ("publish", "release_app"),
    "budget": ("budget", "app"),
    "crowd": ("crowd", "app"),
    "token": ("token", "app"),
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Typer would end on Ctrl-C without a word, whatever had been charged."""
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, RuntimeError) as error:
            if not (interruption := interruption_behind(error)):
                raise
            _say(" ".join(["Interrupted.", *getattr(interruption, "__notes__", ())]))
            raise typer.Exit(_INTERRUPTED) from None


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hushstat {version('hushstat')}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _app_with(names: Iterable[str]) -> typer.Typer:
    made = typer.Typer(
        cls=_Commands,
        callback=_common_options,  # with a callback, a single command keeps its name
        help="Publish private statistics, and find the truth in privately randomised crowd reports.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # they would print local variables, which hold private values
        rich_markup_mode=None,
    )
    for name in names:
        module, member = _COMMANDS[name]
        command = getattr(import_module(f"hushstat.cli.{module}"), member)
        if isinstance(command, typer.Typer):
            made.add_typer(command, name=name)
        else:
            made.command(name)(command)
    return made


def __getattr__(name: str) -> typer.Typer:
    """`app` has all the commands."""
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _app_with(_COMMANDS)


def run() -> None:
    """As a process of its own. Collecting garbage amid imports and at exit would slow a small job."""
    gc.set_threshold(500_000)
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # it was closed by whoever started the command
            setattr(sys, stream, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the engine's cores
    if sys.argv[1:2] in (["publish"], ["sql"], ["run"]):
        # A scheduler's time limit or a closed terminal then says what was charged, and leaves no private rows
        # in TMPDIR. Under nohup, SIGHUP stays ignored.
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
    try:
        main()
    finally:
        gc.freeze()


def main() -> None:
    named = _COMMANDS.keys() & sys.argv[1:2]  # Typer prepares every command that it is given
    try:
        try:
            _app_with(named or _COMMANDS)(prog_name="hushstat")
        except SystemExit:
            sys.stdout.flush()  # here, where a full disk can still be reported
            raise
    except (HushstatError, OSError, MemoryError) as error:
        _flush_or_drop(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            _say(in_words(error))
        sys.exit(getattr(error, "exit_status", 1))


def _say(message: str) -> None:
    """Where the log is on a full disk, the exit status alone must tell whether something was charged."""
    with suppress(OSError):
        print(f"hushstat: {message}", file=sys.stderr)
    _flush_or_drop(sys.stderr)


def _flush_or_drop(stream: TextIO) -> None:
    """Python would try again as it exits, print a traceback and change the exit status."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
