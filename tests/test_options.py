"""The one-call functions list their options, and a misspelt one names the nearest."""

import dataclasses
import inspect
import sys

import numpy as np
import pytest

import krigo as kg
from krigo.execution.options import RunOptions
from krigo.study.runner import Runner

SPACE = {"x": (0.0, 1.0)}


@pytest.mark.parametrize(
    ("call", "goal"),
    [
        (kg.rank, kg.Rank),
        (kg.minimize, kg.Minimize),
        (kg.maximize, kg.Maximize),
        (kg.pareto, kg.Pareto),
    ],
)
def test_a_signature_has_every_option_with_its_own_default(call, goal):
    expected = {
        f.name: f.default for f in dataclasses.fields(goal) if f.kw_only and f.name != "objectives"
    }
    running = inspect.signature(Runner).parameters
    expected |= {name: running[name].default for name in RunOptions.__annotations__}
    shown = inspect.signature(call).parameters
    assert {name: shown[name].default for name in expected} == expected
    assert all(each.kind != each.VAR_KEYWORD for each in shown.values())


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: kg.rank({"a": abs, "b": abs}, SPACE, tolerence=0.1), "tolerance"),
        (lambda: kg.minimize(abs, SPACE, limit={}), "limits"),
        (lambda: kg.maximize(abs, SPACE, n_workers=2), "workers"),
        (lambda: kg.Rank(["a", "b"], model=kg.GP()), "models"),
        (lambda: kg.Minimize(aquisition="auto"), "acquisition"),
        (lambda: kg.GP(noise=0.1), "noise_sd"),
        (lambda: kg.Study(SPACE, kg.Minimize()).run(lambda x: x, timelimit=1), "time_limit"),
    ],
)
def test_a_misspelt_option_names_the_nearest(call, meant):
    with pytest.raises(TypeError, match=f"did you mean '{meant}'"):
        call()


def test_maximize_takes_its_arguments_as_minimize_does():
    # From Python 3.14, the copy's annotations are text.
    of_maximize, of_minimize = (
        [(p.name, p.kind, p.default) for p in inspect.signature(call).parameters.values()]
        for call in (kg.maximize, kg.minimize)
    )
    assert of_maximize == of_minimize
    best = kg.maximize(space=SPACE, function=lambda x: x, budget=3, seed=0)
    assert best.params["x"] == best.trials["x"].max()
    with pytest.raises(TypeError, match="space"):
        kg.maximize(abs)


@pytest.mark.parametrize("paired", [False, True])
def test_a_model_may_have_an_array_of_length_scales(paired):
    simulators = {"a": lambda x, y, rng: rng.normal(x, 0.01), "b": lambda x, y: 0.5}
    models = {name: kg.GP(kernel="auto", lengthscale=np.array([0.9, 2.0])) for name in "ab"}
    options = {"budget": 30, "seed": 0, "models": models, "paired": paired}
    ranking = kg.rank(simulators, SPACE | {"y": (0.0, 1.0)}, **options)
    assert list(ranking.choose({"x": [0.1, 0.9], "y": 0.5})) == ["a", "b"]


def test_a_given_noise_contradicts_a_deterministic_objective():
    with pytest.raises(ValueError, match="cannot both be deterministic and have a noise_sd"):
        kg.Minimize(deterministic=True, model=kg.GP(noise_sd=0.5))
    stored = vars(kg.Minimize()) | {"deterministic": True, "model": {"noise_sd": 0.5}}
    assert kg.Minimize.from_data(stored).model.noise_sd == 0.5


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_a_function_may_have_annotations_that_are_not_imported():
    def bowl(x: Angle) -> Drag:  # noqa: F821
        return x * x

    def watch(result: Optimum): ...  # noqa: F821

    assert kg.minimize(bowl, SPACE, budget=2, callback=watch).stop_reason == "budget"
