"""Studies with conditions, changing ranges, pruning, constraints and several objectives."""

import math
import pickle

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from krigo.integrations.optuna import Sampler
from krigo.integrations.optuna.pruning import FinalValues

optuna.logging.set_verbosity(optuna.logging.ERROR)


def optimized(objective, count, sampler=None, **options):
    study = optuna.create_study(sampler=sampler or Sampler(seed=0), **options)
    study.optimize(objective, count)
    return study


def model_of(study):
    return study.sampler._mirror.study


def conditions_of(study):
    return {p.name: p.when for p in study.sampler._mirror.setup.parameters if p.when}


def two_models(trial):
    if trial.suggest_categorical("model", ["svc", "forest"]) == "forest":
        return 3 + (trial.suggest_int("depth", 2, 32) - 12) ** 2 / 20
    c, gamma = (math.log10(trial.suggest_float(n, 1e-5, 1e5, log=True)) for n in ("C", "gamma"))
    return (c - 1) ** 2 + (gamma + 2) ** 2


@pytest.mark.parametrize("seed", [0, 1])
def test_it_homes_in_within_the_best_branch(seed):
    study = optimized(two_models, 40, Sampler(seed=seed))
    assert study.best_value < 0.01
    assert conditions_of(study) == {
        "C": {"model": [0]},
        "gamma": {"model": [0]},
        "depth": {"model": [1]},
    }


def test_conditions_may_nest_combine_and_count_layers(tmp_path, request):
    def objective(trial):
        layers, wide = trial.suggest_int("layers", 1, 3), trial.suggest_categorical("wide", [0, 1])
        units = [trial.suggest_int(f"units {k}", 1, 500) for k in range(layers)]
        if wide and trial.suggest_categorical("norm", [None, "batch"]):
            trial.suggest_float("momentum", 0, 1)
        if wide and layers == 3:
            trial.suggest_float("dropout", 0, 1)
        return sum(units)

    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path}/study.db")
    request.addfinalizer(storage.engine.dispose)
    request.addfinalizer(storage.remove_session)
    study = optimized(objective, 30, optuna.samplers.RandomSampler(0), storage=storage)
    study.sampler = Sampler(seed=0)
    study.optimize(objective, 1)
    assert conditions_of(study) == {
        "units 1": {"layers": [2, 3]},
        "units 2": {"layers": [3]},
        "norm": {"wide": [1]},
        "momentum": {"norm": [1]},
        "dropout": {"layers": [3], "wide": [1]},
    }


@pytest.mark.parametrize(("low", "high", "best"), [(0, 5, 3), (2.5, 3.5, 3), (4, 6, 4)])
def test_trials_in_an_earlier_range_still_teach(low, high, best):
    study = optimized(lambda trial: (trial.suggest_float("x", -2, 2) - 3) ** 2, 6)
    study.optimize(lambda trial: (trial.suggest_float("x", low, high) - 3) ** 2, 7)
    assert min(abs(trial.params["x"] - best) for trial in study.trials[6:]) < 0.01
    assert list(model_of(study).trials["value"][:-1]) == [t.value for t in study.trials[:-1]]


def test_trials_far_outside_a_narrowed_range_are_left_out():
    def objective(trial, width):
        return sum((trial.suggest_float(name, -width, width) - 0.3) ** 2 for name in "xy")

    study = optimized(lambda trial: objective(trial, 1e9), 6)
    study.optimize(lambda trial: objective(trial, 1), 15)
    assert len(model_of(study).trials) == 15
    assert study.best_value < 1e-3


def test_a_parameter_may_be_fixed_later():
    def objective(trial, high):
        return trial.suggest_int("n", 1, high) + (trial.suggest_float("x", -2, 2) - 0.3) ** 2

    study = optimized(lambda trial: objective(trial, 9), 6)
    study.optimize(lambda trial: objective(trial, 1), 10)
    assert study.best_value == pytest.approx(1, abs=1e-3)


def test_a_range_may_follow_another_parameter():
    def objective(trial):
        start = trial.suggest_float("start", 0, 10)
        end = trial.suggest_int("end", math.ceil(start), 100)
        return (start - 4) ** 2 + (end - 30) ** 2 / 100

    study = optimized(objective, 25)
    assert study.best_params == {"start": pytest.approx(4, abs=0.05), "end": 30}
    assert set(model_of(study).trials["status"]) == {"ok", "pending"}


