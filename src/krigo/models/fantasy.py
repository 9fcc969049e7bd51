"""Allowing for pending trials, by conditioning on made-up results for them: fantasies."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.data import values_at
from krigo.models.feasibility import Limit, is_feasible, log_feasible
from krigo.models.output import OutputModel
from krigo.models.surrogate import Surrogate
from krigo.search.maximize import Formula, Score, Term

Imputation = Literal["clipped", "mean", "worst", "best"]
_INCUMBENTS = 4


def fantasize(
    posterior: gp.Posterior,
    points: Iterable[Floats],
    low: float = -np.inf,
    high: float = np.inf,
    *,
    size: int = 1,
) -> gp.Posterior:
    """Suppose that each point gives its predicted mean, held between two values.

    With no bounds this is the kriging believer, and with equal ones the constant liar.
    """
    for x in points:
        mean = posterior.mean(x[None]).item()
        posterior = posterior.updated(
            x, math.nan if low <= mean <= high else min(max(mean, low), high), size
        )
    return posterior


@dataclass(frozen=True, eq=False)
class FantasyModel:
    """A surrogate as it would stand once the pending runs are in."""

    surrogate: Surrogate
    imputation: Imputation
    posterior: gp.Posterior  # of the objective, with fantasies for pending runs
    limits: list[Limit]
    others: list[gp.Posterior]  # of further objectives
    pending: Floats
    replicates: int = 1  # in a pending trial, and in the next

    @classmethod
    def plain(cls, surrogate: Surrogate) -> Self:
        """With no fantasies, for judging an answer."""
        first, *others = (model.posterior for model in surrogate.objectives)
        return cls(surrogate, "mean", first, surrogate.limits(), others, first.x[:0])

    @classmethod
    def of(
        cls, surrogate: Surrogate, imputation: Imputation, pending: Floats, replicates: int
    ) -> Self:
        model = replace(cls.plain(surrogate), imputation=imputation, replicates=replicates)
        return model.with_pending(pending)

    def with_pending(self, points: Floats) -> Self:
        if not len(points):
            return self
        seen = self.objective.sites.mean
        bounds = {
            "mean": (-np.inf, np.inf),
            "clipped": (self.objective.fitted.min(), np.inf),
            "worst": (seen.max(), seen.max()),
            "best": (seen.min(), seen.min()),
        }[self.imputation]
        believe = partial(fantasize, size=self.replicates)
        limits = [own._replace(posterior=believe(own.posterior, points)) for own in self.limits]
        return replace(
            self,
            posterior=believe(self.posterior, points, *bounds),
            limits=limits,
            others=[believe(own, points) for own in self.others],
            pending=np.concatenate([self.pending, points]),
        )

    @property
    def posteriors(self) -> list[gp.Posterior]:
        """Of all objectives."""
        return [self.posterior, *self.others]

    @property
    def objective(self) -> OutputModel:
        """Without the fantasies."""
        return self.surrogate.objective

    @cached_property
    def feasibility(self) -> Score:
        """The log probability that a run succeeds and meets the limits."""
        return log_feasible(self.limits)

    def score(self, formula: Formula, *more: Term) -> Score:
        """A formula of the objective, plus the log probability of feasibility."""
        return Score([Term(self.posterior, formula), *self.feasibility.terms, *more])

    @cached_property
    def feasible(self) -> Bools:
        """Which of the objective's sites seem feasible."""
        surrogate, x = self.surrogate, self.objective.sites.x
        outputs, models = surrogate.outputs[surrogate.limited], surrogate.models[surrogate.limited]
        observed = [values_at(model.data, x) for model in models]
        return is_feasible(surrogate.space, x, outputs, observed, models)

    @cached_property
    def incumbents(self) -> Floats:
        """The best sites, best first; while none is feasible, the likeliest to be."""
        x = self.objective.sites.x
        if not self.feasible.any():
            return x[np.argsort(-self.feasibility(x))[:_INCUMBENTS]]
        return x[np.lexsort([self.objective.fitted, ~self.feasible])[:_INCUMBENTS]]

    @cached_property
    def best(self) -> float:
        """The lowest mean at a feasible site."""
        return float(self.objective.fitted[self.feasible].min())

    @cached_property
    def best_value(self) -> float:
        """The same in the output's units."""
        return self.objective.warp.inverse(np.array([self.best])).item()

    @cached_property
    def noise_sd(self) -> float:
        """At the best site."""
        return float(np.sqrt(self.posterior.prior.noise(self.incumbents[:1])[0]))

    def inflated(self, factor: float) -> Self:
        """With the objective's signal variance multiplied, so that gaps between sites attract."""
        prior, x = self.objective.prior, self.pending
        kernel = replace(prior.kernel, variance=factor * prior.kernel.variance)
        more = gp.Sites.from_samples(x, self.posterior.mean(x)) if len(x) else None
        return replace(
            self, posterior=self.objective.condition(replace(prior, kernel=kernel), more)
        )
