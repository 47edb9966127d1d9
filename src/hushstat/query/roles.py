"""What kind of value an expression has, found from the query and the columns' types and never from rows.

A text column is OPEN: it is read as a number, a date or text according to how the query uses it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import field
from datetime import datetime
from typing import Final, TypeAlias
from typing import Literal as Only

from hushstat.errors import InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import (
    Call,
    Column,
    Expression,
    Literal,
    call,
    case_results,
    describe,
)
from hushstat.query.functions import FUNCTIONS, Family, names_giving
from hushstat.query.lookalikes import is_not_for_letters
from hushstat.query.windows import PICKS, Window
from hushstat.records import record

OPEN: Final = "open"
Found: TypeAlias = Kind | Only["open"] | None  # None is the kind of NULL

NUMBERS = frozenset({Kind.INTEGER, Kind.NUMBER, Kind.BOOLEAN})
MOMENTS = frozenset({Kind.DATE, Kind.TIMESTAMP})
SHIFTS_OF_DAYS = ("add_days", "add_months")  # they keep a time of day
CHOICES = names_giving(None)
TEXT_FUNCTIONS = tuple(name for name in names_giving(Kind.TEXT, Family.TEXT) if name != "concat")

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+Z?)?")


def choices(expression: Call) -> Sequence[Expression]:
    """The arguments that one of CHOICES may return."""
    if expression.function == "case":
        return case_results(expression)
    return expression.arguments[:1] if expression.function == "nullif" else expression.arguments


@record
class Roles:
    column_kind: Callable[[Column], Found]
    # The kind that was found for each set of operands that are compared or chosen from.
    decided: dict[tuple[object, ...], Found] = field(default_factory=dict, init=False)

    def kind(self, expression: Expression) -> Found:
        if isinstance(expression, Column):
            return self.column_kind(expression)
        if isinstance(expression, Literal):
            return expression.kind
        if expression.function == "over":
            return self._of_window(Window.of(expression))
        if expression.function in ("add", "sub"):
            expression = self.on_dates(expression)
        if expression.function in SHIFTS_OF_DAYS and self.kind(expression.arguments[0]) is Kind.TIMESTAMP:
            return Kind.TIMESTAMP
        if expression.function in CHOICES:
            return self._chosen(choices(expression))
        return FUNCTIONS[expression.function].gives

    def _of_window(self, window: Window) -> Found:
        if window.function in PICKS:
            return self._chosen(window.arguments[::2])
        return Kind.NUMBER if window.function in ("sum", "avg", "percent_rank", "cume_dist") else Kind.INTEGER

    def settled(self, expression: Expression) -> Kind:
        """The kind where nothing asks for another, as in a key."""
        kind = self.kind(expression)
        return kind if isinstance(kind, Kind) else Kind.TEXT

    def on_dates(self, sum_or_difference: Call) -> Call:
        """With dates, + and - count days."""
        a, b = sum_or_difference.arguments
        first, second = self.kind(a), self.kind(b)
        if sum_or_difference.function == "add" and Kind.DATE in (first, second):
            return call("add_days", a, b) if first is Kind.DATE else call("add_days", b, a)
        if second is Kind.DATE or (first is Kind.DATE and second in (OPEN, Kind.TEXT)):
            return call("days_between", b, a)
        return call("add_days", a, call("neg", b)) if first is Kind.DATE else sum_or_difference

    def _split(self, expressions: Sequence[Expression]) -> tuple[set[Found], list[str]]:
        """Quoted constants are set apart, because '2024-01-31' or '7' can stand for a date or a number."""
        quoted = [e.value for e in expressions if isinstance(e, Literal) and isinstance(e.value, str)]
        others = (e for e in expressions if not (isinstance(e, Literal) and isinstance(e.value, str)))
        return {self.kind(e) for e in others} - {None}, quoted

    def _chosen(self, results: Sequence[Expression]) -> Found:
        kind = self.decided["chosen", *results] = self._common(results)
        return kind

    def _common(self, results: Sequence[Expression]) -> Found:
        kinds, quoted = self._split(results)
        firm = kinds - {OPEN}
        if not firm:
            return OPEN if kinds else Kind.TEXT if quoted else None
        if firm <= MOMENTS and all(map(_MOMENT.fullmatch, quoted)):
            return Kind.DATE if firm == {Kind.DATE} else Kind.TIMESTAMP
        if firm <= NUMBERS and not quoted:
            return firm.pop() if len(kinds) == 1 or firm == {Kind.BOOLEAN} else Kind.NUMBER
        return Kind.TEXT

    def compared(self, operands: Sequence[Expression], *, ordered: bool) -> Kind:
        """The kind in which operands are compared. It is the same for a text file and a typed one."""
        kind = self.decided[ordered, *operands] = self._comparable(operands, ordered=ordered)
        return kind

    def _comparable(self, operands: Sequence[Expression], *, ordered: bool) -> Kind:
        kinds, quoted = self._split(operands)
        firm = kinds - {OPEN, Kind.TEXT}
        if firm & NUMBERS and firm & MOMENTS:
            first, second = map(describe, operands[:2])
            raise InputError(
                f"{first} and {second} compare a date with a number. Write a date such as '2024-01-31', or "
                "use year()."
            )
        if firm & MOMENTS:
            timed = any(len(text) > len("2024-01-31") for text in quoted)
            return Kind.DATE if kinds == {Kind.DATE} and not timed else Kind.TIMESTAMP
        if firm == {Kind.BOOLEAN}:
            return Kind.BOOLEAN
        if firm == {Kind.INTEGER}:
            if kinds == firm and not any("." in text for text in quoted):
                return Kind.INTEGER
            if not ordered and self._are_ids(operands):
                return Kind.TEXT
        if firm:
            return Kind.NUMBER
        if kinds == {OPEN} and quoted and all(map(is_moment, quoted)):
            return Kind.TIMESTAMP
        if kinds == {OPEN} and ordered and all(map(_NUMBER.fullmatch, quoted)):
            return Kind.NUMBER
        if kinds == {OPEN} and ordered and (meant := next(filter(is_not_for_letters, quoted), None)):
            raise InputError(
                f"'{meant:.60}' would be compared by its letters. Write a date as '2024-01-31' and a number "
                "as 1234.5, however the file spells them. For letters, write CAST(column AS TEXT)."
            )
        return Kind.TEXT

    @staticmethod
    def _are_ids(operands: Sequence[Expression]) -> bool:
        """Ids are matched as they are written: as doubles, long ones would be rounded together."""
        long = (
            isinstance(e, Literal) and isinstance(e.value, int) and abs(e.value) >= 2**53 for e in operands
        )
        return any(long) or all(isinstance(e, Column) for e in operands)


def is_moment(text: str) -> bool:
    try:
        return bool(_MOMENT.fullmatch(text) and datetime.fromisoformat(text))
    except ValueError:
        return False
