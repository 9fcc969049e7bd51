"""The rules for handing trials out and taking results in, whoever else is doing the same."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from krigo.space import Space
from krigo.storage.storage import Storage
from krigo.trials.goal import Strategy, TakesContext, TrialSpec, check_sites
from krigo.trials.trial import Outcome, Proposal, Trial, derive_seed

# A trial under which its runner dies this often is probably what kills it.
_MOST_DEATHS = 8


@dataclass(frozen=True, eq=False)
class TrialQueue:
    storage: Storage
    space: Space
    spec: TrialSpec
    strategy: Strategy[Any]
    seed: int
    whole_spec: TrialSpec  # with the known outputs too

    def stop_reason(self) -> str | None:
        with self.storage.lock:
            return self.strategy.stop_reason(self.storage.refresh())

    def ask(
        self,
        count: int,
        *,
        runner: str = "",
        at_random: bool = False,
        context: Mapping[str, Any] | None = None,
    ) -> list[Trial]:
        """New trials. The model works outside any transaction, and again if it was beaten."""
        history = self.storage.history
        while True:
            with self.storage.lock:
                if self.stop_reason():
                    return []
                first = history.next_id
                if context is None:
                    proposals = self.strategy.propose(history, count, at_random)
                elif isinstance(self.strategy, TakesContext):
                    proposals = self.strategy.propose_in(context, history, count)
                else:
                    raise ValueError(
                        "only a minimize or maximize with a context can be asked in one"
                    )
            exempt = history.added * bool(self.spec.most_added)
            check_sites(first + len(proposals) - exempt, self.space, self.spec)
            # A runner's trial follows from the results, so losing it to a power cut costs nothing.
            with self.storage.writing(durable=not runner) as change:
                if history.next_id == first:
                    change.trials = [self.numbered(each, i) for i, each in enumerate(proposals)]
                    change.claims = [(trial.id, runner) for trial in change.trials if runner]
                    return change.trials

    def numbered(self, proposal: Proposal, offset: int) -> Trial:
        """The trial whose id is the next free one plus `offset`."""
        number = self.storage.history.next_id + offset
        return proposal.numbered(number, derive_seed(self.seed, number))

    def record_of(self, trial: Trial, outcome: Outcome) -> tuple[int, Outcome]:
        """With its known outputs as notes, since the candidates may change."""
        notes = dict(outcome.notes)
        for name in self.whole_spec.known_in(self.space) if outcome.moments else ():
            is_needed = name == self.whole_spec.outputs[0] or not trial.is_external
            if (value := self._listed(name, trial)) is not None:
                notes[name] = value
            elif is_needed and math.isnan(outcome.measured(name)[0][0]):
                raise ValueError(
                    f"{trial.params} is not among the candidates, so its result needs {name!r} too"
                )
        return stamped(trial.id, outcome._replace(notes=notes))

    def _listed(self, name: str, trial: Trial) -> float | None:
        """By today's candidates, or else by the stored ones that it was asked from."""
        stored = (
            Space.from_data(data["space"])
            for _, data in reversed(self.storage.settings)
            if not trial.is_external
        )
        for space in chain([self.space], stored):
            if space.listing and name in space.listing.candidates.columns:
                with suppress(ValueError):  # an earlier space may have had no place for it
                    value = space.listing.known(name, space.encode_point(trial.params)[None]).item()
                    if not math.isnan(value):
                        return float(value)
        return None

    def new_records(self, number: int, outcome: Outcome) -> list[tuple[int, Outcome]] | None:
        """What to record for a result: itself, nothing if it is known, or None if it conflicts."""
        history = self.storage.history
        current = history.outcomes.get(number)
        if current is None or current.status == "lost":
            return [self.record_of(history.trials[number], outcome)]
        known = [current, *history.superseded.get(number, ())]
        return [] if outcome.status == "lost" or any(map(outcome.agrees_with, known)) else None

    def record(self, results: Sequence[tuple[Trial, Outcome]], *, durable: bool) -> None:
        """A runner's results. One that a user has overruled meanwhile is kept as superseded."""
        history = self.storage.history
        with self.storage.writing(durable=durable) as change:
            for trial, outcome in results:
                news = self.new_records(trial.id, outcome)
                if news is None:
                    current = history.outcomes[trial.id]
                    news = [self.record_of(trial, outcome)]
                    # But a failure followed by a result was a time limit that went unenforced.
                    news += [(trial.id, current)] * (current.status != "failed")
                change.outcomes += news

    def withdraw(self, numbers: Collection[int], reason: str) -> None:
        with self.storage.writing() as change:
            gone = {trial.id for trial in self.storage.history.with_status("withdrawn")}
            outcome = Outcome("withdrawn", error=reason)
            change.outcomes = [stamped(number, outcome) for number in sorted({*numbers} - gone)]

    def reclaim(self, runner: str) -> list[Trial]:
        """Claim the trials that other runners left unfinished. Those asked for by hand stay."""
        with self.storage.lock:
            if not self._abandoned(runner):
                return []
        taken = []
        with self.storage.writing(durable=False) as change:
            for trial in self._abandoned(runner):
                claims = self.storage.claims[trial.id]
                if len(claims) - 2 * claims.count("") >= _MOST_DEATHS:
                    outcome = Outcome("lost", error=f"its runner died {_MOST_DEATHS} times")
                    change.outcomes.append(stamped(trial.id, outcome))
                elif not self.space.contains(self.space.encode_point(trial.params)[None])[0]:
                    outcome = Outcome("withdrawn", error="the space no longer holds its point")
                    change.outcomes.append(stamped(trial.id, outcome))
                else:
                    change.claims.append((trial.id, runner))
                    taken.append(trial)
        return taken

    def release(self, runner: str) -> None:
        """Release a runner's unfinished trials, so that its end does not count as a death."""
        with self.storage.writing() as change:
            pending, claims = self.storage.history.pending, self.storage.claims
            change.claims = [(i, "") for i in pending if claims.get(i, [""])[-1] == runner]

    def _abandoned(self, runner: str) -> list[Trial]:
        pending, claims = self.storage.history.pending, self.storage.claims
        holders = {number: claims[number][-1] for number in pending if number in claims}
        others = set(holders.values()) - {runner}
        gone = {other for other in others if not (other and self.storage.is_running(other))}
        return [pending[number] for number, holder in holders.items() if holder in gone]


def stamped(number: int, outcome: Outcome) -> tuple[int, Outcome]:
    return number, outcome._replace(finished=time.time())
