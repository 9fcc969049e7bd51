"""Noisy optimization: awkward outputs, replicates, pairing, the confirmation and the tolerance."""

import math

import numpy as np
import pytest

import krigo as kg

LINE = {"x": (0.0, 1.0)}
SQUARE = {"x": (0.0, 1.0), "y": (0.0, 1.0)}


def bowl(x, y):
    return (x - 0.3) ** 2 + (y - 0.6) ** 2


def noisy_bowl(x, y, rng, replicates):
    return bowl(x, y) + rng.normal(0, 1, replicates)


@pytest.mark.parametrize("seed", range(3))
def test_a_lucky_win_is_not_a_certain_one(seed):
    def rate(x, y):
        return 0.25 + 0.45 * math.exp(-((x - 0.7) ** 2 + (y - 0.3) ** 2) / 0.15)

    best = kg.maximize(
        lambda x, y, rng: float(rng.random() < rate(x, y)), SQUARE, budget=60, seed=seed
    )
    low, high = best.interval
    assert not best.deterministic
    assert 0 <= low < high - 0.3 <= 0.7
    assert low - 0.15 < rate(**best.params) < high + 0.15


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_on_a_share_near_one_holds_without_much_waste(seed):
    def served(x, y):
        return 1 - math.exp(-10 * x * y - 0.5)

    def run(x, y, rng):
        return {"value": rng.normal(x + y, 0.02), "served": rng.binomial(200, served(x, y)) / 200}

    best = kg.minimize(run, SQUARE, limits={"served": (0.99, None)}, budget=40, seed=seed)
    assert served(**best.params) > 0.989
    assert sum(best.params.values()) < 1.6  # the least is 1.28


def test_the_winners_accuracy_is_not_its_luck():
    space, errors = {f"x{i}": (0.0, 1.0) for i in range(7)}, []
    for seed in range(10):
        best = kg.maximize(
            lambda rng, **_: rng.binomial(143, 0.96) / 143, space, budget=40, seed=seed
        )
        errors.append((best.value - 0.96) / np.ptp(best.interval) * 3.29)
    assert abs(np.mean(errors)) < 1
    assert np.mean(np.abs(errors) < 1.645) >= 0.7


def unconfirmed_errors(mean, sample, dimension, runs):
    """In the answer's own sds, for studies that end without a budget."""
    errors = []
    for seed in range(24):
        rng, space = np.random.default_rng(seed), {f"x{i}": (0.0, 1.0) for i in range(dimension)}
        x = rng.random((dimension, runs))
        study = kg.Study(space, kg.Minimize(deterministic=False), seed=seed)
        study.add_table({**dict(zip(space, x, strict=True)), "value": sample(rng, mean(x))})
        best = study.result()
        truth, (low, high) = mean(np.array([*best.params.values()])), best.interval
        errors.append([(best.value - truth) / (high - low) * 3.29, low <= truth <= high])
    return np.mean(errors, 0)


def test_an_unconfirmed_winner_is_not_flattered_by_its_luck():
    bias, coverage = unconfirmed_errors(lambda x: 0 * x[0], lambda rng, m: rng.normal(m), 7, 40)
    assert bias > -1.2
    assert coverage >= 0.7


def test_an_unconfirmed_interval_reaches_down_into_a_smoothed_valley():
    def defects(x):
        return 0.5 + 30 * ((x[0] - 0.6) ** 2 + (x[1] - 0.4) ** 2 + (x[2] - 0.5) ** 2)

    _, coverage = unconfirmed_errors(defects, lambda rng, m: rng.poisson(m), 3, 60)
    assert coverage >= 0.7


def test_limits_that_soar_like_one_over_x_are_met_at_little_cost():
    loads = np.arange(1.0, 7.0)

    def truss(**areas):
        area = np.array(list(areas.values()))
        return {"value": area.sum(), "sag": (loads / area).sum()}

    space = {f"a{i}": (0.1, 35.0) for i in range(6)}
    best = kg.minimize(truss, space, limits={"sag": (None, 4)}, budget=45, seed=0)
    assert best.value < 1.03 * np.sqrt(loads).sum() ** 2 / 4  # by Lagrange's multiplier


def test_a_wide_positive_range_is_modelled_on_a_log_scale():
    x = np.geomspace(0.01, 1000, 25)
    study = kg.Study({"x": (0.01, 1000.0)}, kg.Minimize(deterministic=True), seed=0)
    study.add_table({"x": x, "value": np.sin(np.log(x))})
    between = np.sqrt(x[1:] * x[:-1])
    predicted = study.result().predict({"x": between})["mean"]
    assert predicted.to_numpy() == pytest.approx(np.sin(np.log(between)), abs=0.02)


