"""The next run of a trade-off: the one expected to add most to the hypervolume."""

from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.warp import Scale, Warp
from krigo.optimize.front.improvement import HypervolumeImprovement
from krigo.optimize.front.region import Region, is_undominated
from krigo.optimize.rules import AcquisitionRule, Progress
from krigo.search.maximize import Search

_MOST_BOXES = 200
# How far the reference lies beyond the front, in its ranges. A wide margin draws runs to the ends,
# which a narrow one may never find. Under noise the ends are partly luck.
_MARGIN, _NOISY_MARGIN = 1.0, 0.2
STATED_MARGIN = 0.1  # that of the hypervolume which a result states
_REACH = 3.0  # how far a new point may lead the front, in the results' spreads


@dataclass(frozen=True, eq=False)
class HypervolumeRule(AcquisitionRule):
    thresholds: Floats  # the worst value of interest in each objective, or NaN

    def score(self, model: FantasyModel, search: Search) -> HypervolumeImprovement:
        return self._improvement(model, search)[0]

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        found = search.maximize(*self._improvement(model, search))
        return None if found is None else found[0]

    def _improvement(
        self, model: FantasyModel, search: Search
    ) -> tuple[HypervolumeImprovement, Floats]:
        """The score, and the points of the front."""
        surrogate, objectives = model.surrogate, model.surrogate.objectives
        pending = model.pending[model.feasibility(model.pending) > np.log(0.5)]
        x = np.vstack([model.objective.sites.x[model.feasible], pending])
        models = list(zip(model.posteriors, [own.warp for own in objectives], strict=True))
        y = np.column_stack([warp.inverse(posterior.mean(x)) for posterior, warp in models])
        front = is_undominated(y)
        x, y = x[front], y[front]
        spread = np.array([own.data.spread() or 1.0 for own in objectives])
        given = self.thresholds / surrogate.runs.unit[: len(objectives)]
        high = reference(y, spread, given, _NOISY_MARGIN if surrogate.is_noisy else _MARGIN)
        lowest = np.minimum(y.min(0), high) - _REACH * spread
        low = np.array(
            [_above_floor(own, warp) for own, (_, warp) in zip(lowest, models, strict=True)]
        )
        region = Region.between(low, np.maximum(high, low + 1e-6 * spread))
        for point in y[np.lexsort(y.T[::-1])]:
            region = region.without(point, _MOST_BOXES, search.rng)
        if not len(region.weight):
            region = Region.between(low, low + 1e-6 * spread)
        return HypervolumeImprovement.of(region, models, model.feasibility), x


def reference(front: Floats, spread: Floats, given: Floats, margin: float) -> Floats:
    """The given values, or else a little worse than the front's worst."""
    within = front[~(front > given).any(1)]
    front = within if len(within) else front
    ranges = np.ptp(front, axis=0)
    ranges = np.where(ranges > 1e-9 * spread, ranges, spread)
    return np.where(np.isnan(given), front.max(0) + margin * ranges, given)


def _above_floor(value: float, warp: Scale) -> float:
    """A logarithm or a link has a least value."""
    if isinstance(warp, Warp):
        return max(value, warp.origin - 0.999 * warp.unit) if warp.kind == "log" else value
    return float(warp.inverse(warp(np.array([value])))[0])
