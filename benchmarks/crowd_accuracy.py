"""How close the crowd methods come to the truth, against the usual ones.

    python benchmarks/crowd_accuracy.py [--data FOLDER] [--repeats N] [PART ...]

FOLDER holds one folder for each public set, with readings.csv (worker, task, value) and truth.csv (task,
truth). Without it only generated crowds are used. Errors are mean absolute errors, and are pooled as
geometric means. The draws are seeded, so a run can be repeated exactly.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from hushstat.backends.columns import read_columns
from hushstat.crowd import Campaign, infer
from hushstat.crowd.methods.solve import solve_private
from hushstat.crowd.rows import Layout, Table
from hushstat.crowd.simulation.errors import collect, own_crowd
from hushstat.crowd.simulation.generate import Crowd, generate

EPSILONS = (0.5, 1, 2, 4)
RANGES = {"emotion": (-100, 100), "weather_crh": (-20, 120), "weather_temp": (-20, 120)}
LABELS = {"duck": [0, 1], "dog": [0, 1, 2, 3], "product": [0, 1]}
CLEAR_RIVALS = ("mean", "median", "crh", "catd", "gtm")


@dataclass(frozen=True)
class Case:
    name: str
    crowd: Crowd
    terms: dict

    def run(self, methods, epsilon, repeats, mechanism="auto"):
        """Each method's estimates, for every repeat, when all readings are sent at `epsilon` each."""
        reports = int(self.crowd.graph.per_worker.max())
        terms = {"epsilon_per_report": epsilon, "max_reports": reports, "mechanism": mechanism}
        return self.run_campaign(methods, Campaign(**self.terms, **terms), repeats)

    def run_campaign(self, methods, campaign, repeats):
        seeds = ([repeat, campaign.micro_epsilon] for repeat in range(repeats))
        sent = [collect(self.crowd, campaign, np.random.default_rng(seed)) for seed in seeds]
        return {m: [solve_private(m, *reports, campaign).tasks for reports in sent] for m in methods}

    def error(self, runs, clip=False):
        truths = np.array([run["truth"] for run in runs])
        return (
            float(np.nanmean(np.abs((truths.clip(0, 1) if clip else truths) - self.crowd.truths))) * self.span
        )

    def accuracy(self, runs):
        known = ~np.isnan(self.crowd.truths)
        return float(np.mean([(run["truth"] == self.crowd.truths)[known] for run in runs]))

    def coverage(self, runs):
        truths = self.crowd.truths
        inside = [(run["truth_low"] <= truths) & (truths <= run["truth_high"]) for run in runs]
        return float(np.mean(np.array(inside)[:, ~np.isnan(truths)]))

    @property
    def constant_error(self):
        return self.error([{"truth": np.nanmedian(self.crowd.truths, keepdims=True)}])

    @property
    def span(self):
        return self.terms["range"][1] - self.terms["range"][0]


def public_cases(data, kind, subjects):
    for name, subject in subjects.items() if data else ():
        table, terms = Table(data / name / "readings.csv", Layout(), None), {kind: subject}
        yield Case(name, own_crowd(table, data / name / "truth.csv", Campaign(**terms, epsilon=1))[0], terms)


def generated(workers=300, tasks=200, readings=20, **shape):
    return Case("generated", generate(workers, tasks, readings, **shape), {"range": (0, 100)})


def row(*cells):
    print(
        "".join(f"{cell:>15.3f}" if isinstance(cell, float) else f"{cell:>15}" for cell in cells), flush=True
    )


def simple_error(case, epsilon, repeats):
    """Laplace + CRH, and the best of it, Laplace + median, clipped Laplace + mean and piecewise + mean."""
    laplace = case.run(["crh", "median"], epsilon, repeats, "laplace")
    piecewise = case.run(["mean"], epsilon, repeats, "piecewise")["mean"]
    campaign = Campaign(**case.terms, epsilon_per_report=epsilon, max_reports=10**6, mechanism="laplace")
    campaign.report_values = campaign.report_values.clip(0, 1)
    clipped = case.run_campaign(["mean"], campaign, repeats)["mean"]
    errors = [case.error(runs) for runs in (laplace["crh"], laplace["median"], clipped, piecewise)]
    return errors[0], min(errors)


def default(data, repeats):
    """The default campaign and method, at epsilon per report."""
    row("set", "epsilon", "bayes", "Laplace + CRH", "best simple", "constant", "coverage")
    ratios = {}
    for case in [*public_cases(data, "range", RANGES), generated()]:
        for epsilon in EPSILONS:
            runs = case.run(["bayes"], epsilon, repeats)["bayes"]
            ours, rivals = case.error(runs), (*simple_error(case, epsilon, repeats), case.constant_error)
            row(case.name, str(epsilon), ours, *rivals, case.coverage(runs))
            ratios.setdefault(case.name, []).append(np.array(rivals) / ours)
    ratios["pooled"] = np.concatenate(list(ratios.values()))
    row("times less than", "Laplace + CRH", "best simple", "constant", "... at worst")
    for name, figures in ratios.items():
        row(name, *gmean(figures), np.min(figures, axis=0)[2])
    row("target", 3.0, 2.0, "", 1 / 1.05)


