"""Whether a runner is alive: it holds a lock beside the study, which its death releases at once.

The lock is SQLite's own on an empty file. That works alike on every system, tells threads apart,
and is not inherited by the processes that a user's function starts.
"""

import glob
import sqlite3
from contextlib import closing
from pathlib import Path

from krigo.storage.database import connect


def _file(study: Path, runner: str) -> Path:
    return study.with_name(f"{study.name}-runner-{runner}")


def _take(file: Path, mode: str, patience: float) -> sqlite3.Connection:
    connection = connect(file, f"mode={mode}", patience)
    try:
        connection.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


class RunnerLock:
    def __init__(self, study: Path, runner: str) -> None:
        self._file = _file(study, runner)
        self._connection = _take(self._file, "rwc", 10)

    def release(self) -> None:
        self._connection.close()
        self._file.unlink(missing_ok=True)


def is_locked(study: Path, runner: str) -> bool:
    try:
        with closing(_take(_file(study, runner), "rw", 0)):
            return False
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY


def remove_stale_locks(study: Path) -> None:
    """Remove the lock files that dead runners left."""
    for file in study.parent.glob(glob.escape(_file(study, "").name) + "[0-9a-f]" * 16):
        if not is_locked(study, file.name[-16:]):
            file.unlink(missing_ok=True)
