"""Read a filled-in sheet as entries for a study."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from krigo.cli.sheets.cells import Cell, folded, is_blank
from krigo.cli.sheets.headings import bare
from krigo.cli.sheets.numbers import readings
from krigo.cli.sheets.points import Labels, PointReader, numeric, unconditional
from krigo.cli.sheets.sheet import Row, all_mistakes, read_sheet
from krigo.space import Params, Space
from krigo.study import Entry, Run, Study
from krigo.study.entries import notes_of, same_point
from krigo.trials import Name, Outcome, Trial
from krigo.trials.table import difference_column, sd_column
from krigo.trials.trial import PENDING

State = Literal["blank", "ok", "failed", "skipped"]

_MARKS: dict[str, State] = {
    **dict.fromkeys(["failed", "fail", "nan", "inf", "-inf"], "failed"),
    **dict.fromkeys(["skipped", "skip", "withdrawn"], "skipped"),
}
_STATUSES = ("", "ok", "done", "pending", "lost", *_MARKS)
# An export has these, and they are neither results nor notes.
_EXPORTED = {"value", "replicates", "sd", "dropped", "origin", "seed", "seconds", "error"}


@dataclass
class Results:
    entries: list[Entry] = field(default_factory=list)
    # Trials that still have blank rows: how many rows are filled in, and how many they have.
    incomplete: dict[int, tuple[int, int]] = field(default_factory=dict)
    blank: int = 0  # rows without a result
    edited: bool = False  # whether a row that gives no entry has notes or settings of its own
    notes: list[str] = field(default_factory=list)  # the names of the extra columns
    percentages: list[str] = field(default_factory=list)  # the columns that hold only those
    as_planned: bool = False  # whether any row with an id has about its trial's settings


class _Line(NamedTuple):
    state: State
    run: Run


def replicate_column(study: Study[Any]) -> str:
    taken = set(map(folded, [*study.space.names, *study.measured.outputs]))
    return "replicate_" if "replicate" in taken else "replicate"


def shares_seeds(study: Study[Any]) -> bool:
    """Whether different trials are to run on the same seeds, which a sheet must then give."""
    return getattr(study.goal, "paired", False) and not (
        study.measured.paired and study.space.dimension
    )


class ResultReader:
    """With `past`, an id column is the user's own, and is kept as a note."""

    def __init__(
        self,
        path: Path,
        study: Study[Any],
        *,
        headings: Mapping[str, str] | None = None,
        decimal: str | None = None,
        past: bool = False,
    ) -> None:
        self._space, self._spec, self._history = study.space, study.measured, study.history
        self._replicate = replicate_column(study)
        self._ranking = len(self._spec.alternatives) > 1
        self._alternatives = Labels(self._spec.alternatives)
        names = [*self._space.names, *self._spec.outputs, "status", "replicates"]
        names += ["id"] * (not past) + [self._replicate] + ["alternative"] * self._ranking
        self._sheet = sheet = read_sheet(path, names, headings)
        self._has_ids = not past and "id" in sheet.columns
        sheet.require(self._spec.outputs)
        # Ids and results alone will do, but one misspelt name must not hide actual settings.
        if not self._has_ids or set(self._space.names) & set(sheet.columns):
            variables = (
                [n for n in self._space.names if n not in self._space.earlier]
                if self._has_ids
                else unconditional(self._space)
            )
            sheet.require([*variables, *["alternative"] * self._ranking])
        self._numbers = sheet.numbers([*numeric(self._space), *self._spec.outputs], decimal)
        self._points = PointReader(sheet, self._space, self._numbers)
        exported = _EXPORTED if set(sheet.columns) >= _EXPORTED else set()
        if self._has_ids and shares_seeds(study):
            exported = exported | {"seed"}
        self._notes = [name for name in sheet.columns if name not in {*names, *exported}]
        if exported:
            sds = {sd_column(name, self._spec) for name in sheet.columns}
            sds |= set(map(difference_column, self._spec.alternatives))
            self._notes = [name for name in self._notes if name not in sds]

    def read(self) -> Results:
        results = Results(notes=self._notes, percentages=self._numbers.percentages)
        by_trial: dict[int, list[Row]] = {}
        with all_mistakes() as step:
            for row in self._sheet.rows:
                with step():
                    if trial := self._trial(row):
                        by_trial.setdefault(trial.id, []).append(row)
                    else:
                        self._read_past(row, results)
            for number, rows in by_trial.items():
                with step():
                    self._read_trial(self._history.trials[number], rows, results)
        return results

    def _read_past(self, row: Row, results: Results) -> None:
        if (state := self._state(row)) in ("ok", "failed"):
            run = self._run(row, state, None, 1)
            results.entries.append(Entry(None, [run], self._place([row])))
        else:
            results.blank += state == "blank"
            results.edited |= state == "blank"

    def _read_trial(self, trial: Trial, rows: list[Row], results: Results) -> None:
        if (outcome := self._exported_from(trial, rows)) is not None:
            results.edited |= self._has_new_notes(rows, outcome)
            return
        lines: list[_Line] = []
        seen: dict[tuple[str, int], Row] = {}
        with all_mistakes() as step:
            for row in rows:
                with step():
                    lines.append(self._line(trial, row, seen))
        context = {name: trial.params[name] for name in self._spec.context}  # seldom as planned
        results.as_planned |= any(
            _is_near(run.params | context, trial.params, self._space) for _, run in lines
        )
        filled = [line for line in lines if line.state != "blank"]
        results.blank += len(lines) - len(filled)
        results.edited |= any(
            run.notes or not same_point(run.params, trial.params, self._space)
            for state, run in lines
            if state == "blank"
        )
        expected = trial.replicates * len(trial.alternatives)
        if len(filled) == expected:
            runs = [line.run for line in filled if line.state != "skipped"]
            why = notes_of([line.run for line in filled if line.state == "skipped"])
            results.entries.append(Entry(trial.id, runs, self._place(rows), why))
        elif filled:
            results.incomplete[trial.id] = len(filled), expected

    def _exported_from(self, trial: Trial, rows: list[Row]) -> Outcome | None:
        """The outcome of which these are an export's rows, if they hold no single sample."""
        statuses = {folded(row.cells.get("status", "")) for row in rows}
        cells = [row.cells[self._spec.outputs[0]] for row in rows]
        averaged = trial.replicates > 1 and "replicates" in self._sheet.columns

        def matches(outcome: Outcome) -> bool:
            if statuses != {outcome.status}:
                return False
            if outcome.moments is None:
                return all(map(is_blank, cells)) and (averaged or outcome.status != "failed")
            means = outcome.moments.select(self._spec.outputs[0])[0]
            return averaged and all(
                any(math.isclose(n, mean) for n in readings(cell).values() for mean in means)
                for cell in cells
            )

        if trial.id not in self._history.outcomes:
            return None
        # The export may be from before a correction or a withdrawal.
        earlier = self._history.superseded.get(trial.id, ()) if averaged else ()
        return next(filter(matches, [self._history.outcomes[trial.id], *earlier]), None)

    def _has_new_notes(self, rows: list[Row], outcome: Outcome) -> bool:
        outputs = outcome.moments.outputs if outcome.moments else ()
        known = set(map(bare, [*_EXPORTED, "status", *outcome.notes, *outputs]))
        new = [name for name in self._notes if bare(name) not in known]
        return not all(is_blank(row.cells[name]) for row in rows for name in new)

    def _line(self, trial: Trial, row: Row, seen: dict[tuple[str, int], Row]) -> _Line:
        # Another alternative may be run in place of a trial's only one.
        slot = self._alternative(row, trial) if len(trial.alternatives) > 1 else ""
        with self._sheet.at(row, self._replicate) as cell:
            in_order = 1 + sum(name == slot for name, _ in seen)
            replicate = min(in_order, trial.replicates) if is_blank(cell) else _whole(cell)
            if not 1 <= replicate <= trial.replicates:
                raise ValueError(
                    f"trial {trial.id} has replicates 1 to {trial.replicates}; "
                    f"to add a further run, leave its id blank"
                )
        with self._sheet.at(row, "id"):
            if (first := seen.setdefault((slot, replicate), row)) is not row:
                raise ValueError(
                    f"row {first.number} has this run of trial {trial.id} already; "
                    f"to add a further run, leave its id blank"
                )
        state = self._state(row)
        return _Line(state, self._run(row, state, trial, replicate))

    def _trial(self, row: Row) -> Trial | None:
        with self._sheet.at(row, "id") as cell:
            if not self._has_ids or is_blank(cell):
                return None
            trial = self._history.trials.get(_whole(cell)) if readings(cell) else None
            if trial is None:
                raise ValueError(
                    f"this study has no trial {cell!r}. For a run that it did not ask for, leave "
                    f"the id blank; if all the ids are your own, pass --past"
                )
            return trial

    def _state(self, row: Row) -> State:
        with self._sheet.at(row, "status") as cell:
            if (status := folded(cell)) not in _STATUSES:
                raise ValueError(
                    f"{cell!r} is not one of ok, failed, skipped and pending; "
                    f"to keep this column as a note, rename it"
                )
        cells = {name: folded(row.cells[name]) for name in self._spec.outputs}
        for name in self._spec.outputs[1:]:
            if self._is_unmeasured(row, name, self._trial(row)):
                del cells[name]
        if mark := next((word for word in [status, *cells.values()] if word in _MARKS), None):
            return _MARKS[mark]
        if not any(cells.values()) and status not in ("ok", "done"):
            return "blank"
        with self._sheet.at(row, "replicates") as cell:
            if not is_blank(cell) and _whole(cell) > 1:
                raise ValueError("this is a mean; give each sample a row of its own")
        return "ok"

    def _run(self, row: Row, state: State, trial: Trial | None, replicate: int) -> Run:
        outputs, (objective, *limited) = {}, self._spec.outputs
        measured = [name for name in limited if not self._is_unmeasured(row, name, trial)]
        with all_mistakes() as step:
            with step():
                params = self._points.read(row, trial.params if trial else None)
            with step():
                alternative = self._alternative(row, trial)
            for name in [objective, *measured] * (state == "ok"):
                with step():
                    outputs[name] = self._output(row, name)
        kept = self._notes
        if state == "failed":  # what was measured all the same
            kept = [*kept, *(name for name in self._spec.outputs if readings(row.cells[name]))]
        notes = {
            f"measured {name}" if name == self._spec.outputs[0] else name: self._numbers.note(
                row.cells[name]
            )
            for name in kept
            if not is_blank(row.cells[name])
        }
        return Run(params, outputs or None, alternative, replicate, notes)

    def _is_unmeasured(self, row: Row, limited: str, trial: Trial | None) -> bool:
        """It may be in a past experiment, and in a trial that is on record without that output."""
        moments = self._history.outcomes.get(trial.id, PENDING).moments if trial else None
        may_lack = trial is None or (moments is not None and limited not in moments.outputs)
        return may_lack and folded(row.cells[limited]) in ("", "nan")

    def _alternative(self, row: Row, trial: Trial | None) -> Name:
        if not self._ranking:
            return ""
        with self._sheet.at(row, "alternative") as cell:
            if is_blank(cell) and trial and len(trial.alternatives) == 1:
                return trial.alternative
            return self._alternatives.read(cell)

    def _output(self, row: Row, name: str) -> float:
        with self._sheet.at(row, name) as cell:
            if not readings(cell):
                found = "it is blank" if is_blank(cell) else f"{cell!r} is not a number"
                if str(cell).startswith("="):
                    raise ValueError(
                        f"the formula {cell} was never calculated: open the file in a "
                        f"spreadsheet, and save it"
                    )
                raise ValueError(
                    f"{found}. Give a number without a unit, write failed or skipped, or leave "
                    f"all the row's results blank for now"
                )
            return self._numbers.read(cell, name)

    def _place(self, rows: list[Row]) -> str:
        numbers = ", ".join(str(row.number) for row in rows[:5]) + ", ..." * (len(rows) > 5)
        names = " or ".join(repr(self._sheet.heading(name)) for name in self._spec.outputs)
        return f"{self._sheet.path}, row{'s' * (len(rows) > 1)} {numbers}, column {names}"


def _whole(cell: Cell) -> int:
    whole = [int(number) for number in readings(cell).values() if float(number).is_integer()]
    if not whole:
        raise ValueError(f"{cell!r} is not a whole number")
    return max(whole, key=abs)  # nobody gives an id three decimals, so 1,000 is a thousand


def _is_near(a: Params, b: Params, space: Space) -> bool:
    """As when settings are rounded to what can be dialled in."""
    return bool((np.abs(space.encode_point(a) - space.encode_point(b)) < 0.02).all())
