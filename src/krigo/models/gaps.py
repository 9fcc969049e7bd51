"""The doubt that is left by trials whose samples leap near a quantile.

Each such estimate is smoothed over the gap, by about its own sd and in the same way as the others.
So their errors add up, where those of other trials average out.
"""

from collections.abc import Sequence

import numpy as np

from krigo.arrays import Bools, Floats, Ints
from krigo.models.data import Observation


def widening(task: Ints, size: Floats, is_at_gap: Bools, tasks: int) -> Floats:
    """The factor on each task's variance, from a row for each trial of one."""
    together = np.bincount(task, is_at_gap * np.sqrt(size), tasks) ** 2
    apart, total = (np.bincount(task, each, tasks) for each in (~is_at_gap * size, size))
    return np.asarray(((together + apart) / total.clip(1)).clip(1))


def widening_of(observations: Sequence[Observation], output: int, tasks: int = 1) -> Floats:
    if not any(each.at_gaps for each in observations):
        return np.ones(tasks)
    measured = (each for each in observations if each.results)
    rows = [(a, o.size, output in o.at_gaps) for o in measured for a in o.alternatives]
    task, size, is_at_gap = np.transpose(rows)
    return widening(task, size, is_at_gap > 0, tasks)
