"""A model of each output of one function, of where its runs fail, and of how long they take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.gp import priors
from krigo.gp.kernel import KINKED
from krigo.models.check import ModelCheck, checked
from krigo.models.choice import Fit, Form, ModelChoice
from krigo.models.data import Dataset, Layout, Series, values_at
from krigo.models.feasibility import Limit, Output
from krigo.models.gaps import widening_of
from krigo.models.known import with_sites
from krigo.models.neighbourhood import Neighbourhood, neighbourhood
from krigo.models.output import OutputModel, is_discrete, shown_deterministic
from krigo.models.refits import Refits, round_down
from krigo.models.runs import TrialArrays
from krigo.models.warp import Warp, limit_warps, objective_warps
from krigo.space import PointIndex, Space

_FEW_LEVELS = 5
# Unlike an objective, a response may be a plane, or the least of several smooth ones.
_EXPLORED_FORMS = Form(0, trend="linear"), Form(0, trend="quadratic"), Form(0, family=KINKED)
# What a model is of: an output by its number, its side of its limits, where runs fail, or their
# log seconds.
_Subject = int | tuple[Literal["side"], int] | Literal["failure", "time"]


@dataclass(frozen=True, eq=False)
class Surrogate:
    space: Space
    runs: TrialArrays
    outputs: tuple[Output, ...]
    models: list[OutputModel]  # one for each output
    failure: OutputModel | None  # of +1 where a run failed and −1 elsewhere, if any has failed
    run_time: Callable[[], OutputModel | None]  # fits log seconds, if any run was timed
    neighbourhood: Callable[[], Neighbourhood | None]  # fits that of the best run
    # Of +1 where it breaks its limits and −1 elsewhere, for an explored output that can equal one.
    sides: Mapping[int, OutputModel]

    @property
    def objective(self) -> OutputModel:
        return self.models[0]

    @property
    def objectives(self) -> list[OutputModel]:
        return self.models[: self.runs.objectives]

    @property
    def limited(self) -> slice:
        """Where the outputs with limits are, among all."""
        return slice(0 if self.outputs[0].has_limits else self.runs.objectives, None)

    @property
    def is_noisy(self) -> bool:
        """Whether some output is known to be."""
        return any(model.deterministic is False for model in self.models)

    @property
    def uses_cheap_levels(self) -> bool:
        return any(model.spec.fidelity is not None for model in self.models)

    def checked(self) -> tuple["Surrogate", ModelCheck]:
        """With its models widened as far as their check and any gaps call for."""
        models, check = checked([*map(self._in_order, self.models)])
        factors = (widening_of(self.runs.observations, i) for i in range(len(models)))
        models = [each.widened(f, f.item()) for each, f in zip(models, factors, strict=True)]
        return replace(self, models=models), check

    def recent_error(self) -> float:
        """By what factor the objective's variances understated its latest errors."""
        return self._in_order(self.objective).recent_error()

    def _in_order(self, model: OutputModel) -> OutputModel:
        """With its sites in the order of their first runs, or a sample of them."""
        first = PointIndex(self.runs.x).find(model.sites.x)
        if model.common:
            first = PointIndex(self.runs.group[:, None]).find(model.common[1][:, None])
        # A table is often sorted by its inputs, so its rows alternate between early and late.
        first += len(self.runs) * self.runs.added[first] * (first % 2)
        step = 1 + len(first) // (2 * gp.MOST_FITTED_SITES)
        return replace(model, order=np.argsort(first, kind="stable")[::step])

    @property
    def limited_models(self) -> list[OutputModel]:
        """The model behind each of the `limits`."""
        models = [self.sides.get(i, model) for i, model in enumerate(self.models)]
        return [*models[self.limited], *filter(None, [self.failure])]

    def limits(self) -> list[Limit]:
        """Those of each limited output, and last that a run must not fail."""
        limits = [
            _below_zero(self.sides[i]) if i in self.sides else self.outputs[i].limit(self.models[i])
            for i in range(len(self.models))[self.limited]
        ]
        return [*limits, _below_zero(self.failure)] if self.failure else limits


def _below_zero(model: OutputModel) -> Limit:
    return Limit(model.posterior, -np.inf, 0.0)


