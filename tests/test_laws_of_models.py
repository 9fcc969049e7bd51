"""The laws of `test_laws` for the goals that share none of its options: calibrate and explore."""

import pickle

import numpy as np
import pytest
from scipy import stats

import krigo as kg

TIMES = np.linspace(0, 3, 12)
SPACE = {"a": (0.2, 2.0), "b": stats.norm(1, 0.3)}


def curve(a, b):
    return b * np.exp(-a * TIMES)


def margin(a, b):
    return 3 - a * b


GOALS = {
    "calibrate": (lambda: kg.Calibrate(curve(0.8, 1.2) + 0.02 * np.sin(9 * TIMES)), curve),
    "explore": (kg.Explore, margin),
    "explore under limits": (lambda: kg.Explore(limits={"value": (0, None)}), margin),
}


def finished(name, seed, *, order=1, path=None):
    """In batches of three. With a path, the study is opened anew for each."""
    goal, function = GOALS[name]

    def opened():
        return kg.Study(SPACE, goal(), budget=21, seed=seed, path=path)

    study = opened()
    while trials := study.ask(3):
        for trial in trials[::order]:
            study.tell(trial, function(**trial.params))
        study = opened() if path else study
    return study.result()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", GOALS)
def test_neither_the_order_of_results_nor_a_break_changes_the_answer(name, seed, tmp_path):
    plain = finished(name, seed)
    reopened = finished(name, seed, path=tmp_path / "study.krigo")
    for other in (finished(name, seed, order=-1), reopened, pickle.loads(pickle.dumps(plain))):
        assert other.trials[["a", "b"]].equals(plain.trials[["a", "b"]])
        assert str(other) == str(plain)


@pytest.mark.parametrize("name", GOALS)
def test_there_is_a_summary_after_any_number_of_runs(name):
    goal, function = GOALS[name]
    study = kg.Study(SPACE, goal(), budget=21, seed=0)
    for count in range(1, 6):
        (trial,) = study.ask(1)
        study.tell(trial, function(**trial.params))
        assert f"{count} trial" in str(study.result())
