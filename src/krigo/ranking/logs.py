"""What a ranking says of a log: which inputs it stands for, and where it has no evidence."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from krigo.arrays import Floats
from krigo.models.logs import Log, Unrun
from krigo.percentages import percent
from krigo.search.domain import Domain, PointSet
from krigo.space import Space
from krigo.space.columns import Numeric, reflect
from krigo.study.words import listed
from krigo.trials import Name

_FEWEST_POINTS = 30  # fewer are a design, and no sample of the inputs
_MOST_CAUTIONS = 6


def inputs_of(log: Log, space: Space) -> PointSet | None:
    """Its points, each as often as it occurs."""
    log = log.take(log.judged())
    x = space.snap(log.x)
    if (is_allowed := space.feasible(x)).sum() < _FEWEST_POINTS:
        return None
    weight = log.size.max(1)[is_allowed]
    return PointSet(x[is_allowed], weight / weight.sum())


def around(inputs: Domain, space: Space, n: int, rng: Generator) -> tuple[Floats, Floats]:
    """Weighted points like a log's but between them, so that rules do not fit those alone."""
    x = inputs.candidates(n, rng)
    steps = rng.normal(0, len(np.unique(x, axis=0)) ** -0.5, x.shape)
    ranks = reflect((x.argsort(0).argsort(0) + 0.5) / n + steps)
    moved = np.empty(x.shape)
    for j, column in enumerate(x.T):
        values, counts = np.unique(column, return_counts=True)
        middles = (counts.cumsum() - counts / 2) / n
        moved[:, j] = np.interp(ranks[:, j], np.r_[0, middles, 1], np.r_[0, values, 1])
    moved = space.snap(np.where(space.continuous, moved, x))
    return np.where(space.feasible(moved)[:, None], moved, x), np.full(n, 1 / n)


def unrun_cautions(boxes: Sequence[Unrun], space: Space, names: Sequence[Name]) -> list[str]:
    cautions = [
        f"{names[box.task]} was never run where {_region(box, space)}, which is "
        f"{percent(box.share)} of the log. How it compares there is a guess."
        for box in boxes[:_MOST_CAUTIONS]
    ]
    if rest := boxes[_MOST_CAUTIONS:]:
        others = listed([*dict.fromkeys(names[box.task] for box in rest)])
        cautions.append(f"The log also has smaller regions without a run of {others}.")
    return cautions


def _region(box: Unrun, space: Space) -> str:
    sides = []
    for j, ends in box.ranges.items():
        low, high = (f"{v:.3g}" for v in _values(space, j, np.nan_to_num(ends, posinf=1, neginf=0)))
        bounds = [f"above {low}"] * (ends[0] > -np.inf) + [f"below {high}"] * (ends[1] < np.inf)
        sides.append(f"{space.names[j]} is {' and '.join(bounds)}")
    for j, codes in box.labels.items():
        labels = [
            str(space.columns[j].decode_one(code)) if code >= 0 else "unused" for code in codes
        ]
        sides.append(f"{space.names[j]} is {'one of ' * (len(codes) > 1)}{listed(labels)}")
    return ", and ".join(sides)


def _values(space: Space, column: int, x: Floats) -> Floats:
    """In the user's units, even between the steps."""
    numeric = space.columns[column]
    assert isinstance(numeric, Numeric)
    return numeric.unsnapped(x)
