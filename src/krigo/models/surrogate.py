"""A model of each output of one function, of where its runs fail, and of how long they take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.data import Dataset, Layout, Series, values_at
from krigo.models.feasibility import Limit, Output
from krigo.models.output import OutputModel, Warp, WarpedPrior, fit_likeliest
from krigo.models.refits import Refits, round_down
from krigo.models.runs import TrialArrays
from krigo.space import PointIndex, Space

# The c of log(y − min y + c), as shares of a typical range of the objective.
_LOG_UNITS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
# Most objectives have no noise, and a prior that expects some would blur their minima.
_NO_NOISE, _SOME_NOISE = 1e-6, 1e-2
# What a model is of: an output by its number, where runs fail, or their log seconds.
_Subject = int | Literal["failure", "time"]


@dataclass(frozen=True, eq=False)
class Surrogate:
    space: Space
    runs: TrialArrays
    outputs: tuple[Output, ...]
    models: list[OutputModel]  # one for each output
    failure: OutputModel | None  # of +1 where a run failed and −1 elsewhere, if any has failed
    run_time: Callable[[], OutputModel | None]  # fits log seconds, if any run was timed

    @property
    def objective(self) -> OutputModel:
        return self.models[0]

    def limits(self) -> list[Limit]:
        """Those of each limited output, and last that a run must not fail."""
        limits = list(map(Output.limit, self.outputs[1:], self.models[1:]))
        return [*limits, Limit(self.failure.posterior, -np.inf, 0.0)] if self.failure else limits


class SurrogateFitter:
    """Gathers runs, and builds the surrogate for the first so many of them, from those alone."""

    def __init__(
        self, space: Space, outputs: tuple[Output, ...], sign: float, most_sites: int
    ) -> None:
        self.data = Dataset(Layout(map(Series, range(len(outputs)))), space.dimension)
        self._space, self._outputs, self._sign, self._most_sites = space, outputs, sign, most_sites
        self._noiseless = noiseless_spec(space)
        self._noisy = gp.ModelSpec(space.categorical, typical_noise=_SOME_NOISE)
        self._refits: dict[_Subject, Refits[WarpedPrior | None]] = {}

    def runs(self, count: int | None = None) -> TrialArrays:
        count = len(self.data) if count is None else count
        # The user's own model is in their units.
        return TrialArrays.of(self.data, count, self._sign, rescale=not self._outputs[0].spec)

    def surrogate(self, count: int | None = None) -> Surrogate | None:
        """None until some run has given a value of every output."""
        runs = self.runs(count)
        if not runs.complete.any():
            return None
        models = [self._model(runs, output) for output in range(len(self._outputs))]
        failure = None if runs.usable.all() else self._model(runs, "failure")
        run_time = partial(self.run_time, runs)
        return Surrogate(self._space, runs, scaled(self._outputs, runs), models, failure, run_time)

    def final(self) -> Surrogate | None:
        """The surrogate to report. Unless there is evidently no noise, it is fitted afresh.

        The search hopes for little noise and a smooth surface, which would narrow intervals.
        """
        if (surrogate := self.surrogate()) is None:
            return None
        models = list(surrogate.models)
        for i, output in enumerate(self._outputs):
            if not (deterministic := models[i].deterministic) and output.spec is None:
                _, warps, data = self._inputs(surrogate.runs, i)
                warp, spec, prior = fit_likeliest(self._noisy, warps, data)
                models[i] = OutputModel(spec, warps[warp], prior, data, deterministic)
        return replace(surrogate, models=models)

    def run_time(self, runs: TrialArrays) -> OutputModel | None:
        return None if np.isnan(runs.seconds).all() else self._model(runs, "time")

    def _model(self, runs: TrialArrays, subject: _Subject) -> OutputModel:
        if subject not in self._refits:
            self._refits[subject] = Refits(partial(self._refit, subject))
        spec, warps, data = self._inputs(runs, subject)
        fitted = self._refits[subject](round_down(len(runs), 4))
        warp, spec, prior = fitted or fit_likeliest(spec, warps, data)
        deterministic = self._outputs[subject].deterministic if isinstance(subject, int) else False
        return OutputModel(spec, warps[warp], prior, data, deterministic)

    def _refit(
        self, subject: _Subject, count: int, earlier: WarpedPrior | None
    ) -> WarpedPrior | None:
        """None if the first `count` runs have nothing to fit to."""
        runs = self.runs(count)
        if not (~np.isnan(runs.seconds) if subject == "time" else runs.complete).any():
            return None
        spec, warps, data = self._inputs(runs, subject)
        if not data.spread():
            return None
        is_ours = isinstance(subject, int) and self._outputs[subject].spec is None
        compare = is_ours and count == round_down(count, 3)
        return fit_likeliest(spec, warps, data, earlier, compare_kernels=compare)

    def _inputs(
        self, runs: TrialArrays, subject: _Subject
    ) -> tuple[gp.ModelSpec, list[Warp], gp.Sites]:
        """What a fit starts from: a spec, the candidate warps and the data."""
        if subject == "failure":
            sites = gp.Sites.from_samples(runs.x, np.where(runs.usable, -1.0, 1.0))
            spec = replace(self._noiseless, family="matern32", bends=False)
            return spec, [Warp()], sites.thinned(self._most_sites)
        if subject == "time":
            timed = ~np.isnan(runs.seconds)
            sites = gp.Sites.from_samples(runs.x[timed], np.log(runs.seconds[timed] + 1e-9))
            spec = replace(self._noiseless, typical_noise=_SOME_NOISE)
            return spec, [Warp()], sites.thinned(self._most_sites)

        output, sites = self._outputs[subject], runs.sites(subject)
        if len(sites.x) > self._most_sites:
            kept = PointIndex(self._sites_to_keep(runs))(sites.x)
            sites = sites.take(kept) if kept.any() else sites.thinned(self._most_sites)
        if output.spec is not None:
            return output.spec, [Warp()], sites
        typical = runs.typical(subject)
        warps = _limit_warps(typical) if subject else _objective_warps(typical, sites.mean)
        is_noisy = output.deterministic is False or sites.scatter.any()
        spec = self._noisy if is_noisy else self._noiseless
        return spec, [warp.standardising(sites) for warp in warps], sites

    def _sites_to_keep(self, runs: TrialArrays) -> Floats:
        """Which sites to keep under the cap: the best half, and an even sample of the rest."""
        x, outputs = runs.sites(0).x, scaled(self._outputs, runs)
        values = [values_at(runs.sites(i), x) for i in range(len(outputs))]
        broken = sum(~output.holds(own) for output, own in zip(outputs, values, strict=True))
        order, half = np.lexsort(np.array([values[0], broken])), self._most_sites // 2
        rest = np.sort(order[half:])
        rest = rest[np.linspace(0, len(rest) - 1, self._most_sites - half).astype(np.intp)]
        return x.take(np.concatenate([order[:half], rest]), axis=0)


def scaled(outputs: tuple[Output, ...], runs: TrialArrays) -> tuple[Output, ...]:
    """With their limits in the units of the runs."""
    each = zip(outputs, np.abs(runs.unit).tolist(), strict=True)
    return tuple(o._replace(low=o.low / unit, high=o.high / unit) for o, unit in each)


def _objective_warps(typical: Floats, values: Floats) -> list[Warp]:
    least = float(values.min())
    span = abs(float(np.median(typical)) - least) or float(np.ptp(values)) or abs(least) or 1.0
    return [Warp("linear", least, span), *(Warp("log", least, span * c) for c in _LOG_UNITS)]


def _limit_warps(typical: Floats) -> list[Warp]:
    """All but linear over the usual values, yet able to take a wild one."""
    centre = float(np.median(typical))
    span = float(np.median(np.abs(typical - centre))) or abs(centre) or 1.0
    return [Warp("asinh", centre, 100 * span)]


def noiseless_spec(space: Space) -> gp.ModelSpec:
    return gp.ModelSpec(space.categorical, noise="constant", typical_noise=_NO_NOISE, precision=0.2)
