"""Which parameters to run next.

A search starts somewhere, probes each parameter, and steps to the model's best fit until that gains
little. Then runs that spread over the posterior take turns with searches from other starts. While
the fit is loose, most runs go instead to where a survey of the whole space expects the data.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from krigo import gp
from krigo.arrays import Bools, Floats
from krigo.calibration.basin import Basin
from krigo.calibration.emulator import Emulator
from krigo.calibration.observed import Observed
from krigo.calibration.posterior import Posterior
from krigo.calibration.result import Fit
from krigo.calibration.runs import Parameters, RunReader, Runs
from krigo.calibration.survey import Survey
from krigo.models.fantasy import fantasize
from krigo.models.lookahead import score
from krigo.space import Params, PointIndex, Space
from krigo.trials import History, Proposal, TrialSpec

_PROBE = 0.15  # of a range
_SAME_BASIN = 0.03  # of every range: a search that comes this close to the best fit has ended
_DRAWS = 24
_STRETCHES = np.array([1.0, 2.0, 4.0, 8.0])  # slopes stand out from noise only further out


class _Step(NamedTuple):
    x: Floats
    origin: str


@dataclass(eq=False)
class CalibrationStrategy:
    parameters: Parameters
    observed: Observed
    spec: TrialSpec
    given: list[Params]  # points to run first
    budget: float
    seed: int
    _runs: RunReader = field(init=False)

    def __post_init__(self) -> None:
        self._runs = RunReader(self.parameters, self.observed)

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        runs, proposals = self._runs(history), []
        basins: dict[int, Basin] = {}
        for _ in range(int(min(count, self.budget - self.spec.spent(history)))):
            with gp.single_threaded():
                params, origin = self._next(runs, basins, at_random=at_random)
            proposals.append(Proposal(params, ("",), 1, origin))
            runs = _with_pending(runs, self.parameters.encode(params), origin)
        return proposals

    def stop_reason(self, history: History) -> str | None:
        return "budget" if self.spec.spent(history) >= self.budget else None

    def conclude(self, history: History, stop_reason: str | None) -> Fit:
        return Fit(self.parameters, self.observed, self.seed, self.spec, history, stop_reason)

    def _next(self, runs: Runs, basins: dict[int, Basin], *, at_random: bool) -> tuple[Params, str]:
        if (done := int((runs.origin == "given").sum())) < len(self.given):
            return self.given[done], "given"
        planner = _Planner(self, runs, basins, np.random.default_rng([self.seed, len(runs)]))
        step = None if at_random else planner.step()
        x, origin = step or _Step(planner.elsewhere(), "random")
        return self.parameters.point(x), origin


@dataclass(frozen=True, eq=False)
class _Planner:
    strategy: CalibrationStrategy
    runs: Runs
    basins: dict[int, Basin]  # by their centres. Pending runs leave them as they are.
    rng: Generator

    def step(self) -> _Step | None:
        runs, d = self.runs, self.runs.x.shape[1]
        if not len(runs):
            return _Step(np.full(d, 0.5), "initial")
        if "restart" not in runs.origin and (probe := self._probe()):
            return probe
        if (best := runs.best()) is None or runs.ok.sum() < 2:
            return None
        main = self._basin(best)
        if not main.has_converged and self._is_new(main.mode):
            return _Step(main.mode, "model")
        if runs.is_noisy is None and "repeat" not in runs.origin[runs.is_pending]:
            return _Step(runs.x[best], "repeat")
        # A loose fit may be the best there is, so it keeps a few turns.
        if len(runs) % (2 if runs.is_noisy else 4) != 1 and (step := self._survey(main)):
            return step
        is_turn_of_search = len(runs) % (4 if runs.is_noisy else 2) == 0
        if not is_turn_of_search:
            draws = self._draws(main)
            if main.inaccuracy(draws) > 1:
                return self._spread(main, draws)
            if main.forecast and main.inaccuracy_of_forecast(draws) > 1:
                return self._spread(main, draws, main.forecast[0])
        return self._search(main) or self._spread(main, self._draws(main))

    def elsewhere(self) -> Floats:
        """A point that keeps apart from the runs, and from the tails of priors."""
        cube = Space({f"x{j}": (0.0, 1.0) for j in range(self.runs.x.shape[1])})
        x, is_normal = cube.spread(1, self.rng, self.runs.x)[0], self.strategy.parameters.pull > 0
        return np.asarray(np.where(is_normal, 0.25 + x / 2, x))

    def _probe(self) -> _Step | None:
        """The next parameter of the latest search, from its best run so far."""
        runs, members, d = self.runs, self._latest_search(), self.runs.x.shape[1]
        column = int((runs.origin[members] == "slope").sum())
        if column >= d or (runs.ok & members & (runs.origin != "slope")).sum() > 2 * d:
            return None
        if (start := runs.best(members)) is None:
            if not (waiting := np.flatnonzero(members & runs.is_pending)).size:
                return None
            start = waiting[0]
        x = runs.x[start].copy()
        x[column] += math.copysign(_PROBE, 0.5 - x[column] or self.rng.normal())
        return _Step(x, "slope")

    def _survey(self, main: Basin) -> _Step | None:
        """A look at the whole space, if the fit is too loose to be worth knowing well."""
        # Under noise, the model's own errors look like a slight misfit.
        posterior = Posterior(main)
        is_needed = posterior.is_poor if self.runs.is_noisy else posterior.is_loose
        survey = Survey.of(main) if is_needed else None
        x = survey.likeliest(self.runs, self.rng) if survey else None
        return None if x is None else _Step(x, "survey")

    def _search(self, main: Basin) -> _Step | None:
        """A step towards another fit. None while that must wait for a result."""
        runs, members = self.runs, self._latest_search()
        if "restart" in runs.origin:
            if probe := self._probe():
                return probe
            if (members & runs.is_pending).any():
                return None
            if (best := runs.best(members)) is not None:
                basin = self._basin(best)
                is_apart = np.abs(basin.mode - main.mode).max() > _SAME_BASIN
                if is_apart and not basin.has_converged and self._is_new(basin.mode):
                    return _Step(basin.mode, "local")
        return _Step(self.elsewhere(), "restart")

    def _spread(
        self, basin: Basin, draws: Floats, emulator: Emulator | None = None
    ) -> _Step | None:
        """The run that most lowers the model's variance over the posterior."""
        runs, reach = self.runs, self.strategy.parameters.reach
        stretches = _STRETCHES if runs.is_noisy else _STRETCHES[:1]
        t = (basin.mode + stretches[:, None, None] * (draws - basin.mode)).reshape(-1, len(reach))
        t = t.clip(0.5 - reach, 0.5 + reach)
        if not len(t := t[runs.may_succeed(t) & ~PointIndex(runs.x)(t)]):
            return None
        posterior = fantasize((emulator or basin.emulator).model.shared, runs.x[runs.is_pending])
        moments = posterior.with_runs(posterior.at(draws), t, posterior.prior.noise(t))
        return _Step(t[score(*moments, np.ones(len(draws))).argmax()], "spread")

    def _draws(self, basin: Basin) -> Floats:
        """Those on a bound are moved off it, or no run would test the slope that holds them."""
        apart = basin.rough_draws(_DRAWS, self.rng) - 0.5
        is_held = np.abs(apart) > self.strategy.parameters.reach - 1e-6
        inward = np.sign(apart) * self.rng.uniform(0, _PROBE, apart.shape)
        if is_held.any() and not Posterior(basin).is_loose:
            apart -= is_held * inward
        return np.asarray(0.5 + apart)

    def _latest_search(self) -> Bools:
        origin = self.runs.origin
        if not (starts := np.flatnonzero(origin == "restart")).size:
            return np.ones(len(origin), bool)
        is_later = np.arange(len(origin)) >= starts[-1]
        return np.asarray(is_later & np.isin(origin, ["restart", "slope", "local"]))

    def _basin(self, centre: int) -> Basin:
        if centre not in self.basins:
            given = self.strategy.parameters, self.strategy.observed
            self.basins[centre] = Basin.around(centre, self.runs, *given)
        return self.basins[centre]

    def _is_new(self, x: Floats) -> bool:
        is_waiting = "model" in self.runs.origin[self.runs.is_pending]
        return not (is_waiting or PointIndex(self.runs.x)(x[None]).item())


def _with_pending(runs: Runs, x: Floats, origin: str) -> Runs:
    return replace(
        runs,
        id=np.append(runs.id, -1),
        origin=np.append(runs.origin, origin),
        is_pending=np.append(runs.is_pending, True),
        x=np.vstack([runs.x, x]),
        curves=[*runs.curves, None],
        cost=np.append(runs.cost, np.inf),
    )
