"""Spaces that are hard to search."""

import io
import itertools
import math

import numpy as np
import pandas as pd
import pytest

import krigo as kg

LINE = {"x": (0.0, 1.0)}


def test_a_deterministic_grid_never_repeats_a_point():
    space = {"i": kg.Integer(0, 9), "j": kg.Integer(0, 9)}
    optimum = kg.minimize(
        lambda i, j: (i - 3) ** 2 + (j - 7) ** 2, space, budget=50, seed=0, deterministic=True
    )
    assert len(optimum.trials.drop_duplicates(["i", "j"])) == 50
    assert optimum.params == {"i": 3, "j": 7}


def test_the_budget_for_six_noisy_settings_goes_to_the_contenders():
    means = {"a": 3.0, "b": 0.3, "c": 4.0, "d": 0.0, "e": 2.5, "f": 5.0}

    def simulate(setting, rng):
        return rng.normal(means[setting])

    optima = [
        kg.minimize(simulate, {"setting": list(means)}, budget=600, seed=s) for s in range(12)
    ]
    counts = pd.DataFrame([each.trials.groupby("setting")["replicates"].sum() for each in optima])
    assert (counts["b"] + counts["d"] > 450).all()
    assert counts[["b", "d"]].min(axis=1).median() > 15
    winners = [each.params["setting"] for each in optima]
    assert set(winners) <= {"b", "d"}
    assert winners.count("d") >= 10


def test_two_booleans_stop_after_four_runs():
    space = {"a": [False, True], "b": [False, True]}
    optimum = kg.minimize(lambda a, b: a - 2.0 * b, space, budget=10, seed=0, deterministic=True)
    assert len(optimum.trials) == len(optimum.trials.drop_duplicates(["a", "b"])) == 4
    assert optimum.stop_reason == "exhausted"
    assert (optimum.params, optimum.value) == ({"a": False, "b": True}, -2)


def fractions():
    names = [f"f{i}" for i in range(12)]
    total = kg.Linear(dict.fromkeys(names, 1), high=1)
    return kg.Space(dict.fromkeys(names, (0.0, 1.0)), [total]), lambda v: sum(v) <= 1 + 1e-12


def ordered_integers():
    names = [f"n{i}" for i in range(8)]
    order = [kg.Linear({b: 1, a: -1}, low=1) for a, b in itertools.pairwise(names)]
    space = kg.Space(dict.fromkeys(names, kg.Integer(0, 30)), order)
    return space, lambda v: v == sorted(set(v)) and all(type(n) is int for n in v)


def mixture():
    total = kg.Linear(dict.fromkeys("abcde", 1), equals=100)
    space = kg.Space(dict.fromkeys("abcde", kg.Real(0, 100, step=5)), [total])
    return space, lambda v: sum(v) == 100 and all(part % 5 == 0 for part in v)


@pytest.mark.parametrize("problem", [fractions, ordered_integers, mixture])
def test_proposals_stay_inside_a_thin_set_in_batches_and_fallbacks(problem, monkeypatch):
    def singular(*_):
        raise np.linalg.LinAlgError

    space, holds = problem()
    study = kg.Study(space, kg.Minimize(initial=8, deterministic=True), seed=0)
    for batch in range(4):
        if batch == 3:
            monkeypatch.setattr("krigo.gp.posterior.cholesky", singular)
        for trial in study.ask(4):
            values = list(trial.params.values())
            assert holds(values)
            assert min(values) >= 0
            study.tell(trial, -float(np.arange(len(values)) @ values))
    trials = study.trials
    assert not trials.duplicated(list(space.names)).any()
    assert set(trials["origin"][12:]) == {"fallback"}
    assert trials["value"][8:12].min() < trials["value"][:8].min()


@pytest.mark.parametrize(("sign", "end"), [(1, 3e-5), (-1, 0.7)])
def test_the_end_of_a_log_range_is_reached_exactly_and_survives_csv(sign, end):
    space = {"rate": kg.Real(3e-5, 0.7, log=True), "n": kg.Integer(1, 2, log=True)}
    optimum = kg.minimize(lambda rate, n: sign * math.log(rate) + n, space, budget=12, seed=0)
    assert optimum.trials["rate"].between(3e-5, 0.7).all()
    assert set(optimum.trials["n"]) == {1, 2}
    assert optimum.params == {"rate": end, "n": 1}

    study = kg.Study(space, kg.Minimize(), seed=0)
    study.add_table(pd.read_csv(io.StringIO(optimum.trials.to_csv(index=False))))
    assert study.result().params == pytest.approx(optimum.params)


def test_equal_bounds_are_a_constant():
    optimum = kg.minimize(lambda x, c: (x - 0.1 * c) ** 2, LINE | {"c": (3, 3)}, budget=10, seed=0)
    assert set(optimum.trials["c"]) == {3}
    assert optimum.params["x"] == pytest.approx(0.3, abs=0.03)
    assert optimum.importance["c"] == 0


