"""What an exploration leaves unknown, as a share: of the surface's sd, or of the chance."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from krigo.arrays import Floats
from krigo.models.output import OutputModel
from krigo.models.surrogate import Surrogate
from krigo.optimize.response.breaks import Breaks
from krigo.optimize.response.inputs import Inputs
from krigo.optimize.response.surrogate import ModalSurrogate

_POINTS = 2000


def mean_and_sd(model: OutputModel, x: Floats) -> tuple[Floats, Floats]:
    """In the output's units, as those of the normal law with the same middle 68%."""
    below, mean, above = model.quantiles(x, [-1, 0, 1])
    return mean, (above - below) / 2


def as_tested(surrogate: Surrogate) -> Surrogate:
    """With the objective's variances as wide as its latest errors call for."""
    first, *others = surrogate.models
    plain = replace(surrogate, models=[replace(first, widening=1.0), *others])
    # Without noise those errors are all the model's, and few. So take their 95% upper bound.
    count = max(len(first.sites.x) // 4, 3)
    bound = count / chdtri(count, 0.95) if first.deterministic else 1.0
    widening = max(first.widening, float(bound) * plain.recent_error())
    return replace(surrogate, models=[replace(first, widening=widening), *others])


def error_and_spread(inputs: Inputs, seed: int, surrogate: Surrogate) -> tuple[float, float]:
    """The root mean square error of the surface over the inputs, and the surface's own sd."""
    x, weight = inputs.sample(_POINTS, np.random.default_rng(seed))
    mean, sd = mean_and_sd(surrogate.objective, x)
    squared_error = weight @ sd**2
    spread = weight @ (mean - weight @ mean) ** 2 + squared_error
    return float(np.sqrt(squared_error)), float(np.sqrt(spread))


def error_of_surface(inputs: Inputs, seed: int, surrogate: Surrogate) -> float:
    error, spread = error_and_spread(inputs, seed, as_tested(surrogate))
    return error / spread if spread else 0.0


def error_of_chance(inputs: Inputs, seed: int, surrogate: Surrogate) -> float:
    rng = np.random.default_rng(seed)
    assert isinstance(surrogate, ModalSurrogate)
    breaks = Breaks.of(surrogate.limits(), inputs, rng)
    return breaks.error(surrogate.rivalled, surrogate.runs.x, rng)
