"""Regression of several columns on inducing points, in time that is linear in the rows.

The kernel is exp(−Σ θⱼ |uⱼ − uⱼ′|ᵖ), which is rough for p = 1 and smooth for p = 2. With p = 1 the
inputs' effects mostly add up, and they are smooth too if the corner of |·| is rounded off. The u
are the inputs or their quantiles. The columns share it, and each has its own variance and noise.

Symbols
    n, m, c points, inducing points Z, and columns
    y, w    (n, c) values, and their weights, which are 0 where there is no value
    Φ       k(x, Z) L⁻ᵀ, where k(Z, Z) = LLᵀ: features whose coefficients are independent
    λ       the variance of the noise at weight 1, over that of the signal
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky, eigh
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from krigo.arrays import Bools, Floats, Ints
from krigo.gp.priors import sparse_rates
from krigo.gp.sparse import inducing_rows, scattered

_MOST_INDUCING, _CANDIDATES, _BLOCK = 700, 1500, 2048  # points
_FITTED_CELLS = 120_000  # points times inputs, on which θ is fitted
_COMPARED = 6  # times as many points
_JITTER = 1e-6
_CORNER = 0.3  # ε
_IDLE = 2e-4  # the θ below which an input is left out
_RATIOS = np.geomspace(1e-7, 1e7, 113)  # λ
_FAINTEST = 10.0  # a signal's variance, over that of the mean of all the noise
_TRIAL_STEPS, _MOST_STEPS = 8, 25
_PRECISION = 0.03  # of a step, in log probability


@dataclass(frozen=True, eq=False)
class PowerKernel:
    power: int
    categorical: Bools
    quantiles: list[tuple[Floats, Floats]] | None  # each input's knots, and u there
    rates: Floats  # θ
    corner: float = 0.0  # ε, where |·| stands for √(·² + ε²) − ε

    def units(self, x: Floats) -> Floats:
        """u."""
        if self.quantiles is None:
            return x
        ranks = [
            np.interp(column, *knots) for column, knots in zip(x.T, self.quantiles, strict=True)
        ]
        return np.where(self.categorical, x, np.transpose(ranks))

    def distances(self, u: Floats, z: Floats, dtype: type) -> Floats:
        """(d, n·m): each input's term, without θ."""
        each: Floats = np.empty((len(self.rates), len(u), len(z)), dtype)
        for term, a, b, is_label in zip(each, u.T, z.T, self.categorical, strict=True):
            term[:] = a[:, None] != b if is_label else self._term(a, b)
        return each.reshape(len(each), -1)

    def _term(self, a: Floats, b: Floats) -> Floats:
        term = np.subtract.outer(a, b)
        term *= term
        if self.power == 1:
            term += self.corner**2
            np.sqrt(term, out=term)
            term -= self.corner
        return np.asarray(term)

    def __call__(self, x: Floats, other: Floats) -> Floats:
        u, z, is_used = self.units(x), self.units(other), self.rates > _IDLE
        scale, numeric = self.rates ** (1 / self.power), is_used & ~self.categorical
        metric: Any = "cityblock" if self.power == 1 else "sqeuclidean"
        if self.corner:
            total = np.zeros((len(u), len(z)))
            for j in np.flatnonzero(numeric):
                total += self.rates[j] * self._term(u[:, j], z[:, j])
        else:
            total = cdist((u * scale)[:, numeric], (z * scale)[:, numeric], metric)
        for j in np.flatnonzero(is_used & self.categorical):
            total += self.rates[j] * (u[:, j, None] != z[:, j])
        return np.asarray(np.exp(np.negative(total, out=total), out=total))


def quantile_knots(x: Floats) -> list[tuple[Floats, Floats]]:
    """So few that u is smooth, and closer in the tails. Ties take their middle rank."""
    levels = (1 - np.cos(np.linspace(0, np.pi, 3 + int(len(x) ** (1 / 3) * 2)))) / 2
    each = (np.unique(knots, return_inverse=True) for knots in np.quantile(x, levels, axis=0).T)
    return [(knots, np.bincount(tie, levels) / np.bincount(tie)) for knots, tie in each]


