import numpy as np
import pytest
from numpy.testing import assert_allclose

import krigo as kg
from krigo.models.minimum import as_independent, correlated_probabilities
from krigo.models.stakes import m_gap
from krigo.ranking import pointwise

SPACE = {"x": (0.0, 1.0)}
GRID = {"x": np.linspace(0, 1, 2001)}
MEANS = {"up": lambda x: 10 + x, "down": lambda x: 10.8 - x, "flat": lambda x: 10.3 + 0 * x}


def simulators(names=("up", "down"), own_sd=0.1):
    """Noise of sd 2 is shared, and a little is each one's own."""

    def of(name):
        def simulate(x, rng, replicates):
            shared, *own = rng.standard_normal((4, replicates))
            return MEANS[name](x) + 2 * shared + own_sd * own[list(MEANS).index(name)]

        return simulate

    return {name: of(name) for name in names}


def true_loss(ranking):
    means = {name: MEANS[name](GRID["x"]) for name in ranking.alternatives}
    chosen = ranking.choose(GRID)
    had = sum(mean * (chosen == name) for name, mean in means.items())
    return np.mean(had - np.min(list(means.values()), axis=0))


@pytest.fixture(scope="module")
def three():
    return kg.rank(simulators(MEANS), SPACE, budget=600, replicates=10, paired=True, seed=0)


@pytest.mark.parametrize("rule", ["integrated", "uniform"])
def test_streams_are_equal_across_alternatives_and_differ_across_replicates(rule):
    draws = {"few": [], "many": []}

    def of(name, extra):
        def simulate(x, rng, seed):
            (child,) = rng.spawn(1)
            draws[name].append((x, seed, rng.random(), child.random()))
            rng.random(extra)
            rng.spawn(extra)
            return x

        return simulate

    both = {"few": of("few", 0), "many": of("many", 3)}
    trials = kg.rank(both, SPACE, budget=48, replicates=4, paired=True, rule=rule, seed=0).trials
    # The default rule may run one alternative alone.
    together = trials.loc[trials.duplicated("id"), "x"].tolist()
    few, many = ([draw for draw in draws[name] if draw[0] in together] for name in both)
    assert few == many
    assert len(few) >= (12 if rule == "integrated" else 24)
    different = [len(set(column)) for column in zip(*draws["few"], *draws["many"], strict=True)]
    assert different[1:] == [trials.drop_duplicates("id")["replicates"].sum()] * 3


def test_simulators_of_many_replicates_get_equal_streams():
    both = simulators(own_sd=0)
    trials = kg.rank(both, SPACE, budget=48, replicates=4, paired=True, seed=0).trials
    up, down = (trials[trials["alternative"] == name].set_index("id") for name in both)
    up, down = up.align(down, join="inner")
    assert len(up) >= 3
    assert_allclose(up["value"] - down["value"], 2 * up["x"] - 0.8, atol=1e-12)


def test_pairing_removes_shared_noise_and_the_expected_loss_is_honest():
    def run(paired, seed):
        return kg.rank(simulators(), SPACE, budget=240, replicates=10, paired=paired, seed=seed)

    paired = [run(True, seed) for seed in range(12)]
    loss = np.mean([true_loss(ranking) for ranking in paired])
    assert 1 / 4 < loss / np.mean([ranking.expected_loss for ranking in paired]) < 3
    assert loss < np.mean([true_loss(run(False, seed)) for seed in range(3)]) / 20


# The default rule runs only some at a point, and so knows them unequally well.
@pytest.mark.parametrize(("rule", "error"), [("uniform", 0.01), ("integrated", 0.06)])
def test_identical_alternatives_are_equally_likely(rule, error):
    same = simulators()["up"]
    ranking = kg.rank(dict.fromkeys("abc", same), SPACE, budget=60, paired=True, rule=rule, seed=0)
    assert_allclose(ranking.probabilities({"x": [0.1, 0.5, 0.9]}), 1 / 3, atol=error)


# How each alternative's error loads on four independent normals.
ALL_ALIKE = [[3, 1, 0, 0], [3, 0, 0.5, 0], [3, 0, 0, 1.5]]
TWO_ALIKE = [[1, 0.2, 0, 0], [1, 0, 0.2, 0], [0, 0, 0, 1]]
IN_A_ROW = [[1, 0.5, 0, 0], [0, 0, 0.1, 0], [-1, 0, 0, 0.5]]  # as buying, holding and selling are
ALL_CONTEND = [[0.0, 0.3, 0.5], [0.4, 0.0, 0.2], [1.0, 0.6, 0.0]]
TWO_CONTEND = [[0.0, 0.3, 9.0], [9.0, 0.0, 0.2], [0.6, 9.0, 0.0]]


