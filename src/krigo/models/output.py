"""The model of one output: its warp and kernel, chosen by evidence, and its posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy.linalg import solve_triangular

from krigo import gp
from krigo.arrays import Floats
from krigo.space import PointIndex

# Kernels to compare, each as a family and a trend.
_MATERN, _QUADRATIC = ("matern52", "constant"), ("matern52", "quadratic")
_SMOOTH = "squared-exponential", "constant"
# On a log scale, noise this large makes the median, which is modelled, stray from the mean.
_MOST_LOG_NOISE = 0.1
# A site predicted this well from the others, relative to the values' spread, rules noise out.
_NEGLIGIBLE_ERROR = 3e-3


@dataclass(frozen=True)
class Warp:
    """z = gain·g((y − origin)/unit), where g is the identity, log(1 + ·) or asinh."""

    kind: Literal["linear", "log", "asinh"] = "linear"
    origin: float = 0.0
    unit: float = 1.0
    gain: float = 1.0

    def __call__(self, y: Floats) -> Floats:
        t = (y - self.origin) / self.unit
        if self.kind == "linear":
            return self.gain * t
        return np.asarray(self.gain * (np.log1p(t) if self.kind == "log" else np.arcsinh(t)))

    def inverse(self, z: Floats) -> Floats:
        t = z / self.gain
        if self.kind != "linear":
            t = (np.expm1 if self.kind == "log" else np.sinh)(np.clip(t, -300, 300))
        return self.origin + self.unit * t

    def slope(self, y: Floats) -> Floats:
        t = (y - self.origin) / self.unit
        bend = {"linear": np.ones_like(t), "log": 1 + t, "asinh": np.hypot(1, t)}[self.kind]
        return np.asarray(self.gain / self.unit / bend)

    def apply(self, sites: gp.Sites) -> gp.Sites:
        scatter = (np.sqrt(sites.scatter) * self.slope(sites.mean)) ** 2
        return sites._replace(mean=self(sites.mean), scatter=scatter)

    def standardising(self, sites: gp.Sites) -> Self:
        """The same shape, with the gain that gives these sites a spread of 1."""
        return replace(self, gain=self.gain / (self.apply(sites).spread() or 1.0))


@dataclass(frozen=True, eq=False)
class OutputModel:
    """A Gaussian process of one output, on the scale of a warp."""

    spec: gp.ModelSpec
    warp: Warp
    prior: gp.Prior
    data: gp.Sites  # in the output's units
    declared_deterministic: bool | None = None

    @classmethod
    def fit(cls, spec: gp.ModelSpec, data: gp.Sites, warp: Warp, start: gp.Start = None) -> Self:
        prior = gp.fit(spec, warp.apply(data), start=start)
        assert isinstance(prior, gp.Prior), "a warp takes the place of a link"
        return cls(spec, warp, prior, data)

    @cached_property
    def sites(self) -> gp.Sites:
        """The data on the model's scale."""
        return self.warp.apply(self.data)

    @cached_property
    def posterior(self) -> gp.Posterior:
        return gp.condition(self.spec, self.prior, self.sites)

    @cached_property
    def evidence(self) -> float:
        """The log likelihood of the data in their own units, so that warps can be compared."""
        jacobian = float(self.data.size @ np.log(self.warp.slope(self.data.mean)))
        return gp.log_evidence(self.posterior, self.sites) + jacobian

    @cached_property
    def deterministic(self) -> bool | None:
        """Whether a point always gives the same value; None if nothing shows it either way."""
        if self.declared_deterministic is not None:
            return self.declared_deterministic
        if self.sites.scatter.any():
            return False
        count, repeats = len(self.sites.x), self.sites.size.sum() - len(self.sites.x)
        # An output with few distinct values, such as a count, may well repeat one by chance.
        distinct = len(np.unique(self.sites.mean))
        if distinct > max(2, 0.7 * count) and repeats >= (1 if count >= 5 else 8):
            return True
        if distinct < 5:
            return None
        errors = self.posterior.leave_one_out()[1].min(), self.prior.noise(self.sites.x).max()
        return True if max(errors) < (_NEGLIGIBLE_ERROR * self.sites.spread()) ** 2 else None

    def quantiles(self, x: Floats, z: Sequence[float]) -> Floats:
        """The values z sds above the mean on the model's scale, in the output's units."""
        mean, variance = self.posterior.predict(x)
        if self.deterministic:
            # Without noise, the fit's noise is roughness: part of the surface, and seen at sites.
            site = PointIndex(self.sites.x).find(x)
            mean = np.where(site >= 0, self.sites.mean[site], mean)
            variance = np.where(site >= 0, 0, variance + self.prior.noise(x))
        return self.warp.inverse(mean + np.reshape(z, (-1, 1)) * np.sqrt(variance))


class WarpedPrior(NamedTuple):
    """Hyperparameters, on the scale of one of an output's candidate warps."""

    warp: int
    spec: gp.ModelSpec
    prior: gp.Prior


def fit_likeliest(
    spec: gp.ModelSpec,
    warps: Sequence[Warp],
    data: gp.Sites,
    earlier: WarpedPrior | None = None,
    *,
    compare_kernels: bool = False,
) -> WarpedPrior:
    """Fit under the likeliest of the warps, of which the first is the mildest.

    Unless kernels are to be compared, that of the spec or of the earlier fit is kept.
    """
    data = data.thinned(gp.MOST_FITTED_SITES)

    def scored(warp: int, kernel: tuple[str, Any], start: gp.Start) -> gp.Scored[WarpedPrior]:
        variant = replace(spec, family=kernel[0], trend=kernel[1])
        model = OutputModel.fit(variant, data, warps[warp], start)
        noise = float(np.sqrt(model.prior.noise(data.x).mean())) / model.warp.gain
        is_biased = warp and noise > _MOST_LOG_NOISE and spec.noise == "auto"
        evidence = -np.inf if is_biased else model.evidence
        return gp.Scored(WarpedPrior(warp, variant, model.prior), evidence)

    if earlier is None:
        first = (scored(warp, (spec.family, spec.trend), None) for warp in {0, len(warps) // 2})
        earlier = gp.select(*first).model
    warp, kernel = _likeliest_warp(warps, data, earlier), (earlier.spec.family, earlier.spec.trend)
    best = scored(warp, kernel, earlier.prior)
    if best.evidence == -np.inf:
        warp, best = 0, scored(0, kernel, earlier.prior)
    if not compare_kernels:
        return best.model
    # A polynomial is one only on the output's own scale, and its fit lies far from the others.
    rivals = {(warp, _MATERN), (warp, _SMOOTH), (0, _SMOOTH), (0, _QUADRATIC)} - {(warp, kernel)}
    fits = (scored(w, k, earlier.prior if w == warp else "typical") for w, k in sorted(rivals))
    return gp.select(best, *fits).model


def _likeliest_warp(warps: Sequence[Warp], sites: gp.Sites, fit: WarpedPrior) -> int:
    """Compare all the warps under one factorisation, each at its own best overall variance."""
    if len(warps) == 1:
        return 0
    factor = fit.prior.condition(warps[fit.warp].apply(sites)).factor
    values = np.array([warp(sites.mean) for warp in warps]).T
    whitened = solve_triangular(factor, values - np.median(values, 0), lower=True)
    # log likelihood = −(n/2) log Σ w² + Σ log slope + constant
    misfit = 0.5 * len(values) * np.log((whitened**2).sum(0) + 1e-300)
    return int(np.argmax([np.log(warp.slope(sites.mean)).sum() for warp in warps] - misfit))
