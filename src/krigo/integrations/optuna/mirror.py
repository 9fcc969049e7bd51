"""A krigo study that is kept in step with an Optuna study."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from krigo.integrations.optuna.clipping import Slack
from krigo.integrations.optuna.parameters import Parameter
from krigo.integrations.optuna.pruning import FinalValues, has_pruned_curve
from krigo.integrations.optuna.results import Constraint, goal_of, outputs_of
from krigo.integrations.optuna.sharing import shared
from krigo.models.refits import round_down
from krigo.space import Params
from krigo.study import Study
from krigo.trials import Proposal, Trial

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


class _Study(Study[Any]):
    def expect(self, point: Params) -> Trial:
        """Add a pending trial that was chosen elsewhere."""
        with self._storage.writing() as change:
            change.trials = [self._queue.numbered(Proposal(point, ("",), 1, "added"), 0)]
        return change.trials[0]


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
        self.study = _Study(space, goal, seed=seed)
        # All by Optuna's number. A finished trial that teaches nothing is recorded as None.
        self._asked: dict[int, Trial] = {}
        self._elsewhere: dict[int, Trial] = {}  # running, and not proposed here
        self._recorded: dict[int, Trial | None] = {}
        self._sign = -1.0 if setup.directions[0] == StudyDirection.MAXIMIZE else 1.0
        self._final_values, self._compared = FinalValues([], self._sign), 0
        self._slacks: dict[str, Slack] = {}  # by output, for the constraints that are clipped
        self._measured = -1  # how many trials those rest on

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

    def forget(self, number: int) -> None:
        """Drop the proposal for a trial, so that the next `ask` makes another."""
        if number in self._asked:
            self.study.withdraw(self._asked.pop(number))

    def catch_up(self, trials: Sequence[FrozenTrial], number: int) -> None:
        """Take in all trials but the one with this number, which is to be proposed."""
        if any([self._update_final_values(trials), self._update_slacks(trials)]):
            self._revise(trials)
        for trial in trials:
            if trial.state.is_finished() and trial.number not in self._recorded:
                self._recorded[trial.number] = self._record(trial)
            elif self._is_newly_placed(trial, number):
                self.study.withdraw(self._elsewhere.get(trial.number, []))
                self._elsewhere[trial.number] = self.study.expect(self._point(trial)[0])

    def is_beaten(self, trials: Sequence[FrozenTrial], number: int) -> bool:
        """Whether another process has placed a trial since `catch_up`."""
        return any(self._is_newly_placed(trial, number) for trial in trials)

    def _is_newly_placed(self, trial: FrozenTrial, number: int) -> bool:
        is_ours = trial.number == number or trial.number in self._asked
        if is_ours or trial.state != TrialState.RUNNING or not (trial.params or shared(trial)):
            return False
        known = self._elsewhere.get(trial.number)
        return known is None or known.params != self._point(trial)[0]

    def _update_final_values(self, trials: Sequence[FrozenTrial]) -> bool:
        completed = [t for t in trials if t.state == TrialState.COMPLETE and t.intermediate_values]
        # A revision has the model fitted afresh, so it waits for a good many new trials.
        if (count := round_down(len(completed), 3)) == self._compared:
            return False
        self._final_values, self._compared = FinalValues(completed[:count], self._sign), count
        return True

    def _update_slacks(self, trials: Sequence[FrozenTrial]) -> bool:
        clipped = {key: c.output for key, c in self.setup.constraints.items() if c.is_clipped}
        measured = [t for t in trials if clipped and t.state.is_finished() and t.constraints]
        if (count := round_down(len(measured), 3)) == self._measured:
            return False
        self._measured = count
        for key, output in clipped.items():
            broken = [t for t in measured if 0 < t.constraints.get(key, 0) < math.inf]
            points = [self._point(trial)[0] for trial in broken]
            violations = np.array([trial.constraints[key] for trial in broken])
            self._slacks[output] = Slack(self.study.space, points, violations)
        return True

    def _revise(self, trials: Sequence[FrozenTrial]) -> None:
        """Give the trials whose results are estimates the latest ones."""
        for trial in trials:
            known = self._recorded.get(trial.number)
            if known and (has_pruned_curve(trial) or self._slacks):
                result = self._result(trial, known.params)
                self._recorded[trial.number] = self._enter(known.params, result, known)

    def _point(self, trial: FrozenTrial) -> tuple[Params, bool]:
        """Where it runs, and whether that is known in every active parameter."""
        # A trial may leave proposed values unused, or have others enqueued.
        if trial.number in self._asked:
            proposed = self._asked[trial.number].params
        else:
            told = {} if trial.state.is_finished() else shared(trial)
            proposed = {
                a: told.get(p.name) for a, p in self._parameters.items() if not p.is_relative
            }
        point = {a: p.coordinate(trial, proposed.get(a)) for a, p in self._parameters.items()}
        unknown = [alias for alias, coordinate in point.items() if coordinate is None]
        point = self.study.space.check(point | {a: self._parameters[a].middle for a in unknown})
        return point, all(point[alias] is None for alias in unknown)

    def _record(self, trial: FrozenTrial) -> Trial | None:
        point, is_whole = self._point(trial)
        known = self._asked.pop(trial.number, None) or self._elsewhere.pop(trial.number, None)
        result = self._result(trial, point)
        if (result is None and not is_whole) or self._is_remote(point):
            self.study.withdraw([known] if known else [])
            return None
        return self._enter(point, result, known)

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

    def _result(self, trial: FrozenTrial, point: Params) -> dict[str, float | None] | None:
        """None for a trial that only marks a place to avoid."""
        values = trial.values if trial.state == TrialState.COMPLETE else [math.nan]
        if trial.state == TrialState.PRUNED:
            values = [self._final_values.estimate(trial)]
        if not all(map(math.isfinite, values)):
            return None
        outputs = outputs_of(trial, values, self.setup.constraints)
        hidden = {name: slack for name, slack in self._slacks.items() if outputs[name] == 0}
        return outputs | {name: slack.estimate(point) for name, slack in hidden.items()}
