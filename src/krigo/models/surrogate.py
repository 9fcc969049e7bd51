"""A model of each output of one function, of where its runs fail, and of how long they take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from krigo import gp
from krigo.arrays import Bools, Floats, Ints
from krigo.models.data import Dataset, Layout, Series
from krigo.models.feasibility import Limit, Output
from krigo.models.output import OutputModel, Warp, WarpedPrior, fit_likeliest
from krigo.models.refits import Refits, round_down
from krigo.space import Space

# Beyond this the squares in a likelihood overflow.
_LARGEST = 1e100
# A value this many typical ranges above the usual ones is a penalty that stands for a failure.
_PENALTY = 1e4
# The c of log(y − min y + c), as shares of a typical range of the objective.
_LOG_UNITS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.001)
# Most objectives have no noise, and a prior that expects some would blur their minima.
_NO_NOISE, _SOME_NOISE = 1e-6, 1e-2
# What a model is of: an output by its number, where runs fail, or their log seconds.
_Subject = int | Literal["failure", "time"]


@dataclass(frozen=True, eq=False)
class TrialArrays:
    """A row for each run, failed ones too. Output 0 is the objective, negated if maximised."""

    id: Floats
    size: Floats
    seconds: Floats  # NaN if not known
    x: Floats
    mean: Floats  # (runs, outputs), NaN for a failed run
    scatter: Floats

    @classmethod
    def of(cls, data: Dataset, count: int, sign: float) -> Self:
        """The first so many runs, in a dataset with a series for each output."""
        outputs = [data.rows(i, 0, count) for i in range(len(data.layout.series))]
        mean = np.column_stack([rows.mean for rows in outputs]).clip(-_LARGEST, _LARGEST)
        mean[:, 0] *= sign
        scatter = np.column_stack([rows.scatter for rows in outputs]).clip(None, _LARGEST)
        rows = outputs[0]
        return cls(rows.id, rows.size, rows.seconds, rows.x, mean, scatter)

    def __len__(self) -> int:
        return len(self.id)

    @cached_property
    def ok(self) -> Bools:
        return np.asarray(~np.isnan(self.mean[:, 0]))

    @cached_property
    def usable(self) -> Bools:
        """The runs that gave a real value, and not a failure or a penalty in its place."""
        values = self.mean[:, 0]
        sound = values < _LARGEST
        early = self._early(0, sound)
        if len(early) < 3:
            return sound
        # Penalties stand far above the usual values, and across a gap from all the others.
        height = np.unique(values[sound]) - values[sound].min()
        usual = np.median(early) - early[0]
        gaps = (height[1:] > _PENALTY * usual) & (height[1:] > 0.1 * _PENALTY * height[:-1])
        gaps[:2] = False
        if not gaps.any():
            return sound
        below = values - values[sound].min() <= height[gaps.argmax()]
        # A cluster of nearby runs has a narrow range of values too, and says nothing of the rest.
        return np.asarray(below if self.x[below].std(0).max() > 0.1 else sound)

    def typical(self, output: int) -> Floats:
        """An output's distinct values, in order, from before the search narrowed."""
        return self._early(output, self.usable)

    def sites(self, output: int) -> gp.Sites:
        columns = self.x, self.size, self.mean[:, output], self.scatter[:, output]
        return gp.Sites(*columns).take(self.usable).merged()

    def _early(self, output: int, rows: Bools) -> Floats:
        return np.unique(self.mean[rows, output][: 10 + 2 * self.x.shape[1]])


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
        self._noiseless = gp.ModelSpec(
            space.categorical, noise="constant", typical_noise=_NO_NOISE, precision=0.2
        )
        self._noisy = gp.ModelSpec(space.categorical, typical_noise=_SOME_NOISE)
        self._refits: dict[_Subject, Refits[WarpedPrior | None]] = {}

    def runs(self, count: int | None = None) -> TrialArrays:
        return TrialArrays.of(self.data, len(self.data) if count is None else count, self._sign)

    def surrogate(self, count: int | None = None) -> Surrogate | None:
        """None while no run has given a value."""
        runs = self.runs(count)
        if not runs.usable.any():
            return None
        models = [self._model(runs, output) for output in range(len(self._outputs))]
        failure = None if runs.usable.all() else self._model(runs, "failure")
        run_time = partial(self.run_time, runs)
        return Surrogate(self._space, runs, self._outputs, models, failure, run_time)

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
        if not (~np.isnan(runs.seconds) if subject == "time" else runs.usable).any():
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
            sites = sites.take(self._sites_to_keep(runs))
        if output.spec is not None:
            return output.spec, [Warp()], sites
        typical = runs.typical(subject)
        warps = _limit_warps(typical) if subject else _objective_warps(typical, sites.mean)
        is_noisy = output.deterministic is False or sites.scatter.any()
        spec = self._noisy if is_noisy else self._noiseless
        return spec, [warp.standardising(sites) for warp in warps], sites

    def _sites_to_keep(self, runs: TrialArrays) -> Ints:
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
