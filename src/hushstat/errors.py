"""The errors that users are meant to see. Each message names the cause and the remedy."""


class HushstatError(Exception):
    exit_status = 2


class InputError(HushstatError, ValueError):
    """Something the user gave cannot be used. Nothing was spent."""


class LedgerError(HushstatError):
    """Stored state cannot be opened or written. It is left as it was."""


class BudgetExhausted(HushstatError):
    """The request costs more than is left. Nothing was spent."""

    exit_status = 3
