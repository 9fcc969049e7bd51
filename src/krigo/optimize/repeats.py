"""Whether to run a point again: nothing else can tell noise from roughness."""

import math

import numpy as np

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.output import TIES_OF_A_COUNT, is_discrete
from krigo.optimize.rules import Progress
from krigo.space import PointIndex

_VISIBLE_NOISE = 0.03  # as a share of the values' spread


def repeat(
    model: FantasyModel, pending: Floats, progress: Progress, initial: int, may_replicate: bool
) -> Floats | None:
    """The point to repeat, if it is time. `initial` is the size of the design."""
    surrogate = model.surrogate
    runs, space = surrogate.runs, surrogate.space
    undeclared = [own for own in surrogate.models if own.declared_deterministic is None]
    if surrogate.is_noisy or not undeclared or PointIndex(pending)(runs.x).any():
        return None
    in_doubt = [own for own in undeclared if own.deterministic is None]
    repeats, steps = runs.usable.sum() - len(model.objective.data.x), len(runs) - initial
    varied = (own.data for own in in_doubt if np.ptp(own.data.mean))
    discrete = next(filter(is_discrete, varied), None)
    is_ample = may_replicate and math.isfinite(progress.most_runs)
    if is_ample and discrete is not None:
        is_due = steps % initial == 0
    elif is_ample and repeats < TIES_OF_A_COUNT:
        # Much of a large budget hangs on it, and one point may be quiet where others are not.
        is_due = steps >= repeats * initial
    elif discrete is not None:
        is_due = repeats < TIES_OF_A_COUNT * (1 + (len(np.unique(discrete.mean)) <= 2))
        is_due &= steps >= 4 * (repeats + 1)
    elif in_doubt and not repeats and steps >= initial:
        # On a grid a repeat is conspicuous, so it takes real signs of noise.
        is_late = space.continuous.any() and len(runs) >= min(progress.most_runs / 2, 30)
        is_due = is_late or any(own.relative_noise > _VISIBLE_NOISE for own in in_doubt)
    else:
        is_due = False
    x = model.incumbents[:1]
    if discrete is not None:
        # A rare value is the least likely to come again by chance.
        _, value, frequency = np.unique(discrete.mean, return_inverse=True, return_counts=True)
        ties = np.bincount(value, discrete.size - 1)
        x = discrete.x[np.lexsort([discrete.mean, frequency[value], ties[value], discrete.size])]
    return next(iter(x[space.feasible(x)]), None) if is_due else None
