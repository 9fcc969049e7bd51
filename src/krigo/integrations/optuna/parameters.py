"""Read the parameters that an Optuna study has suggested as variables of a space."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from krigo.integrations.optuna.conditions import Conditions, infer_conditions
from krigo.integrations.optuna.pruning import has_pruned_curve
from krigo.space import Choice, Integer, Real
from krigo.space.validation import MAX_STEPS, MAX_VARIABLES
from krigo.space.variables import Variable

Distributions: TypeAlias = dict[str, BaseDistribution]
_Numeric: TypeAlias = FloatDistribution | IntDistribution

_BRIEF = 3  # trials in a row; a range that a user edits lasts longer
_UNIT = FloatDistribution(0.0, 1.0)


class Parameter(NamedTuple):
    """A parameter as the model sees it: by a coordinate, which is a number or a choice's index.

    Where the range follows other parameters, the coordinate is the position within it, 0 to 1.
    """

    name: str
    law: BaseDistribution
    is_relative: bool
    when: Conditions

    @property
    def is_fixed(self) -> bool:
        return self.law.single()

    @property
    def variable(self) -> Variable:
        law = self.law
        if isinstance(law, FloatDistribution):
            return Real(law.low, law.high, law.log, law.step)
        if isinstance(law, IntDistribution):
            return Integer(law.low, law.high, law.log, law.step)
        assert isinstance(law, CategoricalDistribution)
        return Choice(range(len(law.choices)))

    @property
    def middle(self) -> float:
        return _at_position(0.5, self.law) if isinstance(self.law, _Numeric) else 0

    def coordinate(self, trial: FrozenTrial, proposed: float | None) -> float | None:
        """Where the trial was run. If it never suggested this parameter, that is as proposed."""
        law = trial.distributions.get(self.name)
        if law is None or not (
            isinstance(law, _Numeric) if self.is_relative else _is_comparable(law, self.law)
        ):
            return proposed
        value = law.to_internal_repr(trial.params[self.name])
        # Several coordinates may give one value: by rounding, or as the choices 1 and True do.
        if proposed is not None and law.to_internal_repr(self.value(proposed, law)) == value:
            return proposed
        if not (self.is_relative and isinstance(law, _Numeric)):
            return value
        low, high, value = map(math.log if law.log else float, (law.low, law.high, value))
        return (value - low) / (high - low) if high > low else 0.5

    def value(self, coordinate: float, law: BaseDistribution) -> Any:
        if self.is_relative and isinstance(law, _Numeric):
            coordinate = _at_position(coordinate, law)
        return law.to_external_repr(coordinate)


def latest_ranges(trials: Sequence[FrozenTrial]) -> Distributions:
    """The parameters that can be modelled, each with the range that it last had."""
    latest, counts, varied = Distributions(), Counter[str](), set[str]()
    for trial in _evaluated(trials):
        latest |= trial.distributions
        counts.update(trial.distributions.keys())
        varied.update(name for name, law in trial.distributions.items() if not law.single())
    usable = [name for name, _ in counts.most_common() if name in varied and _fits(latest[name])]
    return {name: latest[name] for name in sorted(usable[:MAX_VARIABLES])}


def read_parameters(trials: Sequence[FrozenTrial], ranges: Distributions) -> list[Parameter]:
    trials = _evaluated(trials)
    relative = {name for name, law in ranges.items() if _keeps_changing(name, law, trials)}
    steady = {name: law for name, law in ranges.items() if name not in relative}
    rows = [
        {
            name: law.to_internal_repr(trial.params[name])
            for name, law in trial.distributions.items()
            if name in ranges and _is_comparable(law, ranges[name])
        }
        for trial in trials
    ]
    return [
        Parameter(
            name, steady.get(name, _UNIT), name in relative, infer_conditions(name, rows, steady)
        )
        for name in ranges
    ]


def _evaluated(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """Any other trial may have ended before it suggested all its parameters."""
    return [t for t in trials if t.state == TrialState.COMPLETE or has_pruned_curve(t)]


def _keeps_changing(name: str, law: BaseDistribution, trials: Sequence[FrozenTrial]) -> bool:
    laws = (trial.distributions[name] for trial in trials if name in trial.distributions)
    durations = [len(list(same)) for _, same in groupby(laws)]
    return isinstance(law, _Numeric) and sum(count <= _BRIEF for count in durations[:-1]) >= 2


def _is_comparable(law: BaseDistribution, other: BaseDistribution) -> bool:
    if isinstance(law, _Numeric) and isinstance(other, _Numeric):
        return type(law) is type(other) and law.log == other.log
    return law == other


def _fits(law: BaseDistribution) -> bool:
    if isinstance(law, IntDistribution) and max(-law.low, law.high) > 2**53:
        return False
    return not (
        isinstance(law, _Numeric) and law.step and (law.high - law.low) / law.step > MAX_STEPS
    )


def _at_position(position: float, law: _Numeric) -> float:
    if law.log:
        value = law.low * math.exp(position * math.log(law.high / law.low))
    else:
        value = law.low + position * (law.high - law.low)
    if law.step:
        value = law.low + round((value - law.low) / law.step) * law.step
    return min(max(value, law.low), law.high)
