"""What people report of their experiments: the runs as they were made, planned or not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from krigo.space import Params, Space
from krigo.study.goal import Terms
from krigo.study.past import Past
from krigo.study.reading import outcome_of, read_samples
from krigo.study.trial import Proposal, Trial

# A spreadsheet keeps 15 digits of a number, and saves as few as 9 to a CSV file.
_SHARE_OF_NUMBER = 2e-14
_SHARE_OF_RANGE = 1e-8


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


def results_of(entry: Entry, planned: Trial | None, space: Space, terms: Terms) -> list[Past]:
    """A result for each point where the entry has runs."""
    sites: list[tuple[Params, list[Run]]] = [(planned.params, [])] if planned else []
    for run in sorted(entry.runs, key=lambda run: run.replicate):
        if run.alternative not in terms.alternatives:
            raise ValueError(
                f"alternative must be one of {terms.alternatives}, not {run.alternative!r}"
            )
        params = space.check(run.params)
        there = next((runs for point, runs in sites if same_point(point, params, space)), None)
        if there is None:
            sites.append((params, [run]))
        else:
            there.append(run)
    return [
        _result(params, group, "actual" if planned else "added", terms)
        for params, runs in sites
        if runs
        for group in _grouped(runs, planned, terms)
    ]


def same_point(a: Params, b: Params, space: Space) -> bool:
    """Whether they differ by no more than a spreadsheet's rounding."""
    for column in space.columns:
        u, v = a[column.name], b[column.name]
        if type(u) is type(v) is float:
            apart = abs(column.encode_one(u) - column.encode_one(v))
            if apart > _SHARE_OF_RANGE and not math.isclose(u, v, rel_tol=_SHARE_OF_NUMBER):
                return False
        elif repr(u) != repr(v):
            return False
    return True


def _grouped(runs: list[Run], planned: Trial | None, terms: Terms) -> list[dict[str, list[Run]]]:
    """One point's runs by alternative: together if they match up as planned, else each apart."""
    names = planned.alternatives if planned else ()
    together = {name: [run for run in runs if run.alternative == name] for name in names}
    replicates = {tuple(run.replicate for run in own) for own in together.values()}
    if len(replicates) == 1 and sum(map(len, together.values())) == len(runs):
        return [together]
    if terms.paired:
        raise ValueError(
            "a paired ranking takes only trials that it asked for, and each replicate needs "
            "every alternative, at the same settings"
        )
    names = tuple(dict.fromkeys(run.alternative for run in runs))
    return [{name: [run for run in runs if run.alternative == name]} for name in sorted(names)]


def _result(params: Params, group: dict[str, list[Run]], origin: str, terms: Terms) -> Past:
    count = len(next(iter(group.values())))
    proposal = Proposal(params, tuple(group), count, origin, terms.paired)
    samples = []
    for runs in group.values():
        told = [run.outputs or dict.fromkeys(terms.outputs, math.nan) for run in runs]
        columns = {name: np.array([own[name] for own in told]) for name in terms.outputs}
        part = read_samples(columns, count, terms.outputs)
        if any(run.outputs is None for run in runs):
            part.error = "marked as failed"
        samples.append(part)
    # Whoever marks a run as failed has seen it, and has no program to fix: nothing need stop.
    lenient = replace(terms, on_error="drop") if terms.on_error == "stop" else terms
    outcome = outcome_of(Trial(-1, *proposal, seed=0), samples, lenient)
    notes = notes_of([run for runs in group.values() for run in runs])
    return Past(proposal, outcome._replace(notes={**outcome.notes, **notes}))


def notes_of(runs: Sequence[Run]) -> dict[str, Any]:
    """A note that all runs share is kept once, and any other as a list with an item for each."""
    names = dict.fromkeys(name for run in runs for name in run.notes)
    each = {name: [run.notes.get(name) for run in runs] for name in names}
    return {name: own[0] if own.count(own[0]) == len(own) else own for name, own in each.items()}
