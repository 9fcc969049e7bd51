"""A selection's trials, planned in rounds. Each round follows from the trials before it."""

from collections import Counter
from copy import copy

import numpy as np

from krigo.arrays import Ints
from krigo.ranking.selection.result import Selection
from krigo.ranking.selection.setup import SelectionSetup
from krigo.ranking.selection.surface import Outputs, TaskSurface
from krigo.trials import History, Proposal, Trial, affordable
from krigo.trials.trial import PENDING, derive_seed

_ROUND = 0.06  # its cost, as a share of all that came before
# A trial's samples, as a share of its alternative's so far. Small steps overshoot a confidence by
# less, but under a budget the contenders would not get their due of it before it ran out.
_STEP_TO_CONFIDENCE, _STEP = 0.15, 0.5
# Rounds shrink as a budget ends, so that a late leader is still put to the test.
_OF_THE_REST, _LEAST_OF_BUDGET = 0.2, 0.004


class SelectionStrategy:
    def __init__(self, setup: SelectionSetup) -> None:
        self._setup, self._fewest = setup, setup.spec.fewest_replicates
        self._rounds = _Rounds(setup, 0)

    def propose(self, history: History, count: int, at_random: bool) -> list[Proposal]:
        setup, rounds = self._setup, self._current(history)
        remaining, names = setup.budget - setup.spec.spent(history), setup.spec.alternatives
        proposals: list[Proposal] = []
        for alternative, size, seed in rounds.upcoming(history, count):
            if not affordable(self._fewest * (cost := setup.costs[alternative]), remaining, 1):
                alternative, cost = int(setup.costs.argmin()), setup.costs.min()
            if (size := affordable(cost, remaining, size)) < self._fewest:
                break
            remaining -= cost * size
            origin = "initial" if not rounds.start else "model"
            proposals.append(Proposal({}, (names[alternative],), size, origin, setup.paired, seed))
        return proposals

    def stop_reason(self, history: History) -> str | None:
        setup = self._setup
        if setup.confidence is not None and not self._looked_at(history).plan:
            return "confidence"
        remaining = setup.budget - setup.spec.spent(history)
        return None if affordable(self._fewest * setup.costs.min(), remaining, 1) else "budget"

    def conclude(self, history: History, stop_reason: str | None) -> Selection:
        return Selection(self._setup, history, stop_reason)

    def _looked_at(self, history: History) -> "_Rounds":
        """Halfway through a batch, a mere look must not fix the next round."""
        if not history.pending or history.revisions != self._rounds.revisions:
            return self._current(history)
        rounds = self._rounds.copy()
        rounds.follow(history)
        return rounds

    def _current(self, history: History) -> "_Rounds":
        if history.revisions != self._rounds.revisions:
            self._rounds = _Rounds(self._setup, history.revisions)
        self._rounds.follow(history)
        return self._rounds


_Item = tuple[int, int, int | None]  # an alternative, its replicates, and any shared seed


