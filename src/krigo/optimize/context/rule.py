"""The run that most lowers the loss over all contexts.

As in a ranking, the targets are the gaps between the leaders and a few rivals, here in contexts
that are drawn afresh at each step. A limit counts as far as it holds a better rival back.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.feasibility import log_feasible
from krigo.models.lookahead import Targets
from krigo.models.stakes import loss_slope
from krigo.optimize.context.contests import Contests, leaders
from krigo.optimize.rules import AcquisitionRule, Progress, log_worth
from krigo.search.contexts import Contexts
from krigo.search.maximize import Scorer, Search
from krigo.space import PointIndex
from krigo.space.design import least_crowded

_CONTEXTS, _POINTS, _RIVALS = 32, 36, 3
_RANDOM_RUNS, _FINALISTS, _MOVES = 96, 4, 24


@dataclass(frozen=True, eq=False)
class ContextRule(AcquisitionRule):
    contexts: Contexts  # those that matter
    open: Contexts  # those in which the next run may be

    needs_feasible_site = False

    def score(self, model: FantasyModel, search: Search) -> Scorer:
        return self._worth(model, search.rng, math.nan)[0]

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        if len(scarce := self._under_scarce_labels(model, search, progress)):
            return np.asarray(least_crowded(search.space, scarce, 1, model.posterior.x)[0])
        rng, (worth, contenders) = search.rng, self._worth(model, search.rng, progress.group)
        if self.open is not self.contexts:
            z = self.open.draw(len(contenders), rng)
            contenders = self.open.join(contenders, z)
        t = np.vstack([contenders, self.open.sample(_RANDOM_RUNS, rng)])
        options, finalists = self.open.options(_MOVES, rng)[0], _FINALISTS
        for longest in (1.0, 0.3, 0.0):
            t = t[self.open.allows(t) & ~search.excluded(t)]
            t = t[np.argsort(-worth(t), kind="stable")[:finalists]] if len(t) else t
            if longest and len(t):
                steps = np.tile(np.geomspace(longest / 10, longest, _MOVES), (len(t), 1))
                moved = self.open.moved(t, steps, options, rng).reshape(-1, t.shape[1])
                t = np.vstack([t, self.open.shifted(moved, longest / 3, rng)])
        return t[0] if len(t) else None

    def _under_scarce_labels(
        self, model: FantasyModel, search: Search, progress: Progress
    ) -> Floats:
        """Points under labels with too few runs to show a shape that may be theirs alone."""
        sites, tasks = model.posterior.x, model.objective.spec.tasks
        if not tasks or self.open is not self.contexts:
            return sites[:0]
        least = min(
            2 * self.contexts.decisions.free.sum() + 2, progress.most_runs / 2 // len(tasks)
        )
        if not (is_scarce := tasks(np.unique(sites, axis=0)).sum(0) < least).any():
            return sites[:0]
        x = self.contexts.sample(_RANDOM_RUNS, search.rng)
        is_new = ~search.excluded(x) & ~PointIndex(sites)(x)
        return np.asarray(x[is_new & (tasks(x) @ is_scarce > 0)])

    def _worth(self, model: FantasyModel, rng: Generator, group: float) -> tuple[Scorer, Floats]:
        """The log of the fall in the loss from a run, and the points whose contests that is of."""
        model, z = _under_a_drawn_kernel(model, rng), self.contexts.draw(_CONTEXTS, rng)
        leading = leaders(model, self.contexts, z, rng, thorough=False)
        contests = Contests.around(leading, model, self.contexts, _POINTS, rng)
        chosen = np.arange(len(z))[:, None], contests.rivals(_RIVALS, rng)
        first, rivals = leading[0], contests.x[chosen].reshape(-1, leading[0].shape[1])
        (gap, sd), objective = (each[chosen] for each in contests.gaps), model.objective
        # The loss is in the user's units.
        stretch = 1 / objective.warp.slope(objective.warp.inverse(model.posterior.mean(first)))
        weight = np.exp(contests.log_chance[chosen]) * stretch[:, None]
        # A rival that is already ahead is held back by its limits alone.
        slopes = weight * contests.is_sure[:, None] * loss_slope(gap, sd * sd)
        gains = (weight * np.exp(contests.log_gain[chosen])).ravel()
        both, leader = (
            np.vstack([rivals, first]),
            len(rivals) + np.arange(len(z)).repeat(gap.shape[1]),
        )
        targets = [Targets.at(objective, model.posterior, both, slopes.ravel(), less=leader)]
        for own, limit in zip(model.surrogate.limited_models, model.limits, strict=True):
            view = limit.posterior.at(rivals)
            variance = view.variance + 10 * limit.posterior.prior.kernel.jitter
            room = limit.room(view.mean) / np.sqrt(variance)
            # The margin that a limit costs is in proportion to its sd.
            odds = np.exp(np.minimum(-0.5 * room**2 - log_feasible([limit])(rivals), 5))
            targets.append(Targets(own, view, limit.posterior, gains * odds / (2 * variance)))
        return log_worth(targets, model, group), np.vstack([first, rivals])


def _under_a_drawn_kernel(model: FantasyModel, rng: Generator) -> FantasyModel:
    """The rough one as often as it is probable.

    A smooth surface is best learned from far to either side, where no run would show a valley.
    """
    for rough, chance in model.objective.rougher:
        if rng.random() < chance:
            surrogate = replace(model.surrogate, models=[rough, *model.surrogate.models[1:]])
            return FantasyModel.of(surrogate, model.imputation, model.pending, model.replicates)
    return model
