"""Where a history is kept: in memory, or in a file that several processes may share."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from os import PathLike

from krigo.space import Params, Space
from krigo.storage.database import Database, StorageError
from krigo.storage.format import (
    FORMAT_VERSION,
    SCHEMA,
    Row,
    Settings,
    outcome_row,
    read_outcome,
    read_trial,
    trial_row,
    with_ruled_out,
)
from krigo.storage.lock import RunnerLock, is_locked, remove_stale_locks
from krigo.storage.resuming import (
    check_same_study,
    check_still_fits,
    earlier_values,
    with_dropped_choices,
)
from krigo.trials.history import History
from krigo.trials.trial import Outcome, Trial


@dataclass
class Change:
    """What one transaction adds."""

    settings: list[tuple[float, Settings]] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    outcomes: list[tuple[int, Outcome]] = field(default_factory=list)
    # A trial, and the runner that takes it up; "" when that runner hands it back unfinished.
    claims: list[tuple[int, str]] = field(default_factory=list)


class Storage:
    """A history in memory."""

    def __init__(self) -> None:
        self.history = History()
        self.settings: list[tuple[float, Settings]] = []  # each with when it began to hold
        self.unsaved: Settings | None = None  # kept with the next change, so a look writes nothing
        self.claims: dict[int, list[str]] = {}
        self._runners: set[str] = set()
        self.lock = threading.RLock()  # held to change the history, or to work from it

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, lock=threading.RLock())

    @property
    def current_settings(self) -> Settings:
        return self.unsaved or self.settings[-1][1]

    def refresh(self) -> History:
        """The history, with whatever other processes have added."""
        return self.history

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Change]:
        """Decide on a change against the current history, and have all of it kept or none."""
        with self.lock:
            change = Change()
            yield change
            self._apply(change)
            self.unsaved = None if change.settings else self.unsaved

    @contextmanager
    def running(self, runner: str) -> Iterator[None]:
        """Show that a runner is alive."""
        self._runners.add(runner)
        try:
            yield
        finally:
            self._runners.remove(runner)

    def is_running(self, runner: str) -> bool:
        return runner in self._runners

    def connected(self) -> AbstractContextManager[object]:
        """Wrap several reads and writes in this, to make them cheaper."""
        return nullcontext()

    def _apply(self, change: Change) -> None:
        self.settings += change.settings
        for trial in change.trials:
            self.history.open(trial)
        if self.settings and (change.settings or change.trials):
            trials = self.history.trials.values() if change.settings else change.trials
            _fill_in(trials, earlier_values(data for _, data in self.settings))
        for number, outcome in change.outcomes:
            self.history.record(number, outcome)
        for number, runner in change.claims:
            self.claims.setdefault(number, []).append(runner)


class FileStorage(Storage):
    """A history in an SQLite file. Memory follows the file, and only after a commit."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        super().__init__()
        self._database = Database(path, FORMAT_VERSION)
        self.path = self._database.path
        if create:
            self._database.create(SCHEMA)
        self._database.check()
        self._outcomes = self._claims = 0  # how many rows have been read
        self._version: object = None

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_version": None}

    def refresh(self) -> History:
        if not self.path.exists():  # the results are still in hand, though none can be added
            return self.history
        with self.lock, self._database.transaction() as connection:
            self._catch_up(connection)
        return self.history

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[Change]:
        with (
            super().writing() as change,
            self._database.transaction(write=True, durable=durable) as connection,
        ):
            self._catch_up(connection)
            if self.settings and self.unsaved == self.settings[-1][1]:  # by another process
                self.unsaved = None
            yield change
            if self.unsaved and not change.settings and (change.trials or change.outcomes):
                change.settings.append((time.time(), self.unsaved))
            for table, new in {
                "settings": [(None, when, json.dumps(data)) for when, data in change.settings],
                "trials": [trial_row(trial, time.time()) for trial in change.trials],
                "outcomes": [outcome_row(*told) for told in change.outcomes],
                "claims": [(None, *claim) for claim in change.claims],
            }.items():
                if new:
                    marks = ", ".join("?" * len(new[0]))
                    connection.executemany(f"INSERT INTO {table} VALUES ({marks})", new)

    @contextmanager
    def running(self, runner: str) -> Iterator[None]:
        with self.connected():
            # Within a write, so that no other runner sweeps our lock away before we hold it.
            with self.writing(durable=False) as change:
                change.settings += [(time.time(), self.unsaved)] if self.unsaved else []
                remove_stale_locks(self.path)
                lock = RunnerLock(self.path, runner)
            try:
                yield
            finally:
                lock.release()

    def is_running(self, runner: str) -> bool:
        return is_locked(self.path, runner)

    def connected(self) -> AbstractContextManager[object]:
        return self._database.connected()

    def _apply(self, change: Change) -> None:
        super()._apply(change)
        self._outcomes += len(change.outcomes)
        self._claims += len(change.claims)

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        def after(table: str, last: int) -> list[Row]:
            query = f"SELECT * FROM {table} WHERE rowid > ? ORDER BY rowid"
            return connection.execute(query, [last]).fetchall()

        # This number changes only when another connection commits.
        version = connection, connection.execute("PRAGMA data_version").fetchone()
        if version == self._version:
            return
        self._check_not_replaced(connection)
        try:
            change = Change(
                [
                    (when, json.loads(data))
                    for _, when, data in after("settings", len(self.settings))
                ],
                [read_trial(row) for row in after("trials", self.history.next_id - 1)],
                [read_outcome(row) for row in after("outcomes", self._outcomes)],
                [(trial, runner) for _, trial, runner in after("claims", self._claims)],
            )
        except (ValueError, KeyError, TypeError) as error:
            raise StorageError(f"{self.path} is damaged; restore it from a copy") from error
        self._apply(change)
        self._version = version
        if self.unsaved and change.settings and "ruled_out" in (space := self.unsaved["space"]):
            theirs = change.settings[-1][1]["space"].get("ruled_out", [])
            space["ruled_out"] += [point for point in theirs if point not in space["ruled_out"]]

    def _check_not_replaced(self, connection: sqlite3.Connection) -> None:
        began, trials, outcomes = connection.execute(
            "SELECT (SELECT time FROM settings WHERE revision = 1), "
            "(SELECT ifnull(max(id) + 1, 0) FROM trials), "
            "(SELECT ifnull(max(revision), 0) FROM outcomes)"
        ).fetchone()
        if self.settings and began != self.settings[0][0]:
            raise StorageError(f"{self.path} has been replaced by another study")
        if trials < self.history.next_id or outcomes < self._outcomes:
            raise StorageError(f"{self.path} has been replaced by an older copy: open it again")


def open_storage(
    path: str | PathLike[str], space: Space, given: Settings, *, keep_seed: bool
) -> tuple[FileStorage, Space]:
    """The storage under the given settings, and the space with any tried choices that it dropped.

    With `keep_seed`, a stored seed stays.
    """
    storage = FileStorage(path, create=True)
    storage.refresh()
    if not storage.settings:
        with storage.writing() as change:
            first = with_ruled_out(given, space, ())
            change.settings += [] if storage.settings else [(time.time(), first)]
    stored, trials = storage.current_settings, storage.history.trials.values()
    check_same_study(stored, given, storage.path)
    _fill_in(trials, space.earlier)
    space = with_dropped_choices(space, stored, trials)
    given = given | {"space": space.to_data()}
    check_still_fits(trials, space, storage.path)
    kept = {key: stored[key] for key in ("program", *["seed"] * keep_seed) if key in stored}
    given = with_ruled_out(given | kept, space, trials)
    storage.unsaved = None if given == stored else given
    return storage, space


def _fill_in(trials: Iterable[Trial], earlier: Params) -> None:
    """Give trials the variables that were added after them."""
    for trial in trials if earlier else ():
        trial.params.update(earlier | trial.params)
