import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import krigo as kg

SPACE = {"x": (0.0, 1.0)}
GRID = {"x": np.linspace(0, 1, 101)}


def noisy(mean, sd=0.1):
    return lambda rng, replicates, **point: rng.normal(mean(**point), sd, replicates)


def share_of_samples(ranking, by="alternative"):
    return ranking.trials.groupby(by)["replicates"].sum() / ranking.samples


def test_identical_alternatives_are_shown_as_tied():
    twins = dict.fromkeys("ab", noisy(lambda x: np.sin(3 * x)))
    rankings = [kg.rank(twins, SPACE, budget=100, seed=seed) for seed in range(6)]
    assert np.mean([ranking.error_probability for ranking in rankings]) > 0.12


@pytest.mark.parametrize("rule", ["integrated", "gap-sur"])
def test_three_equal_constants_get_a_third_each(rule):
    ranking = kg.rank(dict.fromkeys("abc", lambda x: 2.0), SPACE, budget=45, seed=0, rule=rule)
    assert_allclose(ranking.probabilities(GRID), 1 / 3, atol=0.08)


@pytest.mark.parametrize("exact", [lambda x: 0.4, lambda x: 0.8 - x], ids=["constant", "line"])
def test_an_alternative_without_noise_takes_few_samples(lines, exact):
    rankings = [kg.rank(lines | {"down": exact}, SPACE, budget=200, seed=seed) for seed in range(4)]
    assert np.mean([share_of_samples(ranking)["down"] for ranking in rankings]) < 0.25
    assert_allclose([ranking.shares["up"] for ranking in rankings], 0.4, atol=0.04)


def test_an_alternative_that_never_wins_takes_few_samples(lines):
    ranking = kg.rank(lines | {"bad": noisy(lambda x: 3 + x)}, SPACE, budget=300, seed=0)
    assert share_of_samples(ranking)["bad"] < 0.15
    assert ranking.probabilities(GRID)["bad"].max() < 1e-6


def test_a_winner_everywhere_has_no_loss():
    simulators = {"good": noisy(lambda x: x), "bad": noisy(lambda x: 100 + x)}
    ranking = kg.rank(simulators, SPACE, budget=80, seed=0)
    assert ranking.shares["good"] == pytest.approx(1)
    assert ranking.expected_loss < 1e-12
    # With nothing in doubt, samples should look for surprises rather than pile up at one point.
    assert share_of_samples(ranking, ["alternative", "x"]).max() < 0.25


def test_twenty_alternatives():
    centres = np.linspace(0, 1, 20)
    simulators = {f"{c:.2f}": noisy(lambda x, c=c: 4 * (x - c) ** 2, 0.05) for c in centres}
    ranking = kg.rank(simulators, SPACE, budget=500, seed=0)
    assert np.mean(4 * (ranking.choose(GRID).astype(float) - GRID["x"]) ** 2) < 0.02
    assert_allclose(ranking.probabilities(GRID).sum(axis=1), 1)


def test_six_noisy_settings_get_replicates_where_it_is_close():
    gaps = dict(zip("pqrstu", [-4, 3, 0.15, -3, 5, -0.15], strict=True))
    simulators = {"a": noisy(lambda setting: gaps[setting], 1), "b": noisy(lambda setting: 0, 1)}
    space = {"setting": kg.Choice(list(gaps))}
    ranking = kg.rank(simulators, space, budget=600, paired=False, seed=0)
    assert share_of_samples(ranking, "setting")[["r", "u"]].sum() > 0.6
    assert ranking.choose({"setting": list("pqst")}).tolist() == list("abab")


def test_the_expected_loss_is_about_the_true_loss_under_varying_noise():
    def simulator(slope):
        return lambda x, rng, replicates: rng.normal(slope * (x - 0.7), 0.01 * 100**x, replicates)

    x, true, expected = np.linspace(0, 1, 2001), 0, 0
    for seed in range(10):
        both = {"up": simulator(1), "down": simulator(-1)}
        ranking = kg.rank(both, SPACE, budget=80, paired=False, seed=seed)
        wrong = (ranking.choose({"x": x}) == "up") != (x < 0.7)
        true, expected = true + np.mean(wrong * 2 * abs(x - 0.7)), expected + ranking.expected_loss
    assert 0.15 < true / expected < 3


