"""What independent normal beliefs say about which alternative is lowest.

Symbols
    m, v    (k, p) the mean and variance of each of k alternatives at each of p points
    φ, Φ    the standard normal density and distribution
"""

import numpy as np
from scipy.special import log_ndtr, ndtr

from krigo.arrays import Bools, Floats
from krigo.gp.normal import LOG_ROOT_TWO_PI

# Keeps 0/0 away from beliefs that are certain; its square root is still a normal number.
TINY = 1e-280
_NODES = np.concatenate([[-8, -6, -5, -4], np.linspace(-3.5, 3.5, 29), [4, 5, 6, 8]])


def density(z: Floats) -> Floats:
    z = np.minimum(np.abs(z), 37)  # beyond which it is subnormal, and slow
    return np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)


def shortfall(gap: Floats, sd: Floats) -> Floats:
    """G(d, s) = E[max(0, sZ − d)] = s φ(d/s) − d Φ(−d/s)."""
    z = gap / sd
    return np.maximum(sd * density(z) - gap * ndtr(-z), 0)


def loss_slope(gap: Floats, variance: Floats) -> Floats:
    """dG(d, s)/d(s²) = φ(d/s)/2s."""
    sd = np.sqrt(variance + TINY)
    return np.asarray(density(gap / sd) / (2 * sd))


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


def m_gap(m: Floats, v: Floats) -> Floats:
    """M = min m_ℓ − E[min μ_ℓ], the expected loss of choosing the leader.

    Exact for two alternatives. More are folded in one at a time, with each minimum taken for
    normal (Clark, 1961), which is most accurate in ascending order of mean.
    """
    if len(m) == 2:
        return shortfall(np.abs(m[0] - m[1]), np.sqrt(v[0] + v[1] + TINY))
    order = m.argsort(0)
    m, v = np.take_along_axis(m, order, 0), np.take_along_axis(v, order, 0)
    loss, variance = np.zeros(m.shape[1:]), v[0]
    for rival, rival_variance in zip(m[1:] - m[0], v[1:], strict=True):
        # The running minimum has mean −loss, so it leads by d. With g = G(d, s), the new one
        # has mean −loss − g and variance v₁ + (v₂ − v₁) Φ(−d/s) − g (d + g).
        d, sd = rival + loss, np.sqrt(variance + rival_variance + TINY)
        g = shortfall(d, sd)
        variance = np.maximum(
            variance + (rival_variance - variance) * ndtr(-d / sd) - g * (d + g), 0
        )
        loss = loss + g
    return loss


def probabilities(m: Floats, v: Floats) -> Floats:
    """p_ℓ, the probability that ℓ is the lowest."""
    if len(m) == 2:
        z = (m[1] - m[0]) / np.sqrt(v[0] + v[1] + TINY)
        return np.asarray(ndtr(np.array([z, -z])))
    # The race costs k² at each point, so leave out those with less than a chance in 10⁹.
    gap, sd, _ = contests(m, v)
    order, contenders = (gap / sd).argsort(0), np.maximum((gap < 6 * sd).sum(0), 2)
    result = np.zeros(m.shape)
    for k in np.unique(contenders).tolist():
        points = np.flatnonzero(contenders == k)
        for block in np.array_split(points, 1 + len(points) * k * k * len(_NODES) // 2**18):
            entries = order[:k, block], block
            result[entries] = (probabilities if k == 2 else _race)(m[entries], v[entries])
    return result


def _race(m: Floats, v: Floats) -> Floats:
    """Integrate over the value y of the minimum, on nodes that resolve every alternative.

    Between two nodes the minimum falls with probability −Δ Π S_j(y), for survival functions S_j,
    and belongs to ℓ in proportion to Δ log S_ℓ. So the probabilities add up to 1 and ties are
    exact, however unequal the variances.
    """
    m = m - m.min(0)
    sd = np.maximum(np.sqrt(v + TINY), 1e-9 * m)
    y = np.sort((m[:, None] + sd[:, None] * _NODES[:, None]).reshape(-1, m.shape[1]), axis=0)
    log_survival = log_ndtr(np.maximum((m[:, None] - y) / sd[:, None], -40))
    hazard = -np.diff(log_survival, axis=1)
    mass = -np.diff(np.exp(log_survival.sum(0)), axis=0)
    share = np.einsum("kyp,yp->kp", hazard, mass / (hazard.sum(0) + TINY))
    return np.asarray(share / share.sum(0))
