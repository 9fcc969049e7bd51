"""Which of k normal variables is the lowest, at each of p points.

Symbols
    m   (k, p) their means
    v   (k, p) their variances if they are independent, and else (k, k, p) those of μᵢ − μⱼ
    u   (k, p) variances of independent variables that would have such differences
"""

import math
from functools import cache

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, stdtr

from krigo.arrays import Bools, Floats

# Keeps 0/0 away from variances of 0; its square root is still a normal number.
TINY = 1e-280
_NODES = np.concatenate([[-8, -6, -5, -4], np.linspace(-3.5, 3.5, 29), [4, 5, 6, 8]])
MANY_POINTS = 100_000  # from here on, answers may give up a little accuracy for speed
MOST_IN_RACE = 400  # any others are given no chance
_REACH = 6.0  # sds, beyond which lies less than a chance in 10⁹


def gaps(m: Floats) -> Floats:
    """Δ_ℓ = |m_ℓ − min over j ≠ ℓ of m_j|."""
    lowest, second = np.partition(m, 1, axis=0)[:2]
    return np.asarray(np.maximum(m, second) - lowest)


def contests(m: Floats, v: Floats) -> tuple[Floats, Floats, Bools]:
    """Each alternative against the leader: the gap, its sd, and whether it is the leader."""
    leads = m.argmin(0) == np.arange(len(m))[:, None]
    return m - m.min(0), np.sqrt(v + (v * leads).sum(0) + TINY), leads


def margin(m: Floats, v: Floats) -> Floats:
    """By how many sds the leader is ahead of its closest rival."""
    gap, sd, leads = contests(m, v)
    return np.asarray(np.where(leads, np.inf, gap / sd).min(0))


