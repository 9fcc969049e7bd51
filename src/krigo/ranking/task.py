"""What is fixed about a ranking, and how its rule scores candidates under a belief."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.ranking.belief import Belief
from krigo.ranking.domain import Domain
from krigo.ranking.pace import Pace
from krigo.ranking.pool import Draw, Pool
from krigo.ranking.quadrature import Quadrature, refined
from krigo.ranking.rules import Candidates, Rule
from krigo.ranking.surfaces import Surfaces

# A pointwise rule sees a different Latin hypercube at each step, from several drawn at once.
CANDIDATES, HYPERCUBES = 100, 3


class Stream(IntEnum):
    """Independent random streams."""

    DESIGN, POOL, RANDOM, PLAN, QUADRATURE, CHECK, TIES = range(7)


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
    checks_itself: bool = False  # whether to make spot checks, and to refit on a surprise
    tolerance: float | None = None
    least_samples: tuple[int, ...] = ()  # of each alternative, before the tolerance can be met

    @property
    def least_cost(self) -> float:
        """Of the cheapest possible trial."""
        return sum(self.costs) if self.surfaces.together else min(self.costs)

    def rng(self, stream: Stream, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, stream, self.seed, 1])

    def integrate(self, belief: Belief) -> Quadrature:
        """A quadrature good to a few per cent."""
        # On a line the first points are evenly spaced, and a few do better than many at random.
        enough = 40 if self.domain.dimension == 1 else 600
        return refined(self.domain, belief, 4096, enough, self.rng(Stream.QUADRATURE))

    def score(
        self, pool: Pool, points: slice, replicates: int, trials: int, spent: float
    ) -> Floats:
        """The rule's score of some of the pool's points."""
        costs = np.array(self.costs)
        if not callable(self.rule):
            gain = pool.gain(replicates, _reach(spent / self.budget))
            return self.surfaces.worth(gain[:, points], costs)
        mean, variance = pool.views.beliefs()
        gamma = np.array(self.gamma)[:, None] * math.sqrt(math.log(trials))
        noise = pool.views.sample_noise()[:, points] / replicates
        return self.rule(
            Candidates(
                pool.x[points], mean[:, points], variance[:, points], noise, costs[:, None], gamma
            )
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The belief after a count of observations, and what is drawn from it to steer by."""

    task: Task
    belief: Belief
    mark: int
    sites: Sequence[gp.Sites] = ()  # of each surface

    @cached_property
    def survey(self) -> Quadrature:
        """A rough quadrature."""
        domain, rng = self.task.domain, self.task.rng(Stream.QUADRATURE, self.mark)
        n = (2 if domain.dimension == 1 else 4) * self._pool_size
        return refined(domain, self.belief, n, n // 10, rng)

    @cached_property
    def is_near_tolerance(self) -> bool:
        tolerance = self.task.tolerance
        return tolerance is not None and self.survey.expected_loss() < 1.2 * tolerance

    @cached_property
    def with_few_events(self) -> list[int]:
        """The alternatives whose noise is known only from a few large samples."""
        replicated = (own.take(own.size > 1) for own in self.sites)
        few = [gp.rests_on_outliers(s.x, s.sample_variance(), s.size - 1) for s in replicated]
        if self.task.surfaces.together:
            return [0] if all(few) else []
        return np.flatnonzero(few).tolist()

    @cached_property
    def least_samples(self) -> list[int]:
        """Of each alternative, before the tolerance can be met. A few events may be a lucky few."""
        # With a fixed number of replicates, more would pass the limit on sites.
        few = self.with_few_events if self.task.pace.growth else []
        return [least * (4 if i in few else 1) for i, least in enumerate(self.task.least_samples)]

    def draw(self) -> Draw:
        """The rule's candidates."""
        domain, rng = self.task.domain, self.task.rng(Stream.POOL, self.mark)
        if self.task.rule != "integrated":
            cubes = [domain.candidates(CANDIDATES, rng) for _ in range(HYPERCUBES)]
            return Draw(self.belief, np.concatenate(cubes))
        draw = Draw.in_doubt(self.belief, self.survey, self._pool_size, rng)
        if domain.dimension == 1:
            return draw
        # A smooth surface is best pinned down from the edges, where few random points fall.
        far = domain.outward(rng.permutation(draw.x)[: self._pool_size // 4], rng)
        return draw._replace(x=np.vstack([draw.x, far]))

    @property
    def _pool_size(self) -> int:
        return min(self.belief.most_points * 4 // 5, 96 * self.task.domain.dimension)


def _reach(spent: float) -> float:
    """The share of a doubt that is yet to be resolved, once this share of the budget is spent.

    What cannot be resolved in time is not worth sampling, so the rule turns from exploring to
    the closest contests as the end nears.
    """
    return max(1 - spent * spent, 0.1)
