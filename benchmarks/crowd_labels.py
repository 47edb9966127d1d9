"""Whether a label's probability can be believed, on many public sets of clear labels.

    python -m benchmarks.crowd_labels FOLDER

FOLDER is `data` of github.com/yuan-li/truth-inference-at-scale. A label is sure if it claims 0.9 or more.
"""

import argparse
from pathlib import Path

import pandas as pd

from hushstat.crowd import infer

REPEATED = ("bluebird", "dog")  # the collection has these sets under two names


def measure(folder):
    readings = pd.read_csv(folder / "label.csv").drop_duplicates(["item", "worker"])
    truths = pd.read_csv(folder / "truth.csv", dtype=str).set_axis(["task", "reference"], axis=1)
    found, vote = (
        infer(readings, categorical=True, method=method, task="item", value="label").to_pandas().merge(truths)
        for method in ("bayes", "majority")
    )
    right, sure = found["truth"] == found["reference"], found["probability"] >= 0.9
    return {
        "majority": (vote["truth"] == vote["reference"]).mean(),
        "right": right.mean(),
        "claimed": found["probability"].mean(),
        "sure": sure.mean(),
        "right if sure": right[sure].mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folders = [path.parent for path in sorted(parser.parse_args().folder.glob("*/*/label.csv"))]
    table = pd.DataFrame({one.name: measure(one) for one in folders if one.name not in REPEATED}).T
    table.loc["mean"] = table.mean()
    print(table.to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
