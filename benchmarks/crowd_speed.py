"""Time and memory of randomising and of inference, on generated crowds, beside Crowd-Kit.

    python benchmarks/crowd_speed.py [--crowdkit PYTHON] [--data FOLDER] [--reports N] [PART ...]

PYTHON belongs to an environment that holds crowd-kit. FOLDER holds public sets of labels, as for
crowd_accuracy.py. Commands are timed whole, from start-up to the written file, with a throwaway device state.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PUBLIC_LABELS = ("duck", "dog", "product")


def measured(*command):
    """Wall and CPU seconds, peak megabytes and the output of a process."""
    start = time.perf_counter()
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(output)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def crowd_command(*arguments):
    return measured(sys.executable, "-m", "hushstat", "crowd", *arguments)[:3]


def in_own_process(function, *arguments, python=sys.executable):
    """This process stays small, since a child's peak memory starts from its parent's."""
    output = measured(python, __file__, "--call", function.__name__, json.dumps(arguments, default=str))[3]
    return json.loads(output.splitlines()[-1])


def write_crowd(folder, size, per_worker, per_task, labels=None):
    import pandas as pd

    from hushstat.crowd.simulation.generate import generate

    crowd = generate(size // per_worker, size // per_task, per_worker, labels=labels)
    values, truths = ((x.astype(int) if labels else (100 * x).round(2)) for x in (crowd.values, crowd.truths))
    readings = pd.DataFrame({"worker": crowd.graph.worker, "task": crowd.graph.task, "value": values})
    readings.to_csv(Path(folder, "readings.csv"), index=False)
    pd.DataFrame({"truth": truths}).to_csv(Path(folder, "truth.csv"), index_label="task")


def sampler_rate(mechanism, size):
    import numpy as np

    from hushstat.crowd import Campaign

    campaign = Campaign(range=(0, 1), epsilon=2, mechanism=mechanism)
    values = np.random.default_rng(0).random(size)
    start = time.process_time()
    campaign.channel.sample(campaign.levels(values))
    return size / (time.process_time() - start)


def label_run(library, folder):
    """The best of three, in wall seconds from a pandas frame to labels by task, and the accuracy."""
    import pandas as pd

    readings, truths = (pd.read_csv(Path(folder, name)) for name in ("readings.csv", "truth.csv"))
    if library == "crowd-kit":
        from crowdkit.aggregation import DawidSkene

        def solve():
            return DawidSkene().fit_predict(readings.rename(columns={"value": "label"}))
    else:
        from hushstat.crowd import infer

        def solve():
            return infer(readings, categorical=True).to_pandas().set_index("task")["truth"]

    times = []
    for _ in range(3):
        start = time.perf_counter()
        found = solve()
        times.append(time.perf_counter() - start)
    found = found.astype(str).rename(index=str).reindex(truths["task"].astype(str))
    return min(times), float((found.to_numpy() == truths["truth"].astype(str).to_numpy()).mean())


def sampler(folder, options):
    """Target: 5 million readings a second."""
    for mechanism in ("auto", "laplace"):
        rate = in_own_process(sampler_rate, mechanism, 5 * options.reports)
        print(f"{mechanism:>10}: {rate / 1e6:.1f} million a second")


def commands(folder, options):
    """Targets: randomize 1 million readings a second; infer from 1 million reports in 5 s and 1 GB."""
    campaign, reports = folder / "campaign.json", folder / "reports.csv"
    most = 5 * options.reports
    for size, per_task in ((most // 10, 20), (most // 5, 20), (most, 20), (most, 2_000)):
        print(f"{size // 20:,} workers on {size // per_task:,} tasks")
        in_own_process(write_crowd, folder, size, 20, per_task)
        os.environ["HUSHSTAT_LEDGER"] = str(folder / f"{size}-{per_task}" / "ledger.sqlite")
        crowd_command("new", campaign, "--range=0:100", "--epsilon-per-report=2", "--max-reports=20")
        steps = {
            "randomize": (campaign, folder / "readings.csv", "--max-epsilon=40", "--out", reports),
            "infer": (reports, "--campaign", campaign, "--out", folder / "truths.csv"),
        }
        for name, arguments in steps.items():
            wall, cpu, peak = crowd_command(name, *arguments)
            print(
                f"{name:>10} {size:>10,}: {wall:6.2f} s, {cpu:6.2f} s of CPU, {peak:5.0f} MB, "
                f"{size / wall / 1e6:.2f} million a second"
            )


def labels(folder, options):
    """Target: twice as fast as Crowd-Kit's Dawid-Skene, at equal accuracy."""
    in_own_process(write_crowd, folder, options.reports, 100, 5, 4)
    public = {name: options.data / name for name in PUBLIC_LABELS} if options.data else {}
    for name, place in (public | {"generated": folder}).items():
        seconds, accuracy = in_own_process(label_run, "hushstat", place)
        line = f"{name:>10}: {seconds:.3f} s at accuracy {accuracy:.3f}"
        if options.crowdkit:
            theirs, accuracy = in_own_process(label_run, "crowd-kit", place, python=options.crowdkit)
            line += f"; Crowd-Kit {theirs:.3f} s at {accuracy:.3f}; {theirs / seconds:.1f}x"
        print(line)


def main():
    parts = {part.__name__: part for part in (sampler, commands, labels)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--crowdkit", metavar="PYTHON")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--reports", type=int, default=1_000_000, metavar="N")
    parser.add_argument("--call", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        print(json.dumps(globals()[options.call[0]](*json.loads(options.call[1]))))
        return
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    for name in options.parts or parts:
        print(f"\n{name}. {parts[name].__doc__}")
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
