"""What must hold for every goal and any seed."""

import math
import pickle
import random
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (so that its own BLAS is loaded, and watched too)
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from threadpoolctl import ThreadpoolController

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
POINTS = {"x": np.linspace(0, 1, 21), "z": 0.5}


def up(x, rng, replicates):
    return rng.normal(x, 0.1, replicates)


def down(x, rng, replicates):
    return rng.normal(0.8 - x, 0.1, replicates)


def wave(x, rng, replicates):
    return math.sin(17 * x) + x


def noisy_wave(x, rng, replicates):
    return rng.normal(wave(x, rng, replicates), 0.2)


def drifting(x, z, rng, replicates):
    return rng.normal((x - z) ** 2, 0.02)


def troubled(x, rng, replicates):
    return {"value": math.nan if x < 0.1 else wave(x, rng, replicates), "load": x}


@dataclass(frozen=True)
class Case:
    goal: object
    functions: dict
    budget: int
    stop_after: int  # trials: between two refits, so that an earlier fit must be rebuilt

    def study(self, space=SPACE, seed=3, path=None):
        return kg.Study(space, self.goal, budget=self.budget, seed=seed, path=path)

    def simulate(self, trial):
        results = {
            name: self.functions[name](
                *trial.params.values(), np.random.default_rng(trial.seed_of(name)), trial.replicates
            )
            for name in trial.alternatives
        }
        return results if len(results) > 1 else results[trial.alternative]

    def wrapped(self, wrap):
        return {name: wrap(function) for name, function in self.functions.items()}


def ranking(**options):
    return Case(kg.Rank(["up", "down"], **options), {"up": up, "down": down}, 60, 27)


def optimization(goal, function, **options):
    return Case(goal(**options), {"": function}, 21, 19)


CASES = {
    "rank": ranking(),
    "rank, paired": ranking(paired=True),
    "rank, gap-sur": ranking(rule="gap-sur", epsilon=0.2),
    "rank, concurrent": ranking(rule="concurrent-best"),
    "rank, lhs": ranking(rule="lhs"),
    "rank, tolerance": ranking(tolerance=1e-9, models=kg.GP(noise_sd=0.1)),
    "minimize": optimization(kg.Minimize, wave),
    "minimize, limits": optimization(
        kg.Minimize, troubled, limits={"load": (None, 0.8)}, initial_points={"x": 0.5}
    ),
    "minimize, paired": optimization(kg.Minimize, noisy_wave, paired=True),
    "minimize, context": Case(kg.Minimize(context={"z": (0.0, 1.0)}), {"": drifting}, 21, 19),
    "pareto": optimization(kg.Pareto, troubled, objectives={"value": "min", "load": "max"}),
    "maximize, noisy": optimization(
        kg.Maximize, noisy_wave, acquisition="expected-improvement-plus"
    ),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(scope="module")
def undisturbed(case):
    return case.study().run(case.functions)


def assert_same(a, b):
    tables = (result.trials.drop(columns="seconds") for result in (a, b))
    assert_frame_equal(*tables, check_exact=True)
    assert_frame_equal(a.predict(POINTS), b.predict(POINTS), check_exact=True)
    assert repr(a) == repr(b)


def test_ask_and_tell_equal_a_run_and_so_does_a_study_resumed_on_the_way(
    case, undisturbed, tmp_path
):
    study = case.study(path=tmp_path / "study.krigo")
    while not study.stop_reason:
        trial = study.ask()
        study.tell(trial, case.simulate(trial))
        if trial.id == 17:
            so_far = study.result()
            if isinstance(so_far, kg.Ranking):
                so_far.loss_trace()
            assert len(getattr(so_far, "trace", repr(so_far)))
        if trial.id + 1 == case.stop_after:
            resumed = case.study(path=shutil.copy(study.path, tmp_path / "copy.krigo"))
    assert_same(study.result(), undisturbed)
    assert resumed.stop_reason is None
    assert_same(resumed.run(case.functions), undisturbed)


def test_neither_the_order_of_tells_nor_a_look_between_them_matters(case):
    def run(order, look):
        study = case.study()
        while batch := study.ask(5):
            for trial in order(batch):
                study.tell(trial, case.simulate(trial))
                look(study)
        return study.result()

    assert_same(run(list, id), run(reversed, lambda study: study.stop_reason))


@pytest.mark.parametrize("name", ["rank", "rank, paired", "rank, gap-sur", "minimize"])
def test_units_do_not_matter(name):
    def points(x_shift, scale, shift):
        def converted(f):
            return lambda x, rng, replicates: scale * f(x - x_shift, rng, replicates) + shift

        # An optimization's later steps magnify the rounding in its earlier ones.
        budget = 40 if isinstance(case.goal, kg.Rank) else 6
        study = kg.Study({"x": (x_shift, x_shift + 1.0)}, case.goal, budget=budget, seed=4)
        return study.run(case.wrapped(converted)).trials["x"] - x_shift

    case = CASES[name]
    expected = points(0, 1, 0)
    for units in [(0, 1e-12, 0), (0, 1, 1e6), (1e6, 1e20, 0)]:
        assert_allclose(points(*units), expected, atol=2e-3, err_msg=str(units))


def put(step, scale=1.0):
    return kg.Stopping(
        start=1.0, dates=4, step=step, payoff=lambda t, x: scale * 0.9**t * (1.1 - x[:, 0])
    )


def random_walk(t, x, rng):
    return x + rng.normal(0, 0.2, x.shape)


def test_units_do_not_matter_to_a_policy():
    a, b = (kg.solve(put(random_walk, scale), budget=20_000, seed=0) for scale in (1, 2**-40))
    assert list(a.act(2, POINTS["x"])) == list(b.act(2, POINTS["x"]))


def run_watched(name, watch):
    """Run a case, or solve a problem, calling `watch` wherever the user's function is called."""

    def watched(function):
        return lambda x, rng, replicates: watch() or function(x, rng, replicates)

    if name == "solve":
        problem = put(lambda t, x, rng: watch() or random_walk(t, x, rng))
        return kg.solve(problem, budget=20_000, seed=0).evaluate(100)
    return repr(CASES[name].study().run(CASES[name].wrapped(watched)))


@pytest.mark.parametrize("name", ["rank", "rank, gap-sur", "minimize", "solve"])
def test_global_generators_and_the_users_blas_threads_are_left_alone(name):
    def states():
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    def threads():
        return {pool["num_threads"] for pool in blas.info()}

    blas, seen, untouched = ThreadpoolController().select(user_api="blas"), set(), states()
    with blas.limit(limits=1):
        expected = run_watched(name, lambda: None)
    with blas.limit(limits=2):
        before = threads()
        assert run_watched(name, lambda: seen.update(threads())) == expected
        assert seen == threads() == before
    assert states() == untouched


def test_seeds_differ(case, undisturbed):
    assert case.study(seed=4).ask(3)[-1].params["x"] not in set(undisturbed.trials["x"])
