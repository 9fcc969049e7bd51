"""Results without a trial id, which are matched to earlier ones by point and value."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence

from krigo.checks import warn
from krigo.space import Params
from krigo.space.index import projection
from krigo.study.added import Added
from krigo.study.entries import (
    SAME_POINT,
    Conflict,
    ExternalResult,
    differing,
    placed,
)
from krigo.study.fingerprints import repeats_rows
from krigo.study.recorder import ImportStatus, Recorder
from krigo.trials.trial import Outcome, Trial

MAY_COUNT_TWICE = (
    "this table's rows count as new samples. Its values are too often equal to show whether some "
    "were in an earlier log, and any that were now count twice"
)


class PastImporter:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._queue, self._history = recorder, recorder.queue, recorder.history

    def enter(self, results: Sequence[ExternalResult]) -> list[ImportStatus]:
        """Each earlier addition accounts for one result, so that replicates all count."""
        unmatched = {t.id: t for t in self._history.trials.values() if t.origin == "added"}
        statuses: dict[int, ImportStatus] = {}
        for ever in (False, True):
            for i, trial in self._pair(results, statuses, unmatched, ever=ever):
                statuses[i] = "known" if ever else self._recorder.annotate([trial], [results[i]])
        self._check_against_logs(results, statuses)

        # A file may hold a row with an unmeasured output as a failure, with its objective lost.
        limited = tuple(f"{name} is " for name in self._queue.spec.outputs[1:])
        errors = {n: self._history.outcomes[n].error for n in unmatched}
        partial = {n: unmatched[n] for n, error in errors.items() if error.startswith(limited)}
        for i, trial in self._pair(results, statuses, partial, by_value=False):
            self._recorder.replace(unmatched.pop(trial.id), results[i].outcome)
            statuses[i] = "corrected"

        # Withdrawn trials are known, but no row is an edit of one.
        outcomes = self._history.outcomes
        missing = {n: t for n, t in unmatched.items() if outcomes[n].status != "withdrawn"}
        # In a table that was mostly told before, a new row much like one that is gone is an edit.
        is_retold = len(statuses) >= max(1, min(len(missing), len(results) - len(statuses)))
        if is_retold or self._recorder.correct:
            for i, trial in self._pair(results, statuses, missing, by_value=False):
                self._refuse_edit(trial, results[i])
                self._recorder.replace(trial, results[i].outcome)
                statuses[i] = "corrected"
        for i, trial in self._moved(results, statuses, missing) if is_retold else ():
            self._refuse_edit(trial, results[i])
            self._recorder.record(trial.id, Outcome("withdrawn", error="corrected"))
            self._recorder.add(results[i].proposal, results[i].outcome)
            statuses[i] = "corrected"
        for i, result in enumerate(results):
            if i not in statuses:
                self._recorder.add(result.proposal, result.outcome)
        return [statuses.get(i, "added") for i in range(len(results))]

    def _check_against_logs(
        self, results: Sequence[ExternalResult], known: Collection[int]
    ) -> None:
        """A result that matches no trial may still be a row of a log that was reduced to sites."""
        added = Added(self._queue.space, self._queue.spec, self._history)
        unknown = [result for i, result in enumerate(results) if i not in known]
        if repeats := repeats_rows(added.pairs(unknown, reduced=True)):
            raise ValueError(
                "some of these rows were added before, as part of a long log. Give only new rows, "
                "or give the whole log to add_table"
            )
        if repeats is None:
            warn(MAY_COUNT_TWICE)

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
            return agrees and has_seed and self._recorder.alike([trial], [result])

        if not unmatched or len(done) == len(results):
            return
        index = sorted(
            (key(trial.params, outcome, trial.seed), trial.id, version, outcome)
            for trial in unmatched.values()
            for version, outcome in enumerate(self._recorder.outcomes(trial, ever=ever))
            if not (version and self._recorder.correct) or self._was_taken_back(trial)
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
        if not self._recorder.correct:
            with placed(result.place):
                difference = self._recorder.difference([trial], [result])
                raise Conflict(
                    f"this looks like an edit of trial {trial.id}, which {difference} (a repeat "
                    f"goes beside the old row, or in a table of new rows only)"
                )

    def _was_taken_back(self, trial: Trial) -> bool:
        """By the user, and so not to return with a correction of some other row."""
        outcome = self._history.outcomes[trial.id]
        return outcome.status == "withdrawn" and outcome.error != "corrected"
