"""The stated loss and intervals hold on outputs as real simulators give them."""

import itertools
from functools import partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
X = np.linspace(0, 1, 4001)


def normal(sd):
    return lambda mean, rng, count: rng.normal(mean, sd, count)


def event(chance, rng, count):
    return 1.0 * (rng.random(count) < chance)


def shock(mean, rng, count):
    return rng.normal(mean - 0.5, 0.1, count) + 50 * event(0.01, rng, count)


def claim(mean, rng, count):
    return 200 * event(mean / 200, rng, count)


def dip(x):
    return 2 * np.sin(12 * x) + np.array(
        [0 * x, 0.2 - np.exp(-(((x - 0.37) / 0.02) ** 2)), 0.3 + 0 * x]
    )


def queue_cost(speed, x):
    return 4 * speed + 0.97 * x / speed / (speed - 0.97 * x)


def queue(speed, mean, rng, count):
    """A wage, and a wait that is often 0 and sometimes very long."""
    return 4 * speed + (mean - 4 * speed) * rng.exponential(2, count) * event(0.5, rng, count)


SPEEDS = (1.0, 1.3, 1.8)
# The true means as a function of x, and how each alternative draws around its own.
PROBLEMS = {
    "rates": (lambda x: [0.001 + 0.02 * x**2, 0.008 + 0 * x], [event] * 2),
    "claims": (lambda x: [1 + 0 * x, 2 * x], [normal(0.05), claim]),
    "shocks": (lambda x: [1 + x, 1.5 + 0 * x], [shock, normal(0.1)]),
    "dip": (dip, [normal(0.05)] * 3),
    "peak": (
        lambda x: [x + 1.5 * np.exp(-(((x - 0.2) / 0.02) ** 2)), 0.8 + 0 * x],
        [normal(0.1)] * 2,
    ),
    "jump": (lambda x: [0.5 * x + (x > 0.62), 0.9 - 0.3 * x], [normal(0.2)] * 2),
    "queue": (lambda x: [queue_cost(s, x) for s in SPEEDS], [partial(queue, s) for s in SPEEDS]),
}


def rank(name, **options):
    means, draws = PROBLEMS[name]
    simulators = {
        str(i): lambda x, rng, replicates, i=i: draws[i](means(x)[i], rng, replicates)
        for i in range(len(draws))
    }
    return kg.rank(simulators, SPACE, **options)


def judge(name, seeds, **options):
    """The mean true and stated losses, and each alternative's coverage."""
    truth, rows = np.array(PROBLEMS[name][0](X)), []
    for seed in range(seeds):
        ranking = rank(name, seed=seed, **options)
        chosen = truth[ranking.choose({"x": X}).astype(int), np.arange(len(X))]
        mean, sd = ranking.predict({"x": X}).to_numpy().T.reshape(-1, 2, len(X)).swapaxes(0, 1)
        covered = (abs(mean - truth) < 1.645 * sd).mean(1)
        rows.append([(chosen - truth.min(0)).mean(), ranking.expected_loss, *covered])
    true, stated, *coverage = np.mean(rows, 0)
    return true, stated, coverage


@pytest.mark.parametrize(
    ("name", "options", "most_loss"),
    [
        ("rates", {"budget": 100_000}, 2e-5),
        ("claims", {"budget": 40_000}, 8e-3),
        ("shocks", {"budget": 10_000}, 8e-3),
        ("dip", {"budget": 200}, 1e-3),
        ("peak", {"budget": 2000}, 2e-4),
        ("jump", {"budget": 2000}, 3e-4),
        ("queue", {"budget": 2000}, 3e-3),
        ("queue", {"budget": 2000, "paired": True}, 8e-3),
    ],
    ids=str,
)
def test_the_loss_is_small_and_about_as_stated(name, options, most_loss):
    true, stated, coverage = judge(name, 8, **options)
    assert true < most_loss
    assert true < 3.5 * stated < 3.5 * most_loss
    assert np.mean(coverage) > 0.75
    assert min(coverage) > 0.6


@pytest.mark.parametrize(("name", "tolerance"), [("rates", 1e-4), ("shocks", 1e-2), ("dip", 1e-3)])
def test_a_tolerance_is_met(name, tolerance):
    assert judge(name, 6, tolerance=tolerance)[0] < 1.5 * tolerance


def test_a_jump_that_spot_checks_find_is_located_before_a_tolerance_stops_the_run():
    true, stated, _ = judge("jump", 8, tolerance=1e-3, paired=False)
    assert true < min(3e-4, 2 * stated)


def after(trials):
    calls = itertools.count(1)
    return lambda so_far: next(calls) >= trials


@pytest.mark.parametrize(("name", "budget"), [("claims", 4000), ("peak", 600), ("jump", 400)])
def test_a_resumed_study_equals_an_uninterrupted_one(name, budget, tmp_path):
    options = {"budget": budget, "seed": 1}
    path = tmp_path / "study.krigo"
    for trials in (110, 120):
        rank(name, path=path, callback=after(trials), **options)
    a, b = (rank(name, path=where, **options) for where in (path, None))
    assert_frame_equal(a.predict({"x": X}), b.predict({"x": X}), check_exact=True)
    assert kg.load(path).result().model_check == b.model_check
