"""Problems with known answers, for examples, tests and benchmarks."""

from krigo.problems.ranking import RankingProblem
from krigo.problems.sir import epidemic
from krigo.problems.surfaces import five_surfaces, toy

__all__ = ["RankingProblem", "epidemic", "five_surfaces", "toy"]
