"""The model of one output: its warp and kernel, chosen by evidence, and its posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from krigo import gp
from krigo.arrays import Floats
from krigo.optimize.warp import Warp
from krigo.space import PointIndex

_SHAPES = [("matern52", "constant"), ("squared-exponential", "constant"), ("matern52", "quadratic")]
# On a log scale, noise this large makes the median, which is modelled, stray from the mean.
_MOST_LOG_NOISE = 0.1
# A site predicted this well from the others, relative to the values' spread, rules noise out.
_EVIDENTLY_EXACT = 3e-3


class Fit(NamedTuple):
    """Hyperparameters, on the scale of one of an output's candidate warps."""

    warp: int
    model: gp.ModelSpec
    prior: gp.Prior


def fit_surface(
    model: gp.ModelSpec,
    warps: Sequence[Warp],
    sites: gp.Sites,
    earlier: Fit | None,
    *,
    compare: bool,
) -> Fit:
    """Fit the likeliest of the warps, of which the first is the mildest.

    With `compare`, try each family of kernel too; otherwise keep the model's, or the earlier one.
    """
    sites = sites.thinned(gp.MOST_FITTED_SITES)

    def attempt(warp: int, shape: tuple[str, Any], start: gp.Start) -> tuple[float, Fit]:
        own, warped = replace(model, family=shape[0], trend=shape[1]), warps[warp].apply(sites)
        prior = gp.fit(own, warped, start=start)
        evidence = gp.log_evidence(prior.condition(warped), warped)
        evidence += float(sites.size @ np.log(warps[warp].slope(sites.mean)))
        noise = float(np.sqrt(prior.noise(sites.x).mean())) / warps[warp].gain
        if warp and noise > _MOST_LOG_NOISE and model.noise == "auto":
            evidence = -np.inf
        return evidence, Fit(warp, own, prior)

    def best(attempts: list[tuple[float, Fit]]) -> Fit:
        return max(attempts, key=lambda attempt: attempt[0])[1]

    if earlier is None:
        earlier = best(
            [attempt(warp, (model.family, model.trend), None) for warp in {0, len(warps) // 2}]
        )
    warp = _likeliest(warps, sites, earlier)
    shape = earlier.model.family, earlier.model.trend
    attempts = [attempt(warp, shape, earlier.prior)]
    if attempts[0][0] == -np.inf:
        warp, attempts = 0, [attempt(0, shape, earlier.prior)]
    if compare:
        # A polynomial is one only on the output's own scale, and its fit lies far from the others.
        rivals = {(warp, _SHAPES[0]), (warp, _SHAPES[1]), (0, _SHAPES[1]), (0, _SHAPES[2])}
        attempts += [
            attempt(*rival, earlier.prior if rival[0] == warp else "typical")
            for rival in sorted(rivals - {(warp, shape)})
        ]
    return best(attempts)


def _likeliest(warps: Sequence[Warp], sites: gp.Sites, fit: Fit) -> int:
    """Compare all the warps under one factorisation, each at its own best overall variance."""
    if len(warps) == 1:
        return 0
    factor = fit.prior.condition(warps[fit.warp].apply(sites)).factor
    values = np.array([warp(sites.mean) for warp in warps]).T
    whitened = solve_triangular(factor, values - np.median(values, 0), lower=True)
    # log likelihood = −(n/2) log Σ w² + Σ log slope + constant
    misfit = 0.5 * len(values) * np.log((whitened**2).sum(0) + 1e-300)
    return int(np.argmax([np.log(warp.slope(sites.mean)).sum() for warp in warps] - misfit))


@dataclass(frozen=True, eq=False)
class Surface:
    warp: Warp
    fit: Fit
    sites: gp.Sites  # warped
    declared_exact: bool | None = None

    @cached_property
    def posterior(self) -> gp.Posterior:
        return gp.condition(self.fit.model, self.fit.prior, self.sites)

    @cached_property
    def exact(self) -> bool | None:
        """Whether a point always gives the same value; None if nothing shows it either way."""
        if self.declared_exact is not None:
            return self.declared_exact
        if self.sites.scatter.any():
            return False
        count, repeats = len(self.sites.x), self.sites.size.sum() - len(self.sites.x)
        # An output with few distinct values, such as a count, may well repeat one by chance.
        distinct = len(np.unique(self.sites.mean))
        if distinct > max(2, 0.7 * count) and repeats >= (1 if count >= 5 else 8):
            return True
        if distinct < 5:
            return None
        doubt = self.posterior.leave_one_out()[1].min(), self.fit.prior.noise(self.sites.x).max()
        return True if max(doubt) < (_EVIDENTLY_EXACT * self.sites.spread()) ** 2 else None

    def quantiles(self, x: Floats, z: Sequence[float]) -> Floats:
        """The values z sds above the mean on the model's scale, in the output's units."""
        mean, variance = self.posterior.predict(x)
        if self.exact:
            # Without noise, the fit's noise is roughness: part of the surface, and seen at sites.
            site = PointIndex(self.sites.x).find(x)
            mean = np.where(site >= 0, self.sites.mean[site], mean)
            variance = np.where(site >= 0, 0, variance + self.fit.prior.noise(x))
        return self.warp.inverse(mean + np.reshape(z, (-1, 1)) * np.sqrt(variance))
