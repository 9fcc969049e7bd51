"""The standard normal law."""

import math

from scipy.special import ndtri

from krigo.arrays import Floats

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
NINETY = float(ndtri(0.95))  # 90% of the law lies within this many sds
FAR = 3  # sds: a residual beyond this is marked in plots and counted in reports


def log_density(z: Floats) -> Floats:
    return -0.5 * z * z - LOG_ROOT_TWO_PI
