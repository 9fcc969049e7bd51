"""Whether to run a point again: nothing else can tell noise from roughness."""

import math
from collections.abc import Sequence

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.output import TIES_OF_A_COUNT, OutputModel, is_at_bound, is_discrete
from krigo.models.surrogate import Surrogate
from krigo.optimize.rules import Progress
from krigo.space import PointIndex

_VISIBLE_NOISE = 0.03  # as a share of the values' spread
_SURPRISE = 3.0  # sds
_FEWEST_BEFORE, _LATE, _BETWEEN = 6, 30, 4  # runs: before a repeat, and from one to the next


def points_to_repeat(
    surrogate: Surrogate, pending: Floats, progress: Progress, initial: int, may_replicate: bool
) -> Floats:
    """The most telling first, and none unless it is time. `initial` is the size of the design.

    Pending runs count towards that time, so that a batch tests for noise as soon as a series would.
    """
    runs = surrogate.runs
    undeclared = [model for model in surrogate.models if model.declared_deterministic is None]
    if surrogate.is_noisy or not undeclared or PointIndex(pending)(runs.x).any():
        return runs.x[:0]
    in_doubt = [model for model in undeclared if model.deterministic is None]
    sites = surrogate.space.at_last_level(runs.sites(0).x).sum()
    repeats, steps = (runs.usable & runs.at_last_level).sum() - sites, progress.started - initial
    varied = (model.data for model in in_doubt if np.ptp(model.data.mean))
    is_ample = may_replicate and math.isfinite(progress.most_runs)
    if (discrete := next(filter(is_discrete, varied), None)) is not None:
        most = TIES_OF_A_COUNT * (1 + (len(np.unique(discrete.mean)) <= 2))
        is_due = repeats < most and steps >= _BETWEEN * (repeats + 1)
        return _rarest(discrete) if (steps % initial == 0 if is_ample else is_due) else runs.x[:0]
    if is_ample:
        # Much of a large budget hangs on it, and one point may be quiet where others are not.
        return _surprising(undeclared) if steps >= (2**repeats - 1) * initial else runs.x[:0]
    # An exact function may yet show itself so, which saves the run.
    seems_noisy = any(model.relative_noise > _VISIBLE_NOISE for model in in_doubt)
    first = min(progress.most_runs / 2, 2 * initial if seems_noisy else max(2 * initial, _LATE))
    first = max(first, _FEWEST_BEFORE)
    if repeats >= 2 or progress.started < first + _BETWEEN * repeats:
        return runs.x[:0]
    return _surprising(in_doubt) if in_doubt and not repeats else _surprising(undeclared, _SURPRISE)


def _rarest(data: gp.Sites) -> Floats:
    """The sites, by how unlikely their values are to come again by chance."""
    _, value, frequency = np.unique(data.mean, return_inverse=True, return_counts=True)
    ties = np.bincount(value, data.size - 1)
    return np.asarray(data.x[np.lexsort([data.mean, frequency[value], ties[value], data.size])])


def _surprising(models: Sequence[OutputModel], least: float = -math.inf) -> Floats:
    """The sites that the others miss by over so many sds, with the worst miss first.

    Bad results count most: the best that can happen, such as selling out, may happen often.
    """
    scores = []
    for model in models:
        miss, variance = model.posterior.leave_one_out()
        # A miss that is slight beside the values' spread says nothing.
        z = miss / np.sqrt(variance + (0.01 * model.sites.spread()) ** 2 + 1e-300)
        is_telling = (model.sites.size == 1) & ~is_at_bound(model.data)
        scores.append(is_telling * np.maximum(z, -z / 4))
    x, score = np.concatenate([model.sites.x for model in models]), np.concatenate(scores)
    return x[np.argsort(-score, kind="stable")[: (score > least).sum()]]
