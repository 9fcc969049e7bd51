"""Cheap levels and earlier studies beside the level that counts."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import krigo as kg

SPACE = dict.fromkeys("abc", (0.0, 1.0))
MESH = {"mesh": {"coarse": 1, "fine": 20}}
LEAST = -3.0


def wells(a, b, c, mesh="fine"):
    """The deepest of several is at 0.8 in each variable. The coarse mesh shifts and lowers all."""
    x = np.array([a, b, c]) - 0.8 - 0.02 * (mesh == "coarse")
    return float((2 * x**2 - np.cos(11 * x)).sum()) - 2 * (mesh == "coarse")


def mirrored(a, b, c, mesh="fine"):
    return wells(a, b, c) if mesh == "fine" else wells(1 - a, 1 - b, 1 - c, mesh)


def regrets(function, **options):
    runs = (kg.minimize(function, SPACE, seed=seed, **options) for seed in range(3))
    return np.array([wells(**best.params) - LEAST for best in runs])


def test_a_useful_level_finds_the_well_that_the_last_alone_misses():
    assert np.median(regrets(wells, fidelity=MESH, budget=400)) < 0.05
    assert np.mean(regrets(wells, budget=20)) > 0.2


def test_the_answer_and_the_budget_are_in_terms_of_the_last_level(tmp_path):
    path = tmp_path / "s.krigo"
    best = kg.minimize(wells, SPACE, fidelity=MESH, budget=250, seed=0, path=path)
    costs = best.trials["mesh"].map(MESH["mesh"])
    assert 230 < costs.sum() <= 250
    assert best.params["mesh"] == "fine"
    assert best.value == wells(**best.params) > best.trials["value"].min()
    assert f"The answer is for mesh=fine, at which {(costs == 20).sum()} of them ran" in str(best)
    point = dict.fromkeys(SPACE, 0.5)
    assert best.predict([point]).equals(best.predict([point | {"mesh": "fine"}]))
    assert str(kg.load(path).result()) == str(best)
    best.report(tmp_path / "report.html")
    assert "mesh=fine" in (tmp_path / "report.html").read_text("utf-8")


def test_a_misleading_level_is_given_up():
    runs = (kg.minimize(mirrored, SPACE, fidelity=MESH, budget=600, seed=s) for s in range(2))
    assert all((best.trials["mesh"] == "fine").sum() >= 24 for best in runs)


def test_an_earlier_study_is_used_and_never_run():
    x = np.random.default_rng(0).random((150, 3))
    past = pd.DataFrame(x, columns=[*SPACE]).assign(mesh="coarse")
    past["value"] = [wells(*row, "coarse") for row in x]
    fidelity = {"mesh": {"coarse": None, "fine": 1}}
    best = kg.minimize(wells, SPACE, fidelity=fidelity, past=past, budget=20, seed=0)
    assert best.trials["mesh"].iloc[150:].tolist() == ["fine"] * 20
    assert best.value < LEAST + 0.1


@pytest.mark.parametrize("function", [wells, mirrored])
def test_an_exact_cheap_level_does_not_hide_the_noise_of_the_last(function):
    def noisy(rng, **point):
        return function(**point) + 0.1 * rng.normal() * (point["mesh"] == "fine")

    best = kg.minimize(noisy, SPACE, fidelity=MESH, budget=600, seed=0)
    assert not best.deterministic
    assert abs(best.value - wells(**best.params)) < best.interval[1] - best.interval[0]


def gap(a, b, c):
    return np.sin(7 * a + 3 * b) + np.cos(8 * c - 4 * b)


def ranked(coarse, **options):
    """A ranking whose cheap level gives this function of the gap, with its real loss."""

    def plan(sign, rng, replicates, mesh="fine", **point):
        mean = sign * gap(**point) if mesh == "fine" else sign * coarse(**point) + 3
        return mean + sign * rng.normal(0, 0.1, replicates)

    ranking = kg.rank({"up": partial(plan, 1), "down": partial(plan, -1)}, SPACE, seed=0, **options)
    points = dict(zip(SPACE, np.random.default_rng(0).random((3, 4000)), strict=True))
    is_wrong = (ranking.choose(points) == "up") == (gap(**points) > 0)
    return ranking, np.mean(2 * abs(gap(**points)) * is_wrong)


def test_a_ranking_gains_by_a_useful_level_and_turns_from_a_misleading_one():
    def spent(ranking):
        trials = ranking.trials
        return (
            (trials["replicates"] * trials["mesh"].map(MESH["mesh"])).groupby(trials["mesh"]).sum()
        )

    useful, loss = ranked(gap, fidelity=MESH, budget=1600)
    misleading, _ = ranked(lambda a, b, c: gap(c, a, b), fidelity=MESH, budget=1600)
    assert loss < 0.5 * ranked(None, budget=80)[1]
    assert 1560 < spent(useful).sum() <= 1600
    assert spent(misleading)["coarse"] < min(spent(useful)["coarse"], 500)


def test_a_ranking_finds_what_only_the_last_level_has():
    def dented(x, y, rng, replicates, mesh):
        dent = (mesh == "fine") * np.exp(-((x - 0.8) ** 2 + (y - 0.7) ** 2) / 0.04)
        return x - dent + rng.spawn(1)[0].normal(0, 0.1, replicates)

    plans = {
        "dented": dented,
        "flat": lambda rng, replicates, **_: rng.normal(0.5, 0.1, replicates),
    }
    space = dict.fromkeys("xy", (0.0, 1.0))
    rankings = (kg.rank(plans, space, fidelity=MESH, budget=1000, seed=seed) for seed in range(10))
    assert sum(each.choose({"x": [0.8], "y": [0.7]}).item() == "dented" for each in rankings) >= 6


def test_cheap_samples_are_no_evidence_against_rare_events():
    rng = np.random.default_rng(0)
    past = {"x": rng.random(300), "mesh": "coarse", "alternative": ["a", "b"] * 150}
    plans = dict.fromkeys("ab", lambda x, mesh, rng: rng.normal(x))
    options = {"fidelity": {"mesh": {"coarse": None, "fine": 1}}, "budget": 30, "seed": 0}
    ranking = kg.rank(
        plans, {"x": (0.0, 1.0)}, past=past | {"value": rng.normal(past["x"])}, **options
    )
    assert ranking.model_check.fewest_samples <= 15
    assert "mesh" not in [*ranking.rules(), *ranking.importance.index]


@pytest.mark.parametrize(
    "goal",
    [
        kg.Rank(["a", "b"], fidelity=MESH),
        kg.Minimize(fidelity=MESH, limits={"size": (None, 0.5)}),
        kg.Minimize(fidelity=MESH, context=["z"]),
        kg.Pareto(objectives={"value": "min", "size": "max"}, fidelity=MESH),
    ],
)
def test_there_is_no_answer_from_cheap_levels_alone(goal):
    study = kg.Study(dict.fromkeys("xz", (0.0, 1.0)), goal, budget=2000)
    x, z = np.random.default_rng(0).random((2, 40))
    table = {"x": x, "z": z, "mesh": "coarse", "value": x, "size": z}
    study.add_table(table | ({"alternative": ["a", "b"] * 20} if isinstance(goal, kg.Rank) else {}))
    assert "There is no answer yet" in str(study.result())
    assert study.ask().params["mesh"] == "fine"


def test_contexts_and_trade_offs_answer_at_the_last_level():
    def cost(x, mesh, z=0.0):
        shift = 0.1 * (mesh == "coarse")
        return {"value": (x - 0.3 - 0.4 * z - shift) ** 2 - shift, "size": (x - 0.9) ** 2 - shift}

    space, options = {"x": (0.0, 1.0)}, {"fidelity": MESH, "budget": 400, "seed": 0}
    decisions = kg.minimize(cost, space, context={"z": (0.0, 1.0)}, **options)
    assert decisions.choose({"z": [0.0, 1.0]})["x"].tolist() == pytest.approx([0.3, 0.7], abs=0.04)
    front = kg.pareto(cost, space, objectives={"value": "min", "size": "min"}, **options)
    assert set(front.tried["mesh"]) == {"fine"}
    assert "coarse" in set(front.trials["mesh"]) & set(decisions.trials["mesh"])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"fidelity": {"coarse": 1, "fine": 20}}, TypeError, "one variable with the cost"),
        ({"fidelity": {"mesh": {"fine": 20, "coarse": 1}}}, ValueError, "no other may cost more"),
        ({"fidelity": {"mesh": {"fine": 20}}}, ValueError, "2 to 8 levels"),
        ({"fidelity": {"mesh": {"coarse": -1, "fine": 2}}}, ValueError, "the cost of 'coarse'"),
        ({"fidelity": {"a": {1: 1, 2: 2}}}, ValueError, "leave it out of the space"),
        (
            {
                "fidelity": {"mesh": {"old": None, "fine": 1}},
                "initial_points": dict.fromkeys(SPACE, 0.5) | {"mesh": "old"},
            },
            ValueError,
            "a level that cannot be run",
        ),
        ({"fidelity": MESH, "budget": 10}, ValueError, "does not pay for one run"),
    ],
)
def test_a_mistake_is_named(options, error, words):
    with pytest.raises(error, match=words):
        kg.minimize(wells, SPACE, **{"budget": 400} | options)
