"""What the goals for one function share: its outputs, its noise and its first runs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeVar

from krigo.checks import ChecksOptions, check_count, check_flag, check_positive, check_ranges
from krigo.models.feasibility import Output
from krigo.models.known import as_known
from krigo.optimize.schedule import Schedule
from krigo.optimize.stopping import FunctionTolerance, Loss
from krigo.optimize.strategy import OptimizeStrategy
from krigo.search.domain import LARGEST_GRID
from krigo.space import Space, Table
from krigo.space.listed import within_limits
from krigo.trials import Proposal, TrialSpec, check_sites
from krigo.trials.fidelity import Fidelities, FidelityLike
from krigo.trials.measures import Measures, measures_to_data, tails_of, worse_side

S = TypeVar("S", bound=OptimizeStrategy)
Ranges = Mapping[str, tuple[float | None, float | None]]

_MOST_SITES = 100_000
_FEWEST_TRIALS, _AMPLE_TRIALS = 5, 100  # where each must be large enough to show a tail


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionGoal(ChecksOptions, ABC):
    """`Minimize` describes the options."""

    limits: Ranges | None = None
    deterministic: bool | Collection[str] | None = None
    initial: int | None = None
    initial_points: Table | None = None
    replicates: int | None = None
    paired: bool = False
    tolerance: float | None = None
    most_sites: int = 1000
    possible: Ranges | None = None

    def __post_init__(self) -> None:
        for option, least in [("initial", 1), ("replicates", 1), ("most_sites", 10)]:
            if (count := getattr(self, option)) is not None or option == "most_sites":
                object.__setattr__(self, option, check_count(option, count, least=least))
        check_flag("paired", self.paired)
        if self.tolerance is not None:
            check_positive("tolerance", self.tolerance)
        if self.paired and all(output.deterministic for output in self._outputs()):
            raise ValueError("paired=True shares random numbers, and deterministic=True has none")

    @property
    def trial_spec(self) -> TrialSpec:
        names = tuple(output.name for output in self._outputs())
        possible = check_ranges("possible", self.possible)
        return TrialSpec(
            {"": 1.0},
            names,
            "fail",
            _MOST_SITES,
            possible=possible,
            chooses_replicates=self.replicates is None,
        )

    def to_data(self, space: Space) -> dict[str, Any]:
        deterministic = self.deterministic
        return vars(self) | {
            "limits": self.limits and dict(self.limits),
            "possible": self.possible and dict(self.possible),
            "deterministic": sorted(deterministic)
            if isinstance(deterministic, Collection)
            else deterministic,
            "initial_points": space.check_points(self.initial_points),
        }

    def _strategy(
        self,
        kind: type[S],
        space: Space,
        budget: int | None,
        seed: int,
        outputs: Sequence[Output],
        loss: Loss,
        **own: Any,
    ) -> S:
        spec = self.trial_spec
        if space.dimension == bool(spec.fidelities):
            raise ValueError("an optimization's space needs at least one variable")
        for name in sorted(set(compress(space.names, space.distributed)) - set(self._world(space))):
            raise ValueError(
                f"variable {name!r} has a distribution, so it is not ours to set: make it a context"
            )
        known, possible = spec.known_in(space), spec.possible
        if stray := spec.tails.keys() & set(known):
            raise ValueError(f"{min(stray)!r} is a column of the candidates, so it has no tail")
        outputs = [as_known(each, space) if each.name in known else each for each in outputs]
        outputs = [o._replace(possible=possible.get(o.name, o.possible)) for o in outputs]
        space = within_limits(space, check_ranges("limits", self.limits))
        samples, dimension = math.inf if budget is None else budget, int(space.free.sum())
        samples /= spec.costs_at_last_level.item()
        if spec.fidelities and samples < 1:
            raise ValueError(f"a budget of {budget} does not pay for one run at the last level")
        spec.check_replicates(
            samples / _FEWEST_TRIALS,
            f"a budget of {budget} is too small to try {_FEWEST_TRIALS} points",
        )
        points = math.inf if (grid := space.grid(LARGEST_GRID)) is None else len(grid)
        smallest = spec.least_replicates(samples, _AMPLE_TRIALS)
        schedule = Schedule(
            samples, dimension, points, self.replicates, self.paired, seed, smallest
        )
        runs = schedule.most_trials
        if not schedule.is_free or all(output.deterministic for output in outputs):
            check_sites(runs, space, spec)
        if self.paired and schedule.replicates(0) == 1:  # no repeat is needed to show the noise
            outputs = [each._replace(deterministic=bool(each.deterministic)) for each in outputs]
        given = space.check_points(self.initial_points)
        for point in given if spec.fidelities else ():
            if not spec.cost_of(Proposal(point, ("",), 1, "given")):
                raise ValueError(f"the initial point {point} is at a level that cannot be run")
        initial = self.initial or int(max(3, min(2 * dimension + 2, runs / 4)))
        least_runs = max(3 * initial, 20)
        return kind(
            space=space,
            spec=spec,
            outputs=tuple(outputs),
            given=given,
            initial=initial,
            least_successes=self.initial or 3,
            most_sites=self.most_sites,
            schedule=schedule,
            tolerance=None
            if self.tolerance is None
            else FunctionTolerance(self.tolerance, loss, least_runs),
            seed=seed,
            **own,
        )

    def _world(self, space: Space) -> Collection[str]:
        """The variables that are not decisions."""
        return self.trial_spec.context

    @abstractmethod
    def _named_outputs(self) -> list[Output]:
        """The objectives, and then the outputs that only have limits."""

    def _outputs(self) -> list[Output]:
        outputs = self._named_outputs()
        deterministic = self.deterministic
        if deterministic is None or isinstance(deterministic, bool):
            return [output._replace(deterministic=deterministic) for output in outputs]
        names = [output.name for output in outputs]
        if (
            isinstance(deterministic, str)
            or not isinstance(deterministic, Collection)
            or set(deterministic) - set(names)
        ):
            raise ValueError(
                f"deterministic must be True, False or some of {names}, not {deterministic!r}"
            )
        return [
            output._replace(deterministic=output.name in deterministic or None)
            for output in outputs
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class DecisionGoal(FunctionGoal):
    """One that looks for good settings. `Minimize` describes the options."""

    measures: Measures = None
    fidelity: FidelityLike = None

    def __post_init__(self) -> None:
        super().__post_init__()
        spec = self.trial_spec
        spec.check_replicates(self.replicates or math.inf, "replicates is too low")
        for output in super()._outputs():
            if output.deterministic and output.name in spec.tails:
                raise ValueError(f"{output.name!r} is deterministic, so it has no tail to measure")
        if self.paired and spec.fidelities:
            raise ValueError("paired=True does not go with a fidelity: leave it out")

    @property
    def trial_spec(self) -> TrialSpec:
        outputs = self._named_outputs()
        worse = {each.name: each.sign or worse_side(each.low, each.high) for each in outputs}
        tails, fidelities = tails_of(self.measures, worse), Fidelities.of(self.fidelity)
        return replace(super().trial_spec, tails=tails, fidelities=fidelities)

    def to_data(self, space: Space) -> dict[str, Any]:
        return super().to_data(space) | {
            "measures": measures_to_data(self.measures),
            "fidelity": (levels := Fidelities.of(self.fidelity)) and levels.to_data(),
        }

    def _outputs(self) -> list[Output]:
        measured = self.measures if isinstance(self.measures, Mapping) else ()
        return [
            each._replace(deterministic=False) if each.name in measured else each
            for each in super()._outputs()
        ]
