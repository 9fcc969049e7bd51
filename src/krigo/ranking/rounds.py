"""The ranking engine as dynamic programming uses it: a few large rounds."""

from collections.abc import Sequence

from krigo import gp
from krigo.ranking.books import Tally
from krigo.ranking.engine import Engine
from krigo.ranking.surfaces import Belief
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

    def belief(self, count: int) -> Belief:
        surfaces, sites = self.task.surfaces, self._log.sites(count)
        fits = surfaces.fit_from(self._starts, sites)
        self._starts = [fit.prior for fit in fits]
        return surfaces.condition(fits, sites)

    def _without_model(self, tally: Tally, at_random: bool) -> None:
        return None