def test_evenly_spaced_past_runs_do_not_hide_a_valley():
    def forrester(x):
        return (6 * x - 2) ** 2 * np.sin(12 * x - 4)

    x, found = np.array([0, 0.5, 1]), 0
    for seed in range(20):
        past = {"x": x, "value": np.random.default_rng(seed).normal(forrester(x), 0.1)}
        best = kg.minimize(
            lambda x, rng: rng.normal(forrester(x), 0.1), LINE, past=past, budget=43, seed=seed
        )
        found += forrester(best.params["x"]) < -5
    assert found >= 16


def test_some_early_noisy_runs_go_far_from_all_others():
    best = kg.minimize(
        lambda x, rng: rng.normal(x, 0.01), LINE, budget=40, seed=0, deterministic=False
    )
    x = best.trials["x"].to_numpy()
    assert all(np.abs(x[:run] - x[run]).min() > 0.05 for run in (8, 16))


def test_a_spent_grid_stops_once_a_repeat_agrees():
    space = {"n": kg.Integer(0, 25)}
    best = kg.minimize(
        lambda n: (n - 3.5) * math.sin((n - 3.5) / math.pi), space, budget=50, seed=0
    )
    assert (len(best.trials), best.stop_reason, best.expected_loss) == (27, "exhausted", 0)


@pytest.fixture(scope="module")
def cheap():
    return kg.minimize(noisy_bowl, SQUARE, budget=100_000, seed=0)


def test_a_large_budget_goes_on_replicates(cheap):
    assert cheap.trials["replicates"].sum() == 100_000
    assert len(cheap.trials) < 300
    assert bowl(**cheap.params) < 0.003


def test_the_value_comes_from_fresh_runs_of_the_answer(cheap):
    fresh = cheap.trials.query("origin == 'confirm'")
    assert fresh[["x", "y"]].drop_duplicates().to_dict("records") == [cheap.params]
    error = fresh["replicates"].sum() ** -0.5
    mean = np.average(fresh["value"], weights=fresh["replicates"])
    assert cheap.value == pytest.approx(mean, abs=0.05 * error)
    assert np.ptp(cheap.interval) == pytest.approx(3.29 * error, rel=0.1)


def test_given_replicates_hold():
    best = kg.minimize(noisy_bowl, SQUARE, budget=3000, replicates=100, seed=0, paired=True)
    assert set(best.trials["replicates"]) == {100}


def test_a_function_without_noise_is_not_replicated():
    study = kg.Study(SQUARE, kg.Minimize(), budget=5000, seed=0)
    trials = study.run(bowl, callback=lambda so_far: len(so_far.trials) >= 25).trials
    assert set(trials["replicates"]) == {1}
    assert (trials["origin"] == "repeat").sum() == 3


def test_one_who_tells_single_values_is_asked_for_single_ones(rng, tmp_path):
    goal = kg.Minimize(deterministic=False)
    study, asked = kg.Study(SQUARE, goal, budget=5000, seed=0, path=tmp_path / "s.krigo"), []
    for _ in range(4):
        asked.append((trial := study.ask()).replicates)
        study.tell(trial, rng.normal(bowl(**trial.params)))
    assert asked[0] > 1
    assert asked[1:] == [1, 1, 1]
    assert kg.load(study.path).spent == study.trials["replicates"].sum() == 4


@pytest.mark.parametrize("vectorised", [True, False])
def test_common_random_numbers_cancel_common_noise(vectorised):
    function = noisy_bowl if vectorised else lambda x, y, rng: noisy_bowl(x, y, rng, None)
    best = kg.minimize(function, SQUARE, budget=300, paired=True, seed=0)
    assert bowl(**best.params) < 1e-3  # about 0.03 without them
    is_fresh = best.trials["origin"] == "confirm"
    assert not set(best.trials["seed"][is_fresh]) & set(best.trials["seed"][~is_fresh])
    assert 0.4 < np.ptp(best.interval) < 1


def test_a_paired_study_resumes_alike(tmp_path):
    options = {"budget": 400, "paired": True, "seed": 0}
    whole = kg.minimize(noisy_bowl, SQUARE, **options)
    options["path"] = tmp_path / "s.krigo"
    kg.minimize(noisy_bowl, SQUARE, callback=lambda so_far: len(so_far.trials) > 30, **options)
    resumed, columns = kg.load(options["path"]).run(noisy_bowl), ["x", "y", "replicates", "seed"]
    assert resumed.trials[columns].equals(whole.trials[columns])
    assert resumed.interval == whole.interval


