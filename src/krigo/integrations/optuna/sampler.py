"""Optuna's sampler interface, answered by a krigo study."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from krigo.checks import check_count
from krigo.integrations.optuna.mirror import Mirror, Setup
from krigo.integrations.optuna.parameters import Distributions, latest_ranges, read_parameters
from krigo.integrations.optuna.pruning import has_pruned_curve
from krigo.integrations.optuna.results import constraints_of
from krigo.integrations.optuna.sharing import share
from krigo.space import Params
from krigo.trials.trial import derive_seed

_MOST_OBJECTIVES = 6


class Sampler(optuna.samplers.BaseSampler):
    """Choose each trial's parameters by a model of the finished trials.

    It takes conditional parameters, changing ranges, pruning, constraints and up to six objectives.

    Args:
        seed: Decides all that is random. Without one, a fresh seed is drawn.
        constraints_func: Gives a completed or pruned trial's constraints, each met at 0 or less.
            `trial.set_constraint` does the same from within the objective.
    """

    def __init__(
        self,
        *,
        seed: int | None = None,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
    ) -> None:
        if constraints_func is not None and not callable(constraints_func):
            raise TypeError(f"constraints_func must be a function, not {constraints_func!r}")
        self._seed = None if seed is None else check_count("seed", seed, least=0)
        self._constraints_func = constraints_func
        self._random = optuna.samplers.RandomSampler(self._seed)
        self._lock = threading.Lock()
        self._mirror: Mirror | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_seed", "_random", "_constraints_func")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Earlier releases pickled no `_constraints_func`.
        vars(self).update({"_constraints_func": None} | state, _lock=threading.Lock(), _mirror=None)

    def reseed_rng(self) -> None:
        # Threads share the model, which keeps their trials apart without a new seed.
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Distributions:
        return latest_ranges(_trials_of(study))

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: Distributions
    ) -> Params:
        _check_objectives(study)
        with self._lock:
            trials = _trials_of(study)
            parameters = read_parameters(trials, search_space)
            if all(parameter.is_fixed for parameter in parameters):
                return {}
            constraints, prunes = constraints_of(trials), any(map(has_pruned_curve, trials))
            setup = Setup(_identity(study), study.directions, parameters, constraints, prunes)
            if self._mirror is None or self._mirror.setup != setup:
                # With the same seed, a new study would repeat the points that are still running.
                seed = None if self._seed is None else derive_seed(self._seed, trial.number)
                self._mirror = Mirror(setup, trials, seed)
            return _propose(self._mirror, study, trial, search_space)

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        _check_objectives(study)
        with self._lock:
            if (mirror := self._mirror) and mirror.setup.study == _identity(study):
                value = mirror.within(trial.number, param_name, param_distribution)
                if value is not None:
                    return value
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        if self._constraints_func is not None and state != TrialState.FAIL:
            running = optuna.Trial(study, trial._trial_id)
            for number, value in enumerate(self._constraints_func(trial)):
                running.set_constraint(str(number), value)


def _propose(
    mirror: Mirror, study: optuna.Study, trial: FrozenTrial, laws: Distributions
) -> Params:
    """Again if another process got in first: from the same trials, it chose much the same point."""
    number = trial.number
    # Each of the others may get in first once.
    rivals = sum(other.state == TrialState.RUNNING for other in _trials_of(study)) - 1
    while True:
        mirror.catch_up(_trials_of(study), number)
        params, is_last = mirror.ask(number), rivals <= 0
        if is_last or not mirror.is_beaten(_trials_of(study), number):
            share(study, trial, params, laws)
            # Of two that share at the same moment, at least one now sees the other.
            if is_last or not mirror.is_beaten(_trials_of(study), number):
                return params
        mirror.forget(number)
        rivals -= 1


def _check_objectives(study: optuna.Study) -> None:
    if (count := len(study.directions)) > _MOST_OBJECTIVES:
        raise ValueError(
            f"krigo's Sampler takes at most {_MOST_OBJECTIVES} objectives, and this study has "
            f"{count}: make some of them constraints, or use optuna.samplers.NSGAIIISampler"
        )


def _identity(study: optuna.Study) -> object:
    # Studies in different storages may share a name, but not their start.
    return study.study_name, _trials_of(study)[0].datetime_start


def _trials_of(study: optuna.Study) -> list[FrozenTrial]:
    # Under Hyperband, the public `get_trials` shows only the current trial's bracket.
    return study._get_trials(deepcopy=False)
