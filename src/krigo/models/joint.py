"""One model of an output over (input, alternative), in the user's units.

All alternatives have one link, so their order is that of η. A gap's sd is therefore that of the gap
in η, along the link's secant: doubt about the level that they share changes no winner.

Symbols
    η, C    (k, p) the latent means at p points, and (k, k, p) their covariance
    v       (k, k, p) the variances of differences
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints, at_last_level
from krigo.gp import joint
from krigo.gp.normal import FAR, of_differences
from krigo.models.check import FEWEST_TRIALS, is_late
from krigo.models.data import Dataset, Layout, Observation, Series, check_magnitude
from krigo.models.interpolation import interpolated
from krigo.models.minimum import as_independent, correlated_probabilities
from krigo.models.seeds import by_seed, task_sites
from krigo.models.surface import Contest, Residuals


@dataclass(frozen=True, eq=False)
class Joint:
    """A `Model`."""

    spec: joint.JointSpec
    sign: float
    output: int = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(Series(self.output, i) for i in range(self.spec.tasks))

    def sites(self, observations: Sequence[Observation]) -> joint.TaskSites:
        sites = task_sites(observations, self.output, self.spec.tasks)
        check_magnitude(np.abs(sites.mean).max())
        return sites if self._step(sites) else sites.with_doubt_of_constants()

    def _step(self, sites: joint.TaskSites) -> float:
        """The size of an event, if that is what the samples count."""
        link = joint.link_for(self.spec, sites)
        return link.step if link else 0.0

    def fit(self, data: Dataset, count: int) -> joint.JointPrior:
        return joint.fit(self.spec, self.sites(data.observations[:count]))

    def refit(
        self, data: Dataset, count: int, earlier: joint.JointPrior, surprising: Collection[int]
    ) -> joint.JointPrior:
        sites = self.sites(data.observations[:count])
        if self._step(sites) != earlier.link.step:
            return joint.fit(self.spec, sites)
        return joint.refit(earlier, sites, surprised=bool(surprising))

    def condition(self, fitted: joint.JointPrior, data: Dataset, count: int) -> "JointSurface":
        observations = data.observations[:count]
        latent = joint.JointPosterior.of(fitted, self.sites(observations))
        return JointSurface(self, observations, latent)


@dataclass(frozen=True, eq=False)
class JointSurface:
    """A `Surface`."""

    model: Joint
    observations: Sequence[Observation]
    latent: joint.JointPosterior
    # Factors on variances.
    of_levels: Floats | float = 1.0
    of_gaps: float = 1.0

    @property
    def samples(self) -> Floats:
        sites = self.latent.sites
        sizes = sites.size * at_last_level(sites.x, self.model.spec.fidelity)
        return np.bincount(sites.task, sizes).astype(float)

    def given(self, observations: Sequence[Observation]) -> Self:
        latent = joint.JointPosterior.of(self.latent.prior, self.model.sites(observations))
        return replace(self, observations=observations, latent=latent)

    def held_out(self, *, in_hindsight: bool) -> list[gp.Errors]:
        groups = by_seed([each for each in self.observations if each.results])
        late = is_late(np.array([group[0].origin == "added" for group in groups]))
        halves = [[*chain(*compress(groups, half))] for half in (~late, late)]
        halves[1] = [each for each in halves[1] if not each.level]
        earlier, later = (_measured(half, self.model.output) for half in halves)
        if len(self.observations) < FEWEST_TRIALS or len(earlier) < len(self.samples) or not later:
            return []
        (early, rest), prior = map(self.model.sites, halves), self.latent.prior
        before = joint.JointPosterior.of(
            prior if in_hindsight else joint.refit(prior, early), early
        )
        return list(self.latent.errors_of(before, rest.thinned(2 * gp.MOST_FITTED_SITES)))

    def reconsidered(self) -> Self:
        prior = joint.refit(self.latent.prior, self.latent.sites, surprised=True)
        return replace(self, latent=joint.JointPosterior.of(prior, self.latent.sites))

    def widened(self, levels: Floats, gaps: float) -> Self:
        return replace(
            self, of_levels=self.of_levels * levels[:, None], of_gaps=self.of_gaps * gaps
        )

    def means(self, x: Floats) -> Floats:
        return self._signed(self.latent.mean(x))

    def contrasts(self, x: Floats) -> tuple[Floats, Floats]:
        mean, apart = self._compared(x)
        return mean, as_independent(mean, apart)

    def contest(self, x: Floats, allowed: Bools) -> Contest:
        (mean, apart), points = self._compared(x), np.arange(len(x))
        best = np.where(allowed, mean, np.inf).argmin(0)
        return Contest(best, mean - mean[best, points], apart[:, best, points])

    def probabilities(self, x: Floats) -> Floats:
        return correlated_probabilities(*self._compared(x, slack=1 / FAR))

    def levels(self, x: Floats) -> tuple[Floats, Floats]:
        def exact(x: Floats) -> tuple[Floats, Floats]:
            eta, covariance = self.latent.predict(x)
            return eta, covariance.diagonal().T

        link, (eta, variance) = self.latent.prior.link, interpolated(exact, x, self.latent.metrics)
        variance = variance.clip(0) * self.of_levels * self.latent.widening.diagonal()[:, None]
        return link(eta), variance * link.stretch(eta, variance, longer_side=True)

    def level(self, alternative: int, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.levels(x)
        return mean[alternative], variance[alternative]

    def noise(self, alternative: int, x: Floats) -> Floats:
        return self.latent.prior.noise(x, np.full(len(x), alternative)).variance

    def of_runs(self, x: Floats, runs: Ints) -> tuple[Floats, Floats]:
        rows = x.repeat(runs.shape[1], 0), runs.ravel()
        return self.latent.at(*rows).covariance(), self.latent.noise(x, runs)

    def leave_one_out(self) -> list[Residuals]:
        sites, link = self.latent.sites, self.latent.prior.link
        slope = link.reach * link.slope(sites.at_rows(self.latent.mean))
        residual, variance, noise, unshared = self.latent.leave_one_out()
        columns = slope * residual, slope**2 * variance, slope**2 * noise, unshared
        return [
            Residuals(sites.marginal.take(rows), *(column[rows] for column in columns))
            for rows in (sites.task == task for task in range(sites.tasks))
        ]

    def at(self, x: Floats) -> "_Candidates":
        k, latent = self.model.spec.tasks, self.latent
        everyone = np.tile(np.arange(k), (len(x), 1))
        view = latent.at(x.repeat(k, 0), everyone.ravel())
        eta, covariance = latent.predict(x)
        return _Candidates(self, view, eta, eta, covariance, latent.noise(x, everyone))

    def in_users_units(self, eta: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        """The means, with lower better, and v."""
        return self._signed(eta), self._along_secants(eta, of_differences(covariance))

    def _compared(self, x: Floats, slack: float = 0.0) -> tuple[Floats, Floats]:
        """At very many points, a gap may be as rough as if its sd had this share of it added."""
        k = self.model.spec.tasks
        first, second = np.triu_indices(k, 1)

        def exact(x: Floats) -> tuple[Floats, Floats]:
            eta, covariance = self.latent.predict(x)
            # The first alternative's own level need only be as precise as it is known.
            gap, level = eta[second] - eta[first], np.full((1, len(x)), 0.01)
            variance = of_differences(covariance)[first, second] + (slack * gap) ** 2
            return np.vstack([eta[:1], gap]), np.vstack([level, variance])

        mean, variance = interpolated(exact, x, self.latent.metrics)
        eta, apart = np.vstack([mean[0], mean[0] + mean[1:k]]), np.zeros((k, k, len(x)))
        apart[first, second] = apart[second, first] = variance[1:] - (slack * mean[1:]) ** 2
        return self._signed(eta), self._along_secants(eta, apart)

    def _signed(self, eta: Floats) -> Floats:
        return self.model.sign * self.latent.prior.link(eta)

    def _along_secants(self, eta: Floats, apart: Floats) -> Floats:
        link = self.latent.prior.link
        secant = link.chord((eta[:, None] + eta) / 2, abs(eta[:, None] - eta) / 2)
        widening = self.of_gaps * self.latent.widening[..., None]
        return np.asarray(apart.clip(0) * widening * (link.reach * secant) ** 2)


def _measured(observations: Sequence[Observation], output: int) -> set[int]:
    """The alternatives that have a value of this output."""
    return {
        alternative
        for each in observations
        for alternative in compress(each.alternatives, ~np.isnan(each.results[output][0]))
    }


@dataclass(frozen=True, eq=False)
class _Candidates:
    """A `CandidatePosterior`, along the link's tangents where it began."""

    posterior: JointSurface
    view: joint.PosteriorAtRows
    tangent: Floats  # η
    eta: Floats
    covariance: Floats  # C
    noise: Floats  # (p, k, k)

    def updated(self, point: int, observation: Observation) -> Self:
        tasks, k = np.array(observation.alternatives), len(self.eta)
        noise = self.noise[point][np.ix_(tasks, tasks)] / observation.size
        noise = noise if observation.paired else np.diag(noise.diagonal())
        view, moves, whitening = self.view.updated(point * k + tasks, noise)
        moves, eta = moves.reshape(len(tasks), -1, k).swapaxes(1, 2), self.eta
        if observation.results:
            link, tangent = self.posterior.latent.prior.link, self.tangent[tasks, point]
            mean = observation.results[self.posterior.model.output][0]
            working = tangent + (mean - link(tangent)) / (link.reach * link.slope(tangent))
            eta = eta + np.tensordot(whitening @ (working - eta[tasks, point]), moves, 1)
        covariance = self.covariance - np.einsum("map,mbp->abp", moves, moves)
        return replace(self, view=view, eta=eta, covariance=covariance)

    def predict(self) -> tuple[Floats, Floats]:
        mean, apart = self.posterior.in_users_units(self.eta, self.covariance)
        return mean, as_independent(mean, apart)

    def sample_noise(self) -> Floats:
        return as_independent(
            *self.posterior.in_users_units(self.eta, self.noise.transpose(1, 2, 0))
        )
