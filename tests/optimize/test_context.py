"""The best decision in every context."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import krigo as kg
from krigo.optimize.context.loss import assess

X, Z = {"x": (0.0, 1.0)}, {"z": (0.0, 1.0)}
GRID = np.linspace(0, 1, 41)


def ideal(z):
    return 0.5 + 0.3 * np.sin(4 * z)


def valley(x, z):
    return (x - ideal(z)) ** 2 + 2 * z


def noisy_valley(x, z, rng, replicates):
    return rng.normal(valley(x, z), 0.2, replicates)


def true_loss(best):
    return np.mean((best.choose({"z": GRID})["x"] - ideal(GRID)) ** 2)


@pytest.fixture(scope="module")
def exact():
    return kg.minimize(valley, X, context=Z, budget=30, seed=0)


def test_the_decision_follows_the_context(exact):
    assert true_loss(exact) < 1e-4
    assert_allclose(exact.predict({"z": GRID})["mean"], 2 * GRID, atol=0.01)
    assert exact.value == pytest.approx(1, abs=0.02)
    assert exact.predict({"x": [0.0], "z": [0.0]})["mean"][0] == pytest.approx(0.25, abs=0.05)
    assert "For each z, which x" in repr(exact)


def test_a_choice_does_not_depend_on_the_other_rows_and_keeps_their_index(exact):
    table = pd.DataFrame({"z": [0.7, 0.2, 0.7], "note": "a"}, index=list("cab"))
    chosen = exact.choose(table)
    assert list(chosen) == ["x"]
    assert chosen.loc["a", "x"] == pytest.approx(exact.choose({"z": [0.2]})["x"][0], abs=1e-6)
    assert chosen.loc["b", "x"] == chosen.loc["c", "x"]
    assert exact.choose(table[:0]).empty


def test_maximize_mirrors_minimize(exact):
    mirrored = kg.maximize(lambda x, z: -valley(x, z), X, context=Z, budget=30, seed=0)
    assert_frame_equal(mirrored.choose({"z": GRID}), exact.choose({"z": GRID}))
    assert mirrored.value == pytest.approx(-exact.value)


def test_the_rule_beats_an_even_design_and_states_its_loss():
    def narrow(x, z):
        return -math.exp(-(((x - ideal(z)) / 0.15) ** 2))

    options = [{"context": Z, "budget": 50, "seed": seed} for seed in range(4)]
    ours = [kg.minimize(narrow, X, **each) for each in options]
    even = [kg.minimize(narrow, X, initial=50, **each) for each in options]
    loss = np.mean([*map(true_loss, ours)])
    assert loss < 0.5 * np.mean([*map(true_loss, even)])
    assert 0.2 < loss / 0.15**2 / np.mean([best.expected_loss for best in ours]) < 5


def test_decisions_reach_the_bottom_of_a_narrow_valley():
    def narrow(a, b, c, z):
        return 300 * (a - b) ** 2 + 300 * (b + c - 1) ** 2 + (a - 0.3 - 0.4 * z) ** 2

    best = kg.minimize(narrow, dict.fromkeys("abc", (0.0, 1.0)), context=Z, budget=60, seed=1)
    assert narrow(**best.choose({"z": GRID}), z=GRID).mean() < 1e-4
    assert best.expected_loss < 3e-8  # rounding alone would give more


def test_a_failed_check_raises_the_loss_by_its_factor(exact):
    def loss(widening):
        models = [replace(exact._model.objective, widening=widening)]
        return assess(replace(exact._model, models=models), exact._contexts, seed=0).loss

    assert loss(1e6) == pytest.approx(1000 * loss(1e3))
    assert loss(1e3) >= 10 * loss(1)


@pytest.mark.parametrize("paired", [False, True])
def test_under_noise_replicates_grow_and_the_loss_is_small(paired):
    best = kg.minimize(noisy_valley, X, context=Z, budget=1500, paired=paired, seed=1)
    assert best.trials["replicates"].sum() == 1500
    assert len(best.trials) < 200
    assert true_loss(best) < 0.004
    assert best.trials["seed"].duplicated().any() == paired


def test_a_limit_holds_and_some_contexts_have_no_decision():
    def run(x, z):
        return {"value": -x, "load": x + 1.5 * z}

    best = kg.minimize(run, X, context=Z, limits={"load": (None, 1.2)}, budget=30, seed=0)
    chosen = best.choose({"z": [0.05, 0.4, 0.7, 0.9]})["x"]
    assert_allclose(chosen, [1, 0.6, 0.15, np.nan], atol=0.01)
    assert best.predict({"z": [0.4, 0.9]}, "load")["mean"].isna().tolist() == [False, True]
    assert best.decided_share == pytest.approx(0.8, abs=0.03)
    assert "No decision is sure" in repr(best)


def test_runs_go_where_a_noisy_limit_binds():
    def run(x, z, rng, replicates):
        return {"value": np.full(replicates, -x), "load": rng.normal(x - ideal(z), 0.3, replicates)}

    best = kg.minimize(run, X, context=Z, limits={"load": (None, 0)}, budget=1500, seed=0)
    late = best.trials.tail(40)
    assert np.median(abs(late["x"] - ideal(late["z"]))) < 0.1
    room = ideal(GRID) - best.choose({"z": GRID})["x"]
    assert 0 < room.mean() < 0.08


def test_any_kinds_of_variable_stand_on_either_side():
    space = {
        "tool": ["saw", "drill"],
        "bits": kg.Integer(1, 30, when={"tool": "drill"}),
        "speed": kg.Real(1, 100, log=True),
    }

    def cost(tool, bits, speed, metal, size):
        fits = 0.6 if tool == "saw" else (bits / 10 - size / 2) ** 2 + 1.5 * (metal == "tin")
        return fits + (math.log10(speed) - 1) ** 2

    context = {"metal": ["iron", "tin"], "size": kg.Integer(2, 4)}
    best = kg.minimize(cost, space, context=context, budget=70, seed=0)
    chosen = best.choose({"metal": ["iron", "tin"], "size": 3})
    assert chosen["tool"].tolist() == ["drill", "saw"]
    assert abs(chosen["bits"][0] - 15) <= 2
    assert chosen["bits"][1] is None
    assert_allclose(np.log10(chosen["speed"]), 1, atol=0.15)
    assert len(best.plot().axes) == 6


def test_a_mixture_and_a_constraint_on_both_sides_hold():
    constraints = [kg.Linear({"a": 1, "b": 1, "c": 1}, equals=1), lambda a, z: a <= 1.2 - z]
    space = kg.Space(dict.fromkeys("abcz", (0.0, 1.0)), constraints)

    def cost(a, b, c, z):
        return (a - z) ** 2 + (b - c) ** 2

    best = kg.minimize(cost, space, context=["z"], budget=35, seed=0)
    assert space.feasible(space.encode(best.trials)).all()
    assert_allclose(best.choose({"z": [0.3, 0.9]}), [[0.3, 0.35, 0.35]] * 2, atol=0.03)


def test_only_the_contexts_of_a_table_are_run_and_a_density_draws_runs():
    table = kg.minimize(valley, X, context=Z, weights={"z": [0.1, 0.8]}, budget=14, seed=0)
    assert set(table.trials["z"]) == {0.1, 0.8}
    dense = kg.minimize(valley, X, context=Z, weights=lambda z: z < 0.3, budget=14, seed=0)
    assert dense.trials["z"].max() < 0.3


def test_a_tolerance_stops_the_study_and_is_met():
    best = kg.minimize(noisy_valley, X, context=Z, budget=100_000, tolerance=0.004, seed=0)
    assert best.stop_reason == "tolerance"
    assert true_loss(best) < 0.004


def test_the_world_may_set_the_context():
    study, rng = kg.Study(X, kg.Minimize(context=Z), seed=0), np.random.default_rng(0)
    for today in [*rng.random(12), 1.05]:
        batch = study.ask(3, context={"z": today})
        assert [trial.params["z"] for trial in batch] == [today] * 3
        assert len({trial.params["x"] for trial in batch}) == 3
        for trial in batch:
            study.tell(trial, valley(**trial.params))
    assert true_loss(study.result()) < 1e-3


def test_batches_that_each_have_an_offset_share_what_they_learn():
    goal, rng = kg.Minimize(context={"batch": kg.Choice(range(8))}), np.random.default_rng(0)
    study = kg.Study(X | {"y": (0.0, 1.0)}, goal, seed=0)
    for batch, offset in enumerate(rng.normal(0, 1, 7)):
        for trial in study.ask(5, context={"batch": batch}):
            x, y, _ = trial.params.values()
            study.tell(trial, offset + (x - 0.3) ** 2 + (y - 0.7) ** 2 + rng.normal(0, 0.01))
    assert_allclose(study.result().choose({"batch": [7]}), [[0.3, 0.7]], atol=0.1)


def test_a_file_keeps_the_context_and_its_weights(tmp_path):
    options = {"context": Z, "weights": {"z": [0.1, 0.5, 0.8]}, "seed": 0, "path": tmp_path / "s"}
    first = kg.minimize(valley, X, budget=12, **options)
    assert repr(kg.load(tmp_path / "s").result()) == repr(first)
    assert len(kg.minimize(valley, X, budget=14, **options).trials) == 14


def test_a_loaded_study_does_not_choose_without_its_constraint(tmp_path):
    space = kg.Space(X, [lambda x: x < 0.3])
    kg.minimize(valley, space, context=Z, budget=8, seed=0, path=tmp_path / "s")
    loaded = kg.load(tmp_path / "s").result()
    assert "give it again" in repr(loaded)
    with pytest.raises(ValueError, match="give it again"):
        loaded.choose({"z": [0.5]})


def test_the_plots_and_the_report_show_the_decision(exact, tmp_path):
    (line,) = [own for own in exact.plot().axes[0].lines if own.get_gid() == "best"]
    assert_allclose(line.get_ydata(), ideal(line.get_xdata()), atol=0.03)
    exact.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "For each z, which x gives the lowest value?" in page
    assert page.count("<img") == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": X}, "both a decision and a context"),
        ({"context": ["w"]}, "not a variable"),
        ({"context": ["x"]}, "nothing to decide"),
        ({"context": "z"}, "context must be"),
        ({"context": Z, "acquisition": "expected-improvement"}, "acquisition does not go"),
        ({"context": Z, "criterion": "mean"}, "criterion does not go"),
        ({"weights": {"x": [0.5]}}, "needs a context"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kg.minimize(valley, X, **options)


def test_only_contexts_can_be_given_to_ask():
    with pytest.raises(ValueError, match="with a context"):
        kg.Study(X, kg.Minimize()).ask(context={"x": 0.5})
    with pytest.raises(ValueError, match=r"some of \['z'\]"):
        kg.Study(X, kg.Minimize(context=Z)).ask(context={"x": 0.5})


def test_contexts_that_were_never_run_are_not_taken_for_known():
    ideals, x = {"a": 0.2, "b": 0.5, "c": 0.9}, np.linspace(0, 1, 20)
    goal = kg.Minimize(context={"line": list(ideals)}, tolerance=0.01)
    study = kg.Study(X, goal, budget=60, seed=0)
    study.add_table({"x": x, "line": "a", "value": (x - 0.2) ** 2})
    assert study.result().expected_loss == math.inf
    assert "values of line have no runs" in repr(study.result())
    best = study.run(lambda x, line: (x - ideals[line]) ** 2)
    assert_allclose(best.choose({"line": list(ideals)})["x"], list(ideals.values()), atol=0.1)


def test_one_run_or_a_constant_objective_will_do(tmp_path):
    single = kg.minimize(lambda x, z, plant: x, X, context=Z | {"plant": "north"}, budget=1, seed=0)
    assert single.has_answer == (len(single.choose({"z": [0.5]})) == 1)
    single.report(tmp_path / "r.html")
    options = {"context": Z, "limits": {"room": (0, None)}, "budget": 14, "seed": 0}
    flat = kg.minimize(lambda x, z: {"value": 0.0, "room": x - z}, X, **options)
    assert flat.choose({"z": [0.5]})["x"][0] >= 0.5


@pytest.mark.parametrize(
    "tie", [kg.Linear({"x": 10, "z": -1}, high=-2), lambda x, z: 10 * x <= z - 2]
)
def test_a_constraint_holds_for_a_context_between_its_steps_or_outside_its_range(tie):
    space = kg.Space(X | {"z": kg.Integer(2, 10, step=2)}, [tie])
    best = kg.maximize(lambda x, z: x, space, context=["z"], budget=10, seed=0)
    assert_allclose(best.choose({"z": [4, 5, 11]})["x"], [0.2, 0.3, 0.9], atol=0.005)


def test_asking_in_part_of_a_conditional_context():
    context = {"feed": ["wet", "dry"], "water": kg.Real(0, 1, when={"feed": "wet"})}
    study = kg.Study(X, kg.Minimize(context=context), seed=0)
    assert len({trial.params["water"] for trial in study.ask(3, context={"feed": "wet"})}) == 3
    assert {trial.params["feed"] for trial in study.ask(3, context={"water": 0.3})} == {"wet"}
    assert study.ask(context={"feed": "dry", "water": None}).params["water"] is None


def best_at_the_plant(at_the_lab, at_the_plant, seed):
    """After 60 results from the lab, and 15 runs at the plant."""
    past = pd.DataFrame(np.random.default_rng(seed).random((60, 2)), columns=["x", "y"])
    space, goal = dict.fromkeys("xy", (0.0, 1.0)), kg.Minimize(context={"site": ["lab", "plant"]})
    study = kg.Study(space, goal, seed=seed)
    study.add_table(past.assign(value=at_the_lab(**past), site="lab"))
    for _ in range(15):
        trial = study.ask(context={"site": "plant"})
        study.tell(trial, at_the_plant(trial.params["x"], trial.params["y"]))
    return study.result().choose({"site": ["plant"]}).iloc[0]


def two_dips(x, y):
    deep, shallow = (x - 0.7) ** 2 + (y - 0.3) ** 2, (x - 0.2) ** 2 + (y - 0.8) ** 2
    return -np.exp(-deep / 0.1) - 0.6 * np.exp(-shallow / 0.1)


@pytest.mark.parametrize(("scale", "noise"), [(100, 0), (1, 0.5)])
def test_a_context_with_another_scale_or_noise_does_not_spoil_the_rest(scale, noise, rng):
    def at_the_lab(x, y):
        return scale * two_dips(x + 0.1, y) + rng.normal(0, noise, len(x))

    found = [two_dips(**best_at_the_plant(at_the_lab, two_dips, seed)) for seed in range(3)]
    assert np.mean(found) < -0.97


@pytest.mark.parametrize("context", [None, {"d": 1.5}])
def test_candidates_over_a_known_limit_are_never_proposed(context):
    shelf = kg.Space(
        {"q": kg.Integer(1, 10)}, candidates={"q": range(1, 11), "price": range(1, 11)}
    )
    goal = kg.Maximize(context={"d": (1.0, 2.0)}, limits={"price": (None, 5)})
    study = kg.Study(shelf, goal, seed=0)
    for _ in range(3):
        for trial in study.ask(4, context=context):
            study.tell(trial, trial.params["q"] * trial.params["d"])
    assert study.trials["q"].max() == 5


def test_intervals_reach_down_into_a_sharp_valley_of_rare_wins():
    def chance(a, b, z):
        height = np.log(np.cosh(4 * (b - 0.3 - 0.3 * z))) + 1.5 * (a - 0.6) ** 2
        return 0.04 + 0.55 * height / (0.5 + height)

    def wins(rng, replicates, **point):
        return rng.binomial(1, chance(**point), replicates)

    covered = []
    for seed in range(5):
        best = kg.minimize(wins, dict.fromkeys("ab", (0.0, 1.0)), context=Z, budget=1200, seed=seed)
        truth, table = chance(**best.choose({"z": GRID}), z=GRID), best.predict({"z": GRID})
        covered.append(truth.between(table["low"], table["high"]).mean())
    assert np.mean(covered) > 0.7
