"""From trials to groups of results that share their random numbers.

A paired trial of several alternatives is such a group, and has its co-moments. So are paired trials
with one point, seed and size, whose batch means show how their samples are correlated. So are
single results from elsewhere at one point, if they have no seed: how much they share is learned.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from krigo.arrays import Floats
from krigo.gp.joint import TaskSites
from krigo.models.data import Observation


def by_seed(observations: Sequence[Observation]) -> list[list[Observation]]:
    """Those that share their random numbers, in the order of each group's first."""
    groups: dict[Any, list[Observation]] = {}
    runs = Counter(
        (each.x.tobytes(), each.alternatives) for each in observations if each.is_unseeded
    )
    for place, each in enumerate(observations):
        key: Any = (each.x.tobytes(), each.seed, each.size) if each.paired else place
        # Of several results, nothing says which goes with another alternative's.
        if each.is_unseeded and each.size == runs[each.x.tobytes(), each.alternatives] == 1:
            key = each.x.tobytes()
        if any(set(each.alternatives) & set(other.alternatives) for other in groups.get(key, ())):
            key = place
        groups.setdefault(key, []).append(each)
    return list(groups.values())


def task_sites(observations: Sequence[Observation], output: int, tasks: int) -> TaskSites:
    """Groups with one point and the same alternatives are pooled."""
    pooled = defaultdict(list)
    for group in by_seed([each for each in observations if each.results]):
        run, mean, scatter = _joined(group, output)
        first, measured = group[0], sorted((a, i) for i, a in enumerate(run) if mean[i] == mean[i])
        is_shared = first.paired or len(group) > 1
        for shared in [measured] if is_shared and measured else [[one] for one in measured]:
            names, rows = zip(*shared, strict=True)
            moments = first.size, mean.take(rows), scatter.take(rows, 0).take(rows, 1)
            pooled[tuple(first.x.tolist()), names].append(moments)
    keys = sorted(pooled)
    members = [len(names) for _, names in keys]
    sizes, means, scatters = zip(*(_pooled(pooled[key]) for key in keys), strict=True)
    scatter, row = np.full((sum(members), tasks), np.nan), 0
    for (_, names), matrix in zip(keys, scatters, strict=True):
        scatter[row : (row := row + len(names)), names] = matrix
    return TaskSites(
        np.repeat([x for x, _ in keys], members, axis=0),
        np.concatenate([names for _, names in keys]),
        np.repeat(np.arange(len(keys)), members),
        np.repeat(np.array(sizes, float), members),
        np.concatenate(means),
        scatter,
    )


def _joined(group: list[Observation], output: int) -> tuple[list[int], Floats, Floats]:
    """Its alternatives, with their means and co-moments."""
    run = [alternative for each in group for alternative in each.alternatives]
    if len(group) == 1:
        return run, *group[0].results[output]
    means, scatters = zip(*(each.results[output] for each in group), strict=True)
    sd = np.sqrt(np.concatenate([scatter.diagonal() for scatter in scatters]))
    batches: list[Any] = [each.batches[output] if each.batches else None for each in group]
    if group[0].size == 1:
        correlation = np.eye(len(run))  # any will do, as single samples have no scatter
    elif any(each is None or each.shape[1] != batches[0].shape[1] for each in batches):
        correlation = np.where(np.eye(len(run)), 1, np.nan)
    else:
        unit = np.vstack(batches)
        unit /= np.sqrt((unit * unit).sum(1, keepdims=True)) + 1e-300
        correlation = unit @ unit.T
        correlation.flat[:: len(run) + 1] = 1
    return run, np.concatenate(means), correlation * sd * sd[:, None]


def _pooled(moments: list[tuple[int, Floats, Floats]]) -> tuple[float, Floats, Floats]:
    if len(moments) == 1:
        return moments[0]
    size, means, scatters = map(np.array, zip(*moments, strict=True))
    shifted = means - means[0]  # so that a large offset cannot cancel
    shift = size @ shifted / size.sum()
    between = (size * (shifted - shift).T) @ (shifted - shift)
    return size.sum(), means[0] + shift, scatters.sum(0) + between
