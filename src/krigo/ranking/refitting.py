"""When a ranking's models are refitted: at fixed counts of observations, and after a surprise.

A *mark* is a count at which the belief is renewed. The fit at each mark follows from the fit at
the one before, back to the last power of two, where it starts afresh. So a resumed study reaches
the same models as one that never stopped, and none is stored.
"""

import numpy as np

from krigo import gp
from krigo.ranking.belief import Belief
from krigo.ranking.books import SiteLog
from krigo.ranking.surfaces import Fit
from krigo.ranking.task import Task

_SURPRISE = 4.5  # sds


class Refitting:
    def __init__(self, task: Task, log: SiteLog, first: int) -> None:
        self._task, self._log, self._first = task, log, first
        self._latest: tuple[int, Fit, Belief] | None = None

    def mark(self, count: int) -> int:
        """The last mark up to `count`."""
        # A pool of candidates goes stale after about ten trials of each alternative.
        longest = 8 << len(self._task.costs).bit_length()
        return max(self._scheduled(count), count - count % longest)

    def at(self, mark: int) -> tuple[Fit, Belief]:
        marks = [mark]
        while not (self._is_cold(marks[-1]) or (self._latest and self._latest[0] == marks[-1])):
            marks.append(self.mark(marks[-1] - 1))
        for each in reversed(marks):
            if self._latest is None or self._latest[0] != each:
                fit = self._next_fit(each)
                self._latest = each, fit, self._task.surfaces.condition(fit, self._log.sites(each))
        assert self._latest is not None
        return self._latest[1:]

    def _scheduled(self, count: int) -> int:
        # The paper's rules refit when the design doubles, and ours twice as often.
        digits = 2 if self._task.rule == "integrated" else 1
        return max(self._first, gp.round_down(count, digits))

    def _is_cold(self, mark: int) -> bool:
        return mark == self._scheduled(mark) and mark & (mark - 1) < self._first

    def _next_fit(self, mark: int) -> Fit:
        surfaces = self._task.surfaces
        if self._is_cold(mark):
            return surfaces.fit(self._log.sites(mark), None)
        assert self._latest is not None
        before, fit, belief = self._latest
        surprised = self._surprised(belief, before, mark) if self._task.checks_itself else []
        if surprised or mark == self._scheduled(mark):
            return surfaces.fit(self._log.sites(mark), fit, afresh=surprised)
        return fit

    def _surprised(self, belief: Belief, start: int, stop: int) -> list[int]:
        """The surfaces with a result far from what was predicted before it came."""
        surprised = []
        for surface, news in self._log.trials(start, stop).items():
            mean, covariance = belief.predict_surface(surface, news.x)
            noise = belief.noise(surface, news.x)
            # Heavy tails may explain a loud trial, but not one that is louder by far.
            noise = np.clip(news.sample_variance(), noise, 10 * noise) / news.size
            if ((news.mean - mean) ** 2 > _SURPRISE**2 * (covariance.diagonal() + noise)).any():
                surprised.append(surface)
        return surprised
