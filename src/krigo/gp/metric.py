"""Distances between encoded points, and their derivatives.

Symbols
    d   columns; a categorical column holds codes, which are only tested for equality
    θ   (d,) length scales
    β   (d,) bends: a column's steps count e^β times as much at its low end as at its high end
    u   a bent column: log(1 + (e^β − 1) x)/β on [0, 1], which tends to x as β → 0
    q   Σ ((u − u′)/θ)² over numeric columns + Σ [x ≠ x′]/θ² over the rest

Bends serve surfaces that are steep at one end of a range, like an epidemic's size near no
infections or a queue's length near full load. One length scale for the whole range would be too
long at that end, and so falsely sure, and too short everywhere else.

For a choice with descriptors f₁, f₂, …, [x ≠ x′] becomes a weighted sum of terms:

    w₀ [x ≠ x′] + Σ wₖ (fₖ − fₖ′)²

Each term has a relevance r, and w ∝ e^r is scaled so that two choices are 1 apart on average. So θ
keeps its meaning. The first term holds what the descriptors miss, and takes over if they mislead.
"""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from krigo.arrays import Bools, Floats

_LEAST_BEND = 1e-5  # stands in for 0, where the formulas are 0/0


class _Weighted(NamedTuple):
    """The terms of one described column."""

    identity: float  # w₀
    features: Floats  # √w f, after a column of zeros in the place of the first term
    shares: Floats  # each term's, of the mean distance

    @classmethod
    def of(cls, table: Floats, relevance: Floats) -> Self:
        mean_squares, weights = np.append(1, 2 * table[:-1].var(0, ddof=1)), np.exp(relevance)
        weights /= weights @ mean_squares
        features = np.hstack([np.zeros((len(table), 1)), table]) * np.sqrt(weights)
        return cls(weights[0], features, weights * mean_squares)

    def at(self, codes: Floats) -> Floats:
        return self.features.take(codes.astype(np.intp), 0)


class Metric:
    """`descriptors` has a table for each described column: a row for each code, and then for −1.

    `relevance` runs through the terms of each in turn.
    """

    def __init__(
        self,
        lengthscale: Floats,
        categorical: Bools,
        bend: Floats | None = None,
        descriptors: Mapping[int, Floats] | None = None,
        relevance: Floats | None = None,
    ) -> None:
        self.descriptors = descriptors or {}
        counts = [1 + table.shape[1] for table in self.descriptors.values()]
        self.relevance = np.zeros(sum(counts)) if relevance is None else relevance
        each = zip(self.descriptors.items(), counts, accumulate(counts), strict=True)
        self.described = {
            column: _Weighted.of(table, self.relevance[end - count : end])
            for (column, table), count, end in each
        }
        self.lengthscale = lengthscale
        self.categorical = categorical
        self.bend = np.zeros(len(lengthscale)) if bend is None else bend
        self._is_bent = bool(self.bend.any())
        self._beta = np.where(np.abs(self.bend) < _LEAST_BEND, _LEAST_BEND, self.bend)
        self._growth = np.expm1(self._beta)
        self._stretch = np.where(categorical, 0.0, 1 / lengthscale)
        self.categorical_columns = np.flatnonzero(categorical).tolist()

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """q between each row of a and each row of b."""
        scaled = self.scaled(a)
        return self.between(a, b, scaled, scaled if b is a else self.scaled(b))

    def between(self, a: Floats, b: Floats, scaled_a: Floats, scaled_b: Floats) -> Floats:
        """The same, for a caller that has scaled them already."""
        # Differences, not the quicker |a|² + |b|² − 2ab, which cancels for close sites.
        if len(a) == 1:  # as in every update, where cdist's checks would outweigh the work
            offsets = scaled_b - scaled_a
            q: Floats = np.einsum("ij,ij->i", offsets, offsets)[None]
        else:
            q = cdist(scaled_a, scaled_b, "sqeuclidean")
        for column in self.categorical_columns:
            q += self.unlike(column, a, b) / self.lengthscale[column] ** 2
        return q

    def unlike(self, column: int, a: Floats, b: Floats) -> Floats:
        """A categorical column's squared distances."""
        differs = np.asarray(a[:, column, None] != b[:, column])
        if (terms := self.described.get(column)) is None:
            return differs
        apart = cdist(terms.at(a[:, column]), terms.at(b[:, column]), "sqeuclidean")
        return np.asarray(apart + terms.identity * differs)

    def scaled(self, x: Floats) -> Floats:
        """z = u/θ in numeric columns, and 0 in the rest."""
        if not self._is_bent:
            return x * self._stretch
        inside = np.minimum(np.maximum(x, 0), 1)
        bent = np.log1p(self._growth * inside) / self._beta
        return np.asarray((bent + (x - inside)) * self._stretch)

    def slope(self, x: Floats) -> Floats:
        """dz/dx, entry by entry."""
        if not self._is_bent:
            return self._stretch
        bent = self._growth / self._beta / (1 + self._growth * (inside := x.clip(0, 1)))
        return np.asarray(np.where(x == inside, bent, 1) * self._stretch)

    def by_bend(self, x: Floats) -> Floats:
        """dz/dβ, entry by entry."""
        # du/dβ = (e^β x/(1 + (e^β − 1) x) − u)/β
        inside = np.minimum(np.maximum(x, 0), 1)
        grown = self._growth * inside
        du = (grown + inside) / (1 + grown) - np.log1p(grown) / self._beta
        return np.asarray(du * (self._stretch / self._beta))


