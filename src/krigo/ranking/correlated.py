"""What correlated normal beliefs say about which alternative is lowest.

Symbols
    m   (k, p) the mean of each of k alternatives at each of p points
    v   (k, k, p) the variance of μᵢ − μⱼ
    u   (k, p) variances of independent alternatives that would have such differences
"""

import numpy as np
from scipy.special import ndtr

from krigo.arrays import Floats
from krigo.ranking import statistics
from krigo.ranking.statistics import TINY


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


def probabilities(m: Floats, v: Floats) -> Floats:
    """p_ℓ, the probability that ℓ is the lowest."""
    p = statistics.probabilities(m, as_independent(m, v))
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
