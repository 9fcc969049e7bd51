import numpy as np
import pytest

import krigo as kg


@pytest.fixture(scope="module")
def spread_policy():
    problem = kg.Stopping(
        start={"power": 1.0, "gas": 1.0},
        dates=2,
        step=lambda t, x, rng: x + rng.normal(0, 0.2, x.shape),
        payoff=lambda t, x: 0.9**t * (x[:, 0] - x[:, 1]),
    )
    return kg.solve(problem, budget=20_000, seed=0)


def test_act_reads_the_names_in_any_order(spread_policy):
    states = {"gas": [0.6, 1.4], "power": [1.4, 0.6]}
    assert spread_policy.act(1, states).tolist() == ["stop", "continue"]
    assert spread_policy.act(1, np.array([[1.4, 0.6]])).tolist() == ["stop"]
    with pytest.raises(ValueError, match="no column 'power'"):
        spread_policy.act(1, {"x0": 1.0, "x1": 1.0})


def test_tables_and_plots_show_the_names(spread_policy):
    assert list(spread_policy.simulate(3))[2:6] == ["power", "gas", "rights", "wait"]
    assert list(spread_policy.extent(1))[:2] == ["power", "gas"]
    assert "power" in spread_policy._repr_html_()
    panel = spread_policy.plot(dates=1).axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("power", "gas")


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"rights": 1.0}, "other than 'rights' and 'wait', not 'rights'"),
        ({0: 1.0}, "must be strings"),
        ({"spot": "high"}, "finite numbers"),
        ({"spot": [1.0, 2.0]}, "finite numbers"),
        ({}, "finite numbers"),
    ],
)
def test_a_faulty_named_start(put, start, message):
    with pytest.raises(ValueError, match=message):
        put(start=start)
