"""Problems with known answers, for examples, tests and benchmarks."""

from krigo.problems.control import ControlProblem
from krigo.problems.optimization import (
    OptimizationProblem,
    ackley5,
    branin,
    failing_disc,
    gramacy,
    hartmann6,
    noisy_hartmann3,
    rosenbrock2,
    rosenbrock4,
)
from krigo.problems.options import (
    basket_put,
    max_call2,
    max_call2_90,
    max_call2_110,
    max_call3,
    max_call5,
    put36,
    put40,
    put44,
    swing1,
    swing3,
    swing5,
)
from krigo.problems.ranking import RankingProblem, five_surfaces, toy
from krigo.problems.sir import epidemic
from krigo.problems.switching import gas_storage, plant

__all__ = [
    "ControlProblem",
    "OptimizationProblem",
    "RankingProblem",
    "ackley5",
    "basket_put",
    "branin",
    "epidemic",
    "failing_disc",
    "five_surfaces",
    "gas_storage",
    "gramacy",
    "hartmann6",
    "max_call2",
    "max_call2_90",
    "max_call2_110",
    "max_call3",
    "max_call5",
    "noisy_hartmann3",
    "plant",
    "put36",
    "put40",
    "put44",
    "rosenbrock2",
    "rosenbrock4",
    "swing1",
    "swing3",
    "swing5",
    "toy",
]
