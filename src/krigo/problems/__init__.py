"""Problems with known answers, for examples, tests and benchmarks."""

from krigo.problems.objectives import (
    ackley5,
    branin,
    failing_disc,
    gramacy,
    hartmann6,
    noisy_hartmann3,
    rosenbrock2,
    rosenbrock4,
)
from krigo.problems.optimization import OptimizationProblem
from krigo.problems.ranking import RankingProblem
from krigo.problems.sir import epidemic
from krigo.problems.surfaces import five_surfaces, toy

__all__ = [
    "OptimizationProblem",
    "RankingProblem",
    "ackley5",
    "branin",
    "epidemic",
    "failing_disc",
    "five_surfaces",
    "gramacy",
    "hartmann6",
    "noisy_hartmann3",
    "rosenbrock2",
    "rosenbrock4",
    "toy",
]
