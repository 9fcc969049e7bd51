"""The expected improvement of the hypervolume, for independent models on any scales.

    EHVI = Σ over boxes Π over objectives ∫ P(f < t) dt, from the box's low side to its high one.

With a warp w, P(f < t) = Φ((w(t) − m)/s). Between close knots w is all but straight, and the
integral is (Δt/Δw) Δψ, where ψ(w) = s φ(z) + (w − m) Φ(z) for z = (w − m)/s.

Symbols
    p, b, k     points, boxes, and an objective's knots
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from krigo import gp
from krigo.arrays import Floats, Ints
from krigo.gp.normal import log_density
from krigo.models.warp import Scale, Warp
from krigo.optimize.front.region import Region
from krigo.search.maximize import Score

_EXTRA_KNOTS = 12  # of a curved scale
_TINY = 1e-300


class Sides(NamedTuple):
    """One objective's sides of all boxes."""

    posterior: gp.Posterior
    knots: Floats  # (k,) w(t)
    stretch: Floats  # (k − 1,) Δt/Δw
    low: Ints  # (b,) among the knots
    high: Ints

    @classmethod
    def of(cls, posterior: gp.Posterior, warp: Scale, low: Floats, high: Floats) -> Self:
        t = np.unique([low, high])
        if not (isinstance(warp, Warp) and warp.kind == "linear"):
            between = warp.inverse(np.linspace(warp(t[0]), warp(t[-1]), _EXTRA_KNOTS + 2)[1:-1])
            t = np.union1d(t, between.clip(t[0], t[-1]))
        knots = warp(t)
        steps = np.diff(knots)
        stretch = np.divide(np.diff(t), steps, out=np.zeros(len(steps)), where=steps > 0)
        return cls(posterior, knots, stretch / (t[-1] - t[0]), *t.searchsorted([low, high]))

    def integrals(self, mean: Floats, variance: Floats, *, with_slopes: bool) -> list[Floats]:
        """(p, b), and perhaps its derivatives in the mean and in the variance."""
        sd = np.sqrt(variance + 0.1 * self.posterior.prior.kernel.jitter)[:, None]
        z = ((self.knots - mean[:, None]) / sd).clip(-37)
        below, density = ndtr(z), np.exp(log_density(np.minimum(z, 37)))
        at_knots = [sd * (density + z * below), *[-below, density / (2 * sd)] * with_slopes]
        totals = [(np.diff(own) * self.stretch).cumsum(1) for own in at_knots]
        totals = [np.column_stack([np.zeros(len(z)), total]) for total in totals]
        return [total[:, self.high] - total[:, self.low] for total in totals]


@dataclass(frozen=True, eq=False)
class HypervolumeImprovement(Score):
    """Its logarithm, as a share of the region's bounding box, plus the terms."""

    sides: Sequence[Sides]
    weight: Floats

    @classmethod
    def of(
        cls, region: Region, models: Sequence[tuple[gp.Posterior, Scale]], others: Score
    ) -> Self:
        each = zip(models, region.low.T, region.high.T, strict=True)
        return cls(others.terms, [Sides.of(*own, *ends) for own, *ends in each], region.weight)

    @property
    def sites(self) -> Floats:
        return self.sides[0].posterior.x

    def __call__(self, x: Floats) -> Floats:
        total = np.empty(len(x))
        for rows in np.array_split(np.arange(len(x)), 1 + len(x) * len(self.weight) // 2**17):
            product = self.weight
            for own in self.sides:
                product = (
                    product * own.integrals(*own.posterior.predict(x[rows]), with_slopes=False)[0]
                )
            total[rows] = product.sum(1)
        return np.asarray(np.log(total.clip(_TINY)) + super().__call__(x))

    def with_gradient(self, x: Floats) -> tuple[Floats, Floats]:
        beliefs = [own.posterior.predict_with_gradient(x) for own in self.sides]
        each = zip(self.sides, beliefs, strict=True)
        parts = [
            own.integrals(mean, variance, with_slopes=True) for own, (mean, variance, *_) in each
        ]
        lengths, gradient = np.array([part[0] for part in parts]), np.zeros(x.shape)
        for j, ((_, by_mean, by_variance), belief) in enumerate(zip(parts, beliefs, strict=True)):
            rest = self.weight * np.delete(lengths, j, 0).prod(0)
            gradient += (rest * by_mean).sum(1)[:, None] * belief[2]
            gradient += (rest * by_variance).sum(1)[:, None] * belief[3]
        total = (lengths.prod(0) @ self.weight).clip(_TINY)
        value, slope = super().with_gradient(x)
        return value + np.log(total), slope + gradient * (total > 1e-250)[:, None] / total[:, None]
