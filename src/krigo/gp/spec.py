"""A model before its fit: what is given about a surface, and what is left to learn."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from krigo.arrays import Bools, Floats, at_last_level
from krigo.gp import priors
from krigo.gp.kernel import FAMILIES, KINKED, ROUGH, SMOOTH, USUAL, Kernel
from krigo.gp.metric import Metric
from krigo.gp.posterior import InputFunction, Prior
from krigo.gp.sites import Sites
from krigo.gp.tasks import Tasks

Start = Prior | Literal["typical"] | None


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """What is given about one surface, in encoded units. The rest is learned."""

    categorical: Bools
    family: str = USUAL
    lengthscale: Floats | None = None  # NaN where it is to be learned
    bends: Bools | bool = True  # whether a learned length scale may vary along its column
    variance: float | None = None
    trend: InputFunction | Literal["constant", "linear", "quadratic"] = "constant"
    noise: InputFunction | Literal["auto", "constant", "varying"] = "auto"
    link: str = "identity"  # or "log", "logit" or "auto"
    possible: tuple[float, float] = (-np.inf, np.inf)  # the range of the samples
    # That of a link's η. Rates and waits are about exponential in their inputs.
    linked_trend: Literal["constant", "linear"] = "linear"
    skewed: bool = False  # whether learned noise is to allow for heavy tails
    # The prior's guesses of two variances, relative to that of the samples.
    typical_noise: float = priors.SOME_NOISE
    signal: tuple[float, float] = priors.SIGNAL  # with the sd of its logarithm
    typical_bend: Floats | float = 0.0  # log(high/low) puts a positive range on a log scale
    precision: float = 0.05  # of a fit's log probability, which is itself uncertain by about 1
    length: tuple[float, float] | Floats = priors.LENGTH  # a guess and an sd, or those by column
    descriptors: Mapping[int, Floats] | None = None  # as in `Metric`
    tasks: Tasks | None = None  # labels that may have a level, a scale and a noise of their own
    fidelity: int | None = None  # the column of those that are levels, with 0 for the last

    @property
    def has_bend(self) -> Bools:
        """Which columns have a β to learn."""
        return np.asarray(~self.categorical & self.bends)

    def thinned(self, sites: Sites, limit: int) -> Sites:
        """The few sites at the last level are all that show how it differs from the others."""
        if self.fidelity is None or len(sites.x) <= limit:
            return sites.thinned(limit)
        is_last = at_last_level(sites.x, self.fidelity)
        last = sites.take(is_last).thinned(max(limit // 2, limit - int((~is_last).sum())))
        return last.joined(sites.take(~is_last).thinned(limit - len(last.x)))

    @cached_property
    def given(self) -> Prior | None:
        """The prior, if there is nothing to learn."""
        lengthscale, trend, noise = self.lengthscale, self.trend, self.noise
        if lengthscale is None or np.isnan(lengthscale).any() or self.variance is None:
            return None
        if self.family not in FAMILIES or isinstance(trend, str) or isinstance(noise, str):
            return None
        metric = Metric(lengthscale, self.categorical, None, self.descriptors)
        return Prior(Kernel(FAMILIES[self.family], metric, self.variance), trend, noise)


@dataclass(frozen=True, eq=False)
class JointSpec:
    """The same for a joint model of several tasks."""

    categorical: Bools
    tasks: int
    places: Floats | None = None  # of tasks that are numbers, on 0..1
    descriptors: Mapping[int, Floats] | None = None  # as in `Metric`
    levels: tuple[int, ...] = ()  # of each categorical column
    difference: ModelSpec | None = None  # what is given about any task less the next
    possible: tuple[float, float] = (-np.inf, np.inf)
    fidelity: int | None = None  # its column

    @property
    def families(self) -> list[tuple[str, ...]]:
        """Of the kernel's common, own and plain parts."""
        given = self.difference.family if self.difference else "auto"
        own = (SMOOTH, KINKED, ROUGH) if given == "auto" else (given,)
        return [(SMOOTH, KINKED), own, (SMOOTH,)]