def test_the_expected_loss_is_about_the_true_loss_under_rare_events():
    def risky(x, rng, replicates):
        return 10.0 * (rng.random(replicates) < 0.01 + 0.1 * x)

    x, true, expected = np.linspace(0, 1, 1001), 0, 0
    for seed in range(20):
        ranking = kg.rank({"risky": risky, "safe": lambda x: 0.5}, SPACE, budget=400, seed=seed)
        wrong = (ranking.choose({"x": x}) == "risky") != (x < 0.4)
        true, expected = true + np.mean(wrong * abs(x - 0.4)), expected + ranking.expected_loss
    assert 0.15 < true / expected < 3


def test_points_that_almost_coincide_still_give_proposals(rng):
    study = kg.Study(SPACE, kg.Rank(["a", "b"]), seed=0)
    for x in 0.5 + 1e-10 * rng.random(40):
        study.add({"x": x}, x, "a")
        study.add({"x": x}, 0.8 - x, "b")
    study.add({"x": 0.5}, 0.5, "a")
    study.add({"x": 0.5}, 0.6, "a")
    assert all(0 <= trial.params["x"] <= 1 for trial in study.ask(8))
    assert study.result().choose({"x": [0.5]}) == ["b"]


def test_results_added_at_one_point_do_not_replace_exploration(lines, rng):
    study = kg.Study(SPACE, kg.Rank(list(lines)), budget=120, seed=0)
    for name, simulator in lines.items():
        for value in simulator(0.9, rng, 20):
            study.add({"x": 0.9}, value, name)
    assert study.run(lines).shares["up"] == pytest.approx(0.4, abs=0.05)


@pytest.mark.filterwarnings("ignore:nothing has succeeded yet")  # if the first trial is there
@pytest.mark.parametrize("seed", range(4))
def test_a_region_where_every_sample_fails_does_not_swallow_the_budget(lines, seed):
    def up(x, rng):
        return np.nan if x < 0.25 else rng.normal(x, 0.1)

    ranking = kg.rank(lines | {"up": up}, SPACE, budget=150, seed=seed, on_error="drop")
    assert 0 < ranking.dropped < 40
    assert ranking.shares["up"] == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("rule", ["integrated", "gap-sur", "lhs"])
def test_every_kind_of_variable_under_known_constraints(rule):
    variables = {
        "rate": kg.Real(1e-3, 1.0, log=True),
        "depth": kg.Integer(1, 24),
        "kernel": kg.Choice(["rbf", None, (8, 8)]),
        "degree": kg.Integer(2, 5, when={"kernel": ["rbf"]}),
        "fixed": (3.0, 3.0),
    }
    space = kg.Space(variables, [lambda rate, depth: rate * depth <= 5])

    def deep(rate, depth, kernel, degree, fixed, rng):
        assert (type(rate), type(depth), fixed) == (float, int, 3.0)
        assert 1e-3 <= rate <= min(1, 5 / depth)
        assert degree in ([2, 3, 4, 5] if kernel == "rbf" else [None])
        return rng.normal(12.5 - depth, 0.5)

    simulators = {"deep": deep, "flat": noisy(lambda **point: 0)}
    ranking = kg.rank(simulators, space, budget=80, seed=0, rule=rule)
    point = {"rate": 0.01, "kernel": None, "degree": None, "fixed": 3.0}
    assert ranking.choose([point | {"depth": d} for d in (4, 21)]).tolist() == ["flat", "deep"]
    assert set(ranking.trials["kernel"]) == {"rbf", None, (8, 8)}


def test_a_space_of_one_point():
    simulators = {"a": noisy(lambda x: 0, 1), "b": noisy(lambda x: 1, 1)}
    assert kg.rank(simulators, {"x": (3, 3)}, budget=100, seed=0).shares["a"] == 1


def test_no_function_is_called_on_a_bound_of_a_real_variable():
    def entropy(x, y, rng):
        return rng.normal(x * math.log(x) + (1 - y) * math.log(1 - y), 0.1)

    space = kg.Space({"x": (0.0, 1.0), "y": (0.0, 1.0)}, constraints=[lambda x, y: x / y < 5])
    simulators = {"entropy": entropy, "plane": lambda x, y, rng: rng.normal(x - y - 0.5, 0.1)}
    ranking = kg.rank(simulators, space, budget=130, seed=0, weights=lambda y: y**-0.3)
    points = ranking.trials[["x", "y"]].to_numpy()
    assert 0 < points.min() < 0.01
    assert 0.99 < points.max() < 1
