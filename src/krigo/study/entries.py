"""Results from elsewhere: past ones, and experiments as they were really run."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from krigo.checks import check_between
from krigo.space import Params, Space
from krigo.space.columns import Column
from krigo.space.variables import is_missing
from krigo.trials.goal import TrialSpec
from krigo.trials.results import outcome_of, read_samples, read_told
from krigo.trials.trial import TABLE, Outcome, Proposal, Trial

# A spreadsheet keeps 15 digits of a number, and saves as few as 9 to a CSV file.
_SHARE_OF_NUMBER = 2e-14
SAME_POINT = 1e-8  # of a variable's range
MARKED_AS_FAILED = "marked as failed"


class Conflict(ValueError):
    """An entry contradicts a result that the study has, and is not meant as a correction."""


@dataclass(frozen=True)
class Run:
    """One sample, and the point where it was really taken. Without `outputs`, it failed."""

    params: Params
    outputs: Mapping[str, float] | None
    alternative: str = ""
    replicate: int = 1
    notes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    """All the runs made for a trial, none if it was skipped; or without a trial, one past run."""

    trial: int | None
    runs: Sequence[Run]
    place: str = ""  # where it was written down, to begin an error with
    notes: Mapping[str, Any] = field(default_factory=dict)  # on what was skipped


class ExternalResult(NamedTuple):
    proposal: Proposal
    outcome: Outcome
    place: str = ""  # where it was written down, to begin an error with


def results_of(entry: Entry, planned: Trial, space: Space, spec: TrialSpec) -> list[ExternalResult]:
    """A result for each point where the entry has runs."""
    sites: list[tuple[Params, list[Run]]] = [(planned.params, [])]
    for run in sorted(entry.runs, key=lambda run: run.replicate):
        if run.alternative not in spec.alternatives:
            raise ValueError(
                f"alternative must be one of {spec.alternatives}, not {run.alternative!r}"
            )
        params = space.check(run.params)
        there = next((runs for point, runs in sites if same_point(point, params, space)), None)
        if there is None:
            sites.append((params, [run]))
        else:
            there.append(run)
    return [
        _result(params, group, spec)
        for params, runs in sites
        if runs
        for group in _grouped(runs, planned, spec)
    ]


def same_point(a: Params, b: Params, space: Space) -> bool:
    """Up to a spreadsheet's rounding."""

    def is_same(column: Column, u: Any, v: Any) -> bool:
        if not type(u) is type(v) is float:
            return repr(u) == repr(v)
        is_near = abs(column.encode_one(u) - column.encode_one(v)) <= SAME_POINT
        return is_near or math.isclose(u, v, rel_tol=_SHARE_OF_NUMBER)

    return all(is_same(c, a[c.name], b[c.name]) for c in space.columns)


def _grouped(runs: list[Run], planned: Trial, spec: TrialSpec) -> list[dict[str, list[Run]]]:
    """One point's runs by alternative: together if they match up as planned, else each apart."""
    names = planned.alternatives
    together = {name: [run for run in runs if run.alternative == name] for name in names}
    replicates = {tuple(run.replicate for run in own) for own in together.values()}
    if len(replicates) == 1 and sum(map(len, together.values())) == len(runs):
        return [together]
    if spec.paired and len(names) > 1:
        raise ValueError(
            "in a paired ranking, each replicate needs every alternative, at the same settings"
        )
    names = tuple(dict.fromkeys(run.alternative for run in runs))
    return [
        {name: [run for run in runs if run.alternative == name]} for name in sorted(names, key=str)
    ]


def _result(params: Params, group: dict[str, list[Run]], spec: TrialSpec) -> ExternalResult:
    count = len(next(iter(group.values())))
    proposal = Proposal(params, tuple(group), count, "actual", spec.paired)
    samples = []
    if outputs := next(iter(group.values()))[0].outputs:
        spec = _without(spec, [name for name in spec.outputs[1:] if name not in outputs])
    for runs in group.values():
        told = [run.outputs or dict.fromkeys(spec.outputs, math.nan) for run in runs]
        columns = {name: np.array([own[name] for own in told]) for name in spec.outputs}
        part = read_samples(columns, count, spec.outputs)
        if any(run.outputs is None for run in runs):
            part.error = MARKED_AS_FAILED
        samples.append(part)
    outcome = outcome_of(proposal.numbered(-1, 0), samples, spec.forgiving())
    notes = notes_of([run for runs in group.values() for run in runs])
    return ExternalResult(proposal, outcome._replace(notes={**outcome.notes, **notes}))


def notes_of(runs: Sequence[Run]) -> dict[str, Any]:
    """A note that all runs share is kept once, and any other as a list with an item for each."""
    names = dict.fromkeys(name for run in runs for name in run.notes)
    each = {name: [run.notes.get(name) for run in runs] for name in names}
    return {name: own[0] if own.count(own[0]) == len(own) else own for name, own in each.items()}


def read_past(
    params: Mapping[str, Any], value: Any, alternative: str, space: Space, spec: TrialSpec
) -> ExternalResult:
    if spec.paired and space.dimension:
        raise ValueError("a paired ranking takes past results only as a table with a `seed` column")
    if alternative not in spec.positions:
        raise ValueError(f"alternative must be one of {spec.alternatives}, not {alternative!r}")
    value, spec = spec.read(value), replace(spec, reader=None)
    objective: Any = value.get(spec.outputs[0]) if isinstance(value, Mapping) else value
    proposal = Proposal(space.check(params), (alternative,), max(1, np.size(objective)), "added")
    if isinstance(value, Mapping) and not is_missing(objective):
        # Beside an objective, a missing value is an output that was not measured, and no failure.
        unmeasured = [name for name in value if is_missing(value[name])]
        spec = _without(spec, unmeasured)
        value = {name: value[name] for name in value if name not in unmeasured}
    outcome = read_told(proposal.numbered(-1, 0), value, spec)
    return ExternalResult(proposal, outcome._replace(notes={**outcome.notes, TABLE: None}))


def as_table(entries: Sequence[Entry], spec: TrialSpec) -> list[dict[str, Any]]:
    """A row for each entry that has no trial."""
    rows = []
    for entry in entries:
        with placed(entry.place):
            if len(entry.runs) != 1:
                raise ValueError("an entry without a trial needs exactly one run")
            run = entry.runs[0]
            if run.outputs and spec.outputs[0] not in run.outputs:
                raise ValueError(f"the run has no output {spec.outputs[0]!r}")
        told = {**dict.fromkeys(spec.outputs), **run.params, **(run.outputs or {})}
        told["seed"] = run.notes.get("seed") if spec.paired else None
        if spec.alternatives != ("",):
            told["alternative"] = run.alternative
        rows.append(told | {"status": "ok" if run.outputs else "failed"})
    return rows


def _without(spec: TrialSpec, outputs: Collection[str]) -> TrialSpec:
    kept = tuple(name for name in spec.outputs if name not in outputs)
    return spec if kept == spec.outputs else replace(spec, outputs=kept)


def timed(outcome: Outcome, seconds: Any) -> Outcome:
    if seconds is None:
        return outcome
    check_between("seconds", seconds, 0, math.inf)
    return outcome._replace(seconds=float(seconds))


@contextmanager
def placed(place: str) -> Iterator[None]:
    """Begin any error with where its cause was written down."""
    try:
        yield
    except ValueError as error:
        kind = type(error) if isinstance(error, Conflict) else ValueError
        raise kind(f"{place}: {error}" if place else str(error)) from None
