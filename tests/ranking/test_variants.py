"""Alternatives as variants of one system: what the joint model learns, and what it drops."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import krigo as kg

LINE = {"x": (0.0, 1.0)}
X = np.linspace(0, 1, 501)


def loss(ranking, means):
    """`means` has each alternative's true mean on X, by name."""
    truth = pd.DataFrame(means)
    chosen = truth.columns.get_indexer(ranking.choose({"x": X}))
    return np.mean(truth.to_numpy()[np.arange(len(X)), chosen] - truth.min(axis=1))


def gap_sd(ranking, x=0.5):
    return ranking.gaps({"x": [x]}).xs("sd", axis=1, level=1).to_numpy().max()


def crossing(correlation):
    """Two lines whose noise has this correlation on one seed."""

    def line(slope, x, rng, replicates):
        shared, own = rng.standard_normal((2, replicates))
        noise = correlation * shared + np.sqrt(1 - correlation**2) * own if slope < 0 else shared
        return slope * (x - 0.4) + noise

    return {"up": partial(line, 1), "down": partial(line, -1)}


def test_common_random_numbers_need_no_option():
    shared, forbidden = (
        kg.rank(crossing(0.99), LINE, budget=1500, paired=paired, seed=0)
        for paired in (None, False)
    )
    assert shared.expected_loss < 0.1 * forbidden.expected_loss
    assert shared.trials["id"].is_unique
    assert forbidden.trials["seed"].is_unique


