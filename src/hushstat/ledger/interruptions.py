"""What the owner is told when a call fails after it has charged something."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from hushstat.errors import HushstatError, Unfinished, in_words, interruption_behind

if TYPE_CHECKING:
    from hushstat.ledger.releases import Charge
    from hushstat.ledger.request import Request


class FailedOnNoise(Exception):
    """Raised from a failure that the noise may have caused. Trying again for free would select the noise."""


class Noted(NamedTuple):
    charge: "Charge"
    request: "Request"
    look_up: Callable[[], "Charge | None"]  # as the ledger has it now, if it was committed


_noted: ContextVar[list[Noted]] = ContextVar("charges")


def note_charge(noted: Noted) -> None:
    """Before the commit, so that there is no moment at which a charge is on disk and not known here."""
    _noted.get().append(noted)


@contextmanager
def telling_charges() -> Iterator[None]:
    """Around all that a call does. However it fails, the outermost of these says what it has charged.

    Ctrl-C stays what it is and gains a note. Any other failure becomes `Unfinished`.
    """
    if _noted.get(None) is not None:
        yield
        return
    token = _noted.set(noted := list[Noted]())
    try:
        yield
    except BaseException as error:
        if not (outcome := _outcome(noted)):
            raise
        cause = interruption_behind(error) or (isinstance(error, FailedOnNoise) and error.__cause__) or error
        if not isinstance(cause, Exception):
            cause.add_note(outcome)
            raise cause from None
        raise Unfinished(f"{in_words(cause).removesuffix('.')}. {outcome}") from cause
    finally:
        _noted.reset(token)


def _outcome(noted: list[Noted]) -> str:
    """A call makes one charge after another, so only the last can lack its result."""
    if not noted:
        return ""
    *earlier, (charge, request, look_up) = noted
    stored = f"Earlier periods were paid for and stored: {len(earlier):,}. " if earlier else ""
    charged = f"{stored}Release {charge.id} was charged {charge.cost}"
    try:
        now = look_up()
    except (HushstatError, OSError, MemoryError, KeyboardInterrupt):
        return f"{charged}, unless the ledger could not be written. See: hushstat release list"
    if now is None:
        return stored and f"{stored}Ask the same again to go on from there."
    if now.resumable:
        return f"{charged} and has no result. Ask the same again to finish it at no further cost."
    if not now.finished:
        return f"{charged} and has no result. The charge stays spent, and asking again is a new charge."
    if request.dated_by:
        return f"{charged} and is stored. Ask the same again: the stored periods are free."
    return f"{charged} and is stored. {how_to_show(charge.id, is_report=request.is_report)}"


def how_to_show(number: int, *, is_report: bool) -> str:
    return f"To get it at no cost, run: hushstat release show {number}{' --folder FOLDER' * is_report}"
