"""The acquisitions by name, and a user's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
X = np.array([0.05, 0.2, 0.4, 0.65, 0.8, 0.95])
Y = np.array([0.9, -0.3, -0.4, 0.6, 0.1, 0.7])
GRID = np.linspace(0, 1, 2001)
NOISE = 0.1
MODEL = kg.GP(
    kernel="squared-exponential", lengthscale=0.12, variance=1.0, mean=0.0, noise_sd=NOISE
)
NAMES = [
    "expected-improvement",
    "expected-improvement-plus",
    "expected-improvement-per-second",
    "expected-improvement-per-second-plus",
    "lower-confidence-bound",
    "probability-of-improvement",
]


def kriging(x=X, y=Y):
    """MODEL's mean and sd on the grid, by the textbook formulas."""

    def kernel(a, b):
        return np.exp(-0.5 * ((a[:, None] - b) / 0.12) ** 2)

    weights = np.linalg.solve(kernel(x, x) + NOISE**2 * np.eye(len(x)), kernel(x, GRID))
    return y @ weights, np.sqrt(1 - (weights * kernel(x, GRID)).sum(0))


def improvement(best, mean, sd):
    return (best - mean) * norm.cdf(best, mean, sd) + sd**2 * norm.pdf(best, mean, sd)


def definition(name):
    mean, sd = kriging()
    if name == "lower-confidence-bound":
        return 2 * np.hypot(sd, NOISE) - mean
    if name == "probability-of-improvement":
        return norm.cdf((mean.min() - NOISE - mean) / np.hypot(sd, NOISE))
    return improvement(mean.min(), mean, sd)


@pytest.mark.parametrize("name", [name for name in NAMES if "bound" not in name])
def test_an_acquisition_is_as_defined(name, study_of):
    optimum = study_of(X, Y, model=MODEL, acquisition=name, seconds=np.exp(3 * X)).result()
    seconds = optimum.predict_seconds({"x": GRID}) if "per-second" in name else 1
    expected = np.log(definition(name) / seconds)
    assert_allclose(optimum.acquisition({"x": GRID}), expected, atol=2e-3)


def test_the_confidence_bound_orders_points_as_defined(study_of):
    name = "lower-confidence-bound"
    score = study_of(X, Y, model=MODEL, acquisition=name).result().acquisition({"x": GRID[::20]})
    assert (score.argsort() == definition(name)[::20].argsort()).all()


@pytest.mark.parametrize("name", NAMES)
def test_the_next_point_maximises_the_acquisition(name, study_of):
    trial = study_of(X, Y, model=MODEL, acquisition=name).ask()
    assert trial.params["x"] == pytest.approx(GRID[definition(name).argmax()], abs=0.005)


def test_a_limit_multiplies_by_its_probability_and_moves_the_incumbent(study_of):
    results = [{"value": y, "load": x} for x, y in zip(X, Y, strict=True)]
    options = {"model": MODEL, "acquisition": "expected-improvement"}
    optimum = study_of(X, results, limits={"load": (0.55, None)}, **options).result()
    mean, sd = kriging()
    plain = improvement(mean[GRID > 0.55].min(), mean, sd)
    score = np.exp(optimum.acquisition({"x": GRID}))
    assert_allclose(score, plain * optimum.predict_feasible({"x": GRID}), rtol=0.05, atol=0.02)
    assert score[GRID < 0.5].max() < 1e-3


def test_a_negative_bound_does_not_reward_infeasibility(study_of):
    results = [{"value": 100 + x, "load": x} for x in X]
    study = study_of(X, results, limits={"load": (0.5, None)}, acquisition="lower-confidence-bound")
    assert 0.45 < study.ask().params["x"] < 0.65


@pytest.mark.parametrize("name", ["expected-improvement", "expected-improvement-per-second"])
def test_the_plus_rule_leaves_a_trap_that_the_plain_acquisition_stays_in(name, study_of):
    def wells(x):
        return -np.exp(-(((x - 0.2) / 0.12) ** 2)) - 2 * np.exp(-(((x - 0.8) / 0.12) ** 2))

    def visited(acquisition):
        # This model takes the first well for a wonder, and so expects no second.
        model = kg.GP(lengthscale=0.12, variance=0.04, mean=0.0, noise_sd=0.05)
        x = np.linspace(0.1, 0.3, 7)
        study = study_of(x, wells(x), model=model, acquisition=acquisition)
        for _ in range(14):
            trial = study.ask()
            study.tell(trial, wells(**trial.params) + trial.rng.normal(0, 0.05), seconds=1.0)
        return study.trials["x"].to_numpy()

    assert visited(name).max() < 0.5
    assert wells(visited(name + "-plus")).min() < -1.7


