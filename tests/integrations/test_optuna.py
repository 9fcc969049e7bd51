import math
import pickle
import pkgutil

import optuna
import pytest
from optuna.testing import pytest_samplers as suite

from krigo.integrations.optuna import Sampler

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TestOptunasOwnSuite(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=0)


def bowl(trial):
    return (trial.suggest_float("x", -2, 2) - 0.3) ** 2


def optimized(objective, count, seed=0, **options):
    study = optuna.create_study(sampler=Sampler(seed=seed), **options)
    study.optimize(objective, count, catch=ZeroDivisionError)
    return study


def mirrored(study):
    """What the model knows when the next trial starts."""
    bowl(study.ask())
    return study.sampler._mirror.study.trials[:-1]


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_homes_in(direction, sign):
    study = optimized(lambda trial: sign * bowl(trial), 10, direction=direction)
    assert study.best_params["x"] == pytest.approx(0.3, abs=0.02)


def test_a_seed_decides_the_trials():
    first, again, other = ([t.params for t in optimized(bowl, 5, s).trials] for s in (0, 0, 1))
    assert first == again != other


def test_one_study_follows_every_kind_of_parameter_under_any_name():
    def objective(trial):
        trial.suggest_categorical("alternative", [None, True, 1, math.nan, "a"])
        trial.suggest_int("huge", 0, 2**62)
        size = trial.suggest_int("seed", 1, 99, log=True) + trial.suggest_int("X", 0, 9, step=3)
        rate = trial.suggest_float("value", 1e-3, 1, log=True)
        return size * rate + trial.suggest_float("x", 0.1, 0.7, step=0.2)

    study = optimized(objective, 2)
    model = study.sampler._mirror.study
    study.optimize(objective, 7)
    assert study.sampler._mirror.study is model
    assert model.space.dimension == 5
    assert list(model.trials["value"][:-1]) == [trial.value for trial in study.trials[:-1]]
    assert list(model.trials["origin"]).count("added") == 1


def test_failed_and_infinite_trials_and_pruned_ones_with_no_peer_are_places_to_avoid():
    def objective(trial):
        value = bowl(trial)
        if trial.number == 1:
            trial.report(-5.0, 0)
            raise optuna.TrialPruned
        return 1 / 0 if trial.number == 2 else {3: math.nan, 4: math.inf}.get(trial.number, value)

    assert list(mirrored(optimized(objective, 6))["status"]) == ["ok", *["failed"] * 4, "ok"]


def test_running_trials_keep_apart_and_may_finish_in_any_order():
    study = optimized(bowl, 5)
    trials = [study.ask() for _ in range(3)]
    values = [bowl(trial) for trial in trials]
    study.tell(trials[2], values[2])
    assert len(set(values)) == 3
    assert list(mirrored(study)["status"][5:]) == ["pending", "pending", "ok"]


def test_enqueued_values_are_learned_as_they_were_run():
    def objective(trial):
        return bowl(trial) + trial.suggest_float("y", 0, 1)

    study = optimized(objective, 1)
    study.enqueue_trial({"x": 0.25, "y": 0.5})
    study.enqueue_trial({"x": 1.5})
    study.optimize(objective, 2)
    known = mirrored(study).query("status == 'ok'")[["x #1", "y #2", "value"]]
    assert known.to_numpy().tolist() == [[*t.params.values(), t.value] for t in study.trials[:3]]


def test_a_parameter_that_comes_and_goes_for_no_visible_reason_is_always_active():
    def objective(trial):
        return bowl(trial) + 1e-6 * trial.suggest_float(f"y{trial.number // 2 % 2}", 0, 1)

    study = optimized(objective, 22)
    assert [v.when for v in study.sampler._mirror.study.space.variables.values()] == [None] * 3
    assert study.best_params["x"] == pytest.approx(0.3, abs=0.02)


def test_hyperband_brackets_share_the_model():
    def objective(trial):
        trial.report(value := bowl(trial), 0)
        trial.should_prune()
        return value

    pruner = optuna.pruners.HyperbandPruner(max_resource=9)
    study = optimized(objective, 6, pruner=pruner, study_name="brackets")
    assert list(mirrored(study)["value"]) == [trial.value for trial in study.trials[:6]]


def test_a_pickled_study_goes_on_from_its_trials():
    study = pickle.loads(pickle.dumps(optimized(bowl, 3)))
    assert list(mirrored(study)["value"]) == [trial.value for trial in study.trials[:3]]


def test_a_sampler_as_the_first_release_pickled_it_goes_on():
    sampler = Sampler.__new__(Sampler)
    sampler.__setstate__({"_seed": 0, "_random": optuna.samplers.RandomSampler(0)})
    study = optuna.create_study(sampler=sampler)
    study.optimize(bowl, 3)
    assert [t.params for t in study.trials] == [t.params for t in optimized(bowl, 3).trials]


def test_a_sampler_forgets_one_study_for_the_next():
    sampler = optimized(bowl, 4, study_name="same").sampler
    study = optuna.create_study(sampler=sampler, study_name="same")
    study.optimize(bowl, 1)
    assert list(mirrored(study)["value"]) == [study.best_value]


def two_processes(objective, count):
    """Two samplers that know of each other only through the storage."""
    first = optimized(objective, count)
    options = {"study_name": first.study_name, "storage": first._storage}
    return first, optuna.load_study(sampler=Sampler(seed=1), **options)


def plane(trial):
    return bowl(trial) + (trial.suggest_float("y", -2, 2) + 0.5) ** 2


def pending(study):
    return [list(trial.params.values()) for trial in study.sampler._mirror.study.pending]


def test_another_process_is_allowed_for_before_it_has_suggested_everything():
    first, second = two_processes(plane, 8)
    theirs, ours = first.ask(), second.ask()
    bowl(theirs)
    plane(ours)
    first.tell(theirs, value := plane(theirs))
    assert pending(second) == [list(trial.params.values()) for trial in (theirs, ours)]
    assert list(mirrored(second)["value"][8:9]) == [value]
    assert len(pending(second)) == 2


def test_a_running_trial_that_was_enqueued_is_allowed_for():
    study = optimized(bowl, 3)
    study.enqueue_trial({"x": 0.25})
    bowl(study.ask())
    assert mirrored(study).query("status == 'pending'")["x #1"].tolist() == [0.25]


@pytest.mark.parametrize("step", ["mirror.Mirror.ask", "sampler.share"])
def test_a_proposal_is_made_again_if_another_process_got_in_first(step, monkeypatch):
    first, second = two_processes(plane, 8)
    theirs, ours = first.ask(), second.ask()
    real = pkgutil.resolve_name(name := f"krigo.integrations.optuna.{step}")

    def overtaken(*arguments):
        monkeypatch.undo()
        plane(theirs)
        return real(*arguments)

    monkeypatch.setattr(name, overtaken)
    plane(ours)
    assert pending(second) == [list(trial.params.values()) for trial in (theirs, ours)]
    statuses = second.sampler._mirror.study.trials["status"][8:]
    assert list(statuses) == ["withdrawn", "pending", "pending"]
