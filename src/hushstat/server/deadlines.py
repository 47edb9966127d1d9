"""When the work on a query's private rows is said to be over, whenever it really is."""

import logging
import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from hushstat.errors import InputError
from hushstat.server.config import ServerConfig
from hushstat.server.engine import ROW_GROUP
from hushstat.server.load import crowding
from hushstat.server.work import NANOSECOND, Work

log = logging.getLogger(__name__)
_MOST_CORES = 2  # more are not counted on, since one person's rows may all fall to one
_REMEMBERED = 3600  # seconds
MOST_GROWTH = 4  # times what was expected of a query when it was admitted, which its steps can come to


@dataclass
class Deadline:
    """The making of a query's rows, and the seconds that the mechanism adds to it."""

    work: Work
    shared: float = 0
    alone: float = 0
    for_a_person: float = 0  # shared
    people: float = math.inf  # at most, by a noisy count
    groups: int = 1  # in the last list of keys, which is that of the release once it is measured
    is_too_long: Callable[["Deadline"], bool] = lambda _: False

    def add(self, *, shared: float = 0, alone: float = 0, for_a_person: float = 0) -> None:
        """Nanoseconds for a step that is about to be taken.

        Privacy: like the deadline itself, a stop here follows from the query and noisy results alone.
        """
        self.shared += shared * NANOSECOND
        self.alone += alone * NANOSECOND
        self.for_a_person += for_a_person * NANOSECOND
        if self.is_too_long(self):
            raise TimeoutError(f"Its steps would take over {MOST_GROWTH} times longest_query.")

    @classmethod
    def expected(cls, work: Work, groups: int) -> "Deadline":
        """Before the charge, when it is not known which steps the noise will call for."""
        return cls(work, work.usual_passes, work.usual_planning + groups * work.for_a_group, groups=groups)


class Deadlines:
    def __init__(self, config: ServerConfig, cores: int, memory: int) -> None:
        self._slowness, self._longest = config.slowness, config.longest_query
        self._cores, self._memory = min(cores, _MOST_CORES), memory
        self._misses: list[float] = []

    def seconds(self, deadline: Deadline) -> float:
        work = deadline.work
        on_one_core = min(1 / self._cores + ROW_GROUP / 2 / max(work.rows, 1), 1)
        shared = work.shared + deadline.shared + deadline.for_a_person * min(deadline.people, work.rows)
        return self._slowness * (shared * on_one_core + work.alone + deadline.alone)

    def require_affordable(self, deadline: Deadline) -> None:
        remedy = "Nothing was spent. Ask for fewer figures, use fewer functions of text, or ask the owner to"
        if (seconds := self.seconds(deadline)) > self._longest:
            raise InputError(
                f"This query could take {seconds:,.0f} s on the largest tables that the server allows, and "
                f"the limit is {self._longest:g} s. {remedy} change longest_query, capacity, "
                "rows_per_person, types or text_bytes."
            )
        if deadline.work.memory_for(deadline.groups) > self._memory:
            raise InputError(
                "This query could run out of memory on the largest tables that the server allows. "
                f"{remedy} raise HUSHSTAT_MEMORY on a large enough machine, or to lower capacity or "
                "text_bytes."
            )

    def most_groups(self, work: Work) -> int:
        """That a query may select: their work is then expected to keep to the limits of time and memory."""
        left = self._longest - self.seconds(Deadline.expected(work, 0))
        in_time = int(left / self._slowness / work.for_a_group)
        return bisect_right(range(1, in_time + 1), float(self._memory), key=work.memory_for)

    def require_usable(self, table: str, count: Work) -> None:
        """For the owner, at start-up: otherwise every query would be refused."""
        seconds, wanted = self.seconds(Deadline.expected(count, 1)), []
        if seconds > self._longest:
            wanted.append(f"longest_query to {math.ceil(8 * seconds)}")
        if count.memory_for(1) > self._memory:
            wanted.append(
                f"HUSHSTAT_MEMORY to {math.ceil(3 * count.memory / 1e9)}GB on a machine with four times that"
            )
        if wanted:
            raise InputError(
                f"Cannot serve the table {table}: at its capacity even a count would be refused. Lower its "
                f"capacity, or set {' and '.join(wanted)}."
            )

    @contextmanager
    def kept(self, deadline: Deadline) -> Iterator[None]:
        """The block ends at its deadline, however it ends. After an overrun, at 2, 4, 8... times that.

        An analyst can see an overrun. So the deadline grows with the machine's load, which is measured
        first, while the rows cannot add to it. Each overrun also doubles all deadlines for an hour: a machine
        that is n times too slow then has about log2(n) in an hour, however many queries are asked.
        """
        load, longest = crowding(self._cores), MOST_GROWTH * self._longest
        deadline.is_too_long = lambda grown: self.seconds(grown) > longest
        start = time.monotonic()
        self._misses = [missed for missed in self._misses if start - missed < _REMEMBERED]
        try:
            yield
        finally:
            allowed = min(self.seconds(deadline), longest) * load * 2 ** len(self._misses)
            taken = time.monotonic() - start
            stretch = 2 ** math.ceil(math.log2(max(taken / allowed, 1)))
            if stretch > 1:
                log.warning(
                    "A query took %.1f s and missed its deadline of %.1f s, which its analyst can see. "
                    "Deadlines are doubled for an hour. Keep other work off this machine, or raise slowness.",
                    taken,
                    allowed,
                )
                self._misses.append(start)
            time.sleep(max(start + stretch * allowed - time.monotonic(), 0))
