"""What is told comes back, and can be put right."""

from collections import OrderedDict
from pathlib import PurePosixPath

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import krigo as kg

SPACE = {"x": (0.0, 1.0)}


def test_a_result_is_kept_once_whoever_tells_it(task):
    study, other = task.study(), task.study()
    trial = study.ask()
    other.tell(trial.id, 1 / 3)
    before = task.path.read_bytes()
    study.tell(trial, 0.333333333333333)
    with pytest.raises(ValueError, match=r"trial 0 already has.*correct"):
        study.tell(trial, 0.34)
    assert task.path.read_bytes() == before
    assert (study.trials["value"].tolist(), len(study.superseded)) == ([1 / 3], 0)


def test_replicates_conflict_even_with_an_equal_mean():
    study = kg.Study(SPACE, kg.Minimize(replicates=3))
    samples = np.array([1 / 3, 1 / 7, -10 / 21])
    study.tell(trial := study.ask(), samples)
    study.tell(trial, [float(f"{sample:.15g}") for sample in samples])
    with pytest.raises(ValueError, match="already has"):
        study.tell(trial, np.full(3, samples.mean()))


def test_corrections_and_withdrawals_keep_their_past(task):
    study = task.study()
    for trial in study.ask(3):
        study.tell(trial, 1.0, seconds=5)
    study.correct(0, 2.0)
    study.correct(0, 3.0)
    study.tell(0, 1.0)  # the first sheet, read in again
    study.withdraw([1, 1], "a bug")
    study.withdraw(1)
    study = kg.load(task.path)
    assert study.trials.loc[0, ["value", "seconds"]].tolist() == [3, 5]
    assert study.trials.loc[1, ["status", "error"]].tolist() == ["withdrawn", "a bug"]
    assert study.superseded[["id", "value"]].to_numpy().tolist() == [[0, 1], [0, 2], [1, 1]]
    assert study.spent == 2


def test_a_withdrawn_trial_comes_back_only_by_correction(task):
    study = task.study()
    study.withdraw(trial := study.ask())
    with pytest.raises(ValueError, match=r"was withdrawn.*correct"):
        study.tell(trial, 1.0)
    study.correct(trial, 1.0)
    assert (task.statuses(), study.spent) == (["ok"], 1)


def test_a_mistaken_withdrawal_changes_nothing(task):
    study = task.study()
    study.ask(2)
    for arguments, message in [(([0, 7],), "trial 7"), ((0, 1), "as a list"), (("1",), "its id")]:
        with pytest.raises((ValueError, TypeError), match=message):
            study.withdraw(*arguments)
    assert task.statuses() == ["pending"] * 2


def test_a_withdrawal_during_the_run_holds(task):
    task.run(6, lambda call: call == 2 and kg.load(task.path).withdraw(1))
    assert task.statuses() == ["ok", "withdrawn"] + ["ok"] * 5
    assert kg.load(task.path).superseded["value"].count() == 1


def test_the_model_forgets_what_was_corrected_or_withdrawn(task):
    def fill(study, values):
        for i, value in enumerate(values):
            study.add({"x": i // 2 / 5}, value, "ab"[i % 2] if task.kind == "rank" else "")
        return study

    values = np.sin(np.arange(10) / 3).tolist()
    clean = fill(task.study(path=None), values)
    study = fill(task.study(), [50.0, *values[1:], -50.0])
    study.withdraw(study.ask())
    kg.load(task.path).correct(0, values[0])
    kg.load(task.path).withdraw(10)
    points = {"x": [0.0, 0.5, 1.0]}
    assert_frame_equal(study.result().predict(points), clean.result().predict(points))
    assert study.ask().params == pytest.approx(clean.ask().params)


def test_choices_keep_their_types(path):
    choices = [(8,), (8, 8), None, True, 1, "1", 1.5, [8], {"tuple": [8]}, {1: (2,)}, np.inf]
    space = {"c": kg.Choice(choices), "n": kg.Integer(1, 3, when={"c": [(8,), True]})}
    study = kg.Study(space, kg.Minimize(), path=path)
    for choice in choices:
        study.add({"c": choice, "n": 2 if choice is True or choice == (8,) else None}, 1.0)
    loaded = kg.load(path)
    assert repr(loaded.trials["c"].tolist()) == repr(choices)
    assert repr(loaded.space) == repr(study.space)
    assert len(kg.Study(space, kg.Minimize(), path=path).settings) == 1


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def test_notes_of_any_kind_survive(task):
    circle = []
    circle.append(circle)
    same = {"text": "é\0'\";--\n😀", "none": None, "flag": True, "pair": (1, "a"), "d": {1: [2]}}
    changed = {
        "array": (np.eye(2), [[1, 0], [0, 1]]),
        "path": (PurePosixPath("out/1.log"), "out/1.log"),
        "ordered": (OrderedDict(a=1), {"a": 1}),
        "set": ({1}, "{1}"),
        "circle": (circle, "<list>"),
        "broken": (Unprintable(), "<Unprintable>"),
    }
    study = task.study()
    numbers = {"value": 0.1 + 0.2, "nan": np.nan, "inf": -np.inf}
    for _ in range(2):
        trial = study.pending[0] if study.pending else study.ask()
        study.tell(trial, numbers | same | {name: pair[0] for name, pair in changed.items()})
    study.tell(trial, numbers)
    row = kg.load(task.path).trials.iloc[0]
    expected = same | {name: pair[1] for name, pair in changed.items()}
    assert {name: row[name] for name in expected} == expected
    np.testing.assert_equal([row[name] for name in numbers], list(numbers.values()))


def test_odd_text_survives(tmp_path):
    path, name = tmp_path / "a b?#%20é[1].krigo", "flow 'rate' $é$"
    study = kg.Study({name: (0.0, 1.0)}, kg.Minimize(), budget=3, path=path)
    study.tell(study.ask(), OSError("no\0file \udcff"))
    study.run(lambda **variables: variables[name])
    assert kg.load(path).trials["error"][0] == "OSError: no\0file \\udcff"
    assert list(tmp_path.iterdir()) == [path]
