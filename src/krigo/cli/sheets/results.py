"""Read a filled-in sheet: entries for the study's trials, and a table of the rows without ids."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from krigo.cli.sheets.candidates import candidate_cells, is_as_listed
from krigo.cli.sheets.cells import folded, is_blank
from krigo.cli.sheets.headings import bare
from krigo.cli.sheets.numbers import readings
from krigo.cli.sheets.points import numeric, unconditional
from krigo.cli.sheets.row import RowReader, State, whole
from krigo.cli.sheets.sheet import Mistakes, Row, Sheet, read_sheet
from krigo.space import Params, Space
from krigo.space.tables import object_array
from krigo.study import Entry, Run, Study
from krigo.study.entries import notes_of, same_point
from krigo.study.tables import Headings, Rows
from krigo.trials import Outcome, Trial
from krigo.trials.table import DETAIL_COLUMNS
from krigo.trials.trial import PENDING


@dataclass
class Results:
    past: Rows = field(init=False)  # the rows without an id
    entries: list[Entry] = field(default_factory=list)
    places: dict[int | None, str] = field(default_factory=dict)  # the rows of each entry's trial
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
    return bool(getattr(study.goal, "paired", False)) and not (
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
        spec, ranking = self._spec, ["alternative"] * (len(self._spec.alternatives) > 1)
        names = [
            *self._space.names,
            *spec.outputs,
            "status",
            "replicates",
            self._replicate,
            *ranking,
        ]
        names += ["id"] * (not past) + ["seed"] * (spec.paired or spec.shares_seeds)
        of_means = ["mean", "sd", *(f"{name} sd" for name in spec.outputs)]
        self._sheet = sheet = _with_means_named(read_sheet(path, names, headings, of_means), study)
        self._has_ids = not past and "id" in sheet.columns
        sheet.require(spec.outputs)
        # Ids and results alone will do, but one misspelt name must not hide actual settings.
        if not self._has_ids or set(self._space.names) & set(sheet.columns):
            variables = (
                [n for n in self._space.names if n not in self._space.earlier]
                if self._has_ids
                else unconditional(self._space)
            )
            sheet.require([*variables, *ranking])
        self._columns = [name for name in sheet.columns if name != "id" or not self._has_ids]
        roles = Headings(self._columns, self._space, spec)
        self._details = [*roles.numeric, *{"replicates"} & set(sheet.columns)]
        self._numbers = sheet.numbers(
            [*numeric(self._space), *spec.outputs, *roles.numeric], decimal
        )
        self._reader = RowReader(sheet, self._space, spec, self._numbers)
        unused = {self._replicate, *["seed"] * (self._has_ids and shares_seeds(study))}
        # The entry of a trial has no other place for its run time.
        kept = [*roles.notes, *(roles.numeric if self._has_ids and not roles.is_export else ())]
        self._notes = [name for name in kept if name not in unused]
        if self._has_ids and self._space.listing:
            self._clear_as_listed(headings)

    def read(self) -> Results:
        results = Results(notes=self._notes, percentages=self._numbers.percentages)
        by_trial: dict[int, list[Row]] = {}
        past, places = list[dict[str, Any]](), list[Row]()
        read = {*self._space.names, *self._spec.outputs, *self._details}
        read |= {"status", self._replicate, *["alternative"] * (len(self._spec.costs) > 1)}
        others, optional = [n for n in self._columns if n not in read], self._spec.outputs[1:]
        with Mistakes() as mistakes:
            for row in self._sheet.rows:
                with mistakes.step:
                    if trial := self._trial(row):
                        by_trial.setdefault(trial.id, []).append(row)
                    elif (state := self._reader.state(row, optional)) != "blank":
                        past.append(self._past_run(row, state, others))
                        places.append(row)
                    else:
                        results.blank += 1
                        results.edited = True
            for number, rows in by_trial.items():
                with mistakes.step:
                    self._read_trial(self._history.trials[number], rows, results)
        columns = dict.fromkeys([*self._space.names, *self._columns, "status"])
        columns.pop(self._replicate, None)
        table = {name: object_array(run.get(name) for run in past) for name in columns}
        results.past = Rows(
            table, self._space, self._spec, lambda i: f"{self._sheet.path}, row {places[i].number}"
        )
        return results

    def _clear_as_listed(self, headings: Mapping[str, str] | None) -> None:
        """What `ask` or `export` copied from the candidates is a note only if it was changed."""
        trials = self._history.trials
        points = pd.DataFrame(
            [t.params for t in trials.values()], [*trials], self._space.names, object
        )
        rows = [
            (row, number)
            for row in self._sheet.rows
            for number in readings(row.cells["id"]).values()
            if number in trials
        ]
        for cells in (candidate_cells(self._space, points, own) for own in (None, headings)):
            for name in [name for name in self._notes if name in cells]:
                listed = cells[name].to_dict()
                for row, number in rows:
                    if is_as_listed(row.cells[name], listed[number]):
                        row.cells[name] = ""
                if all(is_blank(row.cells[name]) for row in self._sheet.rows):
                    self._notes.remove(name)

    def _past_run(self, row: Row, state: State, others: list[str]) -> dict[str, Any]:
        if state == "skipped":
            return {"status": state}
        params, alternative, outputs = self._reader.read(row, state, self._spec.outputs[1:])
        run = {**params, **outputs, "status": state, "alternative": alternative}
        return run | self._reader.numbers(row, self._details) | self._reader.notes(row, others)

    def _read_trial(self, trial: Trial, rows: list[Row], results: Results) -> None:
        if (outcome := self._exported_from(trial, rows)) is not None:
            results.edited |= self._has_new_notes(rows, outcome)
            return
        lines: list[_Line] = []
        seen: dict[tuple[str, int], Row] = {}
        with Mistakes() as mistakes:
            for row in rows:
                with mistakes.step:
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
            place = results.places[trial.id] = self._place(rows)
            names = " or ".join(repr(self._sheet.heading(name)) for name in self._spec.outputs)
            results.entries.append(Entry(trial.id, runs, f"{place}, column {names}", why))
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
        known = set(
            map(bare, [*DETAIL_COLUMNS, "value", "replicates", "status", *outcome.notes, *outputs])
        )
        new = [name for name in self._notes if bare(name) not in known]
        return not all(is_blank(row.cells[name]) for row in rows for name in new)

    def _line(self, trial: Trial, row: Row, seen: dict[tuple[str, int], Row]) -> _Line:
        # Another alternative may be run in place of a trial's only one.
        slot = self._reader.alternative(row, trial) if len(trial.alternatives) > 1 else ""
        with self._sheet.at(row, self._replicate) as cell:
            in_order = 1 + sum(name == slot for name, _ in seen)
            replicate = min(in_order, trial.replicates) if is_blank(cell) else whole(cell)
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
        # A trial that is on record without an output may still lack it.
        moments, (objective, *limited) = (
            self._history.outcomes.get(trial.id, PENDING).moments,
            self._spec.outputs,
        )
        optional = [name for name in limited if moments and name not in moments.outputs]
        state = self._reader.state(row, optional)
        with self._sheet.at(row, "replicates") as cell:
            if state == "ok" and not is_blank(cell) and whole(cell) > 1:
                raise ValueError("this is a mean; give each sample of a trial a row of its own")
        params, alternative, outputs = self._reader.read(row, state, optional, trial)
        notes = self._reader.notes(row, self._notes)
        if state == "failed":  # what was measured all the same
            notes |= {f"measured {n}" if n == objective else n: v for n, v in outputs.items()}
        run = Run(params, outputs if state == "ok" else None, alternative, replicate, notes)
        return _Line(state, run)

    def _trial(self, row: Row) -> Trial | None:
        if not self._has_ids or is_blank(row.cells["id"]):
            return None
        with self._sheet.at(row, "id") as cell:
            trial = self._history.trials.get(whole(cell)) if readings(cell) else None
            if trial is None:
                raise ValueError(
                    f"this study has no trial {cell!r}. For a run that it did not ask for, leave "
                    f"the id blank; if all the ids are your own, pass --past"
                )
            return trial

    def _place(self, rows: list[Row]) -> str:
        numbers = ", ".join(str(row.number) for row in rows[:5]) + ", ..." * (len(rows) > 5)
        return f"{self._sheet.path}, row{'s' * (len(rows) > 1)} {numbers}"


def _with_means_named(sheet: Sheet, study: Study[Any]) -> Sheet:
    """A table of means may have its objective under "mean"."""
    objective = study.measured.outputs[0]
    if Headings(sheet.columns, study.space, study.measured).outputs[0] == objective:
        return sheet
    for row in sheet.rows:
        row.cells[objective] = row.cells.pop("mean")
    columns = [objective if name == "mean" else name for name in sheet.columns]
    return replace(sheet, columns=columns, headings={**sheet.headings, objective: "mean"})


def _is_near(a: Params, b: Params, space: Space) -> bool:
    """As when settings are rounded to what can be dialled in."""
    return bool((np.abs(space.encode_point(a) - space.encode_point(b)) < 0.02).all())
