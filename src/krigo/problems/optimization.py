"""Optimization problems from the textbooks, and the regret of an answer to one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.optimize import rosen

from krigo.arrays import Floats

Outputs = float | dict[str, float]
_HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
_HARTMANN3_RATES = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
_HARTMANN3_CENTRES = 1e-4 * np.array(
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
)
_HARTMANN6_RATES = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_HARTMANN6_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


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


def branin() -> OptimizationProblem:
    """A smooth surface in two variables, with three equal minima."""
    space = {"x": (-5.0, 10.0), "y": (0.0, 15.0)}
    return OptimizationProblem("Branin", space, 40, _branin, minimum=5 / (4 * math.pi))


def hartmann6() -> OptimizationProblem:
    """Four wells in [0, 1]⁶. The second best basin is wide, and has a regret of 0.119."""
    return OptimizationProblem("Hartmann-6", _cube(6, 0, 1), 80, _hartmann6, -3.32236801141551)


def noisy_hartmann3() -> OptimizationProblem:
    """Four wells in [0, 1]³, seen through noise of sd 0.1."""
    return OptimizationProblem(
        "noisy Hartmann-3", _cube(3, 0, 1), 60, _hartmann3, -3.86277978733266, noise_sd=0.1
    )


def rosenbrock4() -> OptimizationProblem:
    """A narrow, curved valley in [−5, 10]⁴, whose walls rise to millions."""
    return OptimizationProblem("Rosenbrock-4", _cube(4, -5, 10), 60, _rosenbrock, minimum=0.0)


def rosenbrock2() -> OptimizationProblem:
    """The same valley in [−5, 5]², as in the documentation of MATLAB's `bayesopt`."""
    return OptimizationProblem("Rosenbrock-2", _cube(2, -5, 5), 30, _rosenbrock, minimum=0.0)


def ackley5() -> OptimizationProblem:
    """A funnel covered in ripples, in [−15, 30]⁵."""
    return OptimizationProblem("Ackley-5", _cube(5, -15, 30), 80, _ackley, minimum=0.0)


def gramacy() -> OptimizationProblem:
    """x + y on [0, 1]² under two measured limits, one of them wavy.

    From Gramacy and others, *Modeling an Augmented Lagrangian for Blackbox Constrained
    Optimization*.
    """
    return OptimizationProblem(
        "Gramacy",
        {"x": (0.0, 1.0), "y": (0.0, 1.0)},
        budget=40,
        truth=_gramacy,
        minimum=0.59978805201,
        limits={"wave": (None, 0.0), "disc": (None, 0.0)},
        penalty=2.0,
    )


def failing_disc() -> OptimizationProblem:
    """x − y − √(4 − x² − y²) on [−5, 5]², which fails on the 87% outside the disc.

    From the documentation of MATLAB's `bayesopt`.
    """
    space = {"x": (-5.0, 5.0), "y": (-5.0, 5.0)}
    return OptimizationProblem("failing disc", space, 60, _disc, -math.sqrt(12), penalty=10.0)


def _cube(dimension: int, low: float, high: float) -> dict[str, tuple[float, float]]:
    return {f"x{i + 1}": (float(low), float(high)) for i in range(dimension)}


def _vector(variables: dict[str, float]) -> Floats:
    return np.array([variables[f"x{i + 1}"] for i in range(len(variables))])


def _branin(x: float, y: float) -> float:
    valley = y - 5.1 * x**2 / (4 * math.pi**2) + 5 * x / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


def _hartmann3(**variables: float) -> float:
    return _wells(_vector(variables), _HARTMANN3_RATES, _HARTMANN3_CENTRES)


def _hartmann6(**variables: float) -> float:
    return _wells(_vector(variables), _HARTMANN6_RATES, _HARTMANN6_CENTRES)


def _wells(x: Floats, rates: Floats, centres: Floats) -> float:
    return float(-_HARTMANN_DEPTHS @ np.exp(-(rates * (x - centres) ** 2).sum(axis=1)))


def _rosenbrock(**variables: float) -> float:
    return float(rosen(_vector(variables)))


def _ackley(**variables: float) -> float:
    x = _vector(variables)
    funnel = 20 - 20 * math.exp(-0.2 * math.sqrt(np.mean(x**2)))
    return funnel + math.e - math.exp(np.mean(np.cos(2 * np.pi * x)))


def _gramacy(x: float, y: float) -> dict[str, float]:
    wave = 1.5 - x - 2 * y - 0.5 * math.sin(2 * math.pi * (x**2 - 2 * y))
    return {"value": x + y, "wave": wave, "disc": x**2 + y**2 - 1.5}


def _disc(x: float, y: float) -> float:
    inside = 4 - x**2 - y**2
    return x - y - math.sqrt(inside) if inside >= 0 else math.nan
