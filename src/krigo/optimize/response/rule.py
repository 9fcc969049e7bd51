"""The run that most lowers the doubt: of the whole surface, or of which inputs break a limit."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.lookahead import Targets
from krigo.optimize.response.breaks import Breaks
from krigo.optimize.response.inputs import Inputs
from krigo.optimize.rules import AcquisitionRule, Progress, log_worth
from krigo.search.maximize import Scorer, Search
from krigo.search.tails import RAREST

_TARGETS, _CANDIDATES, _ROWS = 400, 400, 10_000
CHECK_EVERY, _EARLY_CHECKS = 3, 8  # runs, and the checks after which they come a third as often
_SLIGHT = 0.05  # a share of the chance


@dataclass(frozen=True, eq=False)
class ExploreRule(AcquisitionRule):
    inputs: Inputs

    needs_feasible_site = False

    def score(self, model: FantasyModel, search: Search) -> Scorer:
        return log_worth(self._targets(model, search.rng)[0], model, math.nan)

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        targets, t = self._targets(model, search.rng)
        if not len(t := t[~search.excluded(t)]):
            return None
        return np.asarray(t[log_worth(targets, model, progress.group)(t).argmax()])

    @abstractmethod
    def _targets(self, model: FantasyModel, rng: Generator) -> tuple[list[Targets], Floats]:
        """With the points that may be run to learn of them."""


class SurfaceRule(ExploreRule):
    def _targets(self, model: FantasyModel, rng: Generator) -> tuple[list[Targets], Floats]:
        (x, weight), output = self.inputs.sample(_TARGETS, rng), model.objective
        known = model.posterior.at(x)
        # The error counts in the output's units.
        weight = weight / output.warp.slope(output.warp.inverse(known.mean)) ** 2
        if model.surrogate.failure:
            weight = weight * np.exp(model.feasibility(x))
        targets = Targets(output, known, model.posterior, weight)
        return [targets], self.inputs.draws(_CANDIDATES, rng)


class BoundaryRule(ExploreRule):
    def propose_locally(
        self, model: FantasyModel, search: Search, progress: Progress
    ) -> tuple[Floats, str] | None:
        """Now and then, the point furthest from any run that seems safe and may yet matter.

        A model that has learned one way to fail is sure of itself, and never looks for another.
        """
        runs, space, rng = model.surrogate.runs, self.inputs.space, search.rng
        checks = int((runs.origin == "check").sum())
        if progress.started % (CHECK_EVERY * (1 + 2 * (checks >= _EARLY_CHECKS))):
            return None
        if not self.inputs.have_scores:
            t = self.inputs.sample(_ROWS, rng)[0]
        else:
            # All that lies beyond a plane at this distance is a slight part of the chance.
            chance = Breaks.of(model.limits, self.inputs, rng).estimate
            radius = -ndtri(np.clip(_SLIGHT * chance, RAREST, 0.01))
            z = rng.standard_normal((_CANDIDATES, space.dimension))
            t = space.from_scores(radius * z / np.linalg.norm(z, axis=1, keepdims=True))
        is_safe = np.all([own.room(own.posterior.mean(t)) > 0 for own in model.limits], 0)
        # The design lies further in, and says nothing of what is beyond it.
        others = np.vstack([runs.x[runs.origin != "initial"], model.pending])
        gap = cdist(t, others if len(others) else runs.x).min(1) * is_safe
        return (t[gap.argmax()], "check") if gap.any() else None

    def _targets(self, model: FantasyModel, rng: Generator) -> tuple[list[Targets], Floats]:
        x, weight = Breaks.of(model.limits, self.inputs, rng).contested(rng)
        views = [limit.posterior.at(x) for limit in model.limits]
        variance = np.array([view.variance + view.kernel.jitter for view in views])
        each = zip(model.limits, views, strict=True)
        u = np.array([limit.room(view.mean) for limit, view in each]) / np.sqrt(variance)
        # A point's doubt counts by the share of its variance that a run removes, and by the chance
        # that the other limits hold there.
        holds = ndtr(u).clip(1e-100)
        slopes = weight * ndtr(-np.abs(u)) / variance * (holds.prod(0) / holds)
        parts = model.surrogate.limited_models, views, model.limits, slopes
        return [Targets(m, v, own.posterior, s) for m, v, own, s in zip(*parts, strict=True)], x
