"""The errors that users are meant to see. Each message names the cause and the remedy."""


class HushstatError(Exception):
    exit_status = 2


class InputError(HushstatError, ValueError):
    """Something the user gave cannot be used. Nothing was spent."""


class EngineError(InputError):
    """The engine gave out, as at a limit of time or memory."""


class LedgerError(HushstatError):
    """Stored state cannot be opened or written. It is left as it was."""


class BudgetExhausted(HushstatError):
    """The request costs more than is left. Nothing was spent."""

    exit_status = 3


class Unfinished(HushstatError):
    """A release was charged, and then could not be finished or shown. The message says how to get it."""

    exit_status = 4


def interruption_behind(error: BaseException) -> KeyboardInterrupt | None:
    """DuckDB reports Ctrl-C as an error of its own."""
    if isinstance(error, RuntimeError) and str(error) == "Query interrupted":
        return KeyboardInterrupt()
    return error if isinstance(error, KeyboardInterrupt) else None


def in_words(error: BaseException) -> str:
    """Another library's message may quote a private value, so only its kind is given."""
    if isinstance(error, HushstatError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The memory ran out."
    if isinstance(error, OSError) and error.strerror:
        return f"The system says: {error.strerror}{f' ({error.filename})' if error.filename else ''}."
    return f"The work stopped with {type(error).__name__}."