@pytest.mark.parametrize(
    ("loadings", "means", "probability_error", "loss_error"),
    [
        (ALL_ALIKE, TWO_CONTEND, 0.01, 0.03),
        (TWO_ALIKE, TWO_CONTEND, 0.01, 0.03),
        (IN_A_ROW, TWO_CONTEND, 0.01, 0.03),
        # Among three contenders the loss takes a minimum of two normals for normal.
        (ALL_ALIKE, ALL_CONTEND, 0.01, 0.2),
        (TWO_ALIKE, ALL_CONTEND, 0.01, 0.2),
        # No independent alternatives have these differences, which makes the loss rougher.
        (IN_A_ROW, ALL_CONTEND, 0.01, 0.25),
    ],
)
def test_three_correlated_alternatives_against_monte_carlo(
    rng, loadings, means, probability_error, loss_error
):
    means, loadings = np.transpose(means), np.array(loadings)
    apart = np.square(loadings[:, None] - loadings).sum(2, keepdims=True).repeat(3, axis=2)
    draws = means[..., None] + (loadings @ rng.standard_normal((4, 200_000)))[:, None]
    shares = [(draws.argmin(0) == i).mean(1) for i in range(3)]
    assert_allclose(correlated_probabilities(means, apart), shares, atol=probability_error)
    loss = (draws[means.argmin(0), range(3)] - draws.min(0)).mean(1)
    assert_allclose(m_gap(means, as_independent(means, apart)), loss, rtol=loss_error)


def test_predictions_agree_with_the_choice_and_have_the_right_level(three):
    table = three.predict(GRID)
    means = table.xs("mean", axis=1, level=1)
    assert means.idxmin(axis=1).tolist() == three.choose(GRID).tolist()
    assert three.choose({"x": [0.1, 0.4, 0.9]}).tolist() == ["up", "flat", "down"]
    for name, mean in MEANS.items():
        assert (abs(means[name] - mean(GRID["x"])) < 4 * table[name, "sd"]).all()
        assert 0.05 < table[name, "sd"].mean() < 0.5


def test_maximize():
    ranking = kg.rank(simulators(), SPACE, budget=60, paired=True, maximize=True, seed=0)
    points = {"x": [0.1, 0.9]}
    assert ranking.choose(points).tolist() == ["down", "up"]
    table = ranking.predict(points)
    assert_allclose(table["up", "mean"] - table["down", "mean"], [-0.6, 1.0], atol=0.3)
    assert_allclose(table["up", "mean"], 10.5, atol=2)


@pytest.mark.parametrize("rule", ["integrated", "uniform", *pointwise.CRITERIA])
def test_every_rule_keeps_within_an_uneven_budget(rule):
    model = kg.GP(lengthscale=1.0, variance=1.0, mean=0.0, noise_sd=0.15)
    options = {"rule": rule, "models": model, "initial": 18, "replicates": 1}
    ranking = kg.rank(simulators(MEANS), SPACE, budget=32, paired=True, seed=0, **options)
    # Only the default rule runs a part of the alternatives, and so can spend what is left over.
    runs_all, sizes = rule != "integrated", ranking.trials.groupby("id").size()
    assert (ranking.samples, ranking.stop_reason) == (30 if runs_all else 32, "budget")
    assert ((sizes if runs_all else sizes.iloc[:6]) == 3).all()
    assert ranking.choose({"x": [0.0, 1.0]}).tolist() == ["up", "down"]


def test_by_hand_in_a_file_equals_one_call(tmp_path):
    path, both = tmp_path / "paired.krigo", simulators()
    study = kg.Study(SPACE, kg.Rank(list(both), paired=True), budget=25, seed=0, path=path)
    while not study.stop_reason:
        trial = study.ask()
        samples = {
            name: both[name](trial.params["x"], np.random.default_rng(trial.seed), trial.replicates)
            for name in trial.alternatives
        }
        study.tell(trial, samples)
    whole = kg.rank(both, SPACE, budget=25, paired=True, seed=0)
    assert whole.samples == 25
    assert_allclose(kg.load(path).result().predict(GRID), whole.predict(GRID))


def test_what_cannot_be_paired_is_refused():
    with pytest.raises(ValueError, match="'lhs'"):
        kg.Rank(["a", "b"], paired=True, rule="lhs")
    with pytest.raises(ValueError, match="models is one GP"):
        kg.Study(SPACE, kg.Rank(["a", "b"], paired=True, models={"a": kg.GP(lengthscale=0.1)}))
    with pytest.raises(ValueError, match="only as a table with a `seed` column"):
        kg.Study(SPACE, kg.Rank(["a", "b"], paired=True)).add({"x": 0.5}, 1.0, alternative="a")
