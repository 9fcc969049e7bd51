"""Local steps: what they reach, and the spaces and batches that they must cope with."""

import numpy as np
import pytest

import krigo as kg


def cube(dimension):
    return {f"x{i}": (0.0, 1.0) for i in range(dimension)}


def chain(**point):
    """Every variable matters, and each is tied to the next. At the centre it is about 0.03 d."""
    x = np.array([*point.values()])
    x = x - 0.5 - 0.2 * np.sin(np.arange(len(x)))
    return x @ x + np.diff(x) @ np.diff(x) + (x**3).sum()


def exactly(function, space, budget, **options):
    return kg.minimize(function, space, budget=budget, seed=0, deterministic=True, **options)


def test_many_variables_start_at_the_centre_and_are_probed_in_turn():
    best = exactly(chain, cube(24), 110)
    x, values = best.trials[list(cube(24))].to_numpy(), best.trials["value"].to_numpy()
    assert list(best.trials["origin"][:34]) == ["initial"] * 10 + ["slope"] * 24
    assert (x[0] == 0.5).all()
    for run in range(10, 34):
        assert list(np.flatnonzero(x[run] != x[values[:run].argmin()])) == [run - 10]
    assert best.value < 0.01 * values[0]


def test_probes_go_on_from_those_in_past_results():
    past = exactly(chain, cube(8), 40).trials[:14]
    trials = exactly(chain, cube(8), 40, past=past).trials
    assert (trials["origin"] == "slope").sum() == 4


def test_a_good_start_is_improved_on():
    def well(**point):  # flat nearly everywhere
        return -np.exp(-30 * chain(**point))

    start = dict(zip(cube(8), 0.55 + 0.2 * np.sin(np.arange(8)), strict=True))
    assert exactly(well, cube(8), 60, initial_points=[start]).value < -0.99 < -0.6 < well(**start)


def test_a_design_that_was_asked_for_is_run_whole():
    assert (exactly(chain, cube(8), 20, initial=16).trials["origin"] == "initial").sum() == 16


def test_noise_brings_back_the_rest_of_the_design():
    best = kg.minimize(
        lambda rng, **x: rng.normal(chain(**x)), cube(7), budget=64, seed=0, deterministic=False
    )
    assert (best.trials["origin"] == "initial").sum() == 16
    assert not best.trials["origin"].isin(["slope", "local"]).any()


def test_local_steps_follow_a_curved_limit():
    def slope_in_ball(**point):
        x = np.array([*point.values()])
        return {"value": x.sum(), "room": 0.16 - ((x - 0.5) ** 2).sum()}

    best = exactly(slope_in_ball, cube(6), 60, limits={"room": (0, None)})
    assert best.value == pytest.approx(3 - 0.4 * 6**0.5, abs=1e-3)


def test_local_steps_keep_a_linear_equality():
    mixture = kg.Linear(dict.fromkeys(cube(5), 1), low=1, high=1)
    best = exactly(chain, kg.Space(cube(5), [mixture]), 45)
    local = best.trials[best.trials["origin"] == "local"]
    assert local[list(cube(5))].sum(axis=1).to_numpy() == pytest.approx(1)
    assert local["value"].min() == pytest.approx(best.value, abs=1e-6)


def test_real_variables_make_up_for_the_rounding_of_whole_ones():
    def tied(n, x, y):
        return (n / 20 - 0.37) ** 2 + 30 * (x - n / 20) ** 2 + np.cosh(3 * (y - x)) - 1

    best = exactly(tied, {"n": kg.Integer(0, 20), "x": (0.0, 1.0), "y": (0.0, 1.0)}, 45)
    assert best.params["n"] == 7
    assert best.value == pytest.approx(0.02**2, abs=1e-5)


def test_local_steps_stop_short_of_failures():
    def brittle(**point):
        return np.nan if point["x1"] > 0.6 else chain(**point)

    trials = exactly(brittle, cube(3), 45).trials
    assert trials["value"].min() < 0.02  # 0.0075 on the edge
    assert trials["value"][trials["origin"] == "local"].notna().mean() > 0.5


def in_batches(batches, path=None):
    study = kg.Study(cube(6), kg.Minimize(deterministic=True), seed=0, path=path)
    for _ in range(batches):
        for trial in study.ask(4)[::-1]:
            study.tell(trial, chain(**trial.params))
    return study


def test_batches_of_local_steps_converge_and_resume_alike(tmp_path):
    whole = in_batches(18)
    assert whole.result().value < 1e-4
    in_batches(12, tmp_path / "half.krigo")
    resumed = in_batches(6, tmp_path / "half.krigo")
    assert resumed.result().trials["value"].equals(whole.result().trials["value"])
