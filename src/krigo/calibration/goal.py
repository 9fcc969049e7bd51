"""`Calibrate`: a calibration's settings, checked and turned into a strategy."""

import math
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, Self

from krigo.calibration.observed import SINGLE, Observed
from krigo.calibration.result import Fit
from krigo.calibration.runs import Parameters
from krigo.calibration.strategy import CalibrationStrategy
from krigo.checks import ChecksOptions
from krigo.space import Space, Table
from krigo.trials import Strategy, TrialSpec, check_sites

_MOST_PARAMETERS, _MOST_RUNS = 30, 5000


@dataclass(frozen=True, eq=False)
class Calibrate(ChecksOptions):
    """The goal of finding the parameters with which a function's outputs match the data.

    Args:
        observed: An array, or a dict of named series, with NaN for a missing value.
        sd: That of the data's errors: a number, an array, or a dict of those by series. A series
            without one has it learned.
        initial_points: Parameters to run first. The search starts from the best of them.
    """

    observed: Any = field(repr=False)
    _: KW_ONLY
    sd: Any = field(default=None, repr=False)
    initial_points: Table | None = None
    _data: Observed = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_data", Observed.of(self.observed, self.sd))

    @cached_property
    def trial_spec(self) -> TrialSpec:
        return TrialSpec({"": 1.0}, ("value",), "fail", _MOST_RUNS, reader=self._data.read)

    @property
    def identity(self) -> dict[str, Any]:
        shapes = [[name, *shape] for name, shape in sorted(self._data.shapes.items())]
        return {"kind": "calibrate", "series": shapes}

    def to_data(self, space: Space) -> dict[str, Any]:
        data = self._data
        series = {"observed": data.curve, "sd": data.sd}
        parts = {key: data.split(each) for key, each in series.items()}
        plain = {key: each.get(SINGLE, each) for key, each in parts.items()}
        return plain | {"initial_points": space.check_points(self.initial_points)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**data)

    def strategy(self, space: Space, budget: int | None, seed: int) -> Strategy[Fit]:
        count, data = int(space.free.sum()), self._data
        if not 0 < count <= _MOST_PARAMETERS:
            raise ValueError(f"a calibration has 1 to {_MOST_PARAMETERS} parameters, not {count}")
        is_conditional = [bool(variable.when) for variable in space.variables.values()]
        for name in compress(space.names, space.free & ~space.continuous | is_conditional):
            raise ValueError(
                f"parameter {name!r} must be a range of real numbers, a distribution or a fixed "
                f"value, with no step and no `when`"
            )
        if space.constraints:
            raise ValueError(
                "a calibration takes no constraints or candidates: choose parameters that need "
                "none, such as a ratio in place of a second rate"
            )
        # A model could pass through so few, and their sd would then shrink to nothing.
        for name in compress(data.names, ~data.has_sd & (data.counts <= count)):
            raise ValueError(
                f"the values of {name or 'observed'} are too few to show their own errors beside "
                f"{count} parameters: give their sd"
            )
        check_sites(runs := math.inf if budget is None else budget, space, self.trial_spec)
        given = space.check_points(self.initial_points)
        return CalibrationStrategy(Parameters(space), data, self.trial_spec, given, runs, seed)
