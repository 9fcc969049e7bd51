"""Read a finished Optuna trial as named outputs, and the study's directions as a goal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from krigo.optimize import Maximize, Minimize, Pareto
from krigo.trials import Goal


class Constraint(NamedTuple):
    output: str
    since: int  # the number of the first trial that set it
    met: float  # stands in where a later trial completes without it, which Optuna counts as met
    is_clipped: bool = False  # it has been 0 and never less, as max(0, g) is


def constraints_of(trials: Sequence[FrozenTrial]) -> dict[str, Constraint]:
    found: dict[str, Constraint] = {}
    least: dict[str, float] = {}
    for trial in trials:
        if trial.state in (TrialState.COMPLETE, TrialState.PRUNED):
            for key, value in trial.constraints.items():
                least[key] = min(least.get(key, math.inf), value)
                if key not in found:
                    met = -abs(value) if 0 < abs(value) < math.inf else -1.0
                    found[key] = Constraint(f"constraint {len(found) + 1}", trial.number, met)
    return {key: found[key]._replace(is_clipped=least[key] == 0) for key in found}


def goal_of(
    directions: Sequence[StudyDirection],
    constraints: Mapping[str, Constraint],
    initial: int,
    *,
    prunes: bool,
) -> Goal[Any]:
    limits = {constraint.output: (None, 0.0) for constraint in constraints.values()} or None
    objectives: dict[str, Literal["min", "max"]] = {
        name: "max" if direction == StudyDirection.MAXIMIZE else "min"
        for name, direction in zip(_objective_names(len(directions)), directions, strict=True)
    }
    if len(objectives) > 1:
        return Pareto(objectives=objectives, limits=limits, replicates=1, initial=initial)
    kind = Maximize if objectives["value"] == "max" else Minimize
    # A repeat cannot test for noise if the pruner may stop it at another step.
    return kind(limits=limits, replicates=1, initial=initial, deterministic=prunes or None)


def outputs_of(
    trial: FrozenTrial, values: Sequence[float], constraints: Mapping[str, Constraint]
) -> dict[str, float | None]:
    """None stands for a constraint that was not measured."""
    outputs: dict[str, float | None] = dict(zip(_objective_names(len(values)), values, strict=True))
    given = trial.constraints
    for key, (output, since, met, _) in constraints.items():
        is_implied = trial.state == TrialState.COMPLETE and trial.number > since
        value = given.get(key, met if is_implied else None)
        outputs[output] = met if value == -math.inf else value
    return outputs


def _objective_names(count: int) -> list[str]:
    return ["value"] if count == 1 else [f"objective {k}" for k in range(1, count + 1)]
