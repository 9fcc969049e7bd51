"""What is fixed about a ranking before its first trial."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from krigo.models.levels import Levels
from krigo.models.logs import LogModel
from krigo.models.surface import Model
from krigo.search.domain import Domain

LEAST_SITES = 3


class Stream(IntEnum):
    """Independent random streams."""

    DESIGN, CANDIDATES, RANDOM, PLAN, QUADRATURE, CHECK, TIES = range(7)

    def rng(self, seed: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, self, seed, 1])


@dataclass(frozen=True)
class ReplicationSchedule:
    """How large the initial design is, and how many replicates each trial takes."""

    initial_sites: int  # for each alternative
    initial_replicates: int
    least_replicates: int
    growth: float  # replicates for each sample taken so far
    smallest: int = 1  # of any trial, so that it shows a tail

    @classmethod
    def plan(
        cls,
        alternatives: int,
        dimension: int,
        samples: float | None,
        initial: int | None = None,
        replicates: int | None = None,
        *,
        joint: bool = False,
        smallest: int = 1,
    ) -> Self:
        """Suit it to a study of about `samples` samples, if that is known.

        Replicates per trial grow in proportion to the samples already taken. So the number of
        sites grows with the logarithm of the budget, and new ones can still close in on a boundary.
        """
        trials_per_fold = min(3000, 50 * alternatives * math.sqrt(max(dimension, 1)))
        if joint:  # each site is then in the one model, so there must be fewer
            usual = 60 + 18 * math.sqrt(alternatives * max(dimension, 1))
            # With very many samples, too few sites would be the greater error.
            trials_per_fold = min(trials_per_fold, max(usual, min(math.sqrt(samples or 0), 480)))
        # Skipping the smallest trials leaves about three e-folds' worth of sites in all.
        least = replicates or max(smallest, round((samples or 0) / (6 * trials_per_fold)))
        ample_sites = min(10 + 15 * dimension, 4000 // alternatives)
        if joint:
            ample_sites = min(ample_sites, max(LEAST_SITES, int(trials_per_fold / alternatives)))
        if initial is None:
            sites = min(ample_sites, 5 + 5 * dimension)
            if samples is not None:
                sites = min(ample_sites, int(0.2 * samples / (alternatives * least)))
            initial = max(sites, LEAST_SITES) * alternatives * least
        each = initial // alternatives
        initial_replicates = replicates or math.ceil(each / ample_sites / least) * least
        initial_replicates = min(
            initial_replicates, replicates or max(smallest, each // LEAST_SITES)
        )
        growth = 0.0 if replicates else 1 / trials_per_fold
        return cls(max(1, each // initial_replicates), initial_replicates, least, growth, smallest)

    def replicates(self, samples_so_far: float) -> int:
        return max(self.least_replicates, int(self.growth * samples_so_far))


@dataclass(frozen=True, eq=False)
class RankingSetup:
    models: tuple[Model, ...]  # of the objective, and then of each output with limits
    domain: Domain
    schedule: ReplicationSchedule
    costs: tuple[float, ...]  # of a sample of each alternative
    budget: float
    seed: int
    tolerance: float | None
    least_samples: tuple[int, ...]  # of each alternative, before the tolerance can be met
    limits: Mapping[str, tuple[float, float]]
    least_cost: float  # of a trial
    paired: bool  # whether one trial may run several alternatives on one seed
    shares_seeds: bool  # whether they are run on one seed at all, in one trial or in several
    log_models: tuple[LogModel | None, ...]  # which may stand in for `models` in an answer
    levels: Levels | None
    has_weights: bool  # whether the user has said which inputs matter

    @property
    def is_noise_learned(self) -> list[bool]:
        return [bool(least) for least in self.least_samples]

    @property
    def trials_in_a_round(self) -> int:
        """About ten of each alternative, after which a set of candidates is stale."""
        return 8 << len(self.costs).bit_length()
