"""The roles of the columns in a table of results."""

from collections.abc import Collection, Iterable
from typing import Any

from krigo.space import Space
from krigo.trials import TrialSpec
from krigo.trials.table import DETAIL_COLUMNS, difference_column


class Headings:
    """What each column of a table of results is for."""

    def __init__(self, columns: Collection[Any], space: Space, spec: TrialSpec) -> None:
        self._columns, self._taken = columns, {*space.names, *spec.outputs}
        objective, *others = spec.outputs
        has_means = "replicates" in columns
        is_renamed = has_means and objective not in columns and self.detail("mean")
        self.outputs = ["mean" if is_renamed else objective, *others]
        self.is_export = {"status", "replicates", *DETAIL_COLUMNS} <= set(columns)
        # The column that "sd" goes with: in an export, the objective, which is before "status".
        self.with_sd = "value" if "value" in columns else self.outputs[0]
        if self.is_export and "value" not in columns:
            self.with_sd = list(columns)[list(columns).index("status") - 1]
        self.is_ranking = spec.alternatives != ("",)
        # These are read as numbers, if the table has them.
        details = ["seconds"]
        if has_means:
            details += ["sd", *(f"{name} sd" for name in spec.outputs)]
            details += _difference_columns(spec.outputs if spec.paired else (), spec)
        self.numeric = [name for name in map(self.detail, details) if name]

        used = {*self._taken, *self.outputs, *self.numeric, "status", "replicates"}
        used |= {"alternative"} if self.is_ranking else set()
        used |= {"seed"} if spec.paired else set()
        if self.is_export:
            used |= {"id", "value", *filter(None, map(self.detail, DETAIL_COLUMNS))}
            used |= {f"{name} sd" for name in columns}
            used |= set(_difference_columns([*spec.outputs, *columns], spec))
        self.notes = [name for name in columns if name not in used]

    def detail(self, name: str) -> str | None:
        """Its column. A study's own table adds an underscore to a name that is taken."""
        while f"{name}_" in self._columns:
            name += "_"
        return name if name in self._columns and name not in self._taken else None


def _difference_columns(outputs: Iterable[str], spec: TrialSpec) -> list[str]:
    return [difference_column(each, name, spec) for each in outputs for name in spec.alternatives]
