"""Heavy tails, as they show in local estimates of a variance. The symbols are those of `noise`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from krigo.arrays import Bools, Floats, Ints
from krigo.gp.sites import Sites

LEAST_SITES = 8
HEAVY_KURTOSIS = 2.0  # excess kurtosis
# However many samples a site has, it says only so much about its neighbours.
MOST_FREEDOM = 200.0
_OUTLIER, _EVENT = 1e2, 1e3  # a site's variance over its neighbours'
_DOMINANCE = 10.0  # the outliers' scatter over all other, which long tails seldom reach
_FEWEST_EVENTS = 3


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


def noise_of_rare_events(tasks: Sequence[Sites]) -> Floats:
    """The variance to assume for each task whose rare events a fit would miss, or else 0.

    A fit takes an event in a single sample for a narrow feature, and a few among replicates for
    the noise of those places alone. And where one task has had events, the others may have been
    lucky, so Jeffreys's prior gives each half of one more.
    """
    each = [_Deviations.of(sites) for sites in tasks]
    if not (typical := _typical_event(_Deviations(*map(np.concatenate, zip(*each, strict=True))))):
        return np.zeros(len(tasks))
    total = np.array([task.squares.sum() for task in each])
    in_singles = np.array([task.squares @ (task.is_event & task.is_single) for task in each])
    variance = (total + typical / 2) / np.array([sites.size.sum() + 1 for sites in tasks])
    return np.where(total - in_singles < in_singles + _FEWEST_EVENTS * typical, variance, 0)


def _typical_event(sites: "_Deviations") -> float:
    """Its square, or 0 if the outliers are no rare events."""
    squares, _, is_outlier, is_event, is_proven = sites
    # One is enough if its replicates prove it, and it dwarfs all ordinary noise.
    events = squares[is_proven]
    if events.sum() <= _DOMINANCE * squares[~is_outlier].sum():
        events = squares[is_event]
        # A long tail reaches as far, but with more outliers on the way. A peak has only its flanks.
        is_tail = 2 * len(events) <= is_outlier.sum()
        if is_tail or np.count_nonzero(events > events.max() / _OUTLIER) < _FEWEST_EVENTS:
            return 0.0
    return float(np.average(events, weights=events))


class _Deviations(NamedTuple):
    """Of each site's replicates from their mean, or of its single sample from its neighbours."""

    squares: Floats
    is_single: Bools
    is_outlier: Bools
    is_event: Bools
    is_proven: Bools  # an outlier whose other replicates are like its neighbours

    @classmethod
    def of(cls, sites: Sites) -> "_Deviations":
        is_single = sites.size == 1
        if len(sites.x) < LEAST_SITES:
            return cls(sites.scatter, is_single, *np.zeros((3, len(sites.x)), bool))
        near = _neighbours(sites.x)
        apart = sites.mean[:, None] - sites.mean[near]
        squares = np.where(is_single, np.median(apart, axis=1) ** 2, sites.scatter)
        estimate = squares / np.maximum(sites.size - 1, 1)
        # Beside a jump two neighbours are alike, where one may be so by chance.
        least = np.where(is_single, np.sort(apart**2, axis=1)[:, 2], estimate)
        thresholds = np.outer([_OUTLIER, _EVENT], _usual(estimate[near]))
        is_outlier, is_event = np.minimum(least, estimate) > thresholds
        # On stairs, a value that is odd in one place is usual in another.
        usual = sites.mean[~is_outlier]
        is_usual = is_single & (usual.min() <= sites.mean) & (sites.mean <= usual.max())
        # The scatter if one sample alone had moved the mean. Where noise soars, all of them have.
        of_one = sites.size * (sites.size - 1) * np.median(apart, axis=1) ** 2
        is_like_one = (squares < _FEWEST_EVENTS * of_one) & (of_one < _FEWEST_EVENTS * squares)
        is_proven = is_outlier & is_like_one
        return cls(squares, is_single, is_outlier, is_event & ~is_usual, is_proven)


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