def fit_kernel(x: Floats, y: Floats, w: Floats, categorical: Bools, most: int) -> PowerKernel:
    """The one with most evidence, of a rough one on quantiles and a smooth one on either.

    θ is fitted on at most so many points. In a far longer log, further ones judge the kinds.
    """
    knots, d = quantile_knots(x), x.shape[1]
    some = scattered(len(x), min(most, max(_FITTED_CELLS // d, 2000)))
    data = x[some], _centred(y[some], w[some])[0], w[some]
    kinds = [(1, knots), (2, knots), (2, None)]
    kernels = [PowerKernel(power, categorical, u, np.ones(d)) for power, u in kinds]
    start = np.append(np.full(d, -np.log(d)), 0)
    tried = [_Evidence(kernel, *data).descend(start, _TRIAL_STEPS) for kernel in kernels]
    if len(x) > 2 * len(some):
        kernels.append(replace(kernels[0], corner=_CORNER))
        more, starts = scattered(len(x), _COMPARED * len(some)), [s for _, s in tried + tried[:1]]
        tried = [
            (Regression.of(_with_rates(kernel, logs), x[more], y[more], w[more]).misfit, logs)
            for kernel, logs in zip(kernels, starts, strict=True)
        ]
    best = int(np.argmin([misfit for misfit, _ in tried]))
    found = _Evidence(kernels[best], *data).descend(tried[best][1], _MOST_STEPS)[1]
    return _with_rates(kernels[best], found)


def _with_rates(kernel: PowerKernel, logs: Floats) -> PowerKernel:
    """Where noise outweighs the signal, no input is known to be idle."""
    rates, ratio = np.exp(logs[:-1]), np.exp(logs[-1])
    return replace(kernel, rates=rates + max(min(ratio, 1) - rates.sum(), 0) / len(rates))


def _centred(y: Floats, w: Floats) -> tuple[Floats, Floats]:
    y = np.where(w > 0, y, 0)
    centre = (w * y).sum(0) / w.sum(0).clip(1e-300)
    return y - centre, centre


def _alike(w: Floats) -> Iterator[tuple[Ints, list[int]]]:
    """The rows and columns of each set of columns that have one design."""
    sets = defaultdict(list)
    for column, weights in enumerate(w.T):
        sets[weights.tobytes()].append(column)
    return ((np.flatnonzero(w[:, each[0]]), each) for each in sets.values() if w[:, each[0]].any())


def _inverse_factor(matrix: Floats) -> Floats:
    return np.asarray(dtrtri(cholesky(matrix, lower=True, check_finite=False), lower=1)[0])


class _Evidence:
    """−log probability of log θ and log λ, with each column's variance at its best.

    With A = ΦᵀWΦ + λI, β = A⁻¹ΦᵀWy and Q = yᵀW(y − Φβ), a column has ½ (n log Q + log |A/λ|).
    """

    def __init__(self, kernel: PowerKernel, x: Floats, y: Floats, w: Floats) -> None:
        u = kernel.units(x)
        z = u[: int(np.clip(6e4 / len(x), 100, 200))]
        self._cross, self._shape = kernel.distances(u, z, np.float32), (len(u), len(z))
        self._among = kernel.distances(z, z, np.float64)
        roots = np.sqrt(w / w[w > 0].mean())
        self._designs = [
            (rows, roots[rows, columns[0], None], (roots * y)[rows][:, columns])
            for rows, columns in _alike(w)
        ]

    def descend(self, start: Floats, steps: int) -> tuple[float, Floats]:
        value, gradient = self(start)
        unit = max(np.abs(gradient).max(), 1)  # or the first step would leap to the bounds

        def scaled(logs: Floats) -> tuple[float, Floats]:
            misfit, slope = (value, gradient) if (logs == start).all() else self(logs)
            return (misfit - value) / unit, slope / unit

        bounds = [(-9.0, 6.0)] * (len(start) - 1) + [(-12.0, 9.0)]
        options: Any = {"maxfun": steps, "ftol": _PRECISION / unit, "gtol": _PRECISION / unit}
        found = minimize(scaled, start, jac=True, bounds=bounds, options=options)
        return value + unit * found.fun, found.x

    def __call__(self, logs: Floats) -> tuple[float, Floats]:
        rates, ratio, (n, m) = np.exp(logs[:-1]), np.exp(logs[-1]), self._shape
        cross = np.exp(-(rates.astype(np.float32) @ self._cross)).reshape(n, m)
        among, unit = np.exp(-rates @ self._among).reshape(m, m), np.eye(m)
        whitening = _inverse_factor(among + _JITTER * unit)
        features, by_cross, by_among = cross @ whitening.T, np.zeros((n, m)), np.zeros((m, m))
        value, pull = sparse_rates(rates)
        for rows, root, y in self._designs:
            design, c = features[rows] * root, y.shape[1]
            factor = _inverse_factor(design.T @ design + ratio * unit)
            inverse = factor.T @ factor
            beta = inverse @ (design.T @ y)
            residual = y - design @ beta
            squares = (residual**2).sum(0) + ratio * (beta**2).sum(0) + 1e-200
            value += len(y) / 2 * np.log(squares).sum()
            value -= c * (np.log(factor.diagonal()).sum() + m / 2 * logs[-1])
            push = beta * len(y) / squares
            term = design @ (c * inverse @ whitening) - residual @ (push.T @ whitening)
            by_cross[rows] += root * term
            by_among += (ratio * (push @ beta.T + c * inverse) - c * unit) / 2
        by_rates = self._cross @ (by_cross * cross).ravel().astype(np.float32)
        by_rates = by_rates + self._among @ (whitening.T @ by_among @ whitening * among).ravel()
        return float(value), np.append(pull - rates * by_rates, by_among.trace())


class _Design(NamedTuple):
    columns: list[int]
    rotation: Floats  # from k(x, Z) to features whose coefficients stay independent
    settled: Floats  # (m, columns): the share of each coefficient's variance that the data remove


@dataclass(frozen=True, eq=False)
class Regression:
    """A posterior. What Z cannot express stays in its variance."""

    kernel: PowerKernel
    signal: Floats  # (c,) variances
    noise: Floats
    misfit: float  # −log likelihood, up to a constant
    _inducing: Floats
    _centre: Floats
    _weights: Floats  # (m, c)
    _designs: list[_Design]

    @classmethod
    def of(
        cls, kernel: PowerKernel, x: Floats, y: Floats, w: Floats, like: Self | None = None
    ) -> Self:
        """Each column's variance and noise are fitted to all its rows, or are those of `like`."""
        z, (y, centre) = x[scattered(len(x), _CANDIDATES)], _centred(y, w)
        chosen, factor = inducing_rows(kernel(z, z), _MOST_INDUCING, _JITTER)
        z, m, whitening = z[chosen], len(chosen), dtrtri(factor, lower=1)[0]
        weights, (signal, noise), designs = (
            np.zeros((m, len(centre))),
            np.ones((2, len(centre))),
            [],
        )
        total_misfit = 0.0
        for rows, columns in _alike(w):
            gram, moments = np.zeros((m, m)), np.zeros((m, len(columns)))
            for block in np.array_split(rows, 1 + len(rows) // _BLOCK):
                root = np.sqrt(w[block, columns[0], None])
                features = dtrmm(1.0, whitening, kernel(x[block], z).T, lower=1, overwrite_b=1)
                features *= root.T
                gram += features @ features.T
                moments += features @ (root * y[block][:, columns])
            values, vectors = eigh(gram, driver="evd")
            values, rotation = values.clip(0)[:, None], whitening.T @ vectors
            moments, total = vectors.T @ moments, (w * y * y).sum(0)[columns]
            # A signal too faint to be seen is not known to be absent.
            ratios = _RATIOS[w[:, columns[0]].sum() >= _FAINTEST * _RATIOS]
            left = total - (1 / (values + ratios)).T @ moments**2
            left = np.maximum(left, 1e-9 * total + 1e-200)
            misfit = len(rows) * np.log(left) + np.log1p(values / ratios).sum(0)[:, None]
            total_misfit += misfit.min(0).sum() / 2
            ratio = ratios[best := misfit.argmin(0)]
            noise[columns] = left[best, np.arange(len(columns))] / max(len(rows) - 1, 1)
            signal[columns] = noise[columns] / ratio
            if like is not None:
                signal[columns], noise[columns] = like.signal[columns], like.noise[columns]
                ratio = noise[columns] / signal[columns]
            weights[:, columns] = rotation @ (moments / (values + ratio))
            designs.append(_Design(columns, rotation, values / (values + ratio)))
        return cls(kernel, signal, noise, total_misfit, z, centre, weights, designs)

    def mean(self, x: Floats) -> Floats:
        """(n, c)."""
        return np.vstack([self._centre + cross @ self._weights for cross in self._crosses(x)])

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance."""
        mean, variance, _ = self._moments(x)
        return mean, variance

    def left_out(self, x: Floats, y: Floats, w: Floats) -> tuple[Floats, Floats]:
        """The same at some of the fitted points, each as if its values had not been seen."""
        mean, variance, seen = self._moments(x)
        leverage = (w * seen / self.noise).clip(0, 1 - 1e-6)
        odds = leverage / (1 - leverage)
        return mean - odds * np.where(w > 0, y - mean, 0), variance + odds * seen

    def covariance(self, x: Floats, column: int) -> Floats:
        (design,) = (each for each in self._designs if column in each.columns)
        features = self.kernel(x, self._inducing) @ design.rotation
        settled = design.settled[:, design.columns.index(column)]
        return np.asarray(
            self.signal[column] * (self.kernel(x, x) - features * settled @ features.T)
        )

    def _moments(self, x: Floats) -> Floats:
        """The mean, the variance, and the part of that which Z expresses."""
        blocks = []
        for cross in self._crosses(x):
            blocks.append(block := np.ones((3, len(cross), len(self.signal))))
            block[0] = self._centre + cross @ self._weights
            for columns, rotation, settled in self._designs:
                squares = (cross @ rotation) ** 2
                block[2][:, columns] = expressed = squares @ (1 - settled)
                block[1][:, columns] = expressed + (1 - squares.sum(1, keepdims=True)).clip(0)
            block[1:] *= self.signal
        return np.concatenate(blocks, axis=1)

    def _crosses(self, x: Floats) -> Iterator[Floats]:
        return (
            self.kernel(each, self._inducing) for each in np.array_split(x, 1 + len(x) // _BLOCK)
        )
