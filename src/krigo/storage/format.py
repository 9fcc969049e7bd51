"""The study file's tables, and trials and outcomes as their rows. Rows are only ever added."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from krigo.plain import pack, unpack
from krigo.trials.trial import Moments, Outcome, Trial

FORMAT_VERSION = 1
SCHEMA = [
    """CREATE TABLE settings (
        revision INTEGER PRIMARY KEY, time REAL NOT NULL, data TEXT NOT NULL)""",
    """CREATE TABLE trials (
        id INTEGER PRIMARY KEY, params TEXT NOT NULL, alternatives TEXT NOT NULL,
        replicates INTEGER NOT NULL, origin TEXT NOT NULL, paired INTEGER NOT NULL,
        seed INTEGER NOT NULL, asked REAL NOT NULL)""",
    """CREATE TABLE outcomes (
        revision INTEGER PRIMARY KEY, trial INTEGER NOT NULL REFERENCES trials,
        status TEXT NOT NULL, count INTEGER, outputs TEXT, mean TEXT, comoment TEXT,
        error TEXT NOT NULL, dropped INTEGER NOT NULL, notes TEXT NOT NULL,
        seconds REAL, finished REAL NOT NULL)""",
    """CREATE TABLE claims (
        revision INTEGER PRIMARY KEY, trial INTEGER NOT NULL REFERENCES trials,
        runner TEXT NOT NULL)""",
]

Row = tuple[Any, ...]


def trial_row(trial: Trial, asked: float) -> Row:
    params = {name: pack(value) for name, value in trial.params.items()}
    texts = json.dumps(params), json.dumps(trial.alternatives)
    return trial.id, *texts, trial.replicates, trial.origin, trial.paired, trial.seed, asked


def read_trial(row: Row) -> Trial:
    number, params, alternatives, replicates, origin, paired, seed, _ = row
    names = tuple(_value(alternatives))
    return Trial(number, _fields(params), names, replicates, origin, bool(paired), seed)


def outcome_row(trial: int, outcome: Outcome) -> Row:
    moments: Row = (None,) * 4
    if (own := outcome.moments) is not None:
        moments = own.count, json.dumps(own.outputs), _text(own.mean), _text(own.comoment)
    # A message may quote a file name that is not valid text.
    error = outcome.error.encode(errors="backslashreplace").decode()
    notes = json.dumps({name: _note(value) for name, value in outcome.notes.items()})
    details = outcome.dropped, notes, outcome.seconds, outcome.finished
    return None, trial, outcome.status, *moments, error, *details


def read_outcome(row: Row) -> tuple[int, Outcome]:
    _, trial, status, count, outputs, mean, comoment, error, dropped, notes, seconds, finished = row
    moments = None
    if count is not None:
        moments = Moments(
            tuple(_value(outputs)), count, np.array(_value(mean)), np.array(_value(comoment))
        )
    return trial, Outcome(
        status, moments, error, dropped, _fields(notes), seconds, finished=finished
    )


def _text(value: Any) -> str:
    return json.dumps(pack(value))


def _value(text: str) -> Any:
    return unpack(json.loads(text))


def _note(value: Any) -> Any:
    """No note may cost a run its result, be it circular or without a working repr."""
    try:
        return json.loads(json.dumps(pack(value, _nearest_plain)))
    except Exception:
        return f"<{type(value).__name__}>"


def _nearest_plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return pack(dict(value), _nearest_plain)
    if isinstance(value, tuple):
        return pack(tuple(value), _nearest_plain)
    return os.fsdecode(value) if isinstance(value, str | os.PathLike) else repr(value)


def _fields(text: str) -> dict[str, Any]:
    return {name: unpack(value) for name, value in json.loads(text).items()}