@pytest.mark.parametrize("sd", [0, 0.02])
def test_a_tolerance_stops_the_search_and_is_met(sd):
    losses = []
    for seed in range(3):
        best = kg.minimize(
            lambda x, y, rng: rng.normal(bowl(x, y), sd),
            SQUARE,
            budget=None,
            tolerance=0.004,
            seed=seed,
        )
        assert best.stop_reason == "tolerance"
        assert best.expected_loss < 0.004
        losses.append(bowl(**best.params))
    assert np.mean(losses) < 0.004
    assert float(str(best).partition("Expected loss: ")[2].split()[0]) == pytest.approx(
        best.expected_loss, rel=0.05
    )


def test_noise_alone_makes_no_variable_important(rng):
    study = kg.Study(SQUARE, kg.Minimize(deterministic=False), seed=0)
    study.add_table({"x": rng.random(40), "y": rng.random(40), "value": rng.normal(size=40)})
    assert not study.result().importance.any()
    assert "mostly noise" in str(study.result())


def test_a_trend_is_not_asserted_far_beyond_the_values_seen(rng):
    x = np.linspace(0, 0.3, 24)
    study = kg.Study(LINE, kg.Minimize(deterministic=True), seed=0)
    study.add_table({"x": x, "value": 1.5 + 30 * x**2 + rng.normal(0, 0.06, 24)})
    far = study.result().predict({"x": [1.0]}).iloc[0]
    assert far["mean"] < 10
    assert far["low"] < study.trials["value"].max()


def test_a_failed_check_shows_with_the_answer_and_widens_it(rng, tmp_path):
    study = kg.Study(
        LINE, kg.Minimize(model=kg.GP(lengthscale=3.0, variance=0.01, noise_sd=0.1)), seed=0
    )
    x = rng.random(60)
    study.add_table({"x": x, "value": rng.normal(np.sin(12 * x), 0.1)})
    best = study.result()
    assert best.model_check.verdict == "overconfident"
    assert best.predict({"x": [0.5]})["sd"][0] > 0.1
    assert "Model check: overconfident" in str(best)
    assert "Model check: overconfident" in best._repr_html_()


def test_a_small_paired_study_does_not_take_one_seeds_luck_for_the_truth():
    def run(x, rng):
        return {"value": rng.normal(x, 0.3), "load": rng.normal(x, 0.1)}

    options = {"limits": {"load": (None, 0.6)}, "paired": True, "budget": 25}
    answers = [kg.maximize(run, LINE, seed=seed, **options) for seed in range(10)]
    assert sum(low < a.params["x"] < high for a in answers for low, high in [a.interval]) >= 7
    assert sum(answer.params["x"] < 0.6 for answer in answers) >= 8


def test_pairing_with_single_values_still_finds_the_noise():
    study = kg.Study(LINE, kg.Minimize(paired=True), budget=300, seed=0)
    for _ in range(20):
        trial = study.ask()
        study.tell(trial, trial.rng.normal((trial.params["x"] - 0.3) ** 2))
    assert np.ptp(study.result().interval) > 0.3


def test_pairing_on_a_small_grid_rarely_repeats_a_point_on_one_seed():
    space = {"n": kg.Integer(1, 3), "c": ["a", "b"]}
    best = kg.minimize(
        lambda n, c, rng: rng.normal((n - 2) ** 2 + (c == "a")),
        space,
        budget=40,
        paired=True,
        seed=0,
    )
    assert best.trials.duplicated(["n", "c", "seed"]).sum() <= 4


def test_a_failed_sample_does_not_cost_its_whole_trial():
    def flaky(x, rng):
        return math.nan if rng.random() < 0.1 else rng.normal((x - 0.3) ** 2, 0.1)

    best = kg.minimize(flaky, LINE, budget=5000, deterministic=False, seed=0)
    assert best.params["x"] == pytest.approx(0.3, abs=0.05)
    assert 400 < best.dropped < 600
    assert "were dropped" in str(best)


@pytest.mark.parametrize("budget", [60, 1000])
def test_noise_is_found_although_the_best_outcome_comes_often(budget):
    def profit(order, rng):
        return 9 * min(order, rng.exponential(0.4)) - 5 * order

    def enough(so_far):
        return len(so_far.trials) >= 45

    for seed in range(4):
        options = {"budget": budget, "seed": seed, "callback": enough}
        assert not kg.maximize(profit, {"order": (0.0, 2.0)}, **options).deterministic


def test_rounding_is_not_noise():
    def total(x, rng):
        return sum(rng.permutation((x - np.linspace(0, 0.7, 30)) ** 2).tolist())

    assert kg.minimize(total, LINE, budget=60, replicates=4, seed=0).deterministic
