"""The one loop that runs a study's trials, in this process or on workers."""

import logging
import math
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from krigo.checks import check_count, check_positive
from krigo.study.crew import Crew, Inline, Mishap, Report, Simulate
from krigo.study.database import StoreError
from krigo.study.desk import Desk
from krigo.study.executors import ExecutorCrew
from krigo.study.interrupts import Interrupts
from krigo.study.options import Callback, as_callbacks
from krigo.study.progress import progress_bar
from krigo.study.reading import ResultError, failure
from krigo.study.rhythm import Rhythm
from krigo.study.table import table_of
from krigo.study.trial import Outcome, Trial
from krigo.study.watch import FailureWatch

if TYPE_CHECKING:
    from krigo.study.study import Study

_log = logging.getLogger("krigo")


class TrialError(RuntimeError):
    """An error stopped the run. `study` holds every result so far, and can be run again."""

    def __init__(self, message: str, study: "Study[Any]", trial: Trial | None) -> None:
        super().__init__(f"{message}\nThe results so far are in this error's .study.")
        self.study = study
        self.trial = trial

    def __reduce__(self) -> tuple[Any, ...]:
        # A study holds the user's functions, so only the message can leave this process.
        return RuntimeError, self.args


class Runner:
    def __init__(
        self,
        study: "Study[Any]",
        desk: Desk,
        simulate: Simulate,
        *,
        time_limit: float | None = None,
        callback: Callback | Sequence[Callback] | None = None,
        progress: bool | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        retries: int = 3,
        least_busy: int = 0,
    ) -> None:
        self._study, self._desk, self._progress = study, desk, progress
        limit = math.inf if time_limit is None else check_positive("time_limit", time_limit)
        self._deadline = time.monotonic() + limit
        self._callbacks = as_callbacks(callback)
        self._retries = check_count("retries", retries, least=0)
        self._least_busy = check_count("least_busy", least_busy, least=0)
        self._interrupts = Interrupts()
        self._crew = _crew(simulate, workers, executor, timeout, self._interrupts)
        if self._least_busy > self._crew.size:
            raise ValueError(f"least_busy is {least_busy}, but workers only {self._crew.size}")
        # A run that may be cut short asks for nothing ahead, which it would leave pending.
        ahead = time_limit is None and not self._callbacks
        self._rhythm = Rhythm(self._crew.size, chunks=timeout is None, ahead=ahead)
        proven = {name for t in desk.store.refresh().with_status("ok") for name in t.alternatives}
        self._watch = FailureWatch(proven, self._crew.size)
        self._name = secrets.token_hex(8)
        self._due: deque[list[Trial]] = deque()  # chunks of ours that wait for a worker
        self._setbacks: Counter[int] = Counter()
        self._started = False
        self._reason: str | None = None  # why we start nothing more
        self._error: TrialError | None = None

    def run(self) -> str | None:
        """Run trials until there is a reason to stop, and return that reason."""
        desk, bar = self._desk, progress_bar("samples", self._study.budget, self._progress)
        with self._interrupts.deferred(), desk.store.running(self._name), bar as show:
            try:
                self._loop(show)
            except Exception as error:
                self._stop(f"the run raised {error!r}", None, error)
            finally:
                self._crew.dismiss()
                with suppress(StoreError):  # the next runner can do without
                    desk.hand_back(self._name)
        if self._error:
            raise self._error
        if self._interrupts.requested:
            _log.warning("Interrupted. The results so far are kept.")
            return "interrupted"
        reason = self._reason or desk.stop_reason()
        if not (self._started or self._reason):
            _log.warning("Nothing was run: the study is already finished (%s).", reason)
        return reason

    def _loop(self, show: Callable[[Callable[[], float]], None]) -> None:
        crew = self._crew
        while not self._interrupts.requested:
            if time.monotonic() >= self._deadline:
                self._reason = self._reason or "time limit"
            try:
                step = "done" if self._reason else self._advance()
            except Exception as error:  # from the user's own rule, say, or a broken executor
                self._stop(f"starting a trial raised {error!r}", None, error)
                step = "done"
            if step == "done" and not crew.busy:
                return
            self._receive(crew.collect(wait=step != "more"))
            show(self._finished)
        self._receive(crew.collect(wait=False))

    def _advance(self) -> Literal["more", "wait", "done"]:
        """Start a chunk if a worker is free. Is there more to do now, only later, or nothing?"""
        crew, desk = self._crew, self._desk
        if not self._due:
            self._due += ([trial] for trial in desk.take_over(self._name))
        if not crew.idle:
            if not self._due and desk.stop_reason():
                return "done"
            crew.hire()
            return "more" if len(self._due) < self._rhythm.stock() and self._ask() else "wait"
        if not (self._due or self._ask()) or self._interrupts.requested:
            return "done"
        crew.start(self._due.popleft())
        self._started = True
        return "more" if crew.idle or self._rhythm.stock() else "wait"

    def _ask(self) -> bool:
        """Add new trials to those that are due, if the study has any."""
        size, began = self._rhythm.chunk(), time.monotonic()
        at_random = self._crew.busy + len(self._due) + 1 < self._least_busy
        count = size if at_random else max(size, self._rhythm.batch())
        trials = self._desk.ask(count, runner=self._name, at_random=at_random)
        self._due += (trials[i : i + size] for i in range(0, len(trials), size))
        if trials and not at_random:
            self._rhythm.proposed(len(trials), time.monotonic() - began)
        return bool(trials)

    def _finished(self) -> float:
        """How much of the budget has gone on trials that have ended."""
        history, terms = self._desk.store.history, self._desk.terms
        pending = history.pending.values()
        awaited = sum(terms.costs[name] * t.replicates for t in pending for name in t.alternatives)
        return round(terms.spent(history) - awaited, 9)

    def _receive(self, reports: list[Report]) -> None:
        results = [
            (trial, outcome) for trial, found in reports if (outcome := self._judge(trial, found))
        ]
        if not results:
            return
        try:
            self._desk.deliver(results, durable=self._rhythm.must_sync([o for _, o in results]))
        except StoreError as error:
            unsaved = table_of(results, self._desk.space, self._desk.terms).to_dict("records")
            self._stop(f"{error}. These results were not saved: {unsaved}", results[0][0], error)
            return
        if self._callbacks and not self._error:
            try:
                result = self._study.result()
                verdicts = [callback(result) for callback in self._callbacks]
            except Exception as error:
                self._stop(f"a callback raised {error!r}", None, error)
                return
            if any(verdict is True or verdict is np.True_ for verdict in verdicts):
                self._reason = self._reason or "callback"

    def _judge(self, trial: Trial, found: Outcome | Mishap) -> Outcome | None:
        """The outcome to record, if any. Without one, the trial stays pending."""
        try:
            outcome = found if isinstance(found, Outcome) else self._after_mishap(trial, found)
            if outcome is None or (self._interrupts.requested and outcome.status != "ok"):
                return None  # The same Ctrl-C may have hit a program that the function ran.
            self._watch.check(trial, outcome)
        except ResultError as error:
            self._stop(str(error), trial, error.__cause__)
            return None
        except RuntimeWarning as warning:  # the user has made warnings errors
            self._stop(str(warning), trial, warning)
        return outcome

    def _after_mishap(self, trial: Trial, mishap: Mishap) -> Outcome | None:
        if mishap.kind == "mistake":
            raise ResultError(mishap.message) from mishap.cause
        if mishap.kind == "timeout":
            return failure(trial, mishap.message, self._desk.terms)
        self._setbacks[trial.id] += mishap.kind == "retry"
        if self._setbacks[trial.id] > self._retries:
            return Outcome("lost", error=mishap.message)
        self._due.append([trial])
        return None

    def _stop(self, message: str, trial: Trial | None, cause: BaseException | None) -> None:
        """Start nothing more, and raise once the trials that are running have been kept."""
        if self._error is None:
            self._reason, self._error = "error", TrialError(message, self._study, trial)
            self._error.__cause__ = cause


def _crew(
    simulate: Simulate,
    workers: int | None,
    executor: Executor | None,
    timeout: float | None,
    interrupts: Interrupts,
) -> Crew:
    size = 1 if workers is None else check_count("workers", workers, least=1)
    timeout = None if timeout is None else check_positive("timeout", timeout)
    if executor is not None:
        if workers is None or not hasattr(executor, "submit"):
            raise TypeError(
                "executor must be an Executor, and workers how many trials it runs at once"
            )
        return ExecutorCrew(simulate, executor, size, timeout)
    if size == 1 and timeout is None:
        return Inline(simulate, interrupts)
    from krigo.study.processes import ProcessCrew  # loky is slow to import

    return ProcessCrew(simulate, size, timeout)
