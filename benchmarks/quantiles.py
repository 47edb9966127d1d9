"""Self-tuned quantiles at epsilon 1, with public groups.

python -m benchmarks.quantiles [--data FOLDER] [--runs 10]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import hushstat as hs
from benchmarks.accuracy import error, tables
from hushstat.privacy.spender import Spender
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options


def measure(table: pd.DataFrame, level: float, runs: int) -> dict[str, float]:
    table = table.assign(group=pd.factorize(table["group"], sort=True)[0])
    truth = table.groupby("group")["value"].agg(np.quantile, level, method="inverted_cdf").to_numpy()
    asked = hs.protect(table, person="person").group_by("group").agg(hs.quantile("value", level))
    job = Job(asked.question(), Options(groups=range(len(truth))))
    with opened(job) as source:
        results = [source.compute(Spender(job.cost(concentrated=False))) for _ in range(runs)]
    value, low, high = np.stack([result.figures[0] for result in results], axis=1)
    return {
        "error": error(value, truth),
        "error_p90": error(value, truth, 90),
        "coverage": ((low <= truth) & (truth <= high)).mean(),
        "width": np.median((high - low) / 2) / np.median(np.abs(value - truth)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tables/cdnow.csv and tables/groceries.csv")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    results = pd.DataFrame(
        {"table": name, "level": level, **measure(table(), level, arguments.runs)}
        for name, table in tables(arguments.data, large=False)
        for level in (0.5, 0.9)
    )
    print(results.to_string(index=False, float_format="%.3f"))


if __name__ == "__main__":
    main()
