"""Heavy tails, as they show in local estimates of a variance. The symbols are those of `noise`."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from krigo.arrays import Floats, Ints
from krigo.gp.sites import Sites

LEAST_SITES = 8
HEAVY_KURTOSIS = 2.0  # excess kurtosis
# However many samples a site has, it says only so much about its neighbours.
MOST_FREEDOM = 200.0
# A site's variance over its neighbours'. A queue's long tail reaches the first but not the second.
_OUTLIER, _EVENT = 1e2, 1e3


def heavy_tails(estimate: Floats, freedom: Floats) -> tuple[float, float] | None:
    """The excess kurtosis of constant noise, if large, and a factor to allow for it by."""
    estimate, freedom = estimate[freedom > 0], freedom[freedom > 0]
    if not estimate.any():
        return None
    kurtosis = excess_kurtosis(estimate / np.average(estimate, weights=freedom), freedom)
    return None if kurtosis < HEAVY_KURTOSIS else (kurtosis, 1 + unseen_share(kurtosis, freedom))


def excess_kurtosis(relative: Floats, freedom: Floats) -> float:
    """The excess kurtosis k, by which s/f has variance 2/ν + k/(ν + 1)."""
    excess = (relative - 1) ** 2 - 2 / freedom - 2 / MOST_FREEDOM
    return float(freedom @ excess / np.sum(freedom / (freedom + 1)))


def rests_on_outliers(x: Floats, estimate: Floats, freedom: Floats) -> bool:
    """Whether most of the scatter is at sites far louder than nearly all their neighbours."""
    if len(x) < LEAST_SITES:
        return False
    is_outlier = estimate > _OUTLIER * _usual(estimate[_neighbours(x)])
    return bool(2 * freedom @ (estimate * is_outlier) > freedom @ estimate)


def noise_of_unseen_events(tasks: Sequence[Sites]) -> Floats:
    """The variance to assume for each task that is quieter than rare events would leave it, or 0.

    Where one task has had such events, the others may have been lucky. Jeffreys's prior gives each
    half an event.
    """
    totals, event = np.zeros(len(tasks)), 0.0
    for task, sites in enumerate(tasks):
        totals[task] = sites.scatter.sum()
        if len(sites.x) >= LEAST_SITES:
            near = _neighbours(sites.x)
            apart = sites.mean - np.median(sites.mean[near], axis=1)
            squares = np.where(sites.size > 1, sites.scatter, apart**2)
            estimate, totals[task] = squares / np.maximum(sites.size - 1, 1), squares.sum()
            if len(events := squares[estimate > _EVENT * _usual(estimate[near])]):
                event = max(event, np.average(events, weights=events) / 2)
    return np.where(totals < event, event / np.array([s.size.sum() + 1 for s in tasks]), 0)


def _neighbours(x: Floats) -> Ints:
    return np.asarray(KDTree(x).query(x, LEAST_SITES)[1])


def _usual(of_neighbours: Floats) -> Floats:
    """Two or three loud sites may lie together by chance, and would vouch for each other."""
    return np.sort(of_neighbours, axis=1)[:, -4]


def unseen_share(kurtosis: float, freedom: Floats) -> float:
    """The share of the variance that large samples not yet seen may add.

    The variance rests on about Σν/k of them. Allow for two more, and for more still if they are
    very few, as Student's law does.
    """
    each = min(kurtosis / float(freedom.sum()), 1)
    return each * (2 + 10 * each)


def overdispersion(relative: Floats, freedom: Floats) -> float:
    """Heavy tails scatter the estimates more than χ² does, so they must show a larger gain."""
    return max(1.0, float(np.mean(0.5 * freedom * (relative - 1) ** 2)))


def residual_overdispersion(residual: Floats, variance: Floats) -> float:
    """By how much heavy tails exaggerate a difference of normal log likelihoods."""
    return overdispersion(residual**2 / variance, np.ones(len(residual)))
