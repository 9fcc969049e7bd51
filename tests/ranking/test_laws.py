"""What must hold for any ranking, beyond the laws of every goal."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from threadpoolctl import threadpool_info, threadpool_limits

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
GRID = np.linspace(0, 1, 41)
SETTINGS = [{}, {"rule": "gap-sur", "epsilon": 0.2}, {"rule": "concurrent-best"}]


def assert_same(a, b):
    assert_frame_equal(*(r.trials.drop(columns="seconds") for r in (a, b)), check_exact=True)
    assert_frame_equal(a.predict({"x": GRID}), b.predict({"x": GRID}), check_exact=True)
    assert a.expected_loss == b.expected_loss


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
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


def test_an_error_in_a_rule_leaves_the_users_blas_threads(lines):
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        with pytest.raises(Exception, match="division by zero"):
            kg.rank(lines, SPACE, budget=16, rule=lambda candidates: 1 / 0)
        assert threadpool_info() == before
