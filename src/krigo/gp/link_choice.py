"""Which link an output's samples call for."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from krigo.arrays import are_whole
from krigo.gp.link import Link
from krigo.gp.sites import Sites

# Samples crowd towards a bound if they vary this many times less there than elsewhere.
_CROWDING = 4.0
_FAR_FROM_BOUND = 20.0  # spreads, beyond which a link is as straight as none
_LEAST_EVENT_SAMPLES = 8  # fewer may have two values by accident


def suggested_link(
    sites: Sites,
    possible: tuple[float, float] = (-math.inf, math.inf),
    *,
    limits: Sequence[float] = (),
    by_sign: bool = False,
) -> Link | None:
    """The one link to try against none, or to take at once if it `is_evident`.

    In order, it is that of events, of a bound that one of the `limits` lies close to, of the
    `possible` range, or of the bounds that the samples crowd towards. `by_sign` takes 0 for the
    bound of values of one sign, unless they show another clearly.
    """
    if evident := _of_events(sites) or _beside_limit(sites, limits):
        return replace(evident, is_evident=True)
    if given := _of_range(sites, *possible):
        return given
    crowded = _of_crowding(sites)
    is_positive, is_negative = sites.mean.min() >= 0, sites.mean.max() <= 0
    is_clear = crowded and (crowded.is_attained or crowded.is_logit)
    if is_clear or not (by_sign and (is_positive or is_negative)):
        return crowded
    return _of_range(sites, 0.0, math.inf) if is_positive else _of_range(sites, -math.inf, 0.0)


def _of_events(sites: Sites) -> Link | None:
    """Wins, or counts that are mostly 0. Their variance is known, however few have been seen."""
    least, most = float(sites.mean.min()), float(sites.mean.max())
    is_exact = sites.is_replicated() and not sites.scatter.any()
    if least == most or is_exact or sites.size.sum() < _LEAST_EVENT_SAMPLES:
        return None
    # Samples of two values, and no others, have the greatest variance that their mean allows.
    for low, high in [(0.0, 1.0), (-1.0, 0.0), (least, most)]:
        greatest = sites.size * (sites.mean - low) * (high - sites.mean)
        if np.allclose(sites.scatter, greatest, rtol=1e-6, atol=0):
            return Link(low, high - low, is_logit=True, is_attained=True, step=high - low)
    average, events = float(sites.mean.mean()), abs(sites.size @ sites.mean)
    is_whole = are_whole(sites.size, sites.mean, sites.scatter)
    if is_whole and least * most == 0 and 0.5 < events < sites.size.sum() / 2:
        return Link(0.0, average, is_attained=True, step=1.0)
    return None


def _beside_limit(sites: Sites, limits: Sequence[float]) -> Link | None:
    least, most = float(sites.mean.min()), float(sites.mean.max())
    if least == most or not limits or not ((step := sites.lattice_step()) or sites.is_replicated()):
        return None
    for end, far_end, round_bounds in [(least, most, (0.0,)), (most, least, (1.0, 100.0))]:
        # A bound is a value that samples stop at, or a round one that they come close to.
        is_attained = _is_attained(sites, end)
        near = [b for b in round_bounds if least >= 0 and 0 <= (b - end) / (end - far_end) < 0.05]
        for bound in [end] if is_attained else near:
            if any(0 < (limit - bound) / (far_end - bound) < 0.2 for limit in limits):
                return Link(
                    bound,
                    float(sites.mean.mean()) - bound,
                    is_attained=bool(is_attained or step),
                    step=step * (not sites.is_replicated()),
                )
    return None


def _of_range(sites: Sites, low: float, high: float) -> Link | None:
    average, within = float(sites.mean.mean()), _FAR_FROM_BOUND * sites.spread()
    bounds = [bound for bound in (low, high) if 0 < abs(average - bound) < within]
    is_attained = any(_is_attained(sites, bound) for bound in bounds)
    if len(bounds) == 2:
        return Link(low, high - low, True, is_attained)
    return Link(bounds[0], average - bounds[0], False, is_attained) if bounds else None


def _of_crowding(sites: Sites) -> Link | None:
    floor, below = _lower_end(sites)
    ceiling, above = _lower_end(sites._replace(mean=-sites.mean))
    ceiling, average = -ceiling, float(sites.mean.mean())
    if not floor < average < ceiling:
        return None
    # Where samples do not vary, they should lie on a bound. If not, it moves with the input.
    still = sites.take((sites.scatter == 0) & (sites.size > 1))
    apart = np.minimum(still.mean - sites.mean.min(), sites.mean.max() - still.mean)
    if 2 * still.size @ (apart > 1e-6 * (ceiling - floor)) > still.size.sum():
        return None
    noise = math.sqrt(sites.scatter.sum() / sites.size.sum())
    if _CROWDING * max(below, above) <= noise:
        return Link(floor, ceiling - floor, True, not (below or above))
    if _CROWDING * below < above:
        return Link(floor, average - floor, False, not below)
    if _CROWDING * above < below:
        return Link(ceiling, average - ceiling, False, not above)
    return None


def _lower_end(sites: Sites) -> tuple[float, float]:
    """A floor, and the sd of the samples next to it, which is 0 if several lie right on it."""
    least = float(sites.mean.min())
    if _is_attained(sites, least):
        return least, 0.0
    sd = sites.take(sites.mean.argsort()[: max(3, len(sites.x) // 10)]).spread()
    return least - sd, sd


def _is_attained(sites: Sites, bound: float) -> bool:
    return bool(sites.size[(sites.mean == bound) & (sites.scatter == 0)].sum() > 1)
