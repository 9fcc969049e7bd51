"""What is fixed about a ranking, and how its rule scores candidates under a belief."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from krigo.arrays import Floats
from krigo.ranking.domain import Domain
from krigo.ranking.pace import Pace
from krigo.ranking.pool import Draw, Pool
from krigo.ranking.quadrature import Quadrature, refined
from krigo.ranking.rules import Candidates, Rule
from krigo.ranking.surfaces import Belief, Surfaces

# A pointwise rule sees a different Latin hypercube at each step, from several drawn at once.
CANDIDATES, HYPERCUBES = 100, 3


class Stream(IntEnum):
    """Independent random streams."""

    DESIGN, POOL, RANDOM, PLAN, QUADRATURE = range(5)


@dataclass(frozen=True, eq=False)
class Task:
    """All that is fixed about a ranking."""

    surfaces: Surfaces
    domain: Domain
    pace: Pace
    costs: tuple[float, ...]
    budget: float
    seed: int
    rule: Rule | Literal["integrated", "uniform", "lhs"] = "integrated"
    gamma: tuple[float, ...] = (1.0,)  # c, for all alternatives or for each
    epsilon: float = 0.0

    @property
    def least_cost(self) -> float:
        """Of the cheapest possible trial."""
        return sum(self.costs) if self.surfaces.together else min(self.costs)

    def rng(self, stream: Stream, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, stream, self.seed, 1])

    def integrate(self, belief: Belief) -> Quadrature:
        """A quadrature good to a few per cent."""
        # On a line the first points are evenly spaced, and a few do better than many at random.
        enough = 40 if belief.posteriors[0].x.shape[1] == 1 else 600
        return refined(self.domain, belief, 4096, enough, self.rng(Stream.QUADRATURE))

    def survey(self, belief: Belief, index: int) -> Quadrature:
        """A rough quadrature, to steer by."""
        n = 2 * self._pool_size(belief)
        return refined(self.domain, belief, n, n // 10, self.rng(Stream.QUADRATURE, index))

    def draw(self, belief: Belief, index: int) -> Draw:
        rng = self.rng(Stream.POOL, index)
        if self.rule == "integrated":
            return Draw.in_doubt(belief, self.survey(belief, index), self._pool_size(belief), rng)
        cubes = [self.domain.candidates(CANDIDATES, rng) for _ in range(HYPERCUBES)]
        return Draw(belief, np.concatenate(cubes))

    def score(self, pool: Pool, points: slice, replicates: int, trials: int) -> Floats:
        """The rule's score of some of the pool's points."""
        costs = np.array(self.costs)
        if not callable(self.rule):
            return self.surfaces.worth(pool.gain(replicates)[:, points], costs)
        mean, variance = pool.beliefs()
        gamma = np.array(self.gamma)[:, None] * math.sqrt(math.log(trials))
        noise = pool.noise
        if self.surfaces.together:  # it passes from pairs to alternatives as other variances do
            noise = self.surfaces.beliefs(pool.x, pool.means(), noise)[1]
        noise = noise[:, points] / replicates
        return self.rule(
            Candidates(
                pool.x[points], mean[:, points], variance[:, points], noise, costs[:, None], gamma
            )
        )

    def _pool_size(self, belief: Belief) -> int:
        return min(256, 64 * belief.posteriors[0].x.shape[1])
