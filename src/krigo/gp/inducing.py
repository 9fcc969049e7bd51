"""Kernel regression of many outputs at the same inputs, on inducing points.

Symbols
    x   (n, d) inputs, and y (n, outputs)
    Z   (m, d) inducing points
    Φ   (n, M) the basis at x: a Matérn kernel about each of Z, then the inputs, then 1
    K   (M, M) the prior precision of the weights: the kernel among Z, and little for the rest
    T   (M, M) such that TᵀKT = I and TᵀΦᵀΦT = diag(s)
    λ   the ridge, by maximum likelihood

The weights are (ΦᵀΦ + λK)⁻¹ Φᵀy = T diag(1/(s + λ)) TᵀΦᵀy, so one factor serves every output and λ.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import block_diag, solve_triangular

from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.kernel import BLOCK_ENTRIES, FAMILIES, USUAL

_RIDGES = np.logspace(-5, 7, 25)
_JITTER = 1e-6
_METRIC_ROUNDS, _METRIC_POWER, _LEAST_STRETCH = 3, 0.5, 0.02
_METRIC_SHARE = 2  # the metric is learned on this many times fewer inputs and inducing points
_SLOPE_INPUTS, _SLOPE_STEP = 200, 1e-3


class Basis(NamedTuple):
    projection: Floats  # (d, d): takes inputs to where the kernel has unit length
    points: Floats  # Z, projected

    def __call__(self, x: Floats) -> Floats:
        z, points = x @ self.projection, self.points
        q = z @ (-2 * points.T)
        q += (z**2).sum(1)[:, None]
        q += (points**2).sum(1)
        kernel = FAMILIES[USUAL].correlation(np.abs(q, out=q))
        return np.hstack([kernel, x, np.ones((len(x), 1))])

    def times(self, x: Floats, weights: Floats) -> Floats:
        """Φ @ weights, in blocks that bound the memory and stay in cache."""
        step = 1 + BLOCK_ENTRIES // 2 // len(weights)
        return np.vstack([self(x[i : i + step]) @ weights for i in range(0, len(x) or 1, step)])


class InducingRegression:
    """A linear smoother at inputs of about unit scale. `guide` has the outputs that tune it."""

    def __init__(self, x: Floats, guide: Floats, count: int, rng: Generator) -> None:
        few = slice(None, None, _METRIC_SHARE)
        guide, stretch = _leading(guide - guide.mean(0)), np.eye(x.shape[1])
        for _ in range(_METRIC_ROUNDS * (x.shape[1] > 1)):
            self._factorise(x[few], guide[few], stretch, count // _METRIC_SHARE, rng)
            stretch = self._stretch(x, guide[few])
        self._factorise(x, guide, stretch, count, rng)

    def fitted(self, y: Floats) -> Floats:
        return np.asarray(self._phi @ self._weights(y))

    def low_rank(self, y: Floats, error: float) -> tuple[Floats, Floats]:
        """Weights (M, r) and loadings (r, outputs), whose product is the fit to that rms error."""
        level, scale = y.mean(0), np.sqrt(self._spectrum)[:, None]
        scores = self._scores(y - level)
        # Singular vectors of the fitted values, which are an orthonormal matrix times these.
        _, sizes, loadings = np.linalg.svd(scale * scores, full_matrices=False)
        loadings = loadings[np.cumsum(sizes[::-1] ** 2)[::-1] > y.size * error**2]
        constant = np.eye(len(scores))[:, -1:]
        weights = np.hstack([self._transform @ (scores @ loadings.T), constant])
        return weights, np.vstack([loadings, level])

    def _factorise(
        self, x: Floats, guide: Floats, stretch: Floats, count: int, rng: Generator
    ) -> None:
        spread = np.sqrt((x @ stretch).var(0).sum())
        projection = stretch / (priors.STATE_LENGTH * spread if spread > 1e-9 else 1)
        points = _spread_out(x @ projection, count, rng)
        self.basis, m = Basis(projection, points), len(points)
        step = 1 + BLOCK_ENTRIES // 2 // m
        self._phi = np.vstack([self.basis(x[i : i + step]) for i in range(0, len(x), step)])
        among = Basis(np.eye(x.shape[1]), points)(points)[:, :m] + _JITTER * np.eye(m)
        slope, level = priors.STATE_TREND
        prior = block_diag(among, np.eye(x.shape[1]) / slope, [1 / level])
        # Whitening Φ first keeps the rounding in ΦᵀΦ from being magnified by K⁻¹.
        whitening = solve_triangular(np.linalg.cholesky(prior), np.eye(len(prior)), lower=True).T
        blocks = (self._phi[i : i + 1024] @ whitening for i in range(0, len(x), 1024))
        spectrum, vectors = np.linalg.eigh(sum(block.T @ block for block in blocks))
        self._transform = whitening @ vectors
        self._spectrum = s = spectrum.clip(0)
        # −2 log likelihood = n log yᵀ(I − H)y + Σ log(1 + s/λ), where H has eigenvalues s/(s + λ)
        power = ((self._transform.T @ (self._phi.T @ guide)) ** 2).sum(1)
        residual = (guide**2).sum() - (1 / (s + _RIDGES[:, None])) @ power
        deviance = len(x) * np.log(residual.clip(1e-300)) + np.log1p(s / _RIDGES[:, None]).sum(1)
        self._ridge = _RIDGES[deviance.argmin()]

    def _scores(self, y: Floats) -> Floats:
        projected = self._transform.T @ (self._phi.T @ y)
        return np.asarray(projected / (self._spectrum + self._ridge)[:, None])

    def _weights(self, y: Floats) -> Floats:
        return np.asarray(self._transform @ self._scores(y))

    def _stretch(self, x: Floats, guide: Floats) -> Floats:
        """Longest along the directions in which the fit's slope varies most."""
        x, weights, d = x[:_SLOPE_INPUTS], self._weights(guide), x.shape[1]
        moved = x + _SLOPE_STEP * np.eye(d + 1, d)[:, None]
        values = self.basis.times(moved.reshape(-1, d), weights).reshape(d + 1, len(x), -1)
        slopes = values[:-1] - values[-1]
        slopes = (slopes - slopes.mean(1, keepdims=True)).reshape(d, -1)
        sizes, directions = np.linalg.eigh(slopes @ slopes.T)
        if sizes[-1] <= 0:
            return np.eye(d)
        shares = (sizes.clip(0) / sizes[-1]) ** _METRIC_POWER
        return np.asarray(directions * shares.clip(_LEAST_STRETCH))


def _leading(y: Floats, count: int = 12) -> Floats:
    """The leading principal components of the outputs."""
    if y.shape[1] <= count:
        return y
    y = y[:, :: 1 + y.shape[1] // (8 * count)]
    return np.asarray(y @ np.linalg.eigh(y.T @ y)[1][:, -count:])


def _spread_out(z: Floats, count: int, rng: Generator) -> Floats:
    """Rows drawn in proportion to their squared distance from those so far, as in k-means++."""
    columns = np.ascontiguousarray(z[: 8 * count].T)
    rows, nearest = [0], np.full(columns.shape[1], np.inf)
    for u in rng.random(max(count - 1, 0)):
        np.minimum(nearest, ((columns - columns[:, rows[-1], None]) ** 2).sum(0), out=nearest)
        if (total := nearest.cumsum())[-1] < 1e-12:
            break
        rows.append(int(total.searchsorted(u * total[-1])))
    return z[rows]
