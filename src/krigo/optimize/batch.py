"""Which points to run next: given ones, a design, the rule's choices, and then a confirmation."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.models.fantasy import FantasyModel
from krigo.models.output import is_discrete
from krigo.models.runs import group_of
from krigo.models.surrogate import SurrogateFitter, scaled
from krigo.optimize.confirmation import CONFIRM, point_to_confirm
from krigo.optimize.levels import at_best_level
from krigo.optimize.repeats import points_to_repeat
from krigo.optimize.rules import Progress, Stream
from krigo.space import Params, PointIndex
from krigo.trials import History, Proposal, affordable

if TYPE_CHECKING:
    from krigo.optimize.strategy import OptimizeStrategy

_THOROUGH_REPEAT = 25  # replicates
_CHECK_EVERY = 8  # runs, under noise
_MOST_ALIKE = 50  # single runs that give one value, before replicates look for a rare event


class _Choice(NamedTuple):
    params: Params
    origin: str
    is_thorough: bool = False  # a repeat of a discrete output, which one tie would not settle


class Batch:
    """Gives one trial after another, each as if those before it were pending."""

    def __init__(
        self, strategy: "OptimizeStrategy", fitter: SurrogateFitter, history: History
    ) -> None:
        self._strategy, self._fitter, self._history = strategy, fitter, history
        self._space, self._schedule = strategy.space, strategy.schedule.after(history)
        self._runs, self._pending = fitter.runs(), strategy.pending(history)
        self._spent = strategy.spent(history)
        self._paired = [trial for trial in history.trials.values() if trial.paired]
        self._model: FantasyModel | None = None
        self._shortlist: list[Floats | None] = []
        self._known_to_model = 0  # of the pending points
        confirms = strategy.confirms(self._runs)
        self._kept = self._schedule.confirming(self._schedule.budget) * confirms
        self._is_settled = confirms and strategy.is_within_tolerance(fitter)

    def next(self, *, at_random: bool) -> Proposal | None:
        """None once the budget or the space is spent."""
        schedule, room = self._schedule, self._schedule.budget - self._spent
        strategy, fewest = self._strategy, self._strategy.spec.fewest_replicates
        if not affordable(fewest, room, 1) or strategy.is_exhausted(self._runs, self._pending):
            return None
        size = schedule.replicates(self._spent) if self._may_replicate else schedule.given or 1
        if (room < self._kept + fewest or self._is_settled) and self._answer is not None:
            proposal = Proposal(dict(self._answer), ("",), affordable(1, room, size), CONFIRM)
        else:
            room -= self._kept * (room >= self._kept + fewest and schedule.given is None)
            proposal = self._search(room, size, at_random)
        self._paired += [proposal.numbered(-1, 0)] * proposal.paired
        self._pending = np.vstack([self._pending, self._space.encode_point(proposal.params)])
        cost = strategy.spec.cost_of(proposal) / strategy.spec.costs_at_last_level.item()
        self._spent += proposal.replicates * cost
        return proposal

    def _search(self, room: float, size: int, at_random: bool) -> Proposal:
        schedule, seed = self._schedule, None
        if schedule.paired:
            size, seed = schedule.common(self._paired, self._spent)
        size = affordable(1, room, size)
        choice = self._without_model(sizes := self._sizes(size, room))
        if choice is None and at_random:
            choice = self._elsewhere("random")
        if choice is None:
            try:
                choice = self._by_model(sizes, math.nan if seed is None else group_of(seed, size))
            except np.linalg.LinAlgError:
                choice = self._elsewhere("fallback")
        seed = None if choice.origin == "repeat" else seed
        if levels := self._strategy.levels:
            size = sizes.get(levels.code(self._space.encode_point(choice.params)), size)
        if choice.is_thorough and schedule.is_free:
            size = affordable(1, room, min(schedule.replicates(self._spent), _THOROUGH_REPEAT))
        return Proposal(dict(choice.params), ("",), size, choice.origin, seed is not None, seed)

    def _sizes(self, size: int, room: float) -> dict[int, int]:
        """The replicates at each level that may be run."""
        if not (levels := self._strategy.levels):
            return {0: size}
        is_free = self._schedule.given is None and self._runs.shows_noise(self._strategy.outputs)
        done = int(np.isin(self._used[:, levels.column], levels.cheap).sum())
        return levels.sizes(size, room, done, is_free=is_free)

    def _without_model(self, sizes: Mapping[int, int]) -> _Choice | None:
        strategy, runs, used = self._strategy, self._runs, self._used
        if strategy.given:
            # The second copy of a point is due until that point has been used twice.
            x = strategy.given_x
            copies = np.tril((x[:, None] == x).all(2)).sum(1)
            if (fresh := (PointIndex(used).count(x) < copies) & strategy.may_run(x)).any():
                return _Choice(strategy.given[int(fresh.argmax())], "given")
        if self._started < self._initial:
            x = strategy.design
            if (fresh := ~PointIndex(used)(x) & strategy.may_run(x)).any():
                return _Choice(self._space.decode_point(x[fresh.argmax()]), "initial")
            return self._elsewhere("initial")
        if cheap := self._of_cheap_design(sizes):
            return cheap
        if (runs.complete & runs.at_last_level).sum() < strategy.least_successes or self._is_flat:
            return self._elsewhere("initial")
        # The design that came before noise showed had too few samples for a large budget.
        too_few = strategy.schedule.replicates(0) > 2 and runs.size[0] == 1 and self._may_replicate
        is_due = too_few and self._started <= 2 * strategy.initial
        return self._elsewhere("initial") if is_due else None

    def _of_cheap_design(self, sizes: Mapping[int, int]) -> _Choice | None:
        """Its first points repeat the last level's. The rest is only run if those agree."""
        strategy, used = self._strategy, self._used
        for code, x in strategy.cheap_designs.items():
            done = int((used[:, strategy.space.fidelity] == code).sum())
            if code not in sizes or done >= len(x):
                continue
            fresh = x[~PointIndex(used)(x) & strategy.may_run(x)]
            if len(fresh) and (done < self._initial or self._may_use_cheap_levels):
                return _Choice(self._space.decode_point(fresh[0]), "initial")
        return None

    def _by_model(self, sizes: dict[int, int], group: float) -> _Choice:
        strategy, schedule = self._strategy, self._strategy.schedule
        model = self._fantasies(sizes[0])
        search, started = strategy.search(model.surrogate, self._pending, group), self._started
        if not self._shortlist:  # once for the batch, since pending runs only lower scores
            has_site = model.feasible.any() or not strategy.rule.needs_feasible_site
            score = (
                partial(strategy.rule.score, model, search)
                if has_site
                else lambda: model.feasibility
            )
            self._shortlist.append(search.shortlisted(score))
        search = replace(search, shortlist=self._shortlist[0])
        most = schedule.most_trials
        if strategy.levels:
            most = started + (schedule.budget - self._spent) / (schedule.given or schedule.smallest)
        progress = Progress(len(self._runs), started, most, group)
        again = points_to_repeat(
            model.surrogate, self._pending, progress, self._initial, schedule.is_free
        )
        again = again[self._space.feasible(again)][:1]
        if len(again) and strategy.may_run(again)[0]:
            is_thorough = any(is_discrete(own.data) for own in model.surrogate.models)
            return _Choice(self._space.decode_point(again[0]), "repeat", is_thorough)
        is_early, origin = self._spent < 0.75 * schedule.budget, "model"
        if strategy.rule.needs_feasible_site and not model.feasible.any():
            # With nothing to meet, the runs so far all lie outside today's space.
            found = search.maximize(model.feasibility, model.incumbents) if model.limits else None
            x, origin = None if found is None else found[0], "feasibility"
        elif strategy.checks_itself(self._runs) and started % _CHECK_EVERY == 0 and is_early:
            # Where a model is wrong and sure, its own steps never go.
            return self._elsewhere("check")
        elif local := strategy.rule.propose_locally(model, search, progress):
            x, origin = local
        else:
            x = strategy.rule.propose(model, search, progress)
        if x is None:
            return self._elsewhere("fallback")
        if strategy.levels and origin not in ("local", "slope"):
            x = at_best_level(strategy.levels, x, model, sizes, search.excluded)
        return _Choice(self._space.decode_point(x), origin)

    def _elsewhere(self, origin: str) -> _Choice:
        rng = Stream.STEP.rng(self._strategy.seed, len(self._used))
        return _Choice(
            self._space.decode_point(self._strategy.spread(1, rng, self._used)[0]), origin
        )

    def _fantasies(self, size: int) -> FantasyModel:
        if self._model is None:
            self._model = self._strategy.fantasy_model(self._fitter, self._pending, size)
        else:
            for x in self._pending[self._known_to_model :]:
                self._model = self._model.with_pending(x[None])
        self._known_to_model = len(self._pending)
        return self._model

    @property
    def _initial(self) -> int:
        """The size of the design. Under noise there are no probes to take the place of its end."""
        strategy = self._strategy
        return strategy.initial if self._runs.shows_noise(strategy.outputs) else strategy.first_runs

    @property
    def _used(self) -> Floats:
        return np.concatenate([self._runs.x, self._pending])

    @property
    def _may_use_cheap_levels(self) -> bool:
        """Unless their results have come and do not help, or it is too late for a design."""
        if self._started > 2 * self._initial:
            return False
        surrogate = None if self._runs.at_last_level.all() else self._fitter.surrogate()
        return surrogate is None or surrogate.uses_cheap_levels

    @property
    def _started(self) -> int:
        """How many runs there are at the last level, pending ones too."""
        return int(self._space.at_last_level(self._used).sum())

    @cached_property
    def _answer(self) -> Params | None:
        surrogate = self._fitter.surrogate()
        assert surrogate is not None
        return point_to_confirm(surrogate, self._history, Stream.ANSWER.rng(self._strategy.seed))

    @cached_property
    def _may_replicate(self) -> bool:
        outputs, runs = self._strategy.outputs, self._runs
        if not self._strategy.schedule.is_free or all(own.deterministic for own in outputs):
            return False
        return runs.shows_noise(outputs) or (len(runs) > _MOST_ALIKE and self._is_flat)

    @cached_property
    def _is_flat(self) -> bool:
        """Whether every result is the same, or breaks a limit by the same: no model can help."""
        runs, outputs = self._runs, scaled(self._strategy.outputs, self._runs)
        if not len(values := runs.mean[runs.complete]):
            return False
        is_flat = (values == values[0]).all(0) & ~runs.scatter[runs.complete].any(0)
        holds = [own.holds(values[0, i]) for i, own in enumerate(outputs)]
        return bool(is_flat.all() or (is_flat & ~np.array(holds)).any())
