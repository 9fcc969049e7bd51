"""What a point is worth, as a sum of logarithms, so that nothing underflows.

Each is a `Formula` of a posterior's mean m and sd s.
φ and Φ are the standard normal density and distribution.
"""

import math

import numpy as np
from scipy.special import erfcx, expit

from krigo.arrays import Floats
from krigo.gp.normal import log_density
from krigo.models.feasibility import within
from krigo.search.maximize import Formula


def expected_improvement(best: float, sd_factor: float = 1.0) -> Formula:
    """log E[max(0, best − f)] = log s + log h(z), for z = (best − m)/s and h = φ + zΦ.

    The sd is first multiplied by `sd_factor`.
    """

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        s = sd_factor * s
        z = (best - m) / s
        # With Mills's ratio R = Φ(−|z|)/φ(z), h(−|z|) = φ(z) (1 − |z| R) and h(z) = z + h(−z).
        # 1 − |z| R cancels as it nears 1/z², and that limit takes over at |z| = 10⁴.
        size = np.abs(z)
        mills = math.sqrt(math.pi / 2) * erfcx(size / math.sqrt(2))
        rest = np.where(size < 1e4, 1 - size * mills, 1 / (1 + z * z))
        log_phi = log_density(z)
        density = np.exp(np.maximum(log_phi, -700))
        above = size + density * rest  # h(|z|)
        log_h = np.where(z < 0, log_phi + np.log(rest), np.log(above))
        # ∂/∂m = −Φ/(sh) and ∂/∂s = φ/(sh)
        by_m = np.where(z < 0, mills / rest, (1 - density * mills) / above)
        by_s = np.where(z < 0, 1 / rest, density / above)
        return np.log(s) + log_h, -by_m / s, sd_factor * by_s / s

    return formula


def probability_of_improvement(best: float, noise_sd: float) -> Formula:
    """log Φ((best − σ − m)/√(s² + σ²))."""
    below = within(-math.inf, best - noise_sd)

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats | float, Floats]:
        q = np.hypot(s, noise_sd)
        value, by_m, by_q = below(m, q)
        return value, by_m, by_q * s / q

    return formula


def lower_confidence_bound(best: float, noise_sd: float, spread: float) -> Formula:
    """log softplus(2√(s² + σ²) − m + best): in the bound's order, and never negative.

    Times a probability, a negative bound would reward the points least likely to be feasible.
    """
    width = 0.01 * spread

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        q = np.hypot(s, noise_sd)
        t = (2 * q - m + best) / width
        near = np.maximum(t, -30)  # below this, log softplus(t) is t
        softplus = np.logaddexp(0, near)
        slope = expit(near) / softplus / width
        return np.log(softplus) + t - near, -slope, 2 * slope * s / q

    return formula


def lowest(sds: float = 0.0) -> Formula:
    """−(m + sds·s). For a model of log seconds, −m is the log of one over the time."""
    return lambda m, s: (-m - sds * s, -1.0, -sds)
