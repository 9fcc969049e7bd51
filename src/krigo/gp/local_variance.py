"""Variances that follow how well a surface is predicted nearby.

A jump forces a rough kernel on a surface that is smooth elsewhere. One variance for the whole of
it is then far too low at the jump, and too high away from it.

Symbols
    r, s²   a site's leave-one-out residual, and the variance that the model gives it
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from krigo.arrays import Floats
from krigo.gp.posterior import Posterior
from krigo.gp.sites import Sites
from krigo.gp.views import RescaledPosterior

_NEIGHBOURS = 6
_LEAST_FACTOR = 1e-4


@dataclass(frozen=True, eq=False)
class LocalVariance:
    """A posterior with its own means, and variances corrected by the nearest sites' residuals."""

    posterior: Posterior
    tree: KDTree
    square: Floats  # r²
    expected: Floats  # s²

    @classmethod
    def of(cls, posterior: Posterior, sites: Sites) -> Self:
        residual, variance = posterior.leave_one_out()
        # One wild sample among a site's replicates is no fault of the surface.
        louder = np.maximum(sites.sample_variance() - posterior.prior.noise(sites.x), 0)
        return cls(posterior, KDTree(sites.x), residual**2, variance + louder / sites.size)

    @property
    def x(self) -> Floats:
        return self.posterior.x

    def mean(self, x: Floats) -> Floats:
        return self.posterior.mean(x)

    def leave_one_out(self) -> tuple[Floats, Floats]:
        return self.posterior.leave_one_out()

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.posterior.predict(x)
        return mean, self._corrected(x, variance)

    def at(self, x: Floats) -> RescaledPosterior:
        view = self.posterior.at(x)
        stretch = self._corrected(x, view.variance) / (view.variance + view.kernel.jitter)
        return RescaledPosterior(view, np.zeros(len(x)), np.ones(len(x)), stretch)

    def _corrected(self, x: Floats, variance: Floats) -> Floats:
        if len(self.x) < _NEIGHBOURS:
            return variance
        _, near = self.tree.query(x, _NEIGHBOURS)
        square, expected = self.square[near], self.expected[near]
        # So few residuals are small by chance, hence the 2; and one large one proves nothing.
        factor = np.clip(2 * square.sum(1) / expected.sum(1), _LEAST_FACTOR, 1)
        is_far = square > 4 * expected
        far = is_far.sum(1)
        misfit = (far > 1) * ((square - expected) * is_far).sum(1) / np.maximum(far, 1)
        return np.asarray(factor * variance + misfit)