class SurrogateFitter:
    """Gathers runs, and builds the surrogate for the first so many of them, from those alone."""

    def __init__(
        self,
        space: Space,
        outputs: tuple[Output, ...],
        most_sites: int,
        paired: bool,
        tasks: gp.Tasks | None = None,
    ) -> None:
        self.data = Dataset(Layout(map(Series, range(len(outputs)))), space.dimension)
        self._space, self._outputs, self._most_sites = space, outputs, most_sites
        self._paired = paired
        fidelity = space.fidelity if tasks and space.fidelity in tasks.labels else None
        self._noiseless = replace(noiseless_spec(space), tasks=tasks, fidelity=fidelity)
        self._noisy = replace(
            _spec(space), tasks=tasks, fidelity=fidelity, link="auto", skewed=True
        )
        self._refits: dict[_Subject, Refits[Fit | None]] = {}
        self._neighbourhoods = Refits(self._neighbourhood, self._last_local_run, ancestors=1)
        self._runs: TrialArrays | None = None  # the last that were asked for

    def runs(self, count: int | None = None) -> TrialArrays:
        count = len(self.data) if count is None else count
        if self._runs is None or len(self._runs) != count:
            signs = [output.sign for output in self._outputs if output.sign]
            rescale = not any(own.spec for own in self._outputs)  # a user's model has their units
            runs = TrialArrays.of(self.data, count, signs, rescale=rescale)
            self._runs = replace(runs, has_penalties=not self._outputs[0].is_explored)
        return self._runs

    def surrogate(self, count: int | None = None) -> Surrogate | None:
        """None until some run has given a value of every output."""
        runs = self.runs(count)
        if not runs.complete.any():
            return None
        models = [self._model(runs, output) for output in range(len(self._outputs))]
        failure = None if runs.usable.all() else self._model(runs, "failure")
        later = partial(self.run_time, runs), partial(self._neighbourhoods, len(runs))
        outputs = scaled(self._outputs, runs)
        sides = {
            i: self._model(runs, ("side", i))
            for i, (own, model) in enumerate(zip(outputs, models, strict=True))
            if own.is_explored
            and not model.data.scatter.any()
            and np.isin([own.low, own.high], model.data.mean).any()
        }
        return Surrogate(self._space, runs, outputs, models, failure, *later, sides)

    def final(self, count: int | None = None) -> Surrogate | None:
        return self._to_report(self.surrogate(count))

    def _to_report(self, surrogate: Surrogate | None) -> Surrogate | None:
        """An output that may or may not be noisy is fitted as if it were.

        The search hopes for little noise and a smooth surface, which would narrow intervals.
        """
        if surrogate is None:
            return None
        models = list(surrogate.models)
        for i, output in enumerate(self._outputs):
            if models[i].deterministic is None and output.spec is None:
                candidates = self._candidates(surrogate.runs, i, as_noisy=True)
                models[i] = replace(candidates.model(candidates.fit()), possible=models[i].possible)
        return replace(surrogate, models=models)

    def run_time(self, runs: TrialArrays) -> OutputModel | None:
        return None if np.isnan(runs.seconds).all() else self._model(runs, "time")

    def _neighbourhood(self, count: int, earlier: Neighbourhood | None) -> Neighbourhood | None:
        runs = self.runs(count)
        return neighbourhood(self._space, runs, scaled(self._outputs, runs), earlier)

    def _last_local_run(self, count: int) -> int | None:
        observations = self.data.observations
        return next((i for i in range(count - 1, 0, -1) if observations[i].origin == "local"), None)

    def _model(self, runs: TrialArrays, subject: _Subject) -> OutputModel:
        if subject not in self._refits:
            self._refits[subject] = Refits(partial(self._refit, subject))
        candidates = self._candidates(runs, subject)
        is_known = isinstance(subject, int) and self._outputs[subject].is_known
        fit = None if is_known else self._refits[subject](self._last_refit(runs))
        model = candidates.model(fit if fit and candidates.admits(fit) else candidates.fit())
        deterministic = self._outputs[subject].deterministic if isinstance(subject, int) else False
        if (
            deterministic is None
            and candidates.spec.skewed
            and runs.shows_noise(self._outputs)
            and not model.deterministic
        ):
            deterministic = False
        model = replace(model, declared_deterministic=deterministic)
        if not isinstance(subject, int):
            return model
        output = self._outputs[subject].in_units_of(runs.unit.item(subject))
        return replace(model, is_given=output.spec is not None, possible=output.possible)

    def _last_refit(self, runs: TrialArrays) -> int:
        return round_down(len(runs), 4)

    def _refit(self, subject: _Subject, count: int, earlier: Fit | None) -> Fit | None:
        """None if the first `count` runs have nothing to fit to."""
        runs = self.runs(count)
        if not (~np.isnan(runs.seconds) if subject == "time" else runs.complete).any():
            return None
        candidates = self._candidates(runs, subject)
        if not candidates.data.spread():
            return None
        is_ours = isinstance(subject, int) and self._outputs[subject].spec is None
        is_ours &= not self._space.is_screen  # whose firm prior suits only its own kernel
        earlier = earlier if earlier and candidates.admits(earlier) else None
        return candidates.fit(earlier, compare=is_ours and count == round_down(count, 3))

    def _candidates(
        self, runs: TrialArrays, subject: _Subject, *, as_noisy: bool = False
    ) -> ModelChoice:
        if subject == "failure" or isinstance(subject, tuple):
            sites = gp.Sites.from_samples(runs.x, np.where(runs.usable, -1.0, 1.0))
            if isinstance(subject, tuple):
                sites, output = runs.sites(subject[1]), scaled(self._outputs, runs)[subject[1]]
                sites = sites._replace(mean=np.where(output.holds(sites.mean), -1.0, 1.0))
            spec = replace(self._noiseless, family=KINKED, bends=False)
            return ModelChoice(spec, [Warp()], sites.thinned(self._most_sites))
        if subject == "time":
            timed = ~np.isnan(runs.seconds)
            sites = gp.Sites.from_samples(runs.x[timed], np.log(runs.seconds[timed] + 1e-9))
            spec = replace(self._noiseless, typical_noise=priors.SOME_NOISE)
            return ModelChoice(spec, [Warp()], sites.thinned(self._most_sites))

        output, sites, groups = self._outputs[subject], runs.sites(subject), None
        is_noisy = as_noisy or output.deterministic is False or bool(sites.scatter.any())
        if output.deterministic is None and runs.shows_noise(self._outputs):
            # Where the function is random, each output is noisy until repeats show otherwise.
            is_noisy = is_noisy or not shown_deterministic(sites)
        if self._paired and is_noisy:
            sites, groups = runs.grouped_sites(subject)
        if len(sites.x) > self._most_sites:
            kept = np.flatnonzero(PointIndex(self._sites_to_keep(runs))(sites.x))
            kept = (kept if len(kept) else np.arange(len(sites.x)))[-self._most_sites :]
            sites, groups = sites.take(kept), None if groups is None else groups[kept]
        if output.spec is not None:
            spec = with_sites(output.spec, sites) if output.is_known else output.spec
            is_linked = spec.link != "identity" and sites.spread()
            link = gp.Link.named(spec.link, sites, output.sign) if is_linked else None
            return ModelChoice(spec, [Warp()], sites, groups, link=link)
        is_minimized = bool(output.sign) and not output.is_explored
        warps = (objective_warps if is_minimized else limit_warps)(
            runs.typical(subject), sites.mean
        )
        warps = [warp.standardising(sites) for warp in warps]
        spec = self._noisy if is_noisy else self._noiseless
        candidates = ModelChoice(spec, warps, sites, groups, _log_bends(self._space))
        if output.is_explored:
            spec = replace(spec, length=priors.RESPONSE_LENGTH)
            candidates = candidates._replace(spec=spec, rivals=_EXPLORED_FORMS)
        if not is_noisy:
            return candidates
        if is_discrete(sites):  # a logarithm would gain without limit from ties
            candidates = candidates._replace(warps=warps[:1] * len(warps))
        # A slope would draw the search to the corners.
        spec = replace(spec, linked_trend="constant") if is_minimized else spec
        limited = scaled(self._outputs, runs)[subject]
        link = gp.suggested_link(sites, limited.possible, limits=[limited.low, limited.high])
        spec = replace(spec, possible=limited.possible)
        return candidates._replace(spec=spec, link=link if link and link.is_evident else None)

    def _sites_to_keep(self, runs: TrialArrays) -> Floats:
        """Which sites to keep under the cap: the best half, and an even sample of the rest."""
        x, outputs = runs.sites(0).x, scaled(self._outputs, runs)
        values = [values_at(runs.sites(i), x) for i in range(len(outputs))]
        broken = sum(~output.holds(own) for output, own in zip(outputs, values, strict=True))
        broken = broken + len(outputs) * ~self._space.at_last_level(x)
        # Among several objectives, a site counts by the sum of its ranks.
        ranks = np.argsort(np.argsort(values[: runs.objectives], kind="stable")).sum(0)
        order, half = np.lexsort(np.array([ranks, broken])), self._most_sites // 2
        rest = np.sort(order[half:])
        rest = rest[np.linspace(0, len(rest) - 1, self._most_sites - half).astype(np.intp)]
        return x.take(np.concatenate([order[:half], rest]), axis=0)


def scaled(outputs: tuple[Output, ...], runs: TrialArrays) -> tuple[Output, ...]:
    """With their limits in the units of the runs."""
    return tuple(runs.as_modelled(own, i) for i, own in enumerate(outputs))


def _log_bends(space: Space) -> Floats | None:
    """The bends that put each wide positive range on a log scale, if there is one."""
    ratios = np.array([column.ratio for column in space.columns])
    return np.log(np.where(ratios >= 10, ratios, 1)) if (ratios >= 10).any() else None


def noiseless_spec(space: Space) -> gp.ModelSpec:
    return replace(_spec(space), noise="constant", typical_noise=priors.NO_NOISE, precision=0.2)


def _spec(space: Space) -> gp.ModelSpec:
    # A bend ends at the edge of the cube, and a distribution does not.
    spec = gp.ModelSpec(space.categorical, bends=~space.distributed, descriptors=space.descriptors)
    if not space.is_screen:
        return spec
    is_coarse = space.categorical | [column.size <= _FEW_LEVELS for column in space.columns]
    length = np.where(is_coarse[:, None], priors.SCREENED_LENGTH, priors.LENGTH)
    return replace(spec, length=length, signal=priors.SCREENED_SIGNAL)
