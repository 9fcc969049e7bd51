"""What must hold for any seed: units, order of tells, resuming, and no side effects."""

import itertools
import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
GRID = np.linspace(0, 1, 41)
SETTINGS = [{}, {"rule": "gap-sur", "epsilon": 0.2}, {"rule": "lhs"}, {"tolerance": 1e-9}]


def assert_same(a, b):
    assert_frame_equal(*(r.trials.drop(columns="seconds") for r in (a, b)), check_exact=True)
    assert_frame_equal(a.predict({"x": GRID}), b.predict({"x": GRID}), check_exact=True)
    assert a.expected_loss == b.expected_loss


def simulate(simulators, trial):
    return simulators[trial.alternative](**trial.params, rng=trial.rng, replicates=trial.replicates)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_ask_and_tell_equal_rank_even_with_results_read_on_the_way(lines, settings):
    study = kg.Study(SPACE, kg.Rank(list(lines), **settings), budget=60, seed=3)
    while not study.stop_reason:
        trial = study.ask()
        study.tell(trial, simulate(lines, trial))
        if trial.id == 30:
            study.result().loss_trace()
    assert_same(study.result(), kg.rank(lines, SPACE, budget=60, seed=3, **settings))


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_order_of_tells_does_not_matter(lines, settings):
    def run(order):
        study = kg.Study(SPACE, kg.Rank(list(lines), **settings), budget=60, seed=1)
        while trials := study.ask(7):
            for trial in order(trials):
                study.tell(trial, simulate(lines, trial))
        return study.result()

    assert_same(run(list), run(reversed))


def test_reading_the_stop_reason_between_tells_changes_nothing(lines):
    def run(look):
        study = kg.Study(SPACE, kg.Rank(list(lines), tolerance=1e-9), budget=60, seed=1)
        while trials := study.ask(7):
            for trial in reversed(trials):
                study.tell(trial, simulate(lines, trial))
                look(study)
        return study.result()

    assert_same(run(lambda study: study.stop_reason), run(lambda study: None))


@pytest.mark.parametrize("settings", [*SETTINGS[:2], {"rule": "concurrent-best"}], ids=str)
def test_a_run_resumed_after_errors_equals_an_uninterrupted_one(lines, settings):
    calls = itertools.count()

    def fragile(x, rng, replicates):
        samples = lines["down"](x, rng, replicates)
        return 1 / 0 if next(calls) in (2, 14) else samples

    with pytest.raises(kg.TrialError) as first:
        kg.rank(lines | {"down": fragile}, SPACE, budget=70, seed=2, **settings)
    with pytest.raises(kg.TrialError) as second:
        first.value.study.run(lines | {"down": fragile})
    assert_same(second.value.study.run(lines), kg.rank(lines, SPACE, budget=70, seed=2, **settings))


@pytest.mark.parametrize("rule", ["integrated", "gap-sur"])
@pytest.mark.parametrize(
    ("x_shift", "scale", "shift"), [(0, 1e-12, 0), (0, 1, 1e9), (1e9, 1, 0), (0, -1, 0)]
)
def test_units_and_direction_do_not_matter(lines, rule, x_shift, scale, shift):
    def converted(f):
        return lambda x, rng, replicates: scale * f(x - x_shift, rng, replicates) + shift

    expected = kg.rank(lines, SPACE, budget=40, seed=4, rule=rule)
    simulators, space = {n: converted(f) for n, f in lines.items()}, {"x": (x_shift, x_shift + 1)}
    found = kg.rank(simulators, space, budget=40, seed=4, rule=rule, maximize=scale < 0)
    assert_allclose(found.trials["x"] - x_shift, expected.trials["x"], atol=1e-5)
    assert found.expected_loss / abs(scale) == pytest.approx(expected.expected_loss, rel=0.02)
    points = {"x": GRID + x_shift}
    assert_allclose(found.probabilities(points), expected.probabilities({"x": GRID}), atol=0.01)
    mean = (found.predict(points)["up", "mean"] - shift) / scale
    assert_allclose(mean, expected.predict({"x": GRID})["up", "mean"], atol=1e-3)


def test_seeds_differ(lines):
    a, b = (kg.rank(lines, SPACE, budget=12, seed=seed).trials["value"] for seed in (0, 1))
    assert not set(a) & set(b)


def test_no_global_generator_is_touched(lines):
    def states():
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    before = states()
    repr(kg.rank(lines, SPACE, budget=40, epsilon=0.3))
    assert states() == before


def test_simulators_and_later_code_keep_the_users_blas_threads(lines):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def up(x, rng):
        seen.update(threads())
        return rng.normal(x, 0.1)

    seen = set()
    with threadpool_limits(2, "blas"):
        before = threads()
        repr(kg.rank(lines | {"up": up}, SPACE, budget=16, seed=0))
        assert seen == threads() == before
        with pytest.raises(Exception, match="division by zero"):
            kg.rank(lines, SPACE, budget=16, rule=lambda candidates: 1 / 0)
        assert threads() == before
