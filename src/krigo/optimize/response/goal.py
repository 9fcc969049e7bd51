"""`Explore`: an exploration's settings, checked and turned into a strategy."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.checks import check_ranges
from krigo.models.feasibility import Output, all_hold
from krigo.models.refits import round_down
from krigo.models.surrogate import SurrogateFitter
from krigo.optimize.options import FunctionGoal
from krigo.optimize.response.inputs import Inputs
from krigo.optimize.response.loss import error_of_chance, error_of_surface
from krigo.optimize.response.result import Response
from krigo.optimize.response.rule import BoundaryRule, ExploreRule, SurfaceRule
from krigo.optimize.response.surrogate import ModalFitter
from krigo.optimize.stopping import FunctionTolerance
from krigo.optimize.strategy import OptimizeStrategy
from krigo.search.domain import PointSet
from krigo.space import Space, Table
from krigo.space.design import least_crowded
from krigo.trials import History, Strategy

_POOL, _STORED = 1000, 4096
_BEYOND_A_PLANE = 4  # runs in the design, beside one for each variable
_TO_LEARN = 16  # runs before a tolerance is met: after the design, or after a check broke a limit
_WIDER = 2.0  # the design's normal scores, where it is the tails that matter


@dataclass(frozen=True, eq=False, kw_only=True)
class Explore(FunctionGoal):
    """The goal of learning a function's mean over its inputs, or how often that breaks a limit.

    Args:
        objective: The output to learn, when the function returns a dict. By default it is the
            first of the `limits`, or "value".
        limits: (low, high) for outputs by name. The runs then go to the chance of breaking one.
        weights: For inputs that are not independent: a table of typical ones.
        tolerance: Stop once the chance is known to within this share of itself, or without limits
            once the surface's error is this share of its sd.

    `Minimize` describes the rest.
    """

    objective: str | None = None
    weights: Table | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if callable(self.weights):
            raise TypeError("weights must be a table of typical inputs: draw some from the density")
        self._named_outputs()  # which refuses an objective without limits

    @property
    def identity(self) -> dict[str, Any]:
        return {"kind": "explore", "objective": self._named_outputs()[0].name}

    def to_data(self, space: Space) -> dict[str, Any]:
        table = None
        # Draws stand in for constraints that are functions, which a file cannot hold.
        if self.weights is not None or space.function_constraints:
            n = _STORED if self.weights is None else np.inf
            x = Inputs.of(space, self.weights).sample(n, np.random.default_rng(0))[0]
            table = space.decode(x, snap=False)
        return super().to_data(space) | {"weights": table}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**data)

    def strategy(self, space: Space, budget: int | None, seed: int) -> Strategy[Response]:
        if known := self.trial_spec.known_in(space):
            raise ValueError(
                f"in an exploration, {known[0]!r} cannot be a column of the candidates"
            )
        inputs = Inputs.of(space, self.weights)
        if self.limits and not (inputs.are_independent or isinstance(inputs.domain, PointSet)):
            raise ValueError(
                "limits do not go with constraints on a continuous space: give a table of typical "
                "inputs as weights"
            )
        boundary = BoundaryRule(inputs, self.tolerance or np.inf)
        rule = boundary if self.limits else SurfaceRule(inputs)
        loss = partial(error_of_chance if self.limits else error_of_surface, inputs, seed)
        given = space, budget, seed, self._outputs(), loss
        strategy = self._strategy(ExploreStrategy, *given, rule=rule)
        if self.limits and not self.initial:  # checks take the place of the rest
            strategy = replace(
                strategy, initial=min(strategy.initial, int(space.free.sum()) + _BEYOND_A_PLANE)
            )
        checks, within = (boundary.least_checks, boundary.checked_within) if self.limits else (0, 0)
        least, checked = strategy.initial + _TO_LEARN, strategy.initial + within
        tolerance = self.tolerance and _Tolerance(self.tolerance, loss, least, checks, checked)
        return replace(strategy, tolerance=tolerance or None)

    def _world(self, space: Space) -> Collection[str]:
        return space.names

    def _named_outputs(self) -> list[Output]:
        limits = check_ranges("limits", self.limits)
        first = self.objective or next(iter(limits), "value")
        if limits and first not in limits:
            raise ValueError(f"the objective {first!r} has no limits, so no run would go to it")
        names = dict.fromkeys([first, *limits])
        outputs = [
            Output(name, *limits.get(name, (-np.inf, np.inf)), is_explored=True) for name in names
        ]
        return [outputs[0]._replace(sign=1.0), *outputs[1:]]


@dataclass(eq=False)
class _Tolerance(FunctionTolerance):
    rough_share = final_share = 1.0  # the loss is an interval already

    checks: int
    checked_by: int  # the runs in which all of those have had their turn, if any point was left

    def last_refit(self, learner: SurrogateFitter, observed: int) -> int:
        return round_down(observed, 5)

    def has_evidence(self, learner: SurrogateFitter, count: int) -> bool:
        """The checks are made. A way to fail that one finds needs as many runs as the first did."""
        if not super().has_evidence(learner, count) or not (model := learner.surrogate(count)):
            return False
        runs = learner.runs(count)
        if (is_check := runs.origin == "check").sum() < self.checks and len(runs) < self.checked_by:
            return False
        is_found = is_check & ~all_hold(model.outputs, runs.mean)
        return not is_found[-_TO_LEARN:].any()


@dataclass(frozen=True, eq=False)
class ExploreStrategy(OptimizeStrategy):
    rule: ExploreRule

    fitter_type = ModalFitter

    def conclude(self, history: History, stop_reason: str | None) -> Response:
        return Response(self, history, stop_reason)

    def spread(self, n: int, rng: Generator, avoid: Floats | None) -> Floats:
        space, inputs = self.space, self.rule.inputs
        if inputs.have_scores and self.outputs[0].has_limits:
            stretch = np.where(space.distributed, _WIDER, 1)
            pool = space.from_scores(stretch * rng.standard_normal((_POOL, space.dimension)))
        else:
            pool = inputs.draws(_POOL + 4 * n, rng)
        return least_crowded(space, pool, n, pool[:0] if avoid is None else avoid)
