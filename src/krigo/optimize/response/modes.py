"""A margin as the least of several smooth surfaces: one for each mode, or way to fail.

One smooth model cannot follow the crease between two modes in many inputs, and takes a mode that
few runs have met for a local dent. Here each run gives the value of one mode, and shows that all
the others are higher. Which mode it gives is found by trying partitions of the runs.

Symbols
    labels  (n,) the mode whose value each site gives
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger
from scipy.special import erfcx, log_ndtr

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.gp import priors
from krigo.gp.hyperparameters import MapFit

_MOST_MODES = 6
_STARTS, _ROUNDS, _SWEEPS = 24, 5, 3  # of the search for a partition, and of the propagation
_SURE = 6.0  # sds: a bound this far off says nothing
_SLIGHT = 1e-3  # a misfit that leaves a mode whole, as a share of its spread
_SIGNALS = 10.0 ** np.arange(1, -11, -2)  # the variances that a quick fit tries beside its plane
_EVIDENCE = attrgetter("evidence")


class Modes(NamedTuple):
    priors: list[gp.Prior]
    labels: Ints
    evidence: float


@dataclass(frozen=True, eq=False)
class Margin:
    """The sites of an output, signed so that low values break its limit."""

    sites: gp.Sites
    spec: gp.ModelSpec

    def search(self, earlier: Modes | None) -> Modes | None:
        """The likeliest of the earlier modes and of new ones, or None if a single one will do."""
        whole = np.zeros(len(self.sites.x), int)
        starts = [self._divided(whole)]
        if earlier:
            starts += [kept := self.extended(earlier).labels, self._divided(kept)]
        starts = [each for each in np.unique(starts, axis=0) if each.any()]
        if not (found := [*filter(None, (self._settled(each, self._fit) for each in starts))]):
            return None
        best = max(self._scored([self._fit(whole == 0)], whole), *found, key=_EVIDENCE)
        return best if len(best.priors) > 1 else None

    def extended(self, earlier: Modes) -> Modes:
        """With each site that has come since in the mode that it suits best."""
        labels = np.full(len(self.sites.x), -1)
        labels[: len(earlier.labels)] = earlier.labels
        labels = np.where(labels < 0, self._likeliest(earlier.priors, labels), labels)
        return self._scored(earlier.priors, labels)

    def posteriors(self, modes: Modes) -> list[gp.Posterior]:
        return [
            _at_least(prior, self.sites, modes.labels == k, _SWEEPS)[0]
            for k, prior in enumerate(modes.priors)
        ]

    def _divided(self, labels: Ints) -> Ints:
        """With one mode split in two, if quick fits gain by that."""
        whole = self._scored(
            [self._quick_fit(labels == k) for k in range(labels.max() + 1)], labels
        )
        splits = (self._settled(each, self._quick_fit) for each in self._splits(whole))
        return max([whole, *filter(None, splits)], key=_EVIDENCE).labels

    def _splits(self, modes: Modes) -> Iterator[Ints]:
        if len(modes.priors) == _MOST_MODES:
            return
        for k, prior in enumerate(modes.priors):
            rows = np.flatnonzero(modes.labels == k)
            if len(rows) <= self.sites.x.shape[1] + 2:
                continue
            own = self.sites.take(rows)
            residual, variance = prior.condition(own).leave_one_out()
            if not own.spread() or abs(residual).max() < _SLIGHT * own.spread():
                continue
            surprise = residual / np.sqrt(variance)
            for leaving in (surprise == surprise.min(), _lower_plane(own, surprise)):
                labels = modes.labels.copy()
                labels[rows[leaving]] = len(modes.priors)
                yield labels

    def _settled(self, labels: Ints, fit: Callable[[Bools], gp.Prior]) -> Modes | None:
        """Fit each mode and move each site to the likeliest, in turn. None if one mode is left."""
        best = None
        for _ in range(_ROUNDS):
            present, labels = np.unique(labels, return_inverse=True)
            if len(present) == 1:
                break
            modes = self._scored([fit(labels == k) for k in range(len(present))], labels)
            if best and modes.evidence <= best.evidence:
                break
            best, labels = modes, self._likeliest(modes.priors, labels)
            if np.array_equal(labels, best.labels):
                break
        return best

    def _likeliest(self, fits: list[gp.Prior], labels: Ints) -> Ints:
        """Each site's mode, judged by the other sites."""
        sites, hazards = self.sites, []
        for k, prior in enumerate(fits):
            posterior = prior.condition(sites.take(own := labels == k))
            mean, variance = posterior.predict(sites.x)
            residual = sites.mean - mean
            variance += prior.noise(sites.x) / sites.size + prior.kernel.jitter
            residual[own], variance[own] = posterior.leave_one_out()
            # P(k has the value, and the others are higher) ∝ its density / P(k is higher)
            sd = np.sqrt(variance)
            z = (residual / sd).clip(None, 1e5)  # further up, the terms below cancel to rounding
            hazards.append(-0.5 * z * z - np.log(sd) - log_ndtr(-z))
        return np.asarray(np.argmax(hazards, 0))

    def _scored(self, fits: list[gp.Prior], labels: Ints) -> Modes:
        each = (_at_least(prior, self.sites, labels == k, 0) for k, prior in enumerate(fits))
        return Modes(fits, labels, sum(evidence for _, evidence in each))

    def _fit(self, rows: Bools) -> gp.Prior:
        """Near a plane, with the same length scale in all inputs; or curved, with no plane beneath.

        With both a plane and a length scale for each input, an input could keep its slope and be
        taken for straight, only because no run had yet shown it bend.
        """
        own, trend, spread = self.sites.take(rows), self._trend, self._spread(rows)
        centred = own._replace(mean=own.mean - trend.value)
        noise = None if isinstance(self.spec.noise, str) else self.spec.noise
        flat = replace(self.spec, lengthscale=self._typical.metric.lengthscale)
        fits = [MapFit(flat, centred, trend, spread).solve(noise, self._quick_fit(rows))]
        if len(own.x) > own.x.shape[1] + 2:
            curved = replace(self.spec, trend="constant")
            fits.append(MapFit(curved, centred, trend, spread).solve(noise, "typical"))
        return max(fits, key=lambda fit: fit.condition(own).log_density())

    def _quick_fit(self, rows: Bools) -> gp.Prior:
        """With typical length scales."""
        own, unit = self.sites.take(rows), self._spread(rows) ** 2
        kernel = self._typical.scaled_by(unit)
        guess, sd = self.spec.signal

        def scored(signal: float) -> gp.Scored[gp.Prior]:
            noise = self.spec.noise
            if isinstance(noise, str):
                noise = gp.Constant(priors.NO_NOISE * signal * unit)
            prior = gp.Prior(replace(kernel, variance=signal * unit), self._trend, noise)
            belief = -0.5 * (np.log(signal / guess) / sd) ** 2
            return gp.Scored(prior, prior.condition(own).log_density() + belief)

        return gp.select(*map(scored, _SIGNALS)).model

    def _spread(self, rows: Bools) -> float:
        """One mode may be far steeper than the rest, and a few sites may be alike by chance."""
        distance = np.abs(self.sites.mean - self._trend.value)
        return max(float(np.sqrt(np.mean(distance[rows] ** 2))), self._usual_distance)

    @cached_property
    def _usual_distance(self) -> float:
        distance = np.abs(self.sites.mean - self._trend.value)
        return float(np.quantile(distance[distance > 0], 0.75))

    @cached_property
    def _trend(self) -> gp.Constant:
        return gp.Constant(float(np.median(self.sites.mean)))

    @cached_property
    def _typical(self) -> gp.Kernel:
        return MapFit(self.spec, self.sites, self._trend, 1.0).typical_kernel()


