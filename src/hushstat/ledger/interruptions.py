"""What the owner is told when a release fails between its charge and its result."""

from hushstat.errors import Unfinished, in_words, interruption_behind
from hushstat.ledger.releases import Charge


class FailedOnNoise(Exception):
    """Raised from a failure that the noise may have caused. Trying again for free would select the noise."""


def unfinished(charge: Charge, error: BaseException, *, resumable: bool) -> BaseException:
    """The error to raise in place of this one. Ctrl-C stays what it is, and gains a note."""
    outcome = f"Release {charge.id} was charged {charge.cost} and has no result. " + (
        "Ask the same again to finish it at no further cost."
        if resumable
        else "The charge stays spent, and asking again is a new charge."
    )
    error = interruption_behind(error) or error
    if not isinstance(error, Exception):
        error.add_note(outcome)
        return error
    cause = error.__cause__ if isinstance(error, FailedOnNoise) and error.__cause__ else error
    told = Unfinished(f"{in_words(cause).removesuffix('.')}. {outcome}")
    told.__cause__ = cause
    return told
