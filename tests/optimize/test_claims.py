"""An optimization's stated loss and intervals, against the truth."""

import numpy as np
import pytest

import krigo as kg


def cube(dimension):
    return {f"x{i}": (0.0, 1.0) for i in range(dimension)}


def result_of(x, values, goal):
    study = kg.Study(space := cube(x.shape[1]), goal, seed=0)
    study.add_table(dict(zip(space, x.T, strict=True)) | {"value": values})
    return study.result()


def point_of(optimum):
    return np.array([*optimum.params.values()])


def test_the_loss_allows_for_a_dip_that_no_run_has_met():
    def dips(x, y):
        narrow = np.exp(-((x - 0.2) ** 2 + (y - 0.5) ** 2) / 0.02)
        return np.sin(9 * x) * np.cos(7 * y) + 0.6 * x - narrow

    def noisy(x, y, rng):
        return rng.normal(dips(x, y), 0.2)

    grid, space = np.linspace(0, 1, 200), dict.fromkeys("xy", (0.0, 1.0))
    found = [kg.minimize(noisy, space, seed=seed) for seed in range(8)]
    true = np.mean([dips(**each.params) for each in found]) - dips(grid[:, None], grid).min()
    assert true < 2.5 * np.mean([each.expected_loss for each in found])


def test_the_loss_adds_up_what_each_of_many_variables_may_gain(rng):
    ratios = []
    for _ in range(4):
        centre = rng.uniform(0.3, 0.7, 25)
        x = centre + rng.normal(0, 0.15, 25) + rng.normal(0, 0.05, (80, 25))
        best = result_of(x.clip(0, 1), ((x - centre) ** 2).sum(1) - 5, kg.Minimize())
        ratios.append(((point_of(best) - centre) ** 2).sum() / best.expected_loss)
    assert 0.2 < np.mean(ratios) < 2


@pytest.mark.parametrize(("goal", "sign"), [(kg.Minimize, 1), (kg.Maximize, -1)])
def test_values_that_fall_by_decades_towards_zero_cannot_lose_more(goal, sign, rng):
    x = np.vstack([rng.random((40, 5)), np.full(5, 0.41)])
    values = 2 + 1e4 * (np.sin(5 * (x - 0.4)) ** 2).sum(1)
    best = result_of(x, sign * values, goal(deterministic=True))
    assert 0 < best.expected_loss < 1.1 * values.min()


def test_values_intervals_and_the_loss_stay_within_what_is_possible(rng):
    x = rng.random((15, 2))
    values = (150 * x[:, 0] - 40 + rng.normal(0, 8, 15)).clip(0, 100)
    best = result_of(x, values, kg.Maximize(possible={"value": (0, 100)}, deterministic=False))
    table = best.predict({"x0": [0.0, 0.5, 1.0], "x1": [0.0, 1.0, 1.0]})[["low", "mean", "high"]]
    assert ((table >= 0) & (table <= 100)).all(axis=None)
    assert best.interval[0] <= best.value <= best.interval[1] <= 100
    assert best.expected_loss <= 100 - best.interval[0]


def test_a_decisions_interval_allows_for_its_luck_among_many_variables(rng):
    def mean(x):
        return ((x[:, 1:] - 0.3 - 0.4 * x[:, :1]) ** 2).mean(1)

    covered, contexts = [], {"x0": np.linspace(0.1, 0.9, 5)}
    for _ in range(6):
        x = rng.random((50, 16))
        goal = kg.Minimize(context=["x0"], deterministic=False)
        decisions = result_of(x, rng.normal(mean(x), 0.01), goal)
        truth = mean(decisions.choose(contexts).assign(**contexts)[list(cube(16))].to_numpy())
        table = decisions.predict(contexts)
        covered.append((table["low"] <= truth) & (truth <= table["high"]))
    assert np.mean(covered) >= 0.7


def test_runs_in_contexts_try_the_floor_of_a_valley_of_rare_events():
    def chance(a, b, z):
        depth = 0.35 * np.log(np.cosh(13 * (a - 0.5)) * np.cosh(13 * (b - 0.4 - 0.1 * z)))
        return 0.03 + 0.57 * depth / (0.5 + depth)

    def events(a, b, z, rng, replicates):
        return 1.0 * (rng.random(replicates) < chance(a, b, z))

    space, contexts, figures = dict.fromkeys("abz", (0.0, 1.0)), {"z": np.linspace(0, 1, 9)}, []
    for seed in range(4):
        best = kg.minimize(events, space, context=["z"], budget=1500, seed=seed)
        truth = chance(**best.choose(contexts), **contexts).to_numpy()
        low, high = best.predict(contexts)[["low", "high"]].to_numpy().T
        figures.append([truth - 0.03, (low <= truth) & (truth <= high)])
    loss, coverage = np.mean(figures, (0, 2))
    assert loss < 0.04
    assert coverage > 0.7