@pytest.mark.parametrize("correlation", [0.9, 0.0, -0.9])
@pytest.mark.parametrize("replicates", [1, 20])
def test_the_sd_of_a_gap_follows_the_correlation_of_the_noise(correlation, replicates):
    study, both = kg.Study(LINE, kg.Rank(["up", "down"]), seed=0), crossing(correlation)
    rows = []
    for seed, x in enumerate(np.linspace(0, 1, 200 // replicates)):
        for name, line in both.items():
            samples = line(x, np.random.default_rng(seed), replicates)
            rows += [(x, name, 100 * seed + i, value) for i, value in enumerate(samples)]
    study.add_table(pd.DataFrame(rows, columns=["x", "alternative", "seed", "value"]))
    # That of a fitted line at its middle, which a curve cannot beat.
    least = np.sqrt(2 * (1 - correlation) / 200)
    assert 0.8 * least < gap_sd(study.result()) < 2.5 * least


def test_trials_told_one_by_one_share_their_noise_through_a_file(tmp_path):
    both, path = crossing(0.99), tmp_path / "study.krigo"
    study = kg.Study(LINE, kg.Rank(list(both)), budget=600, seed=0, path=path)
    while not study.stop_reason:
        trial = study.ask()
        rng = np.random.default_rng(trial.seed)
        study.tell(trial, both[trial.alternative](trial.params["x"], rng, trial.replicates))
    assert_allclose(kg.load(path).result().gaps({"x": X}), study.result().gaps({"x": X}))
    assert gap_sd(study.result(), 0.4) < 0.03  # independent noise would leave 0.08


def test_sorted_samples_do_not_pass_for_shared_noise():
    rng = np.random.default_rng(0)
    both = {
        name: lambda x, replicates, line=line: np.sort(line(x, rng, replicates))
        for name, line in crossing(0).items()
    }
    ranking = kg.rank(both, LINE, budget=1000, replicates=20, seed=0)
    assert 0.04 < gap_sd(ranking, 0.4) < 0.15


def test_agreement_between_rare_events_is_not_taken_for_shared_noise(rng):
    study = kg.Study(LINE, kg.Rank(["a", "b"]), seed=0)
    x = np.linspace(0, 1, 20)
    quiet = pd.DataFrame({"x": x.repeat(5), "seed": np.arange(100), "value": 0.0})
    for name, chance in [("a", 0.005), ("b", 0.015)]:
        study.add_table(quiet.assign(alternative=name), source=name)
        for point in x[1:] - 0.02:
            study.add({"x": point}, 1.0 * (rng.random(400) < chance), name)
    gap = study.result().gaps({"x": [0.5]})["b"].iloc[0]
    assert abs(gap["mean"] - 0.01) < 2.5 * gap["sd"] < 0.01


def levels(names, order, rng):
    """A log of nine levels with a smooth cost, under these names."""
    each = zip(names, order, strict=True)
    means = {name: np.sin(6 * X) + 4 * (place / 8 - X) ** 2 for name, place in each}
    study, rows = kg.Study(LINE, kg.Rank(names), seed=0), rng.integers(len(X), size=(9, 12))
    for (name, mean), own in zip(means.items(), rows, strict=True):
        table = {"x": X[own], "alternative": [name] * 12, "value": rng.normal(mean[own], 0.3)}
        study.add_table(table, source=str(name))
    ranking = study.result()
    error = ranking.predict({"x": X}).xs("mean", axis=1, level=1) - pd.DataFrame(means)
    return np.mean(error.to_numpy() ** 2)


@pytest.mark.parametrize(
    ("order", "most"),
    [(range(9), 0.7), ([4, 0, 7, 2, 8, 1, 5, 3, 6], 1.3)],
    ids=["sizes", "labels"],
)
def test_numbers_help_where_they_are_sizes_and_do_no_harm_as_labels(order, most):
    numbered, named = (
        sum(levels(names, order, np.random.default_rng(seed)) for seed in range(4))
        for names in ([*range(9)], [*"abcdefghi"])
    )
    assert numbered < most * named


@pytest.mark.parametrize("unlike", [lambda x, rng: 1e9, lambda x, rng: rng.normal(9 + 5 * x, 3)])
def test_an_alternative_that_is_unlike_the_rest_leaves_them_as_clear(unlike):
    both = crossing(0.99)
    ranking = kg.rank(both | {"unlike": unlike}, LINE, budget=1500, replicates=10, seed=0)
    assert loss(ranking, {"up": X - 0.4, "down": 0.4 - X, "unlike": X + 9}) < 5e-4
    assert ranking.expected_loss < 5e-4


def test_a_small_jump_does_not_undo_a_large_common_part():
    def plan(mean, x, rng, replicates):
        return mean(x) + rng.normal(0, 1, replicates)

    means = {"fee": lambda x: 0.5 * x + (x > 0.62), "flat": lambda x: 0.9 - 0.3 * x}
    plans = {
        name: partial(plan, lambda x, mean=mean: mean(x) + 30 * np.sin(7 * x))
        for name, mean in means.items()
    }
    truth = {name: mean(X) for name, mean in means.items()}
    losses = [loss(kg.rank(plans, LINE, budget=600, seed=seed), truth) for seed in range(4)]
    assert np.mean(losses) < 2e-3


def test_repeats_without_noise_leave_the_levels_as_sure_as_they_are():
    plans = {"a": lambda x: np.sin(5 * x), "b": lambda x: np.sin(5 * x) + x - 0.5}
    table = kg.rank(plans, LINE, budget=120, replicates=3, seed=0).predict({"x": X})["a"]
    assert np.mean(table["sd"] ** 2) < 20**2 * np.mean((table["mean"] - np.sin(5 * X)) ** 2)


def test_a_rate_stays_within_its_bounds():
    def late(agents, x, rng, replicates):
        return rng.random(replicates) < (x / agents) ** 4

    ranking = kg.rank({n: partial(late, n) for n in (1, 2, 3)}, LINE, budget=3000, seed=0)
    means = ranking.predict({"x": X}).xs("mean", axis=1, level=1)
    assert ((means >= 0) & (means <= 1)).all(axis=None)
    assert_allclose(means[1], X**4, atol=0.15)


def test_only_the_contenders_are_run():
    def level(place, x, rng, replicates):
        return rng.normal(9 * (place / 4 - x) ** 2, 1, replicates) + rng.normal(
            0, 0.1 * place, replicates
        )

    plans = {place: partial(level, place) for place in range(5)}
    trials = kg.rank(plans, LINE, budget=2000, paired=True, seed=0).trials.query(
        "origin == 'model'"
    )
    assert trials.groupby("id").size().max() == 2
    assert np.mean(abs(trials["alternative"] / 4 - trials["x"]) < 0.25) > 0.9


def test_importance_is_of_the_inputs_that_move_the_winner():
    def plan(sign, price, load, idle, rng):
        return 5 * load + sign * (price - 0.5) + rng.normal(0, 0.1)

    space = dict.fromkeys(["load", "idle", "price"], (0.0, 1.0))
    plans = {sign: partial(plan, sign) for sign in (-1, 1)}
    importance = kg.rank(plans, space, budget=200, seed=0).importance
    assert importance.index[0] == "price"
    assert importance["price"] > 0.95
    assert importance.sum() == pytest.approx(1)


def test_nothing_is_important_where_one_alternative_always_wins(lines):
    far = {"down": lambda x, rng: rng.normal(5, 0.1)}
    assert not kg.rank(lines | far, LINE, budget=40, seed=0).importance.any()


def test_a_limit_can_be_added_to_a_paired_study(tmp_path):
    options = {"paired": True, "seed": 0, "path": tmp_path / "study.krigo"}
    kg.rank(crossing(0.9), LINE, budget=40, **options)
    both = {
        name: lambda x, rng, line=line: {"value": line(x, rng, 1)[0], "load": rng.normal(x, 0.1)}
        for name, line in crossing(0.9).items()
    }
    ranking = kg.rank(both, LINE, budget=200, limits={"load": (None, 0.7)}, **options)
    assert ranking.choose({"x": [0.05, 0.95]}).tolist() == ["up", None]


def test_differences_said_to_have_no_noise_may_have_some():
    exact = kg.GP(noise_sd=0)
    for seed in range(3):
        ranking = kg.rank(crossing(0.9), LINE, budget=60, paired=True, models=exact, seed=seed)
        assert np.isfinite(ranking.expected_loss)
