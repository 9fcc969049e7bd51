"""What every kind of import does: compare results with the history, and note the changes."""

from typing import Any, Literal, TypeAlias

from krigo.space.variables import is_number
from krigo.storage.storage import Change
from krigo.study.entries import (
    ExternalResult,
    same_point,
)
from krigo.study.queue import TrialQueue
from krigo.trials.trial import Outcome, Proposal, Trial

ImportStatus: TypeAlias = Literal[
    "told", "amended", "added", "skipped", "corrected", "noted", "known"
]

CORRECTED = "corrected"  # the reason with which a correction withdraws a trial
RUN_AS = "run as"  # a withdrawn trial's note, with the ids of those that were run in its place


class Recorder:
    """Fills in a `change`, and leaves the history alone. With `correct`, it may replace results."""

    def __init__(self, queue: TrialQueue, change: Change, *, correct: bool) -> None:
        self.queue, self.history = queue, queue.storage.history
        self._change, self.correct = change, correct

    @property
    def next_id(self) -> int:
        return self.history.next_id + len(self._change.trials)

    def add(self, proposal: Proposal, outcome: Outcome) -> Trial:
        trial = self.queue.numbered(proposal, len(self._change.trials))
        self._change.trials.append(trial)
        self.record(trial.id, outcome)
        return trial

    def record(self, number: int, outcome: Outcome) -> None:
        trials, first = self.history.trials, self.history.next_id
        trial = trials[number] if number < first else self._change.trials[number - first]
        self._change.outcomes.append(self.queue.record_of(trial, outcome))

    def replace(self, trial: Trial, outcome: Outcome) -> None:
        old = self.history.outcomes[trial.id]
        notes = {
            name: note
            for name, note in old.notes.items()
            if name not in (RUN_AS, *self.queue.spec.outputs)
        }
        self.record(trial.id, outcome._replace(notes=notes | dict(outcome.notes)))

    def take_back(self, trial: Trial) -> None:
        self.record(trial.id, Outcome("withdrawn", error=CORRECTED))

    def annotate(self, trials: list[Trial], results: list[ExternalResult]) -> ImportStatus:
        """Keep notes that were written, and outputs that were measured, after it was told."""
        status: ImportStatus = "known"
        for trial, result in zip(trials, results, strict=True):
            current, *older = self.outcomes(trial, ever=True)
            known = [current] if self.correct else [current, *older]
            outputs = current.moments.outputs if current.moments else ()
            if result.outcome.moments and set(result.outcome.moments.outputs) > set(outputs):
                current = current._replace(moments=result.outcome.moments)
                outputs = result.outcome.moments.outputs
            fresh = {
                name: note
                for name, note in result.outcome.notes.items()
                if name not in outputs and not any(_same(o.notes.get(name), note) for o in known)
            }
            if fresh or current is not known[0]:
                self.record(trial.id, current._replace(notes={**current.notes, **fresh}))
                status = "noted"
        return status

    def outcomes(self, trial: Trial, *, ever: bool) -> list[Outcome]:
        superseded = self.history.superseded.get(trial.id, ()) if ever else ()
        return [self.history.outcomes[trial.id], *superseded]

    def alike(self, trials: list[Trial], results: list[ExternalResult]) -> bool:
        """Whether the results are of just these trials, whatever their values."""
        return len(trials) == len(results) and all(
            (trial.alternatives, trial.replicates) == (actual.alternatives, actual.replicates)
            and same_point(trial.params, actual.params, self.queue.space)
            for trial, (actual, *_) in zip(trials, results, strict=True)
        )

    def difference(self, trials: list[Trial], results: list[ExternalResult]) -> str:
        if not trials:
            return "was withdrawn"
        if not results:
            return "already has a result"
        if not self.alike(trials, results):
            return "was told before with other settings or replicates"
        outcome = self.history.outcomes[trials[0].id]
        if len(trials) == 1 and not outcome.moments:
            return f"is on record as {outcome.status}"
        if len(trials) == 1 and outcome.moments and outcome.moments.count == 1:
            names = self.queue.spec.outputs
            told = (f"{name} = {outcome.measured(name)[0][0]:.15g}" for name in names)
            return f"already has {', '.join(told)}"
        return "already has other results"


def _same(note: Any, other: Any) -> bool:
    """Whether two notes read alike: a sheet gives back 3.0 for 3, and text for a list."""
    return str(note) == str(other) or (is_number(note) and is_number(other) and note == other)
