"""The tables that a study was given before, and the note by which each trial names its table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from krigo.arrays import Floats
from krigo.study.recorder import CORRECTED
from krigo.study.tables.statistics import Statistics
from krigo.trials import History, Name, Outcome, Trial
from krigo.trials.trial import FINGERPRINT, PENDING, TABLE


@dataclass(eq=False)
class Held:
    """A trial that stands for rows of a table."""

    trial: Trial
    outcomes: Sequence[Outcome]  # all that it has had, oldest first

    @classmethod
    def of(cls, trial: Trial, history: History) -> Self:
        earlier = history.superseded.get(trial.id, ())
        return cls(trial, [*earlier, history.outcomes.get(trial.id, PENDING)])

    def __post_init__(self) -> None:
        # What the table last said, whatever the user has done to the trial since.
        imported = (outcome for outcome in self.outcomes[::-1] if TABLE in outcome.notes)
        self.imported = next(imported, self.outcomes[0])
        self.note: dict[str, Any] = self.imported.notes.get(TABLE) or {}
        is_pooled = FINGERPRINT in self.imported.notes
        # How many rows it stands for, or sets of rows if they are paired.
        self.results: int = self.note.get("results", self.trial.replicates if is_pooled else 1)

    @property
    def rows(self) -> int:
        return self.results * len(self.trial.alternatives)

    @property
    def is_withdrawn(self) -> bool:
        return self.outcomes[-1].status == "withdrawn"

    def summary(
        self, outcome: Outcome, alternatives: Sequence[Name], outputs: Sequence[str]
    ) -> Statistics:
        order = [*map(self.trial.alternatives.index, alternatives)]
        return Statistics.of(self.trial, outcome, outputs).take(np.s_[:, order])

    def excerpt(
        self, alternatives: Sequence[Name], outputs: Sequence[str]
    ) -> tuple[Floats, Floats, Floats]:
        """Some of its results, with NaN for what is not known.

        With each comes how often it was in the table, and how many results it stands for here.
        """
        if self.results == 1:
            number, mean, _ = self.summary(self.imported, alternatives, outputs)
            return np.where((number > 0) | ~number.any(), mean, np.nan), np.ones(1), np.ones(1)
        kept, repeats = self.note.get("excerpt", {}), np.array(self.note.get("repeats", []))
        blank = np.full((len(repeats), len(self.trial.alternatives)), np.nan)
        means = np.stack([kept.get(name, blank) for name in outputs], axis=-1)
        order = [*map(self.trial.alternatives.index, alternatives)]
        return means[:, order], repeats, np.array(self.note.get("weights", []))


def pooled_summary(
    held: Sequence[Held], alternatives: Sequence[Name], outputs: Sequence[str]
) -> Statistics:
    parts = [each.summary(each.imported, alternatives, outputs) for each in held]
    return Statistics.joined(parts).pooled()


def excerpt_note(means: Floats, outputs: Sequence[str], size: int) -> dict[str, Any]:
    """For a trial that pools these (m, k, outputs) results: about `size` of them, evenly spaced."""
    flat = means.reshape(len(means), -1)
    places = np.linspace(0, len(flat) - 1, size).astype(int)
    kept, first, times = np.unique(flat[places], axis=0, return_index=True, return_counts=True)
    return {
        "results": len(flat),
        "excerpt": {name: means[places[first], :, i].tolist() for i, name in enumerate(outputs)},
        "repeats": [int((flat == row).all(1).sum()) for row in kept],
        "weights": (times * len(flat) / size).tolist(),
    }


@dataclass(eq=False)
class EarlierTable:
    number: int | None  # None for the results of files that did not record their tables
    source: str | None = None
    held: list[Held] = field(default_factory=list)
    removed: list[Held] = field(default_factory=list)  # by corrections
    batch: set[int] = field(default_factory=set)  # the trials that were told from the same sheet

    @property
    def is_recorded(self) -> bool:
        return self.number is not None

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.held)

    def __str__(self) -> str:
        if self.source is not None:
            return repr(self.source)
        return f"the table of trial {[*self.held, *self.removed][0].trial.id}"


def earlier_tables(history: History) -> list[EarlierTable]:
    """In the order in which they began."""
    tables: dict[int | None, EarlierTable] = {}
    added = {
        number: Held.of(trial, history)
        for number, trial in history.trials.items()
        if trial.origin == "added"
    }
    adopted = {number: held.note for held in added.values() for number in held.note.get("with", ())}
    for number, held in added.items():
        if TABLE in held.imported.notes and not held.note:  # it came from `Study.add`
            continue
        note = adopted.get(number, held.note)
        key = note.get("table")
        table = tables.setdefault(key, EarlierTable(key, note.get("source")))
        is_removed = held.is_withdrawn and held.outcomes[-1].error == CORRECTED
        (table.removed if is_removed else table.held).append(held)
        table.batch.update(held.note.get("batch", ()))
    return sorted(tables.values(), key=lambda table: -1 if table.number is None else table.number)
