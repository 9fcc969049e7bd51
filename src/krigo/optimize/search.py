"""Find the allowed point with the highest score."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats
from krigo.optimize.acquisitions import Score
from krigo.optimize.ascent import GOOD_ENOUGH, ascend
from krigo.space import Space

Scorer = Callable[[Floats], Floats]
Test = Callable[[Floats], Bools]

_LARGEST_GRID = 2048
_STARTS = 6
_WALKS = 6


class Search:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.grid = space.grid(_LARGEST_GRID)

    def best(
        self,
        score: Scorer,
        anchors: Floats,
        rng: Generator,
        excluded: Test,
        good_enough: float = GOOD_ENOUGH,
    ) -> tuple[Floats, float] | None:
        """The best point that is not excluded, with its score."""
        if self.grid is not None:
            return _highest(self.grid, score(self.grid), excluded)
        x, value = self._starts(score, anchors, rng, excluded)
        if not len(x):
            return None

        space, smooth = self.space, isinstance(score, Score)
        if not smooth or space.constraints or (space.free & ~space.continuous).any():
            x, value = self._walk(score, x, value, rng, excluded)
        if isinstance(score, Score) and space.continuous.any():
            climbed, height = self._climb(score, x, good_enough)
            x, value = np.concatenate([climbed, x]), np.concatenate([height, value])
        # What counts is the point as the user will see it, which may round to one already taken.
        return _highest(space.as_seen(x), value, excluded)

    def _starts(
        self, score: Scorer, anchors: Floats, rng: Generator, excluded: Test
    ) -> tuple[Floats, Floats]:
        """The best of candidates that cover the space, and the anchors' neighbourhoods."""
        space = self.space
        count = min(1000, 200 + 40 * space.dimension)
        wide = space.sample(count, rng)
        anchors = space.snap(anchors)  # past results may lie outside today's space
        anchors = anchors[space.feasible(anchors)]
        near = self._near(anchors, count, rng, 1e-4) if len(anchors) else space.sample(count, rng)
        # The starts come from both groups, or the anchors' neighbours would take every place.
        leaders = [_ranked(x, score(x), excluded) for x in (wide, near)]
        return (
            np.concatenate([x[: _STARTS // 2] for x, _ in leaders]),
            np.concatenate([value[: _STARTS // 2] for _, value in leaders]),
        )

    def _walk(
        self, score: Scorer, x: Floats, value: Floats, rng: Generator, excluded: Test
    ) -> tuple[Floats, Floats]:
        """Improve each start by random moves, which go where a gradient cannot."""
        x, value = x.copy(), value.copy()
        for walk in range(_WALKS):
            moved = self._near(x, 32 * len(x), rng, 10.0 ** (-2 - walk / 2))
            gained = np.where(excluded(moved), -np.inf, score(moved)).reshape(-1, len(x))
            pick = np.nan_to_num(gained, nan=-np.inf).argmax(0) * len(x) + np.arange(len(x))
            better = gained.flat[pick] > value
            x[better], value[better] = moved[pick[better]], gained.flat[pick[better]]
        return x, value

    def _near(self, anchors: Floats, count: int, rng: Generator, finest: float) -> Floats:
        """Random moves from each anchor in turn, at scales down to `finest`."""
        space = self.space
        scale = 0.3 * (finest / 0.3) ** rng.random((count, 1))
        # In many dimensions, a move in only a few of them is likelier to gain.
        moving = rng.random((count, space.dimension)) < rng.uniform(
            2 / space.dimension, 2, (count, 1)
        )
        return space.perturb(np.resize(anchors, (count, space.dimension)), scale * moving, rng)

    def _climb(self, score: Score, x: Floats, good_enough: float) -> tuple[Floats, Floats]:
        space, sites = self.space, score.terms[0].posterior.x
        # A score's hills are about as wide as the gaps between sites.
        gaps = np.sqrt(((x[:, None] - sites) ** 2).sum(2)).min(1)
        return ascend(
            score.with_gradient,
            x,
            space.continuous & space.active(x),
            np.clip(0.3 * gaps, 1e-7, 0.1),
            project=self._along_equalities,
            allowed=space.feasible if space.constraints else None,
            good_enough=good_enough,
        )

    @cached_property
    def _along_equalities(self) -> Floats | None:
        if (system := self.space.linear_system()) is None:
            return None
        rows, low, high = system
        rows = rows[low == high] * self.space.continuous
        return np.eye(self.space.dimension) - np.linalg.pinv(rows) @ rows if len(rows) else None


def _ranked(x: Floats, value: Floats, excluded: Test) -> tuple[Floats, Floats]:
    """The points that are not excluded and have a score, best first."""
    open_ = np.flatnonzero(~excluded(x) & ~np.isnan(value))
    order = open_[np.argsort(-value[open_], kind="stable")]
    return x[order], value[order]


def _highest(x: Floats, value: Floats, excluded: Test) -> tuple[Floats, float] | None:
    x, value = _ranked(x, value, excluded)
    return (x[0], value[0]) if len(x) else None
