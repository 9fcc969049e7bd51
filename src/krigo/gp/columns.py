"""Many outputs at the same sites, under one kernel and so one factorisation.

Symbols
    y       (n, c) the outputs, less their means
    U, s    the eigenvectors and eigenvalues of k(sites, sites)
    λ, σ²   (c,) each column's noise and its overall variance: y ~ N(0, σ² (K + λI))
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from krigo.arrays import Floats
from krigo.gp.hyperparameters import MapFit
from krigo.gp.posterior import Constant, Posterior
from krigo.gp.sites import Sites
from krigo.gp.spec import ModelSpec

_MIXTURES = 4  # of the columns, on which the kernel is fitted
_MOST_FITTED = 100  # sites
_RATIOS = np.geomspace(1e-10, 1e3, 53)  # λ, over the kernel's variance


@dataclass(frozen=True, eq=False)
class Columns:
    shared: Posterior  # under the noise of a typical column
    centre: Floats
    signal: Floats  # σ²
    _vectors: Floats
    _precision: Floats  # (n, c): 1/(s + λ)
    _weights: Floats

    @classmethod
    def fit(cls, spec: ModelSpec, x: Floats, y: Floats, *, is_noisy: bool) -> Self:
        """The columns should share their units. Under noise, each has a λ of its own."""
        y, n = y - (centre := y.mean(0)), len(x)
        # Each mixture depends on every variable, as the leading components need not.
        mixed = y @ np.random.default_rng(0).choice([-1.0, 1.0], (y.shape[1], _MIXTURES))
        sites = Sites(x, np.ones(n), mixed, np.zeros(n))
        search = MapFit(spec, sites.thinned(_MOST_FITTED), Constant(0.0), float(mixed.std()) or 1.0)
        prior = search.solve(None, "typical")
        s, vectors = eigh(prior.kernel(x, x), driver="evd")
        s, rotated = s.clip(0)[:, None] + 10 * prior.kernel.jitter, vectors.T @ y
        ratio = prior.noise(x[:1])
        if is_noisy:
            total = s + (ratios := _RATIOS * prior.kernel.variance)
            misfit = n * np.log(rotated.T**2 @ (1 / total) + 1e-300) + np.log(total).sum(0)
            ratio = ratios[misfit.argmin(1)]
        precision = np.broadcast_to(1 / (s + ratio), y.shape)
        signal, weights = (rotated**2 * precision).mean(0), vectors @ (rotated * precision)
        shared = prior.condition(sites._replace(mean=np.zeros(n)))
        return cls(shared, centre, signal, vectors, precision, weights)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """(p, c): the means and the variances."""
        return self._moments(x, self.shared.prior.kernel(x, self.shared.x))[:2]

    def with_slopes(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The same, the means' (p, c, d) Jacobian, and the gradient of the variances' sum."""
        cross, by_x = self.shared.prior.kernel.with_jacobian(x, self.shared.x)
        mean, variance, rotated = self._moments(x, cross)
        pull = -2 * (rotated * (self._precision @ self.signal)) @ self._vectors.T
        return mean, variance, self._weights.T @ by_x, (pull[:, None] @ by_x)[:, 0]

    def _moments(self, x: Floats, cross: Floats) -> tuple[Floats, Floats, Floats]:
        rotated, whole = cross @ self._vectors, self.shared.prior.kernel.diagonal(x)
        variance = (np.reshape(whole, (-1, 1)) - rotated**2 @ self._precision).clip(0)
        return self.centre + cross @ self._weights, self.signal * variance, rotated
