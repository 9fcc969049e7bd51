"""`Study`: ask for trials, tell their results, and read the answer."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack, overload

from krigo.checks import check_count, check_options
from krigo.execution.options import RunOptions
from krigo.execution.simulators import Functions, Simulate, Simulators
from krigo.space import Params, Space, SpaceLike, Table, as_space
from krigo.storage.database import StorageError
from krigo.storage.format import (
    goal_data,
    missing_functions,
    settings_of,
    with_ruled_out,
)
from krigo.storage.storage import Change, FileStorage, Storage, open_storage
from krigo.study.entries import Conflict, Entry, as_table, read_past, timed
from krigo.study.importing import EntryImporter
from krigo.study.queue import TrialQueue
from krigo.study.recorder import ImportStatus, Recorder
from krigo.study.runner import Runner, RunStopped
from krigo.study.tables import Imported, Rows, import_rows
from krigo.trials.goal import Goal, Strategy, check_imported_sites, check_sites
from krigo.trials.history import History
from krigo.trials.results import read_told
from krigo.trials.table import table_of, trials_table
from krigo.trials.trial import PENDING, Name, Trial

if TYPE_CHECKING:
    import pandas as pd

    from krigo.study.result import Result

R = TypeVar("R", bound="Result")
_log = logging.getLogger("krigo")


class Finished(Exception):
    """The study has no further trial to give."""


class TrialError(RuntimeError):
    """An error stopped the run. `study` holds every result so far, and can be run again."""

    def __init__(self, reason: str, study: "Study[Any]", trial: Trial | None) -> None:
        super().__init__(f"{reason}\nThe results so far are in this error's .study.")
        self.reason, self.study, self.trial = reason, study, trial

    def __reduce__(self) -> tuple[Any, ...]:
        # A study holds the user's functions, so only the message can leave this process.
        return RuntimeError, self.args


class Study(Generic[R]):
    """A goal over a space, with all the trials made towards it.

    Args:
        space: The variables, as a dict or a `Space`; None for a ranking without inputs.
        goal: What to learn, such as `Minimize()` or `Rank(["wait", "act"])`.
        budget: The study's total number of samples. Without one, it goes on as long as asked.
        seed: Decides all that is random. Without one, a fresh seed is drawn and kept.
        path: A file to keep the study in. If it exists, the study goes on from there, and the
            settings given here replace the stored ones once something is asked, told or run.
    """

    def __init__(
        self,
        space: SpaceLike | None,
        goal: Goal[R],
        *,
        budget: int | None = None,
        seed: int | None = None,
        path: str | PathLike[str] | None = None,
    ) -> None:
        budget = None if budget is None else check_count("budget", budget, least=1)
        own_seed = secrets.randbits(31) if seed is None else check_count("seed", seed, least=0)
        space = goal.trial_spec.whole_space(as_space(space))
        self._set_up(Storage(), space, goal, budget, own_seed)
        if path is None:
            return
        # All that can be refused has been by now, so a mistake leaves no file behind.
        given = settings_of(self.space, goal, budget, own_seed)
        storage, space = open_storage(path, self.space, given, keep_seed=seed is None)
        self._set_up(storage, space, goal, budget, storage.current_settings["seed"])

    @classmethod
    def reopen(
        cls, path: str | PathLike[str], read_goal: Callable[[str, dict[str, Any]], Goal[R]]
    ) -> "Study[R]":
        """The study in a file, as it was last set up; `krigo.load` knows how to read its goal."""
        storage = FileStorage(path, create=False)
        storage.refresh()
        if not storage.settings:
            raise StorageError(f"{storage.path} is empty")
        stored, study = storage.settings[-1][1], cls.__new__(cls)
        try:
            space, goal = Space.from_data(stored["space"]), read_goal(*goal_data(stored))
        except (KeyError, TypeError, ValueError) as error:
            raise StorageError(
                f"{storage.path} has settings that this krigo does not know ({error}): "
                "upgrade krigo"
            ) from error
        study._set_up(storage, space, goal, stored["budget"], stored["seed"])
        study._missing = missing_functions(stored)
        return study

    def _set_up(
        self, storage: Storage, space: Space, goal: Goal[R], budget: int | None, seed: int
    ) -> None:
        self.space, self.goal, self.budget, self.seed = space, goal, budget, seed
        self.path = storage.path if isinstance(storage, FileStorage) else None
        self._spec = goal.trial_spec
        self._spec.check_names(space)
        self.measured = self._spec.measured_in(space)  # what a run must give
        self._strategy: Strategy[R] = goal.strategy(space, budget, seed)
        self._storage = storage
        self._queue = TrialQueue(storage, space, self.measured, self._strategy, seed, self._spec)
        self._missing: list[str] = []

    @property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial and alternative."""
        return trials_table(self.history, self.space, self._spec)

    @property
    def superseded(self) -> "pd.DataFrame":
        """The results that were corrected or withdrawn since, oldest first for each trial."""
        history = self.history
        past = [(history.trials[i], o) for i, own in history.superseded.items() for o in own]
        return table_of(past, self.space, self._spec)

    @property
    def settings(self) -> list[tuple[float, dict[str, Any]]]:
        """Each set of settings that a study in a file has had, with the time when it began."""
        self._storage.refresh()
        return list(self._storage.settings)

    @property
    def history(self) -> History:
        """Every trial and outcome so far, as objects; later ones leave it as it is."""
        with self._storage.lock:
            return self._storage.refresh().snapshot()

    @property
    def pending(self) -> list[Trial]:
        """The trials asked for and not yet told."""
        with self._storage.lock:
            return [trial.copy() for trial in self._storage.refresh().pending.values()]

    @property
    def spent(self) -> float:
        """How much of the budget is used, pending trials included."""
        return self._spec.spent(self._storage.refresh())

    @property
    def stop_reason(self) -> str | None:
        """Why the study asks for no more trials, or None while it does."""
        return self._queue.stop_reason()

    @overload
    def ask(self, *, context: Params | None = None) -> Trial: ...
    @overload
    def ask(self, count: int, *, context: Params | None = None) -> list[Trial]: ...
    def ask(
        self, count: int | None = None, *, context: Params | None = None
    ) -> Trial | list[Trial]:
        """The next trial, or a list of up to `count` that complement each other.

        When the study is finished the list is empty, and a single ask raises `Finished`.
        `context` gives values that the world has set, for some of the goal's context variables.
        """
        self._require_functions()
        wanted = 1 if count is None else check_count("count", count, least=0)
        if self.budget is None:  # nothing else would cut an absurd count short
            check_sites(wanted, self.space, self._spec)
        with self._storage.connected():
            trials = [trial.copy() for trial in self._queue.ask(wanted, context=context)]
        if count is not None:
            return trials
        if not trials:
            raise Finished(f"the study is finished: {self.stop_reason}")
        return trials[0]

    def tell(self, trial: Trial | int, value: Any, *, seconds: float | None = None) -> None:
        """Record the result of a trial, given as itself or by its id.

        `value` is a number, an array with one for each replicate, or a dict of named outputs in
        those forms. For a trial of several alternatives, it is a dict of such values by name.
        A failed run is told as NaN, None or its exception. `seconds` is how long it ran. Telling
        the same result again changes nothing.
        """
        with self._storage.writing() as change:
            trial = self._find(trial)
            news = self._queue.new_records(
                trial.id, timed(read_told(trial, value, self.measured), seconds)
            )
            if news is None:
                withdrawn = self._storage.history.outcomes[trial.id].status == "withdrawn"
                state = "was withdrawn" if withdrawn else "already has another result"
                raise ValueError(f"trial {trial.id} {state}; to give it this one, use `correct`")
            change.outcomes = news

    def correct(self, trial: Trial | int, value: Any) -> None:
        """Replace a trial's result. The old one stays in `superseded`."""
        with self._storage.writing() as change:
            trial = self._find(trial)
            seconds = self._storage.history.outcomes.get(trial.id, PENDING).seconds
            outcome = timed(read_told(trial, value, self.measured), seconds)
            change.outcomes = [self._queue.record_of(trial, outcome)]

    def withdraw(self, trials: Trial | int | Iterable[Trial | int], reason: str = "") -> None:
        """Take trials back: they then use no budget and teach nothing."""
        if not isinstance(reason, str):
            raise TypeError(f"reason must be text, not {reason!r}; give several trials as a list")
        given = trials if isinstance(trials, Iterable) else [trials]
        with self._storage.lock:
            self._storage.refresh()
            numbers = [self._find(trial).id for trial in given]
        self._queue.withdraw(numbers, reason)

    def add(
        self,
        params: Mapping[str, Any],
        value: Any,
        alternative: Name = "",
        *,
        seconds: float | None = None,
    ) -> Trial:
        """Record a result from elsewhere: one sample, or an array of replicates."""
        proposal, outcome, _ = read_past(params, value, alternative, self.space, self.measured)
        with self._importing() as recorder:
            return recorder.add(proposal, timed(outcome, seconds)).copy()

    def add_table(
        self, table: Table, *, source: str | None = None, correct: bool = False, new: bool = False
    ) -> Imported:
        """Record results from elsewhere: all of them, or none if one is refused.

        It returns how many rows were added, and how many were known.

        Args:
            table: A row for each sample, or for each mean with its `sd` and `replicates`. The
                columns are the variables, the outputs, and for a ranking the `alternative`.
            source: The table's name. The rows that it had before count once. Without a name, a
                table that begins with the whole of an earlier one continues that.
            correct: Replace the earlier rows that are now edited or missing. Otherwise they raise
                `Conflict`, as does an unnamed table that shares most rows with an earlier one.
            new: Add every row, and let the source stand for this table from now on.
        """
        rows = Rows(table, self.space, self.measured)
        try:
            imported = self.import_results([], rows, source=source, correct=correct, new=new)[1]
        except Conflict as error:
            named = f"source={source!r}, " * (source is not None)
            raise Conflict(
                f"{error}. Nothing was added. If it is the same table, corrected, call "
                f"add_table(table, {named}correct=True). If its results are new, pass "
                f"new=True, and from then on give each table a `source` of its own"
            ) from None
        # Where the study has decided by itself which table this is, the caller must hear of it.
        is_decided = source is None and imported.known
        _log.log(logging.WARNING if is_decided else logging.INFO, "%s", imported)
        if imported.copy_of:
            _log.warning("%r begins with all the rows of %s. Both count.", source, imported.copy_of)
        return imported

    def enter(
        self,
        entries: Sequence[Entry],
        *,
        source: str | None = None,
        correct: bool = False,
        dry_run: bool = False,
    ) -> list[ImportStatus]:
        """Record experiments as they were really run: all of them, or none if one is refused.

        It returns what became of each entry. One that is known is skipped, and one that
        contradicts the record raises `Conflict`, unless `correct` is set. Those without a trial
        are a table, as for `add_table`. `dry_run` keeps nothing.
        """
        planned = [entry for entry in entries if entry.trial is not None]
        past = [entry for entry in entries if entry.trial is None]
        table = as_table(past, self.measured)
        places = [entry.place or f"past run {i}" for i, entry in enumerate(past)]
        notes = [entry.runs[0].notes for entry in past]
        rows = Rows(table, self.space, self.measured, places.__getitem__, notes)
        told, imported = self.import_results(
            planned, rows, source=source, correct=correct, dry_run=dry_run
        )
        of_planned, of_past = iter(told), iter(imported.statuses)
        return [next(of_past if entry.trial is None else of_planned) for entry in entries]

    def import_results(
        self,
        entries: Sequence[Entry],
        rows: Rows,
        *,
        source: str | None,
        correct: bool = False,
        new: bool = False,
        dry_run: bool = False,
    ) -> tuple[list[ImportStatus], Imported]:
        """The entries of trials and the rows of a table, in one transaction."""
        if not (source is None or (isinstance(source, str) and source)):
            raise TypeError(f"source must be a name, such as 'monday', not {source!r}")
        with self._importing(correct=correct, dry_run=dry_run) as recorder:
            told = EntryImporter(recorder).enter(entries)
            batch = {entry.trial for entry in entries if entry.trial is not None}
            return told, import_rows(rows, recorder, source, batch, new=new)

    def run(self, functions: Functions, **options: Unpack[RunOptions]) -> R:
        """Run trials of the objective, or of a simulator for each alternative, until a stop.

        Args:
            functions: The objective, or a dict of simulators by name.
            time_limit: Start no trial after this many seconds.
            callback: A function of the result so far, or a list of them. True stops the run.
            progress: Whether to show a progress bar. By default, only on a terminal.
            workers: How many trials run at once: in local processes, without an executor.
            executor: Where to run them instead.
            timeout: Seconds after which a trial has failed.
            retries: Further attempts at a trial whose worker died, or that raised `Retry`.
            least_busy: Random trials bring the number of busy workers back up towards this.
        """
        check_options(options, RunOptions.__annotations__, "run")
        self._require_functions()
        return self.run_with(Simulators(functions, self.space.names, self.measured), **options)

    def run_with(
        self, simulate: Simulate, *, quiet: bool = False, **options: Unpack[RunOptions]
    ) -> R:
        """Like `run`, for one callable that takes a whole `Trial` and returns its `Outcome`.

        `quiet` leaves out the warning of a first failure, for a callable that reports its own.
        """
        self._require_functions()
        runner = Runner(self._queue, simulate, self.result, self.budget, quiet=quiet, **options)
        try:
            reason = runner.run()
        except RunStopped as stopped:
            raise TrialError(str(stopped), self, stopped.trial) from stopped.__cause__
        return self._strategy.conclude(self._storage.history.snapshot(), reason)

    def note_program(self, fingerprint: str) -> None:
        """Keep a digest of the external program that gives the results, with the settings."""
        if self._storage.current_settings.get("program") != fingerprint:
            self._storage.unsaved = self._storage.current_settings | {"program": fingerprint}

    def result(self) -> R:
        """The answer, from the results so far."""
        with self._storage.lock:
            reason = self.stop_reason
            result = self._strategy.conclude(self._storage.history.snapshot(), reason)
        result.missing_functions = self._missing
        return result

    def __repr__(self) -> str:
        history = self._storage.history
        told, pending = len(history.outcomes), len(history.pending)
        names = ", ".join(self.space.names) or "no inputs"
        return f"<Study of {names}: {told} trials told, {pending} pending>"

    @contextmanager
    def _importing(self, *, correct: bool = False, dry_run: bool = False) -> Iterator[Recorder]:
        with self._storage.writing() as kept:
            change = Change() if dry_run else kept
            yield Recorder(self._queue, change, correct=correct)
            storage = self._storage
            check_imported_sites(
                [*storage.history.trials.values()], change.trials, self.space, self._spec
            )
            if self.path and not dry_run:
                settings = with_ruled_out(storage.current_settings, self.space, change.trials)
                if settings != storage.current_settings:
                    change.settings.append((time.time(), settings))
                    self.space.rule_out(settings["space"]["ruled_out"])

    def _find(self, trial: Trial | int) -> Trial:
        if isinstance(trial, str | bool):
            raise TypeError(f"a trial is given as itself or by its id, a number, not {trial!r}")
        number = trial.id if isinstance(trial, Trial) else trial
        known = self._storage.history.trials.get(number)
        if known is None or (isinstance(trial, Trial) and trial.seed != known.seed):
            raise ValueError(f"trial {number} was not asked for by this study")
        return known

    def _require_functions(self) -> None:
        if self._missing:
            raise ValueError(
                f"new trials depend on functions, which a file cannot hold: "
                f"{', '.join(self._missing)}. Give them again with Study(space, goal, path=...)"
            )