def curve(reported, final=None):
    state = TrialState.PRUNED if final is None else TrialState.COMPLETE
    steps = dict(enumerate(reported))
    return optuna.create_trial(state=state, value=final, intermediate_values=steps)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_pruned_trial_gets_the_final_value_of_its_rank(sign):
    completed = [curve([sign * early, 0], sign * end) for early, end in [(10, 2), (20, 1), (30, 4)]]
    finals = FinalValues(completed, sign)
    estimates = [sign * finals.estimate(curve([sign * v])) for v in (5, 20, 25, 50, 1e50)]
    assert estimates == pytest.approx([1, 2, 3, 5.5, 7])
    assert math.isnan(finals.estimate(curve([math.nan])))
    assert math.isnan(finals.estimate(curve([])))


def training(trial):
    loss = sum((trial.suggest_float(name, -2, 2) - 0.3) ** 2 for name in "xy")
    for step in range(3):
        trial.report(loss + 5 / (1 + step), step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return loss


def test_pruned_trials_teach_by_the_latest_completed_ones():
    study = optimized(training, 20, pruner=optuna.pruners.MedianPruner(n_startup_trials=2))
    pruned = [t.number for t in study.trials[:-1] if t.state == TrialState.PRUNED]
    known, finals = model_of(study).trials, study.sampler._mirror._final_values
    assert len(pruned) > 3
    assert list(known["value"][pruned]) == [finals.estimate(study.trials[n]) for n in pruned]
    assert set(known["status"]) == {"ok", "pending"}
    assert model_of(study).goal.deterministic
    assert study.best_value < 1e-3


def test_a_pruned_study_goes_on_after_its_grid_is_used_up():
    def objective(trial):
        trial.report(value := trial.suggest_int("n", 0, 3) + 0.01 * trial.number, 0)
        if trial.number % 2:
            raise optuna.TrialPruned
        return value

    study = optimized(objective, 12)
    assert {trial.params["n"] for trial in study.trials} == {0, 1, 2, 3}


def total(trial):
    return trial.suggest_float("x", 0, 2) + trial.suggest_float("y", 0, 2)


def shortfall(trial):
    return [0.25 - trial.params["x"] * trial.params["y"]]


def constrained(trial):
    value = total(trial)
    trial.set_constraint("value", *shortfall(trial))
    return value


def test_it_finds_the_best_point_within_a_constraint():
    assert optimized(constrained, 20).best_value == pytest.approx(1, abs=0.01)


def test_a_constraint_that_is_clipped_at_zero_is_followed_to_its_edge():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("sum", max(0, x + y - 0.8))
        return (x - 0.7) ** 2 + (y - 0.7) ** 2

    assert optimized(objective, 30).best_value == pytest.approx(0.18, abs=0.005)


def test_constraints_func_is_recorded_followed_and_pickled():
    study = optimized(total, 5, Sampler(seed=0, constraints_func=shortfall))
    study = pickle.loads(pickle.dumps(study))
    study.optimize(total, 15)
    assert all(list(trial.constraints.values()) == shortfall(trial) for trial in study.trials)
    assert study.best_value == pytest.approx(1, abs=0.01)


def test_an_absent_constraint_is_unmeasured_until_it_is_first_set_and_then_met():
    def objective(trial):
        if value := {1: 2.0, 3: -math.inf}.get(trial.number):
            trial.set_constraint("memory", value)
        return total(trial)

    known = model_of(optimized(objective, 5)).trials
    np.testing.assert_equal(known["constraint 1"][:4].to_numpy(), [math.nan, 2, -2, -2])


def test_a_trial_may_be_pruned_before_it_sets_its_constraint():
    def objective(trial):
        value = training(trial)
        trial.set_constraint("x", 0.5 - trial.params["x"])
        return value

    study = optimized(objective, 25, pruner=optuna.pruners.MedianPruner(n_startup_trials=3))
    assert "failed" not in set(model_of(study).trials["status"])
    assert study.best_params["x"] == pytest.approx(0.5, abs=0.05)


def test_two_objectives_are_traded_off_within_a_constraint():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", -5, 5)
        trial.set_constraint("y", 1 - y)
        return x + y**2, x - y**2

    study = optimized(objective, 22, directions=["minimize", "maximize"])
    assert sum(1 <= trial.params["y"] < 1.1 for trial in study.trials) >= 6


def test_six_objectives_are_taken_and_seven_refused():
    def objective(trial):
        x = trial.suggest_float("x", 0, 6)
        return [(x - k) ** 2 for k in range(len(trial.study.directions))]

    study = optimized(objective, 6, directions=["minimize"] * 6)
    assert "model" in set(model_of(study).trials["origin"])
    with pytest.raises(ValueError, match="at most 6 objectives, and this study has 7"):
        optimized(objective, 1, directions=["minimize"] * 7)
