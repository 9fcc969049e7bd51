"""Files of format version 1 must open for ever. Never write these fixtures again: add new ones."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import krigo as kg

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture
def stored(path):
    return lambda name: kg.load(shutil.copy(FIXTURES / f"v1-{name}.krigo", path))


def test_a_minimization(stored):
    study = stored("minimize")
    trials = study.trials
    assert trials["status"].tolist() == ["ok", "ok", "ok", "failed", "withdrawn", "pending"]
    assert trials[["rate", "depth", "kernel", "degree", "value", "stress"]][:3].to_dict("list") == {
        "rate": [0.01, 0.1, 1.0],
        "depth": [2, 4, 7],
        "kernel": ["poly", (8, 8), None],
        "degree": [3, None, None],
        "value": [1.5, 0.5, 2.5],
        "stress": [100, 300, 200],
    }
    assert_equal(trials.loc[0, ["mesh", "drag", "seconds"]].tolist(), [(4, "fine"), np.nan, 60])
    assert trials["error"][3:5].tolist() == [
        "RuntimeError: the mesh did not converge",
        "wrong units",
    ]
    assert study.superseded[["id", "value"]].to_numpy().tolist() == [[2, 25], [4, 0]]
    assert [settings["budget"] for _, settings in study.settings] == [10, 20]
    assert (study.seed, study.spent, study.goal.limits) == (1, 5, {"stress": (None, 250)})
    assert study.result().params == {"rate": 0.01, "depth": 2, "kernel": "poly", "degree": 3}


def test_a_minimization_goes_on(stored):
    study = stored("minimize")
    (pending,) = study.pending
    assert (pending.id, pending.seed) == (5, 1377384527)
    study.tell(pending, {"value": 1.0, "stress": 50})
    trial = study.ask()
    assert trial.id == 6
    assert trial.params["depth"] <= 7


def test_a_maximization(stored):
    study = stored("maximize")
    assert isinstance(study.goal, kg.Maximize)
    assert study.trials["x"].tolist() == [0, 0.25, 0.5, 0.75, 0.125]
    assert study.trials["value"].tolist() == [-0.0625, 0, -0.0625, -0.25, -0.015625]
    assert study.goal.model == kg.GP(lengthscale=0.5, noise_sd=0)
    assert (study.result().params, study.stop_reason) == ({"x": 0.25}, "budget")
    assert "ignores a constraint" in repr(study.result())
    with pytest.raises(ValueError, match="known constraint"):
        study.ask()


def test_a_ranking(stored):
    study = stored("rank")
    trials = study.trials
    assert trials["id"].tolist() == [0, 1, 2, 3, 4, 5, 6, 6]
    assert trials["alternative"].tolist() == ["up", "down"] * 4
    assert_allclose(trials["x"], np.repeat([0.5, 0.9, 0.1, 0.5], 2))
    assert_allclose(trials["cost"], [0.5, 0.5, 0.9, 0.1, 0.1, 0.9, 0.5, 0.5])
    assert_allclose(trials["sd"], np.sqrt(2) * np.array([0.125, 0.25] * 4))
    assert trials["delay"].tolist() == [2, 12] * 4
    assert trials["seed"][6:].tolist() == [1734999961, 147862572]
    assert (study.goal.rule, study.budget, study.spent) == ("concurrent-m-gap", 100, 16)
    assert list(study.result().choose({"x": [0.1, 0.9]})) == ["up", "down"]
    assert study.ask().id == 7


def test_a_paired_ranking(stored):
    study = stored("paired")
    trials = study.trials
    x = trials["x"][:8:2].to_numpy()
    assert trials["status"].tolist() == ["ok"] * 8 + ["pending"] * 2
    assert_allclose(x, [0.231504, 0.732034, 0.981794, 0.481581], atol=1e-6)
    assert_allclose(trials["value"][:8], np.column_stack([x, 1 - x]).ravel())
    assert_allclose(trials["sd"][:8], np.sqrt(2) * np.array([1, 1.125] * 4))
    assert trials["seed"][8:].tolist() == [1235778383] * 2
    assert study.goal.paired
    assert study.ask().paired
    ranking = study.result()
    assert list(ranking.choose({"x": [0.2, 0.95]})) == ["up", "down"]
    # So sure only with the stored co-moments: the noise of either alternative alone is too large.
    assert ranking.probabilities({"x": [0.95]})["down"][0] > 0.99


def test_a_ranking_that_does_not_mention_pairing_is_unpaired(stored, path):
    space = stored("rank").space
    with pytest.raises(ValueError, match="paired=False, not True"):
        kg.Study(space, kg.Rank(["up", "down"], objective="cost", paired=True), path=path)
    assert kg.Study(space, kg.Rank(["up", "down"], objective="cost"), path=path).spent == 16


def test_an_option_that_a_file_lacks_takes_its_default(stored, path):
    stored("rank")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE settings SET data = json_remove(data, '$.options.fields.rule')")
    assert kg.load(path).goal.rule == kg.Rank(["up", "down"]).rule


def test_new_files_have_the_tables_of_version_1(stored, path, tmp_path):
    def layout(file):
        with closing(sqlite3.connect(file)) as connection:
            return connection.execute(
                "SELECT * FROM pragma_user_version, (SELECT name FROM sqlite_master) AS t, "
                "pragma_table_info(t.name)"
            ).fetchall()

    stored("rank")
    new = kg.Study({"x": (0.0, 1.0)}, kg.Minimize(), path=tmp_path / "new.krigo")
    assert layout(new.path) == layout(path)
