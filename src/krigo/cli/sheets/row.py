"""What one row of a sheet of results says."""

from collections.abc import Sequence
from typing import Any, Literal

from krigo.cli.sheets.cells import Cell, folded, is_blank
from krigo.cli.sheets.numbers import Numbers, readings
from krigo.cli.sheets.points import Labels, PointReader
from krigo.cli.sheets.sheet import Mistakes, Row, Sheet
from krigo.space import Params, Space
from krigo.study.status import MARKS, read_status
from krigo.trials import Name, Trial, TrialSpec

State = Literal["blank", "ok", "failed", "skipped"]

_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


class RowReader:
    def __init__(self, sheet: Sheet, space: Space, spec: TrialSpec, numbers: Numbers) -> None:
        self._sheet, self._spec, self._numbers = sheet, spec, numbers
        self._points, self._alternatives = (
            PointReader(sheet, space, numbers),
            Labels(spec.alternatives),
        )

    def state(self, row: Row, optional: Sequence[str]) -> State:
        """An `optional` output may be blank or nan, if it was not measured."""
        with self._sheet.at(row, "status") as cell:
            status = read_status(cell)
        words = [folded(row.cells[name]) for name in self._measured(row, optional)]
        for word in (status, *words):
            if word in MARKS:
                return MARKS[word]
        return "ok" if any(words) or status in ("ok", "done") else "blank"

    def read(
        self, row: Row, state: State, optional: Sequence[str], trial: Trial | None = None
    ) -> tuple[Params, Name, dict[str, float]]:
        """Its point, its alternative, and its outputs: of a failed run, those that it has."""
        outputs = {}
        with Mistakes() as mistakes:
            with mistakes.step:
                params = self._points.read(row, trial.params if trial else None)
            with mistakes.step:
                alternative = self.alternative(row, trial)
            for name in self._measured(row, optional) if state in ("ok", "failed") else ():
                if state == "ok" or readings(row.cells[name]):
                    with mistakes.step, self._sheet.at(row, name) as cell:
                        outputs[name] = self._output(cell, name)
        return params, alternative, outputs

    def alternative(self, row: Row, trial: Trial | None) -> Name:
        if len(self._spec.costs) == 1:
            return ""
        with self._sheet.at(row, "alternative") as cell:
            if trial and is_blank(cell) and len(trial.alternatives) == 1:
                return trial.alternative
            return self._alternatives.read(cell)

    def notes(self, row: Row, columns: Sequence[str]) -> dict[str, Any]:
        cells = row.cells
        return {n: self._numbers.note(cells[n]) for n in columns if not is_blank(cells[n])}

    def numbers(self, row: Row, columns: Sequence[str]) -> dict[str, float]:
        found = {}
        for name in columns:
            with self._sheet.at(row, name) as cell:
                if not is_blank(cell):
                    found[name] = (
                        whole(cell) if name == "replicates" else self._numbers.read(cell, name)
                    )
        return found

    def _measured(self, row: Row, optional: Sequence[str]) -> Sequence[str]:
        absent = [name for name in optional if folded(row.cells[name]) in ("", "nan")]
        outputs = self._spec.outputs
        return [name for name in outputs if name not in absent] if absent else outputs

    def _output(self, cell: Cell, name: str) -> float:
        if readings(cell):
            return self._numbers.read(cell, name)
        if (truth := _TRUTH_VALUES.get(folded(cell))) is not None:
            return truth
        if str(cell).startswith("="):
            raise ValueError(
                f"the formula {cell} was never calculated: open the file in a spreadsheet, and "
                f"save it"
            )
        found = "it is blank" if is_blank(cell) else f"{cell!r} is not a number"
        raise ValueError(
            f"{found}. Give a number without a unit, write failed or skipped, or leave all the "
            f"row's results blank for now"
        )


def whole(cell: Cell) -> int:
    found = [int(number) for number in readings(cell).values() if float(number).is_integer()]
    if not found:
        raise ValueError(f"{cell!r} is not a whole number")
    return max(found, key=abs)  # nobody gives an id three decimals, so 1,000 is a thousand
