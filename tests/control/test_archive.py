import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import krigo as kg
from krigo.control.approximation import Grid
from krigo.control.file import Stage, _blob, _read


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.krigo"


def test_a_saved_policy_is_plain_data_and_acts_the_same(storage, storage_policy, path):
    storage_policy.save(path)
    loaded = kg.Policy.load(path, storage())
    assert loaded.simulate(200).equals(storage_policy.simulate(200))
    assert (repr(loaded), loaded.extent(3)) == (repr(storage_policy), storage_policy.extent(3))
    loaded.save(path)
    with closing(sqlite3.connect(path)) as connection:
        (heading,) = connection.execute("SELECT data FROM heading").fetchone()
        blobs = connection.execute("SELECT arrays FROM dates").fetchall()
    assert json.loads(heading)["start"] == [5.0, 1]
    assert len(blobs) == 5
    for (blob,) in blobs:
        with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
            assert {array.dtype.kind for array in arrays.values()} <= set("bif")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dates": 6}, "dates=5, not 6"),
        ({"start": [38, 38]}, "state="),
        ({"rights": 2}, "start="),
        ({"wait": 2}, "wait=1, not 2"),
    ],
)
def test_another_problem_is_refused(put, put_policy, path, changes, message):
    put_policy.save(path)
    with pytest.raises(ValueError, match=message):
        kg.Policy.load(path, put(**changes))


def test_other_files_are_refused_and_unchanged(put, put_policy, storage_policy, path, tmp_path):
    with pytest.raises(FileNotFoundError):
        kg.Policy.load(path, put())
    study = kg.Study({"x": (0.0, 1.0)}, kg.Minimize(), path=tmp_path / "study.krigo").path
    put_policy.save(path)
    before = study.read_bytes(), path.read_bytes()
    with pytest.raises(OSError, match="not of a policy"):
        kg.Policy.load(study, put())
    with pytest.raises(OSError, match="not of a policy"):
        put_policy.save(study)
    with pytest.raises(OSError, match="not of a study"):
        kg.load(path)
    with pytest.raises(ValueError, match="It is unchanged"):
        storage_policy.save(path)
    with pytest.raises(ValueError, match="seed=0, not 1"):
        kg.solve(put(), budget=100_000, seed=1, path=path)
    with pytest.raises(ValueError, match="a problem that behaves differently"):
        kg.solve(put(payoff=lambda t, x: 41 - x[:, 0]), budget=100_000, path=path)
    assert (study.read_bytes(), path.read_bytes()) == before


def test_an_interrupted_solve_goes_on_to_the_same_policy(put, path):
    dates = []

    def step(t, x, rng):
        dates.append(t)
        if t == 1 and dates.count(1) == 3:  # in the pilot, in a probe, and now to solve date 1
            raise KeyboardInterrupt
        return x * np.exp(rng.normal(0, 0.1, x.shape))

    problem = put(dates=4, step=step)
    with pytest.raises(KeyboardInterrupt):
        kg.solve(problem, budget=20_000, seed=3, path=path)
    with pytest.raises(ValueError, match="3 dates solved so far"):
        kg.Policy.load(path, problem)
    before = len(dates)
    resumed = kg.solve(problem, budget=20_000, path=path)
    assert dates[before:] == [0, 1, 2, 3, 0, 1, 2, 3, 1, 0]
    whole = kg.solve(problem, budget=20_000, seed=3)
    assert resumed.transitions == whole.transitions
    assert resumed.evaluate(20_000) == whole.evaluate(20_000)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_large_table_is_stored_exactly_in_under_a_byte_for_each_value(kind):
    axes = [np.linspace(-2, 2, 40), np.arange(2.0), np.linspace(0, 8, 300)]
    price, mode, stock = Grid.nodes(axes).T
    values = np.array([np.exp(price) * np.sqrt(stock) - 1e3 * mode, np.abs(price - stock)], kind)
    table = Grid(axes, values).rounded(1e-3)
    blob = _blob(Stage(None, table, np.zeros((2, 3)), 0))
    stored = _read(blob, 0).value.values
    assert len(blob) < 0.6 * values.size
    assert np.abs(table.values - values).max() <= 5e-4
    assert stored.dtype == kind
    assert (stored == table.values).all()