def probabilities(m: Floats, v: Floats) -> Floats:
    """p_ℓ, the probability that ℓ is the lowest."""
    if len(m) == 2:
        z = (m[1] - m[0]) / np.sqrt(v[0] + v[1] + TINY)
        return np.asarray(ndtr(np.array([z, -z])))
    # The race costs k² at each point, so leave out those with less than a chance in 10⁹.
    gap, sd, _ = contests(m, v)
    order, contenders = (gap / sd).argsort(0), (gap < _REACH * sd).sum(0).clip(2, MOST_IN_RACE)
    result, race = np.zeros(m.shape), _race if m.shape[1] < MANY_POINTS else _quick_race
    for k in np.unique(contenders).tolist():
        points = np.flatnonzero(contenders == k)
        blocks = min(len(points), 1 + len(points) * k * k * len(_NODES) // 2**18)
        for block in np.array_split(points, blocks):
            entries = order[:k, block], block
            result[entries] = (probabilities if k == 2 else race)(m[entries], v[entries])
    return result


def with_student_tails(p: Floats, freedom: float) -> Floats:
    """The chances of outcomes that exclude each other, when the variances are only estimates.

    They are to p as a t test is to a z test. What p lacks of 1 is a further outcome.
    """
    if math.isinf(freedom):
        return p
    rest, z = 1 - p.sum(0), np.linspace(-9, 9, 1801)
    p = np.interp(ndtri(np.vstack([p, rest * (rest > 1e-9)])), z, stdtr(freedom, z), 0, 1)
    return np.asarray(p / p.sum(0))[:-1]


def feasible_probabilities(m: Floats, v: Floats, feasible: Floats) -> Floats:
    """The probability that ℓ is the lowest of the feasible, given each one's chance of being so."""
    feasible = feasible.clip(1e-12, 1 - 1e-12)
    blocks = np.array_split(np.arange(m.shape[1]), 1 + m.size * len(m) * len(_NODES) // 2**18)
    race = _race if m.shape[1] < MANY_POINTS else _quick_race
    races = (race(m[:, b], v[:, b], feasible[:, b]) for b in blocks if len(b))
    return np.asarray(np.hstack([m[:, :0], *races]) * (1 - (1 - feasible).prod(0)))


def _race(m: Floats, v: Floats, feasible: Floats | None = None) -> Floats:
    """Integrate over the value y of the minimum, on nodes that resolve every alternative.

    Between two nodes the minimum falls with probability −Δ Π S_j(y), for survival functions S_j,
    and belongs to ℓ in proportion to Δ log S_ℓ. So the probabilities add up to 1 and ties are
    exact, however unequal the variances.
    """
    m = m - m.min(0)
    sd = np.maximum(np.sqrt(v + TINY), 1e-9 * m)
    y = np.sort((m[:, None] + sd[:, None] * _NODES[:, None]).reshape(-1, m.shape[1]), axis=0)
    log_survival = log_ndtr(np.maximum((m[:, None] - y) / sd[:, None], -40))
    if feasible is not None:  # one that is not feasible never arrives
        log_survival = np.log1p(feasible[:, None] * np.expm1(log_survival))
    hazard = -np.diff(log_survival, axis=1)
    mass = -np.diff(np.exp(log_survival.sum(0)), axis=0)
    share = np.einsum("kyp,yp->kp", hazard, mass / (hazard.sum(0) + TINY))
    return np.asarray(share / share.sum(0))


def _quick_race(m: Floats, v: Floats, feasible: Floats | None = None) -> Floats:
    """The same to about 0.001, by Gauss–Legendre in single precision.

    p_ℓ = ∫ f_ℓ(y) Π_{j≠ℓ} S_j(y) dy for densities f. A panel ends at each mean, and `_REACH` sds to
    either side of it, so that no density is narrow beside a panel in which it matters.
    """
    m = m - m.min(0)
    sd = np.maximum(np.sqrt(v + TINY), 1e-9 * m)
    y = np.sort(np.vstack([m - _REACH * sd, m, m + _REACH * sd]), axis=0)
    if feasible is None:  # the minimum cannot lie beyond the first upper end
        y = y[: 2 * len(m) + 1]
    ends = ((y - m[:, None]) / sd[:, None]).clip(-_REACH, _REACH).astype(np.float32)
    start, width, share = ends[:, :-1], np.diff(ends, axis=1), np.zeros(m.shape)
    chance = None if feasible is None else feasible[:, None].astype(np.float32)
    for node, weight in _panel_rule():
        z = start + node * width
        square = z * z
        survival = 1 / (1 + np.exp(z * _log_odds_over_z(square)))
        if chance is not None:  # one that is not feasible never arrives
            survival = 1 - chance + chance * survival
        hazard = np.exp(-0.5 * square) * width / survival
        share += weight * np.einsum("kyp,yp->kp", hazard, survival.prod(0))
    share *= 1 if feasible is None else feasible
    return np.asarray(share / share.sum(0))


@cache
def _panel_rule() -> list[tuple[float, float]]:
    """Gauss–Legendre's nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(7)
    return list(zip(((nodes + 1) / 2).tolist(), (weights / 2).tolist(), strict=True))


def _log_odds_over_z(square: Floats) -> Floats:
    """log(Φ(z)/Φ(−z))/z, given z². A cubic fitted up to `_REACH` gives Φ to within 0.0001."""
    return ((6.2264e-06 * square - 0.00085727) * square + 0.074392) * square + 1.595


def as_independent(m: Floats, v: Floats) -> Floats:
    """u, which is right for each difference from the best."""
    if len(m) == 2:
        return np.array([v[0, 1] / 2] * 2)
    points = np.arange(m.shape[1])
    # For the best b and its closest rivals s and t, uᵢ + uⱼ = vᵢⱼ has one solution.
    b, s, t = m.argsort(0, kind="stable")[:3]
    best = (v[b, s, points] + v[b, t, points] - v[s, t, points]) / 2
    best = np.clip(best, 0, np.minimum(v[b, s, points], v[b, t, points]))
    u: Floats = np.maximum(v[b, :, points].T - best, 0)
    u[b, points] = best
    return u


def correlated_probabilities(m: Floats, v: Floats) -> Floats:
    """p_ℓ, given the variances of the differences."""
    p = probabilities(m, as_independent(m, v))
    if len(m) > 2:
        # If one's noise lies between two others', no u gives their differences. So share
        # what the best three have by their true covariance.
        top, points = m.argsort(0, kind="stable")[:3], np.arange(m.shape[1])
        opposite = v[np.roll(top, -1, 0), np.roll(top, 1, 0), points]
        odd = points[2 * opposite.max(0) > opposite.sum(0)]
        three = top[:, odd], odd
        p[three] = p[three].sum(0) * three_way(m[three], opposite[:, odd])
    return p


def three_way(m: Floats, v: Floats) -> Floats:
    """p_ℓ for three correlated alternatives, where v[ℓ] is the variance between the other two."""
    after, before = np.roll(np.arange(3), -1), np.roll(np.arange(3), 1)
    sd_after, sd_before = np.sqrt(v[before] + TINY), np.sqrt(v[after] + TINY)
    h, k = (np.clip(z, -9, 9) for z in ((m[after] - m) / sd_after, (m[before] - m) / sd_before))
    end = np.arcsin(np.clip((v[after] + v[before] - v) / (2 * sd_after * sd_before), -1, 1))
    # Sheppard: P(Z₁ < h, Z₂ < k) = Φ(h)Φ(k) + ∫ exp(−(h² + k² − 2hk sin θ)/(2 cos² θ)) dθ/2π,
    # from 0 to the arcsine of their correlation.
    p = ndtr(h) * ndtr(k)
    for node, weight in zip(*np.polynomial.legendre.leggauss(24), strict=True):
        sine = np.sin(end * (node + 1) / 2)
        exponent = (h * h + k * k - 2 * h * k * sine) / (2 * (1 - sine * sine))
        p += weight * end / (4 * np.pi) * np.exp(-np.minimum(exponent, 700))
    p = np.maximum(p, 0)
    return np.asarray(p / p.sum(0))
