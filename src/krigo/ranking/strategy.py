"""What a ranking asks for next, and when it stops."""

from functools import partial

from krigo import gp
from krigo.models.data import Observation
from krigo.ranking.learner import Learner, is_tolerance_confirmed
from krigo.ranking.limited_result import LimitedRanking
from krigo.ranking.result import Ranking
from krigo.ranking.rules import Batch, InitialDesign, Rule, Uniform
from krigo.ranking.setup import RankingSetup
from krigo.ranking.spot_checks import SpotChecks
from krigo.space import Space
from krigo.trials import History, HistoryCursor, Outcome, Proposal, Trial, TrialSpec, affordable


class RankStrategy:
    def __init__(
        self, space: Space, spec: TrialSpec, setup: RankingSetup, rule: Rule, epsilon: float
    ) -> None:
        self._space, self._spec, self._setup, self._rule = space, spec, setup, rule
        initial = InitialDesign(setup)
        # The first of these that proposes a trial decides.
        self._rules = [SpotChecks(all_along=rule.checks_itself), initial, Uniform(epsilon), rule]
        self._random_rules = [initial, Uniform()]
        self._learner = self._cursor()
        self._verdict: tuple[Learner, int, bool] | None = None

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        """Each trial is chosen as if those before it had run."""
        setup, learner, proposals = self._setup, self._learner(history), []
        batch = Batch(setup, learner.counts.copy())
        for trial in history.pending.values():
            batch.add(Observation.of(trial, self._space, self._spec))
        rules = self._random_rules if at_random else self._rules
        with gp.single_threaded():
            for _ in range(count):
                if not affordable(setup.least_cost, remaining := setup.budget - batch.cost, 1):
                    break
                wanted = next(filter(None, (rule.propose(learner, batch) for rule in rules)))
                batch.add(within := self._within(remaining, wanted))
                proposals.append(self._proposal(within))
        return proposals

    def stop_reason(self, history: History) -> str | None:
        setup = self._setup
        if not affordable(setup.least_cost, setup.budget - self._spec.spent(history), 1):
            return "budget"
        if setup.tolerance is None:
            return None
        # Halfway through a batch, a mere look must not fix the order of its results.
        learner = self._learner.learner if history.pending else self._learner(history)
        return "tolerance" if self._meets_tolerance(learner) else None

    def conclude(self, history: History, stop_reason: str | None) -> Ranking:
        # A new cursor reads the trials in order of id, however they came in.
        learn = partial(self._cursor(), history)
        kind = LimitedRanking if self._setup.limits else Ranking
        return kind(self._space, self._spec, history, stop_reason, self._setup, self._rule, learn)

    def _cursor(self) -> HistoryCursor[Learner]:
        start = partial(Learner, self._setup, alert=self._rule.checks_itself)
        return HistoryCursor(start, partial(_observe, self._space, self._spec))

    def _within(self, remaining: float, trial: Observation) -> Observation:
        """The trial, cut to what the rest of the budget pays for."""
        costs, structure = self._setup.costs, self._setup.structure
        # Designs and spot checks name one alternative, and leave the pairing to this.
        is_settled = not structure.is_paired or (self._setup.may_unpair and trial.origin == "model")
        run = trial.alternatives if is_settled else structure.alternatives_at(trial.x)
        if not affordable(sum(costs[i] for i in run), remaining, 1):
            run = (costs.index(min(costs)),)
        size = affordable(sum(costs[i] for i in run), remaining, trial.size)
        return Observation(trial.x, run, size, trial.origin)

    def _proposal(self, trial: Observation) -> Proposal:
        names = tuple(self._spec.alternatives[i] for i in trial.alternatives)
        params = self._space.decode_point(trial.x)
        return Proposal(params, names, trial.size, trial.origin, self._spec.paired)

    def _meets_tolerance(self, learner: Learner) -> bool:
        if learner.first is None:
            return False
        # The initial design alone is too little to vouch for the model that judges it.
        if (count := learner.tracker.last_refresh(len(learner.data))) < 2 * learner.first:
            return False
        if self._verdict is None or self._verdict[:2] != (learner, count):
            with gp.single_threaded():
                self._verdict = learner, count, is_tolerance_confirmed(learner, count)
        return self._verdict[2]


def _observe(
    space: Space, spec: TrialSpec, learner: Learner, trial: Trial, outcome: Outcome
) -> None:
    learner.observe(Observation.of(trial, space, spec, outcome))
