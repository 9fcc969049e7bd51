"""A krigo study that is kept in step with an Optuna study."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from krigo.integrations.optuna.parameters import Parameter
from krigo.integrations.optuna.pruning import FinalValues, has_pruned_curve
from krigo.integrations.optuna.results import Constraint, goal_of, outputs_of
from krigo.models.refits import round_down
from krigo.space import Params
from krigo.study import Study
from krigo.trials import Trial

_MOST_INITIAL = 10
# In widths of a narrowed range, from its middle. Farther trials would set the model's scales.
_FARTHEST = 10


class Setup(NamedTuple):
    """What a mirror is made for. When any of it changes, a new one reads the trials again."""

    study: object
    directions: Sequence[StudyDirection]
    parameters: Sequence[Parameter]
    constraints: dict[str, Constraint]
    prunes: bool


class Mirror:
    def __init__(self, setup: Setup, trials: Sequence[FrozenTrial], seed: int | None) -> None:
        self.setup = setup
        # Numbered, no name is reserved or clashes with another.
        aliases = {p.name: f"{p.name} #{j}" for j, p in enumerate(setup.parameters, 1)}
        self._parameters = {aliases[p.name]: p for p in setup.parameters}
        space = {
            alias: replace(p.variable, when={aliases[n]: own for n, own in p.when.items()} or None)
            for alias, p in self._parameters.items()
        }
        # Under conditions, only some of the variables matter at any one point.
        dimension = max(len(aliases.keys() & trial.params.keys()) for trial in trials)
        initial = min(2 * dimension + 2, _MOST_INITIAL)
        goal = goal_of(setup.directions, setup.constraints, initial, prunes=setup.prunes)
        self.study = Study(space, goal, seed=seed)
        # Both by Optuna's number. A finished trial that teaches nothing is recorded as None.
        self._asked: dict[int, Trial] = {}
        self._recorded: dict[int, Trial | None] = {}
        self._sign = -1.0 if setup.directions[0] == StudyDirection.MAXIMIZE else 1.0
        self._final_values, self._compared = FinalValues([], self._sign), 0

    def ask(self, number: int) -> Params:
        """The values of the active parameters, except those that wait for a range in `within`."""
        if number not in self._asked:
            if not (trials := self.study.ask(1)):  # every point of a grid has been run
                return {}
            self._asked[number] = trials[0]
        point = self._asked[number].params
        return {
            p.name: p.value(point[alias], p.law)
            for alias, p in self._parameters.items()
            if point[alias] is not None and not p.is_relative
        }

    def within(self, number: int, name: str, law: BaseDistribution) -> Any:
        """The value at the proposed position in this range, or None if there is no such one."""
        point = self._asked[number].params if number in self._asked else {}
        for alias, parameter in self._parameters.items():
            if parameter.name == name and parameter.is_relative and point.get(alias) is not None:
                return parameter.value(point[alias], law)
        return None

    def catch_up(self, trials: Sequence[FrozenTrial]) -> None:
        self._revise_pruned(trials)
        for trial in trials:
            if trial.state.is_finished() and trial.number not in self._recorded:
                asked = self._asked.pop(trial.number, None)
                self._recorded[trial.number] = self._record(trial, asked)

    def _revise_pruned(self, trials: Sequence[FrozenTrial]) -> None:
        completed = [t for t in trials if t.state == TrialState.COMPLETE and t.intermediate_values]
        # A revision has the model fitted afresh, so it waits for a good many new trials.
        if (count := round_down(len(completed), 3)) == self._compared:
            return
        self._final_values, self._compared = FinalValues(completed[:count], self._sign), count
        for trial in trials:
            known = self._recorded.get(trial.number)
            if known and has_pruned_curve(trial):
                self._recorded[trial.number] = self._enter(known.params, self._result(trial), known)

    def _record(self, trial: FrozenTrial, asked: Trial | None) -> Trial | None:
        # A trial may leave proposed values unused, or have others enqueued.
        proposed = asked.params if asked else {}
        point = {a: p.coordinate(trial, proposed.get(a)) for a, p in self._parameters.items()}
        unknown = [alias for alias, coordinate in point.items() if coordinate is None]
        point = self.study.space.check(point | {a: self._parameters[a].middle for a in unknown})
        result = self._result(trial)
        failed_early = result is None and any(point[alias] is not None for alias in unknown)
        if failed_early or self._is_remote(point):
            self.study.withdraw([asked] if asked else [])
            return None
        return self._enter(point, result, asked)

    def _is_remote(self, point: Params) -> bool:
        space = self.study.space
        x = space.encode_point(point)[space.free & ~space.categorical]
        return bool((abs(x - 0.5) > _FARTHEST).any())

    def _enter(
        self, point: Params, result: dict[str, float | None] | None, known: Trial | None
    ) -> Trial:
        # Only a result that is added may lack an output.
        if known and known.params == point and None not in (result or {}).values():
            is_pending = any(trial.id == known.id for trial in self.study.pending)
            (self.study.tell if is_pending else self.study.correct)(known, result or math.nan)
            return known
        if known:
            self.study.withdraw(known)
        return self.study.add(point, result or math.nan)

    def _result(self, trial: FrozenTrial) -> dict[str, float | None] | None:
        """None for a trial that only marks a place to avoid."""
        values = trial.values if trial.state == TrialState.COMPLETE else [math.nan]
        if trial.state == TrialState.PRUNED:
            values = [self._final_values.estimate(trial)]
        if not all(map(math.isfinite, values)):
            return None
        return outputs_of(trial, values, self.setup.constraints)
