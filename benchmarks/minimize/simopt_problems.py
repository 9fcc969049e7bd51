"""SimOpt's problems (Eckman, Henderson and Shashaani), each in one finite box for all solvers.

A whole variable is rounded, so that solvers of real ones can try too. All are minimized.
"""

import os
from dataclasses import dataclass
from functools import cached_property

os.environ["MRG32K3A_BACKEND"] = "rust"

import numpy as np
from mrg32k3a.mrg32k3a import MRG32k3a
from simopt.base import Solution
from simopt.directory import problem_directory


@dataclass(frozen=True)
class Case:
    name: str
    box: list
    # Of a unit by which a stochastic constraint is broken: a few times its Lagrange multiplier.
    penalty: float = 0.0
    judging: int = 4000  # common replications that judge an answer
    inside: tuple | None = None  # a start, where SimOpt's Nelder-Mead fails on the usual one

    @cached_property
    def problem(self):
        return problem_directory[self.name]()

    @property
    def budget(self):
        return self.problem.factors["budget"]

    @property
    def start(self):
        return np.array(self.inside or self.problem.factors["initial_solution"], dtype=float)

    def rounded(self, x):
        low, high = np.transpose(self.box)
        each = zip(np.clip(x, low, high), self.box, strict=True)
        return tuple(round(v) if isinstance(ends[0], int) else float(v) for v, ends in each)

    def simulate(self, x, stream, count):
        rngs = [MRG32k3a(s_ss_sss_index=[stream, i, 0]) for i in range(self.problem.model.n_rngs)]
        return self.sample(x, rngs, count)

    def sample(self, x, rngs, count):
        """The objective's samples, and a row of samples for each constraint."""
        solution = Solution(self.rounded(x), self.problem)
        solution.attach_rngs(rngs, copy=False)
        self.problem.simulate(solution, count)
        constraints = solution.stoch_constraints.T if self.penalty else np.zeros((0, count))
        return -self.problem.minmax[0] * solution.objectives[:, 0], constraints

    def penalize(self, values, constraints):
        return values.mean() + self.penalty * constraints.mean(1).clip(0).sum()

    def judge(self, x):
        return self.penalize(*self.simulate(x, 0, self.judging))


DEVELOPMENT = [
    Case("SAN-1", [(0.1, 20.0)] * 13),
    Case("IRONORECONT-1", [(0.0, 200.0)] * 3, judging=600),
    Case("SSCONT-1", [(0.0, 2000.0)] * 2, judging=2000),
    Case("PARAMESTI-1", [(0.1, 10.0)] * 2, judging=40_000),
    Case("RMITD-1", [(0, 200)] * 3, judging=40_000),
    Case("FACSIZE-1", [(0.0, 400.0)] * 3, penalty=5000, judging=20_000),
]
HELD_OUT = [
    Case("FIXEDSAN-1", [(0.1, 20.0)] * 13),
    Case("CNTNEWS-1", [(0.0, 2.0)], judging=40_000),
    Case("DYNAMNEWS-1", [(0.0, 20.0)] * 10, judging=1500),
    Case("MM1-1", [(1.0, 10.0)], judging=300),
    Case("IRONORE-1", [(0.0, 200.0), (0, 10_000), (0.0, 200.0), (0.0, 200.0)], judging=600),
    Case("DUALSOURCING-1", [(0, 200)] * 2, judging=200),
    Case("CONTAM-2", [(0.0, 1.0)] * 5, penalty=10, judging=10_000, inside=(0.85,) * 5),
]
