"""Planning, least squares and consistent rounding, against dense linear algebra and their invariants."""

import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushstat.joint.consistency import Wish, consistent
from hushstat.joint.least_squares import NoisyTable, least_squares
from hushstat.joint.marginals import is_within, margin, with_shared_margins
from hushstat.joint.planning import Demand, plan_covering
from hushstat.joint.rounding import UNLIMITED


@st.composite
def workloads(draw, least=1):
    sizes = draw(st.lists(st.integers(least, 4), min_size=1, max_size=4))
    table = st.sets(st.integers(0, len(sizes) - 1)).map(lambda axes: tuple(sorted(axes)))
    tables = draw(st.lists(table, min_size=1, max_size=6, unique=True))
    return sizes, tables, np.random.default_rng(draw(st.integers(0, 999)))


def adding_up(axes, sizes):
    """The matrix that takes the cells of all the axes to those of a table."""
    cells = np.eye(math.prod(sizes)).reshape(*sizes, -1)
    return margin(cells, tuple(range(len(sizes))), axes).reshape(-1, math.prod(sizes))


def dense_covariance(variances, sizes):
    information = sum(adding_up(axes, sizes).T @ adding_up(axes, sizes) / v for axes, v in variances.items())
    return np.linalg.pinv(information, 1e-10, hermitian=True)


def wishing(values, low=0.0):
    values = np.asarray(values, float)
    return Wish(values, np.full(values.shape, low), np.full(values.shape, UNLIMITED), np.ones(values.shape))


@given(workloads())
def test_least_squares_is_that_of_the_whole_linear_system(workload):
    sizes, tables, random = workload
    measured = [
        NoisyTable(axes, random.normal(size=[*(sizes[a] for a in axes), 2]), random.uniform(1, 9), 1)
        for axes in tables
    ]
    covariance = dense_covariance({table.axes: table.variance for table in measured}, sizes)
    cells = covariance @ sum(
        adding_up(t.axes, sizes).T @ t.values.reshape(-1, 2) / t.variance for t in measured
    )
    for axes in with_shared_margins(tables):
        found, matrix = least_squares(measured, axes, sizes), adding_up(axes, sizes)
        assert found.values.reshape(-1, 2) == pytest.approx(matrix @ cells, abs=1e-7)
        assert np.diag(matrix @ covariance @ matrix.T) == pytest.approx(found.variance)
        weights = (matrix @ covariance @ adding_up(t.axes, sizes).T / t.variance for t in measured)
        assert found.tail == pytest.approx(max(np.abs(some).max() for some in weights))


@given(workloads(least=2), st.booleans())
def test_no_table_is_worse_off_than_alone(workload, gaussian):
    sizes, tables, random = workload
    alone = random.dirichlet(np.full(len(tables), 3))
    wanted = {axes: Demand(random.uniform(0.01, 9), share) for axes, share in zip(tables, alone, strict=True)}
    shares, power = (
        plan_covering(wanted, sizes, lambda _: True, gaussian=gaussian).shares,
        1 if gaussian else 2,
    )
    assert sum(shares.values()) == pytest.approx(1)
    covariance = dense_covariance({axes: share**-power for axes, share in shares.items()}, sizes)
    for axes, demand in wanted.items():
        assert any(is_within(axes, measured) for measured in shares)
        matrix = adding_up(axes, sizes)
        assert np.diag(matrix @ covariance @ matrix.T).max() <= demand.share**-power * 1.0001


def test_a_few_covering_tables_serve_all_pairs_of_small_keys():
    wanted = dict.fromkeys(combinations(range(6), 2), Demand(1, 1))
    found = plan_covering(wanted, [2, 2, 2, 3, 4, 5], lambda _: True)
    assert len(found.shares) <= 5
    assert len(wanted) / math.sqrt(found.variance) > 2.2
    assert plan_covering(wanted, [2, 2, 2, 3, 4, 5], lambda _: False).shares.keys() <= wanted.keys()


@given(workloads(), st.sampled_from([0.3, 3, 1e9]), st.sampled_from([0, -UNLIMITED]))
def test_any_estimates_end_whole_and_agreeing(workload, scale, low):
    sizes, tables, random = workload
    shapes = {axes: [sizes[axis] for axis in axes] for axes in with_shared_margins(tables)}
    found = consistent(
        {axes: wishing(random.normal(0.5, 1, shape) * scale, low) for axes, shape in shapes.items()}
    )
    for axes, table in found.items():
        assert table.dtype == np.int64
        assert table.min() >= low
        assert all(
            (margin(table, axes, kept) == found[kept]).all() for kept in found if is_within(kept, axes)
        )


@given(workloads())
def test_estimates_that_agree_are_only_rounded(workload):
    sizes, tables, random = workload
    cells, everything = random.integers(0, 3, sizes) * 7, tuple(range(len(sizes)))
    exact = {axes: margin(cells, everything, axes) for axes in with_shared_margins(tables)}
    found = consistent({axes: wishing(t + random.uniform(-0.02, 0.02, t.shape)) for axes, t in exact.items()})
    assert all((found[axes] == table).all() for axes, table in exact.items())


def test_margins_that_no_table_can_have_give_way():
    """The first key equals the second and the second the third, yet the first never equals the third."""
    same, opposite = np.eye(2) * 5, 5 - np.eye(2) * 5
    wishes = {(): 10, (0,): [5, 5], (1,): [5, 5], (2,): [5, 5], (0, 1): same, (1, 2): same, (0, 2): opposite}
    found = consistent({axes: wishing(v) for axes, v in (wishes | {(0, 1, 2): np.ones((2, 2, 2))}).items()})
    assert found[0, 1, 2].min() >= 0
    assert all((margin(found[0, 1, 2], (0, 1, 2), kept) == table).all() for kept, table in found.items())


def test_empty_cells_do_not_inflate_a_total():
    cells = np.append(np.random.default_rng(0).laplace(0, 5, 999), 500)
    found = consistent({(): wishing(500), (0,): wishing(cells)})
    assert found[0,].sum() == 500
    assert found[0,][-1] > 470