class Derivatives:
    """Sums over ∂q(x, x)/∂p for each parameter p: log θ, then β, then r. Few of them are formed.

    In a numeric column ∂q = (z − z′)(t − t′), where t is −2z for log θ and 2 dz/dβ for β.
    A weighted descriptor is such a column with t = z. As its weight grows all the others shrink,
    which adds ½ share·∂q/∂log θ.
    """

    def __init__(self, metric: Metric, x: Floats) -> None:
        z = metric.scaled(x)
        z = z - z[0]
        self.q = metric.between(x, x, z, z)
        features = [
            terms.at(x[:, column]) / metric.lengthscale[column]
            for column, terms in metric.described.items()
        ]
        self._z = np.hstack([z, z, *features])
        self._t = np.hstack([-2 * z, 2 * metric.by_bend(x), *features])
        self._described, self._columns = metric.described, x.shape[1]
        self._of_codes = {
            column: metric.unlike(column, x, x) * (-2 / metric.lengthscale[column] ** 2)
            for column in metric.categorical_columns
        }

    def total(self, weight: Floats) -> Floats:
        """Σ weight ∘ ∂q, for each parameter."""
        z = self._z
        pull = (weight.sum(0) + weight.sum(1))[:, None] * z - weight @ z - weight.T @ z
        totals = np.einsum("ij,ij->j", pull, self._t)
        for column, derivative in self._of_codes.items():
            totals[column] = np.vdot(weight, derivative)
        return self._normalised(totals)

    def times(self, weight: Floats, vector: Floats) -> Floats:
        """(weight ∘ ∂q) @ vector, in a column for each parameter."""
        z, t, v = self._z, self._t, vector[:, None]
        products = z * (t * (weight @ v) - weight @ (t * v))
        products += weight @ (z * t * v) - t * (weight @ (z * v))
        for column, derivative in self._of_codes.items():
            products[:, column] = (weight * derivative) @ vector
        return self._normalised(products)

    def split(self, sums: Floats) -> list[Floats]:
        """Those for log θ, for β and for r, along the last axis."""
        d = self._columns
        return [sums[..., :d], sums[..., d : 2 * d], sums[..., 2 * d :]]

    def _normalised(self, sums: Floats) -> Floats:
        start = 2 * self._columns
        for column, terms in self._described.items():
            end = start + len(terms.shares)
            sums[..., start:end] += 0.5 * sums[..., column, None] * terms.shares
            sums[..., start] = -sums[..., start + 1 : end].sum(-1)  # only ratios of weights count
            start = end
        return sums
