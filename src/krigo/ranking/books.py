"""What a ranking engine keeps of its observations: counts to plan by, and sites to fit to."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from copy import copy

import numpy as np

from krigo import gp
from krigo.ranking.surfaces import Observation, Surfaces


class Tally:
    """Running totals over trials, for each alternative and in all."""

    def __init__(self, alternatives: int) -> None:
        self.trials, self.samples = [0] * alternatives, [0] * alternatives
        self.checked = [0] * alternatives  # the samples that spot checks took
        self.failed = [0] * alternatives  # and those of trials that gave nothing
        self.total = self.checks = 0  # trials

    def add(self, trial: Observation) -> None:
        self.total += 1
        self.checks += trial.is_check
        for alternative in trial.alternatives:
            self.trials[alternative] += 1
            self.samples[alternative] += trial.size
            self.checked[alternative] += trial.size * trial.is_check

    def observe(self, trial: Observation) -> None:
        """Add a trial that has finished."""
        self.add(trial)
        for alternative in trial.alternatives:
            self.failed[alternative] += trial.size * (trial.mean is None)

    def short_of(self, least: Sequence[int]) -> list[int]:
        """The alternatives with fewer samples than these."""
        return [i for i, count in enumerate(least) if self.samples[i] - self.failed[i] < count]

    def neglected(self, costs: Sequence[float]) -> list[int]:
        """The alternatives whose trials have not kept up with the square root of the average.

        A dear one is due fewer, in proportion to its cost.
        """
        least = 2.8 * math.sqrt(self.total / len(self.trials)) * min(costs)
        return [i for i, trials in enumerate(self.trials) if trials * costs[i] < least]

    def copy(self) -> "Tally":
        other = Tally(0)
        vars(other).update({name: copy(value) for name, value in vars(self).items()})
        return other


class SiteLog:
    """Each surface's trial summaries, in the order observed."""

    def __init__(self, surfaces: Surfaces) -> None:
        self._surfaces = surfaces
        self._count = 0
        self._added: list[int] = []  # the observations that came from elsewhere
        # A row is (how many observations came before, size, mean, scatter, *x).
        self._rows: list[list[tuple[float, ...]]] = [[] for _ in surfaces.models]
        self._last: tuple[int, list[gp.Sites]] = (0, [])

    def add(self, observation: Observation) -> None:
        x = observation.x.tolist()
        for surface, mean, scatter in self._surfaces.split(observation):
            if mean is not None:
                self._rows[surface].append((self._count, observation.size, mean, scatter, *x))
        if observation.origin == "added":
            self._added.append(self._count)
        self._count += 1

    def fewest(self) -> int:
        """The number of trials of the surface that has had the fewest."""
        return min(map(len, self._rows))

    def sites(self, count: int) -> list[gp.Sites]:
        """Each surface's sites after the first `count` observations."""
        if self._last[0] != count:
            self._last = count, [own.merged() for own in self.trials(0, count).values()]
        return self._last[1]

    def trials(self, start: int, stop: int) -> dict[int, gp.Sites]:
        """A row for each trial between two counts of observations, for surfaces that had any."""
        found = {}
        for surface, rows in enumerate(self._rows):
            if rows := rows[bisect_left(rows, (start,)) : bisect_left(rows, (stop,))]:
                table = np.array(rows)
                found[surface] = gp.Sites(table[:, 4:], table[:, 1], table[:, 2], table[:, 3])
        return found

    def halves(self) -> list[tuple[gp.Sites, gp.Sites]]:
        """Each surface's earlier and later trials.

        Added results alternate between the two, since a table is often sorted by its inputs.
        """
        halves = []
        for rows, trials in zip(self._rows, self.trials(0, self._count).values(), strict=True):
            is_added = np.isin([row[0] for row in rows], self._added)
            is_late = np.cumsum(~is_added) > np.count_nonzero(~is_added) // 2
            is_late[is_added] = np.arange(np.count_nonzero(is_added)) % 2
            halves.append((trials.take(~is_late), trials.take(is_late)))
        return halves
