"""`load` needs none of the user's code."""

import pytest
from pandas.testing import assert_frame_equal

import krigo as kg

POINTS = {"x": [0.1, 0.5, 0.9]}


def test_a_loaded_study_answers_and_asks_as_the_original(task):
    goal = task.goal(**{"models" if task.kind == "rank" else "model": kg.GP(lengthscale={"x": 1})})
    space = kg.Space(task.space, [kg.Linear({"x": 1}, high=0.9)])
    result = task.run(8, goal=goal, space=space)
    task.study(goal, space, budget=8)
    loaded = kg.load(task.path)
    assert_frame_equal(loaded.trials, result.trials, check_exact=True)
    assert_frame_equal(loaded.result().predict(POINTS), result.predict(POINTS))
    assert (loaded.stop_reason, len(loaded.settings)) == ("budget", 1)
    original = task.study(goal, space, budget=10)
    original.withdraw(0)  # which also keeps the new budget
    twin = task.path.with_name("twin.krigo")
    twin.write_bytes(task.path.read_bytes())
    assert kg.load(twin).ask() == original.ask()


def test_functions_are_needed_to_ask_but_not_to_read(task):
    model = kg.GP(mean=lambda x: x, noise_sd=lambda x: 0.1)
    if task.kind == "rank":
        goal = task.goal(weights=lambda x: x, rule=lambda c: c.mean, models={"a": model})
        names = ["weights", "rule", "models.a.mean", "models.a.noise_sd"]
    else:
        goal = task.goal(acquisition=lambda forecast: -forecast.mean, model=model)
        names = ["acquisition", "model.mean", "model.noise_sd"]
    space = kg.Space(task.space, [lambda x: x < 0.8])
    task.run(8, goal=goal, space=space)
    trial = task.study(goal, space).ask()

    loaded = kg.load(task.path)
    loaded.tell(trial.id, 0.1)
    result = loaded.result()
    assert result.trials["status"].tolist() == ["ok"] * 9
    assert result.plot().axes
    for asking in (loaded.ask, lambda: loaded.run(lambda x: x)):
        with pytest.raises(ValueError, match="Give them again") as caught:
            asking()
        assert all(name in str(caught.value) for name in [*names, "known constraint"])
    assert task.study(goal, space).ask().params["x"] < 0.8


def test_a_loaded_ranking_weighs_its_inputs_as_before(path, lines):
    options = {"budget": 24, "seed": 0, "path": path, "weights": lambda x: (x - 0.4) ** 4}
    ranking = kg.rank(lines, {"x": (0.0, 1.0)}, **options)
    assert kg.load(path).result().shares["up"] == pytest.approx(ranking.shares["up"], abs=0.03)
    kg.rank(lines, {"x": (0.0, 1.0)}, **options | {"seed": None})
    assert len(kg.load(path).settings) == 1
