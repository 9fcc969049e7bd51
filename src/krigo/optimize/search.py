"""Find the allowed point with the highest score."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.random import Generator

from krigo.arrays import Bools, Floats
from krigo.optimize.acquisitions import Score
from krigo.optimize.ascent import ascend
from krigo.space import Space

_LARGEST_GRID = 2048
_STARTS = 6
_WALKS = 6


class Search:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.grid = space.grid(_LARGEST_GRID)

    def best(
        self,
        score: Callable[[Floats], Floats],
        anchors: Floats,
        rng: Generator,
        excluded: Callable[[Floats], Bools],
        good_enough: float = 1e-3,
    ) -> tuple[Floats, float] | None:
        """The best point that is not excluded, with its score.

        Candidates cover the space, and the neighbourhoods of the anchors at many scales.
        """

        def ranked(x: Floats, value: Floats) -> tuple[Floats, Floats]:
            open_ = np.flatnonzero(~excluded(x) & ~np.isnan(value))
            order = open_[np.argsort(-value[open_], kind="stable")]
            return x[order], value[order]

        space, smooth = self.space, isinstance(score, Score)
        if self.grid is not None:
            x, value = ranked(self.grid, score(self.grid))
            return (x[0], value[0]) if len(x) else None

        count = min(1000, 200 + 40 * space.dimension)
        wide = space.sample(count, rng)
        groups = [wide, self._near(anchors, count, rng, 1e-4)]
        # The starts come from both groups, or the anchors' neighbours would take every place.
        leaders = [ranked(x, score(x)) for x in groups]
        x = np.concatenate([x[: _STARTS // 2] for x, _ in leaders])
        value = np.concatenate([value[: _STARTS // 2] for _, value in leaders])
        if not len(x):
            return None

        if not smooth or space.constraints or (space.free & ~space.continuous).any():
            for walk in range(_WALKS):
                moved = self._near(x, 32 * len(x), rng, 10.0 ** (-2 - walk / 2), check=False)
                gained = np.where(excluded(moved), -np.inf, score(moved)).reshape(-1, len(x))
                pick = np.nan_to_num(gained, nan=-np.inf).argmax(0) * len(x) + np.arange(len(x))
                better = gained.flat[pick] > value
                x[better], value[better] = moved[pick[better]], gained.flat[pick[better]]
        if isinstance(score, Score) and space.continuous.any():
            climbed, height = self._climb(score, x, good_enough)
            x, value = np.concatenate([climbed, x]), np.concatenate([height, value])
        # What counts is the point as the user will see it, which may round to one already taken.
        x, value = ranked(space.as_seen(x), value)
        return (x[0], value[0]) if len(x) else None

    def _near(
        self, anchors: Floats, count: int, rng: Generator, finest: float, *, check: bool = True
    ) -> Floats:
        space = self.space
        if check:  # past results may lie outside today's space
            anchors = space.snap(anchors)
            anchors = anchors[space.feasible(anchors)]
        if not len(anchors):
            return space.sample(count, rng)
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
