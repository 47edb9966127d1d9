"""Every benchmark beside its peers, one after another. Peers are installed on first use.

python -m benchmarks [PART ...] [--data FOLDER] [--huge]
"""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.peers import python_of


def run(name, *arguments, python=sys.executable):
    print(f"\n=== {name} ===", flush=True)
    subprocess.run([python, "-m", f"benchmarks.{name}", *map(str, arguments)], check=True)


def peers(*names):
    return [f"--{name}={python_of(name)}" for name in names]


def data(options, folder=""):
    return ["--data", options.data / folder] if options.data else []


def speed(options):
    run("speed", "--only", "reference", "--rows", 1e3, 1e5, 1e6, 1e7, *[1e8] * options.huge)
    run("speed", "--only", "statistics", "interfaces", "shapes", "start", "--rows", 1e5, 1e7)
    run("speed", "--only", "files", "many", "--rows", 1e7)
    run("publications", "--speed", 1e7, "--runs", 1)


def panel(options):
    run("panel", *data(options), python=python_of("panel"))


def accuracy(options):
    run("accuracy", *data(options), "--large", "--hindsight")
    run("quantiles", *data(options))
    run("selection")
    run("publications")
    run("publications", "--unseen")


def noise(options):
    run("noise", *peers("opendp", "pydp"))


def engines(options):
    run("engines")


def crowd(options):
    run("crowd_accuracy", *data(options, "crowd"))
    run("crowd_trust", *data(options, "crowd"))
    run("crowd_speed", *data(options, "crowd"), *peers("crowdkit"))
    run("crowd_maps", *data(options, "crowd"))


def server(options):
    run("server")
    run("server_time")


def main():
    parts = {part.__name__: part for part in (panel, speed, accuracy, noise, engines, crowd, server)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all if left out")
    parser.add_argument("--data", type=Path, help="public data sets, laid out as docs/benchmarks.md says")
    parser.add_argument("--huge", action="store_true", help="add 100 million rows")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    for name in options.parts or parts:
        parts[name](options)


main()
