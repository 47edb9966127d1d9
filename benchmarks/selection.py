"""Groups released, and their error, when nobody lists them: beside PipelineDP at epsilon 1 and delta 1e-6.

python -m benchmarks.selection [--runs 3] [--data PURCHASES.parquet]
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.peers import job_of
from benchmarks.speed import GROUPED, STATISTICS, publish, write_purchases
from benchmarks.timing import measure

KEYS, FIGURES = ["city", "year"], ["count", "sum", "mean"]


def released(command, folder):
    measure(command, folder)
    table = pd.read_csv(folder / "out.csv", index_col=KEYS)
    return table.rename(columns=lambda name: name.removesuffix("_amount"))[FIGURES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--data", type=Path, help="purchases of your own, in place of a million generated")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        source = arguments.data.absolute() if arguments.data else folder / "purchases.parquet"
        if not arguments.data:
            write_purchases(10**6, source)
        truth = pd.read_parquet(source).groupby(KEYS)["amount"].agg(FIGURES)
        for _ in range(arguments.runs):
            ours = released(publish(source, *GROUPED, *STATISTICS, "--delta=1e-6"), folder)
            theirs = released(job_of("pipelinedp", source, "out.csv"), folder)
            both = ours.index.intersection(theirs.index)
            for library, table in (("hushstat", ours), ("PipelineDP", theirs)):
                errors = (table.loc[both] / truth.loc[both] - 1).abs().median()
                rows.append({"library": library, "groups": len(table), **errors})
    print("Groups released, and the median error on those that both released")
    print(pd.DataFrame(rows).groupby("library").mean().round(3))


if __name__ == "__main__":
    main()
