"""Every hyperprior: what the models believe before they see data, on values that spread by 1.

A pair of numbers is a guess of something positive, and the sd of its logarithm. Distances in the
cube grow as √d, and so do the length scales that we expect.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import block_diag

from krigo.arrays import Bools, Floats
from krigo.gp.kernel import ROUGH, SMOOTH, USUAL
from krigo.gp.parameters import Belief

if TYPE_CHECKING:
    from krigo.gp.spec import JointSpec, ModelSpec

# One surface

SIGNAL = 1.0, 2.0
LINKED_SIGNAL = 0.5, 1.5  # η has no units
SCREENED_SIGNAL = 8.0, 0.5  # with long length scales, so that the variables' effects mostly add up
# A parabola may leave next to nothing to explain, and the smoothest kernel imitates one.
_SIGNAL_BESIDE_A_CURVE, _SMOOTHEST_SIGNAL = (0.1, 3.0), (10.0, 4.0)
# Most objectives have no noise, and a prior that expects some would blur their minima.
NO_NOISE, SOME_NOISE = 1e-6, 1e-2
_NOISE_SD = 4.0
# A line or a parabola across the cube has coefficients of about this variance.
SLOPE_VARIANCE, CURVE_VARIANCE = 12.0, 100.0
# Over √d. A screen's is firm, or a few runs would dismiss a variable.
LENGTH, SCREENED_LENGTH = (0.4, 1.0), (1.0, 0.3)
RESPONSE_LENGTH = 0.6, 1.5  # many of its inputs may be idle
CURVE_LENGTH = 0.6, 0.5  # of a model's outputs, which are gentler than their misfit
SHORT_LENGTH = 0.2, 1.0  # of such outputs where they may oscillate
# A descriptor's relevance beside that of a choice's identity, which gives them together about a
# quarter of a distance, and the sd of each. A few may matter far more than the rest.
_RELEVANCE, _RELEVANCE_SD = -1.0, 1.0
_BEND_SD = 0.3  # the sd of a bend, which should be absent unless the data call for it
TASK_SCALE_SD, TASK_NOISE_SD = 0.15, 0.7  # the same of a task's log sd, and log noise variance
# How each fidelity strays from what all share, and the sd of the log of its factor on that.
_DISCREPANCY, _DISCREPANCY_LENGTH, _LEVEL_SCALE_SD = (0.1, 0.7), (0.25, 0.7), 0.3
_LEVEL_LENGTH = 4.0, 0.7  # between levels, which differ in their fine features too
LEVEL_NOISE_SD = 4.0  # one level may be a formula, and the other an experiment
# Of the logarithm of a surface's sd where it has not been seen: as a whole, and by place.
AMPLITUDE_SD, LOCAL_AMPLITUDE_SD = 0.65, 0.5
# On common random numbers, as shares of a sample's variance.
TILT, OWN_NOISE = (0.3, 1.5), (0.05, 3.0)
POWER_SD = 0.3  # of the power of a link's slope that its noise follows
CLUSTERING_SD = 0.5  # of the log of a count's sd over Poisson's, in the joint model
# In the logarithm of a noise that varies: of its trend's coefficients, and of its bandwidths.
NOISE_TREND_SD, BANDWIDTH_SD = 4.0, 1.5
# A neighbourhood: its remainders' kernels and length scales, a guess of the weight of each part,
# and the degrees of freedom that those guesses are worth.
LOCAL_REMAINDERS = ("squared-exponential", 1.0), ("squared-exponential", 3.0)
LOCAL_WEIGHTS, LOCAL_STRENGTH = (1.0, 1.0, 0.3, 0.1, 0.01, 0.3, 1e-5), 0.3


def kernel_beliefs(
    spec: "ModelSpec", unit: float, is_seen: Bools | None = None
) -> dict[str, Belief]:
    """`unit` is the variance that the values were divided by. Tasks have a scale if `is_seen`."""
    d, signal = len(spec.categorical), spec.signal
    if spec.trend == "quadratic":
        signal = _SIGNAL_BESIDE_A_CURVE
    if spec.family == SMOOTH:
        signal = _SMOOTHEST_SIGNAL
    guess, sd = np.reshape(spec.length, (-1, 2)).T
    # Close sites fix only the rough kernel's variance over its length scale. With a short one, the
    # mean would sag between far sites.
    shortest, far = math.log(0.3 if spec.family == ROUGH else 1e-3), math.log(1e3)
    is_level = np.arange(d) == spec.fidelity
    guess = np.where(is_level, _LEVEL_LENGTH[0], guess * math.sqrt(d))
    length = Belief.each(np.log(guess), np.where(is_level, _LEVEL_LENGTH[1], sd), shortest, far)
    has_bend, variance = spec.has_bend, _positive(*signal, 1e-12, 1e8)
    if spec.lengthscale is not None:
        length, has_bend = (
            length.given(np.log(spec.lengthscale)),
            has_bend & np.isnan(spec.lengthscale),
        )
    if spec.variance is not None:
        variance = variance.given(math.log(spec.variance / unit))
    bends = np.where(has_bend, spec.typical_bend, 0.0)
    bend = Belief.each(bends, np.where(has_bend, _BEND_SD, 0), -far, far + bends, is_sparse=True)
    relevance = _relevance(spec.descriptors)
    scale_sd = TASK_SCALE_SD if spec.fidelity is None else _LEVEL_SCALE_SD
    beliefs = {"length": length, "bend": bend, "relevance": relevance, "variance": variance}
    return beliefs if is_seen is None else beliefs | {"scale": of_tasks(is_seen, scale_sd)}


def discrepancy_beliefs(spec: "ModelSpec") -> dict[str, Belief]:
    assert spec.tasks is not None
    assert spec.fidelity is not None
    free = replace(spec, family=USUAL, variance=None, lengthscale=None, bends=False)
    beliefs = kernel_beliefs(replace(free, signal=_DISCREPANCY, length=_DISCREPANCY_LENGTH), 1.0)
    is_level = np.arange(len(spec.categorical)) == spec.fidelity
    beliefs["length"] = beliefs["length"].given(np.where(is_level, 0, np.nan))  # it has no effect
    return beliefs | {"scale": of_tasks(np.ones(spec.tasks.labels[spec.fidelity], bool), 1.0)}


def noise_belief(guess: float, sd: float = _NOISE_SD) -> Belief:
    return _positive(guess, sd, 1e-14, 10.0)


def of_tasks(is_seen: Bools, sd: float) -> Belief:
    """The logarithm of a factor that sets each task apart."""
    return Belief.each(np.zeros(len(is_seen)), np.where(is_seen, sd, 0), -20, 20, is_sparse=True)


def _relevance(descriptors: Mapping[int, Floats] | None) -> Belief:
    tables = (descriptors or {}).values()
    centre = np.array([r for table in tables for r in [0.0, *[_RELEVANCE] * table.shape[1]]])
    return Belief.each(centre, _RELEVANCE_SD, -12, 12, is_sparse=True)


def _positive(guess: float, sd: float, least: float, most: float) -> Belief:
    return Belief(np.log([guess]), np.array([[sd * sd]]), math.log(least), math.log(most))


def interaction_beliefs(d: int) -> tuple[Floats, Floats]:
    """The means and sds of the log lengths, logit shares, log variances and log noise."""
    by_input = [(math.log(0.35), 0.8), (-math.log(d), 2.0), (-1 - math.log(d), 2.0)]
    centre, sd = np.vstack([np.repeat(by_input, d, 0), (0.0, 2.0), (-6.0, _NOISE_SD)]).T
    return centre, sd


# The joint model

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
_JOINT_LEVEL_LENGTH = 2.0, 1.5
_ABSENT = -30.0  # a log variance


def joint_beliefs(spec: "JointSpec", unit: float | None) -> dict[str, Belief]:
    """`unit` is what the values were divided by, or None behind a link."""
    d, k, has_link = len(spec.categorical), spec.tasks, unit is None
    # An input that matters to one part is likely to matter to the others.
    lengths: Any = np.kron(0.6 + 0.4 * np.eye(3), 0.4**2 * np.eye(d) + 0.5**2)
    centres = np.log(_LENGTHS * math.sqrt(d)).repeat(d)
    if spec.fidelity is not None:  # how far the levels agree has nothing to do with the inputs
        of_levels = np.arange(3 * d) % d == spec.fidelity
        lengths = (
            lengths * np.outer(~of_levels, ~of_levels)
            + np.diag(of_levels) * _JOINT_LEVEL_LENGTH[1] ** 2
        )
        centres[of_levels] = math.log(_JOINT_LEVEL_LENGTH[0])
    kinds = [
        (i, *_VARIANCES[f]) for i, each in enumerate(spec.families) for f in ("constant", *each)
    ]
    part, guess, sd = np.transpose(kinds)
    # η has no units, so behind a link the variances' common scale is far better known.
    variances = np.diag(sd**2) + (part[:, None] == part) + (0.5 if has_link else 2.0) ** 2
    # A link lets the surface grow with its level already.
    power, doubt = (0.0, 0.3) if has_link else (0.5, 0.5)
    follows_noise, is_ordered = np.array([1, 1, 0]), spec.places is not None
    beliefs = {
        "length": Belief(centres, lengths, -7, 7),
        "bend": Belief.each(
            np.zeros(d), np.where(spec.categorical, 0, _BEND_SD), -7, 7, is_sparse=True
        ),
        "relevance": _relevance(spec.descriptors),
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


def _as_given(beliefs: dict[str, Belief], given: "ModelSpec", unit: float) -> dict[str, Belief]:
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


def joint_noise_beliefs(
    spec: "JointSpec", degrees: Floats, *, is_shared: bool, overdispersion: float
) -> dict[str, Belief]:
    """`degrees` are those of the features of the inputs. Heavy tails call for firmer beliefs."""
    k, firmness = spec.tasks, overdispersion**-0.5
    first = np.count_nonzero(degrees == 1)
    is_given = spec.difference is not None and not isinstance(spec.difference.noise, str)
    apart = 1e-4 if is_given else 1.0  # a given noise is all that sets the tasks' noise apart

    def linear(level: float, together: float, each: float, others: Floats) -> Belief:
        """Of the features: a level for each task, and the inputs."""
        covariance = block_diag(together**2 + each**2 * np.eye(k), np.diag(others**2))
        return Belief(np.append(np.full(k, level), 0 * others), covariance, -25, 25)

    of_inputs = firmness * np.append(0.6 / degrees**1.5, np.full(k * first, 0.1 * apart))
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


# Regressions on inducing points

# Over a control problem's states: the kernel's length, in root mean square distances from the
# centre, and the variances of a slope and of the level, where the kernel's is 1.
STATE_LENGTH, STATE_TREND = 2.0, (10.0, 1e4)


def sparse_rates(rates: Floats) -> tuple[float, Floats]:
    """−log density, and its slopes in log θ. Few inputs matter: each √θ is exponential."""
    return float(np.sqrt(rates).sum()), np.sqrt(rates) / 2
