"""An SQLite file that is known to be ours, with transactions and clear errors."""

import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path, PurePath
from urllib.parse import quote_from_bytes

from krigo.storage.snapshot import log_of, try_copy

_APPLICATION_IDS = {"study": int.from_bytes(b"krig"), "policy": int.from_bytes(b"krip")}
_PATIENCE = 60.0  # seconds to wait for another process's transaction


class StorageError(OSError):
    """A file could not be read or written. It is as it was before."""


def connect(path: PurePath, query: str, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{uri_of(path)}?{query}", timeout=timeout, isolation_level=None, uri=True
    )


def uri_of(path: PurePath) -> str:
    """SQLite takes no host, so a Windows share goes into the URI's path."""
    name = path.as_posix()
    return "file://" + quote_from_bytes(os.fsencode(name if name[0] == "/" else f"/{name}"), "/:")


class Database:
    """Connected only while in use, so that at rest all is in the one file."""

    def __init__(self, path: str | os.PathLike[str], version: int, kind: str = "study") -> None:
        self.path = Path(path).expanduser().resolve()
        self._version, self._kind = version, kind
        self._inodes: dict[int, int] = {}  # of the file that each connection opened
        self._connections: dict[int, sqlite3.Connection] = {}  # by thread

    def create(self, schema: list[str]) -> None:
        """Make the tables, unless they are there. A kill at any moment leaves none or all."""
        with self._explained(), self._opened("rwc") as connection:
            if self._is_ours(connection):
                return
            self._use_log(connection)
            connection.execute("BEGIN IMMEDIATE")
            if not self._is_ours(connection):
                for statement in schema:
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {_APPLICATION_IDS[self._kind]}")
                connection.execute(f"PRAGMA user_version = {self._version}")
            connection.execute("COMMIT")

    def check(self) -> None:
        """Refuse a file that is missing, foreign, newer or damaged, without writing to it."""
        if not self.path.exists():
            raise FileNotFoundError(f"there is no file {self.path}")
        with self.transaction() as connection:
            if not self._is_ours(connection):
                raise StorageError(f"{self.path} is empty")
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            (page,) = connection.execute("PRAGMA page_size").fetchone()
            # A full disk can leave half a page, which is harmless while the log has all of it.
            if verdict != "ok" or (self.path.stat().st_size % page and not self._has_log()):
                raise StorageError(f"{self.path} is damaged or cut short; restore it from a copy")

    @contextmanager
    def connected(self) -> Iterator[sqlite3.Connection]:
        """Hold one connection for all the transactions inside."""
        thread = threading.get_ident()
        if thread in self._connections:
            yield self._connections[thread]
            return
        with ExitStack() as stack:
            with self._explained():
                connection = stack.enter_context(self._opened("rw"))
            self._inodes[thread] = self.path.stat().st_ino
            self._connections[thread] = connection
            stack.callback(self._connections.pop, thread)
            yield connection

    @contextmanager
    def transaction(
        self, *, write: bool = False, durable: bool = True
    ) -> Iterator[sqlite3.Connection]:
        """Any commit survives a kill. A durable one has also reached the disk."""
        with self.connected() as connection, self._explained():
            if write:
                self._check_still_there(connection)
                # On macOS, only a full sync reaches the disk itself.
                connection.executescript(
                    f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}; "
                    f"PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 0"
                )
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with connection:
                yield connection
            if write and durable:
                self._checkpoint(connection)

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        """A reader who may not write gets a copy of the file as it is now."""
        # Another process may create the file meanwhile, so its existence is tested first.
        if not self.path.is_file() or all(
            os.access(place, os.W_OK) for place in (self.path, self.path.parent)
        ):
            with closing(connect(self.path, f"mode={mode}", _PATIENCE)) as connection:
                yield connection
            return
        with tempfile.TemporaryDirectory() as folder:
            copy, deadline = Path(folder, "copy"), time.monotonic() + _PATIENCE
            while not try_copy(self.path, copy):
                if time.monotonic() > deadline:
                    raise StorageError(f"{self.path} changes too often to be read just now")
            with closing(connect(copy, "mode=ro", 0)) as connection:
                yield connection

    def _has_log(self) -> bool:
        with suppress(FileNotFoundError):
            return log_of(self.path).stat().st_size > 0
        return False

    def _is_ours(self, connection: sqlite3.Connection) -> bool:
        """False for a file that is still empty; an error for any that is not ours to read."""
        owner, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (owner or tables or self.path.stat().st_size % 512):
            return False
        if owner in _APPLICATION_IDS.values() and owner != _APPLICATION_IDS[self._kind]:
            other = "policy: use Policy.load" if self._kind == "study" else "study: use krigo.load"
            raise StorageError(f"{self.path} is not of a {self._kind}, but of a {other}")
        if owner != _APPLICATION_IDS[self._kind]:
            raise StorageError(f"{self.path} is not a krigo file")
        if version > self._version:
            raise StorageError(
                f"{self.path} has format version {version}, newer than the {self._version} that "
                f"this krigo reads: upgrade krigo"
            )
        return True

    def _use_log(self, connection: sqlite3.Connection) -> None:
        """A write-ahead log makes commits cheap, and readers never wait for a writer."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                # This one statement does not wait for another process by itself.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _checkpoint(self, connection: sqlite3.Connection) -> None:
        """Bring the main file up to date, so that a copy of it alone is whole."""
        # The commit is safe in the log already, so a full disk here must not pass for its failure.
        with suppress(sqlite3.OperationalError), self._opened("rw") as guard:
            # SQLite before 3.51.3 can lose a commit that is made during a checkpoint. So another
            # connection holds the write lock meanwhile.
            guard.execute("BEGIN IMMEDIATE")
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _check_still_there(self, connection: sqlite3.Connection) -> None:
        if not self.path.exists() or self.path.stat().st_ino != self._inodes[threading.get_ident()]:
            # The log keeps its old name, so a renamed file needs all that is in it.
            connection.execute("PRAGMA wal_checkpoint(FULL)")
            raise StorageError(f"{self.path} has been moved, replaced or deleted")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            cause = {
                sqlite3.SQLITE_NOTADB: "is not a krigo file",
                sqlite3.SQLITE_CORRUPT: "is damaged or cut short; restore it from a copy",
                sqlite3.SQLITE_CANTOPEN: "cannot be opened: is it a file, in a writable folder?",
                sqlite3.SQLITE_IOERR: "could not be read or written: is the disk full?",
            }.get(code, f"could not be used: {error}")
            raise StorageError(f"{self.path} {cause}") from error
