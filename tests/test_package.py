import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import krigo as kg

LINE = {"x": (0.0, 1.0)}
POINTS = {"x": [0.1, 0.9]}
tables = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


def test_importing_loads_no_numerical_library():
    script = "import sys, krigo; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "krigo" in loaded
    assert not {"numpy", "scipy", "pandas", "matplotlib"} & {*loaded}


@pytest.mark.parametrize("name", kg.__all__)
def test_every_public_name_resolves(name):
    assert getattr(kg, name).__name__ == name
    assert name in dir(kg)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'minimise'"):
        _ = kg.minimise


@tables
def test_a_ranking_takes_tables(table, lines):
    ranking = kg.rank(lines, LINE, budget=100, seed=0)
    assert ranking.choose(table(POINTS)).tolist() == ["up", "down"]
    pd.testing.assert_frame_equal(ranking.predict(table(POINTS)), ranking.predict(POINTS))


@tables
def test_an_optimum_takes_tables(table):
    study = kg.Study(LINE, kg.Minimize(deterministic=True), seed=0)
    for x in np.linspace(0, 1, 8):
        study.add({"x": x}, x**2)
    predicted = study.result().predict(table(POINTS))
    assert predicted["mean"].tolist() == pytest.approx([0.01, 0.81], abs=0.02)


@tables
def test_a_policy_takes_tables(table):
    offer = kg.Control(
        start={"x": 0.5},
        dates=2,
        actions=["take", "leave"],
        shocks=lambda t, paths, rng: rng.random(paths),
        step=lambda t, state, action, shock: (
            (action == "take") * (state["x"] - 0.5),
            {"x": shock},
        ),
    )
    policy = kg.solve(offer, budget=10_000, seed=0)
    assert policy.act(1, table(POINTS)).tolist() == ["leave", "take"]
