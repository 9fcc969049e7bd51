"""Heavy tails, as they show in local estimates of a variance. The symbols are those of `noise`."""

import numpy as np
from scipy.spatial import KDTree

from krigo.arrays import Floats

LEAST_SITES = 8
HEAVY_KURTOSIS = 2.0  # excess kurtosis
# However many samples a site has, it says only so much about its neighbours.
MOST_FREEDOM = 200.0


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
    """Whether most of the scatter is at sites far louder than nearly all their neighbours.

    Two or three such sites may lie together by chance, and would vouch for each other in a fit.
    """
    if len(x) < LEAST_SITES:
        return False
    _, near = KDTree(x).query(x, LEAST_SITES)
    is_outlier = estimate > 100 * np.sort(estimate[near], axis=1)[:, -4]
    return bool(2 * freedom @ (estimate * is_outlier) > freedom @ estimate)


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
