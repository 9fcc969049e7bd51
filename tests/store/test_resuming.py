"""What may change when a file is opened again, and what is refused."""

import enum

import numpy as np
import pytest

import krigo as kg

BOX = {"x": (0.0, 1.0), "y": (0.0, 1.0)}


def test_a_finished_script_runs_nothing_and_says_so(task, caplog):
    task.run(8)
    assert not caplog.text
    assert len(task.run(8, seed=None).trials) == task.calls == 8
    assert "Nothing was run" in caplog.text
    assert len(kg.load(task.path).settings) == 1


def test_past_results_are_added_once(path):
    past = {"x": [0.1, 0.1, 0.5, 0.9], "value": [1.0, 1.0, 2.0, np.nan]}
    for budget in (5, 5, 6):
        best = kg.minimize(lambda x: x, {"x": (0, 1.0)}, budget=budget, past=past, path=path)
        kg.load(path).correct(2, 3.0)
    assert best.trials["origin"].eq("added").tolist() == [True] * 4 + [False] * 2


def test_a_larger_budget_goes_on_within_new_bounds(task):
    first = task.run(8).trials
    trials = task.run(11, space={"x": (0.6, 1.5)}).trials
    assert trials["value"][:8].tolist() == first["value"].tolist()
    assert trials["x"][8:].between(0.6, 1.5).tolist() == [True] * 3
    settings = [data for _, data in kg.load(task.path).settings]
    assert [(s["budget"], s["space"]["variables"][0]["low"]) for s in settings] == [
        (8, 0),
        (11, 0.6),
    ]


def test_a_smaller_budget_loses_nothing(task):
    task.run(8)
    assert len(task.run(6).trials) == task.calls == 8


def test_choices_may_be_added_and_variables_reordered(task):
    first = task.run(8, space={"x": (0.0, 1.0), "c": kg.Choice(["p", "q"])}).trials
    variables = {"c": kg.Choice(["r", "q", "p"]), "x": (0.0, 1.0)}
    trials = task.run(10, space=kg.Space(variables, [lambda c: c == "r"])).trials
    assert trials["c"].tolist() == [*first["c"], "r", "r"]
    assert trials["x"][:8].tolist() == first["x"].tolist()
    assert kg.load(task.path).space.names == ("c", "x")


def test_alternatives_may_be_reordered(path, lines):
    options = {"path": path, "seed": 0, "rule": "concurrent-m-gap", "replicates": 2}
    first = kg.rank(lines, {"x": (0.0, 1.0)}, budget=40, **options)
    second = kg.rank(dict(reversed(lines.items())), {"x": (0.0, 1.0)}, budget=48, **options)
    assert second.trials[: len(first.trials)].equals(first.trials)
    assert list(second.choose({"x": [0.05, 0.95]})) == ["up", "down"]
    assert kg.load(path).goal.alternatives == ("down", "up")


@pytest.mark.parametrize("measured", [True, False])
def test_a_new_limit_applies_to_old_results(path, measured):
    def beam(x):
        return {"value": x, "stress": 1 - x}

    kg.minimize(beam if measured else lambda x: x, {"x": (0, 1.0)}, budget=5, path=path, seed=0)
    best = kg.minimize(beam, {"x": (0, 1.0)}, budget=11, path=path, limits={"stress": (None, 0.5)})
    assert 0.49 <= best.params["x"] < 0.8
    assert kg.load(path).goal.limits == {"stress": (None, 0.5)}


def test_names_from_an_enum_are_stored_plainly(path, lines):
    names = enum.StrEnum("Names", ["up", "down"])
    simulators = {name: lines[name] for name in names}
    for _ in range(2):
        kg.rank(simulators, {"x": (0, 1.0)}, budget=8, path=path)
    study = kg.load(path)
    assert set(study.trials["alternative"]) == set(study.goal.alternatives) == {"up", "down"}
    assert len(study.settings) == 1


@pytest.mark.parametrize(
    ("old", "space", "new", "message"),
    [
        (kg.Minimize(), {"x": (0, 1.0), "z": (0, 1.0)}, kg.Minimize(), "variable 'y'.*no .* 'z'"),
        (kg.Minimize(), BOX, kg.Maximize(), "to minimize, not to maximize"),
        (kg.Minimize(), BOX, kg.Rank(["a", "b"]), "to minimize, not to rank"),
        (kg.Minimize(), BOX, kg.Minimize(objective="cost"), "objective='value', not 'cost'"),
        (kg.Rank(["a", "b"]), BOX, kg.Rank(["a", "c"]), r"alternatives=\['a', 'b'\], not .*'c'"),
        (kg.Rank(["a", "b"]), BOX, kg.Rank(["a", "b"], maximize=True), "maximize=False"),
        (kg.Minimize(), BOX | {"y": kg.Choice(["p", "q"])}, kg.Minimize(), "trial 0.*'y'"),
    ],
)
def test_another_study_is_refused_by_name(path, old, space, new, message):
    kg.Study(BOX, old, path=path).ask()
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        kg.Study(space, new, path=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ({f"x{i}": (0, 1.0) for i in range(5000)}, kg.Minimize(), 10), "variables"),
        (lambda: (BOX, kg.Rank([f"a{i}" for i in range(101)]), 1000), "100 alternatives"),
        (lambda: (BOX, kg.Minimize(replicates=1), 100_001), "100,000 sites"),
        (lambda: (BOX, kg.Rank(["a", "b"], replicates=1), 5001), "5,000 sites"),
        (lambda: ({"f": kg.Choice([min, max])}, kg.Minimize(), 10), "'f'.*cannot be stored"),
    ],
)
def test_what_is_beyond_the_limits_is_refused_before_a_file_is_made(path, make, message):
    def create():
        space, goal, budget = make()
        kg.Study(space, goal, budget=budget, path=path)

    with pytest.raises((ValueError, TypeError), match=message):
        create()
    assert not path.exists()


def test_more_trials_than_the_limit_are_refused_before_any_is_chosen(task):
    study = task.study()
    with pytest.raises(ValueError, match=r"200,000 trials would pass the limit"):
        study.ask(200_000)
    assert study.trials.empty
