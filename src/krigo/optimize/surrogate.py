"""All the models of an optimization: objective, measured limits, failures and run time."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.optimize.acquisitions import Band
from krigo.optimize.runs import RunLog, Runs
from krigo.optimize.surface import Fit, Surface, fit_surface
from krigo.optimize.warp import Warp
from krigo.space import Space
from krigo.trials import Outcome, Trial

# The c of log(y − min y + c), as shares of a typical range of the objective.
_LOG_UNITS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
# Most objectives have no noise, and a prior that expects some would blur their minima.
_NO_NOISE, _SOME_NOISE = 1e-6, 1e-2
# What a surface models: an output by its number, where runs fail, or their log seconds.
_Subject = int | Literal["failure", "time"]


class Output(NamedTuple):
    """What is known of the objective, or of an output with limits."""

    name: str
    low: float = -np.inf
    high: float = np.inf
    exact: bool | None = None
    model: gp.ModelSpec | None = None  # the user's own, which is taken as it is, with no warp

    def holds(self, values: Floats) -> Bools:
        return (self.low <= values) & (values <= self.high)


@dataclass(frozen=True, eq=False)
class Surrogate:
    space: Space
    runs: Runs
    outputs: tuple[Output, ...]
    surfaces: list[Surface]  # one for each output
    failure: Surface | None  # +1 where a run failed and −1 where it did not, if any has failed

    @property
    def objective(self) -> Surface:
        return self.surfaces[0]

    def bands(self) -> list[Band]:
        """Each model that must lie within a band for a run to count, with that band."""
        bands = []
        for output, surface in zip(self.outputs[1:], self.surfaces[1:], strict=True):
            low, high = surface.warp(np.array([output.low, output.high])).tolist()
            bands.append(Band(surface.posterior, low, high))
        if self.failure is not None:
            bands.append(Band(self.failure.posterior, -np.inf, 0.0))
        return bands


class Modeller:
    """Builds the surrogate for the first so many runs of a log, from them alone."""

    def __init__(
        self, space: Space, outputs: tuple[Output, ...], sign: float, most_sites: int
    ) -> None:
        self.log = RunLog(space, tuple(output.name for output in outputs), sign)
        self._space, self._outputs, self._most_sites = space, outputs, most_sites
        self._default = gp.ModelSpec(
            space.categorical, noise="constant", typical_noise=_NO_NOISE, precision=0.2
        )
        self._noisy = gp.ModelSpec(space.categorical, typical_noise=_SOME_NOISE)
        self._refits: dict[_Subject, gp.Refits[Fit | None]] = {}

    def add(self, trial: Trial, outcome: Outcome) -> None:
        self.log.add(trial, outcome)

    def surrogate(self, count: int) -> Surrogate | None:
        """None while no run has given a value."""
        runs = self.log.head(count)
        if not runs.usable.any():
            return None
        surfaces = [self._surface(runs, output) for output in range(len(self._outputs))]
        failure = None if runs.usable.all() else self._surface(runs, "failure")
        return Surrogate(self._space, runs, self._outputs, surfaces, failure)

    def conclusion(self) -> Surrogate | None:
        """The surrogate to report. Unless there is evidently no noise, it is fitted afresh.

        The search hopes for little noise and a smooth surface, which would narrow intervals.
        """
        if (surrogate := self.surrogate(self.log.count)) is None:
            return None
        surfaces = list(surrogate.surfaces)
        for which, output in enumerate(self._outputs):
            if not (exact := surfaces[which].exact) and output.model is None:
                _, warps, sites = self._problem(surrogate.runs, which)
                fit = fit_surface(self._noisy, warps, sites, None, compare=False)
                surfaces[which] = Surface(warps[fit.warp], fit, warps[fit.warp].apply(sites), exact)
        return replace(surrogate, surfaces=surfaces)

    def run_time(self, count: int) -> Surface | None:
        """The model of log seconds, if any run was timed."""
        runs = self.log.head(count)
        return None if np.isnan(runs.seconds).all() else self._surface(runs, "time")

    def _surface(self, runs: Runs, which: _Subject) -> Surface:
        if which not in self._refits:
            self._refits[which] = gp.Refits(partial(self._refit, which), 1)
        model, warps, sites = self._problem(runs, which)
        fit = self._refits[which](gp.round_down(len(runs), 4))
        fit = fit or fit_surface(model, warps, sites, None, compare=False)
        exact = self._outputs[which].exact if isinstance(which, int) else False
        return Surface(warps[fit.warp], fit, warps[fit.warp].apply(sites), exact)

    def _refit(self, which: _Subject, count: int, earlier: Fit | None) -> Fit | None:
        """None if the first `count` runs have nothing to fit to."""
        runs = self.log.head(count)
        if not (~np.isnan(runs.seconds) if which == "time" else runs.usable).any():
            return None
        model, warps, sites = self._problem(runs, which)
        if not sites.spread():
            return None
        free = isinstance(which, int) and self._outputs[which].model is None
        compare = free and count == gp.round_down(count, 3)
        return fit_surface(model, warps, sites, earlier, compare=compare)

    def _problem(self, runs: Runs, which: _Subject) -> tuple[gp.ModelSpec, list[Warp], gp.Sites]:
        """The model, the candidate warps and the sites of one surface."""
        if which == "failure":
            sites = gp.Sites.from_samples(runs.x, np.where(runs.usable, -1.0, 1.0))
            model = replace(self._default, family="matern32", bends=False)
            return model, [Warp()], sites.thinned(self._most_sites)
        if which == "time":
            timed = ~np.isnan(runs.seconds)
            sites = gp.Sites.from_samples(runs.x[timed], np.log(runs.seconds[timed] + 1e-9))
            model = replace(self._default, typical_noise=_SOME_NOISE)
            return model, [Warp()], sites.thinned(self._most_sites)

        output, sites = self._outputs[which], runs.sites(which)
        if len(sites.x) > self._most_sites:
            sites = sites.take(self._most_telling(runs))
        if output.model is not None:
            return output.model, [Warp()], sites
        typical = runs.typical(which)
        warps = _limit_warps(typical) if which else _objective_warps(typical, sites.mean)
        noisy = output.exact is False or sites.scatter.any()
        model = self._noisy if noisy else self._default
        return model, [warp.standardising(sites) for warp in warps], sites

    def _most_telling(self, runs: Runs) -> Ints:
        """Which sites to keep under the cap: the best half, and an even sample of the rest."""
        values = [runs.sites(i).mean for i in range(len(self._outputs))]
        broken = sum(~output.holds(own) for output, own in zip(self._outputs, values, strict=True))
        order, half = np.lexsort(np.array([values[0], broken])), self._most_sites // 2
        rest = np.sort(order[half:])
        rest = rest[np.linspace(0, len(rest) - 1, self._most_sites - half).astype(np.intp)]
        return np.sort(np.concatenate([order[:half], rest]))


def _objective_warps(typical: Floats, values: Floats) -> list[Warp]:
    least = float(values.min())
    span = abs(float(np.median(typical)) - least) or float(np.ptp(values)) or abs(least) or 1.0
    return [Warp("linear", least, span), *(Warp("log", least, span * c) for c in _LOG_UNITS)]


def _limit_warps(typical: Floats) -> list[Warp]:
    """All but linear over the usual values, yet able to take a wild one."""
    centre = float(np.median(typical))
    span = float(np.median(np.abs(typical - centre))) or abs(centre) or 1.0
    return [Warp("asinh", centre, 100 * span)]