def coverage(data, repeats):
    """How often the 95% intervals hold the truth, with a fresh generated crowd in every repeat."""
    row("epsilon", *map(str, EPSILONS))
    cases = [generated(seed=seed) for seed in range(repeats)]
    runs = ([c.coverage(c.run(["bayes"], e, 1)["bayes"]) for c in cases] for e in EPSILONS)
    row("coverage", *map(np.mean, runs))
    row("target", 0.9)


def whole(data, repeats):
    """Epsilon 4 for the whole worker: 5,000 workers, 200 tasks, 20 readings each."""
    case = generated(5_000, 200, 20)
    campaign = Campaign(**case.terms, epsilon=4)
    runs = case.run_campaign(["bayes"], campaign, repeats)["bayes"]
    ours, split = case.error(runs), case.error(case.run(["crh"], "0.2", repeats, "laplace")["crh"])
    row("", "bayes", "split + CRH", "constant", "coverage")
    row("error", ours, split, case.constant_error, case.coverage(runs))
    row("times less", "", split / ours, case.constant_error / ours)
    row("target", "", 15.0, 8.0, 0.9)


def share_of_crh(case, repeats):
    runs = [case.run(["nwie", "nature", "median", "crh"], e, repeats, "laplace") for e in EPSILONS]
    *errors, crh = gmean([[case.error(each) for each in run.values()] for run in runs])
    clamped = gmean([case.error(run["crh"], clip=True) for run in runs])
    return np.array([*errors, clamped]) / crh


def published(data, repeats):
    """NWIE and NATURE on Laplace reports, as a share of CRH's error. Both keep to the range; CRH does not."""
    row("set", "nwie", "nature", "median", "CRH, clamped")
    shares = {case.name: share_of_crh(case, repeats) for case in public_cases(data, "range", RANGES)}
    if shares:
        for name, figures in (
            shares | {"pooled": gmean(list(shares.values())), "target": (0.9, 0.9)}
        ).items():
            row(name, *figures)
    for kind in ("careless", "biased", "broken"):
        for share in (0, 0.1, 0.3) if kind == "careless" else (0.1, 0.3):
            row(f"{share:.0%} {kind}", *share_of_crh(with_outliers(kind, share), repeats))
    row("target", "", 0.8)


def with_outliers(kind, share):
    """Careless workers read at random. Biased ones read 30 to 50% of the range too high or too low.
    Broken ones are stuck at one end of the range. All of them randomise honestly.
    """
    case = generated(100, 200, 60, careless=share if kind == "careless" else 0)
    graph, values, generator = case.crowd.graph, case.crowd.values, np.random.default_rng(1)
    chosen = generator.permutation(graph.workers) < share * graph.workers
    outlying = chosen[graph.worker]
    sides = generator.choice([-1, 1], graph.workers)
    offsets = {"careless": 0, "biased": generator.uniform(0.3, 0.5, graph.workers), "broken": 1}[kind] * sides
    return replace(
        case, crowd=replace(case.crowd, values=(values + outlying * offsets[graph.worker]).clip(0, 1))
    )


def clear(data, repeats):
    """Without privacy, from the files, with no option but the log range for population."""
    if data is None:
        return
    row("error", "bayes", *CLEAR_RIVALS)
    for name in (*RANGES, "population"):
        scale = {"range": (1, 1e8), "log": True} if name == "population" else {}
        shown = (lambda values: np.log10(np.clip(values, 1, None))) if scale else np.asarray
        pairs = (scored(data / name, "numbers", method=m, **scale) for m in ("bayes", *CLEAR_RIVALS))
        row(name, *(np.abs(shown(found) - shown(truth)).mean() for found, truth in pairs))
    methods = ("bayes", "majority", "dawid-skene")
    row("accuracy", *methods)
    for name in LABELS:
        row(
            name,
            *(np.equal(*scored(data / name, "text", method=m, categorical=True)).mean() for m in methods),
        )


def scored(folder, kind, **options):
    """The estimates and the truths, for the tasks that have both."""
    found = infer(folder / "readings.csv", **options).truths
    estimates = dict(zip(found["task"], found["truth"], strict=True))
    tasks = read_columns(folder / "truth.csv", text=["task"])["task"].tolist()
    truths = read_columns(folder / "truth.csv", **{kind: ["truth"]})["truth"].tolist()
    return np.array(
        [(estimates[t], truth) for t, truth in zip(tasks, truths, strict=True) if t in estimates]
    ).T


def labels(data, repeats):
    """Accuracy on private labels, and the mean probability that bayes gives its answers."""
    methods, means = ("bayes", "dawid-skene", "majority"), []
    row("set", "epsilon", *methods, "bayes claims")
    made = Case("generated", generate(300, 600, 20, labels=3), {"labels": [0, 1, 2]})
    for case in [*public_cases(data, "labels", LABELS), made]:
        for epsilon in EPSILONS:
            found = case.run(methods, epsilon, repeats)
            claimed = np.mean([run["probability"] for run in found["bayes"]])
            means.append([*map(case.accuracy, found.values()), claimed])
            row(case.name, str(epsilon), *means[-1])
    row("mean", "", *np.mean(means, axis=0))


def main(description, *functions):
    parts = {part.__name__: part for part in functions}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in arguments.parts or parts:
        print(f"\n{name}: {parts[name].__doc__}")
        parts[name](arguments.data, arguments.repeats)


if __name__ == "__main__":
    main(__doc__, default, coverage, whole, published, clear, labels)
