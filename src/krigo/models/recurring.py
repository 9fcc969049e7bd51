"""The error that a log keeps when it uses the same seeds at many points.

Each seed's luck is then a smooth function of the input, which a model takes for the surface, and
which no number of points averages out. So the seeds are put in groups, and each group's luck is
taken out in turn. How far that moves the fit is its true sampling error: a cluster jackknife.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.minimum import TINY
from krigo.models.surface import Surface
from krigo.trials.trial import SEED_GROUPS

S = TypeVar("S", bound=Surface)

_MOST_POINTS = 200  # at which errors are compared


def recurring_seeds(observations: Sequence[Observation]) -> set[int]:
    """Those of results from elsewhere that were used at several points."""
    first: dict[int, bytes] = {}
    added = (each for each in observations if each.origin == "added" and each.paired)
    return {
        each.seed
        for each in added
        if first.setdefault(each.seed, each.x.tobytes()) != each.x.tobytes()
    }


def allowing_for_seeds(surface: S, output: int) -> S:
    """Widened to the jackknife's variances, where those are the greater."""
    observations = [each for each in surface.observations if each.results]
    if not (recurring := recurring_seeds(observations)):
        return surface
    x, point = np.unique([each.x for each in observations], axis=0, return_inverse=True)
    (fitted, variance), k = surface.levels(x), len(surface.samples)
    residuals = [
        each.results[output][0] - fitted[[*each.alternatives], at]
        for each, at in zip(observations, point.ravel(), strict=True)
    ]
    luck = _luck(observations, output, residuals, recurring, k)
    groups = np.flatnonzero(np.nan_to_num(np.vstack(luck)).any(0))
    x, variance = x[:: 1 + len(x) // _MOST_POINTS], variance[:, :: 1 + len(x) // _MOST_POINTS]
    moves = np.zeros((len(groups), k, len(x)))
    for move, group in zip(moves, groups, strict=True):
        without = [
            _less(each, output, its[:, group]) for each, its in zip(observations, luck, strict=True)
        ]
        move[:] = surface.given(without).means(x) - surface.means(x)
    # The fit has absorbed the groups' average luck.
    moves *= np.sqrt(len(groups) / max(len(groups) - 1, 1))
    (best, gap, of_gap), points = surface.contest(x, np.ones((1, len(x)), bool)), np.arange(len(x))
    rival = np.where(np.arange(k)[:, None] == best, np.inf, gap).argmin(0)
    apart = moves[:, rival, points] - moves[:, best, points]
    levels = ((moves**2).sum(0) / (variance + TINY)).mean(1)
    gaps = ((apart**2).sum(0) / (of_gap[rival, points] + TINY)).mean()
    return surface.widened(levels.clip(1), max(float(gaps), 1))


def _luck(
    observations: Sequence[Observation],
    output: int,
    residuals: Sequence[Floats],
    recurring: set[int],
    tasks: int,
) -> list[Floats]:
    """For each trial, (alternatives, groups): what each group of seeds adds to its means."""
    luck, unseen = [], []
    for each, residual in zip(observations, residuals, strict=True):
        luck.append(its := np.zeros((len(residual), SEED_GROUPS + tasks)))
        if (batches := each.batches[output]) is not None:
            its[:, : batches.shape[1]] = batches / each.size
            continue
        its[:, each.seed % SEED_GROUPS] = residual
        if each.size > 1 and each.seed in recurring:
            noise = each.results[output][1].diagonal() / each.size / (each.size - 1)
            unseen.append((its, each.alternatives, np.sqrt(noise), residual**2 / (noise + TINY)))
    # Means that are smoother than their own sds allow have the rest of their noise in common.
    shown = np.nanmean(np.concatenate([each[3] for each in unseen]).clip(0, 10)) if unseen else 1
    for its, alternatives, sd, _ in unseen if shown < 1 else ():
        its[np.arange(len(sd)), SEED_GROUPS + np.array(alternatives)] = sd * np.sqrt(1 - shown)
    return luck


def _less(observation: Observation, output: int, luck: Floats) -> Observation:
    results = list(observation.results)
    results[output] = results[output][0] - luck, results[output][1]
    return observation._replace(results=results)
