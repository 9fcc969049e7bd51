"""Importing the entries of trials: which are new, which are known, and which conflict.

A trial's point is never edited. One that was not run as planned is withdrawn, and the trials that
were really run are added; a note on each side names the other.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from krigo.study.entries import (
    Conflict,
    Entry,
    ExternalResult,
    placed,
    results_of,
)
from krigo.study.recorder import RUN_AS, ImportStatus, Recorder
from krigo.trials.trial import PENDING, Outcome, Trial

Notes: TypeAlias = Mapping[str, Any]

_PLANNED_AS = "planned as"


class EntryImporter:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._queue, self._history = recorder, recorder.queue, recorder.history

    def enter(self, entries: Sequence[Entry]) -> list[ImportStatus]:
        statuses: dict[int | None, ImportStatus] = {}
        # By id, so that the order of the entries makes no difference to the ids of new trials.
        for entry in sorted(entries, key=lambda entry: entry.trial or 0):
            with placed(entry.place):
                if entry.trial not in self._history.trials:
                    raise ValueError(f"trial {entry.trial} was not asked for by this study")
                if entry.trial in statuses:
                    raise ValueError(f"trial {entry.trial} has two entries")
                planned = self._history.trials[entry.trial]
                results = results_of(entry, planned, self._queue.space, self._queue.spec)
                statuses[entry.trial] = self._enter_planned(planned, results, entry.notes)
        return [statuses[entry.trial] for entry in entries]

    def _enter_planned(
        self, planned: Trial, results: list[ExternalResult], notes: Notes
    ) -> ImportStatus:
        current = self._history.outcomes.get(planned.id, PENDING)
        if current.status in ("pending", "lost"):
            return self._settle(planned, results, notes)
        standing = self._standing(planned)
        if self._match(standing, results, ever=False):
            return self._recorder.annotate(standing, results)
        if not self._recorder.correct:
            # A sheet from before a correction neither undoes it nor stands in the way.
            versions = [
                self._carriers(planned, o) for o in self._recorder.outcomes(planned, ever=True)
            ]
            if any(self._match(version, results, ever=True) for version in versions):
                return "known"
            raise Conflict(f"trial {planned.id} {self._recorder.difference(standing, results)}")
        if results and self._recorder.alike(standing, results):
            for trial, result in zip(standing, results, strict=True):
                self._recorder.replace(trial, result.outcome)
        else:
            for trial in standing:
                if trial is not planned:
                    self._recorder.take_back(trial)
            self._settle(planned, results, notes)
        return "corrected"

    def _settle(self, planned: Trial, results: list[ExternalResult], notes: Notes) -> ImportStatus:
        notes = {name: note for name, note in notes.items() if name != RUN_AS}
        if not results:
            self._recorder.record(planned.id, Outcome("withdrawn", error="skipped", notes=notes))
            return "skipped"
        if self._recorder.alike([planned], results):
            self._recorder.record(planned.id, results[0].outcome)
            return "told"
        actual = [
            self._recorder.add(
                proposal, outcome._replace(notes={**outcome.notes, _PLANNED_AS: planned.id})
            ).id
            for proposal, outcome, _ in results
        ]
        link = Outcome("withdrawn", error="not run as planned", notes={**notes, RUN_AS: actual})
        self._recorder.record(planned.id, link)
        return "amended"

    def _carriers(self, planned: Trial, outcome: Outcome) -> list[Trial]:
        """The trials that hold a planned one's results: itself, those run in its place, or none."""
        if outcome.status != "withdrawn":
            return [planned]
        return [self._history.trials[number] for number in outcome.notes.get(RUN_AS, ())]

    def _standing(self, planned: Trial) -> list[Trial]:
        """Its carriers today, even if they have been amended in their turn."""
        carriers = self._carriers(planned, self._history.outcomes[planned.id])
        if carriers == [planned]:
            return carriers
        return [trial for carrier in carriers for trial in self._standing(carrier)]

    def _match(self, trials: list[Trial], results: list[ExternalResult], *, ever: bool) -> bool:
        return self._recorder.alike(trials, results) and all(
            any(map(result.outcome.agrees_with, self._recorder.outcomes(trial, ever=ever)))
            for trial, result in zip(trials, results, strict=True)
        )
