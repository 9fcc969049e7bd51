"""The ranking engine as dynamic programming uses it: a few large rounds."""

from collections.abc import Sequence

from krigo import gp
from krigo.ranking.belief import SeparateBelief
from krigo.ranking.books import Tally
from krigo.ranking.engine import Engine
from krigo.ranking.task import Task


class RoundEngine(Engine):
    """For a caller that brings its own initial design, and then runs trials in a few large rounds.

    It refits before each round, starting from its last fit, or at first from `starts`.
    """

    def __init__(self, task: Task, starts: Sequence[gp.Start]) -> None:
        super().__init__(task)
        self._starts = starts

    def mark(self, count: int) -> int:
        return count

    def belief(self, mark: int) -> SeparateBelief:
        return SeparateBelief(self.task.surfaces, [*self.posteriors()])

    def posteriors(self) -> list[gp.Posterior]:
        """Refit to all the observations."""
        sites = self._log.sites(len(self.observations))
        fitted = self.task.surfaces.fit_from(self._starts, sites).priors
        self._starts = priors = [prior for prior in fitted if isinstance(prior, gp.Prior)]
        return list(map(gp.condition, self.task.surfaces.models, priors, sites))

    def _without_model(self, tally: Tally, at_random: bool) -> None:
        return None
