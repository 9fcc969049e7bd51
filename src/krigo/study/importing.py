"""Square entries with a history: which are news, which are known, and which contradict it.

A trial's point is never edited. One that was not run as planned is withdrawn, and the trials that
were really run are added; a note on each side names the other.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

from krigo.space.variables import is_number
from krigo.storage.storage import Change
from krigo.study.entries import Entry, ExternalResult, results_of, same_point
from krigo.study.queue import TrialQueue, stamped
from krigo.trials.trial import PENDING, Outcome, Proposal, Trial, derive_seed

ImportStatus: TypeAlias = Literal[
    "told", "amended", "added", "skipped", "corrected", "noted", "known"
]
Notes: TypeAlias = Mapping[str, Any]

_RUN_AS, _PLANNED_AS = "run as", "planned as"


class Conflict(ValueError):
    """An entry contradicts a result that the study has, and is not meant as a correction."""


class Reconciler:
    """Works out the `change` for a set of entries, and leaves the history alone."""

    def __init__(self, queue: TrialQueue, change: Change, *, correct: bool) -> None:
        self._queue, self._history = queue, queue.storage.history
        self._change, self._correct = change, correct

    def enter(self, entries: Sequence[Entry]) -> list[ImportStatus]:
        statuses: dict[int, ImportStatus] = {}
        past: dict[int, ExternalResult] = {}
        seen: set[int | None] = set()
        # By id, so that the order of the entries makes no difference to the ids of new trials.
        for i, entry in sorted(enumerate(entries), key=lambda item: item[1].trial or 0):
            with _placed(entry):
                planned = None if entry.trial is None else self._history.trials.get(entry.trial)
                if entry.trial is not None and planned is None:
                    raise ValueError(f"trial {entry.trial} was not asked for by this study")
                if planned and entry.trial in seen:
                    raise ValueError(f"trial {entry.trial} has two entries")
                if not planned and len(entry.runs) != 1:
                    raise ValueError("an entry without a trial needs exactly one run")
                seen.add(entry.trial)
                results = results_of(entry, planned, self._queue.space, self._queue.spec)
                if planned:
                    statuses[i] = self._enter_planned(planned, results, entry.notes)
                else:
                    past[i] = results[0]
        statuses |= self._enter_past(past, entries)
        return [statuses[i] for i in range(len(entries))]

    def _enter_planned(
        self, planned: Trial, results: list[ExternalResult], notes: Notes
    ) -> ImportStatus:
        current = self._history.outcomes.get(planned.id, PENDING)
        if current.status in ("pending", "lost"):
            return self._settle(planned, results, notes)
        standing = self._standing(planned)
        if self._match(standing, results, ever=False):
            return self._annotate(standing, results)
        if not self._correct:
            # A sheet from before a correction neither undoes it nor stands in the way.
            versions = [self._carriers(planned, o) for o in self._outcomes(planned, ever=True)]
            if any(self._match(version, results, ever=True) for version in versions):
                return "known"
            raise Conflict(f"trial {planned.id} {self._difference(standing, results)}")
        if results and self._alike(standing, results):
            for trial, result in zip(standing, results, strict=True):
                self._replace(trial, result.outcome)
        else:
            for trial in standing:
                if trial is not planned:
                    self._record(trial.id, Outcome("withdrawn", error="corrected"))
            self._settle(planned, results, notes)
        return "corrected"

    def _settle(self, planned: Trial, results: list[ExternalResult], notes: Notes) -> ImportStatus:
        notes = {name: note for name, note in notes.items() if name != _RUN_AS}
        if not results:
            self._record(planned.id, Outcome("withdrawn", error="skipped", notes=notes))
            return "skipped"
        if self._alike([planned], results):
            self._record(planned.id, results[0].outcome)
            return "told"
        actual = [
            self._add(proposal, outcome._replace(notes={**outcome.notes, _PLANNED_AS: planned.id}))
            for proposal, outcome in results
        ]
        link = Outcome("withdrawn", error="not run as planned", notes={**notes, _RUN_AS: actual})
        self._record(planned.id, link)
        return "amended"

    def _enter_past(
        self, past: dict[int, ExternalResult], entries: Sequence[Entry]
    ) -> dict[int, ImportStatus]:
        """Each earlier addition accounts for one result, so that replicates all count."""
        earlier: dict[str, list[Trial]] = {}
        for trial in self._history.trials.values():
            if trial.origin == "added":
                earlier.setdefault(_site(trial), []).append(trial)

        statuses: dict[int, ImportStatus] = {}
        for ever in (False,) if self._correct else (False, True):
            for i, result in past.items():
                there = [] if i in statuses else earlier.get(_site(result.proposal), [])
                if match := next((t for t in there if self._match([t], [result], ever=ever)), None):
                    there.remove(match)
                    statuses[i] = "known" if ever else self._annotate([match], [result])

        # In a table that was told before, a new value where an old one is gone is an edit.
        retold = bool(statuses)
        for i in sorted(past.keys() - statuses.keys()):
            result = past[i]
            there = earlier.get(_site(result.proposal), [])
            if there and self._correct:
                self._replace(there.pop(0), result.outcome)
                statuses[i] = "corrected"
            elif there and retold:
                with _placed(entries[i]):
                    raise Conflict(
                        f"these settings were told before, and trial {there[0].id} "
                        f"{self._difference(there[:1], [result])} (a repeat goes beside the old "
                        f"row, or in a table of new rows only)"
                    )
            else:
                self._add(*result)
                statuses[i] = "added"
        return statuses

    def _carriers(self, planned: Trial, outcome: Outcome) -> list[Trial]:
        """The trials that hold a planned one's results: itself, those run in its place, or none."""
        if outcome.status != "withdrawn":
            return [planned]
        return [self._history.trials[number] for number in outcome.notes.get(_RUN_AS, ())]

    def _standing(self, planned: Trial) -> list[Trial]:
        """Its carriers today, even if they have been amended in their turn."""
        carriers = self._carriers(planned, self._history.outcomes[planned.id])
        if carriers == [planned]:
            return carriers
        return [trial for carrier in carriers for trial in self._standing(carrier)]

    def _outcomes(self, trial: Trial, *, ever: bool) -> list[Outcome]:
        superseded = self._history.superseded.get(trial.id, ()) if ever else ()
        return [self._history.outcomes[trial.id], *superseded]

    def _alike(self, trials: list[Trial], results: list[ExternalResult]) -> bool:
        """Whether the results are of just these trials, whatever their values."""
        return len(trials) == len(results) and all(
            (trial.alternatives, trial.replicates) == (actual.alternatives, actual.replicates)
            and same_point(trial.params, actual.params, self._queue.space)
            for trial, (actual, _) in zip(trials, results, strict=True)
        )

    def _match(self, trials: list[Trial], results: list[ExternalResult], *, ever: bool) -> bool:
        return self._alike(trials, results) and all(
            any(map(result.outcome.agrees_with, self._outcomes(trial, ever=ever)))
            for trial, result in zip(trials, results, strict=True)
        )

    def _difference(self, trials: list[Trial], results: list[ExternalResult]) -> str:
        if not trials:
            return "was withdrawn"
        if not results:
            return "already has a result"
        if not self._alike(trials, results):
            return "was told before with other settings or replicates"
        outcome = self._history.outcomes[trials[0].id]
        if len(trials) == 1 and not outcome.moments:
            return f"is on record as {outcome.status}"
        if len(trials) == 1 and outcome.moments and outcome.moments.count == 1:
            names = self._queue.spec.outputs
            told = (f"{name} = {outcome.moments.select(name)[0][0]:.15g}" for name in names)
            return f"already has {', '.join(told)}"
        return "already has other results"

    def _annotate(self, trials: list[Trial], results: list[ExternalResult]) -> ImportStatus:
        """Keep notes that were written after the result was told."""
        status: ImportStatus = "known"
        for trial, result in zip(trials, results, strict=True):
            current, *older = self._outcomes(trial, ever=True)
            known = [current] if self._correct else [current, *older]
            outputs = current.moments.outputs if current.moments else ()
            fresh = {
                name: note
                for name, note in result.outcome.notes.items()
                if name not in outputs and not any(_same(o.notes.get(name), note) for o in known)
            }
            if fresh:
                self._record(trial.id, current._replace(notes={**current.notes, **fresh}))
                status = "noted"
        return status

    def _replace(self, trial: Trial, outcome: Outcome) -> None:
        old = self._history.outcomes[trial.id]
        notes = {name: note for name, note in old.notes.items() if name != _RUN_AS}
        self._record(trial.id, outcome._replace(notes=notes | dict(outcome.notes)))

    def _add(self, proposal: Proposal, outcome: Outcome) -> int:
        number = self._history.next_id + len(self._change.trials)
        self._change.trials.append(Trial(number, *proposal, derive_seed(self._queue.seed, number)))
        self._record(number, outcome)
        return number

    def _record(self, number: int, outcome: Outcome) -> None:
        self._change.outcomes.append(stamped(number, outcome))


def _same(note: Any, other: Any) -> bool:
    """Whether two notes read alike: a sheet gives back 3.0 for 3, and text for a list."""
    return str(note) == str(other) or (is_number(note) and is_number(other) and note == other)


def _site(trial: Trial | Proposal) -> str:
    """A key that a spreadsheet's rounding leaves alone."""
    values = {k: f"{v:.15g}" if type(v) is float else repr(v) for k, v in trial.params.items()}
    return repr((trial.alternatives, sorted(values.items())))


@contextmanager
def _placed(entry: Entry) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        kind = Conflict if isinstance(error, Conflict) else ValueError
        raise kind(f"{entry.place}: {error}" if entry.place else str(error)) from None
