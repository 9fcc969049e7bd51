"""The acquisitions that MATLAB's `bayesopt` documents, and a user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.optimize import acquisitions
from krigo.optimize.rules import AcquisitionRule, Progress, lowest_bound
from krigo.search.maximize import Score, Scorer, Search, Term

_MOST_INFLATIONS = 5


class Forecast(NamedTuple):
    """What a user's acquisition sees, on the model's scale, where lower is always better."""

    mean: Floats
    sd: Floats
    noise_sd: Floats
    best: float  # the lowest mean over the feasible domain
    points: Mapping[str, Any]  # in the user's units


@dataclass(frozen=True)
class ExpectedImprovement(AcquisitionRule):
    per_second: bool = False

    def score(self, model: FantasyModel, search: Search) -> Score:
        formula = acquisitions.expected_improvement(_lowest_mean(model, search))
        if self.per_second and (run_time := model.surrogate.run_time()):
            return model.score(formula, Term(run_time.posterior, acquisitions.lowest()))
        return model.score(formula)


class ProbabilityOfImprovement(AcquisitionRule):
    def score(self, model: FantasyModel, search: Search) -> Score:
        best = _lowest_mean(model, search)
        return model.score(acquisitions.probability_of_improvement(best, model.noise_sd))


class LowerConfidenceBound(AcquisitionRule):
    def score(self, model: FantasyModel, search: Search) -> Score:
        best, spread = _lowest_mean(model, search), model.objective.sites.spread() or 1.0
        return model.score(acquisitions.lower_confidence_bound(best, model.noise_sd, spread))


@dataclass(frozen=True)
class Plus(AcquisitionRule):
    """Another rule, kept from points whose sd is below a multiple of the noise's."""

    rule: AcquisitionRule
    exploration_ratio: float

    def score(self, model: FantasyModel, search: Search) -> Scorer:
        return self.rule.score(model, search)

    def propose(self, model: FantasyModel, search: Search, progress: Progress) -> Floats | None:
        x = self.rule.propose(model, search, progress)
        for attempt in range(_MOST_INFLATIONS):
            if x is None or not self._overexploits(model.posterior, x[None]):
                break
            # Only the signal variance grows: longer length scales would lower the sd.
            inflated = model.inflated(progress.finished * 10.0**attempt)
            x = self.rule.propose(inflated, search, progress)
        return x

    def _overexploits(self, posterior: gp.Posterior, x: Floats) -> bool:
        least = self.exploration_ratio**2 * posterior.prior.noise(x)
        return bool(posterior.predict(x)[1] < least)


@dataclass(frozen=True)
class UserAcquisition(AcquisitionRule):
    function: Callable[[Forecast], Floats]

    def score(self, model: FantasyModel, search: Search) -> Scorer:
        space, posterior, best = search.space, model.posterior, _lowest_mean(model, search)

        def raw(x: Floats) -> Floats:
            mean, variance = posterior.predict(x)
            noise_sd = np.sqrt(posterior.prior.noise(x))
            forecast = Forecast(mean, np.sqrt(variance), noise_sd, best, space.decode(x))
            score = np.asarray(self.function(forecast), dtype=float)
            if score.shape != mean.shape or np.isnan(score).any():
                raise ValueError(f"the acquisition must give a number for each of {len(x)} points")
            return score

        # Only a non-negative score can be weighted by a probability.
        floor = min(0.0, float(np.nan_to_num(raw(space.sample(256, search.rng)), neginf=0).min()))
        return lambda x: np.log(np.maximum(raw(x) - floor, 1e-300)) + model.feasibility(x)


def _lowest_mean(model: FantasyModel, search: Search) -> float:
    """The objective's lowest posterior mean over the domain that seems feasible."""
    found = lowest_bound(model, search.rng, sds=0.0, least_chance=0.5)
    return model.best if found is None else min(found[1], model.best)
