"""Are default figures right on any table? Releases at epsilon 1, for public groups, with no other option.

python -m benchmarks.panel [--data FOLDER] [--runs 20] [--only real|shapes|unseen|TABLE ...]

gain    how many times less error count, sum and mean have than the usual mechanism
holds   the share of intervals that hold, for the worst of those three, median and standard deviation
missed  figures of one group whose interval holds in under 60% of runs
empty   the share of figures left empty, in groups of over ten people
width   the median half-width of sums and means, over their median error

An interval holds if it reaches any value from the truth to the truth without the group's five most extreme
people, whom no private method can see. Needs the `benchmark` extra.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import hushstat as hs
from benchmarks import panel_tables
from benchmarks.accuracy import error
from benchmarks.panel_tables import Table
from benchmarks.usual_mechanism import Usual
from hushstat.privacy.spender import Spender
from hushstat.releases.computing import opened
from hushstat.releases.job import Job, Options
from hushstat.releases.presenting import present

TOTALS, SPREADS = ("count", "sum", "mean"), ("median", "std")
UNSEEABLE = 5  # people
LEAST_HOLDING = 0.6


def exact(values: pd.Series) -> dict[str, float]:
    return {
        "count": len(values),
        "sum": values.sum(),
        "mean": values.mean(),
        "median": values.quantile(0.5, interpolation="lower"),
        "std": values.std(ddof=0),
    }


def fair_answers(rows: pd.DataFrame) -> pd.DataFrame:
    """One group's figures: exact, and then with its most extreme people left out or clipped."""
    values, answers = rows["value"], [exact(rows["value"])]
    gaps = values - values.mean()
    people = pd.DataFrame({"rows": 1, "total": values, "gap": gaps, "square": gaps**2})
    people = people.groupby(rows["person"]).sum()
    few = min(UNSEEABLE, (len(people) - 1) // 2)
    if few > 0:
        for pull in (people["gap"], -people["gap"], people["square"]):
            rest = exact(values[~rows["person"].isin(pull.nlargest(few).index)])
            answers.append({name: rest[name] for name in ("mean", *SPREADS)})
        counts, totals = np.sort(people["rows"]), np.sort(people["total"])
        answers += [
            {"count": np.minimum(counts, counts[-1 - few]).sum()},
            {"sum": np.minimum(totals, totals[-1 - few]).sum()},
            {"sum": np.maximum(totals, totals[few]).sum()},
        ]
    return pd.DataFrame(answers)


def releases(table: Table, statistics: tuple[str, ...], runs: int) -> Iterator[pd.DataFrame]:
    """In the order of the groups. Where each row is a person, every other run is told so."""
    keys = list(table.groups)
    asked = [hs.count() if name == "count" else getattr(hs, name)("value").alias(name) for name in statistics]
    units = [{"person": "person"}, *[{"one_row_per_person": True}] * table.rows["person"].is_unique]
    for first, unit in enumerate(units):
        question = hs.protect(table.rows, **unit).group_by(*keys).agg(*asked).question()
        job = Job(question, Options(1, groups=table.groups))
        with opened(job) as source:
            for _ in range(first, runs, len(units)):
                result = source.compute(Spender(job.cost(concentrated=False)))
                yield table.groups.merge(pd.DataFrame(present(job, result).columns), how="left")


def scores(table: Table, runs: int) -> dict[str, object]:
    rows = table.rows
    members = [rows[rows["group"] == group] for group in table.groups.index]
    answers = [fair_answers(some) for some in members]
    is_tiny = np.array([some["person"].nunique() <= 2 * UNSEEABLE for some in members])
    usual = Usual(rows["person"], rows["group"].to_numpy(), rows["value"].to_numpy(), len(members))
    theirs = usual.release(usual.limits(), 1, 100)

    holds, empty, errors, gains, widths = {}, [], {}, [], []
    for together in (TOTALS, SPREADS):
        tables = list(releases(table, together, runs))
        for name in together:
            value, low, high = (
                np.array([t[name + end] for t in tables], float) for end in ("", "_low", "_high")
            )
            is_marked = np.array([[name in marks.split() for marks in t["too_noisy"]] for t in tables])
            truth, least, most = np.array([(a[name][0], a[name].min(), a[name].max()) for a in answers]).T
            rounding = 1e-6 * np.abs(most)
            reaches = (low - rounding <= most) & (least <= high + rounding)
            holds[name] = (reaches | np.isnan(value) | (is_tiny & is_marked)).mean(axis=0)
            empty.append(np.isnan(value[:, ~is_tiny]).mean())
            if name in TOTALS:
                errors[name] = max(error(value, truth), 1e-6)  # a figure can be exact
                gains.append(error(theirs[name], truth) / errors[name])
                widths += [error(truth + (high - low) / 2, truth) / errors[name]] * (name != "count")
    missed = {name: int((shares < LEAST_HOLDING).sum()) for name, shares in holds.items()}
    weakest = min(holds, key=lambda name: holds[name].mean())
    return {
        "gain": gmean(gains),
        "holds": holds[weakest].mean(),
        "weakest": weakest,
        "missed": sum(missed.values()),
        "empty": np.mean(empty),
        "width": gmean(widths),
        **{f"{name}_error": f"{errors[name]:.2%}" for name in TOTALS},
        "missed_in": " ".join(name for name in missed if missed[name]),
    }


def summary(found: pd.DataFrame) -> str:
    gain, holds = found["gain"], found["holds"]
    return (
        f"gain {gmean(gain):.2f}, least {gain.min():.2f} ({gain.idxmin()}); "
        f"least holds {holds.min():.3f} ({holds.idxmin()}); missed {found['missed'].sum()}; "
        f"empty {found['empty'].mean():.1%}; width {gmean(found['width']):.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with tables/cdnow.csv and tables/groceries.csv")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="parts or single tables")
    options = parser.parse_args()
    parts = {
        "real": panel_tables.real(options.data),
        "shapes": panel_tables.shapes(),
        "unseen": panel_tables.unseen(),
    }
    if unknown := set(options.only).difference(parts, *parts.values()):
        parser.error(f"there is no table {min(unknown)}; cdnow and groceries need --data")
    for part, makers in parts.items():
        names = [name for name in makers if not options.only or {part, name} & set(options.only)]
        if names:
            found = pd.DataFrame([scores(makers[name](), options.runs) for name in names], index=names)
            print(f"{found.to_string(float_format='%.3f')}\n{part}: {summary(found)}\n", flush=True)


if __name__ == "__main__":
    main()
