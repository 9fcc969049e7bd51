"""What a ranking asks for next, and when it stops."""

from functools import partial
from itertools import groupby

import numpy as np

from krigo import gp
from krigo.arrays import Floats
from krigo.models.data import Observation
from krigo.ranking.learner import Learner
from krigo.ranking.result import Ranking
from krigo.ranking.rules import Batch, InitialDesign, Rule, Uniform
from krigo.ranking.setup import RankingSetup
from krigo.ranking.spot_checks import SpotChecks
from krigo.ranking.stopping import RankingTolerance
from krigo.space import Space
from krigo.trials import History, HistoryCursor, Outcome, Proposal, Trial, TrialSpec, affordable
from krigo.trials.trial import derive_seed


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
        self._tolerance = None if setup.tolerance is None else RankingTolerance(setup.tolerance)

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        """Each trial is chosen as if those before it had run."""
        setup, learner, proposals = self._setup, self._learner(history), []
        batch, last = Batch(setup, learner.counts.copy()), self._last_on_one_seed(history)
        for pending in history.pending.values():
            batch.add(Observation.of(pending, self._space, self._spec))
        rules = self._random_rules if at_random else self._rules
        with gp.single_threaded():
            for number in range(history.next_id, history.next_id + count):
                if not affordable(setup.least_cost, remaining := setup.budget - batch.cost, 1):
                    break
                if not (trial := self._on_the_same_seed(learner, batch, last)):
                    wanted = next(filter(None, (rule.propose(learner, batch) for rule in rules)))
                    trial = self._within(remaining, self._paired(learner, wanted))
                    trial, last = trial._replace(seed=derive_seed(setup.seed, number)), []
                batch.add(trial := trial._replace(id=number))
                last.append(trial)
                proposals.append(self._proposal(trial))
        return proposals

    def stop_reason(self, history: History) -> str | None:
        setup = self._setup
        if not affordable(setup.least_cost, setup.budget - self._spec.spent(history), 1):
            return "budget"
        if self._tolerance is None:
            return None
        # Halfway through a batch, a mere look must not fix the order of its results.
        learner = self._learner.learner if history.pending else self._learner(history)
        with gp.single_threaded():
            is_met = learner.first and self._tolerance.is_met(learner, len(learner.data))
        return "tolerance" if is_met else None

    def conclude(self, history: History, stop_reason: str | None) -> Ranking:
        # A new cursor reads the trials in order of id, however they came in.
        learn = partial(self._cursor(), history)
        return Ranking(
            self._space, self._spec, history, stop_reason, self._setup, self._rule, learn
        )

    def _cursor(self) -> HistoryCursor[Learner]:
        start = partial(Learner, self._setup, alert=self._rule.checks_itself)
        return HistoryCursor(start, partial(_observe, self._space, self._spec))

    def _last_on_one_seed(self, history: History) -> list[Observation]:
        """The latest trial, and those just before it that have its seed."""
        latest = reversed(history.trials.values())
        _, same = next(groupby(latest, lambda trial: trial.seed), (None, ()))
        return [Observation.of(trial, self._space, self._spec) for trial in same][::-1]

    def _on_the_same_seed(
        self, learner: Learner, batch: Batch, last: list[Observation]
    ) -> Observation | None:
        """The next trial of a group that is asked for one alternative at a time."""
        setup = self._setup
        if setup.paired or not (setup.shares_seeds and last and last[0].paired):
            return None
        if not self._share(last[0].x):  # a past result, at a level that cannot be run
            return None
        first, done = last[0], {trial.alternatives[0] for trial in last}
        if first.origin == "initial":
            trials = batch.counts.at(first.level).trials
            wanted = [i for i, count in enumerate(trials) if count < trials[first.alternatives[0]]]
        elif len(last) == 1 and first.origin in ("model", "check") and learner.first is not None:
            wanted = [self._partner(learner, first)]
        else:
            return None
        remaining = (setup.budget - batch.cost) / self._share(first.x)
        left = [
            i
            for i in wanted
            if i not in done and affordable(setup.costs[i] * first.size, remaining, 1)
        ]
        return first._replace(alternatives=(left[0],)) if left else None

    def _paired(self, learner: Learner, trial: Observation) -> Observation:
        """With the others that are to run on its seed. A spot check is made against the leader."""
        if self._setup.paired and not self._rule.checks_itself:
            trial = trial._replace(alternatives=tuple(range(len(self._setup.costs))))
        elif self._setup.shares_seeds and trial.origin == "check":
            pair = *trial.alternatives, self._partner(learner, trial)
            noise = learner.snapshot().objective.of_runs(trial.x[None], np.array([pair]))[1][0]
            if noise[1, 1] < 2 * noise[0, 1]:  # their difference is the less noisy
                trial = trial._replace(alternatives=pair)
        is_shared = self._setup.shares_seeds and len(trial.alternatives) > 1
        return trial._replace(paired=self._setup.paired or is_shared)

    def _partner(self, learner: Learner, trial: Observation) -> int:
        """The leader at the trial's point, or for the leader itself the runner-up."""
        snapshot, levels = learner.snapshot(), self._setup.levels
        x = levels.at(trial.x[None], 0) if levels else trial.x[None]
        order: list[int] = snapshot.objective.means(x)[:, 0].argsort(kind="stable").tolist()
        leaders = snapshot.loss.leaders(x).tolist() if self._setup.limits else []
        return int(next(i for i in [*leaders, *order] if i not in trial.alternatives))

    def _within(self, remaining: float, trial: Observation) -> Observation:
        """The first trial of those wanted, cut to what the rest of the budget pays for."""
        setup, run, fewest = self._setup, trial.alternatives, self._spec.fewest_replicates
        remaining /= self._share(trial.x)
        if not affordable(fewest * sum(setup.costs[i] for i in run), remaining, 1):
            run = (setup.costs.index(min(setup.costs)),)
        size = affordable(sum(setup.costs[i] for i in run), remaining, trial.size)
        run = run[:1] if trial.paired and not setup.paired else tuple(sorted(run))
        x = self._space.as_seen(trial.x[None])[0]
        level = setup.levels.code(x) if setup.levels else 0
        return trial._replace(x=x, alternatives=run, size=size, level=level)

    def _share(self, x: Floats) -> float:
        levels = self._setup.levels
        return levels.shares.item(levels.code(x)) if levels else 1.0

    def _proposal(self, trial: Observation) -> Proposal:
        names = tuple(self._spec.alternatives[i] for i in trial.alternatives)
        params = self._space.decode_point(trial.x)
        return Proposal(params, names, trial.size, trial.origin, trial.paired, trial.seed)


def _observe(
    space: Space, spec: TrialSpec, learner: Learner, trial: Trial, outcome: Outcome
) -> None:
    learner.observe(Observation.of(trial, space, spec, outcome))
