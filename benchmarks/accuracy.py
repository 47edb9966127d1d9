"""Self-tuned releases at epsilon 1 beside the usual mechanism. See docs/benchmarks.md for the method.

python -m benchmarks.accuracy [--data FOLDER] [--runs 10] [--large] [--hindsight] [--only NAME ...]
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import hushstat as hs
from benchmarks.usual_mechanism import Usual
from hushstat.example import purchases
from hushstat.ledger.ledger import Ledger
from hushstat.privacy.cost import Cost

STATISTICS = ("count", "sum", "mean")
VERSIONS = count()


def generated(customers: int, cities: int = 300) -> pd.DataFrame:
    table = pd.DataFrame(purchases(customers, seed=7))
    group = table["city"].str[-3:].astype(int) % cities * 3 + table["year"] - 2022
    return with_keys(table["customer"], group, table["amount"])


def with_keys(person: np.ndarray, group: np.ndarray, value: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {"person": person, "group": group, "city": group // 3, "year": group % 3, "value": value}
    )


def heavy_in_few_groups() -> pd.DataFrame:
    """In three cities, 40 wholesalers each buy 300 times at five times the price."""
    table, random = generated(30_000, 40), np.random.default_rng(1)
    person = np.repeat(np.arange(120), 300)
    group = np.array([4, 17, 33])[person % 3] * 3 + random.integers(0, 3, person.size)
    value = random.lognormal(np.log(300), 0.8, person.size)
    return pd.concat([table, with_keys(-1 - person, group, value)])


def signed() -> pd.DataFrame:
    table, random = generated(30_000, 40), np.random.default_rng(2)
    refund = random.random(len(table)) < random.uniform(0.05, 0.95, 120)[table["group"]]
    return table.assign(value=np.where(refund, -1, 1) * table["value"])


def tables(data: Path | None, large: bool) -> Iterator[tuple[str, Callable[[], pd.DataFrame]]]:
    def read(name: str, group: Callable[[pd.DataFrame], pd.Series], value: str) -> pd.DataFrame:
        table = pd.read_csv(data / "tables" / f"{name}.csv")
        return pd.DataFrame({"person": table["person"], "group": group(table), "value": table[value]})

    if data:
        yield "cdnow", lambda: read("cdnow", lambda t: t["month"], "dollar_value")
        yield "groceries", lambda: read("groceries", lambda t: (t["week"] - 1) // 4, "sales_value")
    yield "purchases-1m", lambda: generated(100_000)
    if large:
        yield "purchases-10m", lambda: generated(1_000_000)
    yield "heavy", heavy_in_few_groups
    yield "2000-people", lambda: generated(2_000, 4)
    yield "signed", signed


def publish(table: pd.DataFrame, statistics: list, public: bool = True, **choices: object) -> pd.DataFrame:
    """By city and year where the table has them. The result is indexed by the group's number."""
    keys = ["city", "year"] if "city" in table else ["group"]
    groups = table[sorted({"group", *keys})].drop_duplicates().set_index("group", drop=False).sort_index()
    source = hs.protect(table, person="person", budget="benchmark", version=str(next(VERSIONS)))
    release = (
        source.group_by(*keys).agg(*statistics).publish(groups=groups[keys] if public else None, **choices)
    )
    return groups.reset_index(drop=True).merge(release.to_pandas(), on=keys).set_index("group")


def error(figures: np.ndarray, truth: np.ndarray, percentile: float = 50) -> float:
    """Over groups, averaged over runs. An empty figure is wrong by 100%; a truth of 0 is left out."""
    has_size = np.abs(truth) > 0
    relative = np.nan_to_num(np.abs(figures[:, has_size] / truth[has_size] - 1), nan=1)
    return float(np.percentile(relative, percentile, axis=1).mean())


def compare(name: str, table: pd.DataFrame, runs: int, hindsight: bool) -> list[dict]:
    table = table.assign(group=pd.factorize(table["group"], sort=True)[0])
    truth = table.groupby("group")["value"].agg(list(STATISTICS))
    asked = [hs.count(), hs.sum("value").alias("sum"), hs.mean("value").alias("mean")]
    ours = [publish(table, asked) for _ in range(runs)]
    usual = Usual(table["person"], table["group"].to_numpy(), table["value"].to_numpy(), len(truth))
    theirs = usual.release(usual.limits(), 1, 100)
    best = theirs
    if hindsight:
        tried = (usual.release(limits, 1, 20) for limits in usual.candidates())
        best = min(tried, key=lambda r: np.prod([error(r[s], truth[s].to_numpy()) for s in STATISTICS]))
    rows = []
    for statistic in STATISTICS:
        value, low, high = (np.array([r[statistic + end] for r in ours]) for end in ("", "_low", "_high"))
        true = truth[statistic].to_numpy()
        rows.append(
            {
                "table": name,
                "statistic": statistic,
                "error": error(value, true),
                "usual": error(theirs[statistic], true),
                "ratio": error(theirs[statistic], true) / error(value, true),
                "ratio_p90": error(theirs[statistic], true, 90) / error(value, true, 90),
                "hindsight": error(best[statistic], true) / error(value, true) if hindsight else np.nan,
                "coverage": ((low <= true) & (true <= high)).mean(),
                "width": np.nanmedian((high - low) / 2) / np.nanmedian(np.abs(value - true)),
            }
        )
    return rows


def mean_per_customer(runs: int) -> str:
    table = generated(100_000)
    truth = table.groupby(["group", "person"])["value"].sum().groupby("group").mean()
    asked = [hs.mean_per_person("value").alias("mean")]
    ours = [publish(table, asked) for _ in range(runs)]
    covered = np.mean([truth.between(r["mean_low"], r["mean_high"]) for r in ours])
    median = error(np.array([r["mean"] for r in ours]), truth.to_numpy())
    return f"Mean per customer at 1 million rows: median error {median:.1%}, coverage {covered:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tables/cdnow.csv and tables/groceries.csv")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--large", action="store_true", help="add 10 million rows")
    parser.add_argument("--hindsight", action="store_true", help="also tune the usual mechanism on the truth")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HUSHSTAT_LEDGER"] = f"{folder}/ledger.db"
        with Ledger() as ledger:
            ledger.create_budget("benchmark", Cost(Fraction(10**6), Fraction(1, 2)))
        results = pd.DataFrame(
            row
            for name, table in tables(arguments.data, arguments.large)
            if not arguments.only or name in arguments.only
            for row in compare(name, table(), arguments.runs, arguments.hindsight)
        )
        print(results.to_string(index=False, float_format="%.3f"))
        logs = np.log(results.set_index("table")[["ratio", "ratio_p90", "hindsight"]])
        print(np.exp(logs.groupby("table", sort=False).mean()).to_string(float_format="%.2f"))
        print("Overall:", np.exp(logs.mean()).round(2).to_dict())
        if not arguments.only or "mean-per-customer" in arguments.only:
            print(mean_per_customer(arguments.runs))


if __name__ == "__main__":
    main()
