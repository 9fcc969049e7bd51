"""Read results that were obtained elsewhere."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from krigo.checks import check_between
from krigo.space import Space, Table
from krigo.study.goal import Terms, check_sites
from krigo.study.history import History
from krigo.study.reading import read_told
from krigo.study.trial import Outcome, Proposal, Trial


class Past(NamedTuple):
    proposal: Proposal
    outcome: Outcome


def read_past(
    params: Mapping[str, Any], value: Any, alternative: str, space: Space, terms: Terms
) -> Past:
    if terms.paired:
        raise ValueError("a paired ranking takes only the results of trials that it asked for")
    if alternative not in terms.alternatives:
        raise ValueError(f"alternative must be one of {terms.alternatives}, not {alternative!r}")
    objective: Any = value.get(terms.outputs[0]) if isinstance(value, Mapping) else value
    proposal = Proposal(space.check(params), (alternative,), max(1, np.size(objective)), "added")
    return Past(proposal, read_told(Trial(-1, *proposal, seed=0), value, terms))


def read_past_table(table: Table, space: Space, terms: Terms) -> list[Past]:
    needed = [*terms.outputs, *["alternative"] * (len(terms.alternatives) > 1)]
    details = {"status", "seconds", "replicates"} - {*needed, *space.names}
    rows = space.rows(table, [*needed, *details])
    check_sites(len(rows), space, terms)
    results = []
    for number, row in enumerate(rows):
        detail = {name: row.pop(name, None) for name in details}
        if detail.get("status") in ("pending", "lost", "withdrawn"):
            continue
        if missing := [name for name in needed if name not in row]:
            raise ValueError(f"the table of results has no column {missing[0]!r}")
        value = {name: row.pop(name) for name in needed}
        try:
            if (detail.get("replicates") or 1) > 1:
                raise ValueError("it is a mean of replicates; give each sample a row of its own")
            proposal, outcome = read_past(row, value, value.pop("alternative", ""), space, terms)
            seconds = detail.get("seconds")
            results.append(Past(proposal, timed(outcome, seconds if seconds == seconds else None)))
        except ValueError as error:
            raise ValueError(f"row {number} of the table of results: {error}") from None
    return results


def unseen(results: Iterable[Past], history: History) -> list[Past]:
    """Those not added before. Each earlier addition accounts for one, so replicates all count."""
    earlier: dict[str, list[Outcome]] = {}
    for number, trial in history.trials.items():
        if trial.origin == "added":
            first = history.superseded.get(number, [history.outcomes[number]])[0]
            earlier.setdefault(_key(trial), []).append(first)
    fresh = []
    for result in results:
        known = earlier.get(_key(result.proposal), [])
        match = next((i for i, seen in enumerate(known) if seen.agrees_with(result.outcome)), None)
        if match is None:
            fresh.append(result)
        else:
            del known[match]
    return fresh


def timed(outcome: Outcome, seconds: Any) -> Outcome:
    if seconds is None:
        return outcome
    check_between("seconds", seconds, 0, math.inf)
    return outcome._replace(seconds=float(seconds))


def _key(trial: Trial | Proposal) -> str:
    return repr((trial.alternatives, sorted(trial.params.items())))
