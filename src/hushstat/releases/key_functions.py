"""Functions of released keys. The compiler computes them, so that they mean what they mean in a row."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING

from hushstat.errors import EngineError, InputError
from hushstat.kinds import Kind
from hushstat.query.expressions import Column, Expression, Literal, Value, call, replace_columns
from hushstat.query.keys import REMAINDER_LABEL, TypedText, canonical_keys
from hushstat.query.model import Query, Statistic
from hushstat.query.relations import Table
from hushstat.query.released import of_one_type
from hushstat.query.spelled import without_remainder
from hushstat.sources.options import ReadOptions

if TYPE_CHECKING:
    from hushstat.compile.session import Session

MAX_CALLS = 200
_TYPED_COLUMN = re.compile(r"\bto_[a-z]+\([0-9]+\)")  # as a message names what `_typed` gives


def _typed(column: Column, values: tuple[Value, ...]) -> Expression:
    """Lists reach the engine as text. Integers that a double would round stay so."""
    known = [value for value in values if value is not None]
    if not known or any(isinstance(v, str) or (isinstance(v, int) and abs(v) >= 2**53) for v in known):
        return column
    kind = Kind.NUMBER if type(known[0]) in (int, float) else Literal(known[0]).kind
    return call(f"to_{kind}", column)


def _is_number_as_text(value: Value) -> bool:
    return isinstance(value, TypedText) and value.kind is Kind.NUMBER


def _as_numbers(values: Sequence[Value]) -> Sequence[Value]:
    """Among other words they stay text, and so get the table's mark."""
    if not any(map(_is_number_as_text, values)):
        return values
    return [one.replace(".", ",") if isinstance(one, TypedText) else one for one in without_remainder(values)]


class KeyFunctions(ExitStack):
    """An `Engine` that starts DuckDB only when it is needed. Unless `strict`, what has no value is null."""

    def __init__(self, reading: ReadOptions, *, strict: bool = False):
        super().__init__()
        self._reading = reading
        self._strict, self._calls = strict, 0
        self._session: Session | None = None

    def __call__(self, expression: Expression, columns: Mapping[str, list[Value]]) -> list[Value]:
        self._calls += 1
        if self._strict and self._calls > MAX_CALLS:
            raise InputError("This query applies too many functions to its result. Write a simpler one.")
        rows = list(zip(*columns.values(), strict=True))
        found: dict[tuple[Value, ...], Value] = {}
        try:
            for batch in self._batches(list(dict.fromkeys(rows))):
                values = self._values(expression, dict(zip(columns, zip(*batch, strict=True), strict=False)))
                found.update(zip(batch, values, strict=True))
        except EngineError:
            raise
        except InputError as error:
            if self._strict:
                raise InputError(_TYPED_COLUMN.sub("a column of the result", str(error))) from None
            return [None] * len(rows)
        return of_one_type([list(map(found.__getitem__, rows))])[0]

    def _batches(self, rows: list[tuple[Value, ...]]) -> list[list[tuple[Value, ...]]]:
        """Under a decimal comma, numbers go to the engine as numbers, so a remainder's rows go apart."""
        if self._reading.decimal != "," or not any(map(_is_number_as_text, chain.from_iterable(rows))):
            return [rows]
        apart = [row for row in rows if REMAINDER_LABEL in row]
        return [batch for batch in ([row for row in rows if REMAINDER_LABEL not in row], apart) if batch]

    def _values(self, expression: Expression, columns: Mapping[str, tuple[Value, ...]]) -> list[Value]:
        if not columns:
            return []
        from hushstat.backends.opening import open_session
        from hushstat.compile.rows import open_rows

        if self._reading.decimal == ",":  # under which our own spelling of a number is unreadable
            columns = {name: tuple(_as_numbers(own)) for name, own in columns.items()}
        table = {name: list(values) for name, values in columns.items()}
        table["row"] = list(range(len(next(iter(table.values())))))
        session = self._session = self._session or self.enter_context(open_session([table]))
        typed = replace_columns(expression, lambda column: _typed(column, columns[column.name]))
        query = Query(Table("keys", "row"), (typed,), (Statistic("count"),))
        rows = open_rows(session, query, {"keys": session.open(table, self._reading)}, check=False)
        found = session.fetch(rows.select)
        in_order = found["person"].astype(int).argsort()  # as text, 10 would come before 2
        return canonical_keys(found["k0"][in_order], rows.key_kinds[0])
