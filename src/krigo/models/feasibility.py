"""What "feasible" means: inside the space, and with every limited output within its limits."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.models.minimum import TINY
from krigo.models.output import OutputModel
from krigo.search.maximize import Formula, Score, Term
from krigo.space import Space

SURE = 0.95  # how likely a recommended point must be to meet the limits that runs cannot confirm


class Output(NamedTuple):
    """What is known of the objective, or of an output with limits."""

    name: str
    low: float = -np.inf
    high: float = np.inf
    deterministic: bool | None = None
    spec: gp.ModelSpec | None = None  # the user's own, which is taken as it is, with no warp
    sign: float = 0.0  # of an objective: 1 if lower is better, and −1 if higher is
    is_known: bool = False  # from a table, which is then the trend of its spec
    possible: tuple[float, float] = (-np.inf, np.inf)
    is_explored: bool = False  # so that its high values matter as much as its low ones

    @property
    def has_limits(self) -> bool:
        return bool(np.isfinite([self.low, self.high]).any())

    def holds(self, values: Floats) -> Bools:
        return (self.low <= values) & (values <= self.high)

    def in_units_of(self, unit: float) -> "Output":
        """A negative unit turns the limits round."""
        low, high = (self.low, self.high) if unit > 0 else (self.high, self.low)
        least, most = sorted(bound / unit for bound in self.possible)
        return self._replace(low=low / unit, high=high / unit, possible=(least, most))

    def limit(self, model: OutputModel) -> "Limit":
        low, high = model.warp(np.array([self.low, self.high])).tolist()
        return Limit(model.posterior, low, high)


class Limit(NamedTuple):
    """A posterior, and the range on its own scale that it must lie within."""

    posterior: gp.Posterior
    low: float
    high: float

    def room(self, values: Floats) -> Floats:
        """How far within the range they lie."""
        return np.asarray(np.minimum(values - self.low, self.high - values))


def log_feasible(limits: Iterable[Limit]) -> Score:
    """The log probability that all the limits are met."""
    return Score([Term(posterior, within(low, high)) for posterior, low, high in limits])


def all_hold(outputs: Sequence[Output], values: Floats) -> Bools:
    """Which rows are within every limit, with a column for each output."""
    return np.asarray(np.all([own.holds(values[:, i]) for i, own in enumerate(outputs)], axis=0))


def is_feasible(
    space: Space,
    x: Floats,
    outputs: Sequence[Output],
    observed: Iterable[Floats],
    models: Sequence[OutputModel] | None = None,
    confidence: float | None = None,
) -> Bools:
    """Which of some points that were run are feasible, given each limited output's values there.

    A deterministic output is judged as observed, and so are all if there are no models. One that
    is noisy, or was not measured, is judged by its model: with this confidence that all hold, or
    without one by the posterior mean. Where the noise is not known, the value and the model
    must agree.
    """
    feasible, log_chance = space.contains(x), np.zeros(len(x))
    for i, (output, values) in enumerate(zip(outputs, observed, strict=True)):
        if models is None:
            feasible &= output.holds(values)
            continue
        deterministic, limit = models[i].deterministic, output.limit(models[i])
        is_observed = ~np.isnan(values) & (deterministic is not False)
        feasible &= ~is_observed | output.holds(values)
        if not (rows := ~is_observed | (deterministic is None)).any():
            continue
        if confidence is None:
            mean = limit.posterior.mean(x[rows])
            feasible[rows] &= (limit.low <= mean) & (mean <= limit.high)
        else:
            own = log_feasible([limit])(x[rows])
            feasible[rows] &= own >= np.log(0.5)
            log_chance[rows] += np.where(is_observed[rows], 0, own)
    return feasible if confidence is None else feasible & (log_chance >= np.log(confidence))


def chance_within(low: Floats, high: Floats, mean: Floats, variance: Floats) -> Floats:
    """Far quicker than `within`, where no search has to follow its logarithm."""
    sd = np.sqrt(variance + TINY)
    return np.asarray(ndtr((high - mean) / sd) - ndtr((low - mean) / sd))


def within(low: float, high: float) -> Formula:
    """log P(low ≤ f ≤ high) = log (Φ(b) − Φ(a))."""

    def formula(m: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        # Past the middle, reflect the band, so that Φ is small and keeps its precision.
        a, b = (low - m) / s, (high - m) / s
        side = np.where(a > -b, -1.0, 1.0)
        a, b = np.maximum(np.minimum(a, -b), -1e100), np.minimum(b, -a)
        log_b = log_ndtr(b)
        share = np.maximum(-np.expm1(log_ndtr(a) - log_b), 1e-300)
        # φ(b)/Φ(b) through erfcx, since the difference of their logarithms cancels far out.
        pull_b = math.sqrt(2 / math.pi) / erfcx(-np.minimum(b, 30) / math.sqrt(2)) / share
        pull_a = pull_b * np.exp((0.5 * (b - a) * (b + a)).clip(-700, 0)) * (a > -1e100)
        by_s = (a * pull_a - b * pull_b) / s
        return log_b + np.log(share), side * (pull_a - pull_b) / s, by_s

    return formula
