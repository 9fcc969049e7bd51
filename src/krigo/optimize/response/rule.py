"""The run that most lowers the doubt: of the whole surface, or of which inputs break a limit."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.lookahead import Targets
from krigo.models.minimum import TINY
from krigo.optimize.response.breaks import Breaks, least_room
from krigo.optimize.response.inputs import Inputs
from krigo.optimize.response.surrogate import ModalSurrogate
from krigo.optimize.rules import AcquisitionRule, Progress, log_worth
from krigo.search.maximize import Scorer, Search
from krigo.search.tails import RAREST

_TARGETS, _CANDIDATES, _ROWS = 400, 400, 10_000
_FEWEST_CHECKS, _MOST_CHECKS, _MOST_CORNERS = 8, 20, 64  # of the early ones
_EARLY, _LATER = 2, 9  # runs from one check to the next: at first, and after the early ones
_STEPS = 16  # from a far point to the centre
_SLIGHT, _SETTLED = 0.05, 0.01  # shares of the chance. Its integral errs by about the second.


@dataclass(frozen=True, eq=False)
class ExploreRule(AcquisitionRule):
    inputs: Inputs

    needs_feasible_site = False

    def score(self, model: FantasyModel, search: Search) -> Scorer:
        return self._worth(model, search.rng, math.nan)[0]

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        return _best(*self._worth(model, search.rng, progress.group), search)

    @abstractmethod
    def _worth(self, model: FantasyModel, rng: Generator, group: float) -> tuple[Scorer, Floats]:
        """The log of what a run gains, and the points that may be run."""


class SurfaceRule(ExploreRule):
    def _worth(self, model: FantasyModel, rng: Generator, group: float) -> tuple[Scorer, Floats]:
        (x, weight), output = self.inputs.sample(_TARGETS, rng), model.objective
        known = model.posterior.at(x)
        # The error counts in the output's units.
        weight = weight / output.warp.slope(output.warp.inverse(known.mean)) ** 2
        if model.surrogate.failure:
            weight = weight * np.exp(model.feasibility(x))
        targets = Targets(output, known, model.posterior, weight)
        return log_worth([targets], model, group), self.inputs.draws(_CANDIDATES, rng)


@dataclass(frozen=True, eq=False)
class BoundaryRule(ExploreRule):
    tolerance: float = math.inf

    @property
    def early_checks(self) -> int:
        """In a few inputs, two for each enclose the centre. In many, each has its chance of a find.

        That is about a fifth, so twenty miss a flat way to fail about once in a hundred. Without
        tails, only one corner in thirty may lie beyond it, and it takes 64 to miss as seldom.
        """
        with_tails = min(2 * int(self.inputs.space.free.sum()), _MOST_CHECKS)
        return max(_FEWEST_CHECKS, with_tails, min(1 << self.inputs.bounded, _MOST_CORNERS))

    @property
    def least_checks(self) -> int:
        """Before a tolerance is met. A steep bowl can hide from all but one corner in thirty."""
        corners = 1 << int(self.inputs.space.free.sum()) if self.inputs.have_scores else 0
        return max(self.early_checks, min(corners, _MOST_CORNERS // 2))

    @property
    def checked_within(self) -> int:
        """The runs in which all of those have had their turn."""
        return self.early_checks * _EARLY + (self.least_checks - self.early_checks) * _LATER

    def propose_locally(
        self, model: FantasyModel, search: Search, progress: Progress
    ) -> tuple[Floats, str] | None:
        """A check at its turn, or whenever the known ways to fail leave nothing to learn.

        A model that has learned one way to fail is sure of itself, and never looks for another.
        """
        surrogate, rng = model.surrogate, search.rng
        assert isinstance(surrogate, ModalSurrogate)
        breaks = Breaks.of(model.limits, self.inputs, rng)
        checks = (surrogate.runs.origin == "check").sum()
        is_due = progress.started % (_EARLY if checks < self.early_checks else _LATER) == 0
        if not is_due and progress.started % _LATER != 1:  # the boundary keeps a turn too
            error = breaks.error(surrogate.rivalled, surrogate.runs.x, rng)
            is_awaited = checks < self.least_checks and self.tolerance < math.inf
            is_due = error < (self.tolerance if is_awaited else min(_SETTLED, self.tolerance))
        if is_due and (x := self._check(model, breaks.estimate, search)) is not None:
            return x, "check"
        x = _best(*self._worth_among(breaks, model, rng, progress.group), search)
        return None if x is None else (x, "model")

    def _check(self, model: FantasyModel, chance: float, search: Search) -> Floats | None:
        """The point furthest from any other check that seems safe and may yet matter."""
        if self.inputs.have_scores:
            t = self._far_points(model, chance, search.rng)
        else:
            t = self.inputs.sample(_ROWS, search.rng)[0]
        is_open = (least_room(model.limits, t) > 0) & ~search.excluded(t)
        # Other runs lie further in, and say nothing of what is beyond: they place only the first.
        runs = model.surrogate.runs
        is_check = runs.origin == "check"
        repels = is_check if is_check.any() else runs.origin != "initial"
        others = np.vstack([runs.x[repels], model.pending])
        gap = cdist(t, others if len(others) else runs.x).min(1) * is_open
        return t[gap.argmax()] if gap.any() else None

    def _far_points(self, model: FantasyModel, chance: float, rng: Generator) -> Floats:
        """Points on the cube of normal scores whose faces each cut off a slight part of the chance.

        Along any direction its corners spread with an sd of that distance, so each lies beyond a
        plane that matters about one time in six, however many inputs there are.
        """
        space, reach = self.inputs.space, -ndtri(np.clip(_SLIGHT * chance, RAREST, 0.01))
        z = reach * rng.normal(0, 3, (_CANDIDATES, space.dimension)).clip(-1, 1)
        # Those that seem to break a limit are drawn in until they no longer do.
        rays = np.array([space.from_scores(share * z) for share in np.linspace(1, 0, _STEPS)])
        steps = np.array([least_room(model.limits, each) > 0 for each in rays]).argmax(0)
        return np.asarray(rays[steps, range(len(z))])

    def _worth(self, model: FantasyModel, rng: Generator, group: float) -> tuple[Scorer, Floats]:
        return self._worth_among(Breaks.of(model.limits, self.inputs, rng), model, rng, group)

    def _worth_among(
        self, breaks: Breaks, model: FantasyModel, rng: Generator, group: float
    ) -> tuple[Scorer, Floats]:
        rows, weight = breaks.contested(rng)
        x = breaks.x[rows]
        views = [limit.posterior.at(x) for limit in model.limits]
        variance = np.array([view.variance + view.kernel.jitter for view in views])
        each = zip(model.limits, views, strict=True)
        u = np.array([limit.room(view.mean) for limit, view in each]) / np.sqrt(variance)
        # A point's doubt counts by the share of its variance that a run removes, and by the chance
        # that the other limits hold there.
        holds = ndtr(u).clip(1e-100)
        slopes = weight * ndtr(-np.abs(u)) / variance * (holds.prod(0) / holds)
        parts = model.surrogate.limited_models, views, model.limits, slopes
        targets = [Targets(m, v, own.posterior, s) for m, v, own, s in zip(*parts, strict=True)]
        assert isinstance(model.surrogate, ModalSurrogate)
        if not (rivals := model.surrogate.rivals):
            return log_worth(targets, model, group), x

        def worth(t: Floats) -> Floats:
            # A run teaches a mode only if that is the lowest there.
            each = np.array([log_worth([own], model, group)(t) for own in targets])
            mean, variance = np.swapaxes([own.posterior.predict(t) for own in targets], 0, 1)
            for own, other in rivals:
                sd = np.sqrt(variance[own] + variance[other] + TINY)
                each[own] += log_ndtr((mean[other] - mean[own]) / sd)
            return np.asarray(logsumexp(each, axis=0))

        tried = np.vstack([model.surrogate.runs.x, model.pending])
        if len(untried := breaks.untried(model.surrogate.rivalled, tried, rng)):
            return worth, untried
        if breaks.z is None:
            return worth, x
        # That is likelier beyond its boundary.
        z = breaks.z[rows]
        further = (rng.uniform(1, 3, (len(z), 1)) * z).clip(-abs(z).max(), abs(z).max())
        return worth, np.vstack([x, self.inputs.space.from_scores(further)])


def _best(worth: Scorer, t: Floats, search: Search) -> Floats | None:
    t = t[~search.excluded(t)]
    return t[worth(t).argmax()] if len(t) else None
