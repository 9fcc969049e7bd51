"""Boxes of a log in which an alternative was never run, although chance would have run it there."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import xlogy

from krigo.arrays import Bools, Floats, Ints
from krigo.gp.sparse import scattered
from krigo.models.logs.log import Log

_MOST_SEARCHED = 20_000  # points
_MOST_CUTS = 5  # that bound one box
_LEAST_SHARE = 0.01  # of the log's points
_SURPRISE = 16.0  # in log likelihood, which allows for the many cuts that are tried


@dataclass(frozen=True)
class Unrun:
    task: int
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)  # by numeric column
    labels: Mapping[int, tuple[float, ...]] = field(default_factory=dict)  # by categorical one
    share: float = 1.0  # of the log's points

    def holds(self, x: Floats) -> Bools:
        sides = [(low < x[:, j]) & (x[:, j] < high) for j, (low, high) in self.ranges.items()]
        sides += [np.isin(x[:, j], each) for j, each in self.labels.items()]
        return np.asarray(np.all(sides, axis=0))

    @property
    def is_a_side(self) -> bool:
        """Whether it is large and open. A study's own runs leave only bands without a rival."""
        return self.share > 0.2 and all(np.isinf(ends).any() for ends in self.ranges.values())

    def depth(self, x: Floats, log: Floats) -> Floats:
        """How far inside it each point lies, as the share of these log points in between."""
        depths = [np.full(len(x), 0.25 if self.labels else 1.0)]
        for j, ends in self.ranges.items():
            column = np.sort(log[:, j])
            place = column.searchsorted(x[:, j])
            depths += [
                abs(place - column.searchsorted(e)) / len(log) for e in ends if np.isfinite(e)
            ]
        return np.asarray(self.holds(x) * np.min(depths, 0))


def unrun_regions(log: Log, categorical: Bools) -> list[Unrun]:
    """The empty leaves of a tree that tells where each alternative was run, largest first."""
    some, found = log.take(scattered(len(log.x), _MOST_SEARCHED)), []
    least = _LEAST_SHARE * len(some.x)
    for task in range(log.size.shape[1]):
        for box in _empty(Unrun(task), some.x, some.size[:, task] > 0, categorical, least):
            is_inside = box.holds(log.x)
            # The points that were not searched may fill a sliver at its edge.
            if np.count_nonzero(log.size[is_inside, task]) <= 3 * (len(log.x) // len(some.x) - 1):
                found.append(replace(box, share=float(is_inside.mean())))
    return sorted(found, key=lambda box: -box.share)


def _empty(
    box: Unrun, x: Floats, is_run: Bools, categorical: Bools, least: float, cuts: int = 0
) -> Iterator[Unrun]:
    if len(x) < least or is_run.all():
        return
    if not is_run.any():
        yield from [box] * bool(cuts)
        return
    each = (_best_cut(box, x[:, j], j, is_run, categorical[j]) for j in range(x.shape[1]))
    gain, halves = max(each, key=lambda cut: cut[0])
    for half in halves if gain > _SURPRISE and cuts < _MOST_CUTS else ():
        rows = half.holds(x)
        yield from _empty(half, x[rows], is_run[rows], categorical, least, cuts + 1)


def _best_cut(
    box: Unrun, column: Floats, j: int, is_run: Bools, is_label: bool
) -> tuple[float, list[Unrun]]:
    values, place = np.unique(column, return_inverse=True)
    if len(values) < 2:
        return 0.0, []
    points, runs = np.bincount(place), np.bincount(place, is_run)
    order = np.argsort(runs / points) if is_label else np.arange(len(values))
    values, points, runs = values[order], points[order].cumsum(), runs[order].cumsum()
    both = _likelihood(runs, points) + _likelihood(runs[-1] - runs, points[-1] - points)
    cut = int(both[:-1].argmax()) + 1
    # Labels are put in the order that suits a cut, which alone gains about half a unit for each.
    gain = float(both[cut - 1] - both[-1] - is_label * len(values))
    if is_label:
        parts = (tuple(np.sort(part).tolist()) for part in np.split(values, [cut]))
        return gain, [replace(box, labels={**box.labels, j: part}) for part in parts]
    (low, high), at = box.ranges.get(j, (-np.inf, np.inf)), values[cut - 1 : cut + 1].mean().item()
    return gain, [replace(box, ranges={**box.ranges, j: r}) for r in [(low, at), (at, high)]]


def _likelihood(runs: Ints, points: Ints) -> Floats:
    chance = runs / points.clip(1)
    return np.asarray(xlogy(runs, chance) + xlogy(points - runs, 1 - chance))
