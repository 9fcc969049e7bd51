"""Which points to run next: given ones, a design, the rule's choices, and then a confirmation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.models.fantasy import FantasyModel, Imputation
from krigo.models.feasibility import SURE, Output
from krigo.models.output import is_discrete
from krigo.models.runs import TrialArrays, group_of
from krigo.models.surrogate import Surrogate, SurrogateFitter, scaled
from krigo.optimize.confirmation import CONFIRM, WITH_MARGIN, best_point, confirming, still_stands
from krigo.optimize.default import DefaultRule
from krigo.optimize.repeats import repeat
from krigo.optimize.result import Optimum
from krigo.optimize.rules import AcquisitionRule, Progress
from krigo.optimize.schedule import Schedule
from krigo.optimize.stopping import Tolerance, is_exhausted
from krigo.search.domain import LARGEST_GRID
from krigo.search.maximize import Search
from krigo.space import Params, PointIndex, Space
from krigo.trials import History, HistoryCursor, Outcome, Proposal, Trial, TrialSpec, affordable

_DESIGN, _STEP, _ANSWER = range(3)  # independent random streams
_THOROUGH_REPEAT = 25  # replicates
_CHECK_EVERY = 8  # runs, under noise
_MOST_ALIKE = 50  # single runs that give one value, before replicates look for a rare event


class Choice(NamedTuple):
    params: Params
    origin: str
    is_thorough: bool = False  # a repeat of a discrete output, which one tie would not settle


@dataclass(frozen=True, eq=False)
class OptimizeStrategy:
    space: Space
    spec: TrialSpec
    outputs: tuple[Output, ...]
    sign: float  # −1 to maximise
    rule: AcquisitionRule
    given: Sequence[Params]  # points to run first
    initial: int  # how many runs come before the model is used
    least_successes: int
    imputation: Imputation
    most_sites: int
    schedule: Schedule
    tolerance: Tolerance | None
    criterion: str
    alpha: float
    seed: int

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        with gp.single_threaded():
            return self.proposals(self._fitter(history), history, count, at_random=at_random)

    def stop_reason(self, history: History) -> str | None:
        spent = self.spec.spent(history)
        if spent >= self.schedule.budget:
            return "budget"
        if self.tolerance is None and self.space.continuous.any():
            return None
        with gp.single_threaded():
            fitter = self._fitter(history)
            if self._is_exhausted(fitter.runs(), self.pending(history)):
                return "exhausted"
            if self._is_within_tolerance(fitter):
                done = sum(trial.replicates for trial in confirming(history))
                due = self.schedule.confirming(spent) * self._confirms(fitter.runs())
                return "tolerance" if done >= due else None
        return None

    def conclude(self, history: History, stop_reason: str | None) -> Optimum:
        return Optimum(self, history, stop_reason)

    def cursor(self) -> HistoryCursor[SurrogateFitter]:
        options = self.outputs, self.sign, self.most_sites, self.schedule.paired
        start = partial(SurrogateFitter, self.space, *options)
        return HistoryCursor(start, partial(_observe, self.space, self.spec))

    def pending(self, history: History) -> Floats:
        """The points of pending trials, and of lost ones: those might take down a worker again."""
        rows = [self.space.encode_point(t.params) for t in history.with_status("pending", "lost")]
        return np.reshape(rows, (-1, self.space.dimension))

    def proposals(
        self, fitter: SurrogateFitter, history: History, count: int, *, at_random: bool = False
    ) -> list[Proposal]:
        """Up to `count` trials within the budget."""
        runs, pending, spent = fitter.runs(), self.pending(history), self.spec.spent(history)
        schedule, model = self.schedule.after(history), None
        paired = [trial for trial in history.trials.values() if trial.paired]
        confirms, replicates = self._confirms(runs), self._replicates(runs)
        kept = schedule.confirming(schedule.budget) if confirms else 0
        is_settled = confirms and self._is_within_tolerance(fitter)
        answer = cache(partial(self._answer, fitter, history))
        proposals: list[Proposal] = []
        while len(proposals) < count and (room := schedule.budget - spent) > 0:
            if self._is_exhausted(runs, pending):
                break
            used, seed = np.concatenate([runs.x, pending]), None
            size = schedule.replicates(spent) if replicates else schedule.given or 1
            choice = answer() if room <= kept or is_settled else None
            if choice is None:
                if schedule.paired:
                    size, seed = schedule.common(paired, spent)
                room -= kept * (room > kept and schedule.given is None)
                choice = self._without_model(runs, used)
            size = affordable(1, room, size)
            if choice is None and at_random:
                choice = self._elsewhere(used, "random")
            if choice is None:
                group = math.nan if seed is None else group_of(seed, size)
                try:
                    model = model or self.fantasy_model(fitter, pending, size)
                    choice = self._by_model(model, pending, group, spent)
                except np.linalg.LinAlgError:
                    choice = self._elsewhere(used, "fallback")
            seed = None if choice.origin == "repeat" else seed
            if choice.is_thorough and schedule.is_free:
                size = affordable(1, room, min(schedule.replicates(spent), _THOROUGH_REPEAT))
            proposal = Proposal(
                dict(choice.params), ("",), size, choice.origin, seed is not None, seed
            )
            proposals.append(proposal)
            paired += [proposal.numbered(-1, 0)] * proposal.paired
            x, spent = self.space.encode_point(choice.params), spent + size
            pending = np.concatenate([pending, x[None]])
            if model is not None and len(proposals) < count:
                model = model.with_pending(x[None])
        return proposals

    def fantasy_model(self, fitter: SurrogateFitter, pending: Floats, size: int) -> FantasyModel:
        surrogate = fitter.surrogate()
        assert surrogate is not None
        return FantasyModel.of(surrogate, self.imputation, pending, size)

    def search(self, surrogate: Surrogate, pending: Floats, group: float = math.nan) -> Search:
        runs, grid = surrogate.runs, self.space.grid(LARGEST_GRID)
        # A point is run again only if that could show something new.
        known = ~runs.usable | (runs.group == group) | (not surrogate.is_noisy)
        taken = np.concatenate([runs.x[known], pending])
        if grid is not None and PointIndex(taken)(grid).all():
            taken = pending[:0] if PointIndex(pending)(grid).all() else pending
        return Search(self.space, self._rng(_STEP, len(runs) + len(pending)), PointIndex(taken))

    def _replicates(self, runs: TrialArrays) -> bool:
        """Whether it may pay to replicate."""
        if not self.schedule.is_free or all(output.deterministic for output in self.outputs):
            return False
        return runs.shows_noise(self.outputs) or (len(runs) > _MOST_ALIKE and self._is_flat(runs))

    def _is_flat(self, runs: TrialArrays) -> bool:
        """Whether every result is the same, or breaks a limit by the same: no model can help."""
        values = runs.mean[runs.complete]
        if not len(values):
            return False
        is_flat = (values == values[0]).all(0) & ~runs.scatter[runs.complete].any(0)
        holds = [own.holds(values[0, i]) for i, own in enumerate(scaled(self.outputs, runs))]
        return bool(is_flat.all() or (is_flat & ~np.array(holds)).any())

    def _confirms(self, runs: TrialArrays) -> bool:
        is_default = isinstance(self.rule, DefaultRule) and self.criterion == "auto"
        return is_default and bool(runs.complete.any()) and runs.shows_noise(self.outputs)

    def _answer(self, fitter: SurrogateFitter, history: History) -> Choice | None:
        """The point to confirm, if any is sure to be feasible."""
        surrogate = fitter.surrogate()
        assert surrogate is not None
        if surrogate.limits():
            surrogate, _ = surrogate.checked()
        for trial in confirming(history)[-1:]:
            if still_stands(surrogate, self.space.encode_point(trial.params)):
                return Choice(trial.params, CONFIRM)
        for sureness in (WITH_MARGIN, SURE):
            if (x := best_point(surrogate, self._rng(_ANSWER), sureness)) is not None:
                return Choice(self.space.decode_point(x), CONFIRM)
        return None

    def _is_within_tolerance(self, fitter: SurrogateFitter) -> bool:
        return self.tolerance is not None and self.tolerance.is_met(fitter)

    def _is_exhausted(self, runs: TrialArrays, pending: Floats) -> bool:
        # A study without a budget is asked for as many trials as its user likes.
        may_stop = math.isfinite(self.schedule.budget) or all(o.deterministic for o in self.outputs)
        return may_stop and is_exhausted(self.space, self.outputs, runs, pending)

    def _without_model(self, runs: TrialArrays, used: Floats) -> Choice | None:
        if self.given:
            # The second copy of a point is due until that point has been used twice.
            copies = np.tril((self._given_x[:, None] == self._given_x).all(2)).sum(1)
            fresh = PointIndex(used).count(self._given_x) < copies
            if fresh.any():
                return Choice(self.given[int(fresh.argmax())], "given")
        if len(used) < self.initial:
            fresh = ~PointIndex(used)(self._design)
            if fresh.any():
                return Choice(self.space.decode_point(self._design[fresh.argmax()]), "initial")
        values = runs.mean[runs.complete]
        if len(used) < self.initial or len(values) < self.least_successes:
            return self._elsewhere(used, "initial")
        if self._is_flat(runs):
            return self._elsewhere(used, "initial")
        # The design that came before noise showed had too few samples for a large budget.
        too_few = self.schedule.replicates(0) > 2 and runs.size[0] == 1 and self._replicates(runs)
        return (
            self._elsewhere(used, "initial") if too_few and len(used) <= 2 * self.initial else None
        )

    def _by_model(self, model: FantasyModel, pending: Floats, group: float, spent: float) -> Choice:
        surrogate, budget = model.surrogate, self.schedule.budget
        search, finished = self.search(surrogate, pending, group), len(surrogate.runs)
        used = np.concatenate([surrogate.runs.x, pending])
        progress = Progress(finished, len(used), budget / (self.schedule.given or 1), group)
        if (x := repeat(model, pending, progress, self.initial, self.schedule.is_free)) is not None:
            origin = "repeat"
        elif not model.feasible.any():
            # With nothing to meet, the runs so far all lie outside today's space.
            found = search.maximize(model.feasibility, model.incumbents) if model.limits else None
            x, origin = None if found is None else found[0], "feasibility"
        elif (
            self._confirms(surrogate.runs) and len(used) % _CHECK_EVERY == 0 and spent < budget / 2
        ):
            # Where a model is wrong and sure, its own steps never go.
            return self._elsewhere(used, "check")
        else:
            x, origin = self.rule.propose(model, search, progress), "model"
        if x is None:
            return self._elsewhere(used, "fallback")
        is_thorough = origin == "repeat" and any(is_discrete(m.data) for m in surrogate.models)
        return Choice(self.space.decode_point(x), origin, is_thorough)

    def _elsewhere(self, used: Floats, origin: str) -> Choice:
        x = self.space.spread(1, self._rng(_STEP, len(used)), used)[0]
        return Choice(self.space.decode_point(x), origin)

    def _rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([index, stream, self.seed, 2])

    @cached_property
    def _fitter(self) -> HistoryCursor[SurrogateFitter]:
        return self.cursor()

    @cached_property
    def _given_x(self) -> Floats:
        return np.array([self.space.encode_point(params) for params in self.given])

    @cached_property
    def _design(self) -> Floats:
        space = self.space
        avoid = self._given_x if self.given else None
        x = space.spread(self.initial, self._rng(_DESIGN), avoid)
        return space.as_seen(x)


def _observe(
    space: Space, spec: TrialSpec, fitter: SurrogateFitter, trial: Trial, outcome: Outcome
) -> None:
    fitter.data.add(Observation.of(trial, space, spec, outcome))
