"""The joint model with its hyperparameters settled.

The mean is μ = g(η) for a link g, and η is the Gaussian process. As in `gp.link`, samples are never
transformed: η is conditioned on working values until they settle.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.gp.joint.kernel import LEVEL, JointKernel
from krigo.gp.joint.noise import LEAST_UNSHARED, Amplitude, Noise, features
from krigo.gp.joint.sites import TaskSites
from krigo.gp.joint.solvers import Solution, Solver, solver_for
from krigo.gp.kernel import BLOCK_ENTRIES
from krigo.gp.link import Link, settled
from krigo.gp.parameters import Values
from krigo.gp.spec import JointSpec

_ROUNDING = 1e-10  # of a correlation
_LEAST_JUMP = 0.02  # of the common part's variance, which models apart would each have to learn


@dataclass(frozen=True)
class Identity(Link):
    """μ = bound + reach·η, which only changes the units."""

    def __call__(self, eta: Floats) -> Floats:
        return self.bound + self.reach * eta

    def slope(self, eta: Floats) -> Floats:
        return np.ones(eta.shape)

    def chord(self, eta: Floats, half_width: Floats) -> Floats:
        return np.ones(eta.shape)

    def allows(self, mean: Floats) -> bool:
        return True

    def rough_inverse(self, mean: Floats) -> Floats:
        return (mean - self.bound) / self.reach


@dataclass(frozen=True, eq=False)
class JointPrior:
    spec: JointSpec
    unit: float  # of the noise: the samples' spread
    link: Link
    centre: Floats  # of each task's η
    values: Values
    amplitude: Amplitude
    pilot: "Expansion | None" = None  # η as it was when this was fitted
    overdispersion: float = 1.0  # of the replicates' variances, by heavy tails
    unshared: float = LEAST_UNSHARED  # the share of the noise that is not trusted to cancel
    freedom: float = 0.0  # the effective number of the noise's parameters
    doubt: Floats | None = None  # the covariance of log s's coefficients, once they are fitted
    widening: Floats | float = 1.0  # see `widening`
    of_events: Floats | None = None  # each task's variance from rare events that a fit would miss

    @cached_property
    def kernel(self) -> JointKernel:
        return JointKernel.of(self.spec, self.values, self.amplitude)

    @property
    def has_link(self) -> bool:
        return not isinstance(self.link, Identity)

    @property
    def has_jump(self) -> bool:
        """Whether the roughest family has more than its share of the own part, and it matters."""
        common, own, _ = (part.variances[1:] for part in self.kernel.parts)
        return bool(own[-1] > max(own.mean(), _LEAST_JUMP * common.sum()))

    def trend(self, x: Floats) -> Floats:
        """(k, p): the prior mean of η."""
        given, steps = self.spec.difference, np.arange(self.spec.tasks)[:, None]
        if given is None or isinstance(given.trend, str):
            return self.centre[:, None].repeat(len(x), 1)
        return np.asarray(self.centre[:, None] - steps * given.trend(x) / self.link.reach)

    def noise(self, x: Floats, task: Ints, eta: Floats | None = None) -> Noise:
        """That of the samples, or given η that of the working values."""
        slope = np.ones(len(x)) if eta is None else abs(self.link.reach) * self.link.slope(eta)
        spec, given, unshared = self.spec, None, self.unshared
        if self.of_events is not None:
            given = self.of_events[task] / self.unit**2
        if spec.difference and not isinstance(spec.difference.noise, str):
            given, unshared = spec.difference.noise(x) / 2 / self.unit**2, _ROUNDING
        columns, unit = features(spec, x, task), self._unit_of_noise(x, task, eta)
        return Noise(spec, self.values, columns, task, slope / unit, given, unshared)

    def _unit_of_noise(self, x: Floats, task: Ints, eta: Floats | None) -> Floats | float:
        """For events, the sd that their law has at the mean."""
        if not self.link.step:
            return self.unit
        if eta is None:
            eta = self.pilot(x)[task, np.arange(len(x))] if self.pilot else self.centre[task]
        return np.sqrt(self.link.step * abs(self.link.reach) * self.link.slope(eta))

    def working(self, sites: TaskSites, eta: Floats) -> TaskSites:
        """The samples on the scale of η, less its trend, by the link's tangent at each row."""
        slope = self.link.reach * self.link.slope(eta)
        value = eta + (sites.mean - self.link(eta)) / slope
        return sites.with_means(value - sites.at_rows(self.trend), slope)

    def guess(self, sites: TaskSites) -> Floats:
        """Of η at the rows. Without a link any will do, as the tangent is the link itself."""
        if self.pilot and self.has_link:
            return sites.at_rows(self.pilot)
        return self.link.rough_inverse(sites.mean)

    def conditioned(self, sites: TaskSites, eta: Floats) -> tuple["Expansion", Noise, Solution]:
        """From a guess of η: its posterior mean, the working values' noise, and the solution."""
        solver = solver_for(self.kernel, sites)
        eta, rows = self.mode(sites, eta, solver), solver.rows
        noise = self.noise(sites.x, sites.task, eta)
        solution = solver.solve(noise.of_means(sites), self.working(sites, eta).mean)
        return Expansion(self, sites.x[rows], sites.task[rows], solution.weights), noise, solution

    def mode(self, sites: TaskSites, eta: Floats, solver: Solver | None = None) -> Floats:
        """The most probable η at the rows, from a guess of it."""
        if not self.has_link:
            return eta
        solver, centre = solver or solver_for(self.kernel, sites), self.centre[sites.task]

        def smoothed(eta: Floats) -> Floats:
            residual = self.working(sites, eta).mean + centre - eta
            stiffness = np.maximum.reduceat(self.link.stiffness(eta, residual), sites.first)
            stiffness = stiffness[sites.point]
            noise = self.noise(sites.x, sites.task, eta).of_means(sites, sites.size * stiffness)
            return centre + solver.solve(noise, eta + residual / stiffness - centre).fitted

        return settled(smoothed, eta)


@dataclass(frozen=True, eq=False)
class Expansion:
    """trend + k(·, rows) weights: a posterior's mean of η."""

    prior: JointPrior
    x: Floats
    task: Ints
    weights: Floats

    def __post_init__(self) -> None:
        # Or each fit would keep all those before it alive.
        object.__setattr__(self, "prior", replace(self.prior, pilot=None))

    def __call__(self, x: Floats) -> Floats:
        """(k, p)."""
        kernel, (points, weights) = self.prior.kernel, self._by_point
        eta, log_amplitude = self.prior.trend(x) + LEVEL * self.weights.sum(), kernel.amplitude(x)
        step = 1 + BLOCK_ENTRIES // len(points)
        for part, mixed in zip(kernel.parts, weights, strict=True):
            for block in (slice(start, start + step) for start in range(0, len(x), step)):
                factor = np.exp(part.power * log_amplitude[:, block])
                eta[:, block] += factor * (mixed @ part(points, x[block]))
        return np.asarray(eta)

    @cached_property
    def _by_point(self) -> tuple[Floats, list[Floats]]:
        """The distinct points, and for each part of the kernel their weights in each task."""
        kernel, (points, point) = self.prior.kernel, np.unique(self.x, axis=0, return_inverse=True)
        by_task, log_amplitude = (
            np.zeros((self.prior.spec.tasks, len(points))),
            kernel.amplitude(points),
        )
        np.add.at(by_task, (self.task, point.ravel()), self.weights)
        return points, [p.tasks @ (by_task * np.exp(p.power * log_amplitude)) for p in kernel.parts]
