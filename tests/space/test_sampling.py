from itertools import pairwise, product

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

from krigo.space import Choice, Integer, Linear, Real, Space


def many(variable, count):
    return {f"x{i}": variable for i in range(count)}


def total(variable, count, **limits):
    variables = many(variable, count)
    return Space(variables, [Linear(dict.fromkeys(variables, 1), **limits)])


def ordered(variable, count, gap=0):
    variables = many(variable, count)
    return Space(variables, [Linear({b: 1, a: -1}, low=gap) for a, b in pairwise(variables)])


def weighted(variable, weights, equals):
    variables = many(variable, len(weights))
    return Space(variables, [Linear(dict(zip(variables, weights, strict=True)), equals=equals)])


def values(space, x):
    return np.column_stack(list(space.decode(x).values()))


def distinct(x):
    return len(np.unique(x, axis=0))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


HARD = {
    "fractions": (lambda: total(Real(0, 1), 12, high=1), lambda v: v.sum(1) <= 1),
    "ordered": (lambda: ordered(Integer(1, 30), 8, gap=1), lambda v: np.diff(v) > 0),
    "steps": (
        lambda: total(Integer(0, 100, step=5), 6, equals=100),
        lambda v: (v.sum(1) == 100) & (v % 5 == 0).all(1),
    ),
    "decimals": (
        lambda: total(Real(0, 1, step=0.05), 5, equals=1),
        lambda v: abs(v.sum(1) - 1) < 1e-12,
    ),
    "mixture": (lambda: total(Real(0, 1), 5, equals=1), lambda v: abs(v.sum(1) - 1) < 1e-12),
    "log": (
        lambda: total(Real(1e-18, 1, log=True), 4, equals=1e-9),
        lambda v: abs(v.sum(1) / 1e-9 - 1) < 1e-9,
    ),
    "slab": (
        lambda: total(Real(0, 1), 5, low=1, high=1.0001),
        lambda v: abs(v.sum(1) - 1.00005) <= 5e-5,
    ),
    "strides": (lambda: weighted(Integer(0, 99), [3, 5, 7], 400), lambda v: v @ [3, 5, 7] == 400),
    "mixed": (
        lambda: Space(
            {"n": Integer(0, 50), "o": Choice([1, 2, 8], ordered=True), "r": (0, 4), "c": 2},
            [Linear({"n": 1, "o": 1, "r": 1, "c": 1}, equals=20.5), lambda n: n != 15],
        ),
        lambda v: (abs(v.sum(1) - 20.5) < 1e-12) & (v[:, 0] != 15),
    ),
}


@pytest.mark.parametrize("case", HARD)
def test_every_proposal_is_inside_the_set(case, rng):
    build, holds = HARD[case]
    space = build()
    x = space.sample(200, rng)
    moved, design = space.perturb(x, 0.05, rng), space.spread(8, rng)
    for points in (x, moved, design):
        assert holds(values(space, points)).all()
        assert space.feasible(space.encode(space.decode(points))).all()
    assert (moved != x).any(axis=1).mean() > 0.1
    assert distinct(design) == 8


@pytest.mark.parametrize(
    ("space", "laws"),
    [
        (total(Real(0, 1), 12, high=1), [stats.beta(1, 12)] * 12),
        (total(Real(0, 1), 5, equals=1), [stats.beta(1, 4)] * 5),
        (total(Real(0, 1), 5, low=1 - 1e-6, high=1), [stats.beta(1, 4)] * 5),
        (ordered(Real(0, 1), 8), [stats.beta(k, 9 - k) for k in range(1, 9)]),
    ],
    ids=["simplex", "mixture", "slab", "ordered"],
)
def test_marginals_match_their_closed_forms(space, laws, rng):
    for column, law in zip(space.sample(1000, rng).T, laws, strict=True):
        assert stats.kstest(column, law.cdf).pvalue > 1e-5


def test_log_variables_match_rejection(rng):
    space = total(Real(1e-3, 1, log=True), 3, low=0.5, high=0.7)
    reference = 10 ** rng.uniform(-3, 0, (50_000, 3))
    reference = reference[abs(reference.sum(1) - 0.6) <= 0.1]
    drawn = values(space, space.sample(1000, rng))
    assert stats.ks_2samp(drawn, reference).pvalue.min() > 1e-4


@pytest.mark.parametrize(
    "space",
    [
        total(Integer(0, 20, step=5), 4, equals=20),
        total(Choice([1, 2, 4, 8], ordered=True), 3, high=10),
        weighted(Integer(0, 1), [1, 2, 3], 3),
        weighted(Integer(0, 30), [3, 5], 90),
        total(Integer(0, 1), 3, equals=3),
    ],
    ids=["mixture", "levels", "joint steps", "strides", "one point"],
)
def test_lattice_points_are_equally_likely(space, rng):
    _, counts = np.unique(space.sample(1000, rng), axis=0, return_counts=True)
    assert len(counts) == len(space.grid(100))
    assert stats.chisquare(counts).statistic <= 2.5 * len(counts) + 15


def test_an_unconstrained_sample_is_a_latin_hypercube(rng):
    space = Space({"a": (0, 1), "n": Integer(1, 4), "o": Choice([1, 2, 99], ordered=True)})
    v = values(space, space.sample(60, rng))
    assert sorted((v[:, 0] * 60).astype(int)) == list(range(60))
    assert np.unique(v[:, 1], return_counts=True)[1].tolist() == [15] * 4
    assert np.unique(v[:, 2], return_counts=True)[1].tolist() == [20] * 3