def test_importance_is_in_doubt_where_a_variable_never_varied(rng):
    x = rng.random((30, 3))
    x[:, 1] = 0.5
    values = np.sin(6 * x[:, 0]) + 8 * (x[:, 1] - 0.5) ** 2
    table = result_of(x, values, kg.Minimize(deterministic=True)).importance_range
    assert (table["low"] <= table["importance"]).all()
    assert table.loc["x1", "high"] > 5 * table.loc["x2", "high"]
    assert table.loc["x1", "high"] > 2 * table.loc["x1", "importance"]
    assert table.loc["x1", "importance"] == 0


@pytest.mark.parametrize("seed", [0, 2])
def test_importance_is_close_after_a_search_that_crowds_the_edges(seed):
    def ishigami(a, b, c):
        return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)

    space, truth = dict.fromkeys("abc", (-np.pi, np.pi)), [0.558, 0.442, 0.244]
    table = kg.minimize(ishigami, space, budget=80, seed=seed).importance_range.loc[list("abc")]
    assert table["importance"].tolist() == pytest.approx(truth, abs=0.12)
    assert ((table["low"] < truth) & (truth < table["high"])).all()


def test_a_seeds_luck_does_not_fail_the_model_check():
    def tilted(x, y, rng, replicates):
        shift, tilt = rng.normal(0, 0.5, (2, replicates))
        return 3 * (x - 0.4) ** 2 + (y - x) ** 2 + shift + tilt * (x - y)

    space = dict.fromkeys("xy", (0.0, 1.0))
    found = (kg.minimize(tilted, space, budget=60, paired=True, seed=seed) for seed in range(5))
    assert [each.model_check.verdict for each in found].count("good") >= 4


@pytest.mark.parametrize("level", [1.0, 1e-6, -300.0])
def test_an_output_that_never_varies_meets_limits_that_leave_it_room(level):
    def run(x0, x1):
        return {"value": (x0 - 0.3) ** 2 + x1, "load": level}

    limits = {"load": tuple(sorted([0, 2 * level]))}
    assert kg.minimize(run, cube(2), limits=limits, budget=12, seed=0).has_answer


def test_untried_choices_are_not_taken_in_the_order_of_their_table():
    space = {"place": [f"m{place}" for place in range(400)]}
    best = kg.maximize(lambda place: float(place[1:]), space, budget=20, seed=0)
    chosen = best.trials.query("origin == 'model'")["value"]
    assert chosen.median() > 80


def test_a_model_that_is_sure_of_negative_values_has_no_floor_at_zero():
    x = np.append(np.linspace(0, 0.45, 10), 0.499)[:, None]
    best = result_of(x, 10 * (0.5 - x[:, 0]), kg.Minimize(deterministic=True))
    assert best.expected_loss == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize("dearest", [5.0, 90.0])
def test_a_front_has_one_point_for_each_price(dearest):
    price = {"wood": 2.0, "steel": 3.0, "alloy": 4.0, "titanium": dearest}

    def part(material, x):
        return {"cost": price[material], "strength": price[material] * (2 - (x - 0.4) ** 2)}

    space, objectives = (
        {"material": list(price), "x": (0.0, 1.0)},
        {"cost": "min", "strength": "max"},
    )
    front = kg.pareto(part, space, objectives=objectives, budget=16, seed=0)
    assert list(front.points["material"]) == list(price)


def test_penalties_are_named_among_the_cautions(rng):
    x = rng.random((20, 2))
    best = result_of(x, np.where(x[:, 0] < 0.3, 999, x.sum(1)), kg.Minimize())
    assert any("penalties" in caution for caution in best.cautions)


@pytest.mark.parametrize("level", [5.0, 500.0])
def test_a_flat_label_does_not_vouch_for_another(level):
    def cost(x0, day):
        return level if day == "holiday" else 1 + (x0 - 0.3) ** 2

    context = {"day": ["work", "holiday"]}
    found = (kg.minimize(cost, cube(1), context=context, budget=16, seed=seed) for seed in range(3))
    assert all(abs(each.choose({"day": ["work"]})["x0"][0] - 0.3) < 0.1 for each in found)
