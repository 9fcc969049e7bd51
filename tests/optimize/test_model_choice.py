"""Each part of the choice of an output's model, on data that it is there for."""

import numpy as np
import pytest

import krigo as kg
from krigo.models.warp import LinkScale

X = np.linspace(0, 1, 15)


def test_an_output_that_grows_by_factors_is_modelled_as_its_logarithm(study_of):
    def soaring(x):
        return np.exp(8 * np.sin(3 * x))

    best = study_of(X, soaring(X), deterministic=True).result()
    assert best._fitted.objective.warp.kind == "log"
    assert best.predict({"x": [0.1]})["mean"][0] == pytest.approx(soaring(0.1), rel=0.1)


def test_a_penalty_counts_as_a_failure(study_of):
    best = study_of(X, np.where(X > 0.75, 1e8, (X - 0.3) ** 2)).result()
    safe, unsafe = best.predict_failure({"x": [0.3, 0.9]})
    assert safe < 0.1 < 0.9 < unsafe


@pytest.mark.parametrize(("goal", "sign"), [(kg.Minimize, 1), (kg.Maximize, -1)])
def test_a_far_value_that_recurs_exactly_is_a_penalty(study_of, goal, sign):
    best = study_of(X, sign * np.where(X > 0.75, 999, 1 + X), goal=goal).result()
    assert best.trace["penalty"].tolist() == (X > 0.75).tolist()


@pytest.mark.parametrize(
    ("x", "values"),
    [
        (X, np.minimum(2000 * X**2, 999)),
        (X, np.where(X > 0.75, 0, X - 60)),
        (X, 20.0 ** np.round(4 * X)),
        (np.append(X, X[-1]), np.append(np.where(X > 0.75, 999, 1 + X), 2)),
    ],
    ids=["a cap", "no yield", "steps by factors", "a rare event"],
)
def test_a_real_plateau_is_no_penalty(study_of, x, values):
    assert not study_of(x, values).result().trace["penalty"].any()


def test_a_tie_at_the_steep_end_of_a_range_is_no_penalty(rng):
    study = kg.Study({"x": (1e-3, 1.0), "y": (0.0, 1.0)}, kg.Minimize(), seed=0)
    x = np.append([1e-3, 1e-3], np.linspace(0.2, 1, 9))
    study.add_table({"x": x, "y": rng.random(11), "value": 1 / x})
    assert not study.result().trace["penalty"].any()


def test_waits_whose_noise_grows_with_their_mean_take_a_link(study_of, rng):
    waits = rng.exponential(np.exp(4 * X), (6, len(X))).T
    assert isinstance(study_of(X, waits).result()._fitted.objective.warp, LinkScale)


def test_a_screen_dismisses_no_variable_and_keeps_long_length_scales(rng):
    study = kg.Study({name: list("pqrst") for name in "abcd"}, kg.Minimize(deterministic=True))
    levels = rng.integers(5, size=(4, 20))
    table = dict(zip("abcd", np.array(list("pqrst"))[levels], strict=True))
    study.add_table(table | {"value": np.sin(2 * levels[0])})
    lengths = study.result()._fitted.objective.prior.kernel.metric.lengthscale
    assert lengths.max() < 10 * lengths.min()


def test_a_limited_output_that_soars_is_modelled_on_a_log_scale():
    study = kg.Study({"x": (0.0, 1.0)}, kg.Minimize(limits={"sag": (None, 4)}, deterministic=True))
    study.add_table({"x": X, "value": X, "sag": np.exp(8 * np.sin(3 * X))})
    assert study.result()._fitted.models[1].warp.unit < 1


def test_noisy_counts_are_offered_no_logarithm(study_of, rng):
    counts = rng.poisson(np.exp(6 * X - 2))
    fitter = study_of(X, counts, deterministic=False).result()._fitter
    assert {warp.kind for warp in fitter._candidates(fitter.runs(), 0).warps} == {"linear"}
