"""The baseline for accuracy: the usual mechanism, with limits read off the data. It is not private."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Limits:
    groups: int
    rows: int
    low: float
    high: float


class Usual:
    """Keeps some groups of each person and some rows of each, at random, and clamps the values."""

    def __init__(self, person: pd.Series, group: np.ndarray, value: np.ndarray, groups: int) -> None:
        self.random = np.random.default_rng()
        order = self.random.permutation(len(value))
        rows = pd.DataFrame({"person": person.to_numpy()[order], "group": group[order]})
        by_cell = rows.groupby(["person", "group"], sort=False)
        cells = by_cell.size().reset_index(name="rows")
        shuffled = cells.sample(frac=1)
        cells["rank"] = shuffled.groupby("person").cumcount()
        self.row_rank = by_cell.cumcount().to_numpy()
        self.group_rank = cells["rank"].to_numpy()[by_cell.ngroup().to_numpy()]
        self.group, self.value, self.groups, self.cells = group[order], value[order], groups, cells
        self.groups_each = cells.groupby("person").size().to_numpy()

    def limits(self, groups: float = 95, rows: float = 95, values: float = 99) -> Limits:
        low, high = np.percentile(self.value, [100 - values, values])
        return Limits(
            int(np.ceil(np.percentile(self.groups_each, groups))),
            int(np.ceil(np.percentile(self.cells["rows"], rows))),
            min(low, 0),
            high if high > self.value.min() else self.value.max(),  # or a rare event would be clamped away
        )

    def candidates(self) -> set[Limits]:
        return {
            self.limits(*at) for at in product((50, 75, 90, 95, 99), (50, 75, 90, 95, 99), (80, 90, 95, 99))
        }

    def release(self, limits: Limits, epsilon: float, runs: int) -> dict[str, np.ndarray]:
        """Each statistic by run and group."""
        kept = (self.group_rank < limits.groups) & (self.row_rank < limits.rows)
        middle, reach = (limits.low + limits.high) / 2, (limits.high - limits.low) / 2
        distances = self.value[kept].clip(limits.low, limits.high) - middle
        noise = self.random.laplace(0, limits.groups * limits.rows / (epsilon / 2), (2, runs, self.groups))
        count = np.bincount(self.group[kept], minlength=self.groups) + noise[0]
        total = np.bincount(self.group[kept], distances, self.groups) + noise[1] * reach
        mean = (middle + total / np.maximum(count, 1)).clip(limits.low, limits.high)
        return {"count": count.clip(0), "sum": mean * count.clip(0), "mean": mean}
