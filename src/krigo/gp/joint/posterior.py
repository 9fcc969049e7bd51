"""The posterior of the joint model's η.

Symbols
    k, p    tasks, and points to predict at
    V       T k(Z, rows), in the terms of `solvers`: the covariance is k(rows, rows) − VᵀV
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg.blas import dtrmm

from krigo.arrays import Floats, Ints
from krigo.gp.errors import Errors
from krigo.gp.joint.kernel import JointKernel
from krigo.gp.joint.noise import Noise, Replicates
from krigo.gp.joint.prior import Expansion, JointPrior
from krigo.gp.joint.sites import TaskSites
from krigo.gp.joint.solvers import Spread, with_noise
from krigo.gp.metric import Metric
from krigo.gp.normal import FAR

_BLOCK = 384  # rows
_ROUNDING = 1e-12  # a variance, relative to the prior's


@dataclass(frozen=True, eq=False)
class JointPosterior:
    prior: JointPrior
    sites: TaskSites
    mean: Expansion
    _noise: Noise
    _alpha: Floats
    _spread: Spread

    @classmethod
    def of(cls, prior: JointPrior, sites: TaskSites) -> Self:
        mean, noise, solution = prior.conditioned(sites, prior.guess(sites))
        return cls(
            replace(prior, pilot=mean), sites, mean, noise, solution.alpha, solution.spread()
        )

    @property
    def metrics(self) -> list[Metric]:
        return [part.metric for part in self.prior.kernel.parts]

    @property
    def widening(self) -> Floats:
        """(k, k): factors on the variances of levels and differences. See `widening`."""
        return np.broadcast_to(self.prior.widening, (self.sites.tasks,) * 2)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The (k, p) means, and the (k, k, p) covariance of the tasks at each point."""
        k, mean, covariance = self.sites.tasks, self.prior.trend(x), self.prior.kernel.at_points(x)
        tasks, step = np.arange(k), 1 + _BLOCK // k
        least = _ROUNDING * covariance[tasks, tasks]
        for block in (slice(start, start + step) for start in range(0, len(x), step)):
            points = x[block]
            cross = self._cross(points.repeat(k, 0), np.tile(tasks, len(points)))
            mean[:, block] += (self.mean.weights @ cross).reshape(-1, k).T
            projection = self._project(cross).T.reshape(len(points), k, -1)
            covariance[..., block] -= (projection @ projection.mT).transpose(1, 2, 0)
        covariance[tasks, tasks] = covariance[tasks, tasks].clip(0) + least
        return mean, covariance

    def at(self, x: Floats, task: Ints) -> "PosteriorAtRows":
        return PosteriorAtRows(self.prior.kernel, x, task, self._project(self._cross(x, task)))

    def noise(self, x: Floats, runs: Ints) -> Floats:
        """(r, m, m): the covariance of a working sample of each of m tasks, at r points."""
        eta = self.mean(x)[runs, np.arange(len(x))[:, None]]
        noise = self.prior.noise(x.repeat(runs.shape[1], 0), runs.ravel(), eta.ravel())
        return noise.covariance(np.arange(runs.size).reshape(runs.shape))

    def leave_one_out(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Each row's working value less its prediction from the others, and the variance of that.

        With them come a sample's variance, and the share of it that the row's group does not show.
        """
        variance, unshared = np.empty((2, len(self.sites)))
        for rows, inverse in zip(self.sites.blocks, self._spread.inverse, strict=True):
            variance[rows] = 1 / inverse.diagonal(0, 1, 2)
            unshared[rows] = 1 / np.linalg.inv(self._noise.covariance(rows)).diagonal(0, 1, 2)
        noise = self._noise.variance
        return self._alpha * variance, variance, noise, unshared / noise

    def errors_of(self, earlier: "JointPosterior", sites: TaskSites) -> Iterator[Errors]:
        """Those of an earlier posterior at later sites, and then of differences within groups.

        Doubt about a common part would hide an error in a difference.
        """
        prior, eta, n = self.prior, sites.at_rows(self.mean), len(sites)
        working, noise = prior.working(sites, eta), prior.noise(sites.x, sites.task, eta)
        residual = working.mean + sites.at_rows(prior.trend) - sites.at_rows(earlier.mean)
        covariance = earlier.at(sites.x, sites.task).covariance()
        of_means, seen = with_noise(np.zeros((n, n)), sites, noise.of_means(sites)), np.zeros(n)
        for each in Replicates.of(working):
            seen[each.rows] = each.ratios(noise)

        def errors(rows: Ints, others: Ints, contrasts: Floats) -> Errors:
            first, second = sites.task[rows], sites.task[others]
            of_noise, of_model = (contrasts @ each @ contrasts.T for each in (of_means, covariance))
            wider = np.sqrt(earlier.widening[first, second])
            of_model *= np.outer(wider, wider)
            # So that neighbours are of the same tasks.
            x = np.column_stack([sites.x[rows], 10 * first, 10 * second])
            found = Errors.under(of_noise, x, contrasts @ residual, of_model, seen[rows])
            if found.pattern <= FAR:
                return found
            # What a model is too stiff to follow stays as large, while its variance falls.
            final = self.at(sites.x, sites.task).covariance()
            fall = np.vdot(contrasts @ covariance, contrasts) / np.vdot(
                contrasts @ final, contrasts
            )
            return found._replace(factor=found.factor * float(fall))

        unit = np.eye(n)
        yield errors(np.arange(n), np.arange(n), unit)
        if len(rows := np.setdiff1d(np.arange(n), sites.first)):
            yield errors(rows, rows - 1, unit[rows] - unit[rows - 1])._replace(of_sites=False)

    def _cross(self, x: Floats, task: Ints) -> Floats:
        return self.prior.kernel(x, task, self.mean.x, self.mean.task).T

    def _project(self, cross: Floats) -> Floats:
        return np.asarray(dtrmm(1.0, self._spread.whitening, cross, lower=1, overwrite_b=1))


@dataclass(frozen=True, eq=False)
class PosteriorAtRows:
    _kernel: JointKernel
    x: Floats
    task: Ints
    _projection: Floats  # V, with further rows for each update

    def covariance(self, rows: Ints | slice = slice(None)) -> Floats:
        """Of these rows with all."""
        prior = self._kernel(self.x[rows], self.task[rows], self.x, self.task)
        return np.asarray(prior - self._projection[:, rows].T @ self._projection)

    def updated(self, rows: Ints, noise: Floats) -> tuple[Self, Floats, Floats]:
        """After a result at some rows. With it come M and W: the means move by MᵀW·surprise."""
        covariance = self.covariance(rows)
        values, vectors = np.linalg.eigh(covariance[:, rows] + noise)
        whitening = (vectors / np.sqrt(values.clip(0) + _ROUNDING)).T
        moves = whitening @ covariance
        return replace(self, _projection=np.vstack([self._projection, moves])), moves, whitening
