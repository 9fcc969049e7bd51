"""`Sampler`: krigo's optimizer for an Optuna study."""

import math
import threading
from collections.abc import Iterable
from typing import Any, TypeAlias

from krigo.checks import check_count
from krigo.optimize import Maximize, Minimize
from krigo.space import Choice, Integer, Params, Real
from krigo.space.validation import MAX_STEPS
from krigo.space.variables import Variable
from krigo.study import Study
from krigo.trials import Trial

try:
    import optuna
    from optuna.distributions import (
        BaseDistribution,
        CategoricalDistribution,
        FloatDistribution,
        IntDistribution,
    )
    from optuna.trial import FrozenTrial, TrialState
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "krigo.integrations.optuna needs Optuna: pip install optuna", name=error.name
    ) from error

Distributions: TypeAlias = dict[str, BaseDistribution]


class Sampler(optuna.samplers.BaseSampler):
    """Choose the parameters that all completed trials share by a model, and others at random.

    Args:
        seed: Decides all that is random. Without one, a fresh seed is drawn.
    """

    def __init__(self, *, seed: int | None = None) -> None:
        self._seed = None if seed is None else check_count("seed", seed, least=0)
        self._random = optuna.samplers.RandomSampler(self._seed)
        self._lock = threading.Lock()
        self._mirror: _Mirror | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_seed": self._seed, "_random": self._random}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock(), _mirror=None)

    def reseed_rng(self) -> None:
        # Threads share the model, which keeps their trials apart without a new seed.
        self._random.reseed_rng()

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Distributions:
        shared = optuna.search_space.intersection_search_space(_trials_of(study))
        return {name: law for name, law in shared.items() if _is_searchable(law)}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: Distributions
    ) -> Params:
        self._raise_error_if_multi_objective(study)
        if not search_space:
            return {}
        with self._lock:
            trials = _trials_of(study)
            # Studies in different storages may share a name, but not their start.
            subject = (study.study_name, trials[0].datetime_start, dict(search_space))
            if self._mirror is None or self._mirror.subject != subject:
                maximize = study.direction == optuna.study.StudyDirection.MAXIMIZE
                goal = (Maximize if maximize else Minimize)(replicates=1)
                self._mirror = _Mirror(subject, search_space, goal, self._seed)
            self._mirror.catch_up(trials)
            return self._mirror.ask(trial.number)

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        return self._random.sample_independent(study, trial, param_name, param_distribution)


class _Mirror:
    """A krigo study that is kept in step with an Optuna study, over some of its parameters."""

    def __init__(
        self,
        subject: object,
        distributions: Distributions,
        goal: Minimize | Maximize,
        seed: int | None,
    ) -> None:
        self.subject, self._distributions = subject, dict(distributions)
        # Numbered, no name is reserved or clashes with another.
        self._aliases = {name: f"{name} #{j}" for j, name in enumerate(distributions, 1)}
        space = {self._aliases[name]: _variable(law) for name, law in distributions.items()}
        self.study = Study(space, goal, seed=seed)
        self._asked: dict[int, Trial] = {}  # by Optuna's number, until they finish
        self._finished: set[int] = set()

    def ask(self, number: int) -> Params:
        if number not in self._asked:
            self._asked[number] = self.study.ask()
        return self._params(self._asked[number])

    def catch_up(self, trials: Iterable[FrozenTrial]) -> None:
        for trial in trials:
            if trial.state.is_finished() and trial.number not in self._finished:
                self._record(trial)
                self._finished.add(trial.number)

    def _record(self, trial: FrozenTrial) -> None:
        # A pruned trial's last value is not comparable with final ones: it marks a place to avoid.
        value = trial.value if trial.state == TrialState.COMPLETE else math.nan
        shared = self._distributions.items()
        used = {n: trial.params[n] for n, law in shared if trial.distributions.get(n) == law}
        if asked := self._asked.pop(trial.number, None):
            # A trial may end before it has suggested everything, or have some values enqueued.
            proposed = self._params(asked)
            used = proposed | used
            if self._point(used) == self._point(proposed):
                self.study.tell(asked, value)
                return
            self.study.withdraw(asked)
        if len(used) == len(shared):
            self.study.add(self._point(used), value)

    def _point(self, params: Params) -> Params:
        return {
            self._aliases[name]: law.to_internal_repr(params[name])
            for name, law in self._distributions.items()
        }

    def _params(self, trial: Trial) -> Params:
        return {
            name: law.to_external_repr(trial.params[self._aliases[name]])
            for name, law in self._distributions.items()
        }


def _trials_of(study: optuna.Study) -> list[FrozenTrial]:
    # Under Hyperband, the public `get_trials` shows only the current trial's bracket.
    return study._get_trials(deepcopy=False)


def _is_searchable(law: BaseDistribution) -> bool:
    if isinstance(law, FloatDistribution | IntDistribution) and law.step:
        return 0 < (law.high - law.low) / law.step <= MAX_STEPS
    return not law.single()


def _variable(law: BaseDistribution) -> Variable:
    if isinstance(law, FloatDistribution):
        return Real(law.low, law.high, law.log, law.step)
    if isinstance(law, IntDistribution):
        return Integer(law.low, law.high, law.log, law.step)
    assert isinstance(law, CategoricalDistribution)
    return Choice(range(len(law.choices)))
