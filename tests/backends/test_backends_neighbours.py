"""On each engine, one added person moves no total by more than its sensitivity, self-tuning included."""

from itertools import islice

import pyarrow as pa
import pytest

from hushstat.audit.cases import CASES
from hushstat.audit.replay import replay
from hushstat.audit.running import ENOUGH_TO_TUNE
from hushstat.audit.tables import newcomers, population

CHOSEN = [case for case in CASES if case.name in ("selected groups", "gaussian noise, given limits")]


@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: case.name)
@pytest.mark.parametrize("place", ["postgres-reader", "spark-ansi"], indirect=True)
def test_neighbouring_tables(place, case):
    def scattered(table):
        source = place(pa.table({name: column.tolist() for name, column in table.items()}))
        return source if isinstance(source, str) else source.repartition(3)  # parts each person's rows

    verdict = replay(case, population(ENOUGH_TO_TUNE), dict(islice(newcomers().items(), 2)), place=scattered)
    assert (verdict.faults, verdict.trials) == ((), 2)
    assert verdict.found > 0.9
