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

    def belief(self, count: int) -> SeparateBelief:
        surfaces, sites = self.task.surfaces, self._log.sites(count)
        fit = surfaces.fit_from(self._starts, sites)
        self._starts = fit.priors
        return surfaces.separately(fit, sites)

    def _without_model(self, tally: Tally, at_random: bool) -> None:
        return None
