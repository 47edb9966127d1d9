"""Safe noise values a second, beside OpenDP and PyDP.

    python benchmarks/noise.py [--opendp PYTHON] [--pydp PYTHON]

Each PYTHON belongs to an environment that holds that peer. Every library runs in a process of its own, on
one core, and is timed on CPU time after its imports and a warm-up.
"""

import argparse
import json
import subprocess
import sys
import time
from fractions import Fraction

# A sum on hushstat's grid at epsilon 0.3, and a plain count, where the peers may be faster.
SCALES = {"2^30 / 0.3": Fraction(2**30 * 10, 3), "10": Fraction(10)}
KINDS = ("laplace", "gaussian")
TARGET_PEER = {"laplace": "pydp", "gaussian": "opendp"}
TARGET_RATIO = 25


def hushstat_samplers(scale):
    from hushstat.noise import gaussian, laplace

    return lambda size: laplace.sample(scale, size), lambda size: gaussian.sample(scale**2, size)


def opendp_samplers(scale):
    import opendp.prelude as dp

    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    laplace = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), float(scale))
    gaussian = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), float(scale))
    return lambda size: laplace([0] * size), lambda size: gaussian([0] * size)


def pydp_samplers(scale):
    from pydp.algorithms.numerical_mechanisms import GaussianMechanism, LaplaceMechanism

    laplace = LaplaceMechanism(epsilon=1.0, sensitivity=float(scale)).add_noise
    gaussian = GaussianMechanism.create_from_standard_deviation(float(scale)).add_noise
    return lambda size: [laplace(0) for _ in range(size)], lambda size: [gaussian(0) for _ in range(size)]


SAMPLERS = {"hushstat": hushstat_samplers, "opendp": opendp_samplers, "pydp": pydp_samplers}


def seconds(draw, size):
    start = time.process_time()
    draw(size)
    return time.process_time() - start


def measure(library):
    size = 1_000_000 if library == "hushstat" else 20_000
    figures = {}
    for label, scale in SCALES.items():
        for kind, draw in zip(KINDS, SAMPLERS[library](scale), strict=True):
            small = sorted(seconds(draw, 50) for _ in range(51))[25]
            rate = size / min(seconds(draw, size) for _ in range(3))
            figures[f"{kind}, scale {label}"] = {"kind": kind, "rate": rate, "small": small}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--opendp", metavar="PYTHON")
    parser.add_argument("--pydp", metavar="PYTHON")
    parser.add_argument("--measure", choices=SAMPLERS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure)))
        return
    pythons = {"hushstat": sys.executable, "opendp": arguments.opendp, "pydp": arguments.pydp}
    results = {
        library: json.loads(subprocess.check_output([python, __file__, "--measure", library]))
        for library, python in pythons.items()
        if python
    }
    print(f"{'noise':<28}{'library':<10}{'values/s':>12}{'50 values':>12}  hushstat's lead")
    for case, ours in results["hushstat"].items():
        for library, figures in results.items():
            rate, small = figures[case]["rate"], figures[case]["small"]
            lead = "" if library == "hushstat" else f"{ours['rate'] / rate:.0f}x"
            target = f" (target {TARGET_RATIO}x)" if library == TARGET_PEER[ours["kind"]] else ""
            print(f"{case:<28}{library:<10}{rate:>12,.0f}{small * 1000:>9.2f} ms  {lead}{target}")


if __name__ == "__main__":
    main()
