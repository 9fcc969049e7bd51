"""The one importer: which results are new, which are known, and which contradict the history.

A trial's point is never edited. One that was not run as planned is withdrawn, and the trials that
were really run are added; a note on each side names the other.
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from krigo.checks import warn
from krigo.space import Params
from krigo.space.index import projection
from krigo.space.variables import is_number
from krigo.storage.storage import Change
from krigo.study.added import Added
from krigo.study.entries import (
    SAME_POINT,
    Conflict,
    Entry,
    ExternalResult,
    differing,
    placed,
    results_of,
    same_point,
)
from krigo.study.fingerprints import repeats_rows, tied_share
from krigo.study.queue import TrialQueue
from krigo.trials.trial import PENDING, Outcome, Proposal, Trial

ImportStatus: TypeAlias = Literal[
    "told", "amended", "added", "skipped", "corrected", "noted", "known"
]
Notes: TypeAlias = Mapping[str, Any]

_RUN_AS, _PLANNED_AS = "run as", "planned as"
MAY_COUNT_TWICE = (
    "this table's rows count as new samples. Its values are too often equal to show whether some "
    "were in an earlier log, and any that were now count twice"
)
MAY_HAVE_SKIPPED = (
    "rows of this table that equal earlier results count as those results. Its values are too "
    "often equal to show whether they are. If they are new, give one table of the earlier rows "
    "followed by these"
)


class Importer:
    """Works out the `change` for a set of entries, and leaves the history alone."""

    def __init__(self, queue: TrialQueue, change: Change, *, correct: bool) -> None:
        self._queue, self._history = queue, queue.storage.history
        self._change, self.correct = change, correct

    def enter(self, entries: Sequence[Entry]) -> list[ImportStatus]:
        statuses: dict[int, ImportStatus] = {}
        past: dict[int, ExternalResult] = {}
        seen: set[int | None] = set()
        # By id, so that the order of the entries makes no difference to the ids of new trials.
        for i, entry in sorted(enumerate(entries), key=lambda item: item[1].trial or 0):
            with placed(entry.place):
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
                    past[i] = results[0]._replace(place=entry.place)
        statuses |= zip(past, self.enter_past(list(past.values())), strict=True)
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
        if not self.correct:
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
            self.add(
                proposal, outcome._replace(notes={**outcome.notes, _PLANNED_AS: planned.id})
            ).id
            for proposal, outcome, _ in results
        ]
        link = Outcome("withdrawn", error="not run as planned", notes={**notes, _RUN_AS: actual})
        self._record(planned.id, link)
        return "amended"

    def enter_past(self, results: Sequence[ExternalResult]) -> list[ImportStatus]:
        """Each earlier addition accounts for one result, so that replicates all count."""
        unmatched = {t.id: t for t in self._history.trials.values() if t.origin == "added"}
        statuses: dict[int, ImportStatus] = {}
        for ever in (False, True):
            for i, trial in self._pair(results, statuses, unmatched, ever=ever):
                statuses[i] = "known" if ever else self._annotate([trial], [results[i]])
        self._check_matches(results, statuses)

        # A file may hold a row with an unmeasured output as a failure, with its objective lost.
        limited = tuple(f"{name} is " for name in self._queue.spec.outputs[1:])
        errors = {n: self._history.outcomes[n].error for n in unmatched}
        partial = {n: unmatched[n] for n, error in errors.items() if error.startswith(limited)}
        for i, trial in self._pair(results, statuses, partial, by_value=False):
            self._replace(unmatched.pop(trial.id), results[i].outcome)
            statuses[i] = "corrected"

        # Withdrawn trials are known, but no row is an edit of one.
        outcomes = self._history.outcomes
        missing = {n: t for n, t in unmatched.items() if outcomes[n].status != "withdrawn"}
        # In a table that was mostly told before, a new row much like one that is gone is an edit.
        is_retold = len(statuses) >= max(1, min(len(missing), len(results) - len(statuses)))
        if is_retold or self.correct:
            for i, trial in self._pair(results, statuses, missing, by_value=False):
                self._refuse_edit(trial, results[i])
                self._replace(trial, results[i].outcome)
                statuses[i] = "corrected"
        for i, trial in self._moved(results, statuses, missing) if is_retold else ():
            self._refuse_edit(trial, results[i])
            self._record(trial.id, Outcome("withdrawn", error="corrected"))
            self.add(results[i].proposal, results[i].outcome)
            statuses[i] = "corrected"
        for i, result in enumerate(results):
            if i not in statuses:
                self.add(result.proposal, result.outcome)
        return [statuses.get(i, "added") for i in range(len(results))]

    def _check_matches(self, results: Sequence[ExternalResult], known: Collection[int]) -> None:
        """A known row may be equal only by chance, and another may be part of a reduced log."""
        added = Added(self._queue.space, self._queue.spec, self._history)
        unknown = [result for i, result in enumerate(results) if i not in known]
        if repeats := repeats_rows(added.pairs(unknown, reduced=True)):
            raise ValueError(
                "some of these rows were added before, as part of a long log. Give only new rows, "
                "or give the whole log to add_table"
            )
        if repeats is None:
            warn(MAY_COUNT_TWICE)
        if not known or any(result.proposal.seed is not None for result in results):
            return
        pairs = added.pairs(results, reduced=False)
        if all(np.array_equal(held, given[: len(held)]) for held, given in pairs):
            return
        has_ties = tied_share(np.concatenate([held for held, _ in pairs])) >= 0.5
        if has_ties and repeats_rows(pairs) is None:
            warn(MAY_HAVE_SKIPPED)

    def _pair(
        self,
        results: Sequence[ExternalResult],
        done: Collection[int],
        unmatched: dict[int, Trial],
        *,
        by_value: bool = True,
        ever: bool = False,
    ) -> Iterator[tuple[int, Trial]]:
        """Results that are not done, each with a like trial, which it takes out of `unmatched`."""
        space = self._queue.space
        by_seed = any(result.proposal.seed is not None for result in results)

        def key(params: Params, outcome: Outcome, seed: int | None) -> float:
            """One number, close for results that are alike, so that a sort brings them together."""
            value = outcome.moments.mean.item(0) if by_value and outcome.moments else 0.0
            value = math.asinh(min(max(value, -1e300), 1e300))
            value += math.sin(seed or 0) if by_seed else 0.0
            return float(projection(space.encode_point(params))) + value

        def is_like(trial: Trial, outcome: Outcome, result: ExternalResult) -> bool:
            agrees = not by_value or result.outcome.agrees_with(outcome)
            has_seed = result.proposal.seed in (None, trial.seed)
            return agrees and has_seed and self._alike([trial], [result])

        if not unmatched or len(done) == len(results):
            return
        index = sorted(
            (key(trial.params, outcome, trial.seed), trial.id, version, outcome)
            for trial in unmatched.values()
            for version, outcome in enumerate(self._outcomes(trial, ever=ever))
            if not (version and self.correct) or self._was_taken_back(trial)
        )
        slack = 3 * SAME_POINT * max(1, space.dimension)
        for i, result in enumerate(results):
            if i in done:
                continue
            wanted = key(result.proposal.params, result.outcome, result.proposal.seed)
            for place in range(bisect_left(index, (wanted - slack,)), len(index)):
                found, number, _, outcome = index[place]
                if found > wanted + slack:
                    break
                if number in unmatched and is_like(unmatched[number], outcome, result):
                    del index[place]
                    yield i, unmatched.pop(number)
                    break

    def _moved(
        self, results: Sequence[ExternalResult], done: Collection[int], missing: dict[int, Trial]
    ) -> Iterator[tuple[int, Trial]]:
        """Results with a missing trial's value, in its row of the table, but for one setting."""
        added = [t.id for t in self._history.trials.values() if t.origin == "added"]
        for i, (number, result) in enumerate(zip(added, results, strict=False)):
            if i in done or number not in missing or not result.outcome.moments:
                continue
            changed = differing(missing[number].params, result.proposal.params, self._queue.space)
            # With one variable, or a value such as 0 or 12, that may well be chance.
            is_telling = self._queue.space.dimension > 1 and result.outcome.moments.mean.item(0) % 1
            is_same = result.outcome.agrees_with(self._history.outcomes[number])
            if is_telling and is_same and len(changed) == 1:
                yield i, missing[number]

    def _refuse_edit(self, trial: Trial, result: ExternalResult) -> None:
        if not self.correct:
            with placed(result.place):
                raise Conflict(
                    f"this looks like an edit of trial {trial.id}, which "
                    f"{self._difference([trial], [result])} (a repeat goes beside the old row, or "
                    f"in a table of new rows only)"
                )

    def supersede(self, trials: Sequence[Trial], difference: str) -> None:
        """Withdraw the trials of a site whose rows in a log have changed, if that is meant."""
        if not self.correct:
            raise Conflict(difference)
        for trial in trials:
            self._record(trial.id, Outcome("withdrawn", error="corrected"))

    def _was_taken_back(self, trial: Trial) -> bool:
        """By the user, and so not to return with a correction of some other row."""
        outcome = self._history.outcomes[trial.id]
        return outcome.status == "withdrawn" and outcome.error != "corrected"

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
            for trial, (actual, *_) in zip(trials, results, strict=True)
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
            told = (f"{name} = {outcome.measured(name)[0][0]:.15g}" for name in names)
            return f"already has {', '.join(told)}"
        return "already has other results"

    def _annotate(self, trials: list[Trial], results: list[ExternalResult]) -> ImportStatus:
        """Keep notes that were written, and outputs that were measured, after it was told."""
        status: ImportStatus = "known"
        for trial, result in zip(trials, results, strict=True):
            current, *older = self._outcomes(trial, ever=True)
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
                self._record(trial.id, current._replace(notes={**current.notes, **fresh}))
                status = "noted"
        return status

    def _replace(self, trial: Trial, outcome: Outcome) -> None:
        old = self._history.outcomes[trial.id]
        notes = {name: note for name, note in old.notes.items() if name != _RUN_AS}
        self._record(trial.id, outcome._replace(notes=notes | dict(outcome.notes)))

    def add(self, proposal: Proposal, outcome: Outcome) -> Trial:
        trial = self._queue.numbered(proposal, len(self._change.trials))
        self._change.trials.append(trial)
        self._record(trial.id, outcome)
        return trial

    def _record(self, number: int, outcome: Outcome) -> None:
        trials, first = self._history.trials, self._history.next_id
        trial = trials[number] if number < first else self._change.trials[number - first]
        self._change.outcomes.append(self._queue.record_of(trial, outcome))


def _same(note: Any, other: Any) -> bool:
    """Whether two notes read alike: a sheet gives back 3.0 for 3, and text for a list."""
    return str(note) == str(other) or (is_number(note) and is_number(other) and note == other)
