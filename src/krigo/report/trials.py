"""The trials as a table that a browser and a reader can take, and the failures by reason."""

import re
from collections import defaultdict

import pandas as pd

from krigo.optimize import Optimum
from krigo.optimize.modelled import ModelledResult
from krigo.report.content import Failure
from krigo.study.columns import with_objective_named
from krigo.study.result import Result
from krigo.study.summary import Table
from krigo.study.words import counted, listed, shown

_MOST_ROWS = 300
_LONGEST_CELL = 200
_REST = "The command “krigo export” gives them all."
_MOST_GROUPS = 12
_LONGEST_REASON = 300
_LONGEST_MESSAGE = 4000
_STATUS_WORDS = {"failed": "failed", "lost": "lost", "ok": "with dropped samples"}
# Messages that differ only in their numbers share a reason, unless the number is an exit code.
_NUMBER = re.compile(r"((?:code|status|signal) -?\d+)|[-+]?\d[\d.]*(?:e[-+]?\d+)?")
_TRACEBACK = "Traceback (most recent call last):"


def _detail(trials: pd.DataFrame, name: str) -> str:
    """The column of a detail, whose name gains underscores if a user's column has taken it."""
    return next(column for column in reversed(trials.columns) if column.rstrip("_") == name)


def list_optimum(optimum: Optimum) -> tuple[Table, str]:
    """The table, and what it leaves out."""
    trials, recommended = (
        optimum.measured_trials.copy(),
        optimum.recommended and optimum.recommended.trial,
    )
    for name, (low, high) in optimum.limits.items():
        if name in trials:
            values = pd.to_numeric(trials[name], errors="coerce")
            outside = (values < low) | (values > high)
            trials.loc[outside & (trials["status"] == "ok"), "status"] = "outside limits"
    note = ""
    if len(trials) > _MOST_ROWS:
        counts = (trials["status"] == "ok") & trials["id"].isin(optimum.counted_trials["id"])
        ranked = trials[counts].sort_values("value", ascending=not optimum.maximize)
        best, latest = ranked["id"].head(_MOST_ROWS // 2), trials["id"].tail(_MOST_ROWS // 2)
        kept = trials[trials["id"].isin([*best, *latest, recommended])]
        note = f"These are the best and the latest: {len(kept)} of {len(trials):,} trials. {_REST}"
        trials = kept
    return _table(optimum, with_objective_named(trials, optimum.objective), recommended), note


def list_latest(result: Result) -> tuple[Table, str]:
    """The table, and what it leaves out."""
    trials, note = result.measured_trials.copy(), ""
    if isinstance(result, ModelledResult):
        trials = with_objective_named(trials, result.objective)
    if len(trials) > _MOST_ROWS:
        note = f"These are the latest {_MOST_ROWS} of {len(trials):,} rows. {_REST}"
    return _table(result, trials.tail(_MOST_ROWS), None), note


def _table(result: Result, trials: pd.DataFrame, marked: int | None) -> Table:
    hidden = [_detail(trials, name) for name in ("origin", "seed", "error")]
    hidden += [n for t in result.tails.values() for n in map(str, trials) if n.startswith(t.column)]
    dropped, seconds = _detail(trials, "dropped"), _detail(trials, "seconds")
    trials = trials.assign(**{seconds: [float(f"{time:.3g}") for time in trials[seconds]]})
    hidden += [
        name for name, usual in [("replicates", 1), (dropped, 0)] if all(trials[name] == usual)
    ]
    columns = {
        str(name): values.tolist()
        for name, values in trials.drop(columns=hidden).items()
        if values.notna().any()
    }
    numeric = [
        all(value is None or isinstance(value, int | float) for value in values)
        for values in columns.values()
    ]
    rows = [[_cell(value) for value in row] for row in zip(*columns.values(), strict=True)]
    ids = trials["id"].tolist()
    return Table(
        [*map(result.heading, columns)], rows, numeric, ids.index(marked) if marked in ids else None
    )


def _cell(value: object) -> str:
    text = shown(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


def group_failures(trials: pd.DataFrame, *, details: bool) -> list[Failure]:
    """The commonest reasons first, and then the rest as one."""
    trials = trials.drop_duplicates("id")
    groups: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    errors = trials[_detail(trials, "error")]
    for number, status, error in zip(trials["id"], trials["status"], errors, strict=True):
        if status in _STATUS_WORDS and (error or status != "ok"):
            # What follows an error's kind is the program's own text, and may hold anything.
            error = error if details else re.split(r"[:(;]", _reason(error))[0].strip()
            pattern = _NUMBER.sub(lambda match: match[1] or "#", _reason(error))
            groups[status, pattern][number] = error
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    failures = [_failure(status, messages) for (status, _), messages in ordered[:_MOST_GROUPS]]
    if rest := ordered[_MOST_GROUPS:]:
        numbers = sorted(number for _, messages in rest for number in messages)
        reason = counted(len(rest), "other reason")
        failures.append(Failure(reason, f"{len(numbers):,} more", _named(numbers), ""))
    return failures


def _failure(status: str, messages: dict[int, str]) -> Failure:
    first = next(iter(messages.values())).strip()
    reason = _reason(first)
    example = "" if first in ("", reason) else first
    if len(example) > _LONGEST_MESSAGE:
        example = f"{example[: _LONGEST_MESSAGE // 2]}\n…\n{example[-_LONGEST_MESSAGE // 2 :]}"
    if any(_reason(message) != reason for message in messages.values()):
        reason += " (and the same with other numbers)"
    return Failure(
        reason, f"{len(messages):,} {_STATUS_WORDS[status]}", _named([*messages]), example
    )


def _reason(message: str) -> str:
    """A message's first line; for a traceback, the line that names the exception."""
    if message.startswith(_TRACEBACK):
        lines = message.rpartition(_TRACEBACK)[2].splitlines()
        message = next((line for line in lines if line[:1].strip()), message)
    return message.strip().partition("\n")[0][:_LONGEST_REASON] or "No reason was given"


def _named(numbers: list[int]) -> str:
    return f"trial{'s' * (len(numbers) > 1)} {listed([str(n) for n in numbers], most=10)}"
