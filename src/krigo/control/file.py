"""A policy's file: SQLite, with a row of plain arrays for each date that is solved."""

import io
import json
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from krigo.arrays import Floats
from krigo.control.approximation import Approximation, Arrays, approximation_from_arrays
from krigo.control.process import Process
from krigo.control.rollout import DecisionRule
from krigo.control.stage import Solved
from krigo.control.stopping import Stopping
from krigo.control.surfaces import Surfaces
from krigo.storage.database import Database

FORMAT_VERSION = 2
_SCHEMA = [
    "CREATE TABLE heading (data TEXT NOT NULL)",
    """CREATE TABLE dates (
        date INTEGER PRIMARY KEY, transitions INTEGER NOT NULL, arrays BLOB NOT NULL)""",
]

_DIFFERENCES = {"fingerprint": "a problem that behaves differently", "timed": "another time limit"}

Metadata = dict[str, Any]


class Stage(NamedTuple):
    solved: Solved | None  # None if there has been no choice to make from this date on
    value: Approximation | None
    extent: Floats  # (2, columns): between which values nearly all the pilot's states lay
    transitions: int  # simulated for this date and all later ones

    @property
    def surfaces(self) -> Surfaces | None:
        """Those of a date that was solved by regression."""
        rule = self.solved and self.solved.rule
        return rule.differences if rule and isinstance(rule.differences, Surfaces) else None


class PolicyFile:
    def __init__(self, path: str | PathLike[str], *, create: bool) -> None:
        self._database = Database(path, FORMAT_VERSION, "policy")
        if create:
            self._database.create(_SCHEMA)
        self._database.check()

    def metadata(self) -> Metadata | None:
        with self._database.transaction() as connection:
            row = connection.execute("SELECT data FROM heading").fetchone()
        return None if row is None else dict(json.loads(row[0]))

    def resume(self, process: Process, metadata: Metadata) -> dict[int, Stage]:
        """The dates solved so far, if the file is new or was begun under the same metadata."""
        metadata = outline(process) | metadata
        with self._database.transaction(write=True) as connection:
            if connection.execute("SELECT data FROM heading").fetchone() is None:
                connection.execute("INSERT INTO heading VALUES (?)", [json.dumps(metadata)])
        return self.records(process, metadata)

    def records(self, process: Process, metadata: Metadata | None = None) -> dict[int, Stage]:
        stored = self.metadata() or {}
        for name, given in (metadata or outline(process)).items():
            if stored.get(name) != given:
                what = f"{name}={stored.get(name)!r}, not {given!r}"
                what = _DIFFERENCES.get(name, what)
                raise ValueError(f"{self._database.path} was solved with {what}. It is unchanged.")
        with self._database.transaction() as connection:
            rows = connection.execute("SELECT * FROM dates").fetchall()
        return {date: _read(blob, transitions) for date, transitions, blob in rows}

    def add(self, date: int, record: Stage) -> None:
        with self._database.transaction(write=True) as connection:
            row = date, record.transitions, _blob(record)
            if connection.execute("INSERT OR IGNORE INTO dates VALUES (?, ?, ?)", row).rowcount:
                # Rows of an earlier format are valid as they stand, so this is all of a migration.
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def outline(process: Process) -> Metadata:
    """What a problem must share with the one that was solved, for the policy to apply to it."""
    return {
        "dates": process.dates,
        "actions": list(process.actions),
        "state": list(process.names),
        "start": [column.item(0) for column in process.columns(process.origin[None]).values()],
        "wait": process.wait if isinstance(process, Stopping) else None,
    }


def _blob(record: Stage) -> bytes:
    arrays: Arrays = {"extent": record.extent}
    if record.solved is not None:
        (pairs, differences), kernels = record.solved
        arrays |= {"pairs": np.array(pairs), "kernels": kernels}
        arrays |= {f"rule.{name}": array for name, array in differences.to_arrays().items()}
    if record.value is not None:
        arrays |= {f"value.{name}": array for name, array in record.value.to_arrays().items()}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _read(blob: bytes, transitions: int) -> Stage:
    with np.load(io.BytesIO(blob), allow_pickle=False) as file:
        arrays = dict(file)

    def part(prefix: str) -> Arrays:
        return {
            name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)
        }

    solved, rule, value = None, part("rule."), part("value.")
    if rule:
        pairs = [(i, j) for i, j in arrays["pairs"].tolist()]
        surfaces = approximation_from_arrays(rule) if pairs else Surfaces.from_arrays(rule)
        solved = Solved(DecisionRule(pairs, surfaces), arrays["kernels"])
    return Stage(
        solved, approximation_from_arrays(value) if value else None, arrays["extent"], transitions
    )
