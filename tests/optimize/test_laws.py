"""What must hold for any optimization, beyond the laws of every goal."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import krigo as kg

SPACE = {"x": (0.0, 1.0), "n": kg.Integer(1, 5)}
POINTS = {"x": np.linspace(0, 1, 5), "n": [1, 2, 3, 4, 5]}
BUDGET = 11


def smooth(x, n, rng):
    return math.sin(7 * x) + 0.1 * (n - 2) ** 2


def noisy(x, n, rng):
    return rng.normal(smooth(x, n, rng), 0.2)


def troubled(x, n, rng):
    return {"value": math.nan if n == 5 else smooth(x, n, rng), "load": x + 0.1 * n}


PROBLEMS = {
    "smooth": (smooth, {}),
    "noisy": (noisy, {"acquisition": "expected-improvement-plus"}),
    "troubled": (troubled, {"limits": {"load": (None, 0.8)}, "initial_points": {"x": 0.5, "n": 1}}),
}


@pytest.fixture(scope="module", params=PROBLEMS)
def problem(request):
    """A function, a maker of empty studies of it, and the result of an undisturbed run."""
    function, options = PROBLEMS[request.param]
    return (
        function,
        lambda: kg.Study(SPACE, kg.Minimize(**options), budget=BUDGET, seed=3),
        kg.minimize(function, SPACE, budget=BUDGET, seed=3, **options),
    )


def assert_same(a, b):
    assert_frame_equal(*(r.trials.drop(columns="seconds") for r in (a, b)), check_exact=True)
    assert_frame_equal(a.predict(POINTS), b.predict(POINTS), check_exact=True)
    assert (a.params, a.value) == (b.params, b.value)


def test_a_run_stopped_by_a_callback_and_run_again_equals_an_undisturbed_one(problem):
    function, new_study, expected = problem
    study = new_study()
    assert len(study.run(function, callback=lambda so_far: len(so_far.trials) == 7).trials) == 7
    assert_same(study.run(function), expected)
    assert_same(study.run(lambda x, n: pytest.fail("the budget is spent")), expected)


@pytest.mark.parametrize("count", [2, BUDGET - 1])
def test_a_new_study_with_the_same_results_proposes_the_same_point(problem, count):
    _, new_study, expected = problem
    study = new_study()
    study.add_table(expected.trials[:count])
    assert study.ask().params == expected.trials[["x", "n"]].to_dict("records")[count]


def test_a_batch_equals_as_many_single_asks(problem):
    _, new_study, expected = problem
    together, apart = new_study(), new_study()
    for study in (together, apart):
        study.add_table(expected.trials[:8])
    assert [t.params for t in together.ask(3)] == [apart.ask().params for _ in range(3)]


@pytest.mark.parametrize("function", [smooth, noisy])
def test_maximizing_is_minimizing_the_negation(function):
    low = kg.minimize(function, SPACE, budget=8, seed=1)
    high = kg.maximize(lambda x, n, rng: -function(x, n, rng), SPACE, budget=8, seed=1)
    assert_frame_equal(low.trials[["x", "n"]], high.trials[["x", "n"]], check_exact=True)
    assert (high.params, high.value) == (low.params, -low.value)
    assert high.interval == (-low.interval[1], -low.interval[0])
    mirrored = high.predict(POINTS)[["mean", "sd", "high", "low"]] * [-1, 1, -1, -1]
    assert_allclose(mirrored, low.predict(POINTS))


@pytest.mark.parametrize(
    "acquisition",
    ["auto", "expected-improvement-plus", "lower-confidence-bound", "probability-of-improvement"],
)
def test_the_next_point_does_not_depend_on_units(acquisition, study_of):
    def proposal(width, scale, shift):
        x = np.array([0.0, 0.15, 0.3, 0.55, 0.7, 0.85, 1.0])
        results = [{"value": scale * np.sin(7 * p) + shift, "load": scale * p + shift} for p in x]
        study = study_of(
            width * x,
            results,
            space={"x": (0.0, width)},
            acquisition=acquisition,
            limits={"load": (None, scale * 0.8 + shift)},
        )
        return study.ask().params["x"] / width

    others = [proposal(1e-9, 1e-12, 0), proposal(1e6, 1e20, 0), proposal(1.0, 1, 1e6)]
    assert_allclose(others, proposal(1.0, 1, 0), atol=2e-3)


def test_the_default_takes_no_notice_of_timings(study_of):
    x = np.linspace(0, 1, 8)
    a, b = (study_of(x, np.sin(9 * x), seconds=s).ask() for s in (1e3**x, 1e-3**x))
    assert a.params == b.params


@pytest.mark.parametrize("scale", [1e300, 1e-200])
def test_extreme_units_give_the_same_answer(scale):
    def run(scale):
        def outputs(x, rng):
            return {"value": scale * rng.normal(2 + (x - 0.7) ** 2, 0.01), "load": scale * (1 + x)}

        limits = {"load": (None, 1.5 * scale)}
        best = kg.minimize(outputs, {"x": (0.0, 1.0)}, limits=limits, budget=16, seed=0)
        return best.params["x"], *np.divide(
            [best.value, best.noise_sd, best.trace["best_estimated"].iloc[-1]], scale
        )

    assert_allclose(run(scale), run(1.0), atol=0.02)


def test_units_too_extreme_for_a_variance_are_refused(lines):
    def tiny(x, rng):
        return 1e-200 * rng.normal(x, 0.1)

    with pytest.raises(kg.TrialError, match="give them in other units"):
        kg.minimize(tiny, {"x": (0.0, 1.0)}, replicates=2)
    with pytest.raises(kg.TrialError, match="give them in other units"):
        kg.rank({"a": tiny, "b": tiny}, {"x": (0.0, 1.0)}, budget=40)
