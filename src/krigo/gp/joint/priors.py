"""What the joint model believes before it sees data, on a scale where the values spread by 1."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from krigo.arrays import Floats
from krigo.gp.joint.noise import degree_of, input_features
from krigo.gp.joint.parameters import Belief
from krigo.gp.joint.spec import JointSpec
from krigo.gp.spec import ModelSpec

# Each kind's expected variance, and the sd of its logarithm. Some roughness is expected firmly,
# since noise hides it from the fit but not from the truth.
_VARIANCES = {
    "constant": (0.3, 2.0),
    "squared-exponential": (1.0, 2.0),
    "matern52": (1.0, 2.0),
    "matern32": (0.05, 1.5),
    "matern12": (2e-3, 2.5),
}
_SHARES = np.array([1.0, 0.2, 0.2])  # of those, for the common, own and plain parts
_LENGTHS = np.array([0.4, 0.4, 0.8])  # over √d, as distances in the cube grow
_ABSENT = -30.0  # a log variance


def kernel_beliefs(spec: JointSpec, unit: float | None) -> dict[str, Belief]:
    """`unit` is what the values were divided by, or None behind a link."""
    d, k, has_link = len(spec.categorical), spec.tasks, unit is None
    # An input that matters to one part is likely to matter to the others.
    lengths: Any = np.kron(0.6 + 0.4 * np.eye(3), 0.4**2 * np.eye(d) + 0.5**2)
    kinds = [
        (i, *_VARIANCES[f]) for i, each in enumerate(spec.families) for f in ("constant", *each)
    ]
    part, guess, sd = np.transpose(kinds)
    # η has no units, so behind a link the variances' common scale is far better known.
    variances = np.diag(sd**2) + (part[:, None] == part) + (0.5 if has_link else 2.0) ** 2
    has_bend = ModelSpec(spec.categorical, distances=spec.distances).has_bend
    # A link lets the surface grow with its level already.
    power, doubt = (0.0, 0.3) if has_link else (0.5, 0.5)
    follows_noise, is_ordered = np.array([1, 1, 0]), spec.places is not None
    beliefs = {
        "length": Belief(np.log(_LENGTHS * math.sqrt(d)).repeat(d), lengths, -7, 7),
        "bend": Belief.each(np.zeros(d), np.where(has_bend, 0.3, 0), -7, 7, is_sparse=True),
        "variance": Belief(
            np.log(_SHARES[part.astype(int)] * guess), variances, _ABSENT, 1.5 if has_link else 15
        ),
        "power": Belief.each(power * follows_noise, 0.3 * follows_noise, -1, 3, together=doubt),
        "overlap": Belief.each(np.zeros(1), 2.0, -15, 15),
        "loading": Belief.each(np.ones(k), 0.1, -20, 20, is_sparse=True),
        "scale": Belief.each(np.zeros(k), 0.5, -12, 8, is_sparse=True),
        "order": Belief.each(np.array([-0.3, 3.0]), is_ordered * np.array([0.7, 3.0]), -10, 15),
    }
    return _as_given(beliefs, spec.difference, unit) if spec.difference and unit else beliefs


def _as_given(beliefs: dict[str, Belief], given: ModelSpec, unit: float) -> dict[str, Belief]:
    """So that the tasks differ by their own part alone, and that is as the spec says."""
    d, own = len(given.categorical), 4  # the own part's first variance after its constant
    lengths, variances = np.full(3 * d, np.nan), np.full(len(beliefs["variance"].centre), np.nan)
    if given.lengthscale is not None:
        lengths[d : 2 * d] = np.log(given.lengthscale)
    if given.variance is not None:
        variances[own:-2] = _ABSENT
        variances[own] = math.log(given.variance / 2 / unit**2)
    if given.trend not in ("linear", "quadratic"):
        variances[-2:] = _ABSENT
    if not isinstance(given.trend, str):
        variances[own - 1] = _ABSENT
    bends = np.where(np.isnan(lengths[d : 2 * d]) & given.has_bend, np.nan, 0)
    fixed: dict[str, Any] = {
        "length": lengths,
        "variance": variances,
        "bend": bends,
        "power": 0,
        "loading": 1,
        "scale": 0,
    }
    return beliefs | {name: beliefs[name].given(values) for name, values in fixed.items()}


def noise_beliefs(spec: JointSpec, *, is_shared: bool, overdispersion: float) -> dict[str, Belief]:
    """Heavy tails call for firmer beliefs."""
    k, firmness = spec.tasks, overdispersion**-0.5
    origin = np.zeros((1, len(spec.categorical)))
    first, higher = (each.shape[1] for each in input_features(spec, origin))
    degrees = np.append(np.ones(first), np.resize(np.arange(2, degree_of(spec) + 1), higher))
    is_given = spec.difference is not None and not isinstance(spec.difference.noise, str)
    apart = 1e-4 if is_given else 1.0  # a given noise is all that sets the tasks' noise apart

    def linear(level: float, together: float, each: float, others: Floats) -> Belief:
        """Of the features: a level for each task, and the inputs."""
        covariance = block_diag(together**2 + each**2 * np.eye(k), np.diag(others**2))
        return Belief(np.append(np.full(k, level), 0 * others), covariance, -25, 25)

    of_inputs = firmness * np.append(0.3 / degrees, np.full(k * first, 0.1 * apart))
    sd, sharing = (
        linear(-1.0, 3.0, apart, of_inputs),
        linear(1.0, 2.0, 0.7, firmness * 0.2 / degrees),
    )
    if is_given or not is_shared:
        sharing = replace(sharing, centre=sharing.centre * 25 * is_given).given(None)
    is_ordered = is_shared and spec.places is not None
    return {
        "sd": sd,
        "sharing": sharing,
        "reach": Belief.each(np.array([-1.5]), 2.0 * is_ordered, -8, 4),
    }
