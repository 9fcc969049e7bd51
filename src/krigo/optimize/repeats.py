"""Whether to run a point again: nothing else can tell noise from roughness."""

import math
from collections.abc import Sequence

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.output import TIES_OF_A_COUNT, OutputModel, is_discrete
from krigo.optimize.rules import Progress
from krigo.space import PointIndex

_VISIBLE_NOISE = 0.03  # as a share of the values' spread
_SURPRISE = 3.0  # sds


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
    if discrete is not None:
        most = TIES_OF_A_COUNT * (1 + (len(np.unique(discrete.mean)) <= 2))
        is_due = steps % initial == 0 if is_ample else repeats < most and steps >= 4 * (repeats + 1)
        x = _rarest(discrete) if is_due else runs.x[:0]
    elif is_ample:
        # Much of a large budget hangs on it, and one point may be quiet where others are not.
        is_due = steps >= (2**repeats - 1) * initial
        x = _most_surprising(undeclared)[0] if is_due else runs.x[:0]
    elif repeats >= 2 or steps < initial + 4 * repeats:
        return None
    else:
        # On a grid a repeat is conspicuous, so it takes real signs of noise.
        is_late = space.continuous.any() and len(runs) >= min(progress.most_runs / 2, 30)
        seems_noisy = any(own.relative_noise > _VISIBLE_NOISE for own in in_doubt)
        if not (is_late or seems_noisy):
            return None
        x, surprise = _most_surprising(in_doubt or undeclared)
        x = x if (in_doubt and not repeats) or surprise > _SURPRISE else x[:0]
    return next(iter(x[space.feasible(x)]), None)


def _rarest(data: gp.Sites) -> Floats:
    """The sites, by how unlikely their values are to come again by chance."""
    _, value, frequency = np.unique(data.mean, return_inverse=True, return_counts=True)
    ties = np.bincount(value, data.size - 1)
    return np.asarray(data.x[np.lexsort([data.mean, frequency[value], ties[value], data.size])])


def _most_surprising(models: Sequence[OutputModel]) -> tuple[Floats, float]:
    """The sites, by how many sds the others miss them, and the most of those.

    Bad results count most: the best that can happen, such as selling out, may happen often.
    """
    scores = []
    for model in models:
        miss, variance = model.posterior.leave_one_out()
        # A miss that is slight beside the values' spread says nothing.
        z = miss / np.sqrt(variance + (0.01 * model.sites.spread()) ** 2 + 1e-300)
        scores.append((model.sites.size == 1) * np.maximum(z, -z / 4))
    x, score = np.concatenate([model.sites.x for model in models]), np.concatenate(scores)
    return x[np.argsort(-score, kind="stable")], float(score.max())
