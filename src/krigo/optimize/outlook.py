"""The models as they would stand once the pending runs are in, and scores built on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.optimize.acquisitions import Band, Formula, Score, Term, all_within
from krigo.optimize.surrogate import Surrogate

Imputation = Literal["clipped", "mean", "worst", "best"]
_ANCHORS = 4


class Forecast(NamedTuple):
    """What a user's acquisition sees, on the model's scale, where lower is always better."""

    mean: Floats
    sd: Floats
    noise_sd: Floats
    best: float  # the lowest mean over the feasible domain
    points: Mapping[str, Any]  # in the user's units


@dataclass(frozen=True, eq=False)
class Outlook:
    surrogate: Surrogate
    imputation: Imputation
    posterior: gp.Posterior  # of the objective, with stand-ins for pending and failed runs
    bands: list[Band]  # of each limit, and last of failures if there are any

    @classmethod
    def of(cls, surrogate: Surrogate, imputation: Imputation, pending: Floats) -> Self:
        objective, runs = surrogate.objective, surrogate.runs
        outlook = cls(surrogate, imputation, objective.posterior, surrogate.bands())
        # A failed run leaves the objective unknown there, which would draw the search back.
        failed = runs.x[~runs.usable][-len(objective.sites.x) - 100 :]
        if len(failed):
            values = np.maximum(objective.posterior.mean(failed), objective.sites.mean.min())
            sites = objective.sites.joined(gp.Sites.from_samples(failed, values))
            outlook = replace(outlook, posterior=objective.fit.prior.condition(sites))
        for x in pending:
            outlook = outlook.awaiting(x)
        return outlook

    def awaiting(self, x: Floats) -> Self:
        """With a stand-in for a run at x."""
        seen = self.surrogate.objective.sites.mean
        mean = float(self.posterior.mean(x[None])[0])
        best = float(self.means.min())
        value = {"mean": mean, "clipped": max(mean, best), "worst": seen.max(), "best": seen.min()}
        bands = [band._replace(posterior=band.posterior.updated(x, None)) for band in self.bands]
        posterior = self.posterior.updated(x, value[self.imputation])
        return replace(self, posterior=posterior, bands=bands)

    @property
    def stand_ins(self) -> Floats:
        """The points of failed runs, and then of pending ones."""
        return self.posterior.x[len(self.surrogate.objective.sites.x) :]

    @cached_property
    def feasibility(self) -> Score:
        """The log probability that a run succeeds and meets the limits."""
        return all_within(self.bands)

    def score(self, formula: Formula, *more: Term) -> Score:
        return Score([Term(self.posterior, formula), *self.feasibility.terms, *more])

    @cached_property
    def means(self) -> Floats:
        """The objective's posterior mean at each of its sites."""
        objective = self.surrogate.objective
        return objective.posterior.mean(objective.sites.x)

    @cached_property
    def feasible(self) -> Bools:
        """Which of the objective's sites lie in the space and seem to meet the limits."""
        surrogate = self.surrogate
        feasible = surrogate.space.contains(surrogate.objective.sites.x)
        for surface, (_, low, high) in zip(surrogate.surfaces[1:], self.bands, strict=False):
            if surface.exact is not False:
                feasible &= (low <= surface.sites.mean) & (surface.sites.mean <= high)
            if not surface.exact:
                mean = surface.posterior.mean(surface.sites.x)
                feasible &= (low <= mean) & (mean <= high)
        return feasible

    @cached_property
    def anchors(self) -> Floats:
        """The best sites, best first; while none is feasible, the likeliest to be."""
        x = self.surrogate.objective.sites.x
        if not self.feasible.any():
            return x[np.argsort(-self.feasibility(x))[:_ANCHORS]]
        return x[np.lexsort([self.means, ~self.feasible])[:_ANCHORS]]

    @cached_property
    def best(self) -> float:
        """The lowest mean at a feasible site."""
        return float(self.means[self.feasible].min())

    @cached_property
    def noise_sd(self) -> float:
        """At the best site."""
        return float(np.sqrt(self.posterior.prior.noise(self.anchors[:1])[0]))

    def inflated(self, factor: float) -> Self:
        """With the objective's signal variance multiplied, so that gaps between sites attract."""
        objective = self.surrogate.objective
        prior = objective.fit.prior
        prior = replace(
            prior, kernel=replace(prior.kernel, variance=factor * prior.kernel.variance)
        )
        stand_ins, sites = self.stand_ins, objective.sites
        if len(stand_ins):
            sites = sites.joined(gp.Sites.from_samples(stand_ins, self.posterior.mean(stand_ins)))
        return replace(self, posterior=prior.condition(sites))
