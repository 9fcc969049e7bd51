"""The acquisitions that MATLAB's `bayesopt` documents, and a user's own."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from krigo.arrays import Floats
from krigo.optimize import acquisitions
from krigo.optimize.acquisitions import Term
from krigo.optimize.outlook import Forecast, Outlook
from krigo.optimize.turn import Turn

NAMES = (
    "expected-improvement",
    "expected-improvement-plus",
    "expected-improvement-per-second",
    "expected-improvement-per-second-plus",
    "lower-confidence-bound",
    "probability-of-improvement",
)
_MOST_INFLATIONS = 5


@dataclass(frozen=True)
class Classic:
    acquisition: str | Callable[[Forecast], Floats]
    exploration_ratio: float

    def choose(self, turn: Turn) -> Floats | None:
        outlook, x = turn.outlook, turn.best(self.score(turn, turn.outlook))
        if isinstance(self.acquisition, str) and self.acquisition.endswith("-plus"):
            for attempt in range(_MOST_INFLATIONS):
                if x is None or not self._overexploits(outlook, x):
                    break
                # Only the signal variance grows: longer length scales would lower the doubt.
                inflated = outlook.inflated(turn.count * 10.0**attempt)
                x = turn.best(self.score(turn, inflated))
        return x

    def score(self, turn: Turn, outlook: Outlook) -> Callable[[Floats], Floats]:
        """The logarithm of the acquisition, with the chance of a feasible run as a factor."""
        name, noise_sd = self.acquisition, outlook.noise_sd
        best = turn.lowest_mean(outlook)
        if not isinstance(name, str):
            return _user_score(name, turn, outlook, best)
        if name == "probability-of-improvement":
            return outlook.score(acquisitions.probability_of_improvement(best, noise_sd))
        if name == "lower-confidence-bound":
            spread = outlook.surrogate.objective.sites.spread() or 1.0
            return outlook.score(acquisitions.lower_confidence_bound(best, noise_sd, spread))
        run_time = turn.modeller.run_time(turn.count) if "per-second" in name else None
        per_second = [Term(run_time.posterior, acquisitions.lowest())] if run_time else []
        return outlook.score(acquisitions.expected_improvement(best), *per_second)

    def _overexploits(self, outlook: Outlook, x: Floats) -> bool:
        variance, noise = (
            outlook.posterior.predict(x[None])[1],
            outlook.posterior.prior.noise(x[None]),
        )
        return bool(variance[0] < self.exploration_ratio**2 * noise[0])


def _user_score(
    function: Callable[[Forecast], Floats], turn: Turn, outlook: Outlook, best: float
) -> Callable[[Floats], Floats]:
    space, posterior = turn.search.space, outlook.posterior

    def raw(x: Floats) -> Floats:
        mean, variance = posterior.predict(x)
        noise_sd = np.sqrt(posterior.prior.noise(x))
        forecast = Forecast(mean, np.sqrt(variance), noise_sd, best, space.decode(x))
        score = np.asarray(function(forecast), dtype=float)
        if score.shape != mean.shape or np.isnan(score).any():
            raise ValueError(f"the acquisition must give a number for each of {len(x)} points")
        return score

    # Only a non-negative score can be weighted by a probability.
    floor = min(0.0, float(np.nan_to_num(raw(space.sample(256, turn.rng)), neginf=0).min()))
    return lambda x: np.log(np.maximum(raw(x) - floor, 1e-300)) + outlook.feasibility(x)
