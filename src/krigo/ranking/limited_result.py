"""`LimitedRanking`: a `Ranking` whose choices must meet limits on other outputs."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from krigo import gp
from krigo.arrays import Floats
from krigo.models.check import ModelCheck, fit_and_check
from krigo.models.feasibility import SURE
from krigo.models.posterior import MultiPosterior
from krigo.ranking.boxes import Options
from krigo.ranking.limits import NONE, Assessment, Limits
from krigo.ranking.loss import fine_sizes
from krigo.ranking.result import Ranking
from krigo.ranking.setup import Stream
from krigo.search.quadrature import Quadrature
from krigo.space import Table

_BREAKING = 20.0  # what a rule pays to break a limit, in multiples of a typical gap


class LimitedRanking(Ranking):
    @cached_property
    def expected_loss(self) -> float:
        """How much better a feasible alternative is than the choice, averaged over the inputs."""
        return float(self._quadrature.weight @ self._assessed.loss)

    @cached_property
    def error_probability(self) -> float:
        """The chance that the choice is not the best feasible one, averaged over the inputs."""
        return float(self._quadrature.weight @ self._assessed.wrong)

    @property
    def break_probability(self) -> float:
        return float(self._quadrature.weight @ self._assessed.breaks)

    @property
    def shares(self) -> "pd.Series[float]":
        """The share of the inputs at which each alternative is chosen, and last that of none."""
        names = pd.Index([*self.alternatives, None], dtype=object)
        choice = self._assessed.choice.astype(int) % len(names)
        return pd.Series(
            np.bincount(choice, self._quadrature.weight, len(names)), names, name="share"
        )

    def choose(self, points: Table) -> NDArray[Any]:
        """The best of those that are 95% sure to meet the limits, or None where there is none."""
        with gp.single_threaded():
            _, contest = self._limits.contest(self._encode(points))
        choice = np.where(contest.any_allowed, contest.best, NONE)
        return np.array([*self.alternatives, None], dtype=object)[choice]

    def probabilities(self, points: Table) -> pd.DataFrame:
        """Each one's probability of being the best feasible one. The rest is that of none."""
        with gp.single_threaded():
            return self._frame(self._limits.probabilities(self._encode(points)), points)

    def predict_feasible(self, points: Table) -> pd.DataFrame:
        with gp.single_threaded():
            return self._frame(self._limits.feasible(self._encode(points)), points)

    def local_loss(self, points: Table) -> Floats:
        with gp.single_threaded():
            return self._limits.assess(self._encode(points)).loss

    @property
    def _limits(self) -> Limits:
        return self._fitted[0]

    @cached_property
    def _checked(self) -> tuple[MultiPosterior, ModelCheck]:
        return self._limits.objective, self._fitted[1]

    @cached_property
    def _fitted(self) -> tuple[Limits, ModelCheck]:
        limits, observations = self._setup.limits, self._learner.data.observations
        objective, check = self._fit_objective()
        with gp.single_threaded():
            fits = [fit_and_check(limit.model, observations) for limit in limits]
        checks = [check, *(own for _, own in fits)]
        worst = max(checks, key=lambda own: own.widening)
        if all(own.coverage is not None for own in checks):
            counts = [own.predictions for own in checks]
            coverage = float(np.average([own.coverage or 0 for own in checks], weights=counts))
            worst = replace(worst, predictions=sum(counts), coverage=coverage)
        fitted = self._learner.limits(len(observations), objective, [own for own, _ in fits])
        assert fitted is not None
        return fitted, worst

    @cached_property
    def _quadrature(self) -> Quadrature:
        domain, rng = self._setup.domain, Stream.QUADRATURE.rng(self._setup.seed)
        with gp.single_threaded():
            return self._limits.quadrature(domain, *fine_sizes(domain), rng)

    @property
    def _assessed(self) -> Assessment:
        return Assessment(*self._quadrature.mean.T)

    def _model_of(self, output: str | None) -> MultiPosterior:
        limited = (own for limit, own in self._limits.limits if limit.name == output)
        return next(limited, self._posterior)

    def _gaps(self, x: Floats) -> tuple[Floats, Floats]:
        _, contest = self._limits.contest(x)
        return np.where(contest.any_allowed, contest.gap, np.nan), contest.variance

    def _options(self, x: Floats) -> Options:
        chance, contest = self._limits.contest(x)
        is_sure, gap = chance >= SURE, contest.gap.clip(0) * contest.any_allowed
        typical = float(np.abs(contest.gap).sum(0).mean()) / (len(gap) - 1) or 1.0
        costs = gap + ~is_sure * (1 + _BREAKING * (1 - chance)) * typical
        none = contest.any_allowed * (np.where(is_sure, gap, 0).max(0) + typical)
        zeros = np.zeros(len(x))
        return Options(
            (*self.alternatives, None),
            np.vstack([costs, none]),
            np.vstack([gap, zeros]),
            np.vstack([1 - chance, zeros]),
        )
