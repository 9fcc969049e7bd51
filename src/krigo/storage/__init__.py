"""Where a history is kept: in memory, or in an SQLite file."""

from krigo.storage.database import Database, StorageError
from krigo.storage.storage import Change, FileStorage, Storage, open_storage

__all__ = ["Change", "Database", "FileStorage", "Storage", "StorageError", "open_storage"]
