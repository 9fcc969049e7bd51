"""What an acquisition rule is."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import log_feasible
from krigo.models.lookahead import Targets
from krigo.models.warp import Scale
from krigo.optimize.acquisitions import lowest
from krigo.search.maximize import Score, Scorer, Search, Term


class Stream(IntEnum):
    """Independent random streams."""

    DESIGN = 0
    STEP = 1
    ANSWER = 2

    def rng(self, seed: int, index: int = 0) -> Generator:
        return np.random.default_rng([index, self, seed, 2])


class Progress(NamedTuple):
    finished: int  # runs
    started: int  # those and the pending ones
    most_runs: float  # that the budget allows
    group: float  # of the next run's random numbers, or NaN if they are its own


class AcquisitionRule(ABC):
    """Chooses an optimization's next point."""

    needs_feasible_site = True  # until there is one, the search is for that alone

    @abstractmethod
    def score(self, model: FantasyModel, search: Search) -> Scorer:
        """The logarithm of the acquisition, with the chance of a feasible run as a factor."""

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        """The next point, or None if every candidate is excluded."""
        found = search.maximize(self.score(model, search), model.incumbents)
        return None if found is None else found[0]

    def propose_locally(
        self, model: FantasyModel, search: Search, progress: Progress
    ) -> tuple[Floats, str] | None:
        """A point near the best and its origin, if it is the turn of such a step."""
        return None


class Step(NamedTuple):
    x: Floats
    gain: float  # the expected improvement, in the user's units

    @classmethod
    def of(cls, x: Floats, log_gain: float, warp: Scale, best: float) -> "Step":
        return cls(x, float(np.exp(log_gain) / warp.slope(np.array([best]))[0]))


def log_worth(targets: list[Targets], model: FantasyModel, group: float) -> Scorer:
    """The log of what a run gains for all the targets, times the chance that it succeeds."""
    succeeds = log_feasible(model.limits[-1:] if model.surrogate.failure else [])

    def worth(t: Floats) -> Floats:
        total = np.sum([each.gains(t, model.replicates, group) for each in targets], axis=0)
        return np.asarray(np.log(total + 1e-300) + succeeds(t))

    return worth


def lowest_bound(
    model: FantasyModel, rng: Generator, *, sds: float, least_chance: float
) -> tuple[Floats, float] | None:
    """The point and value of the lowest mean + sds·sd, among those likely enough to be feasible."""
    search = Search(
        model.surrogate.space, rng, lambda x: model.feasibility(x) < np.log(least_chance)
    )
    score = Score([Term(model.posterior, lowest(sds))])
    found = search.maximize(score, model.incumbents, 1e-10 * model.objective.sites.spread())
    return None if found is None else (found[0], -found[1])
