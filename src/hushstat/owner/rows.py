"""The private rows themselves, in memory. For the owner's own diagnoses: nothing here is private."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushstat.compile.rows import Rows
from hushstat.compile.session import Session
from hushstat.errors import InputError
from hushstat.privacy.cells import people_of
from hushstat.query.expressions import Value
from hushstat.query.keys import canonical_keys, key_order

MAX_ROWS = 50_000_000


@dataclass(frozen=True)
class ExactRows:
    groups: list[tuple[Value, ...]]  # those that have rows, in the order of their keys
    names: NDArray[Any] | None  # of the people; None where each row is one
    group: NDArray[np.int64]  # of each row, like `person` and `values`
    person: NDArray[np.int64]
    values: list[NDArray[np.float64]]  # NaN where missing


def exact_rows(session: Session, rows: Rows, values: int) -> ExactRows:
    people = people_of(session, rows)
    keys = people.keys
    found = people.fetch({"n": "COUNT(*)"}, *keys, group_by=keys)
    if (count := int(found["n"].sum())) > MAX_ROWS:
        raise InputError(
            f"This works in memory, on {MAX_ROWS:,} rows at most, and there are {count:,}. "
            "Choose some of the groups with --where."
        )
    columns = [
        canonical_keys(found[key], kind) for key, kind in zip(people.keys, rows.key_kinds, strict=True)
    ]
    groups = sorted(set(zip(*columns, strict=True)), key=key_order)
    if count and not keys:
        groups.append(())
    numbered = people.within(rows, groups)
    outputs = [*numbered.identity, *(f"v{i}" for i in range(values))]
    fetched = numbered.fetch(*outputs)
    names, person = (None, np.arange(len(fetched["g"]))) if rows.one_row_each else _coded(fetched["person"])
    numbers = [fetched.pop(f"v{i}").astype(np.float64) for i in range(values)]
    return ExactRows(groups, names, fetched["g"].astype(np.int64), person, numbers)


def _coded(ids: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """The distinct ids in order, and each row's position among them."""
    if ids.dtype != object:
        return np.unique(ids, return_inverse=True)
    positions = {name: i for i, name in enumerate(sorted(set(ids)))}  # NumPy sorts objects slowly
    return np.array(list(positions), object), np.fromiter(map(positions.__getitem__, ids), np.int64, len(ids))