def test_the_exploration_ratio_decides_when_the_plus_rule_acts(study_of):
    def proposal(acquisition, **options):
        return study_of(X, Y, model=MODEL, acquisition=acquisition, **options).ask().params["x"]

    plain = proposal("expected-improvement")
    assert proposal("expected-improvement-plus", exploration_ratio=0.01) == plain
    bold = proposal("expected-improvement-plus", exploration_ratio=100)
    sd = kriging()[1]
    assert np.interp(bold, GRID, sd) > np.interp(plain, GRID, sd) + 0.05


def test_per_second_spends_less_time_where_the_cost_varies():
    def run(acquisition):
        goal = kg.Minimize(acquisition=acquisition, initial=6, deterministic=True)
        study = kg.Study({"x": (0.0, 1.0), "effort": (0.0, 1.0)}, goal, budget=18, seed=0)
        while not study.stop_reason:
            trial = study.ask()
            x, effort = trial.params.values()  # as good a minimum is found at any cost
            study.tell(trial, np.sin(9 * x) * np.cos(4 * np.pi * effort), seconds=100**effort)
        return study.trials["seconds"][6:].sum(), study.result().value

    plain_time, _ = run("expected-improvement")
    thrifty_time, thrifty_value = run("expected-improvement-per-second")
    assert thrifty_time < 0.75 * plain_time
    assert thrifty_value < -0.9


@pytest.mark.parametrize("goal", [kg.Minimize, kg.Maximize])
def test_a_users_acquisition_sees_the_model_with_lower_as_better(goal, study_of):
    def own(forecast):
        mean, sd = (np.interp(forecast.points["x"], GRID, part) for part in kriging())
        assert_allclose([forecast.mean, forecast.sd], [mean, sd], atol=1e-3)
        assert_allclose(forecast.noise_sd, NOISE)
        assert forecast.best == pytest.approx(kriging()[0].min(), abs=1e-4)
        return 5 * forecast.sd - forecast.mean

    values = Y if goal is kg.Minimize else -Y
    trial = study_of(X, values, goal=goal, model=MODEL, acquisition=own).ask()
    mean, sd = kriging()
    assert trial.params["x"] == pytest.approx(GRID[(5 * sd - mean).argmax()], abs=0.005)


@pytest.mark.parametrize("offset", [-1e6, 0, 1e6])
def test_a_users_acquisition_may_have_any_sign_and_still_respects_limits(offset, study_of):
    study = study_of(
        X,
        [{"value": y, "load": x} for x, y in zip(X, Y, strict=True)],
        limits={"load": (0.5, None)},
        acquisition=lambda forecast: offset - (forecast.points["x"] - 0.7) ** 2,
    )
    assert study.ask().params["x"] == pytest.approx(0.7, abs=0.05)


def test_the_incumbent_lies_in_the_domain_whatever_past_results_lie_outside(study_of):
    x, y = np.append(X, 1.5), np.append(Y, -3.0)
    optimum = study_of(x, y, model=MODEL, acquisition="expected-improvement").result()
    mean, sd = kriging(x, y)
    expected = improvement(mean.min(), mean, sd)
    assert_allclose(np.exp(optimum.acquisition({"x": GRID})), expected, atol=1e-3)


@pytest.mark.parametrize(
    "pending", ["model-prediction", "clipped-model-prediction", "max-observed", "min-observed"]
)
def test_a_pending_trial_enters_the_model_as_its_stand_in(pending, study_of):
    seen = []

    def own(forecast):
        seen.append(forecast)
        return forecast.sd

    options = {"model": MODEL, "acquisition": own, "initial_points": {"x": [0.3]}}
    study = study_of(X, Y, pending=pending, **options)
    assert study.ask().params == {"x": 0.3}
    study.result().acquisition({"x": GRID})
    mean = np.interp(0.3, GRID, kriging()[0])
    assert mean < Y.min() - 0.1  # so that clipping shows
    value = {
        "model-prediction": mean,
        "clipped-model-prediction": Y.min(),
        "max-observed": Y.max(),
        "min-observed": Y.min(),
    }[pending]
    expected = kriging(np.append(X, 0.3), np.append(Y, value))
    assert_allclose([seen[-1].mean, seen[-1].sd], expected, atol=0.02)
