"""An optimization problem whose minimum is known, and the regret of an answer to it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Outputs = float | dict[str, float]


@dataclass(frozen=True, eq=False)
class OptimizationProblem:
    """The arguments of `krigo.minimize`, with the truth to judge its answer by.

    Attributes:
        name: What to call the problem in a table.
        space: The variables.
        budget: The customary number of runs.
        truth: The noise-free outputs as a function of the variables; NaN where a run fails.
        minimum: The lowest true value among the feasible points.
        limits: (low, high) for other outputs by name, with None for an open side.
        noise_sd: The standard deviation of the normal noise that a run adds to the value.
        penalty: The regret of no answer, or of one that fails or breaks a limit.
    """

    name: str
    space: dict[str, Any]
    budget: int
    truth: Callable[..., Outputs] = field(repr=False)
    minimum: float
    limits: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    noise_sd: float = 0.0
    penalty: float = 1e6

    @property
    def function(self) -> Callable[..., Outputs]:
        """What to minimize. It takes the variables, and `rng` if the problem is noisy."""
        return self.run if self.noise_sd else self.truth

    def run(self, rng: np.random.Generator, **params: Any) -> dict[str, float]:
        """One run's outputs by name, noise included."""
        outputs = self._outputs(params)
        return outputs | {"value": rng.normal(outputs["value"], self.noise_sd)}

    def feasible(self, outputs: Mapping[str, float]) -> bool:
        """Whether a run with these outputs succeeded and met every limit."""
        return math.isfinite(outputs["value"]) and all(
            (low is None or outputs[name] >= low) and (high is None or outputs[name] <= high)
            for name, (low, high) in self.limits.items()
        )

    def regret(self, params: Mapping[str, Any] | None) -> float:
        """How far the true value at a point exceeds the minimum, or `penalty` if infeasible."""
        if params is None or not self.feasible(outputs := self._outputs(params)):
            return self.penalty
        return outputs["value"] - self.minimum

    def _outputs(self, params: Mapping[str, Any]) -> dict[str, float]:
        outputs = self.truth(**params)
        return outputs if isinstance(outputs, dict) else {"value": outputs}