class _Rounds:
    """The round under way, which began after `start` of the study's own trials."""

    def __init__(self, setup: SelectionSetup, revisions: int) -> None:
        self._setup, self.revisions = setup, revisions
        self._own: list[Trial] = []
        self._added: list[Trial] = []
        self._told = -1  # how many results the plan knew of
        self.start = 0
        self.plan: list[_Item] = []  # empty once the leader is sure

    def copy(self) -> "_Rounds":
        other = copy(self)
        other._own, other._added = [*self._own], [*self._added]
        return other

    def follow(self, history: History) -> None:
        for number in range(len(self._own) + len(self._added), history.next_id):
            trial = history.trials[number]
            if trial.is_external:
                self._added.append(trial)
                self.start, self.plan, self._told = 0, [], -1
            else:
                self._own.append(trial)
        if not self.plan and self._told != len(history.told):
            self.plan = self._plan(history, [])
        while self.start + len(self.plan) <= len(self._own):
            if not self.plan and self.start == len(self._own):
                break
            self.start = self.start + len(self.plan) if self.plan else len(self._own)
            self.plan = self._plan(history, [])

    def upcoming(self, history: History, count: int) -> list[_Item]:
        """The rest of this round, and for a large batch further rounds that allow for it."""
        rest = self.plan[len(self._own) - self.start :][:count]
        done = self.plan[: len(self._own) - self.start] if len(rest) < count else []
        while 0 < len(rest) < count and (more := self._plan(history, done + rest)):
            rest += more
        return rest[:count]

    def _plan(self, history: History, planned: list[_Item]) -> list[_Item]:
        setup, spec, k = self._setup, self._setup.spec, len(self._setup.costs)
        own, self._told = self._own[: self.start], len(history.told)
        size, blocks = np.zeros(k), Counter(spec.positions[t.alternative] for t in own)
        for trial in [*self._added, *own]:
            if (outcome := history.outcomes.get(trial.id, PENDING)).status in ("ok", "pending"):
                size[spec.positions[trial.alternative]] += outcome.samples(trial) - outcome.dropped
        for alternative, replicates, _ in planned:
            size[alternative] += replicates
            blocks[alternative] += 1
        plan: list[_Item] = []

        def add(alternative: int, wanted: float) -> float:
            """Plan a trial of about so many samples, and return its cost."""
            replicates, seed = setup.replicates or max(setup.smallest, round(wanted)), None
            if setup.paired:
                replicates = setup.block(blocks[alternative])
                # Past results may be of a study with this very seed.
                seed = derive_seed(setup.seed, -1, blocks[alternative], len(self._added))
            plan.append((alternative, replicates, seed))
            size[alternative] += replicates
            blocks[alternative] += 1
            return float(setup.costs[alternative] * replicates)

        while len(short := np.flatnonzero(size < setup.first)):
            for alternative in short.tolist():
                add(alternative, setup.first - size[alternative])
        if plan:
            return plan
        if (outputs := Outputs.of(setup, [*self._added, *own], history)) is None:
            for alternative in range(k):  # while the first results are awaited
                add(alternative, setup.first)
            return plan

        of_risk = setup.confidence is not None
        contests = outputs.contests(setup.indifference * of_risk)
        order = outputs.by_worth(outputs.slopes(contests, of_risk=of_risk), size, setup.costs)
        if setup.confidence is not None and contests.is_sure(setup.confidence, setup.indifference):
            least = _least_samples(setup, outputs.surfaces[0])
            for alternative in np.flatnonzero(size < least).tolist():
                add(alternative, min(least[alternative] - size[alternative], size[alternative]))
            return plan
        spent = float(size @ setup.costs)
        room, step = _ROUND * spent, _STEP_TO_CONFIDENCE if of_risk else _STEP
        if not of_risk:
            late = max(_OF_THE_REST * (setup.budget - spent), _LEAST_OF_BUDGET * setup.budget)
            room = min(room, late)
        follows = setup.paired and not setup.limits  # the leader then only runs its rivals' blocks
        for alternative in order.tolist():
            if room > 0 and not (follows and alternative == contests.leader):
                room -= add(alternative, max(2, step * size[alternative]))
        while setup.paired and blocks[contests.leader] < max(blocks[item[0]] for item in plan):
            add(contests.leader, 0)
        return plan


def _least_samples(setup: SelectionSetup, objective: TaskSurface) -> Ints:
    """No one wins, or loses on samples that are all equal, before a rare event could show."""
    mean, (of_winner, of_rival) = setup.sign * objective.estimates.mean, setup.least
    is_unproven = (mean == mean.min()) | (objective.data.scatters == 0)
    if setup.paired:  # the winner's samples count only beside a rival's
        is_unproven[mean.argsort(kind="stable")[:2]] = True
    return np.where(is_unproven, of_winner, of_rival)
