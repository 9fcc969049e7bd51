"""What a study file holds: its settings, trials and outcomes as plain rows, only ever added."""

import json
import os
from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from krigo.plain import pack, unpack
from krigo.space import Space
from krigo.trials.goal import Goal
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

_BATCHES = "sums by batch"  # the note that holds them

Row = tuple[Any, ...]
Settings = dict[str, Any]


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
    batches = {} if own is None or own.batches is None else {_BATCHES: own.batches}
    notes = json.dumps({name: _note(value) for name, value in {**outcome.notes, **batches}.items()})
    details = outcome.dropped, notes, outcome.seconds, outcome.finished
    return None, trial, outcome.status, *moments, error, *details


def read_outcome(row: Row) -> tuple[int, Outcome]:
    _, trial, status, count, outputs, mean, comoment, error, dropped, notes, seconds, finished = row
    moments, notes = None, _fields(notes)
    if count is not None:
        batches = np.array(notes.pop(_BATCHES)) if _BATCHES in notes else None
        arrays = np.array(_value(mean)), np.array(_value(comoment)), batches
        moments = Moments(tuple(_value(outputs)), count, *arrays)
    return trial, Outcome(status, moments, error, dropped, notes, seconds, finished=finished)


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


def settings_of(space: Space, goal: Goal[Any], budget: int | None, seed: int) -> Settings:
    functions: list[str] = []

    def without_functions(value: Any, name: str) -> Any:
        if not isinstance(value, dict):
            return value
        functions.extend(f"{name}{key}" for key, item in value.items() if callable(item))
        kept = {key: item for key, item in value.items() if not callable(item)}
        return {key: without_functions(item, f"{name}{key}.") for key, item in kept.items()}

    options = pack(without_functions(goal.to_data(space), ""), _plain_option)
    return {
        "space": space.to_data(),
        "goal": {name: pack(value, _plain_option) for name, value in goal.identity.items()},
        "options": options,
        "functions": functions,
        "budget": budget,
        "seed": seed,
    }


def goal_data(settings: Settings) -> tuple[str, dict[str, Any]]:
    """The goal's kind and its options, less those that were functions."""
    return settings["goal"]["kind"], unpack(settings["options"])


def missing_functions(settings: Settings) -> list[str]:
    return [*settings["functions"], *["a known constraint"] * settings["space"]["functions"]]


def _plain_option(value: Any) -> Any:
    """Options may come in any mapping or sequence, and names as members of a string enum."""
    if isinstance(value, str):
        return str.__str__(value)
    if hasattr(value, "items"):
        return pack(dict(value.items()), _plain_option)
    return pack(list(value), _plain_option) if isinstance(value, Iterable) else float(value)


def with_ruled_out(settings: Settings, space: Space, trials: Iterable[Trial]) -> Settings:
    """With these trials' points noted too, unless they are known to meet the constraints.

    A loaded study lacks the constraints that were functions, but must not recommend such a point.
    """
    stored = settings["space"]
    if not stored["functions"] or (space.missing_constraints and "ruled_out" not in stored):
        return settings
    # A ranking recommends no point, and keeps allowed draws among its options instead.
    points = [trial.params for trial in trials if settings["goal"]["kind"] != "rank"]
    x = np.reshape([space.encode_point(point) for point in points], (-1, space.dimension))
    is_out = (~space.contains(x) & space.at_last_level(x)) | bool(space.missing_constraints)
    found = [*stored.get("ruled_out", []), *map(pack, compress(points, is_out))]
    return settings | {"space": stored | {"ruled_out": found}}
