"""Copy an SQLite file that may be in use, for a reader who may not write to it.

SQLite offers such a reader no safe way in. An ordinary connection makes side files that it cannot
remove and the owner cannot write, and `immutable=1` may read pages of two different commits.
"""

from pathlib import Path

_LOG_HEADER = 32  # bytes, which change whenever the log starts afresh


def log_of(path: Path) -> Path:
    return path.with_name(path.name + "-wal")


def try_copy(source: Path, target: Path) -> bool:
    """False if a writer came between, so that the file and its log might not belong together."""
    main, log = source.read_bytes(), _read_log(source)
    # A log that has only grown is fine: SQLite reads it up to its last whole commit.
    if log[:_LOG_HEADER] != _read_log(source, _LOG_HEADER) or main != source.read_bytes():
        return False
    target.write_bytes(main)
    log_of(target).write_bytes(log)
    return True


def _read_log(path: Path, size: int = -1) -> bytes:
    try:
        with log_of(path).open("rb") as file:
            return file.read(size)
    except FileNotFoundError:  # the last connection removes it
        return b""