def _lower_plane(sites: gp.Sites, surprise: Floats) -> Bools:
    """The sites on one of the two planes whose least fits best, by alternating least squares."""
    x, y = sites.x - sites.x.mean(0), (sites.mean - sites.mean.mean()) / sites.spread()
    (n, d), rng = x.shape, np.random.default_rng(0)
    features = np.column_stack([np.ones(n), x])
    # Start from the lowest sites by surprise, by value, and along random directions.
    keys = np.vstack([[surprise, y] * (_STARTS // 3), rng.standard_normal((_STARTS // 3, d)) @ x.T])
    counts = np.geomspace(1, n / 2, 2 * _STARTS // 3).round()
    second = keys.argsort(1).argsort(1) < np.pad(counts, (0, _STARTS // 3), "edge")[:, None]
    for _ in range(2 * _ROUNDS):
        members = np.array([~second, second])
        weighted = members[:, :, None] * features.T
        slopes = np.linalg.solve(weighted @ features + 1e-6 * np.eye(d + 1), weighted @ y[:, None])
        planes = slopes[..., 0] @ features.T
        second = planes[1] < planes[0]
    # A plane fits its first d + 1 sites whatever they are, so only the others count.
    freedom = (members.sum(2) - d - 1).clip(0)
    misfit = (members * (y - planes.min(0)) ** 2).sum(2) / freedom.clip(1)
    return np.asarray(second[(freedom * np.log(misfit + 1e-8)).sum(0).argmin()])


def _at_least(
    prior: gp.Prior, sites: gp.Sites, own: Bools, sweeps: int
) -> tuple[gp.Posterior, float]:
    """A surface that has the values of its own sites and is above the rest, with the evidence.

    Without sweeps only the evidence counts the rest.
    """
    exact, rest = prior.condition(sites.take(own)), sites.take(~own)
    mean, variance = exact.predict(rest.x)
    noise = prior.noise(rest.x) / rest.size + 10 * prior.kernel.jitter
    u = (mean - rest.mean) / np.sqrt(variance + noise)
    if not len(rows := np.argsort(u)[: np.count_nonzero(u < _SURE)]):
        return exact, exact.log_density()
    rest, joint = rest.take(rows), exact.at(rest.x[rows]).joint()
    heights = joint.mean - rest.mean, joint.covariance, noise[rows]
    precision, shift, log_chance = positive_sites(*heights, max(sweeps, 1))
    evidence = exact.log_density() + log_chance
    if not sweeps:
        return exact, evidence
    tells = precision * variance[rows] > 1e-6
    stand_ins = rest.take(tells)._replace(mean=rest.mean[tells] + shift[tells] / precision[tells])
    noise = np.append(prior.noise(exact.x), stand_ins.size / precision[tells])
    return prior.condition(sites.take(own).joined(stand_ins), noise), evidence


def positive_sites(
    mean: Floats, covariance: Floats, noise: Floats, sweeps: int
) -> tuple[Floats, Floats, float]:
    """Expectation propagation for normal variables that were all seen, under noise, to be positive.

    A noisy value stands in for each such fact. This gives their precisions, those times the values,
    and the log chance of the facts.
    """
    mean, covariance, log_chance = mean.copy(), np.array(covariance, order="F"), 0.0
    precision, shift = np.zeros((2, len(mean)))
    for sweep, i in product(range(sweeps), range(len(mean))):
        variance = covariance[i, i]
        if variance <= 0 or (left := 1 - precision[i] * variance) <= 1e-9:  # lost to rounding
            continue
        # Without its own stand-in, it is N(m, v). The fact has a chance of Φ(z).
        m, v = (mean[i] - shift[i] * variance) / left, variance / left
        sd = math.sqrt(v + noise[i])
        z = m / sd
        log_chance += (sweep == 0) * float(log_ndtr(z))
        # Given the fact, its mean is m + v·pull, and its variance v − v²·bend.
        z = min(max(z, -1e3), 30)
        pull = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2)) / sd
        bend = pull * (pull + z / sd)
        new_precision, new_shift = bend / (1 - bend * v), (pull + bend * m) / (1 - bend * v)
        more, column = new_precision - precision[i], covariance[i].copy()
        total = 1 + more * variance
        mean += column * ((new_shift - shift[i] - more * mean[i]) / total)
        dger(-more / total, column, column, a=covariance, overwrite_a=1)
        precision[i], shift[i] = new_precision, new_shift
    return precision, shift, log_chance
