"""The standard normal law."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from krigo.arrays import Floats

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
NINETY = float(ndtri(0.95))  # 90% of the law lies within this many sds
FAR = 3  # sds: a residual beyond this is marked in plots and counted in reports


def log_density(z: Floats) -> Floats:
    return -0.5 * z * z - LOG_ROOT_TWO_PI


def normal_draws(covariance: Floats, count: int, rng: Generator) -> Floats:
    """(..., count, p), with mean 0. The matrices may be singular, or slightly indefinite."""
    variances, axes = np.linalg.eigh(covariance)
    # Rounding adds eigenvalues of both signs, and draws along the positive ones would be rough.
    rounding = 2 * np.abs(variances[..., :1].clip(None, 0))
    sd = np.sqrt(np.where(variances > rounding, variances, 0))
    shocks = rng.standard_normal((*variances.shape[:-1], count, variances.shape[-1]))
    return np.asarray(shocks * sd[..., None, :] @ axes.swapaxes(-1, -2))


def of_differences(covariance: Floats) -> Floats:
    """(k, k, p): the variances of differences, from covariances of the same shape."""
    variance = covariance.diagonal().T
    return np.asarray(variance[:, None] + variance - 2 * covariance)
