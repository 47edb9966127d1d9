"""Two honest draws of 64 values at these scales are equal with chance below 1e-100."""

import copy
import multiprocessing
import pickle
import random
import subprocess
import sys
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from hushstat.noise import gaussian, laplace

DRAWS = [partial(noise.sample, Fraction(10**6)) for noise in (laplace, gaussian)]


def all_differ(vectors):
    return len({vector.tobytes() for vector in vectors}) == len(vectors)


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_child_processes_draw_their_own_noise(draw, start):
    first = draw(64)
    with multiprocessing.get_context(start).Pool(2, maxtasksperchild=1) as pool:
        children = pool.map(draw, [64] * (4 if start == "fork" else 2), chunksize=1)
    assert all_differ([first, *children, draw(64)])


@pytest.mark.parametrize("draw", DRAWS)
def test_copies_draw_their_own_noise(draw):
    first = draw(64)
    copies = [draw, copy.deepcopy(draw), pickle.loads(pickle.dumps(draw))]
    assert all_differ([first, *(each(64) for each in copies)])


@pytest.mark.parametrize("draw", DRAWS)
def test_global_seeds_have_no_effect(draw):
    def seeded():
        random.seed(0)
        np.random.seed(0)
        return draw(64)

    assert all_differ([seeded(), seeded()])


def test_noise_loads_no_pseudo_random_generator_and_no_scipy():
    code = "import sys, hushstat.noise.gaussian; print({'scipy', 'numpy.random'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