@pytest.mark.parametrize("deterministic", [None, True])
def test_a_space_of_constants_has_one_answer(deterministic):
    optimum = kg.minimize(lambda c: c, {"c": (3, 3)}, budget=5, seed=0, deterministic=deterministic)
    assert (optimum.params, optimum.value) == ({"c": 3}, 3)


def test_reversed_bounds_are_refused_before_any_run():
    with pytest.raises(ValueError, match="rate"):
        kg.minimize(lambda rate: pytest.fail("it ran"), {"rate": (1e-2, 1e-5)})


@pytest.mark.parametrize("winner", [(8,), (8, 8), None, True, 1, "1"], ids=repr)
def test_choices_keep_their_types(winner):
    choices, seen = [(8,), (8, 8), None, True, 1, "1"], []

    def loss(layers):
        seen.append(repr(layers))
        return float(repr(layers) != repr(winner))

    optimum = kg.minimize(loss, {"layers": kg.Choice(choices)}, seed=0, deterministic=True)
    assert sorted(seen) == sorted(map(repr, choices))
    assert list(map(repr, optimum.trials["layers"])) == seen
    assert repr(optimum.params["layers"]) == repr(winner)


@pytest.mark.parametrize("levels", [kg.Choice(range(10)), kg.Integer(0, 9)], ids=["choice", "int"])
def test_a_grid_too_large_to_build_is_searched(levels):
    space = {f"f{i}": levels for i in range(15)}
    optimum = kg.minimize(
        lambda **f: sum(f.values()), space, budget=16, seed=0, initial=10, deterministic=True
    )
    assert len(optimum.trials.drop_duplicates(list(space))) == 16
    assert optimum.trials["value"][10:].mean() < optimum.trials["value"][:10].mean()


@pytest.mark.parametrize("high", [80.0, 50.0], ids=["a hair outside", "narrowed"])
def test_past_results_outside_the_bounds_are_modelled_and_never_proposed(high):
    past = {"t": [25.0, 40.0, 60.0, 70.0, 80.4], "value": [-25.0, -40.0, -60.0, -70.0, -80.4]}
    optimum = kg.minimize(lambda t: -t, {"t": (20.0, high)}, budget=10, seed=0, past=past)
    assert list(optimum.trials["t"][:5]) == past["t"]
    assert optimum.trials["t"][5:].between(20, high).all()
    assert optimum.predict({"t": [80.4]})["mean"][0] == pytest.approx(-80.4, abs=0.1)
    assert optimum.params == {"t": high}


def test_it_looks_for_feasibility_first_and_calls_no_infeasible_point_best():
    answers = []
    optimum = kg.minimize(
        lambda x: {"value": x, "reach": x},
        LINE,
        budget=10,
        seed=0,
        limits={"reach": (0.98, None)},
        initial=4,
        initial_points={"x": [0.1, 0.3, 0.5, 0.7]},
        callback=lambda so_far: answers.append(so_far.params),
    )
    assert answers[:4] == [None] * 4
    assert all(answer["x"] >= 0.98 for answer in answers if answer)
    assert optimum.trials["x"][:7].max() >= 0.98
    assert optimum.params["x"] >= 0.98


def test_a_conditional_variable_is_none_while_inactive():
    def loss(kernel, degree, x):
        assert (degree is None) == (kernel == "rbf")
        return (x - 0.3) ** 2 + (0.5 if degree is None else 0.3 * (degree - 4) ** 2)

    space = {"kernel": ["rbf", "poly"], "degree": kg.Integer(2, 5, when={"kernel": ["poly"]})}
    optimum = kg.minimize(loss, space | LINE, budget=22, seed=0)
    assert set(optimum.trials["status"]) == {"ok"}
    assert optimum.params == {"kernel": "poly", "degree": 4, "x": pytest.approx(0.3, abs=0.1)}


def test_a_known_constraint_holds_for_every_run_and_its_edge_is_reached():
    space = kg.Space({"x": (0.0, 1.0), "y": (0.0, 1.0)}, [lambda x, y: x**2 + y**2 <= 1])
    optimum = kg.maximize(lambda x, y: x + y, space, budget=16, seed=0)
    assert (optimum.trials["x"] ** 2 + optimum.trials["y"] ** 2 <= 1).all()
    assert optimum.value > math.sqrt(2) - 0.02


def test_a_continuous_mixture_is_optimized_on_its_simplex():
    total = kg.Linear(dict.fromkeys("abc", 1), equals=1)
    space = kg.Space(dict.fromkeys("abc", (0.0, 1.0)), [total])
    optimum = kg.minimize(lambda a, b, c: (a - 0.2) ** 2 + (b - 0.5) ** 2, space, budget=18, seed=0)
    assert optimum.trials[list("abc")].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-9)
    assert optimum.params == pytest.approx({"a": 0.2, "b": 0.5, "c": 0.3}, abs=0.05)