def test_a_draw_does_not_depend_on_earlier_calls(rng):
    used, fresh = (total(Real(0, 1), 3, equals=1) for _ in range(2))
    used.sample(5, rng)
    one, other = (space.sample(5, np.random.default_rng(1)) for space in (used, fresh))
    assert (one == other).all()


def test_a_tiny_set_given_by_a_function_is_filled(rng):
    space = Space(many(Real(0, 1), 2), [lambda x0, x1: x0 + x1 < 0.015])
    x = space.sample(100, rng)
    assert (x.sum(axis=1) < 0.015).all()
    assert distinct(x) == 100


def branching(step=None):
    part = Real(0, 1, step=step, when={"blend": [True]})
    variables = {"a": Real(0, 1, step=step), "b": part, "c": part, "blend": [False, True]}
    return Space(variables, [Linear({"a": 1, "b": 1, "c": 1}, equals=1)])


def test_a_linear_constraint_binds_only_in_its_branch(rng):
    x = branching().sample(1000, rng)
    on = x[:, 3] == 1
    assert on.sum() == 500
    assert x[on, :3].sum(axis=1) == pytest.approx(1)
    assert x[~on, 0].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "space",
    [
        Space({"n": Integer(1, 4, log=True), "o": Choice([1, 2, 50], ordered=True)}),
        Space({"k": ["a", "b", "c"], "n": Integer(1, 3, when={"k": ["a"]})}),
        total(Integer(0, 3, log=True), 3, equals=3),
        branching(step=0.5),
    ],
    ids=["uneven", "conditional", "mixture", "branches"],
)
def test_moves_are_in_detailed_balance(space, rng):
    grid = space.grid(100)
    flow = np.zeros((len(grid), len(grid)))
    for _ in range(10):
        x = space.sample(500, rng)
        ends = [cdist(points, grid).argmin(axis=1) for points in (x, space.perturb(x, 0.3, rng))]
        np.add.at(flow, tuple(ends), 1)
    assert flow.trace() < 0.8 * flow.sum()
    assert (abs(flow - flow.T) <= 4.5 * np.sqrt(flow + flow.T)).all()


def test_moves_have_the_scale_asked_for_and_reflect(rng):
    space = Space({"a": (0, 1), "b": (0, 1), "flag": [True, False], "n": Integer(0, 1)})
    x = np.tile([0.5, 0.0, 0.0, 0.25], (4000, 1))
    moved = space.perturb(x, np.full((4000, 1), 1e-3), rng)
    assert moved[:, 0].std() == pytest.approx(1e-3, rel=0.06)
    assert stats.kstest(moved[:, 1], stats.halfnorm(scale=1e-3).cdf).pvalue > 1e-4
    assert ((moved != x)[:, 2:].mean(axis=0) > 0.05).all()


def test_spread_keeps_apart_without_piling_on_the_edges(rng):
    space = Space(many(Real(0, 1), 3))
    designs = np.array([space.spread(20, rng) for _ in range(20)])
    random = [pdist(space.sample(20, rng)).min() for _ in range(20)]
    assert np.mean([pdist(x).min() for x in designs]) > 1.5 * np.mean(random)
    assert (abs(designs - 0.5) > 0.4).mean() == pytest.approx(0.2, abs=0.03)


def test_spread_fills_the_gap_that_others_left(rng):
    x = Space({"a": (0, 1)}).spread(3, rng, avoid=np.linspace(0, 0.5, 10)[:, None])
    assert ((x > 0.55) & (x < 0.95)).all()


def test_spread_uses_every_point_before_repeating(rng):
    space = Space(many(Integer(1, 40, log=True), 2))
    grid = rng.permutation(space.grid(1600))
    assert distinct(np.vstack([grid[30:], space.spread(30, rng, avoid=grid[30:])])) == 1600
    x = Space(many([True, False], 2)).spread(10, rng)
    assert distinct(x[:4]) == distinct(x[4:8]) == 4


@pytest.mark.parametrize(
    "constraints",
    [
        [],
        [Linear({"a": 1, "b": -2}, low=-1, high=1)],
        [Linear({"a": 1, "c": 1}, equals=3), lambda b, kind: kind == "x" or b != 1],
    ],
)
def test_the_grid_matches_brute_force(constraints):
    variables = {
        "c": Integer(0, 3, when={"kind": ["y"], "a": [1, 2]}),
        "a": Integer(0, 4),
        "b": Real(0, 2, step=0.5),
        "kind": ["x", "y"],
    }
    space = Space(variables, constraints)
    everything = space.snap(np.array(list(product(*(space.axis(n, 9) for n in space.names)))))
    expected = np.unique(everything[space.feasible(everything)], axis=0)
    assert sorted(space.grid(len(expected)).tolist()) == expected.tolist()
    assert space.grid(len(expected) - 1) is None


def test_large_grids_are_never_built():
    assert Space(many(Integer(0, 9), 15)).grid(10_000) is None
    assert Space(many(Integer(0, 9), 15), [lambda **x: sum(x.values()) == 100]).grid(10) is None
    assert total(Integer(0, 9), 15, high=60).grid(10_000) is None
    assert len(total(Integer(0, 10**9), 15, high=2).grid(1000)) == 1 + 15 + 120
    assert Space({"a": (0, 1)}).grid(10_000) is None
