"""A coarse model of the outputs over the whole space, for finding the basin that holds the data.

The misfit is a poor guide there. At a wrong frequency or position it is least with no signal at
all, where a run shows nothing. So the survey compares shapes, and keeps to the data's size.

Symbols
    shape   weighted outputs less each series' mean, scaled to a length of 1
    ρ       a shape's correlation with that of the data, which is about 1 in the right basin
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.calibration.basin import Basin
from krigo.calibration.emulator import Emulator
from krigo.calibration.runs import Parameters, Runs
from krigo.gp.hyperparameters import MapFit
from krigo.gp.kernel import SMOOTH
from krigo.gp.priors import SHORT_LENGTH
from krigo.models.fantasy import fantasize
from krigo.space import PointIndex

_MOST_SITES, _MOST_FITTED = 400, 100
_MIXTURES = 16  # of a shape's values, on which the kernel is fitted
_FLAT = 1e-9  # outputs that vary this much less than the data have no shape
_DETAIL = 0.01  # the share of a shape that is left to the basin's model
_LEAST_CHANGE = 0.1  # a variance: shapes that differ by less hide no other basin
_CANDIDATES, _LEADERS, _MOVES = 1000, 10, (0.1, 0.05)
_FREEDOM = 4  # of ρ's law, which is Student's since a few runs set its variance
_SIZE_TOLERANCE = 0.1  # a variance, in units of the data's own size


@dataclass(frozen=True, eq=False)
class Survey:
    parameters: Parameters
    x: Floats  # of the runs
    has_shape: Bools
    correlations: Floats  # ρ, of the runs that have a shape
    sizes: Floats  # their length and their series' means, less those of the data
    model: gp.Posterior  # of ρ. Its variance is that of a whole shape.

    @classmethod
    def of(cls, basin: Basin) -> Self | None:
        """None if there are no shapes to compare. The basin only weighs the series."""
        runs, observed = basin.runs, basin.observed
        rows = np.flatnonzero(runs.ok)
        rows = rows[:: -(-len(rows) // _MOST_SITES)]
        data = observed.values / observed.units
        y = np.vstack([data, data + observed.errors(runs.curves_of(rows))]) * basin.weights
        means = observed.totals(y) / observed.counts
        y -= np.repeat(means, observed.counts, axis=1)
        lengths = np.linalg.norm(y, axis=1, keepdims=True)
        has_shape = lengths[1:, 0] > _FLAT * lengths[0]
        if not lengths[0] or has_shape.sum() < 2:
            return None
        x, shapes = runs.x[rows[has_shape]], y[1:][has_shape] / lengths[1:][has_shape]
        correlations = shapes @ y[0] / lengths[0]
        sizes = np.hstack([lengths, means * np.sqrt(observed.counts)]) / lengths[0]
        sizes = np.arcsinh(sizes[1:][has_shape] - sizes[0])  # which tames wild runs
        prior = _prior_of(x, shapes, is_noisy=bool(runs.is_noisy))
        model = prior.condition(gp.Sites.from_samples(x, correlations))
        return cls(basin.parameters, runs.x[rows], has_shape, correlations, sizes, model)

    def likeliest(self, runs: Runs, rng: Generator) -> Floats | None:
        """The new point at which the model most probably gives the data."""
        model, reach = fantasize(self.model, runs.x[runs.is_pending]), self.parameters.reach

        def costs(t: Floats) -> Floats:
            is_open = runs.may_succeed(t) & self._may_have_shape(t) & ~PointIndex(runs.x)(t)
            return np.where(is_open, self._cost(model, t), np.inf)

        cost = costs(t := self.parameters.draws(_CANDIDATES, rng))
        for move in _MOVES:
            near = rng.normal(t[cost.argsort()[:_LEADERS]].repeat(30, 0), move)
            near = near.clip(0.5 - reach, 0.5 + reach)
            t, cost = np.vstack([t, near]), np.append(cost, costs(near))
        return t[cost.argmin()] if np.isfinite(cost.min()) else None

    def may_hide_a_fit(self, rng: Generator) -> bool:
        """Whether the shape is mostly unknown over more of the prior than an interval omits."""
        variance = self.model.predict(self.parameters.draws(_CANDIDATES, rng))[1]
        # Runs that crowd together show little of how far shapes can differ.
        whole = np.clip(self.model.prior.kernel.variance, _LEAST_CHANGE, 1)
        return bool(np.mean(variance > whole / 2) > 0.1)

    def _cost(self, model: gp.Posterior, t: Floats) -> Floats:
        """−2 log of the prior, and of the density of ρ = 1 and of the data's size."""
        kernel, squares = model.prior.kernel, self.correlations**2
        mean, variance = model.predict(t)
        # ρ swings widely only near the right basin, as when a phase alone is wrong. So its variance
        # follows the ρ² of the runs nearby, among which a typical one counts as half a run.
        nearness = np.exp(-kernel.metric(t, self.x[self.has_shape]) / 2)
        swing = (nearness @ squares + squares.mean() / 2) / (nearness.sum(1) + 0.5)
        variance = swing * variance / kernel.variance + _DETAIL / 10
        size, doubt = self._size_model.model.predict(t)
        of_size = (size**2 / (doubt + _SIZE_TOLERANCE)).sum(1)
        of_shape = (_FREEDOM + 1) * np.log1p((1 - mean) ** 2 / variance / _FREEDOM) + np.log(
            variance
        )
        return np.asarray(of_shape + of_size + self.parameters.penalty(t))

    @cached_property
    def _size_model(self) -> Emulator:
        return Emulator.fit(self.x[self.has_shape], self.sizes, is_noisy=True)

    def _may_have_shape(self, t: Floats) -> Bools:
        """Whether the nearest run has one."""
        return np.asarray(self.has_shape[cdist(t, self.x).argmin(1)])


def _prior_of(x: Floats, shapes: Floats, *, is_noisy: bool) -> gp.Prior:
    """Every output shows how fast shapes change, which ρ alone would not."""
    mixed = shapes @ np.random.default_rng(0).choice([-1.0, 1.0], (shapes.shape[1], _MIXTURES))
    sites = gp.Sites(x, np.ones(len(x)), mixed, np.zeros(len(x))).thinned(_MOST_FITTED)
    spec = gp.ModelSpec(
        np.zeros(x.shape[1], bool), SMOOTH, bends=False, length=SHORT_LENGTH, precision=0.1
    )
    noise = None if is_noisy else gp.Constant(_DETAIL)
    return MapFit(spec, sites, gp.Constant(0.0), 1.0).solve(noise, "typical")
