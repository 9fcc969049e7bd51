"""A log's fit as a `Surface`, with variances that its left-out results bear out.

Symbols
    g, v    (k, p) the leads in units of the local scale, and their variances
    R       (k, k) the correlation of the leads' errors
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.models.data import Observation
from krigo.models.logs.calibration import at_contests
from krigo.models.logs.fitting import LogFit
from krigo.models.logs.log import Log
from krigo.models.logs.overlap import Unrun
from krigo.models.minimum import TINY, as_independent, correlated_probabilities
from krigo.models.surface import Contest, Residuals
from krigo.space import PointIndex

_DRIFT = 4.0  # unseen, a mean may move by the results' own sd over a quarter of the log
_FEW = 20  # sites, which cannot show their own noise
_BLOCK = 2**22  # entries of covariances


@dataclass(frozen=True, eq=False)
class LogSurface:
    sign: float
    output: int
    observations: Sequence[Observation]
    log: Log
    fit: LogFit
    unrun: Sequence[Unrun]
    # Factors on variances.
    of_levels: Floats | float = 1.0
    of_gaps: float = 1.0
    as_if_new: bool = False  # whether the log's points are predicted without their results

    @property
    def samples(self) -> Floats:
        return np.asarray(self.log.size.sum(0))

    def given(self, observations: Sequence[Observation]) -> Self:
        log = Log.of(observations, self.output, len(self.samples))
        return replace(self, observations=observations, log=log, fit=self.fit.given(log))

    def held_out(self, *, in_hindsight: bool) -> list[gp.Errors]:
        """Each point is left out in turn."""
        seen = self.fit.left_out
        noise = self.fit.leads.noise * seen.emphasis / seen.weight.clip(TINY)
        z = seen.residual / np.sqrt(seen.variance + noise)
        z /= np.sqrt(max(self._calibration, 1))
        return [gp.Errors(z[seen.weight > 0], 1.0, 0.0, 0.0)]

    def reconsidered(self) -> Self:
        return self

    def widened(self, levels: Floats, gaps: float) -> Self:
        return replace(
            self, of_levels=self.of_levels * levels[:, None], of_gaps=self.of_gaps * gaps
        )

    def means(self, x: Floats) -> Floats:
        return self.sign * (self.fit.common(x) + self.fit.scale(x) * self.fit.leads.mean(x)).T

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        each = [(m, as_independent(m, v)) for m, v in map(self._compared, self._blocks(x))]
        mean, variance = np.concatenate(each, axis=2)
        return mean, variance

    def contest(self, x: Floats, allowed: Bools) -> Contest:
        (mean, apart), points = self._compared(x), np.arange(len(x))
        best = np.where(allowed, mean, np.inf).argmin(0)
        return Contest(best, mean - mean[best, points], apart[:, best, points])

    def probabilities(self, x: Floats) -> Floats:
        return np.hstack([correlated_probabilities(*self._compared(b)) for b in self._blocks(x)])

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        fit, size, scale = self.fit, self.fit.size(x), self.fit.scale(x)
        (level, of_level), (lead, of_lead) = fit.level.predict(x), self._leads(x)
        of_lead = max(self._calibration, 1) * of_lead + lead**2 * fit.scale.doubt(x)
        variance = size**2 * (of_level + level**2 * fit.size.doubt(x)) + scale**2 * of_lead
        mean = fit.base + size * level + scale * lead
        return mean.T, (variance.T + self._unseen(x)) * self.of_levels

    def level(self, alternative: int, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.levels(x)
        return mean[alternative], variance[alternative]

    def noise(self, alternative: int, x: Floats) -> Floats:
        """That part of it which bears on a comparison."""
        noise = self._calibration * self.fit.leads.noise.item(alternative)
        return noise * self.fit.scale(x)[:, 0] ** 2

    def of_runs(self, x: Floats, runs: Ints) -> tuple[Floats, Floats]:
        covariance, noise = np.zeros((runs.size, runs.size)), np.zeros(runs.size)
        for alternative in np.unique(runs).tolist():
            rows = np.flatnonzero(runs == alternative)
            points = x[rows // runs.shape[1]]
            covariance[np.ix_(rows, rows)] = self.covariance(alternative, points)
            noise[rows] = self.noise(alternative, points)
        return covariance, noise.reshape(len(runs), -1, 1) * np.eye(runs.shape[1])

    def covariance(self, alternative: int, x: Floats) -> Floats:
        """Of its lead."""
        scale, unseen = self.fit.scale(x), np.sqrt(self._unseen(x)[alternative])
        fitted = self._calibration * scale * scale.T * self.fit.leads.covariance(x, alternative)
        return np.asarray(fitted + np.outer(unseen, unseen))

    def leave_one_out(self) -> list[Residuals]:
        """Of the leads, and in a long log at only some of its points."""
        seen = self.fit.left_out
        residual = seen.scale * (seen.emphasis * (seen.lead + seen.residual) - seen.lead)
        noise = seen.scale**2 * np.mean(
            seen.log.size * (residual / seen.scale) ** 2, axis=0, where=seen.log.size > 0
        )
        variance = noise / seen.log.size.clip(1) + seen.scale**2 * seen.variance
        return [
            Residuals(seen.log.sites(i), residual[rows, i], variance[rows, i], noise[rows, i])
            for i, rows in enumerate(seen.log.size.T > 0)
        ]

    def at(self, x: Floats) -> "_Candidates":
        noise = np.array([self.noise(i, x) for i in range(len(self.samples))])
        return _Candidates(self, *self.contrasts(x), noise)

    def _blocks(self, x: Floats) -> list[Floats]:
        return np.array_split(x, 1 + len(x) * len(self.samples) ** 2 // _BLOCK)

    def _compared(self, x: Floats) -> tuple[Floats, Floats]:
        """The means, with lower better, and the (k, k, p) variances of their differences."""
        scale, (lead, variance) = self.fit.scale(x), self._leads(x)
        sd, unseen = (
            (scale * np.sqrt(self._calibration * variance)).T,
            self._unseen(x),
        )
        apart = sd[:, None] ** 2 + sd**2 - 2 * self._correlation[..., None] * sd[:, None] * sd
        apart += (unseen[:, None] + unseen) * ~np.eye(len(sd), dtype=bool)[..., None]
        return self.sign * (self.fit.common(x) + scale * lead).T, apart.clip(0) * self.of_gaps

    def _leads(self, x: Floats) -> tuple[Floats, Floats]:
        """g and v, with a row for each point."""
        if not self.as_if_new:
            return self.fit.leads.predict(x)
        seen = self.fit.left_out
        rows = PointIndex(seen.log.x).find(x)
        lead, variance = seen.lead[rows], seen.variance[rows]
        lead[rows < 0], variance[rows < 0] = self.fit.leads.predict(x[rows < 0])
        return lead, variance

    def _unseen(self, x: Floats) -> Floats:
        """(k, p): a random walk from where each one was run, and doubt of one seldom run."""
        sites = self._sites[:, None]
        share = np.tile((sites < _FEW) / sites, len(x))
        for box in self.unrun:
            share[box.task] += _DRIFT * box.depth(x, self.fit.left_out.log.x)
        return np.asarray(self._spread * share)

    @cached_property
    def _sites(self) -> Ints:
        return np.asarray(np.count_nonzero(self.log.size, axis=0))

    @cached_property
    def _spread(self) -> float:
        return float(self.log.mean[self.log.size > 0].var())

    @cached_property
    def _correlation(self) -> Floats:
        """R."""
        seen = self.fit.left_out
        errors = seen.weight * seen.residual
        errors = errors * seen.log.is_shared[:, None] / (np.sqrt((errors**2).sum(0)) + TINY)
        return np.asarray(np.where(np.eye(len(errors.T)), 1, errors.T @ errors))

    @cached_property
    def _calibration(self) -> float:
        return at_contests(self.fit.left_out, self.fit.leads.noise, self._correlation, self.sign)


@dataclass(frozen=True, eq=False)
class _Candidates:
    """A `CandidatePosterior` that follows a result only at its own point."""

    posterior: LogSurface
    mean: Floats
    variance: Floats
    noise: Floats

    def updated(self, point: int, observation: Observation) -> Self:
        mean, variance, cells = (
            self.mean.copy(),
            self.variance.copy(),
            (observation.alternatives, point),
        )
        gain = variance[cells] / (variance[cells] + self.noise[cells] / observation.size + TINY)
        if observation.results:
            told = self.posterior.sign * observation.results[self.posterior.output][0]
            mean[cells] += gain * (told - mean[cells])
        variance[cells] *= 1 - gain
        return replace(self, mean=mean, variance=variance)

    def predict(self) -> tuple[Floats, Floats]:
        return self.mean, self.variance

    def sample_noise(self) -> Floats:
        return self.noise
