"""Tables of past results that are read by columns: long logs, summaries and paired samples."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from krigo.arrays import Floats, Ints
from krigo.space import Space, Table
from krigo.space.tables import columns_of
from krigo.study.added import Site
from krigo.study.entries import ExternalResult, placed, timed
from krigo.study.fingerprints import fingerprint_of, to_note
from krigo.trials import Name, Outcome, TrialSpec
from krigo.trials.results import Samples, outcome_of
from krigo.trials.table import difference_column
from krigo.trials.trial import FINGERPRINT, Moments, Proposal, derive_seed


class Log:
    def __init__(self, table: Table, space: Space, spec: TrialSpec) -> None:
        import pandas as pd

        self._space, self._spec = space, spec
        names = columns_of(table)
        rows = pd.DataFrame(space.table_columns(table, names))
        if "status" in rows:
            rows = rows[~rows["status"].isin(["pending", "lost", "withdrawn"])]
        counts = (
            pd.to_numeric(rows["replicates"], errors="coerce") if "replicates" in rows else None
        )
        self.is_summary = counts is not None and bool((counts > 1).any())
        if (
            counts is not None
            and spec.outputs[0] not in rows
            and "mean" in set(rows) - {*space.names}
        ):
            self.is_summary = True
            rows = rows.rename(columns={"mean": spec.outputs[0]})
        self.rows: pd.DataFrame = rows
        self._is_ranking = spec.alternatives != ("",)

    def check(self) -> None:
        rows, spec = self.rows, self._spec
        needed = [*spec.outputs, *["alternative"] * self._is_ranking, *["seed"] * spec.paired]
        if missing := [name for name in needed if name not in rows]:
            raise ValueError(f"the table of results has no column {missing[0]!r}")
        if not self._is_ranking:
            self.rows = rows = rows.assign(alternative="")
        # A file gives numbers back as text, if other names are text.
        position = rows["alternative"].map(
            {str(n): i for n, i in spec.positions.items()} | spec.positions
        )
        known = position.notna().to_numpy()
        self._refuse(~known, "alternative", f"must be one of {spec.alternatives}")
        if spec.paired:
            self._refuse(rows["seed"].isna().to_numpy(), "seed", "must say which runs are paired")
        self._x = self._space.encode(rows)
        self._position = position.to_numpy(np.intp)
        self._values = np.array([self._numbers(name) for name in spec.outputs])

    def groups(self, columns: Sequence[str]) -> list[Ints]:
        """The rows that share a point and these columns, in the order of their first rows."""
        import pandas as pd

        keys = pd.DataFrame(self._x).assign(_=0, **{c: self.rows[c].to_numpy() for c in columns})
        group = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        order = np.argsort(group, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(order) else []

    @cached_property
    def sites(self) -> list[Ints]:
        """Each site's rows, with a line of them for each alternative."""
        if self._spec.paired:
            return [self._matched(rows) for rows in self.groups([])]
        return [rows[None] for rows in self.groups(["alternative"])]

    def fingerprint(self, table: Ints) -> Floats:
        return fingerprint_of(self._values[0, table])

    def is_uneventful(self, table: Ints) -> bool:
        """Whether all these rows have a value that most of the log has, such as 0."""
        return bool((self._values[0, table] == self._usual_value).all())

    @cached_property
    def _usual_value(self) -> float:
        median = float(np.median(self._values[0]))
        return median if (self._values[0] == median).mean() > 0.5 else np.nan

    def site_of(self, table: Ints) -> Site:
        return self._x[table[0, 0]].tobytes(), self._names(table[:, 0])

    def starts_with(self, table: Ints, held: list[tuple[int, Outcome]]) -> bool:
        """Whether its first samples, in any order and up to rounding, are those that are held."""
        if (count := sum(replicates for replicates, _ in held)) > table.shape[1]:
            return False
        known = sum(
            o.moments.count * o.measured(self._spec.outputs[0])[0] for _, o in held if o.moments
        )
        values = self._values[:, table[:, :count]]
        values = values[0][:, np.isfinite(values).all((0, 1))]
        slack = 1e-6 * values.std() + 1e-12 * np.abs(values).mean() if values.size else 0
        return bool(np.all(np.abs(values.sum(1) - known) <= count * slack))

    def reduced(self, table: Ints) -> ExternalResult:
        sound = np.isfinite(self._values[:, table]).all((0, 1))
        if self._spec.on_error == "fail" and sound.any() and not sound.all():
            raise ValueError(
                f"{self.place(table[0, sound.argmin()])}: a long log cannot mix failed and "
                f"successful runs at one point; leave the failed ones out"
            )
        result = self._of_samples(table)
        notes = {**result.outcome.notes}
        if table.shape[1] > 1:
            notes[FINGERPRINT] = to_note(self.fingerprint(table))
        return result._replace(outcome=result.outcome._replace(notes=notes))

    def row_by_row(self) -> Iterator[ExternalResult]:
        """Rows of a mean, an sd and replicates. Paired ones with one point and seed go together."""
        spec, rows = self._spec, self.rows
        size = self._numbers("replicates") if "replicates" in rows else np.ones(len(rows))
        self._refuse(~((size >= 1) & (size % 1 == 0)), "replicates", "must be a whole number")
        sds = np.zeros(self._values.shape)
        for i, output in enumerate(spec.outputs):
            name = self._sd_column(output)
            is_mean = (size > 1) & np.isfinite(self._values[i])
            if is_mean.any():
                if name not in rows:
                    raise ValueError(f"a table of means of replicates needs a column {name!r}")
                sds[i] = np.where(is_mean, self._numbers(name), 0)
                self._refuse(~((sds[i] >= 0) & (sds[i] < np.inf)), name, "must be 0 or more")
        is_timed = "seconds" in set(rows) - {*self._space.names, *spec.outputs}
        seconds = self._numbers("seconds") if is_timed else None
        together = spec.paired and self._space.dimension
        groups = self.groups(["seed"]) if together else list(np.arange(len(rows))[:, None])
        # Under limits, some of a paired ranking's trials run one alternative alone.
        may_be_alone = len(spec.outputs) > 1 and any(len(own) > 1 for own in groups)
        for own in groups:
            if together and not (may_be_alone and len(own) == 1):
                own = self._matched(own)[:, 0]
            self._refuse(size[own] != size[own[0]], "replicates", "must be equal in a pair", own)
            result = self._of_summaries(own, int(size[own[0]]), sds[:, own])
            if seconds is not None and np.isfinite(seconds[own[0]]):
                result = result._replace(outcome=timed(result.outcome, seconds[own[0]]))
            yield result

    def _sd_column(self, output: str) -> str:
        """In a study's own table, "sd" goes with "value", whichever output that was."""
        rows, name = self.rows, f"{output} sd"
        if name not in rows:
            is_value = "value" in rows and rows["value"].equals(rows[output])
            if is_value or ("value" not in rows and output == self._spec.outputs[0]):
                name = "sd"
        return name + "_" * (name in self._space.names or f"{name}_" in rows)

    def _of_summaries(self, rows: Ints, count: int, sds: Floats) -> ExternalResult:
        """`rows` has one for each alternative, and `sds` a row for each output."""
        # The means are checked as if they were samples.
        proposal, outcome, place = self._of_samples(rows[:, None])
        if (moments := outcome.moments) is not None:
            comoment = np.diag(sds.T.ravel() ** 2)
            objective = comoment[:: len(sds), :: len(sds)]
            names = [difference_column(name) for name in proposal.alternatives]
            if len(rows) > 1 and count > 1 and set(names) <= set(self.rows):
                apart = self.rows[names].iloc[rows].to_numpy(float) ** 2
                objective[:] = (sds[0] ** 2 + sds[0, :, None] ** 2 - apart) / 2
            moments = Moments(moments.outputs, count, moments.mean, (count - 1) * comoment)
        outcome = outcome._replace(moments=moments)
        return ExternalResult(proposal._replace(replicates=count), outcome, place)

    def _of_samples(self, table: Ints) -> ExternalResult:
        """`table` holds rows of the log, with a line of them for each alternative."""
        space, spec, first = self._space, self._spec, table[0, 0]
        with placed(place := self.place(first)):
            params = space.check(
                {n: self.rows[n].iat[first] for n in space.names if n in self.rows}
            )
            seed = self._seed(first) if spec.paired and not space.dimension else None
            names = self._names(table[:, 0])
            proposal = Proposal(params, names, table.shape[1], "added", spec.paired, seed)
            samples = []
            for values in self._values[:, table].swapaxes(0, 1):
                is_sound = np.isfinite(values).all()
                outputs = dict(zip(spec.outputs, values, strict=True))
                samples.append(Samples(outputs, error="" if is_sound else "a result is missing"))
            return ExternalResult(
                proposal, outcome_of(proposal.numbered(-1, 0), samples, spec), place
            )

    def _matched(self, rows: Ints) -> Ints:
        """One site's rows, with a line for each alternative and a column for each seed."""
        import pandas as pd

        seed, k = pd.factorize(self.rows["seed"].to_numpy()[rows])[0], len(self._spec.costs)
        slots = self._position[rows] * (seed.max() + 1) + seed
        counts = np.bincount(slots, minlength=k * (seed.max() + 1)).reshape(k, -1)
        rule = "must have one row of each alternative at its point, in a paired ranking"
        self._refuse((counts != 1).any(0)[seed], "seed", rule, rows)
        return np.reshape(rows[slots.argsort()], (k, -1))

    def _seed(self, row: int) -> int:
        seed = self.rows["seed"].iat[row]
        if isinstance(seed, float) and seed.is_integer():  # as a spreadsheet may give it back
            seed = int(seed)
        is_ours = isinstance(seed, int | np.integer) and 0 <= seed < 2**31
        return int(seed) if is_ours else derive_seed(*str(seed).encode())

    def _names(self, rows: Ints) -> tuple[Name, ...]:
        return tuple(self._spec.alternatives[i] for i in self._position[rows])

    def _numbers(self, name: str) -> Floats:
        import pandas as pd

        column = self.rows[name]
        if not pd.api.types.is_numeric_dtype(column):
            is_text = column.map(lambda cell: isinstance(cell, Sequence)).to_numpy(bool)
            self._refuse(is_text, name, "must be a number")
        return pd.to_numeric(column).to_numpy(float, na_value=np.nan)

    def _refuse(self, wrong: Any, column: str, rule: str, rows: Ints | None = None) -> None:
        if wrong.any():
            row = int(wrong.argmax() if rows is None else rows[wrong.argmax()])
            cell = self.rows[column].iloc[[row]].tolist()[0]
            raise ValueError(f"{self.place(row)}: {column} {cell!r} {rule}")

    def place(self, row: int) -> str:
        return f"row {self.rows.index[row]} of the table of results"
