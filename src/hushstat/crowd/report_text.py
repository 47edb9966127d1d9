"""A report as text: the campaign's id, then a column of a channel for each part, all of one length."""

import re
from collections.abc import Sequence
from functools import cached_property

from hushstat.records import record

LEFT_OUT = -1  # a measure that this report does not carry
_SERIAL = re.compile(r"#[1-9][0-9]{0,8}")


@record
class ReportText:
    id: str
    sizes: tuple[int, ...]  # the columns of each part's channel: the measures, then a hidden location
    measures: int
    carried: int  # how many of the measures are in one report

    def write(self, columns: Sequence[int]) -> str:
        parts = zip(columns, self._widths, strict=True)
        return ":".join([self.id, *("-" * n if c == LEFT_OUT else f"{c:0{n}}" for c, n in parts)])

    def read(self, report: str) -> tuple[int, ...] | None:
        """None if no device could have sent it."""
        if not (found := self._pattern.fullmatch(report)):
            return None
        columns = tuple(LEFT_OUT if part[0] == "-" else int(part) for part in found.groups())
        fits = all(column < size for column, size in zip(columns, self.sizes, strict=True))
        return columns if fits and columns.count(LEFT_OUT) == self.measures - self.carried else None

    @cached_property
    def _widths(self) -> list[int]:
        return [max(4, len(str(size - 1))) for size in self.sizes]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        parts = (
            f":([0-9]{{{width}}}" + f"|-{{{width}}}" * (position < self.measures) + ")"
            for position, width in enumerate(self._widths)
        )
        return re.compile(self.id + "".join(parts))


def serial_task(serial: int) -> str:
    """What is sent in place of a hidden task."""
    return f"#{serial}"


def is_serial_task(task: str) -> bool:
    return _SERIAL.fullmatch(task) is not None
